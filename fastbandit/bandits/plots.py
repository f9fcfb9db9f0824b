"""Pictures of a study."""

from matplotlib import pyplot
from matplotlib.axes import Axes

from fastbandit.bandits.study import Study
from fastbandit.text import for_plot


def plot_regret(study: Study, ax: Axes | None) -> Axes:
    ax = ax or pyplot.subplots(layout="constrained")[1]
    regret, margin = study.regret, study.interval_factor * study.regret_error
    for name, mean in regret.items():
        (line,) = ax.plot(mean, label=for_plot(name))
        low, high = mean - margin[name], mean + margin[name]
        ax.fill_between(mean.index, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    ax.set(xlabel="round", ylabel="cumulative regret", xlim=(0, study.rounds), ylim=(0, None))
    ax.set_title(f"Mean of {study.episodes:,} episodes, with 95% intervals")
    ax.legend()
    return ax

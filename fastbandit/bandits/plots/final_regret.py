"""The distribution of final regret over episodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastbandit.bandits.plots import canvas

_MOST_ROWS = 100


def figure_size(names: list[str]) -> canvas.Size:
    width = max(8.0, 5.0 + 0.075 * max(map(len, canvas.labels(names))))
    return width, max(3.2, 1.6 + 0.16 * min(len(names), _MOST_ROWS), 0.6 * min(len(names), 9) + 1.4)


def plot_final_regret(regrets: Mapping[str, np.ndarray], ax: Axes | None, policies: Any) -> Axes:
    names, samples = list(regrets), list(regrets.values())
    chosen = canvas.positions("policy", names if policies is None else policies, names)
    n_episodes = len(samples[0])
    title = f"Final regret in {canvas.counted(n_episodes, 'episode')}"
    if policies is None and len(names) > canvas.MOST_COLOURS:
        chosen = sorted(chosen, key=lambda index: samples[index].mean())[:_MOST_ROWS]
        title += f": the best {len(chosen)} of {len(names):,}" if len(chosen) < len(names) else ""
    few = len(chosen) <= canvas.MOST_COLOURS
    colours = canvas.colours(chosen if few else [0] * len(chosen), len(names) if few else 1)
    shown = [names[index] for index in chosen]
    ax = canvas.axes(ax, figure_size(shown))

    marks = np.array([np.quantile(samples[index], (0, 0.5, 0.99, 1)) for index in chosen])
    lowest, median, tail, highest = marks.T
    floors = np.arange(len(chosen)) + 0.3
    n_bins = int(np.clip(2 * np.sqrt(n_episodes), 10, 80))
    narrowest = (highest.max() or 1.0) / 200  # so that a policy that never varies still shows
    for row, (index, colour) in enumerate(zip(chosen, colours, strict=True)):
        span = lowest[row], max(highest[row], lowest[row] + narrowest)
        counts, edges = np.histogram(samples[index], n_bins, span)
        heights = floors[row] - 0.7 * counts / counts.max()
        ax.stairs(heights, edges, baseline=floors[row], fill=True, color=colour, alpha=0.75)
    ax.hlines(floors, lowest, highest, colors=colours, linewidth=0.8)
    means = [samples[index].mean() for index in chosen]
    for values, marker, fill, name in (
        (means, "o", "black", "mean"),
        (median, "D", "white", "median"),
        (tail, "|", "black", "99% quantile"),
        (highest, "x", "black", "worst"),
    ):
        size = (8 if marker == "|" else 4.5) * (1 if few else 0.7)
        ax.plot(values, floors, marker, color="black", mfc=fill, ms=size, label=name)
    canvas.name_rows(ax, canvas.labels(shown))
    ax.set(xlabel="final regret", xlim=(0, None))
    canvas.title_and_key(ax, title)
    return ax

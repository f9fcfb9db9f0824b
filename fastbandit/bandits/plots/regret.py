"""Cumulative regret by round."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from fastbandit.bandits.plots import canvas
from fastbandit.checks import finite_array, one_of

if TYPE_CHECKING:
    from fastbandit.bandits.study.results import Study

_USUAL_QUANTILES = (0.1, 0.9)


def figure_size(study: Study) -> canvas.Size:
    """Wider when the legend stands beside the axes."""
    width, height = canvas.SIZE
    longest = max(map(len, canvas.labels(study.names)))
    return width + (0.07 * longest if len(study.names) > 6 else 0), height


def plot_regret(study: Study, ax: Axes | None, band: Any, policies: Any, log: str | None) -> Axes:
    log = one_of("log", log, ("x", "y", "xy", None)) or ""
    chosen = canvas.positions("policy", study.names if policies is None else policies, study.names)
    rounds, middle, edges, title = _curves(study, band)
    ax = canvas.axes(ax, figure_size(study))
    named, names = chosen, canvas.labels(study.names)
    if policies is None and len(chosen) > canvas.MOST_COLOURS:
        named = canvas.leading(-middle[-1], canvas.MOST_BESIDE_GREY)
    for index, colour in zip(named, canvas.colours(named, len(study.names)), strict=True):
        ax.plot(rounds, middle[:, index], color=colour, label=names[index])
        if edges is not None:
            ax.fill_between(rounds, *edges[..., index], color=colour, alpha=0.2, linewidth=0)
    others = sorted(set(chosen) - set(named))
    canvas.grey_lines(ax, rounds, middle[:, others], f"{len(others):,} with more regret")
    ax.set(xlabel="round", ylabel="cumulative regret", title=title)
    # No limit is pinned, so that a scale that the user sets later finds its own.
    for line in ax.lines:
        line.sticky_edges.x[:], line.sticky_edges.y[:] = [0, rounds[0], study.rounds], [0]
    if "x" in log:
        ax.set_xscale("log")
    if "y" in log:
        ax.set_yscale("log")
    if ax.get_xscale() == "linear":
        canvas.round_ticks(ax)
        ax.update_datalim([(0, 1)], updatey=False)
    if ax.get_yscale() == "linear":
        ax.update_datalim([(1, 0)], updatex=False)
    ax.autoscale_view()
    canvas.legend(ax, loc="upper left")
    return ax


def _curves(study: Study, band: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, str]:
    """The rounds, a line for each policy, the two edges of its band, and a title."""
    levels = _levels(band)
    if levels:
        frames = [study.regret_quantile(level) for level in (0.5, *levels)]
        low, high = (f"{100 * level:g}%" for level in levels)
        title = f"Median episode, with the {low} to {high} quantiles"
    else:
        frames, title = [study.regret], f"Mean of {study.episodes:,} episodes"
        if band and study.episodes > 1:
            margin = study.interval_factor * study.regret_error
            frames += [(frames[0] - margin).clip(lower=0), frames[0] + margin]
            title += ", with 95% intervals"
    curves = np.array(frames)
    edges = curves[1:] if len(frames) > 1 else None
    title = "One episode" if study.episodes == 1 else title
    return frames[0].index.to_numpy(), curves[0], edges, title


def _levels(band: Any) -> tuple[float, ...]:
    """The two quantiles that `band` asks for, if any."""
    if band is None or isinstance(band, str):
        one_of("band", band, ("interval", "quantiles", None))
        return _USUAL_QUANTILES if band == "quantiles" else ()
    levels = finite_array("band", band, 0, 1)
    if levels.shape != (2,) or not 0 <= levels[0] < levels[1] <= 1:
        raise ValueError(f"band must be two rising quantiles, such as (0.1, 0.9), got {band!r}")
    return tuple(levels.tolist())

"""A sweep's results as a heat map."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, NullFormatter

from fastbandit.bandits.plots import canvas
from fastbandit.bandits.plots.grid import Grid, find_grid
from fastbandit.checks import one_of

if TYPE_CHECKING:
    from fastbandit.bandits.study.results import Study

_VALUES = {
    "regret": "mean final regret",
    "median": "median final regret",
    "q90": "90% quantile of final regret",
    "q99": "99% quantile of final regret",
    "reward": "mean reward",
    "late_best_rate": "late best-arm rate",
    "simple_regret": "simple regret",
}
_MORE_IS_BETTER = ("reward", "late_best_rate")
_MOST_TICKS, _MOST_NUMBERED_COLUMNS, _MOST_NUMBERED_ROWS = 40, 14, 30


def figure_size(grid: Grid) -> canvas.Size:
    width = 2.6 + 0.07 * max(map(len, canvas.labels(grid.rows))) + 0.55 * min(len(grid.columns), 14)
    return max(width, 6.0), max(1.5 + 0.36 * min(len(grid.rows), 24), 2.4)


def plot_heat_map(study: Study, ax: Axes | None, x: str | None, y: str | None, value: str) -> Axes:
    summary = study.summary()
    results = summary[one_of("value", value, [name for name in _VALUES if name in summary])]
    grid = find_grid(study.policies, x, y)
    table = np.full((len(grid.rows), len(grid.columns)), np.nan)
    for name, cell in grid.cells.items():
        table[cell] = results[name]

    ax = canvas.axes(ax, figure_size(grid))
    rising = value in _MORE_IS_BETTER
    wide = np.nanmax(table) > 10 * np.nanmin(table) > 0
    image = ax.imshow(
        table,
        cmap="viridis" if rising else "viridis_r",
        norm=LogNorm() if wide else Normalize(),
        aspect="auto",
        interpolation="nearest",
    )
    bar = ax.figure.colorbar(image, ax=ax, label=_VALUES[value])
    if wide:
        bar.set_ticks(LogLocator(subs=(1, 2, 5)))
        bar.ax.yaxis.set_major_formatter("{x:g}")
        bar.ax.yaxis.set_minor_formatter(NullFormatter())
    if len(grid.columns) <= _MOST_NUMBERED_COLUMNS and len(grid.rows) <= _MOST_NUMBERED_ROWS:
        _number_cells(ax, image, table)
    row, column = np.argwhere(table == (np.nanmax(table) if rising else np.nanmin(table)))[0]
    corner = column - 0.5, row - 0.5
    ax.add_patch(Rectangle(corner, 1, 1, fill=False, color="red", lw=2, clip_on=False, zorder=3))

    size = canvas.font_size(ax, min(len(grid.rows), _MOST_TICKS))
    ax.set_yticks(*_ticks(grid.rows if any(grid.rows) else []), fontsize=size)
    places, names = _ticks(grid.columns)
    crowded = len(names) * max(map(len, names)) > 60
    ax.set_xticks(places, names, fontsize=9, rotation=90 if crowded else 0)
    title = f"{grid.kind or 'Policies'}, {canvas.counted(study.episodes, 'episode')} a cell"
    ax.set(xlabel=canvas.label(grid.x), ylabel=canvas.label(grid.y), title=canvas.label(title))
    return ax


def _number_cells(ax: Axes, image: AxesImage, table: np.ndarray) -> None:
    brightness = np.asarray(image.to_rgba(table))[..., :3] @ (0.3, 0.6, 0.1)
    size = canvas.font_size(ax, len(table))
    for row, column in np.argwhere(~np.isnan(table)):
        number = table[row, column]
        text = f"{number:,.0f}" if 100 <= abs(number) < 1e6 else f"{number:#.3g}"
        colour = "black" if brightness[row, column] > 0.5 else "white"
        ax.text(column, row, text, color=colour, size=size, ha="center", va="center")


def _ticks(names: list[str]) -> tuple[range, list[str]]:
    places = range(0, len(names), math.ceil(len(names) / _MOST_TICKS) or 1)
    return places, canvas.labels(names)[:: places.step]

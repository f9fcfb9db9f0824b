"""Axes, colours and labels that all the pictures share."""

import functools
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot, rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb

from fastbandit.checks import whole_number
from fastbandit.text import for_plot

SIZE = (7.0, 4.2)
MOST_COLOURS = 10
MOST_BESIDE_GREY = 7  # the eighth of matplotlib's colours is grey too
GREY = (0.72, 0.72, 0.72)
_LONGEST_LABEL = 64
_LONG_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d{7,}(e[-+]\d+)?(?![\w.])")

Size = tuple[float, float]
Colour = tuple[float, float, float]


def axes(ax: Axes | None, size: Size = SIZE) -> Axes:
    """The user's axes, or those of a new figure."""
    if ax is None:
        return pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, got {type(ax).__name__}")
    return ax


def panels(ax: Any, mosaic: str, size: Size) -> np.ndarray:
    """Axes for each letter of a mosaic: the user's, or new ones in place of a single one."""
    letters = sorted(set(mosaic) - {";"})
    if ax is None or isinstance(ax, Axes):
        whole = axes(ax, size)
        place = whole.get_subplotspec()
        if place is None:
            raise ValueError(f"ax is not a subplot, so it cannot be split; give {len(letters)}")
        grid = np.array([list(row) for row in mosaic.split(";")])
        cells, figure = place.subgridspec(*grid.shape), whole.figure
        whole.remove()
        spans = (np.flatnonzero(grid == letter) for letter in letters)
        ax = [figure.add_subplot(cells[span[0] : span[-1] + 1]) for span in spans]
    given = np.ravel(ax)
    if len(given) != len(letters) or not all(isinstance(one, Axes) for one in given):
        raise TypeError(f"ax must be one matplotlib Axes to split, or {len(letters)} of them")
    return given


def label(value: object) -> str:
    """A user's name as plain text, with the middle of a very long one left out."""
    text, half = str(value), _LONGEST_LABEL // 2
    return for_plot(text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}")


def labels(values: Iterable[object]) -> list[str]:
    """`label` for each, with long decimals as short as will still tell them apart."""
    texts = list(map(str, values))
    for digits in range(3, 12):
        short = [_LONG_DECIMAL.sub(functools.partial(_rounded, digits), text) for text in texts]
        if len(set(short)) == len(set(texts)):
            return list(map(label, short))
    return list(map(label, texts))


def _rounded(digits: int, decimal: re.Match) -> str:
    return f"{float(decimal[0]):.{digits}g}"


def colours(members: Sequence[int], n_all: int) -> list[Colour]:
    """Where there are colours enough for all, a member has the same one in every picture."""
    cycle = rcParams["axes.prop_cycle"].by_key().get("color", ["black"])
    places = members if n_all <= MOST_COLOURS else range(len(members))
    return [to_rgb(cycle[place % len(cycle)]) for place in places]


def leading(scores: np.ndarray, most: int = MOST_COLOURS) -> list[int]:
    """The indices of the highest scores, in their own order."""
    return sorted(np.argsort(-scores, kind="stable")[:most].tolist())


def positions(what: str, wanted: Any, names: Sequence[Hashable]) -> list[int]:
    """Where one name, or each of several, stands among `names`."""
    places = {name: place for place, name in enumerate(names)}
    one = isinstance(wanted, str) or not isinstance(wanted, Iterable)
    one = one or (isinstance(wanted, tuple) and wanted in places)
    chosen = [wanted] if one else list(wanted)
    if not chosen:
        raise ValueError(f"there is no {what} to draw")
    for name in chosen:
        if not isinstance(name, Hashable) or name not in places:
            known = ", ".join(map(repr, names[:5])) + (", …" if len(names) > 5 else "")
            raise ValueError(f"there is no {what} {name!r}; there are {known}")
    return list(dict.fromkeys(places[name] for name in chosen))


def arm_name(arm: Hashable) -> str:
    return f"arm {arm}" if isinstance(arm, int) else label(arm)


def checked_feature(feature: Any, n_features: int) -> int:
    return whole_number("feature", feature, 0, max(n_features - 1, 0))


def feature_name(feature: int, n_features: int) -> str:
    return "context x" if n_features == 1 else f"feature {feature}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def grey_lines(ax: Axes, x: np.ndarray, curves: np.ndarray, name: str) -> None:
    """Draw the columns of `curves`, if any, behind the others and under one name."""
    if curves.size:
        lines = [np.column_stack([x, curve]) for curve in curves.T]
        ax.add_collection(LineCollection(lines, colors=GREY, lw=0.6, zorder=0, label=name))
        ax.autoscale_view()


def legend(ax: Axes, **options: Any) -> None:
    """Add a legend, beside the axes if it is long enough to hide the data."""
    if len(ax.get_legend_handles_labels()[1]) > 6:
        options |= {"loc": "upper left", "bbox_to_anchor": (1.0, 1.0), "frameon": False}
    ax.legend(fontsize="small", **options)


def round_axis(ax: Axes, first: float, last: float) -> None:
    ax.set(xlabel="round", xlim=(first, last))
    round_ticks(ax)


def round_ticks(ax: Axes) -> None:
    ax.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=6, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter("{x:,.0f}")


def font_size(ax: Axes, n_rows: int) -> float:
    """The size of text, in points, at which so many rows fit the axes' height."""
    return min(9.0, 0.8 * 72 * ax.bbox.height / ax.figure.dpi / n_rows)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name rows 0, 1, … from the top down."""
    ax.set_yticks(range(len(names)), names, fontsize=font_size(ax, len(names)))
    ax.set_ylim(len(names) - 0.5, -0.5)


def title_and_key(ax: Axes, title: str, handles: Sequence[Any] | None = None) -> None:
    """Put a legend of one line between the axes and their title."""
    ax.set_title(title, pad=22)
    ax.legend(
        handles=handles,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=5,
        fontsize="small",
        frameon=False,
        borderaxespad=0,
        handletextpad=0.3,
        columnspacing=1,
    )

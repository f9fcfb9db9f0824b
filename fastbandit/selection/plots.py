"""Plots of a finished search. Each draws on the given axes, or on new ones, and returns them."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from fastbandit.text import for_plot

_CHOSEN, _OTHER = "tab:orange", "tab:blue"
_LONGEST_NAME = 32


def plot_history(history: pd.DataFrame, scoring: str, ax: Any) -> Any:
    ax = _axes(ax)
    ax.step(history["n_evaluations"], history["best_score"], where="post", color=_OTHER, marker=".")
    ax.set(xlabel="Subsets scored", ylabel=_score_label(scoring), title="Best score so far")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return ax


def plot_pareto_front(front: pd.DataFrame, chosen: tuple[int, float], scoring: str, ax: Any) -> Any:
    ax = _axes(ax)
    sizes, scores = front["n_features"], front["score"]
    leading = scores > scores.cummax().shift(fill_value=-np.inf)
    ax.plot(sizes[leading], scores[leading], "o-", color=_OTHER, label="Pareto front")
    if not leading.all():
        label = "Beaten by a smaller subset"
        ax.plot(sizes[~leading], scores[~leading], "o", color=_OTHER, fillstyle="none", label=label)
    ax.plot(*chosen, "*", color=_CHOSEN, markersize=16, label="Chosen")
    ax.set(xlabel="Features", ylabel=_score_label(scoring), title="Best subset found of each size")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend()
    return ax


def plot_frequency(
    frequency: np.ndarray, support: np.ndarray, names: np.ndarray, top: int, ax: Any
) -> Any:
    shown = np.lexsort((~support, -frequency))[:top]
    ax = _axes(ax, height=max(3, 1.5 + 0.2 * len(shown)))
    ax.barh(range(len(shown)), frequency[shown], color=np.where(support[shown], _CHOSEN, _OTHER))
    labels = [n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 1] + "…" for n in names[shown]]
    ax.set_yticks(range(len(shown)), map(for_plot, labels))
    title = "Feature frequency" + (f", top {top} of {len(names):,}" if top < len(names) else "")
    ax.set(xlabel="Share of the bees' results", xlim=(0, 1), title=title)
    ax.set_ylim(len(shown) + 1.5, -0.6)  # leaves the legend clear of the bars
    keys = [Patch(color=_CHOSEN, label="Chosen"), Patch(color=_OTHER, label="Left out")]
    ax.legend(handles=keys, loc="lower right", ncols=2, frameon=False, borderaxespad=0)
    return ax


def _axes(ax: Any, height: float = 4) -> Any:
    return plt.subplots(figsize=(6.4, height), layout="constrained")[1] if ax is None else ax


def _score_label(scoring: str) -> str:
    return f"{for_plot(scoring)}\non the search's own splits"

"""What learning buys: the best score against the subsets scored."""

import statistics
import warnings

import numpy as np

import fastbandit as fb
from bench import data
from bench.publish import write_table
from bench.selection.common import best_after

COUNTS = [500, 2000, 5000, 20_000]
SEARCHES = {
    "Q, all flips": {},
    "the same, `learning_rate=0`": {"learning_rate": 0},
    "exhaustive": {"local_search": "exhaustive"},
}
Q_SEEDS = 5
SEEDS = {"sonar": 30, "ionosphere": 30, "wdbc": 30, "madelon": 5}


def mean_curve(make, X, y, counts, n_seeds, **options):
    options |= {"max_evaluations": max(counts), "max_iter": None, "descend": False, "n_jobs": 1}
    options |= {"tolerance": 0}
    fits = (make(**options, random_state=seed).fit(X, y) for seed in range(n_seeds))
    return 100 * np.mean([best_after(fit, counts) for fit in fits], axis=0)


def as_published(folder):
    return [
        [f"{name}: {search}", *(f"{score:.2f}" for score in curve)]
        for name, X, y in data.available(["sonar", "ionosphere", "wdbc"], folder)
        for search, options in SEARCHES.items()
        for curve in [mean_curve(fb.BeeSwarmSelector.published, X, y, COUNTS, Q_SEEDS, **options)]
    ]


def learned(folder):
    """Give all flips the default budget, and see when the filters catch up."""
    rows, shares = [], []
    for name, X, y in data.available(SEEDS, folder):
        searched = 40 if X.shape[1] > 128 else X.shape[1]
        budget = 60 * searched
        counts = np.arange(1, budget + 1)
        everything, ours, random = (
            mean_curve(fb.BeeSwarmSelector, X, y, counts, SEEDS[name], candidates=candidates)
            for candidates in ("all", "learned", "random")
        )
        needed = [np.searchsorted(curve, everything[-1]) + 1 for curve in (ours, random)]
        shares.append([count / budget for count in needed])
        caught_up = [
            f"{count / budget:.0%}" if count <= budget else "over 100%" for count in needed
        ]
        scores = [f"{curve[-1]:.2f}" for curve in (everything, ours, random)]
        rows.append([name, f"{budget:,}", *scores, *caught_up])
        print(rows[-1], flush=True)
    means = [
        f"{'over ' if max(column) > 1 else ''}{statistics.geometric_mean(column):.0%}"
        for column in zip(*shares, strict=True)
    ]
    return [*rows, ["**Geometric mean**", "", "", "", "", *means]] if rows else []


def main():
    folder = data.argument_parser(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    header = ["Data", "Subsets", "All flips", "Learned", "Random", "Learned needs", "Random needs"]
    if rows := learned(folder):
        write_table("selection-learned", header, rows)
    if rows := as_published(folder):
        write_table("selection-q", ["Search", *(f"{count:,}" for count in COUNTS)], rows)


if __name__ == "__main__":
    main()

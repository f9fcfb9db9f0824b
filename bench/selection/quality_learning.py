"""What learning buys: the best score against the subsets scored."""

import statistics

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
SEEDS = {
    "sonar": 100,
    "ionosphere": 100,
    "wdbc": 100,
    "prostate": 100,
    "madelon": 20,
    "waveform": 15,
}
LONG_SEEDS = dict.fromkeys(["sonar", "ionosphere", "wdbc"], 20)


def mean_curve(make, X, y, counts, n_seeds, **options):
    options |= {"max_evaluations": max(counts), "max_iter": None, "descend": False, "n_jobs": 1}
    fits = (make(**options, random_state=seed).fit(X, y) for seed in range(n_seeds))
    return 100 * np.mean([best_after(fit, counts) for fit in fits], axis=0)


def as_published(folder):
    return [
        [f"{name}: {search}", *(f"{score:.2f}" for score in curve)]
        for name, X, y in data.available(["sonar", "ionosphere", "wdbc"], folder)
        for search, options in SEARCHES.items()
        for curve in [mean_curve(fb.BeeSwarmSelector.published, X, y, COUNTS, Q_SEEDS, **options)]
    ]


def learned(folder, seeds, multiple):
    """Give all flips `multiple` times the default budget, and see when the filters catch up."""
    rows, shares = [], []
    for name, X, y in data.available(seeds, folder):
        searched = 40 if X.shape[1] > 128 else X.shape[1]
        budget = round(multiple * 60 * searched * min(1, (2000 / len(y)) ** 0.5))
        counts = np.arange(1, budget + 1)
        everything, ours, random = (
            mean_curve(fb.BeeSwarmSelector, X, y, counts, seeds[name], candidates=candidates)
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


def against_the_papers_swarm(folder):
    """Run the paper's swarm in full, with the default estimator, and see when we catch up."""
    rows, shares = [], []
    shape = {"n_bees": 10, "flip": 5, "local_iter": 10, "revisit": True, "descend": False}
    options = shape | {"candidates": "all", "max_iter": 20, "max_evaluations": None, "n_jobs": 1}
    for name, X, y in data.available(["sonar", "ionosphere", "wdbc", "prostate"], folder):
        fits = [fb.BeeSwarmSelector(**options, random_state=s).fit(X, y) for s in range(Q_SEEDS)]
        score, count = np.mean([(100 * f.best_score_, f.n_evaluations_) for f in fits], axis=0)
        ours = mean_curve(fb.BeeSwarmSelector, X, y, np.arange(1, int(count / 2)), Q_SEEDS)
        shares.append((np.searchsorted(ours, score) + 1) / count)
        share = f"{'over ' if ours[-1] < score else ''}{shares[-1]:.0%}"
        rows.append([name, f"{count:,.0f}", f"{score:.2f}", share])
    if rows:
        over = "over " if any("over" in row[-1] for row in rows) else ""
        rows.append(
            ["**Geometric mean**", "", "", f"{over}{statistics.geometric_mean(shares):.0%}"]
        )
        header = ["Data", "Subsets", "Its score", "The default search needs"]
        write_table("selection-learned-paper", header, rows)


def main():
    folder = data.argument_parser(__doc__).parse_args().data
    header = ["Data", "Subsets", "All flips", "Learned", "Random", "Learned needs", "Random needs"]
    if rows := learned(folder, SEEDS, 1):
        write_table("selection-learned", header, rows)
    if rows := learned(folder, LONG_SEEDS, 5):
        write_table("selection-learned-long", header, rows)
    against_the_papers_swarm(folder)
    if rows := as_published(folder):
        write_table("selection-q", ["Search", *(f"{count:,}" for count in COUNTS)], rows)


if __name__ == "__main__":
    main()

"""The accuracies of the QBSO-FS paper, under its own protocol."""

import numpy as np

import fastbandit as fb
from bench import data
from bench.publish import write_table

PUBLISHED = {
    "wine": 95.56,
    "heart-statlog": 82.59,
    "breast-cancer": 96.29,
    "zoo": 100.0,
    "wdbc": 94.54,
    "ionosphere": 95.81,
    "sonar": 98.22,
}
SEEDS = 10


def run(X, y, seed):
    """Return the best score and the subsets scored, after 10 iterations and after 30."""
    early = []

    def note(progress):
        if progress.iteration <= 10:
            early[:] = progress.best_score, progress.n_evaluations

    options = {"max_iter": 30, "callback": note, "n_jobs": 1, "random_state": seed}
    selector = fb.BeeSwarmSelector.published(**options).fit(X, y)
    return early, [selector.best_score_, selector.n_evaluations_]


def main():
    rows, paper = [], fb.BeeSwarmSelector.published()
    for name, X, y in data.available(PUBLISHED, data.argument_parser(__doc__).parse_args().data):
        everything = fb.SubsetScorer(paper.estimator, X, y, cv=paper.cv)(np.ones(X.shape[1]))
        means = np.mean([run(X, y, seed) for seed in range(SEEDS)], axis=0)
        ours = [f"{100 * score:.2f} ({count:,.0f})" for score, count in means]
        rows.append([name, f"{100 * everything:.2f}", f"{PUBLISHED[name]:.2f}", *ours])
        print(rows[-1], flush=True)
    header = ["Data", "All features", "The paper", "`published()`", "`published(max_iter=30)`"]
    if rows:
        write_table("selection-published", header, rows)


if __name__ == "__main__":
    main()

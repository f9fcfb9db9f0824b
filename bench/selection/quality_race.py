"""How long the other wrappers take to reach the score of our default search."""

import functools
import statistics
import timeit
import warnings

import numpy as np
from sklearn.model_selection import cross_val_score

import fastbandit as fb
from bench import data
from bench.publish import duration, figure, write_table
from bench.selection import common, peers

SEEDS = 3


def fastest(run):
    return min(timeit.repeat(run, number=1, repeat=3))


def seconds_each(selector, X, y, masks):
    """Both peers spread a subset's folds over `n_jobs`; they get whichever setting is faster."""
    options = {"cv": selector.splits_, "scoring": selector.scoring_}

    def score_all(n_jobs):
        for mask in masks:
            cross_val_score(selector.estimator_, X[:, mask], y, n_jobs=n_jobs, **options)

    return min(fastest(functools.partial(score_all, n_jobs)) for n_jobs in (1, 2)) / len(masks)


def race(X, y, seed):
    """Return our seconds, and for each peer whether it caught up and its time over ours."""
    ours = fb.BeeSwarmSelector(random_state=seed)
    seconds = fastest(lambda: ours.fit(X, y))
    scorer, outcomes = fb.SubsetScorer(None, X, y, cv=ours.splits_, n_jobs=1), []
    for peer in (peers.sequential, peers.genetic):
        run = peer(scorer, X, y, ours.scoring_, seed)
        reached = np.flatnonzero(run.scores >= ours.best_score_)
        count = reached[0] + 1 if len(reached) else len(run.scores)
        outcomes.append((len(reached) > 0, count * seconds_each(ours, X, y, run.samples) / seconds))
    return seconds, *outcomes


def cell(outcomes, reached):
    ratios = [ratio for caught_up, ratio in outcomes if caught_up == reached]
    return f"{figure(statistics.geometric_mean(ratios))}× ({len(ratios)})" if ratios else "–"


def main():
    folder = data.argument_parser(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    common.compile_kernels()
    rows, everything = [], ([], [])
    for name, X, y in common.small_sets(common.TUNING, folder):
        seconds, *by_peer = zip(*(race(X, y, seed) for seed in range(SEEDS)), strict=True)
        cells = [cell(outcomes, reached) for outcomes in by_peer for reached in (True, False)]
        rows.append([f"{name} ({X.shape[1]})", duration(np.mean(seconds)), *cells])
        print(rows[-1], flush=True)
        for gathered, outcomes in zip(everything, by_peer, strict=True):
            gathered.extend(outcomes)
    if rows:
        cells = [cell(outcomes, reached) for outcomes in everything for reached in (True, False)]
        ends = [
            f"{peer} {end}"
            for peer in ("Sequential", "Genetic")
            for end in ("reaches it", "ends below")
        ]
        write_table(
            "selection-race",
            ["Data (features)", "fastbandit", *ends],
            [*rows, ["**All**", "", *cells]],
        )


if __name__ == "__main__":
    main()

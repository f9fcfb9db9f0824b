"""How long the other wrappers take to reach the score of our default search."""

import warnings

import numpy as np

import fastbandit as fb
from bench import data
from bench.publish import duration, figure, write_table
from bench.selection import common, peers

CORES = 2  # the peers are credited with using them perfectly, and we with using one


def main():
    folder = data.argument_parser(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    common.compile_kernels()
    rows = []
    for name, X, y in common.small_sets(common.TUNING, folder):
        ours = fb.BeeSwarmSelector(n_jobs=1, random_state=0)
        seconds = min(common.timed(lambda: ours.fit(X, y))[1] for _ in range(3))  # noqa: B023
        scorer = fb.SubsetScorer(None, X, y, cv=ours.splits_, n_jobs=1)
        rows.append([name, f"{100 * ours.best_score_:.2f} in {duration(seconds)}"])
        for peer in (peers.sequential, peers.genetic):
            run = peer(scorer, X, y, ours.scoring_, 0)
            reached = np.flatnonzero(run.scores >= ours.best_score_)
            count = reached[0] + 1 if len(reached) else len(run.scores)
            theirs = count * run.seconds_each / CORES
            score = f"{100 * run.scores[:count].max():.2f} in {duration(theirs)}"
            rows[-1] += [score, f"{'' if len(reached) else 'never; '}{figure(theirs / seconds)}×"]
        print(rows[-1], flush=True)
    if rows:
        header = ["Data", "fastbandit", "Sequential", "Time over ours", "Genetic", "Time over ours"]
        write_table("selection-race", header, rows)


if __name__ == "__main__":
    main()

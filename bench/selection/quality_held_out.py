"""Held-out accuracy, size and time, beside other selectors."""

import warnings
from pathlib import Path

import joblib
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.preprocessing import minmax_scale

from bench import data
from bench.publish import duration, write_table
from bench.selection import common, peers
from fastbandit.selection.data.relevance import relieff

REPEATS, WIDE_REPEATS = 3, {"madelon": 10, "prostate": 40}


def filter_size(X):
    return X.shape[1] // 2 if X.shape[1] <= 128 else 20


def relieff_alone(X, y, seed):
    weights, seconds = common.timed(lambda: relieff(minmax_scale(X), y, classify=True))
    return np.argsort(np.argsort(-weights)) < filter_size(X), seconds


def k_best(X, y, seed):
    return common.timed(lambda: SelectKBest(k=filter_size(X)).fit(X, y).get_support())


def main():
    parser = data.argument_parser(__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the slow peers' results")
    parser.add_argument("--repeats", type=int, default=REPEATS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    common.compile_kernels()
    kept = joblib.Memory(options.keep, verbose=0).cache(peers.choice)
    quick = {
        "fastbandit": common.swarm(),
        "All features": common.all_features,
        "ReliefF": relieff_alone,
        "`SelectKBest`": k_best,
    }
    methods = quick | {
        "Sequential": lambda *fold: kept("sequential", *fold),
        "Genetic": lambda *fold: kept("genetic", *fold),
    }
    rows = []
    for title, names in (("ten", common.TUNING), ("six", common.CHECKING)):
        results = []
        for name, X, y in common.small_sets(names, options.data):
            cells = np.array([common.held_out(m, X, y, options.repeats) for m in methods.values()])
            rows.append([f"{name} ({X.shape[1]})", *(f"{a:.1f} ({n:.0f})" for a, n, _ in cells)])
            print(rows[-1], flush=True)
            results.append(cells / [1, X.shape[1], 1])
        if len(results) < len(names):
            continue
        means = np.mean(results, axis=0)
        rows.append([f"**Mean of the {title}**", *(f"**{a:.2f}** ({n:.0%})" for a, n, _ in means)])
        rows.append(["Mean time", *(duration(s) if s else "–" for *_, s in means)])
    if rows:
        write_table("selection-held-out", ["Data (features)", *methods], rows)

    rows = []
    for name, X, y in data.available(common.WIDE, options.data):
        cells = [common.held_out(m, X, y, WIDE_REPEATS[name]) for m in quick.values()]
        texts = [f"{a:.1f} ({n:,.0f})" + (f", {duration(s)}" if s else "") for a, n, s in cells]
        rows.append([name, *texts])
    if rows:
        write_table("selection-held-out-wide", ["Data", *quick], rows)


if __name__ == "__main__":
    main()

"""Held-out accuracy on wide data, beside two filters that keep 20 features."""

import functools
import warnings

import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.preprocessing import minmax_scale

import fastbandit as fb
from bench import data
from bench.publish import duration, write_table
from bench.selection import common
from fastbandit.selection.data.relevance import relieff

REPEATS = {"madelon": 3, "prostate": 20}
METHODS = {
    "fastbandit": lambda X, y, seed: (
        fb.BeeSwarmSelector(n_jobs=1, random_state=seed).fit(X, y).support_
    ),
    "All features": lambda X, y, seed: np.ones(X.shape[1], dtype=bool),
    "ReliefF": lambda X, y, seed: np.argsort(np.argsort(-relieff(minmax_scale(X), y, True))) < 20,
    "`SelectKBest`": lambda X, y, seed: SelectKBest(k=20).fit(X, y).get_support(),
}


def cell(select, X, y, repeats):
    outer, rows = RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=0), []
    for fold, (train, test) in enumerate(outer.split(X, y)):
        mask, seconds = common.timed(functools.partial(select, X[train], y[train], fold))
        accuracy = cross_val_score(common.classifier(), X[:, mask], y, cv=[(train, test)])[0]
        rows.append((100 * accuracy, mask.sum(), seconds))
    accuracy, size, seconds = np.mean(rows, axis=0)
    return f"{accuracy:.1f} ({size:,.0f})" + (f", {duration(seconds)}" if size < X.shape[1] else "")


def main():
    folder = data.argument_parser(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    common.compile_kernels()
    rows = [
        [name, *(cell(select, X, y, REPEATS[name]) for select in METHODS.values())]
        for name, X, y in data.available(REPEATS, folder)
    ]
    if rows:
        write_table("selection-held-out-wide", ["Data", *METHODS], rows)


if __name__ == "__main__":
    main()

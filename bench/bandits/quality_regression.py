"""Whether `OnlineLogisticRegression`, learning in small batches, predicts the click rate it saw."""

import numpy as np
from scipy import sparse
from scipy.special import expit

import fastbandit as fb
from bench.data import argument_parser
from bench.publish import write_table

BATCH, STOPS, SEEDS = 100, (20_000, 100_000), 3


def one_hot(rng, n_fields, n_levels):
    columns = rng.integers(n_levels, size=(STOPS[-1], n_fields)) + n_levels * np.arange(n_fields)
    starts = n_fields * np.arange(STOPS[-1] + 1)
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts))


PROBLEMS = {
    "5 features of 20 ± 3": lambda rng: rng.normal(20, 3, (STOPS[-1], 5)),
    "40 one-hot columns": lambda rng: one_hot(rng, 5, 8).toarray(),
    "160 one-hot columns": lambda rng: one_hot(rng, 20, 8).toarray(),
    "400 one-hot columns, sparse": lambda rng: one_hot(rng, 20, 20),
}


def ratios(features, seed):
    rng = np.random.default_rng(seed)
    X = features(rng)
    scores = X @ rng.normal(size=X.shape[1])
    y = rng.random(len(scores)) < expit((scores - scores.mean()) / scores.std() - 5.1)
    streams = [fb.OnlineLogisticRegression(covariance=form) for form in ("auto", "diagonal")]
    for start, stop in zip((0, *STOPS), STOPS, strict=False):
        for first in range(start, stop, BATCH):
            for model in streams:
                model.partial_fit(X[first : first + BATCH], y[first : first + BATCH])
        for model in (*streams, fb.OnlineLogisticRegression().fit(X[:stop], y[:stop])):
            yield model.predict_proba(X[:stop])[:, 1].mean() / y[:stop].mean()


def main():
    argument_parser(__doc__).parse_args()
    forms = ("default", "diagonal", "one fit")
    header = ["Features", *(f"{stop:,} rows, {form}" for stop in STOPS for form in forms)]
    rows = []
    for name, features in PROBLEMS.items():
        means = np.mean([list(ratios(features, seed)) for seed in range(SEEDS)], axis=0)
        rows.append([name, *(f"{ratio:.2f}" for ratio in means)])
    write_table("regression-calibration", header, rows)


if __name__ == "__main__":
    main()

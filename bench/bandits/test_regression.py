"""`OnlineLogisticRegression` against scikit-learn and SciPy, on one loss and to one accuracy.

Each baseline has the loosest setting that reaches that accuracy, and its column of ones is made
beforehand. scikit-learn's other solvers were slower in each cell.
"""

import functools

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fastbandit import OnlineLogisticRegression
from tests.reference import logistic as plain

TABLE = "regression-speed"
DEVIATIONS = 1e-3  # how far from the mode a fit may end, in posterior deviations
EXCESS_LOSS = 1e-6  # for sparse rows: how far above the least loss


def scipy_fit(X, y, tol):
    def loss_and_gradient(w):
        scores = X @ w
        odds = np.exp(-np.abs(scores))
        loss = 0.5 * w @ w + np.log1p(odds).sum() + np.maximum(scores, 0).sum() - y @ scores
        return loss, w + (expit(scores) - y) @ X

    options = {"gtol": tol * len(y), "ftol": 0}
    start = np.zeros(X.shape[1])
    return optimize.minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options
    ).x


def sklearn_fit(X, y, tol, **options):
    model = LogisticRegression(
        tol=tol, fit_intercept=False, max_iter=1000, random_state=0, **options
    )
    return model.fit(X, y).coef_[0]


@functools.cache
def dense_problem(n_rows, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    scores = X @ rng.normal(scale=2 / np.sqrt(n_features), size=n_features)
    y = (rng.random(n_rows) < expit(scores)).astype(float)
    with_ones = np.column_stack([X, np.ones(n_rows)])
    prior = plain.prior(n_features + 1, covariance="full")
    return X, y, with_ones, *plain.laplace_update(with_ones, y, *prior)


@pytest.mark.parametrize("contender", ["fastbandit", "scikit-learn", "SciPy"])
@pytest.mark.parametrize(
    ("shape", "covariance"),
    [((400, 1), "auto"), ((100_000, 100), "auto"), ((100_000, 100), "diagonal")],
)
def test_dense_fit(measure, shape, covariance, contender):
    X, y, with_ones, mode, precision = dense_problem(*shape)

    def close(w):
        return (w - mode) @ precision @ (w - mode) <= DEVIATIONS**2

    if contender == "fastbandit":

        def fit():
            return OnlineLogisticRegression(covariance=covariance).fit(X, y).m_

    else:
        solver = {"scikit-learn": sklearn_fit, "SciPy": scipy_fit}[contender]
        fits = (functools.partial(solver, with_ones, y, 10.0**-digits) for digits in range(3, 12))
        fit = next(fit for fit in fits if close(fit()))
    calls = 100 if len(X) < 1000 else 1
    work = f"`fit`, {shape[0]:,} × {shape[1]}" + ", diagonal" * (covariance == "diagonal")
    results = measure(
        TABLE, work, contender, lambda: [fit() for _ in range(calls)], units=calls, repeats=5
    )
    assert close(results[-1])


@functools.cache
def sparse_problem(popularity, n_rows=100_000, n_columns=1_000_000, per_row=30):
    rng = np.random.default_rng(0)
    draws = rng.random(n_rows * per_row)
    ranks = draws * n_columns if popularity == "uniform" else n_columns**draws - 1
    indices = rng.permutation(n_columns).astype(np.int32)[ranks.astype(int)]
    starts = np.arange(n_rows + 1, dtype=np.int32) * per_row
    X = sparse.csr_array((np.ones(len(indices)), indices, starts), (n_rows, n_columns))
    X.sum_duplicates()
    y = (rng.random(n_rows) < expit(X @ rng.normal(scale=0.3, size=n_columns) - 1)).astype(float)
    with_ones = sparse.hstack([X, np.ones((n_rows, 1))], format="csr")
    return X, y, with_ones, OnlineLogisticRegression().fit(X, y).m_


@pytest.mark.parametrize("contender", ["fastbandit", "scikit-learn"])
@pytest.mark.parametrize(("popularity", "tol"), [("uniform", 1e-4), ("Zipf", 3e-3)])
def test_sparse_partial_fit(measure, popularity, tol, contender):
    X, y, with_ones, ours = sparse_problem(popularity)
    fit = {
        "fastbandit": lambda: OnlineLogisticRegression().partial_fit(X, y).m_,
        "scikit-learn": lambda: sklearn_fit(with_ones, y, tol, solver="liblinear", dual=True),
    }[contender]
    work = f"`partial_fit`, 100,000 rows of 30 in a million columns, {popularity}"
    w = measure(TABLE, work, contender, fit, repeats=2, warm_up=False)
    losses = [plain.loss(v, with_ones, y, *plain.prior(len(w))) for v in (w, ours)]
    assert abs(losses[0] - losses[1]) < EXCESS_LOSS

"""Score subsets for linear discriminant analysis and Gaussian naive Bayes in compiled code."""

import functools
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from fastbandit.kernels.selection.linear import gaussian as kernels
from fastbandit.kernels.selection.linear.tiles import LANES, TILE
from fastbandit.selection.backends.classifiers import (
    DecisionScorer,
    centre,
    tiled,
    untiled,
    with_constant,
)
from fastbandit.selection.backends.metrics import LABELS, RANKS
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.preprocessing import Unsupported, final_model

_MOST_COVARIATES = 1000
_MARGIN = 1e3  # a pivot overestimates the least eigenvalue


class DiscriminantScorer(DecisionScorer):
    """`LinearDiscriminantAnalysis` with its default solver. Its cost is that of predicting."""

    name = "compiled LDA"

    def __init__(self, problem: Problem, n_jobs: int | None) -> None:
        model = final_model(problem)
        plain = type(model) is LinearDiscriminantAnalysis and model.solver == "svd"
        if not (plain and model.priors is None and model.n_components is None):
            raise Unsupported
        if any(len(train) <= len(problem.classes) for train, _ in problem.splits):
            raise Unsupported
        self._tol = model.tol
        super().__init__(problem, _MOST_COVARIATES)

    def _size(self, n_columns: int) -> int:
        return 8 * (n_columns + 1) * (n_columns + 1 + self._n_tests + 2 * self._n_outputs)

    def _fit(self, numbers: range, columns: Any, offsets: np.ndarray) -> kernels.Discriminants:
        *parts, tests = zip(*(self._moments(number, columns) for number in numbers), strict=True)
        covariances, directions, midpoints, constants = map(np.array, parts)
        return kernels.Discriminants(
            covariances, directions, midpoints, constants, tiled(tests), offsets
        )

    def _moments(self, number: int, columns: Any) -> tuple[np.ndarray, ...]:
        """Return one split's part of each of the `Discriminants`, in units of deviations."""
        train, test = self._rows(number, columns)
        centre(train, test)
        labels = self._problem.codes[self._data.splits[number][0]]
        classes = [train[labels == label] for label in range(self._n_classes)]
        means = np.array([rows[0] + (rows - rows[0]).mean(axis=0) for rows in classes])
        train -= means[labels]
        deviations = train.std(axis=0)
        # A column that is constant within classes has no direction that the solver keeps.
        units = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
        train, means = (np.pad(part * units, [(0, 0), (0, 1)]) for part in (train, means))
        covariance = train.T @ train / (len(train) - _lost_freedom() * self._n_classes)
        covariance += np.diag(covariance.diagonal() == 0)
        priors = np.log(np.bincount(labels) / len(labels))
        if self._n_outputs > 1:
            return covariance, means, means / 2, priors, test * units
        midpoint = means.mean(axis=0, keepdims=True)
        return covariance, np.diff(means, axis=0), midpoint, np.diff(priors), test * units

    def _decide(self, model: kernels.Discriminants, masks: np.ndarray, n_tests: int) -> np.ndarray:
        masks = with_constant(masks, True)
        width, out = masks.shape[1], np.empty((len(masks), n_tests, self._n_outputs))
        floats = np.empty((width * (width + self._n_outputs + 1) + TILE) * LANES)
        pivots = np.empty((len(masks), len(model.covariances)))
        kernels.discriminate(model, masks, np.empty(width, dtype=np.int64), floats, pivots, out)
        for subset, split in np.argwhere(~(pivots > _MARGIN * max(self._tol**2, 1e-9))):
            # Nearly dependent columns: leave out the directions that scikit-learn does.
            mask, (start, stop) = masks[subset], model.offsets[split : split + 2]
            values, vectors = np.linalg.eigh(model.covariances[split][mask][:, mask])
            kept = values > max(self._tol**2, 1e-14)
            whitening = vectors[:, kept] / np.sqrt(values[kept])
            weights = model.directions[split][:, mask] @ whitening @ whitening.T
            shifts = (weights * model.midpoints[split][:, mask]).sum(axis=1)
            rows = untiled(model.test[split][:, mask], stop - start)
            # Unlike BLAS, einsum gives equal rows equal results, which ranks depend on.
            decisions = np.einsum("ij,kj->ik", rows, weights)
            out[subset, start:stop] = decisions + model.constants[split] - shifts
        return out


@functools.cache
def _lost_freedom() -> bool:
    """Whether this scikit-learn divides the pooled scatter by rows less classes, or by rows."""
    fitted = LinearDiscriminantAnalysis().fit([[-1.0], [1.0], [0.0], [2.0]], [0, 0, 1, 1])
    return bool(fitted.coef_[0, 0] < 0.75)


class NaiveBayesScorer(DecisionScorer):
    """`GaussianNB`."""

    name = "compiled naive Bayes"

    def __init__(self, problem: Problem, n_jobs: int | None) -> None:
        self._model = final_model(problem)
        if type(self._model) is not GaussianNB or not self._model.var_smoothing:
            raise Unsupported
        super().__init__(problem, np.inf)

    def _size(self, n_columns: int) -> int:
        return 8 * (n_columns + 1) * (self._n_tests + 2 * self._n_classes + 1)

    def _fit(self, numbers: range, columns: Any, offsets: np.ndarray) -> kernels.Densities:
        problem, parts, tests = self._problem, [], []
        for number in numbers:
            (train, test), rows = self._rows(number, columns), self._data.splits[number][0]
            model = clone(self._model).set_params(var_smoothing=0)
            try:
                model.fit(train, problem.codes[rows], problem.weights_of(rows))
            except ValueError:
                raise Unsupported from None
            smoothings = self._model.var_smoothing * train.var(axis=0)
            with np.errstate(divide="ignore"):
                parts.append((model.theta_, model.var_, smoothings, np.log(model.class_prior_)))
            tests.append(test)
        means, variances, smoothings, priors = map(np.array, zip(*parts, strict=True))
        return kernels.Densities(means, variances, smoothings, priors, tiled(tests), offsets)

    def _decide(self, model: kernels.Densities, masks: np.ndarray, n_tests: int) -> np.ndarray:
        out, width = np.empty((len(masks), n_tests, self._n_classes)), masks.shape[1] + 1
        scratch = np.empty(width, dtype=np.int64), np.empty(width + TILE)
        kernels.joint_log_likelihoods(model, masks, *scratch, out)
        # Constant columns alone have no density. They say nothing, so only the priors count.
        for subset, split in np.argwhere(np.isnan(out[:, model.offsets[:-1], 0])):
            out[subset, model.offsets[split] : model.offsets[split + 1]] = model.log_priors[split]
        return out

    def _predictions(self, decisions: np.ndarray, needs: str) -> np.ndarray:
        if needs == LABELS:
            return decisions.argmax(axis=2)
        if self._n_classes == 2:
            totals = np.logaddexp(decisions[..., :1], decisions[..., 1:])
        else:
            totals = logsumexp(decisions, axis=2, keepdims=True)
        probabilities = np.exp(decisions - totals)
        return probabilities[..., 1] if needs == RANKS else probabilities

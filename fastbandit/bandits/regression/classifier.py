"""Bayesian logistic regression that learns batch by batch, as a scikit-learn classifier."""

import copy
import functools
import math
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from fastbandit.bandits.limits import MAX_FEATURES, bounded_array
from fastbandit.bandits.regression import labels
from fastbandit.bandits.regression.posterior import Posterior
from fastbandit.checks import flag, one_of, real_number, whole_number

MAX_FULL_FEATURES = 5000


class OnlineLogisticRegression(ClassifierMixin, BaseEstimator):
    """Logistic regression with a normal posterior, by Laplace's approximation.

    Each batch moves the mean to the mode of prior times likelihood, and adds the likelihood's
    curvature there to the precision (Chapelle and Li, 2011, Algorithm 3).

    Parameters
    ----------
    lambda_ : precision of each weight's prior, the intercept's too.
    alpha : factor on the variance of samples.
    n_dim : number of features. Given it, the model predicts and samples before any data.
    covariance : "diagonal" for independent weights, or "full".
    fit_intercept : whether to add a last weight, on a constant 1.
    random_state : seed, `Generator` or `RandomState` for samples.

    Examples
    --------
    >>> model = OnlineLogisticRegression().fit([[-1.0], [2.0]], ["no", "yes"])
    >>> model.partial_fit([[1.0]], ["yes"]).predict([[3.0]]).tolist()
    ['yes']
    """

    # Class-level defaults, since scikit-learn's constructors may only store their arguments.
    _posterior: Posterior | None = None
    _stream: Any = None
    _seen: np.ndarray

    def __init__(
        self,
        lambda_: float = 1.0,
        alpha: float = 1.0,
        n_dim: int | None = None,
        *,
        covariance: str = "diagonal",
        fit_intercept: bool = True,
        random_state: Any = None,
    ) -> None:
        self.lambda_ = lambda_
        self.alpha = alpha
        self.n_dim = n_dim
        self.covariance = covariance
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn a batch, starting from the prior."""
        self._start(X, y, None, sample_weight)
        self._stream = None
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn a batch, going on from the posterior. It may hold one of the labels only."""
        if self._posterior is None:
            self._start(X, y, classes, sample_weight)
            return self
        X = self._features(X, self._posterior)
        posterior, seen, rewards = self._outcomes(X, y, classes, self._posterior)
        posterior.learn(X, rewards, _weights(sample_weight, len(rewards)))
        self._posterior, self._seen, self.classes_ = posterior, seen, labels.classes_of(seen)
        return self

    def loss(self, w: Any, X: Any, y: Any) -> float:
        """What `partial_fit(X, y)` would minimise, at the weights `w`."""
        return self._evaluate(w, X, y)[0]

    def grad(self, w: Any, X: Any, y: Any) -> np.ndarray:
        """The gradient of `loss`."""
        return self._evaluate(w, X, y)[1]

    def get_weights(self, size: int | tuple[int, ...] | None = None) -> np.ndarray:
        """Draw weights, with `alpha` times the posterior's covariance. They are the last axis."""
        sizes = () if size is None else size if isinstance(size, tuple) else (size,)
        return self._draw(self._current(), *(whole_number("size", n, 0) for n in sizes))

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of `classes_[1]` under the mean weights."""
        return self._scores(X, False)

    def predict_proba(self, X: Any, mode: str = "expected") -> np.ndarray:
        """Each class's probability, under the mean weights or under one "sample" for all rows."""
        scores = self._scores(X, one_of("mode", mode, ("expected", "sample")) == "sample")
        return expit(np.column_stack([-scores, scores]))

    def predict(self, X: Any) -> np.ndarray:
        """The likelier label of each row."""
        positive = self.decision_function(X) > 0
        return getattr(self, "classes_", np.arange(2))[positive.astype(int)]

    @property
    def m_(self) -> np.ndarray:
        """The weights' means, the intercept last."""
        return self._current().mean

    @property
    def q_(self) -> np.ndarray:
        """The weights' precisions; of a full model, the diagonal of `precision_`."""
        posterior = self._current()
        return np.square(posterior.root()).sum(axis=0) if posterior.full else posterior.pivots

    @property
    def precision_(self) -> np.ndarray:
        """A full model's precision matrix."""
        if not self._current().full:
            raise AttributeError("precision_ needs covariance='full'; see q_")
        root = self._current().root()
        return root.T @ root

    @property
    def coef_(self) -> np.ndarray:
        posterior = self._current()
        return posterior.mean[None, : posterior.n_features]

    @property
    def intercept_(self) -> np.ndarray:
        posterior = self._current()
        return posterior.mean[posterior.n_features :].sum(keepdims=True)

    def __sklearn_is_fitted__(self) -> bool:
        return self._posterior is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags

    def _start(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
        table, X = X, _matrix(X, self)
        posterior, names = self._prior(X.shape[1]), None
        if hasattr(table, "columns"):
            # On a stand-in, so that a refused batch leaves this model as it was.
            blank = BaseEstimator()
            validate_data(blank, table, skip_check_array=True)
            names = getattr(blank, "feature_names_in_", None)
        _, seen, rewards = self._outcomes(X, y, classes, posterior)
        posterior.learn(X, rewards, _weights(sample_weight, len(rewards)))
        self._posterior, self._seen, self.classes_ = posterior, seen, labels.classes_of(seen)
        self.n_features_in_ = posterior.n_features
        if names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = names

    def _prior(self, n_features: int) -> Posterior:
        settings = self.lambda_, self.alpha, self.n_dim, self.covariance, self.fit_intercept
        try:
            return Posterior(n_features, *_remembered(n_features, *settings))
        except TypeError:  # a setting that cannot be hashed
            return Posterior(n_features, *_checked(n_features, *settings))

    def _current(self) -> Posterior:
        if self._posterior is not None:
            return self._posterior
        if self.n_dim is None:
            raise NotFittedError("the model is not fitted yet: call fit, or give it n_dim")
        return self._prior(whole_number("n_dim", self.n_dim))

    def _features(self, X: Any, posterior: Posterior) -> Any:
        named = hasattr(X, "columns") or hasattr(self, "feature_names_in_")
        if named and self._posterior is not None:
            validate_data(self, X, reset=False, skip_check_array=True)
        X = _matrix(X, self)
        if X.shape[1] != posterior.n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} "
                f"is expecting {posterior.n_features} features as input"
            )
        return X

    def _outcomes(
        self, X: Any, y: Any, classes: Any, posterior: Posterior
    ) -> tuple[Posterior, np.ndarray, np.ndarray]:
        """The posterior to go on from, all labels seen, and which rows have the second class."""
        y, seen = labels.read_labels(y)
        if len(y) != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows, but y has {len(y)}")
        if classes is not None:
            seen = labels.merged(labels.read_labels(classes)[1], seen)
        known = posterior is self._posterior
        if known:
            seen = labels.merged(self._seen, seen)
        positive = labels.classes_of(seen).item(1)
        if known and len(self._seen) == 1:
            first = self._seen[0]
            if (first == positive) != (first == self.classes_[1]):
                # The only label so far turns out to be the other class. The model is symmetric.
                posterior = copy.deepcopy(posterior)
                posterior.mean[:] *= -1
        return posterior, seen, y == positive

    def _evaluate(self, w: Any, X: Any, y: Any) -> tuple[float, np.ndarray]:
        current = self._posterior or self._prior(_matrix(X, self).shape[1])
        X, w = self._features(X, current), bounded_array("w", w, 1)
        if len(w) != current.n_dims:
            raise ValueError(f"w must hold {current.n_dims} weights, got {len(w)}")
        posterior, _, rewards = self._outcomes(X, y, None, current)
        loss, gradient = posterior.evaluate(w, X, rewards)
        if not math.isfinite(loss):
            _check_values(X)
        return loss, gradient

    def _draw(self, posterior: Posterior, *sizes: int) -> np.ndarray:
        spread = math.sqrt(real_number("alpha", self.alpha, 0.0, 1e30))
        if self._stream is None:
            seed = self.random_state
            given = isinstance(seed, np.random.RandomState)
            self._stream = seed if given else np.random.default_rng(seed)
        normals = self._stream.standard_normal((*sizes, posterior.n_dims))
        return posterior.mean + spread * posterior.deviations(normals)

    def _scores(self, X: Any, sampled: bool) -> np.ndarray:
        posterior = self._current()
        X = self._features(X, posterior)
        _check_values(X)
        if sampled:
            posterior, X, _ = posterior.narrowed(X)
        weights = self._draw(posterior) if sampled else posterior.mean
        return X @ weights[: posterior.n_features] + weights[posterior.n_features :].sum()


def _checked(
    n_features: int, lambda_: Any, alpha: Any, n_dim: Any, covariance: Any, fit_intercept: Any
) -> tuple[bool, bool, float]:
    real_number("alpha", alpha, 0.0, 1e30)
    full = one_of("covariance", covariance, ("diagonal", "full")) == "full"
    if n_dim is not None and whole_number("n_dim", n_dim) != n_features:
        raise ValueError(f"X has {n_features} features, but n_dim is {n_dim}")
    most = MAX_FULL_FEATURES if full else MAX_FEATURES
    if n_features > most:
        raise ValueError(f"a {covariance} model has at most {most:,} features, got {n_features:,}")
    return flag("fit_intercept", fit_intercept), full, real_number("lambda_", lambda_, 1e-30, 1e30)


# The checks take as long as half a small fit.
_remembered = functools.lru_cache(typed=True)(_checked)


def _matrix(X: Any, model: BaseEstimator) -> Any:
    """X as a float64 array, or as CSR with sound indices. The fit itself finds NaN and infinity."""
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
        return X
    if sparse.issparse(X) and hasattr(X, "check_format"):
        try:
            X.check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"X is not a sound sparse matrix: {error}") from None
    X = check_array(
        X, "csr", dtype=np.float64, ensure_all_finite=False, estimator=model, input_name="X"
    )
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _check_values(X: Any) -> None:
    bounded_array("X", X.data if sparse.issparse(X) else X, 1, 2)


def _weights(sample_weight: Any, n_rows: int) -> np.ndarray | float:
    if sample_weight is None:
        return 1.0
    weights = bounded_array("sample_weight", np.asarray(sample_weight), 0, 1)
    if weights.ndim and len(weights) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but sample_weight has {len(weights)}")
    if weights.min() < 0:
        raise ValueError("sample_weight holds a negative weight")
    if not weights.any():
        raise ValueError("sample_weight must hold at least one weight above zero")
    return weights

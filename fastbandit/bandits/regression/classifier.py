"""Bayesian logistic regression that learns batch by batch, as a scikit-learn classifier."""

import copy
import functools
import math
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from fastbandit.bandits.limits import MAX_FEATURES, bounded_array
from fastbandit.bandits.regression import labels
from fastbandit.bandits.regression.calibrated import CalibratedPosterior, CentredPosterior
from fastbandit.bandits.regression.early_rows import EarlyRows
from fastbandit.bandits.regression.inputs import read_features, read_weights
from fastbandit.bandits.regression.posterior import Posterior
from fastbandit.bandits.regression.solver import Matrix
from fastbandit.checks import flag, one_of, real_number, whole_number

MAX_FULL_FEATURES = 5000
_AUTO_FULL_FEATURES = 256  # as for the policies; a row costs their square


class OnlineLogisticRegression(ClassifierMixin, BaseEstimator):
    """Logistic regression with a normal posterior, which learns batch by batch.

    Use it for a binary classifier that is kept up to date as labels arrive, or whose uncertainty
    you need, as for Thompson sampling. Each batch moves the mean to the mode of prior times
    likelihood, and adds the likelihood's curvature there to the precision (Laplace's method).

    Parameters
    ----------
    lambda_ : float, default 1.0
        The precision of each weight's prior, the intercept's too. The prior's mean is 0.
    alpha : float, default 1.0
        A factor on the variance of the weights that are drawn.
    n_dim : int, optional
        The number of features. Given it, the model predicts and draws before any data.
    covariance : {"auto", "full", "diagonal"}, default "auto"
        "full" keeps all correlations between the weights, and "diagonal" none, as in Chapelle and
        Li. "auto" is full for up to 256 dense features. For more, or if the first batch is sparse,
        it keeps each weight's correlation with the intercept, so features need not be centred.
        It also keeps up to 32 MB of its first rows, to correct the approximations made on them.
    fit_intercept : bool, default True
        Whether to add a last weight, on a constant 1.
    random_state : int, Generator or RandomState, optional
        The source of the draws. `fit` starts a seed's stream again.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        The features' mean weights.
    intercept_ : ndarray of shape (1,)
        The intercept's mean, or 0 if there is none.
    m_, q_ : ndarray of shape (n_weights,)
        All weights' means, and the diagonal of their precision. The intercept is last.
    precision_ : ndarray of shape (n_weights, n_weights)
        The precision matrix, if the model is full.
    classes_ : ndarray of shape (2,)
        The two labels. Scores are the log-odds of the second.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names of a first batch that had any. Later frames are matched to them by name.

    References
    ----------
    Chapelle and Li (2011), An empirical evaluation of Thompson sampling, Algorithm 3.

    Examples
    --------
    >>> import numpy as np
    >>> import fastbandit as fb
    >>> rng = np.random.default_rng(0)
    >>> model = fb.OnlineLogisticRegression(random_state=0)
    >>> for _ in range(200):
    ...     degrees = rng.normal(20, 3, size=(100, 1))
    ...     sold = rng.logistic(size=100) < 0.5 * (degrees[:, 0] - 20)
    ...     model = model.partial_fit(degrees, sold)
    >>> model.coef_.round(1)
    array([[0.5]])
    >>> model.predict([[15], [25]]).tolist()
    [False, True]
    >>> model.get_weights(3).shape
    (3, 2)
    """

    # Class-level defaults, since scikit-learn's constructors may only store their arguments.
    _posterior: Posterior | None = None
    _early: EarlyRows | None = None
    _stream: Any = None
    _names: list | None = None
    _seen: np.ndarray

    def __init__(
        self,
        lambda_: float = 1.0,
        alpha: float = 1.0,
        n_dim: int | None = None,
        *,
        covariance: str = "auto",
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
        """Learn a batch, starting from the prior. A batch that is refused changes nothing.

        Parameters
        ----------
        X : array_like, frame or sparse matrix of shape (n_rows, n_features)
            Numbers, none of them missing.
        y : array_like of shape (n_rows,)
            Any two labels, or only one of them.
        sample_weight : array_like of shape (n_rows,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        self._start(X, y, None, sample_weight)
        self._stream = None
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn a batch, going on from the posterior.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array_like of shape (2,), optional
            Both labels, to have `classes_` right before both have been seen.

        Returns
        -------
        self
        """
        if self._posterior is None:
            self._start(X, y, classes, sample_weight)
            return self
        X = self._features(X, self._posterior)
        self._learn(self._posterior, self._early, X, y, classes, sample_weight)
        return self

    def loss(self, w: Any, X: Any, y: Any) -> float:
        """What `partial_fit(X, y)` would minimise, at the weights `w`."""
        return self._evaluate(w, X, y)[0]

    def grad(self, w: Any, X: Any, y: Any) -> np.ndarray:
        """The gradient of `loss`."""
        return self._evaluate(w, X, y)[1]

    def get_weights(self, size: int | tuple[int, ...] | None = None) -> np.ndarray:
        """Draw weights, with `alpha` times the posterior's covariance.

        Parameters
        ----------
        size : int or tuple of int, optional
            How many draws to make. By default, one.

        Returns
        -------
        ndarray of shape (*size, n_weights)
        """
        sizes = () if size is None else size if isinstance(size, tuple) else (size,)
        return self._draw(self._current(), *(whole_number("size", n, 0) for n in sizes))

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of `classes_[1]` under the mean weights."""
        return self._scores(X, False)

    def predict_proba(self, X: Any, mode: str = "expected") -> np.ndarray:
        """Each class's probability.

        Parameters
        ----------
        X : array_like, frame or sparse matrix of shape (n_rows, n_features)
        mode : {"expected", "sample"}, default "expected"
            Whether to use the mean weights, or one draw of them for all the rows.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The columns are in the order of `classes_`.
        """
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
        X, names = read_features(X)
        dense = isinstance(X, np.ndarray)
        posterior = self._prior(X.shape[1], dense)
        early = EarlyRows(not dense) if self.covariance == "auto" else None
        self._learn(posterior, early, X, y, classes, sample_weight)
        self.n_features_in_, self._names = posterior.n_features, names
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        else:
            self.__dict__.pop("feature_names_in_", None)

    def _learn(
        self, start: Posterior, early: EarlyRows | None, X: Matrix, y: Any, classes: Any, given: Any
    ) -> None:
        posterior, seen, rewards = self._outcomes(X, y, classes, start)
        weights = read_weights(given, len(rewards))
        if early is not None and posterior is not start:
            early = copy.deepcopy(early)
            early.swap_classes()
        if early is None:
            posterior.learn(X, rewards, weights)
        elif not early.learn(posterior, X, rewards, weights):
            early = None
        self._posterior, self._early = posterior, early
        self._seen, self.classes_ = seen, labels.classes_of(seen)

    def _prior(self, n_features: int, dense: bool = True) -> Posterior:
        settings = self.lambda_, self.alpha, self.n_dim, self.covariance, self.fit_intercept
        try:
            intercept, lambda_ = _remembered(n_features, *settings)
        except TypeError:  # a setting that cannot be hashed
            intercept, lambda_ = _checked(n_features, *settings)
        auto = self.covariance == "auto"
        full = dense and n_features <= _AUTO_FULL_FEATURES if auto else self.covariance == "full"
        if auto and intercept:
            return (CalibratedPosterior if full else CentredPosterior)(n_features, lambda_)
        return Posterior(n_features, intercept, full, lambda_)

    def _current(self) -> Posterior:
        if self._posterior is not None:
            return self._posterior
        if self.n_dim is None:
            raise NotFittedError("the model is not fitted yet: call fit, or give it n_dim")
        return self._prior(whole_number("n_dim", self.n_dim))

    def _features(self, X: Any, posterior: Posterior) -> Any:
        X = read_features(X, self._names)[0]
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
                posterior.swap_classes()
        return posterior, seen, y == positive

    def _evaluate(self, w: Any, X: Any, y: Any) -> tuple[float, np.ndarray]:
        current = self._posterior or self._prior(read_features(X)[0].shape[1])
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
) -> tuple[bool, float]:
    real_number("alpha", alpha, 0.0, 1e30)
    full = one_of("covariance", covariance, ("auto", "diagonal", "full")) == "full"
    if n_dim is not None and whole_number("n_dim", n_dim) != n_features:
        raise ValueError(f"X has {n_features} features, but n_dim is {n_dim}")
    most = MAX_FULL_FEATURES if full else MAX_FEATURES
    if n_features > most:
        raise ValueError(f"this model takes at most {most:,} features, got {n_features:,}")
    return flag("fit_intercept", fit_intercept), real_number("lambda_", lambda_, 1e-30, 1e30)


# The checks take as long as half a small fit.
_remembered = functools.lru_cache(typed=True)(_checked)


def _check_values(X: Matrix) -> None:
    if isinstance(X, np.ndarray):  # sparse rows have been checked
        bounded_array("X", X, 2)

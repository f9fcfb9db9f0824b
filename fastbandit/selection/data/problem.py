"""Check the data, and settle everything that a subset's score depends on."""

import dataclasses
import difflib
import numbers
import reprlib
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils import check_array, check_consistent_length, check_random_state

from fastbandit.checks import one_of, whole_number
from fastbandit.selection.data.columns import as_numbers, as_text, is_numeric, take, too_large
from fastbandit.selection.data.splits import Split, draw_splits

MAX_FEATURES = 1_000_000
TASKS = ("classification", "regression")
_NEIGHBOURS = 5
_WIDE_REPEATS = 3
_BOUNDED = ("accuracy", "balanced_accuracy", "f1", "precision", "recall", "roc_auc", "jaccard")
_OF_CLASS_ONE = ("f1", "precision", "recall", "jaccard")
_HELD_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
_NUMERIC_TYPES = ["number", "bool"]


@dataclasses.dataclass(frozen=True)
class Problem:
    X: Any  # a DataFrame, an array or a CSC matrix
    y: np.ndarray
    groups: np.ndarray | None  # numbered from 0
    labels: pd.Index  # the columns' names, or else their positions
    task: str
    estimator: Any
    is_default: bool
    scoring: Any
    splits: list[Split]

    @property
    def classify(self) -> bool:
        return self.task == "classification"

    @property
    def scoring_name(self) -> str:
        if self.scoring is None:
            return "accuracy" if self.classify else "r2"
        return self.scoring if isinstance(self.scoring, str) else "score"

    @property
    def is_bounded(self) -> bool:
        """Whether scores are known to lie in [0, 1]."""
        return self.scoring_name.startswith(_BOUNDED)

    def restricted(self, columns: np.ndarray) -> "Problem":
        """Return the same problem on some of its columns."""
        if len(columns) == len(self.labels):
            return self
        X = take(self.X, columns=columns)
        return dataclasses.replace(self, X=X, labels=self.labels[columns])


def make_problem(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any,
    *,
    cv: Any,
    scoring: Any,
    task: str,
    seed: int,
    repeats: int | str = 1,
) -> Problem:
    """Return the checked problem. An `estimator` of None stands for the default one."""
    if estimator is not None and not hasattr(estimator, "fit"):
        raise ValueError(f"estimator must be a scikit-learn estimator, got {estimator!r}")
    categorical = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    X, y = check_table(X), _target(y)
    check_consistent_length(X, y, groups)
    named = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
    labels = X.columns if named else pd.RangeIndex(X.shape[1])
    task = _task(task, estimator, y, categorical)
    classify = task == "classification"
    if classify and len(np.unique(y)) < 2:
        raise ValueError("y holds one class only, so no feature can help to predict it")
    if groups is not None:
        if np.ndim(groups) != 1 or pd.isna(groups := np.asarray(groups)).any():
            raise ValueError("groups must hold one label for each row, with none missing")
        groups = pd.factorize(groups)[0]
    if repeats == "auto":  # among so many features, some fit any one draw of folds by luck
        repeats = _WIDE_REPEATS if X.shape[1] > X.shape[0] else 1
    splits = draw_splits(cv, X, y, groups, classify, seed, whole_number("n_repeats", repeats))

    is_default = estimator is None
    if is_default:
        if y.ndim != 1:
            raise ValueError(f"the default estimator needs a 1-D y, got shape {y.shape}")
        X = _plain(X, labels)
        estimator = _default_estimator(X, classify, min(len(train) for train, _ in splits))
        scoring = "balanced_accuracy" if scoring is None and classify else scoring
    else:
        estimator = _seeded(estimator, seed)
    _check_scoring(estimator, scoring, y, classify)
    return Problem(X, y, groups, labels, task, estimator, is_default, scoring, splits)


def draw_seed(random_state: Any) -> int:
    """Return the one number that all of a fit's randomness follows from."""
    if isinstance(random_state, numbers.Number):
        return whole_number("random_state", random_state, 0, 2**32 - 1)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    return int(check_random_state(random_state).randint(2**32, dtype=np.int64))


def check_table(X: Any) -> Any:
    """Return `X` as a DataFrame, an array or a CSC matrix, whatever its cells hold."""
    if not isinstance(X, pd.DataFrame):
        X = check_array(
            X, accept_sparse="csc", dtype=None, ensure_all_finite=False, ensure_min_samples=2
        )
    elif len(X) < 2 or X.shape[1] < 1:
        raise ValueError(f"X needs at least 2 samples and 1 feature, got shape {X.shape}")
    whole_number("the number of features", X.shape[1], high=MAX_FEATURES)
    return X


def _target(y: Any) -> np.ndarray:
    if y is None:
        raise ValueError("feature selection requires y to be passed, but the target y is None")
    y = np.asarray(y)
    y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    if y.ndim not in (1, 2) or y.dtype.kind == "c":
        raise ValueError(f"y must be a 1-D or 2-D array of real values, got {y.ndim}-D {y.dtype}")
    if missing := pd.isna(y).sum():
        raise ValueError(f"y has {missing:,} missing (NaN) values: drop those rows")
    if y.dtype == object and y.ndim == 1:
        y = pd.Series(y).infer_objects().to_numpy()
        if y.dtype == object and not all(isinstance(label, str) for label in y):
            raise ValueError("Unknown label type: y mixes text with other values")
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError("y holds infinity")
    return y


def _task(task: str, estimator: Any, y: np.ndarray, categorical: bool) -> str:
    one_of("task", task, ("auto", *TASKS))
    numeric = y.dtype.kind in "biuf"
    fractions = y.dtype.kind == "f" and bool((y % 1).any())
    if estimator is not None and (is_classifier(estimator) or is_regressor(estimator)):
        own = "classification" if is_classifier(estimator) else "regression"
        if task not in ("auto", own):
            raise ValueError(f"task is {task!r}, but the estimator is for {own}")
        task = own
    elif task == "auto":
        quantity = numeric and not categorical and (fractions or _is_quantity(y))
        task = "regression" if quantity else "classification"
    if task == "regression" and not numeric:
        raise ValueError("regression needs numbers in y")
    if task == "classification" and fractions:
        raise ValueError("Unknown label type: y is continuous, so it cannot be taken as classes")
    return task


def _is_quantity(y: np.ndarray) -> bool:
    """Whether whole numbers are a count or a measurement, rather than the numbers of classes."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) <= 10:
        return len(values) > max(5, len(y) / 2)
    numbered = values[0] in (0, 1) and values[-1] == values[0] + len(values) - 1
    even = counts.max() <= 10 * counts.min() if len(values) <= 30 else counts.max() == counts.min()
    return not (numbered and even and counts.mean() >= 5)


def _check_scoring(estimator: Any, scoring: Any, y: np.ndarray, classify: bool) -> None:
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one name or one callable, got {scoring!r}")
    if isinstance(scoring, str) and scoring not in get_scorer_names():
        close = difflib.get_close_matches(scoring, get_scorer_names()) or ["accuracy", "r2"]
        raise ValueError(f"scoring has no {scoring!r}; scikit-learn has {', '.join(close)}, ...")
    if scoring in _OF_CLASS_ONE and classify and y.ndim == 1:
        classes = np.unique(y).tolist()
        if len(classes) > 2 or 1 not in classes:
            raise ValueError(
                f"scoring {scoring!r} needs two classes, one of them 1, but the target has "
                f"{reprlib.repr(classes)}: use '{scoring}_macro', or recode the target"
            )
    check_scoring(estimator, scoring)


def _plain(X: Any, labels: pd.Index) -> Any:
    """Return `X` as the default estimator takes it: dense, and a DataFrame if it has categories."""
    if not scipy.sparse.issparse(X) and not is_numeric(X).all():
        X = pd.DataFrame(X).infer_objects().set_axis(range(len(labels)), axis="columns")
        for position in np.flatnonzero(~is_numeric(X)).tolist():
            label, column = labels[position], X[position]
            if column.dtype == object and pd.api.types.infer_dtype(column) in _HELD_NUMBERS:
                X[position] = pd.to_numeric(column).astype(np.float64)
            if column.dtype.kind in "mMc":
                raise ValueError(f"column {label!r} holds {column.dtype}: make it real numbers")
            if column.dtype == object and not column.map(pd.api.types.is_hashable).all():
                raise TypeError(f"in column {label!r}, each argument must be a string or a number")
    values, numeric = as_numbers(X)
    for label in labels[too_large(values)]:
        raise ValueError(f"column {label!r} holds infinity, or a number beyond 1e150")
    return values if numeric.all() else X


def _default_estimator(X: Any, classify: bool, n_train: int) -> Any:
    model = (KNeighborsClassifier if classify else KNeighborsRegressor)(min(_NEIGHBOURS, n_train))
    steps = [SimpleImputer(keep_empty_features=True), StandardScaler()]
    if not isinstance(X, pd.DataFrame):
        return make_pipeline(*(steps if np.isnan(X).any() else steps[1:]), model)
    encoder = make_pipeline(FunctionTransformer(as_text), OneHotEncoder(handle_unknown="ignore"))
    columns = ColumnTransformer(
        [
            ("numbers", make_pipeline(*steps), make_column_selector(dtype_include=_NUMERIC_TYPES)),
            ("categories", encoder, make_column_selector(dtype_exclude=_NUMERIC_TYPES)),
        ]
    )
    return make_pipeline(columns, model)


def _seeded(estimator: Any, seed: int) -> Any:
    """Return a copy with no unseeded part, so that a score depends on the subset alone."""
    estimator = clone(estimator)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))

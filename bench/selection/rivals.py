"""Other selectors, run for real. Each takes a model, a score and data, and returns a mask.

A target of floats is a quantity. Rivals are given standardised columns, which spares them the
pipeline's cost in every fit.
"""

import numpy as np
from sklearn.feature_selection import RFE, RFECV, SelectKBest, f_classif, f_regression
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline


def folds(y, n=5, seed=0):
    return (KFold if y.dtype.kind == "f" else StratifiedKFold)(n, shuffle=True, random_state=seed)


def all_features(model, scoring, X, y):
    return np.ones(X.shape[1], dtype=bool)


def rfecv(model, scoring, X, y):
    if hasattr(model, "n_neighbors"):  # it has no importances, so a linear model stands in
        model = Ridge() if y.dtype.kind == "f" else LogisticRegression(class_weight="balanced")
    return RFECV(model, cv=folds(y), scoring=scoring).fit(X, y).support_


def rfe(model, scoring, X, y, size):
    return RFE(model, n_features_to_select=size).fit(X, y).support_


def l1(model, scoring, X, y):
    if y.dtype.kind == "f":
        return _nonzero(LassoCV(cv=folds(y)).fit(X, y).coef_)
    path = LogisticRegressionCV(
        Cs=np.logspace(-2.5, 1, 8), l1_ratios=[1], solver="liblinear", cv=folds(y),
        scoring="roc_auc", random_state=0,
    )  # fmt: skip
    classes = np.unique(y)[int(y.max() == 1) :]
    return _nonzero(np.vstack([path.fit(X, y == label).coef_ for label in classes]))


def k_best(model, scoring, X, y):
    sizes = np.unique(np.ceil(X.shape[1] * np.array([0.125, 0.25, 0.5, 0.75, 1])).astype(int))
    pipeline = make_pipeline(SelectKBest(f_regression if y.dtype.kind == "f" else f_classif), model)
    search = GridSearchCV(pipeline, {"selectkbest__k": sizes}, cv=folds(y), scoring=scoring)
    return search.fit(X, y).best_estimator_[0].get_support()


def best_subset(model, scoring, X, y, size=None):
    """abess. It sets the size by cross-validation or, for many classes, by EBIC."""
    import abess

    classifier = abess.LogisticRegression if y.max() == 1 else abess.MultinomialRegression
    kind = abess.LinearRegression if y.dtype.kind == "f" else classifier
    varies = X.std(axis=0) > 0
    options = (
        {"support_size": size} if size else {} if kind is abess.MultinomialRegression else {"cv": 5}
    )
    mask = np.zeros(X.shape[1], dtype=bool)
    mask[varies] = _nonzero(kind(**options).fit(X[:, varies], y).coef_.T)
    return mask


def _nonzero(coefficients):
    mask = np.atleast_2d(coefficients).any(axis=0)
    return mask if mask.any() else ~mask

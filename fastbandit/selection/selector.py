"""The scikit-learn feature selector."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from narwhals.dependencies import is_polars_dataframe
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.validation import check_is_fitted, validate_data

from fastbandit.checks import whole_number
from fastbandit.selection import results
from fastbandit.selection.diagnostics import SelectionWarning, doubts
from fastbandit.selection.scorer import failures_of, warn_of_failures, whole_table_scores
from fastbandit.selection.search.cache import rounded
from fastbandit.selection.stages import Progress, Stages


class BeeSwarmSelector(SelectorMixin, BaseEstimator):
    """Choose the features on which an estimator scores best, by a bee swarm with Q-learning.

    Use it to get the same score from fewer features, with the model that you will deploy. It
    scores all features first, searches for subsets that do better, and returns the smallest that
    the best does not beat beyond noise. k-NN, linear and logistic regression, LDA and Gaussian
    naive Bayes are scored in compiled code. Any other estimator is fitted itself, on few subsets.

    Features are given by name, by position, or as a boolean mask.

    Parameters
    ----------
    estimator : estimator or None, default None
        Any estimator or pipeline. None imputes numbers by their mean, standardises them, one-hot
        encodes categories and fits 5 nearest neighbours. If a class is rare and `scoring` is not
        None, logistic regression takes their place where it scores higher.
    cv : int, splitter or iterable of splits, default 5
        A number means shuffled folds: stratified for classes, and grouped if `groups` is given.
        The order of the rows then has no effect. A split that cuts a group is refused.
    scoring : str, callable or None, default "auto"
        A scikit-learn score. None is the estimator's own, or balanced accuracy for the default
        classifier. "auto" is the same unless the commonest class has over five times the rows of
        the rarest: then it is ROC AUC for two classes (log loss for the default logistic
        regression), and balanced accuracy for more.
    min_features : int or float, default 1
        A hard limit, as a count or as a share of the features.
    max_features : int, float, None or "auto", default "auto"
        Likewise. None and "auto" set no limit.
    max_time : float, optional
        Seconds, compiling aside. It is checked between scores, so at least one is finished.
    max_evaluations : int, None or "auto", default "auto"
        The most distinct subsets to score. "auto" is 60 for each feature searched (24 for logistic
        regression) and at least 300; for an estimator that is not compiled, 3 and at least 24.
        Pass None to use all of `max_time`.
    n_jobs : int or None, default -1
        Threads for compiled k-NN, or joblib workers for scikit-learn. It never changes the result.
    random_state : int, generator or None, default None
        Seeds the folds, the search, and any unseeded splitter or part of the estimator.
    task : {"auto", "classification", "regression"}, default "auto"
        "auto" follows the estimator, or else the target.
    n_repeats : int or "auto", default "auto"
        How many times a number of folds is drawn: "auto" is 3 if features outnumber rows, or 1.
    keep : features, optional
        Those that must stay.
    flippable : features, optional
        The only ones that may change. The others stay as in `start`: out, if there is none.
    start : features, optional
        The first subset scored, from which the swarm sets out.
    feature_groups : lists of features, a dict of them, or a label for each feature, optional
        Features that go in and out together. Naming one member anywhere names its group.
    tolerance : float or "auto", default "auto"
        Choose the smallest subset found that scores within this of the best. "auto" gives up only
        what noise explains, and never goes below the score of all features.
    screen : int, None or "auto", default "auto"
        Search only so many of the most relevant features. With more than 128, "auto" keeps at
        least 40, and more if many are significant or the limits on size call for them.
    subsample : int, None or "auto", default "auto"
        On a table of at least twice this many rows, the swarm searches a sample of so many, and
        its finalists are refined on ever larger ones. "auto" is 2,000, or more for a quick
        linear model or a rare class, and stops at 32,000 rows for k-NN. None searches all rows.
    patience : int, optional
        Stop after so many subsets without improvement.
    callback : callable, optional
        Called after each batch of scores with an object that has `n_evaluations`, `best_score`,
        `support`, `iteration` and `seconds`. A true result stops the search.
    checkpoint : path, optional
        A file that keeps every score, so that fitting again resumes.
    on_error : {"raise", "skip"}, default "raise"
        What to do when the estimator fails on a subset. "skip" warns, and never chooses it.
    progress : bool or None, default None
        Show a bar. None shows it on long runs, in a terminal or notebook.
    n_bees : int, default 2
        Local searches in an iteration.
    max_iter : int, optional
        Iterations. None goes on while new subsets turn up, or for 20 if there is no budget at all.
    local_iter : int, default 20
        Steps of a walk at first, or passes of an exhaustive search.
    flip : int, default 10
        A bee starts with one in this many features of the reference flipped.
    max_chances : int, default 3
        Iterations without gain before the swarm diversifies.
    local_search : {"q", "exhaustive"}, default "q"
        A walk guided by scores and Q-values, or hill climbing over all flips.
    candidates : {"learned", "all", "differing", "relevant", "random"}, default "learned"
        The moves that a step of the Q search scores.
    n_candidates : int, default 8
        How many, for "learned", "relevant" and "random".
    lookahead : bool, default True
        False chooses a move by Q alone, and scores only the subset moved to.
    revisit : bool, default False
        Whether a bee may step where one has stood before.
    eliminate : bool, default True
        Begin with all features and, if the estimator is not compiled, with ever fewer of the most
        important. False begins with a random fifth of them.
    race : bool, default True
        If the estimator is not compiled, give up on a subset once some splits show it to be poor.
    descend : bool, default True
        End with a walk down to the least size, to fill `pareto_front_`.
    reward : {"shaped", "accuracy"}, default "shaped"
        What a step pays: the paper's reward, or the score reached.
    learning_rate, gamma, epsilon : float, default 0.1, 0.99 and 0.01
        Q-learning's step size, its discount, and its first chance of a random move.

    Attributes
    ----------
    support_ : ndarray of bool
        The chosen features.
    best_score_ : float
        Their score on `splits_`. It is optimistic: use `assess` for an estimate.
    all_features_score_ : float
        The score of all features on the same splits, or NaN if the estimator fails on them.
    n_evaluations_, n_iter_ : int
        Subsets scored, and iterations begun.
    stopped_by_ : str
        The parameter that ended the search, or "exhausted".
    history_ : DataFrame
        `n_evaluations`, `best_score` and `n_features` at each improvement, on the first sample if
        rows were sampled.
    pareto_front_ : DataFrame
        `n_features`, `score` and `features` of the best subset found of each size. If rows were
        sampled, `n_rows` says on how many each was scored.
    feature_frequency_ : ndarray
        The share of bees' results that hold each feature.
    estimator_ : estimator
        What subsets were scored with, unfitted, and ready to take the chosen columns.
    scoring_, task_, backend_ : str
        The score, the task, and the compiled code that was used or "scikit-learn".
    splits_ : list of (train, test)
        The rows on which the result was scored.
    failures_ : list of (features, cause)
        The subsets that were skipped.

    Warns
    -----
    SelectionWarning
        If time ran out early, if the result may be no better than chance, or if shuffled folds
        score far above contiguous ones.

    References
    ----------
    Sadeg, Hamdad, Remache and others, "QBSO-FS", IWANN 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> import fastbandit as fb
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(500, 20))
    >>> y = X[:, 3] - X[:, 7] + random.normal(size=500)
    >>> selector = fb.BeeSwarmSelector(Ridge(), random_state=0).fit(X, y)
    >>> selector.get_support(indices=True).tolist()
    [3, 7]
    >>> selector.best_score_ > selector.all_features_score_
    True
    """

    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = 5,
        scoring: Any = "auto",
        min_features: float = 1,
        max_features: float | str | None = "auto",
        max_time: float | None = None,
        max_evaluations: int | str | None = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
        task: str = "auto",
        n_repeats: int | str = "auto",
        keep: Any = None,
        flippable: Any = None,
        start: Any = None,
        feature_groups: Any = None,
        tolerance: float | str = "auto",
        screen: int | str | None = "auto",
        subsample: int | str | None = "auto",
        patience: int | None = None,
        callback: Callable[[Progress], Any] | None = None,
        checkpoint: Any = None,
        on_error: str = "raise",
        progress: bool | None = None,
        n_bees: int = 2,
        max_iter: int | None = None,
        local_iter: int = 20,
        flip: int = 10,
        max_chances: int = 3,
        local_search: str = "q",
        candidates: str = "learned",
        n_candidates: int = 8,
        lookahead: bool = True,
        revisit: bool = False,
        eliminate: bool = True,
        race: bool = True,
        descend: bool = True,
        reward: str = "shaped",
        learning_rate: float = 0.1,
        gamma: float = 0.99,
        epsilon: float = 0.01,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.scoring = scoring
        self.min_features = min_features
        self.max_features = max_features
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.task = task
        self.n_repeats = n_repeats
        self.keep = keep
        self.flippable = flippable
        self.start = start
        self.feature_groups = feature_groups
        self.tolerance = tolerance
        self.screen = screen
        self.subsample = subsample
        self.patience = patience
        self.callback = callback
        self.checkpoint = checkpoint
        self.on_error = on_error
        self.progress = progress
        self.n_bees = n_bees
        self.max_iter = max_iter
        self.local_iter = local_iter
        self.flip = flip
        self.max_chances = max_chances
        self.local_search = local_search
        self.candidates = candidates
        self.n_candidates = n_candidates
        self.lookahead = lookahead
        self.revisit = revisit
        self.eliminate = eliminate
        self.race = race
        self.descend = descend
        self.reward = reward
        self.learning_rate = learning_rate
        self.gamma = gamma
        self.epsilon = epsilon

    @classmethod
    def published(cls, **overrides: Any) -> Self:
        """Return a selector with the estimator, splits and settings of the QBSO-FS paper.

        Use it to reproduce the paper: unscaled 1-NN, ten shuffled splits that each test a tenth of
        the rows, ten bees that score all flips for ten iterations, and the best subset as it is.

        Parameters
        ----------
        **overrides
            Any parameter of the selector.

        Examples
        --------
        >>> import fastbandit as fb
        >>> from sklearn.datasets import load_wine
        >>> selector = fb.BeeSwarmSelector.published(max_iter=30, random_state=0)
        >>> round(selector.fit(*load_wine(return_X_y=True)).best_score_, 4)
        0.9556
        """
        paper: dict[str, Any] = {
            "estimator": KNeighborsClassifier(n_neighbors=1),
            "cv": ShuffleSplit(10, test_size=0.1, random_state=0),
            "max_features": None,
            "max_evaluations": None,
            "scoring": None,
            "tolerance": 0.0,
            "screen": None,
            "subsample": None,
            "eliminate": False,
            "race": False,
            "n_bees": 10,
            "max_iter": 10,
            "local_iter": 10,
            "flip": 5,
            "candidates": "all",
            "revisit": True,
            "descend": False,
        }
        return cls(**paper | overrides)

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search for the best subset.

        Parameters
        ----------
        X : array, sparse matrix, or a frame of pandas, Polars or Arrow
            The features. An estimator is given any frame as one of pandas.
        y : array-like
            The target.
        groups : array-like, optional
            Rows that share a group stay on one side of every split.
        sample_weight : array-like, optional
            Weights for scoring, and for fitting the final model if it takes them. Rows of weight
            0 are left out.

        Returns
        -------
        self
        """
        stages = self._search(X, y, groups, sample_weight)
        for doubt in doubts(stages, self):
            warnings.warn(doubt, SelectionWarning, stacklevel=2)
        return self

    def transform(self, X: Any) -> Any:
        """Keep the chosen columns of `X`.

        Returns
        -------
        An array, or after `set_output` a frame whose columns keep their names and types.
        """
        output = getattr(self, "_sklearn_output_config", {}).get("transform")
        if (output or get_config()["transform_output"]) == "polars" and is_polars_dataframe(X):
            # scikit-learn would pass a Polars frame through one array, and lose its types.
            validate_data(self, X, reset=False, skip_check_array=True)
            return X[:, self.get_support(indices=True).tolist()]
        return super().transform(X)

    def plot_history(self, ax: Any = None) -> Any:
        """Plot the best score against the subsets scored, to see whether more would help.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib axes
        """
        return self._plots().plot_history(self.history_, self.scoring_, ax)

    def plot_pareto_front(self, ax: Any = None) -> Any:
        """Plot the best score of each size, to see what a smaller subset would cost.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib axes
        """
        plots = self._plots()
        chosen = self.support_.sum(), self.best_score_
        return plots.plot_pareto_front(self.pareto_front_, chosen, self.scoring_, ax)

    def plot_frequency(self, ax: Any = None, top: int = 30) -> Any:
        """Plot how often the bees' results held each feature.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw; by default a new figure.
        top : int, default 30
            How many of the commonest features to show.

        Returns
        -------
        matplotlib axes
        """
        plots, top = self._plots(), whole_number("top", top)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        return plots.plot_frequency(
            self.feature_frequency_, self.support_, np.array(names), top, ax
        )

    def _plots(self) -> Any:
        check_is_fitted(self)
        from fastbandit.selection import plots  # matplotlib is slow to import

        return plots

    def _search(self, X: Any, y: Any, groups: Any, weights: Any = None) -> Stages:
        """Do all of `fit` but its checks of the result."""
        validate_data(BaseEstimator(), X, skip_check_array=True)  # refuses mixed column names
        stages = Stages(self, X, y, groups, weights)
        stages.run()
        problem, first, last = stages.problem, stages.searches[0], stages.searches[-1]
        labels, n_features = problem.labels[stages.space.columns], len(problem.labels)
        failures = [f for own in stages.searches for f in failures_of(own.fitness.backend, labels)]
        chosen = last.chosen()
        if chosen.score == -np.inf:
            raise ValueError(f"scoring failed on every subset tried: {failures[0][1]}")
        warn_of_failures(failures)
        support, score = results.support(last.fitness, chosen.entry, n_features), chosen.score
        all_features, whole = last.score_baseline(), None
        if len(labels) < n_features:
            # A compiled search has started no workers, and a few fits are not worth their start.
            n_jobs = self.n_jobs if last.fitness.backend.is_slow else 1
            all_features = rounded(whole_table_scores(stages.sample(problem), n_jobs).mean())
            slack = (stages.tolerance or 0) + last.fitness.backend.precision
            if stages.may_undo_screening and all_features > score + slack:
                support, score, whole = np.ones_like(support), all_features, all_features

        validate_data(self, X, skip_check_array=True)
        self.support_, self.best_score_, self.all_features_score_ = support, score, all_features
        self.n_evaluations_, self.n_iter_ = stages.n_evaluations, first.swarm.iteration
        self.stopped_by_, self.failures_ = stages.reason, failures
        self.history_ = results.history(first.fitness)
        self.pareto_front_ = results.pareto_front(stages.searches, problem.labels, whole)
        bees = first.swarm.results or [first.chosen().entry]
        self.feature_frequency_ = results.frequency(first.fitness, bees, n_features)
        self.estimator_, self.scoring_ = problem.estimator_for(support), problem.scoring_name
        self.task_, self.splits_ = problem.task, last.problem.splits
        self.backend_ = last.fitness.backend.name
        return stages

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True  # the estimator has the last word
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

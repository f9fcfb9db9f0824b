"""The scikit-learn feature selector."""

import dataclasses
import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.validation import check_is_fitted, validate_data

from fastbandit.checks import whole_number
from fastbandit.kernels.compiler.clock import Clock
from fastbandit.progress import progress_bar
from fastbandit.selection import results
from fastbandit.selection.backend import Backend
from fastbandit.selection.checkpoints.checkpoint import Checkpointed, replays_format_1, saved_seed
from fastbandit.selection.checkpoints.digest import digest
from fastbandit.selection.data.problem import Problem, draw_seed, make_problem
from fastbandit.selection.scorer import failures_of, make_backend, warn_of_failures
from fastbandit.selection.search.fitness import MAX_EVALUATIONS, Fitness, Stop
from fastbandit.selection.search.limits import make_budget, make_space
from fastbandit.selection.search.run import Search
from fastbandit.selection.search.settings import Settings, check_settings
from fastbandit.selection.search.space import Space

_ITERATIONS_WITHOUT_BUDGET = 20


class Progress(NamedTuple):
    """What a callback is told. `support` is the best subset so far."""

    n_evaluations: int
    best_score: float
    support: np.ndarray
    iteration: int
    seconds: float


class BeeSwarmSelector(SelectorMixin, BaseEstimator):
    """Choose the features on which an estimator scores best, by a bee swarm with Q-learning.

    Features are given by name, by position, or as a boolean mask.

    Parameters
    ----------
    estimator : estimator or None
        None standardises, imputes and encodes the columns, and fits 5 nearest neighbours.
    cv : int, splitter or iterable of splits
        A number means shuffled folds: stratified for classes, and grouped if `groups` is given.
    scoring : str, callable or None
        None is the estimator's own score, or balanced accuracy for the default classifier.
    min_features, max_features : int, or float for a share of the features
        Hard limits. `max_features` may be None, or "auto" for half of those searched.
    max_time, max_evaluations, patience : number or None
        Stop after so many seconds, distinct subsets, or subsets since the last improvement.
    n_jobs : int or None
        Threads for compiled k-NN, joblib workers for scikit-learn. It never changes the result.
    random_state : int, generator or None
        Seeds the folds, the search, and any unseeded part of the estimator.
    task : "auto", "classification" or "regression"
    n_repeats : int or "auto"
        How many times a number of folds is drawn: "auto" is 3 if features outnumber rows, or 1.
    keep, flippable, start : features or None
        Those that must stay, the only ones that may change, and the subset to start from.
    feature_groups : lists of features, a label for each feature, or None
        Features that go in and out together.
    tolerance : float
        Choose the smallest subset found that scores within this of the best.
    screen : "auto", int or None
        Search only so many of the most relevant features. "auto" screens more than 128.
    callback : callable or None
        Given a `Progress` after each batch of new scores; a true result stops the search.
    checkpoint : path or None
        A file that keeps every score, so that fitting again resumes.
    on_error : "raise" or "skip"
        What to do when the estimator fails on a subset.
    progress : bool or None
        Show a bar; None shows it on long runs, in a terminal or notebook.
    n_bees, max_iter, local_iter, flip, max_chances, local_search, candidates, n_candidates, \
lookahead, revisit, descend, reward, learning_rate, gamma, epsilon
        The search's options: see docs/selection-reference.md.

    Attributes
    ----------
    support_ : boolean array
    best_score_ : float
        The chosen subset's score on the search's own splits. It is optimistic: use `assess`.
    n_evaluations_, n_iter_, stopped_by_
        Distinct subsets scored, iterations begun, and the setting that ended the search.
    history_, pareto_front_ : DataFrame
        The best score at each improvement; the best subset of each size.
    feature_frequency_ : array
        The share of bees' results that hold each feature.
    estimator_, scoring_, task_, splits_, backend_
        What subsets were scored with (unfitted), and whether compiled code did it.
    failures_ : list of (features, cause)

    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> BeeSwarmSelector(min_features=4, max_features=4, random_state=0).fit_transform(X, y).shape
    (178, 4)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = 5,
        scoring: Any = None,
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
        tolerance: float = 0.0,
        screen: int | str | None = "auto",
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
        self.descend = descend
        self.reward = reward
        self.learning_rate = learning_rate
        self.gamma = gamma
        self.epsilon = epsilon

    @classmethod
    def published(cls, **overrides: Any) -> Self:
        """Return a selector with the estimator, splits and settings of the QBSO-FS paper."""
        paper: dict[str, Any] = {
            "estimator": KNeighborsClassifier(n_neighbors=1),
            "cv": ShuffleSplit(10, test_size=0.1, random_state=0),
            "max_features": None,
            "max_evaluations": None,
            "screen": None,
            "n_bees": 10,
            "max_iter": 10,
            "local_iter": 10,
            "flip": 5,
            "candidates": "all",
            "revisit": True,
            "descend": False,
        }
        return cls(**paper | overrides)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search for the best subset. Rows of one of the `groups` stay on one side of a split."""
        validate_data(BaseEstimator(), X, skip_check_array=True)  # refuses mixed column names
        problem, search, backend, reason = self._search(X, y, groups)
        fitness, chosen = search.fitness, search.chosen()
        labels, n_features = problem.labels[fitness.space.columns], len(problem.labels)
        failures = failures_of(backend, labels)
        if chosen.score == -np.inf:
            raise ValueError(f"scoring failed on every subset tried: {failures[0][1]}")
        warn_of_failures(failures)

        validate_data(self, X, skip_check_array=True)
        self.support_ = results.support(fitness, chosen.entry, n_features)
        self.best_score_, self.n_evaluations_ = chosen.score, fitness.n_evaluations
        self.n_iter_, self.stopped_by_ = search.swarm.iteration, reason
        self.history_ = results.history(fitness)
        self.pareto_front_ = results.pareto_front(fitness, labels)
        bees = search.swarm.results or [chosen.entry]
        self.feature_frequency_ = results.frequency(fitness, bees, n_features)
        self.estimator_, self.scoring_ = problem.estimator, problem.scoring_name
        self.task_, self.splits_ = problem.task, problem.splits
        self.backend_, self.failures_ = backend.name, failures
        return self

    def plot_history(self, ax: Any = None) -> Any:
        """Plot the best score against the subsets scored, and return the axes."""
        return self._plots().plot_history(self.history_, self.scoring_, ax)

    def plot_pareto_front(self, ax: Any = None) -> Any:
        """Plot the best score of each size, and return the axes."""
        plots = self._plots()
        chosen = self.support_.sum(), self.best_score_
        return plots.plot_pareto_front(self.pareto_front_, chosen, self.scoring_, ax)

    def plot_frequency(self, ax: Any = None, top: int = 30) -> Any:
        """Plot how often the bees' results held the `top` commonest features; return the axes."""
        plots, top = self._plots(), whole_number("top", top)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        return plots.plot_frequency(
            self.feature_frequency_, self.support_, np.array(names), top, ax
        )

    def _plots(self) -> Any:
        check_is_fitted(self)
        from fastbandit.selection import plots  # matplotlib is slow to import

        return plots

    def _search(self, X: Any, y: Any, groups: Any) -> tuple[Problem, Search, Backend, str]:
        settings, clock = check_settings(self), Clock()
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be callable, got {self.callback!r}")
        seed = None if self.checkpoint is None else saved_seed(self.checkpoint)
        if seed is None or isinstance(self.random_state, numbers.Number):
            seed = draw_seed(self.random_state)
        problem = make_problem(
            self.estimator, X, y, groups,
            cv=self.cv, scoring=self.scoring, task=self.task, seed=seed, repeats=self.n_repeats,
        )  # fmt: skip
        random = np.random.default_rng(seed)
        with clock.without_compiling():
            space, ranks = make_space(self, problem, settings.candidates == "relevant", random)
        budget = make_budget(self, problem, space)
        backend = make_backend(problem.restricted(space.columns), self.n_jobs, self.on_error)
        if self.checkpoint is not None:
            identity = self._identity(problem, space, settings)
            replays = replays_format_1(settings.candidates, space)
            backend = Checkpointed(backend, self.checkpoint, seed, identity, replays)
        counted = budget.evaluations < MAX_EVALUATIONS
        if not (counted or settings.max_iter or min(budget.seconds, budget.patience) < math.inf):
            settings = dataclasses.replace(settings, max_iter=_ITERATIONS_WITHOUT_BUDGET)

        def watch(fitness: Fitness) -> None:
            bar.update(fitness.n_evaluations - bar.n)
            if self.callback is not None:
                best = fitness.cache.best
                progress = Progress(
                    fitness.n_evaluations,
                    fitness.cache.scores[best].item(),
                    results.support(fitness, best, len(problem.labels)),
                    search.swarm.iteration,
                    clock(),
                )
                if self.callback(progress):
                    raise Stop("callback")

        fitness = Fitness(backend, space, budget, clock, watch)
        search = Search(settings, problem, fitness, ranks, random)
        total = budget.evaluations if counted else None
        bar = progress_bar(total, self.progress, "Scoring", " subsets")
        with bar, backend.working(), clock.without_compiling():
            saved = backend.inherited(len(space.bits)) if isinstance(backend, Checkpointed) else ()
            return problem, search, backend, search.run([space.subset_of(mask) for mask in saved])

    def _identity(self, problem: Problem, space: Space, settings: Settings) -> dict[str, str]:
        """Budgets are left out, so that a search that ran out of one can be taken further."""
        limits = (space.columns, space.bits, space.start, space.low, space.high)
        return {
            "data": digest(problem.X, problem.y, problem.groups),
            "splits": digest(problem.splits),
            "estimator or scoring": digest(problem.estimator, problem.scoring),
            "settings": digest(settings, limits, self.on_error),
        }

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True  # the estimator has the last word
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

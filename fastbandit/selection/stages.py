"""Run a selector's search: on all rows, or on a tall table in stages, each on a larger sample."""

import contextlib
import dataclasses
import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from fastbandit.checks import whole_number
from fastbandit.kernels.compiler.clock import Clock
from fastbandit.progress import progress_bar
from fastbandit.selection import results
from fastbandit.selection.backend import Backend
from fastbandit.selection.backends.linear import is_least_squares
from fastbandit.selection.backends.metrics import LABELS, NEEDS
from fastbandit.selection.backends.neighbours import is_neighbours
from fastbandit.selection.checkpoints.checkpoint import Checkpointed, origin
from fastbandit.selection.checkpoints.identity import identity
from fastbandit.selection.data.problem import Problem, draw_seed, make_problem
from fastbandit.selection.data.splits import sampled
from fastbandit.selection.preprocessing import final_model
from fastbandit.selection.scorer import make_backend, whole_table_scores
from fastbandit.selection.search.fitness import MAX_EVALUATIONS, Budget, Fitness, Stop
from fastbandit.selection.search.limits import is_auto, make_budget, make_space
from fastbandit.selection.search.procedure import Search
from fastbandit.selection.search.settings import check_settings

_UNBOUNDED_ITERATIONS = 20  # for a search that nothing else would end
_FIRST_ROWS = 2000
_QUICK_MODELS = (LogisticRegression, LinearDiscriminantAnalysis, GaussianNB)  # start a stage later
_FIRST_MINORITY_ROWS = 500  # outside the commonest class
_GROWTH = 4
_MOST_NEIGHBOUR_ROWS = 32_000  # since k-NN's time grows with the square of the rows
_LATER_SWEEPS = 4  # over all flips, in each later stage of a compiled search
_FINALISTS = 4


class Progress(NamedTuple):
    """What a callback is told. `support` is the best subset so far."""

    n_evaluations: int
    best_score: float
    support: np.ndarray
    iteration: int
    seconds: float


class Stages:
    """Checks a selector's settings and data when made, and searches when `run`.

    Attributes
    ----------
    problem : Problem
        With all columns and all rows.
    searches : list of Search
        One for each stage that was begun.
    reason : str
        The setting that ended the search.
    """

    def __init__(self, selector: Any, X: Any, y: Any, groups: Any, weights: Any) -> None:
        self._given, self._settings, self._clock = selector, check_settings(selector), Clock()
        if selector.callback is not None and not callable(selector.callback):
            raise ValueError(f"callback must be callable, got {selector.callback!r}")
        seed, self._n_inherited = origin(selector.checkpoint)
        earlier = self._n_inherited is not None  # it must be scored as it was then
        may_change_model = selector.scoring is not None and not earlier
        if seed is None or isinstance(selector.random_state, numbers.Number):
            seed = draw_seed(selector.random_state)
        scoring = None if earlier and selector.scoring == "auto" else selector.scoring
        self.problem = problem = make_problem(
            selector.estimator, X, y, groups, weights, cv=selector.cv, scoring=scoring,
            task=selector.task, seed=seed, repeats=selector.n_repeats, by_position=earlier,
        )  # fmt: skip
        self.seed, self._random = seed, np.random.default_rng(seed)
        labels = X.columns if isinstance(X, pd.DataFrame) else problem.labels
        wants_ranks = self._settings.candidates == "relevant"
        self._subsample = None if earlier else selector.subsample
        self._priorities = np.empty(len(problem.y))
        self._priorities[problem.order] = np.random.default_rng([seed, 1]).random(len(problem.y))
        with self._clock.without_compiling():
            self.space, self._ranks = make_space(
                selector, problem, labels, wants_ranks, self._random
            )
            if may_change_model and problem.is_default and problem.has_rare_class:
                self._consider_logistic()
        self.searches: list[Search] = []
        self.reason, self.share = "", 1.0

    @property
    def n_evaluations(self) -> int:
        return sum(search.fitness.n_evaluations for search in self.searches)

    @property
    def tolerance(self) -> float | None:
        return self._settings.tolerance

    @property
    def may_undo_screening(self) -> bool:
        """Whether all features are a candidate, though only some were searched."""
        given, space = self._given, self.space
        unlimited = space.high + space.n_fixed >= len(self.problem.labels)
        return unlimited and given.eliminate and given.screen == "auto" and given.flippable is None

    def run(self) -> None:
        """Search the first sample with the swarm, and refine its result on each later one."""
        given, searched = self._given, self.problem.restricted(self.space.columns)
        shares, described = self._shares(), {}
        if given.checkpoint is not None:
            described = identity(searched) | {"seed": str(self.seed), "subsample": str(shares)}
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._clock.without_compiling())
            for stage, self.share in enumerate(shares):
                problem = self.sample(searched)
                backend = make_backend(problem, given.n_jobs, given.on_error)
                if given.checkpoint is not None:
                    n_columns = len(problem.labels)
                    backend = Checkpointed(backend, given.checkpoint, described, stage, n_columns)
                if not stage:
                    budgets = self._budgets(backend, len(shares))
                    total = sum(budget.evaluations for budget in budgets)
                    shown = total if budgets[0].evaluations < MAX_EVALUATIONS / 2 else None
                    bar = progress_bar(shown, given.progress, "Scoring", " subsets")
                    watch = self._watcher(stack.enter_context(bar))
                fitness = Fitness(backend, self.space, budgets[stage], self._clock, watch)
                self._run_stage(Search(self._settings, problem, fitness, self._ranks, self._random))
                is_late = self._clock() > budgets[-1].seconds
                if self.reason == "callback" or is_late or stage + 1 == len(budgets):
                    break

    def sample(self, problem: Problem, share: float | None = None) -> Problem:
        """Return `problem` on a share of each split's rows: by default, the latest stage's."""
        share = self.share if share is None else share
        return problem.on(sampled(problem.splits, share, self._priorities, problem.strata))

    def _run_stage(self, search: Search) -> None:
        backend, earlier = search.fitness.backend, self.searches[-1:]
        self.searches.append(search)
        with backend.working():
            if earlier:
                reason = search.refine(earlier[0].finalists(_FINALISTS))
                self.reason = reason if reason in ("max_time", "callback") else self.reason
            else:
                saved = backend.inherited if isinstance(backend, Checkpointed) else []
                self.reason = search.run([self.space.subset_of(mask) for mask in saved])
            search.score_baseline()

    def _shares(self) -> list[float]:
        """Return each stage's share of the rows."""
        problem, subsample = self.problem, self._subsample
        n_rows = max(len(train) + len(test) for train, test in problem.splits)
        model, most = final_model(problem), n_rows
        if is_auto("subsample", subsample):
            if is_least_squares(model):  # rows add nothing to the cost of a subset
                return [1.0]
            minority = 1 - np.bincount(problem.strata).max() / len(problem.y)
            least = _FIRST_ROWS * (_GROWTH if type(model) in _QUICK_MODELS else 1)
            rows = max(least, _FIRST_MINORITY_ROWS / minority if minority else 0)
            most = min(n_rows, _MOST_NEIGHBOUR_ROWS) if is_neighbours(model) else n_rows
        else:
            rows = n_rows if subsample is None else whole_number("subsample", subsample, low=100)
        sizes = []
        while 2 * rows <= most:
            sizes.append(rows)
            rows *= _GROWTH
        return [float(size / n_rows) for size in (*sizes, most)]

    def _budgets(self, backend: Backend, n_stages: int) -> list[Budget]:
        """Share out the subsets. A budget too small to share leaves out the later stages."""
        first = make_budget(self._given, self.space, backend)
        bounded = min(first.seconds, first.patience) < math.inf or self._settings.max_iter
        if not bounded and first.evaluations == MAX_EVALUATIONS:
            self._settings = dataclasses.replace(self._settings, max_iter=_UNBOUNDED_ITERATIONS)
        sweeps = 0 if backend.is_slow else _LATER_SWEEPS
        each = _FINALISTS + 2 + sweeps * self.space.n_units
        if self._given.max_evaluations != "auto":
            each = min(each, first.evaluations // (2 * n_stages))
            first.evaluations -= each * (n_stages - 1)
        else:
            first.evaluations = max(first.evaluations, self._n_inherited or 0)
        n_later = n_stages - 1 if each else 0
        later = [dataclasses.replace(first, evaluations=each) for _ in range(n_later)]
        if later:  # or the swarm could use all the time, and no subset would meet the other rows
            first.seconds /= 2
        return [first, *later]

    def _watcher(self, bar: Any) -> Callable[[Fitness], None]:
        def watch(fitness: Fitness) -> None:
            if not bar.disable:
                bar.update(self.n_evaluations - bar.n)
            if self._given.callback is not None:
                best = fitness.cache.best
                progress = Progress(
                    self.n_evaluations,
                    fitness.cache.scores[best].item(),
                    results.support(fitness, best, len(self.problem.labels)),
                    self.searches[0].swarm.iteration,
                    self._clock(),
                )
                if self._given.callback(progress):
                    raise Stop("callback")

        return watch

    def _consider_logistic(self) -> None:
        """Five neighbours seldom include a rare class, so take a linear model if it does better."""
        if not self.problem.holds_every_class(train for train, _ in self.problem.splits):
            return
        # Weighting the classes only adds variance, unless the score looks at predicted labels.
        by_labels = NEEDS.get(self.problem.scoring_name, LABELS) == LABELS
        linear = LogisticRegression(class_weight="balanced" if by_labels else None, max_iter=1000)
        options = [self.problem, self.problem.with_model(linear)]
        share, scores = self._shares()[0], []
        for problem in options:
            searched = self.sample(problem.restricted(self.space.columns), share)
            scores.append(whole_table_scores(searched, self._given.n_jobs).mean())
        if scores[1] > scores[0]:
            self.problem = options[1]
            if self._given.scoring == "auto" and not by_labels:
                # With few cases, the likelihood tells a feature from noise far better than ranks.
                self.problem = dataclasses.replace(self.problem, scoring="neg_log_loss")

"""One search on one set of splits: an opening, the swarm, then a descent to smaller subsets."""

import math
from collections.abc import Callable

import numpy as np

from fastbandit.selection.backend import scores_or_nan
from fastbandit.selection.data.problem import Problem
from fastbandit.selection.data.relevance import importance_ranks
from fastbandit.selection.search import candidates, choice
from fastbandit.selection.search.cache import ITSELF, rounded
from fastbandit.selection.search.exhaustive_search import ExhaustiveSearch
from fastbandit.selection.search.fitness import Fitness, Point, Stop
from fastbandit.selection.search.q_search import QSearch
from fastbandit.selection.search.settings import Settings
from fastbandit.selection.search.space import unit_ranks
from fastbandit.selection.search.swarm import Swarm

_RESERVE = 0.2  # the largest share of the evaluations that is held back for the descent
_KEPT_SHARE = 0.8  # of the features, from one subset to the next of an elimination


class Search:
    """`problem` has the space's columns alone, and `ranks` order the units by relevance."""

    def __init__(
        self,
        settings: Settings,
        problem: Problem,
        fitness: Fitness,
        ranks: np.ndarray | None,
        random: np.random.Generator,
    ) -> None:
        self.fitness, self.problem = fitness, problem
        self._settings, self._random = settings, random
        self._candidates = _make_filter(settings, fitness, ranks, len(problem.y), random)
        self.local_search: Callable[[Point, int], Point]
        if settings.local_search == "exhaustive":
            self.local_search = ExhaustiveSearch(fitness, settings.local_iter)
        else:
            bounded = problem.is_bounded
            self.local_search = QSearch(settings, fitness, self._candidates, random, bounded)
        self.swarm = Swarm(settings, fitness, self.local_search, random)
        self._baseline: float | None = None
        self._anchor: int | None = None  # the entry at which an elimination was best stopped
        tests = np.concatenate([test for _, test in problem.splits])
        self.overlap = len(tests) / len(problem.splits) / np.count_nonzero(np.bincount(tests))

    def run(self, inherited: list[np.ndarray]) -> str:
        """Search, from the best of any `inherited` subsets, and return the reason for stopping."""
        settings, fitness, budget = self._settings, self.fitness, self.fitness.budget
        patience, budget.patience = budget.patience, math.inf  # only the swarm can be impatient
        try:
            start = self._open(inherited)
        except Stop as stop:
            return str(stop)
        descends = settings.descend and not (settings.eliminate and fitness.backend.is_slow)
        wanted = descends * settings.n_candidates * fitness.space.high
        prunes = settings.tolerance != 0
        reserve = int(min(math.inf if prunes else wanted, budget.evaluations * _RESERVE))
        budget.evaluations, budget.patience = budget.evaluations - reserve, patience
        fitness.races = settings.race and fitness.backend.is_slow
        reason = _until_stopped(lambda: self.swarm.run(start))
        budget.evaluations, budget.patience = budget.evaluations + reserve, math.inf
        fitness.races = False
        if reason in ("max_time", "callback") or (reason == "patience" and not settings.tolerance):
            return reason
        return _until_stopped(lambda: self._shrink(descends)) or reason

    def refine(self, finalists: list[np.ndarray]) -> str:
        """Score the `finalists` of a search on fewer rows, and climb from the one chosen."""

        def climb() -> str:
            fitness, last = self.fitness, -1
            (here,) = fitness.of_subsets(finalists[:1])
            fitness.of_subsets(finalists)
            # More rows can show what the sample's choice lacks. Adding that is a far shorter way
            # than coming down from all features.
            while here.score < fitness.cache.scores[fitness.cache.best] and here.entry != last:
                flips, last = fitness.space.flips(here.subset, here.size), here.entry
                entries = fitness.of_moves(here.subset, flips[~here.subset[flips], None])
                here = fitness.best_of(np.append(entries, last))
            last = -1
            while (here := self.chosen()).entry != last:
                self._try_flips(here, fitness.space.flips(here.subset, here.size))
                last = here.entry
            return ""

        self.fitness.budget.patience = math.inf
        return _until_stopped(climb)

    def finalists(self, n: int) -> list[np.ndarray]:
        """Return the chosen subset, all features if they are allowed, and the `n` best others."""
        fitness = self.fitness
        entries = fitness.exact_entries()
        best = entries[np.argsort(-fitness.cache.scores[entries], kind="stable")[:n]]
        others = fitness.cache.masks(best, fitness.space.units)
        return [self.chosen().subset, *self._everything(), *others]

    def chosen(self) -> Point:
        """Return the subset that the search would give now."""
        tolerance = self._settings.tolerance
        baseline = self.score_baseline() if tolerance is None else math.nan
        return choice.choose(self.fitness, tolerance, baseline, self.overlap, self._anchor)

    def score_baseline(self) -> float:
        """Return the score of all the features searched, or NaN if the estimator fails on them."""
        fitness, space = self.fitness, self.fitness.space
        if self._baseline is None:
            entry = fitness.cache.locate(np.ones(space.n_units, bool), ITSELF, insert=False)[0]
            if entry in fitness.exact_entries():
                self._baseline = fitness.cache.scores.item(entry)
            else:
                scores = scores_or_nan(fitness.backend, np.ones(len(space.bits), dtype=bool))
                self._baseline = rounded(scores.mean())
        return self._baseline

    def _everything(self) -> list[np.ndarray]:
        everything = np.ones(self.fitness.space.n_units, dtype=bool)
        return [everything] * (self._settings.eliminate and self.fitness.space.allows(everything))

    def _open(self, inherited: list[np.ndarray]) -> np.ndarray | None:
        """Score the subsets that come before the swarm, and return its first reference."""
        fitness, space = self.fitness, self.fitness.space
        if inherited := [subset for subset in inherited if space.allows(subset)]:
            fitness.of_subsets(inherited)
            fitness.of_subsets(self._everything())
            return fitness.point(fitness.cache.best).subset
        if not self._settings.eliminate:
            return space.start
        if space.start is not None:
            start = space.repaired(space.start, self._random)
            fitness.of_subsets([start, *self._everything()])
            return start
        fitness.of_subsets(self._everything())
        if not (fitness.backend.is_slow and space.n_units):
            return np.ones(space.n_units, dtype=bool) if self._everything() else None
        return self._eliminate()

    def _eliminate(self) -> np.ndarray:
        """Score ever fewer of the most important features, and return the subset to go on from."""
        fitness, space = self.fitness, self.fitness.space
        ranks = unit_ranks(space.bits, importance_ranks(self.problem, self._random))
        order = np.argsort(ranks, kind="stable")
        places, sizes = np.argsort(order), np.cumsum(space.weights[order])
        count, path = int(np.searchsorted(sizes, space.high, side="right")), list[np.ndarray]()
        while count and (not path or sizes[count - 1] >= space.low):
            path.append(space.repaired(places < count, self._random))
            count = min(count - 1, round(count * _KEPT_SHARE))
        points = fitness.of_subsets(path or [space.repaired(places < 0, self._random)])
        surest = choice.surest(fitness, points, self.overlap)
        start, self._anchor = surest.subset, surest.entry if surest.score > -np.inf else None
        self._candidates.expect(2 * (start.sum() - places) / space.n_units)
        return start

    def _shrink(self, descends: bool) -> str:
        fitness, last = self.fitness, -1
        # Bees stay near the best size, which would leave the rest of the Pareto front to chance.
        point = fitness.point(fitness.cache.best)
        while descends and len(moves := self._candidates.removals(point)):
            entries = fitness.of_moves(point.subset, moves)
            self._candidates.observe(point, moves, entries)
            point = fitness.best_of(entries)
        while self._settings.tolerance != 0 and (point := self.chosen()).entry != last:
            self._try_flips(point, fitness.space.removals(point.subset, point.size))
            last = point.entry
        return ""

    def _try_flips(self, here: Point, flips: np.ndarray) -> None:
        """Score each flip, and then the best 2, 3, 4, 6… of them together while that pays."""
        fitness = self.fitness
        entries = fitness.of_moves(here.subset, flips[:, None])
        flips, count = flips[np.argsort(-fitness.cache.scores[entries], kind="stable")], 2
        while count <= len(flips):
            subset = here.subset ^ np.isin(fitness.space.units, flips[:count])
            if not fitness.space.allows(subset):
                return
            (point,) = fitness.of_subsets([subset])
            if point.entry not in (self.chosen().entry, fitness.cache.best):
                return
            count += count // 2


def _until_stopped(stage: Callable[[], str]) -> str:
    try:
        return stage()
    except Stop as stop:
        return str(stop)


def _make_filter(
    settings: Settings,
    fitness: Fitness,
    ranks: np.ndarray | None,
    n_rows: int,
    random: np.random.Generator,
) -> candidates.AllFlips:
    if settings.candidates == "learned":
        return candidates.Learned(fitness, random, settings.n_candidates, n_rows)
    if settings.candidates == "relevant":
        assert ranks is not None
        return candidates.Relevant(fitness, random, settings.n_candidates, ranks)
    if settings.candidates == "differing":
        return candidates.Differing(fitness, random, settings.flip)
    kind = candidates.Random if settings.candidates == "random" else candidates.AllFlips
    return kind(fitness, random, settings.n_candidates)

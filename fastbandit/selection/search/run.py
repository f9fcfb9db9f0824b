"""One search from start to end: the swarm, then a descent through smaller subsets."""

import math
from collections.abc import Callable

import numpy as np

from fastbandit.selection.data.problem import Problem
from fastbandit.selection.search import candidates
from fastbandit.selection.search.exhaustive_search import ExhaustiveSearch
from fastbandit.selection.search.fitness import Fitness, Point, Stop
from fastbandit.selection.search.q_search import QSearch
from fastbandit.selection.search.settings import Settings
from fastbandit.selection.search.swarm import Swarm

_RESERVE = 0.2  # the largest share of the evaluations that is held back for the descent


class Search:
    """`ranks` order the units by relevance."""

    def __init__(
        self,
        settings: Settings,
        problem: Problem,
        fitness: Fitness,
        ranks: np.ndarray | None,
        random: np.random.Generator,
    ) -> None:
        self.fitness, self._settings = fitness, settings
        self._candidates = _make_filter(settings, fitness, ranks, len(problem.y), random)
        self.local_search: Callable[[Point, int], Point]
        if settings.local_search == "exhaustive":
            self.local_search = ExhaustiveSearch(fitness, settings.local_iter)
        else:
            bounded = problem.is_bounded
            self.local_search = QSearch(settings, fitness, self._candidates, random, bounded)
        self.swarm = Swarm(settings, fitness, self.local_search, random)

    def run(self, inherited: list[np.ndarray]) -> str:
        """Search, from the best of any `inherited` subsets, and return the reason for stopping."""
        settings, budget = self._settings, self.fitness.budget
        if inherited and (reason := _until_stopped(lambda: self._inherit(inherited))):
            return reason
        wanted = settings.descend * settings.n_candidates * self.fitness.space.high
        reserve = int(
            min(math.inf if settings.tolerance else wanted, budget.evaluations * _RESERVE)
        )
        budget.evaluations -= reserve
        reason = _until_stopped(self.swarm.run)
        budget.evaluations, budget.patience = budget.evaluations + reserve, math.inf
        if reason in ("max_time", "callback") or (reason == "patience" and not settings.tolerance):
            return reason
        return _until_stopped(self._shrink) or reason

    def chosen(self) -> Point:
        """Return the smallest subset within the tolerance of the best, and the fittest of those."""
        cache = self.fitness.cache
        near = np.flatnonzero(cache.scores >= cache.scores[cache.best] - self._settings.tolerance)
        return self.fitness.best_of(near[cache.sizes[near] == cache.sizes[near].min()])

    def _inherit(self, subsets: list[np.ndarray]) -> str:
        fitness, budget = self.fitness, self.fitness.budget
        patience, budget.patience = budget.patience, math.inf  # it must not cut the list short
        fitness.of_subsets(subsets)
        fitness.space.start, budget.patience = fitness.point(fitness.cache.best).subset, patience
        return ""

    def _shrink(self) -> str:
        fitness, last = self.fitness, -1
        while self._settings.tolerance and (point := self.chosen()).entry != last:
            fitness.of_moves(
                point.subset, fitness.space.removals(point.subset, point.size)[:, None]
            )
            last = point.entry
        # Bees stay near the best size, which would leave the rest of the Pareto front to chance.
        point = self.chosen()
        while self._settings.descend and len(moves := self._candidates.removals(point)):
            entries = fitness.of_moves(point.subset, moves)
            self._candidates.observe(point, moves, entries)
            point = fitness.best_of(entries)
        return ""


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

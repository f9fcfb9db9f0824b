"""One search from start to end: the swarm, then a descent through smaller subsets."""

import math
from collections.abc import Callable

import numpy as np

from fastbandit.selection import candidates
from fastbandit.selection.exhaustive_search import ExhaustiveSearch
from fastbandit.selection.fitness import Fitness, Point, Stop
from fastbandit.selection.q_search import QSearch
from fastbandit.selection.settings import Settings
from fastbandit.selection.swarm import Swarm

_RESERVE = 0.2  # the largest share of the evaluations that is held back for the descent


class Search:
    """`ranks` order the units by relevance; `bounded` says that scores lie in [0, 1]."""

    def __init__(
        self,
        settings: Settings,
        fitness: Fitness,
        ranks: np.ndarray | None,
        bounded: bool,
        random: np.random.Generator,
    ) -> None:
        self.fitness, self._settings = fitness, settings
        self._candidates = _make_filter(settings, fitness, ranks, random)
        self.local_search: Callable[[Point, int], Point]
        if settings.local_search == "exhaustive":
            self.local_search = ExhaustiveSearch(fitness, settings.local_iter)
        else:
            self.local_search = QSearch(settings, fitness, self._candidates, random, bounded)
        self.swarm = Swarm(settings, fitness, self.local_search, random)

    def run(self) -> str:
        """Search, and return the reason for stopping."""
        settings, budget = self._settings, self.fitness.budget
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

    def _shrink(self) -> str:
        last = -1
        while self._settings.tolerance and (point := self.chosen()).entry != last:
            self.fitness.of_flips(point.subset, self._removals(point))
            last = point.entry
        # Bees stay near the best size, which would leave the rest of the Pareto front to chance.
        point = self.chosen()
        while self._settings.descend and len(flips := self._removals(point)):
            flips = self._candidates.pick(point.subset, flips)
            entries = self.fitness.of_flips(point.subset, flips)
            self._candidates.observe(point.subset, flips, self.fitness.gains(entries, point))
            point = self.fitness.best_of(entries)
        return ""

    def _removals(self, point: Point) -> np.ndarray:
        flips = self.fitness.space.flips(point.subset, point.size)
        return flips[point.subset[flips]]


def _until_stopped(stage: Callable[[], str]) -> str:
    try:
        return stage()
    except Stop as stop:
        return str(stop)


def _make_filter(
    settings: Settings, fitness: Fitness, ranks: np.ndarray | None, random: np.random.Generator
) -> candidates.AllFlips:
    if settings.candidates == "relevant":
        assert ranks is not None
        return candidates.Relevant(fitness, random, settings.n_candidates, ranks)
    if settings.candidates == "differing":
        return candidates.Differing(fitness, random, settings.flip)
    kinds = {"all": candidates.AllFlips, "random": candidates.Random, "learned": candidates.Learned}
    return kinds[settings.candidates](fitness, random, settings.n_candidates)

"""One search from start to end: the swarm, then a descent to the smallest tolerable subset."""

import math
from collections.abc import Callable

import numpy as np

from fastbandit.selection import candidates
from fastbandit.selection.exhaustive_search import ExhaustiveSearch
from fastbandit.selection.fitness import Fitness, Point, Stop
from fastbandit.selection.q_search import QSearch
from fastbandit.selection.settings import Settings
from fastbandit.selection.swarm import Swarm

_DESCENT_SHARE = 0.2  # of the evaluations, held back when there is a tolerance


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
        self.fitness, self._tolerance = fitness, settings.tolerance
        self.local_search: Callable[[Point, int], Point]
        if settings.local_search == "exhaustive":
            self.local_search = ExhaustiveSearch(fitness, settings.local_iter)
        else:
            chooser = _make_filter(settings, fitness, ranks, random)
            self.local_search = QSearch(settings, fitness, chooser, random, bounded)
        self.swarm = Swarm(settings, fitness, self.local_search, random)

    def run(self) -> str:
        """Search, and return the reason for stopping."""
        budget = self.fitness.budget
        reserve = int(budget.evaluations * _DESCENT_SHARE) if self._tolerance else 0
        budget.evaluations -= reserve
        reason = _until_stopped(self.swarm.run)
        if self._tolerance and reason not in ("max_time", "callback"):
            budget.evaluations, budget.patience = budget.evaluations + reserve, math.inf
            reason = _until_stopped(self._descend) or reason
        return reason

    def chosen(self) -> Point:
        """Return the smallest subset within the tolerance of the best, and the fittest of those."""
        cache = self.fitness.cache
        near = np.flatnonzero(cache.scores >= cache.scores[cache.best] - self._tolerance)
        return self.fitness.point(
            int(near[np.lexsort((-cache.scores[near], cache.sizes[near]))[0]])
        )

    def _descend(self) -> str:
        last = -1
        while (point := self.chosen()).entry != last:
            flips = self.fitness.space.flips(point.subset, point.size)
            self.fitness.of_flips(point.subset, flips[point.subset[flips]])
            last = point.entry
        return ""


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

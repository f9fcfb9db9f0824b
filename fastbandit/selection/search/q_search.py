"""Q local search: a bee's walk, guided by scores and by action values that the bees share."""

import numpy as np

from fastbandit.kernels.selection.qtable import AT_RANDOM, BY_Q, LOOKAHEAD, unit_fitness
from fastbandit.selection.search.candidates import AllFlips
from fastbandit.selection.search.fitness import Fitness, Point
from fastbandit.selection.search.qtable import QTable
from fastbandit.selection.search.settings import Settings

_EPSILON_FALL = 0.0001


class QSearch:
    """Rewards need fitness in [0, 1]. Unless `bounded`, scores are squashed around an early one."""

    def __init__(
        self,
        settings: Settings,
        fitness: Fitness,
        candidates: AllFlips,
        random: np.random.Generator,
        bounded: bool,
    ) -> None:
        self._settings, self._fitness = settings, fitness
        self._candidates, self._random, self._epsilon = candidates, random, settings.epsilon
        self._origin: float | None = np.nan if bounded else None
        self.table = QTable(fitness.space.n_units, settings.learning_rate, settings.gamma)

    def __call__(self, start: Point, iteration: int) -> Point:
        """Walk from `start`, downhill too, and return the best subset stood on."""
        length = self._settings.local_iter
        if self._settings.lookahead:
            length *= min(length, iteration // length + 1)
        best = here = start
        for _ in range(length):
            there = self._step(here)
            if there is None:
                break
            here = there
            if here.merit > best.merit:
                best = here
        return best

    def _step(self, here: Point) -> Point | None:
        """Return where the bee goes, or None if it has nowhere to go."""
        settings, fitness, cache = self._settings, self._fitness, self._fitness.cache
        if not settings.revisit:
            self.table.bar(here.entry)
        moves = self._candidates.moves(here)
        explores = self._random.random() < self._epsilon
        self._epsilon -= _EPSILON_FALL
        draw = self._random.random()

        looks = settings.lookahead and not explores
        if looks:
            entries = fitness.of_moves(here.subset, moves)
            self._candidates.observe(here, moves, entries)
        else:
            entries = cache.locate(here.subset, moves, insert=False)
        if self._origin is None and cache.scores[cache.best] > -np.inf:
            self._origin = cache.scores.item(cache.best)
        origin = self._origin or 0.0
        rule = AT_RANDOM if explores else LOOKAHEAD if looks else BY_Q
        position = self.table.choose(cache, here.entry, entries, rule, origin, draw)
        if position < 0:
            return None
        if not looks:
            entries[position] = fitness.of_moves(here.subset, moves[position : position + 1])[0]
        there = fitness.point(entries.item(position))
        self.table.update(here.entry, there.entry, self._reward(here, there, origin))
        return there

    def _reward(self, here: Point, there: Point, origin: float) -> float:
        after = unit_fitness(there.score, origin)
        if self._settings.reward == "accuracy" or there.score > here.score:
            return after
        if there.score < here.score:
            return after - unit_fitness(here.score, origin)
        return after / 2 * ((there.size < here.size) - (there.size > here.size))

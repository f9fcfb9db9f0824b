"""Q local search: a bee's walk, guided by scores and by action values that the bees share."""

import numpy as np

from fastbandit.kernels.selection.qtable import AT_RANDOM, BY_Q, LOOKAHEAD, unit_fitness
from fastbandit.selection.candidates import AllFlips
from fastbandit.selection.fitness import Fitness, Point
from fastbandit.selection.qtable import QTable
from fastbandit.selection.settings import Settings
from fastbandit.selection.space import flipped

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
        self._settings, self._fitness, self._space = settings, fitness, fitness.space
        self._candidates, self._random, self._epsilon = candidates, random, settings.epsilon
        self._origin: float | None = np.nan if bounded else None
        self.table = QTable(self._space.n_units, settings.learning_rate, settings.gamma)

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
        subset, member = here.subset, None
        flips = self._space.flips(subset, here.size)
        if not len(flips) and subset.any():
            member = self._candidates.pick_member(subset)
            subset, flips = self._space.swaps(subset, member)
        flips = self._candidates.pick(subset, flips)
        explores = self._random.random() < self._epsilon
        self._epsilon -= _EPSILON_FALL
        draw = self._random.random()

        looks = settings.lookahead and not explores
        if looks:
            entries = fitness.of_flips(subset, flips)
            gains = fitness.gains(entries, here)
            if member is None:
                self._candidates.observe(subset, flips, gains)
            else:
                self._candidates.observe_swaps(here.subset, member, flips, gains)
        else:
            entries = cache.locate(subset, flips, insert=False)
        if self._origin is None and cache.scores[cache.best] > -np.inf:
            self._origin = cache.scores.item(cache.best)
        origin = self._origin or 0.0
        rule = AT_RANDOM if explores else LOOKAHEAD if looks else BY_Q
        position = self.table.choose(cache, here.entry, flips, entries, rule, origin, draw)
        if position < 0:
            return None
        action = flips.item(position)
        entry = entries[position] if looks else fitness.of_flips(subset, np.array([action]))[0]
        there = fitness.point(int(entry), flipped(subset, action))
        self.table.update(here.entry, action, self._reward(here, there, origin), there.entry)
        return there

    def _reward(self, here: Point, there: Point, origin: float) -> float:
        after = unit_fitness(there.score, origin)
        if self._settings.reward == "accuracy" or there.score > here.score:
            return after
        if there.score < here.score:
            return after - unit_fitness(here.score, origin)
        return after / 2 * ((there.size < here.size) - (there.size > here.size))

"""Q local search: a bee's walk, guided by scores and by action values that the bees share."""

from typing import Any

import numpy as np

from fastbandit.selection.candidates import AllFlips
from fastbandit.selection.fitness import Fitness, Point
from fastbandit.selection.qtable import QTable
from fastbandit.selection.settings import Settings
from fastbandit.selection.space import flipped

_EPSILON_FALL = 0.0001


class QSearch:
    """Rewards need fitness in [0, 1]. Scores are squashed into it unless `bounded`."""

    def __init__(
        self,
        settings: Settings,
        fitness: Fitness,
        candidates: AllFlips,
        random: np.random.Generator,
        bounded: bool,
    ) -> None:
        self._settings, self._fitness, self._space = settings, fitness, fitness.space
        self._candidates, self._random, self._bounded = candidates, random, bounded
        self._epsilon, self._origin = settings.epsilon, -np.inf
        self._visited: set[int] = set()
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
            self._visited.add(here.entry)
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
            gains = cache.scores[entries] - (here.score if here.score > -np.inf else 0.0)
            if member is None:
                self._candidates.observe(subset, flips, gains)
            else:
                self._candidates.observe_swaps(here.subset, member, flips, gains)
        else:
            entries = cache.locate(subset, flips, insert=False)
        if not settings.revisit:
            unvisited = np.array([entry not in self._visited for entry in entries.tolist()], bool)
            flips, entries = flips[unvisited], entries[unvisited]
        if not len(flips):
            return None

        if explores:
            position = int(draw * len(flips))
        elif looks:
            bonuses, sizes = self._unit_fitness(cache.scores[entries]), cache.sizes[entries]
            position = self.table.choose(here.entry, flips, bonuses, sizes, draw)
        else:
            nothing = np.zeros(len(flips))
            position = self.table.choose(here.entry, flips, nothing, np.zeros_like(flips), draw)
        action = flips.item(position)
        entry = entries[position] if looks else fitness.of_flips(subset, np.array([action]))[0]
        there = fitness.point(int(entry), flipped(subset, action))
        self.table.update(here.entry, action, self._reward(here, there), there.entry)
        return there

    def _reward(self, here: Point, there: Point) -> float:
        after = float(self._unit_fitness(there.score))
        if self._settings.reward == "accuracy" or there.score > here.score:
            return after
        if there.score < here.score:
            return after - float(self._unit_fitness(here.score))
        return after / 2 * ((there.size < here.size) - (there.size > here.size))

    def _unit_fitness(self, scores: Any) -> Any:
        """Map scores into [0, 1], keeping their order. A failed subset gets 0."""
        if self._bounded:
            return np.maximum(scores, 0.0)
        if self._origin == -np.inf:
            self._origin = self._fitness.cache.scores.item(self._fitness.cache.best)
        origin = self._origin if self._origin > -np.inf else 0.0
        return 0.5 + np.arctan((scores - origin) / (abs(origin) or 1.0)) / np.pi

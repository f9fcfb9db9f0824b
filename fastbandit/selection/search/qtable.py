"""The action values that the bees share."""

import numpy as np

from fastbandit.kernels.selection import qtable
from fastbandit.selection.search.cache import SubsetCache, grown


class QTable:
    """Q(state, action), zero at first. Both are entries in the cache: an action is its arrival."""

    def __init__(self, n_actions: int, rate: float, gamma: float) -> None:
        self._n_actions, self._rate, self._gamma = n_actions, rate, gamma
        self._heads, self._barred = np.full(1024, -1, dtype=np.int32), np.zeros(1024, dtype=bool)
        self._links, self._values = np.zeros((256, 2), dtype=np.int32), np.zeros(256)
        self._merits, self._n_links = np.empty((n_actions, 2)), 0

    def bar(self, state: int) -> None:
        """Never again choose an action that leads to `state`."""
        self._make_room(state)
        self._barred[state] = True

    def choose(
        self,
        cache: SubsetCache,
        state: int,
        arrivals: np.ndarray,
        rule: int,
        origin: float,
        draw: float,
    ) -> int:
        """Return the position of an action, or -1: see the kernel."""
        self._make_room(state)
        table = (self._heads, self._links, self._values)
        known = (cache.scores, cache.sizes, self._barred)
        self._merits = grown(self._merits, len(arrivals))
        return qtable.choose(table, known, state, arrivals, rule, origin, draw, self._merits)

    def update(self, state: int, arrival: int, reward: float) -> None:
        self._make_room(max(state, arrival))
        if self._n_links == len(self._values):
            self._links = grown(self._links, self._n_links + 1)
            self._values = grown(self._values, self._n_links + 1)
        self._n_links = qtable.update(
            (self._heads, self._links, self._values), self._n_links, self._n_actions,
            state, arrival, reward, self._rate, self._gamma,
        )  # fmt: skip

    def _make_room(self, state: int) -> None:
        if state >= len(self._heads):
            self._heads = grown(self._heads, state + 1, -1)
            self._barred = grown(self._barred, state + 1)

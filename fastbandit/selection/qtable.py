"""The action values that the bees share."""

import numpy as np

from fastbandit.kernels.selection import qtable
from fastbandit.selection.cache import grown


class QTable:
    """Q(state, action), zero at first. A state is a subset's entry in the cache."""

    def __init__(self, n_actions: int, rate: float, gamma: float) -> None:
        self._n_actions, self._rate, self._gamma = n_actions, rate, gamma
        self._heads = np.full(1024, -1, dtype=np.int32)
        self._links, self._values = np.zeros((256, 2), dtype=np.int32), np.zeros(256)
        self._n_links = 0

    def choose(
        self, state: int, actions: np.ndarray, bonuses: np.ndarray, sizes: np.ndarray, draw: float
    ) -> int:
        """Return the position of the highest Q + bonus, then the least size, then as drawn."""
        self._heads = grown(self._heads, state + 1, -1)
        table = (self._heads, self._links, self._values)
        return qtable.choose(table, state, actions, bonuses, sizes, draw)

    def update(self, state: int, action: int, reward: float, arrival: int) -> None:
        self._heads = grown(self._heads, max(state, arrival) + 1, -1)
        if self._n_links == len(self._values):
            self._links = grown(self._links, self._n_links + 1)
            self._values = grown(self._values, self._n_links + 1)
        self._n_links = qtable.update(
            (self._heads, self._links, self._values), self._n_links, self._n_actions,
            state, action, arrival, reward, self._rate, self._gamma,
        )  # fmt: skip

    def items(self) -> dict[tuple[int, int], float]:
        """Return Q for each (state, action) that has been tried."""
        tried = {}
        for state in np.flatnonzero(self._heads >= 0).tolist():
            link = self._heads[state]
            while link >= 0:
                tried[state, int(self._links[link, qtable.ACTION])] = float(self._values[link])
                link = self._links[link, qtable.NEXT]
        return tried

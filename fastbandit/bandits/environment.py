"""What a study needs from the world that its policies meet."""

import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from fastbandit.bandits.cohort import Cohort
from fastbandit.bandits.limits import MAX_ROUNDS

# write(tape, first_round, n_rounds) is called for one run of rounds after another.
Writer = Callable[[np.ndarray, int, int], None]


class Environment:
    """What happens here does not depend on the arm played, so all policies can share it."""

    n_arms: int
    n_features: int
    reward_range: tuple[float, float] = (-math.inf, math.inf)
    max_rounds: int = MAX_ROUNDS
    needs_double: bool = False  # float32's rounding could show in the results

    @property
    def arms(self) -> Sequence[Hashable]:
        """The arms' labels."""
        return range(self.n_arms)

    @property
    def state_size(self) -> int:
        """How many numbers the writer keeps for each episode."""
        return 0

    @property
    def cost(self) -> float:
        """Rough operations per round."""
        return 20.0 * (self.n_features + self.n_arms)

    def writer(self, cohort: Cohort) -> Writer:
        raise NotImplementedError


def beyond_single(columns: np.ndarray) -> bool:
    """Whether a column is so large, small or far from 0 that float32 would blur it."""
    low, high = columns.min(axis=0), columns.max(axis=0)
    size, spread = np.maximum(-low, high), high - low
    tiny = (size > 0) & (size < 1e-9)
    return bool(np.any((size > 100) | tiny | ((spread > 0) & (spread < size / 100))))


class Table:
    """A private copy of a user's array, converted at most once to each precision."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = np.array(values, np.float64, order="C")
        self._converted: dict[type, np.ndarray] = {}

    def in_precision(self, dtype: type) -> np.ndarray:
        if dtype not in self._converted:
            self._converted[dtype] = self.values.astype(dtype, copy=False)
        return self._converted[dtype]

    def __reduce__(self) -> tuple:
        return Table, (self.values,)

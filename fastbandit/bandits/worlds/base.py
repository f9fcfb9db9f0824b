"""What a study needs from the world that its policies meet."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.bandits.devices.episodes import EpisodeRange
from fastbandit.bandits.settings import Settings, defaults
from fastbandit.bandits.worlds.tape import Tape

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# write(tape, first_round, n_rounds) is called for one run of rounds after another.
Writer = Callable[[Tape, int, int], None]


class Environment(Settings):
    """What happens here does not depend on the arm played, so all policies can share it."""

    n_arms: int
    n_features: int
    reward_range: tuple[float, float] = (-math.inf, math.inf)
    switch_rounds: tuple[int, ...] = ()  # no run of rounds given to a writer crosses one
    needs_double: bool = False  # float32's rounding could show in the results
    compiled: bool = False  # its writer is a kernel, which any device can run
    _fixed: frozenset[str] = frozenset()

    def _fix(self) -> None:
        """End a constructor. Kernels trust the sizes that it checked, and studies replay it."""
        names = (*dir(self), *defaults(type(self)))
        self._fixed = frozenset(name for name in names if not name.startswith("_"))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._fixed:
            raise AttributeError(f"a world's {name} cannot change; make a new one, as by replace()")
        super().__setattr__(name, value)

    @property
    def arms(self) -> Sequence[Hashable]:
        """The arms' labels."""
        return range(self.n_arms)

    def state_size(self, rounds: int) -> int:
        """How many numbers the writer keeps for each episode."""
        return 0

    @property
    def tape_step(self) -> int:
        """The most numbers that a round takes in a tape's `means`."""
        return self.n_arms

    @property
    def cost(self) -> float:
        """Rough operations per round."""
        return 20.0 * (self.n_features + self.n_arms)

    def check_rounds(self, rounds: int) -> None:
        """Refuse episodes longer than this world lasts."""

    def writer(self, episodes: EpisodeRange, rounds: int) -> Writer:
        raise NotImplementedError

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        feature: int = 0,
        span: tuple[float, float] | None = None,
        arms: Any = None,
        after: int = 0,
    ) -> "Axes":
        """Draw each arm's mean reward as a feature runs over `span`, by default its range.

        `arms` lists the labels to draw. A world that switches is shown `after` so many rounds.
        """
        from fastbandit.bandits.plots.rewards import plot_rewards

        return plot_rewards(self, ax, feature, span, arms, after)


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
        self.values.flags.writeable = False
        self._converted: dict[type, np.ndarray] = {}

    def in_precision(self, dtype: type) -> np.ndarray:
        if dtype not in self._converted:
            table = self._converted[dtype] = self.values.astype(dtype, copy=False)
            table.flags.writeable = False
        return self._converted[dtype]

    def __reduce__(self) -> tuple:
        return Table, (self.values,)

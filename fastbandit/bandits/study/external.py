"""Any Python object as a policy in a study."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from fastbandit.bandits.devices.episodes import EpisodeRange, Purpose
from fastbandit.bandits.settings import Settings
from fastbandit.bandits.worlds.tape import Tape


class ExternalPolicy(Settings):
    """Stands for the object that `factory(seed)` makes, a new one for each episode.

    The object needs `choose(x)`, which gives an arm's index, and `update(arm, reward, x)`.
    Delayed feedback comes as one `update` for each round.
    """

    def __init__(self, factory: Callable[[int], Any]) -> None:
        self.factory = factory
        self.name = getattr(factory, "__name__", type(factory).__name__)

    def describe(self) -> None:
        return None

    def __repr__(self) -> str:
        return f"ExternalPolicy({self.name})"


class ExternalPlayer:
    def __init__(self, policy: ExternalPolicy, batch_size: int, episodes: EpisodeRange) -> None:
        self._name, self._batch_size = policy.name, batch_size
        # 31 bits, since other libraries refuse more.
        seeds = (episodes.seeds(Purpose.POLICY)[: episodes.count, 0] >> 1).tolist()
        self._objects = [policy.factory(seed) for seed in seeds]
        for method in ("choose", "update"):
            if not callable(getattr(self._objects[0], method, None)):
                raise TypeError(f"{self._name} made {self._objects[0]!r}, which has no {method}()")
        self._pending: list[list[tuple[int, float, np.ndarray]]] = [[] for _ in seeds]

    def play(self, tape: Tape, played: np.ndarray, first_round: int, n_rounds: int) -> None:
        played[-1] = 0.0  # for the spare lanes
        for episode, (policy, pending) in enumerate(zip(self._objects, self._pending, strict=True)):
            (contexts, means), rewards = (
                tape.read(episode, n_rounds),
                tape.rewards(episode, n_rounds),
            )
            arms = []
            for x, paid in zip(contexts.astype(np.float64), rewards, strict=True):
                arms.append(self._checked(policy.choose(x.copy()), tape.n_arms))
                pending.append((arms[-1], float(paid[arms[-1]]), x))
                if len(pending) == self._batch_size:
                    for feedback in pending:
                        policy.update(*feedback)
                    pending.clear()
            chosen, (block, lane) = (np.arange(n_rounds), arms), divmod(episode, played.shape[2])
            results = np.column_stack([arms, means.max(axis=1) - means[chosen], rewards[chosen]])
            played[block, : results.size, lane] = results.ravel()

    def _checked(self, arm: Any, n_arms: int) -> int:
        if not isinstance(arm, numbers.Integral) or not 0 <= int(arm) < n_arms:
            raise ValueError(f"{self._name} chose {arm!r}, not an arm from 0 to {n_arms - 1}")
        return int(arm)

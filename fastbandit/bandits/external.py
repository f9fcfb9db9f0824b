"""Any Python object as a policy in a study."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from fastbandit.bandits.cohort import Cohort, Purpose
from fastbandit.bandits.environment import Environment
from fastbandit.bandits.settings import Settings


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
    def __init__(
        self, policy: ExternalPolicy, env: Environment, batch_size: int, cohort: Cohort
    ) -> None:
        self._name, self._env, self._batch_size = policy.name, env, batch_size
        # 31 bits, since other libraries refuse more.
        seeds = (cohort.seeds(Purpose.POLICY)[: cohort.count, 0] >> 1).tolist()
        self._objects = [policy.factory(seed) for seed in seeds]
        for method in ("choose", "update"):
            if not callable(getattr(self._objects[0], method, None)):
                raise TypeError(f"{self._name} made {self._objects[0]!r}, which has no {method}()")
        self._pending: list[list[tuple[int, float, np.ndarray]]] = [[] for _ in seeds]

    def play(self, tape: np.ndarray, played: np.ndarray, first_round: int, n_rounds: int) -> None:
        n_arms, n_features = self._env.n_arms, self._env.n_features
        for episode, (policy, pending) in enumerate(zip(self._objects, self._pending, strict=True)):
            block, lane = divmod(episode, tape.shape[2])
            rounds = tape[block, :, lane].reshape(-1, n_features + 2 * n_arms)[:n_rounds]
            for turn, fields in enumerate(rounds.astype(np.float64)):
                arm = policy.choose(fields[:n_features].copy())
                if not isinstance(arm, numbers.Integral) or not 0 <= int(arm) < n_arms:
                    raise ValueError(
                        f"{self._name} chose {arm!r}, not an arm from 0 to {n_arms - 1}"
                    )
                played[block, turn, lane] = arm = int(arm)
                pending.append((arm, float(fields[n_features + n_arms + arm]), fields[:n_features]))
                if len(pending) == self._batch_size:
                    for feedback in pending:
                        policy.update(*feedback)
                    pending.clear()

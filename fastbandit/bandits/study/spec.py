"""A study's settings: everything that its results depend on."""

import bisect
import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastbandit.bandits.devices.cpu import DEVICES
from fastbandit.bandits.limits import MAX_EPISODES, MAX_ROUNDS
from fastbandit.bandits.policies.base import Policy
from fastbandit.bandits.study.external import ExternalPolicy
from fastbandit.bandits.worlds.base import Environment
from fastbandit.checks import one_of, whole_number

# Past this many rounds, a round's change to a posterior nears float32's rounding.
_MOST_SINGLE_ROUNDS = 250_000
_MOST_MARKS = 1000


@dataclass(frozen=True)
class StudySpec:
    policies: dict[str, Policy | ExternalPolicy]
    env: Environment
    rounds: int
    episodes: int
    seed: int
    batch_size: int
    device: str = "cpu"

    @classmethod
    def checked(
        cls,
        policies: dict[str, Policy | ExternalPolicy],
        env: Environment,
        rounds: int,
        episodes: int,
        seed: int,
        batch_size: int,
        device: str = "cpu",
    ) -> "StudySpec":
        if not isinstance(env, Environment):
            raise TypeError(f"env must be an environment, such as fb.ContextualMAB(), got {env!r}")
        rounds = whole_number("rounds", rounds, 1, MAX_ROUNDS)
        env.check_rounds(rounds)
        return cls(
            {name: _fitting(policy, env) for name, policy in policies.items()},
            env,
            rounds,
            whole_number("episodes", episodes, 1, MAX_EPISODES),
            whole_number("seed", seed, 0),
            min(whole_number("batch_size", batch_size), rounds),
            one_of("device", device, DEVICES),
        )

    @functools.cached_property
    def marks(self) -> np.ndarray:
        """The rounds, counted from 1, after which regret is noted."""
        return thinned_rounds(self.rounds, _MOST_MARKS)

    @property
    def late_round(self) -> int:
        """The last tenth of the rounds, which counts as late, starts at this index."""
        return self.rounds * 9 // 10

    @property
    def world_dtype(self) -> type[np.floating]:
        double = self.env.needs_double or self.rounds > _MOST_SINGLE_ROUNDS
        return np.float64 if double else np.float32

    def spans(self, start: int, stop: int, lengths: Iterator[int]) -> Iterator[tuple[int, int]]:
        """Cut rounds into runs of (first round, length), ending one wherever the world switches."""
        switches = self.env.switch_rounds
        for end in (
            *switches[bisect.bisect(switches, start) : bisect.bisect(switches, stop)],
            stop,
        ):
            while start < end:
                length = min(next(lengths), end - start)
                yield start, length
                start += length


def _fitting(policy: Policy | ExternalPolicy, env: Environment) -> Policy | ExternalPolicy:
    """A copy of the policy's settings, if it can play in `env`."""
    if isinstance(policy, ExternalPolicy):
        return policy
    if policy.arms is not None and len(policy.arms) != env.n_arms:
        raise ValueError(f"the policy has {len(policy.arms)} arms and {env!r} has {env.n_arms}")
    (low, high), (lowest, highest) = env.reward_range, policy.reward_range
    if low < lowest or high > highest:
        raise ValueError(
            f"{type(policy).__name__} needs rewards from {lowest:g} to {highest:g}, "
            f"but those of {env!r} run from {low:g} to {high:g}"
        )
    return policy._remade(env.n_arms, env.n_features)


def thinned_rounds(rounds: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced round numbers, and ending at `rounds`."""
    steps = (digit * 10**power for power in range(len(str(rounds)) + 1) for digit in (1, 2, 5))
    step = next(step for step in steps if step * most >= rounds)
    return np.append(np.arange(step, rounds, step), rounds)

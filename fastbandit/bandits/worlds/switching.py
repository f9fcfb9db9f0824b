"""A world that changes at given rounds."""

import bisect
import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from fastbandit.bandits.devices.episodes import EpisodeRange
from fastbandit.bandits.limits import MAX_ROUNDS
from fastbandit.bandits.settings import rebuild
from fastbandit.bandits.worlds.base import Environment, Writer
from fastbandit.bandits.worlds.tape import Tape
from fastbandit.checks import whole_number


class SwitchingBandit(Environment):
    """`phases` maps a number of rounds played to the world from then on, starting with 0."""

    def __init__(self, phases: Mapping[int, Environment]) -> None:
        if not isinstance(phases, Mapping) or 0 not in phases:
            raise ValueError("phases must be a dict from round to world, with a world for round 0")
        starts = {whole_number("a round in phases", start, 0, MAX_ROUNDS) for start in phases}
        self._phases = {start: phases[start] for start in sorted(starts)}
        self.switch_rounds, worlds = tuple(self.phases), list(self.phases.values())
        for world in worlds:
            if not isinstance(world, Environment) or world.switch_rounds:
                raise TypeError(
                    f"a phase must be an environment that does not switch, got {world!r}"
                )
            if (world.n_arms, world.n_features) != (worlds[0].n_arms, worlds[0].n_features):
                raise ValueError(f"{world!r} cannot follow {worlds[0]!r}: their sizes differ")
        self.n_arms, self.n_features = worlds[0].n_arms, worlds[0].n_features
        lows, highs = zip(*(world.reward_range for world in worlds), strict=True)
        self.reward_range = (min(lows), max(highs))
        self.needs_double = any(world.needs_double for world in worlds)
        self.compiled = all(world.compiled for world in worlds)
        self._fix()

    @property
    def phases(self) -> Mapping[int, Environment]:
        return MappingProxyType(self._phases)

    @property
    def arms(self) -> Sequence[Hashable]:
        return self.phases[0].arms

    @property
    def tape_step(self) -> int:
        return max(world.tape_step for world in self.phases.values())

    @property
    def cost(self) -> float:
        return max(world.cost for world in self.phases.values())

    def state_size(self, rounds: int) -> int:
        return 2 * max(world.state_size(length) for _, world, length in self._reached(rounds))

    def check_rounds(self, rounds: int) -> None:
        for _, world, length in self._reached(rounds):
            world.check_rounds(length)

    def writer(self, episodes: EpisodeRange, rounds: int) -> Writer:
        reached = self._reached(rounds)

        @functools.lru_cache(maxsize=1)
        def writer_of(phase: int) -> Writer:
            _, world, length = reached[phase]
            return world.writer(dataclasses.replace(episodes, phase=phase), length)

        def write(tape: Tape, first_round: int, n_rounds: int) -> None:
            phase = bisect.bisect(self.switch_rounds, first_round) - 1
            writer_of(phase)(tape, first_round - self.switch_rounds[phase], n_rounds)

        return write

    def describe(self) -> dict[str, Any] | None:
        phases = [(start, world.describe()) for start, world in self.phases.items()]
        if super().describe() is None or any(world is None for _, world in phases):
            return None
        return {"class": "SwitchingBandit", "params": {"phases": phases}}

    @classmethod
    def from_description(cls, params: dict[str, Any]) -> "SwitchingBandit":
        return cls({start: rebuild(world, Environment) for start, world in params["phases"]})

    def __repr__(self) -> str:
        return f"SwitchingBandit({len(self.phases):,} phases, from {self.phases[0]!r})"

    def _reached(self, rounds: int) -> list[tuple[int, Environment, int]]:
        """The start, world and length of each phase in an episode of so many rounds."""
        starts = [start for start in self.switch_rounds if start < rounds]
        ends = zip(starts, [*starts[1:], rounds], strict=True)
        return [(start, self.phases[start], end - start) for start, end in ends]

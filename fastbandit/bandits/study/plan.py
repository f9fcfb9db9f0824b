"""Cuts a study into tasks. These depend on the study and its device, never on the load."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastbandit.bandits.devices.cpu import open_device, open_gpu
from fastbandit.bandits.devices.episodes import EpisodeRange
from fastbandit.bandits.study.player import demands
from fastbandit.bandits.study.spec import StudySpec

_TAPE_BYTES = 4 << 20  # within the last cache, yet long enough that Python's share is small
_STATE_BYTES = 32 << 20
_SHARING_BYTES = 256 << 10
_WIDEST_BYTES = 1 << 30
_CHUNK_ROUNDS = 100  # enough to repay fetching a state into the cache
_CALL_COST = 5e8  # a kernel call then takes some 0.1 s, so Ctrl-C is answered soon
_CALL_SECONDS = 0.15
_LANE_GAIN = 6  # how much cheaper an operation is in a vector than alone
_MOST_POLICIES = 8
_FEW_TASKS = 4

WARP = 32
_GPU_EPISODES = 1 << 18  # about as many threads as a large card holds at once
_GPU_BYTES = 4 << 30
# Operations in a launch, and in one of its threads. A display's driver ends a launch after seconds.
_LAUNCH_COST, _THREAD_COST = 2e10, 5e6


class Group(NamedTuple):
    """Policies that play one tape, and how to cut their episodes and rounds."""

    names: tuple[str, ...]
    width: int
    episodes: int  # per task
    chunk: int  # the most rounds per kernel call
    n_bytes: int  # per task
    one_lane: bool = False
    long_calls: bool = False  # even one round, as it learns a batch, may keep Ctrl-C waiting

    def episode_range(self, spec: StudySpec, first: int, count: int) -> EpisodeRange:
        device = open_device(spec.device)
        return EpisodeRange(spec.seed, first, count, self.width, spec.world_dtype, device=device)

    def episode_ranges(self, spec: StudySpec) -> Iterator[EpisodeRange]:
        for first in range(0, spec.episodes, self.episodes):
            yield self.episode_range(spec, first, min(self.episodes, spec.episodes - first))

    def lengths(self) -> Iterator[int]:
        """Rounds for each call, fewer if the last took long. They never change a result."""
        # How often a buffer is refitted depends on the data, so its cost is a loose guess.
        length = -(-self.chunk // 64) if self.one_lane else self.chunk
        while True:
            began = time.perf_counter()
            yield length
            growth = _CALL_SECONDS / max(time.perf_counter() - began, _CALL_SECONDS / 3)
            length = min(max(int(length * growth), 1), self.chunk)


def groups(spec: StudySpec) -> list[Group]:
    """Policies share a tape if they run alike, and their states are small."""
    kinds: dict[tuple[bool, str | None], list[str]] = {}
    for name in spec.policies:
        one_lane, _, n_bytes, _ = demands(spec, name)
        large = n_bytes > _SHARING_BYTES
        kinds.setdefault((one_lane, name if large else None), []).append(name)
    return [
        group(spec, tuple(names[start : start + sharing]))
        for names in kinds.values()
        for sharing in [_sharing(spec, names)]
        for start in range(0, len(names), sharing)
    ]


def _sharing(spec: StudySpec, names: list[str]) -> int:
    """How many play one tape. In a few long episodes, only policies can keep threads busy."""
    usual = group(spec, tuple(names[:_MOST_POLICIES]))
    if spec.device == "cuda" or usual.chunk == spec.rounds:
        return _MOST_POLICIES
    n_plays = len(names) * -(-spec.episodes // usual.episodes)
    return min(max(n_plays // _FEW_TASKS, 1), _MOST_POLICIES)


def group(spec: StudySpec, names: tuple[str, ...]) -> Group:
    env = spec.env
    needs = [demands(spec, name) for name in names]
    one_lane, cost = needs[0].one_lane, max(need.cost for need in needs)
    state_bytes = sum(need.n_bytes for need in needs) + 16 * (
        env.state_size(spec.rounds) + env.n_arms
    )
    round_bytes = np.dtype(spec.world_dtype).itemsize * (env.n_features + env.tape_step + 5)
    if spec.device == "cuda":
        return _gpu_group(spec, names, cost + env.cost, state_bytes, round_bytes)

    # Idle lanes, or an idle thread beside the only block, cost a few episodes' time. Only on a long
    # run is that more than a second kernel's compilation.
    long = (env.cost if one_lane else cost + env.cost) * spec.rounds > 4 * _CALL_COST
    width = _width(max(need.n_read for need in needs) + env.n_features)
    while long and width > 8 and spec.episodes <= width:
        width //= 2
    if (long and spec.episodes <= 2) or width * state_bytes > _WIDEST_BYTES:
        width = 1
    cost = (cost if one_lane or width == 1 else cost / _LANE_GAIN) + env.cost / _LANE_GAIN

    most = min(
        _TAPE_BYTES / (round_bytes * min(spec.rounds, _CHUNK_ROUNDS)),
        _STATE_BYTES / state_bytes,
        _CALL_COST / (cost * spec.rounds),
    )
    least = 1 if one_lane and most < width else width
    episodes = min(max(int(most // least), 1) * least, spec.episodes)
    lanes = -(-episodes // width) * width
    playing = episodes if one_lane else lanes
    chunk = min(_TAPE_BYTES / (lanes * round_bytes), _CALL_COST / (playing * cost), spec.rounds)
    chunk = max(int(chunk), 1)
    n_bytes = (playing + 1) * state_bytes + lanes * (chunk * round_bytes + 32 * len(spec.marks))
    long_calls = playing * cost * spec.batch_size > _CALL_COST
    return Group(names, width, episodes, chunk, n_bytes, one_lane, long_calls)


def _width(n_read: int) -> int:
    """More lanes hide the wait for each result; fewer keep a large state in the cache."""
    return 32 if n_read <= 64 else 16 if n_read <= 4000 else 8 if n_read <= 500_000 else 4


def _gpu_group(
    spec: StudySpec, names: tuple[str, ...], cost: float, state_bytes: int, round_bytes: int
) -> Group:
    """A task takes at most a quarter of the card, unless one warp's episodes need more."""
    room = min(open_gpu().total_memory() / 4, _GPU_BYTES)
    # Each policy also keeps its totals, and its regret at each mark of a chunk.
    state_bytes += 40 * len(names)
    round_bytes += -(-8 * len(names) // int(spec.marks[0]))
    most = min(room / 2 / max(state_bytes, round_bytes), _GPU_EPISODES)
    episodes = min(max(int(most // WARP), 1) * WARP, spec.episodes)
    lanes = -(-episodes // WARP) * WARP
    fitting = (room / lanes - state_bytes) / round_bytes
    chunk = min(fitting, min(_LAUNCH_COST / lanes, _THREAD_COST) / cost, spec.rounds)
    chunk = max(int(chunk), 1)
    return Group(names, WARP, episodes, chunk, lanes * (state_bytes + chunk * round_bytes))

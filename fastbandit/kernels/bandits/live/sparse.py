"""The diagonal model on sparse rows, at a cost that follows their non-zeros.

A row's weights are gathered into a small arm, on which the usual steps run. What a dense policy
does to a feature in the rounds where it is 0 is done when it next appears: `stamps` holds the clock
up to which each feature's scale, and each weight's discount, have been brought.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbandit.kernels.bandits.fit.laplace import weight_at
from fastbandit.kernels.bandits.layout import DISCOUNT, Agent
from fastbandit.kernels.bandits.live.dense import CLOCK, OFFER, WORK, agent_in, offered_arm, part_of
from fastbandit.kernels.bandits.models import diagonal, units
from fastbandit.kernels.jit import inline, kernel, specialised
from fastbandit.kernels.lanes import View, flat, prefetch, sqrt

SCALED, DISCOUNTED = range(2)
SOUND, UNSORTED, BROKEN = range(3)
FITTED_ELSEWHERE = -1
_SPARE = units.FIELDS


class _Room(NamedTuple):
    """One row's features, with any intercept's 1, and an arm of just their weights."""

    x: View
    kept: View
    arm: View
    spare: View


def scratch_size(most_non_zeros: int) -> int:
    return 4 * (most_non_zeros + 1) + _SPARE


@kernel
def inspect(starts: np.ndarray, columns: np.ndarray, n_features: int) -> int:
    """Whether the rows are safe to read, and each has its columns in order and once."""
    if starts[0] != 0 or starts[-1] > len(columns):
        return BROKEN
    verdict = SOUND
    for row in range(len(starts) - 1):
        if not starts[row] <= starts[row + 1] <= starts[-1]:
            return BROKEN
        previous = -1
        for entry in range(starts[row], starts[row + 1]):
            if not 0 <= columns[entry] < n_features:
                return BROKEN
            if columns[entry] <= previous:
                verdict = UNSORTED
            previous = columns[entry]
    return verdict


@inline
def _open_room(agent: Agent, scratch: np.ndarray, n_non_zeros: int) -> _Room:
    n, rest = n_non_zeros + len(agent.x) - agent.n_features, flat(scratch, 1)[_SPARE:]
    if n > n_non_zeros:
        rest[n_non_zeros] = 1.0
    return _Room(rest[:n], rest[n : 2 * n], rest[2 * n : 4 * n], flat(scratch, 1)[:_SPARE])


@inline
def _weight(agent: Agent, columns: np.ndarray, i: int) -> int:
    return columns[i] if i < len(columns) else agent.n_features


@inline
def _scale_of(agent: Agent, column: int) -> View:
    return agent.scales[units.FIELDS * column : units.FIELDS * (column + 1)]


@inline
def _gather(agent: Agent, arm: View, columns: np.ndarray, room: _Room) -> None:
    for i in range(len(room.x)):
        j = _weight(agent, columns, i)
        room.arm[i], room.arm[len(room.x) + i] = arm[j], arm[len(agent.x) + j]


@kernel
def predict_rows(
    memory: np.ndarray,
    stamps: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    scratch: np.ndarray,
    predictions: np.ndarray,
    spreads: np.ndarray,
) -> None:
    """Predict the arms on offer. Unless empty, `spreads` gets each feature times its deviation."""
    agent, clock = agent_in(memory, part_of(memory, WORK)), memory[CLOCK]
    n_offered, lanes = predictions.shape[1] // 3, predictions.shape[2]
    discount = agent.settings[DISCOUNT]
    for row in range(len(starts) - 1):
        first, last = starts[row], starts[row + 1]
        columns, values = indices[first:last], flat(data, 1)[first:last]
        room = _open_room(agent, scratch, last - first)
        scale = room.spare[: _SPARE * (len(agent.scales) > 0)]
        for i in range(len(columns)):
            if len(scale):
                j = _weight(agent, columns, i)
                for field in range(units.FIELDS):
                    scale[field] = _scale_of(agent, j)[field]
                units.observe_zeros(scale, clock - stamps[SCALED, j])
            units.apply(scale, values[i:], 1, room.x[i : i + 1])
        n_aged = len(room.x) if discount < 1.0 else 0
        for i in range(n_aged):
            age = clock - stamps[DISCOUNTED, _weight(agent, columns, i)]
            room.kept[i] = weight_at(discount, age)
        block, lane = row // lanes, row % lanes
        for slot in range(n_offered):
            arm = offered_arm(agent, part_of(memory, OFFER), n_offered, slot)
            _gather(agent, arm, columns, room)
            for i in range(n_aged):
                diagonal.fade(room.arm, len(room.x), i, room.kept[i], agent.settings)
            mean, variance = diagonal.predict(room.arm, room.x, room.spare)
            predictions[block, slot, lane] = mean
            predictions[block, n_offered + slot, lane] = variance
        for i in range(len(columns) if len(spreads) else 0):
            spreads[first + i] = room.x[i] * sqrt(room.arm[len(room.x) + i])


@inline
def _column_at(agent: Agent, stamps: View, columns: np.ndarray, entry: int) -> int:
    """It also sends for a later entry's scale, which is seldom in the processor's cache."""
    later = _weight(agent, columns, entry + 8)
    prefetch(stamps, later)
    prefetch(agent.scales, units.FIELDS * later)
    prefetch(agent.scales, units.FIELDS * (later + 1) - 1)
    return _weight(agent, columns, entry)


@inline
def _scale_rows(
    agent: Agent, stamps: View, starts: np.ndarray, columns: np.ndarray, values: View, clock: float
) -> None:
    """Learn the scales from all the rows, then scale these. Nothing is centred."""
    n_rows = len(starts) - 1
    for row in range(n_rows):
        for entry in range(starts[row], starts[row + 1]):
            j = _column_at(agent, stamps, columns, entry)
            units.observe_zeros(_scale_of(agent, j), clock + row - stamps[j])
            _, ratio = units.observe(_scale_of(agent, j), values[entry], False)
            for arm in range(agent.n_arms if ratio < 1.0 else 0):
                state = agent.arms[arm * agent.arm_size :]
                diagonal.rescale(state, len(agent.x), j, ratio, agent.memos, agent.settings)
            stamps[j] = clock + row + 1.0
    for entry in range(starts[n_rows]):
        j = _column_at(agent, stamps, columns, entry)
        units.observe_zeros(_scale_of(agent, j), clock + n_rows - stamps[j])
        stamps[j] = clock + n_rows
        units.apply(_scale_of(agent, j), values[entry:], 1, values[entry : entry + 1])


@inline
def _discount(agent: Agent, stamps: View, columns: np.ndarray, room: _Room, clock: float) -> None:
    for i in range(len(room.x)):
        j = _weight(agent, columns, i)
        if stamps[j] < clock:
            kept = weight_at(agent.settings[DISCOUNT], clock - stamps[j])
            for arm in range(agent.n_arms):
                state = agent.arms[arm * agent.arm_size :]
                diagonal.fade(state, len(agent.x), j, kept, agent.settings)
            stamps[j] = clock


@functools.cache
def learner(evidence: Callable, jointly: bool) -> Callable:
    """The kernel that learns rows in turn, or `jointly` does its part of one update per arm."""

    def learn_rows(
        memory: np.ndarray,
        stamps: np.ndarray,
        starts: np.ndarray,
        indices: np.ndarray,
        data: np.ndarray,
        scratch: np.ndarray,
        arms: np.ndarray,
        rewards: np.ndarray,
    ) -> None:
        """Scales `data` in place. Rows that are FITTED_ELSEWHERE only age the evidence."""
        agent, clock, n_rows = agent_in(memory, part_of(memory, WORK)), memory[CLOCK], len(arms)
        discount, marks = agent.settings[DISCOUNT], flat(stamps, 1)
        if len(agent.scales):
            _scale_rows(agent, marks, starts, indices, flat(data, 1), clock)
        for row in range(n_rows):
            first, last = starts[row], starts[row + 1]
            columns, room = indices[first:last], _open_room(agent, scratch, last - first)
            now = n_rows if jointly else row + 1
            if discount < 1.0:
                _discount(agent, marks[DISCOUNTED * len(agent.x) :], columns, room, clock + now)
            if arms[row] == FITTED_ELSEWHERE:
                continue
            arm, weight = (
                agent.arms[arms[row] * agent.arm_size :],
                weight_at(discount, now - row - 1),
            )
            for i in range(len(columns)):
                room.x[i] = data[first + i]
            _gather(agent, arm, columns, room)
            mean, variance = diagonal.predict(room.arm, room.x, room.spare)
            slope, curvature = evidence(mean, variance * weight, rewards[row], agent.settings)
            diagonal.absorb(room.arm, room.x, room.spare, slope * weight, curvature * weight)
            for i in range(len(room.x)):
                j = _weight(agent, columns, i)
                arm[j], arm[len(agent.x) + j] = room.arm[i], room.arm[len(room.x) + i]
        memory[CLOCK] += n_rows

    return specialised(learn_rows, evidence, jointly)

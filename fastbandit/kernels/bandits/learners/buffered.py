"""Each arm is the prior fitted to its rows among the last `buffer_size` of all arms.

The rows lie in a `ring`. A shortcut, `cubic` for few weights and `quadratic` for many, has 3 steps:

fade(ring, arm, kept)           discounts what it holds
note(ring, arm, place, weight)  counts a slot's row in, or out if the weight is negative
refresh(ring, arm)              brings the posterior up to date, by a refit if it must
"""

from collections.abc import Callable

import numpy as np

from fastbandit.kernels.bandits.fit import laplace
from fastbandit.kernels.bandits.layout import BUFFER_SIZE, DISCOUNT, LAMBDA, Agent
from fastbandit.kernels.bandits.learners import cubic, quadratic
from fastbandit.kernels.bandits.learners.ring import (
    CHANGED,
    COUNT,
    FIELDS,
    FILLED,
    NEWEST,
    NEXT,
    REMOVED,
    SHORTCUT,
    Ring,
    fields_of,
    refit_size,
    ring_size,
    slot_at,
    slots_of,
)
from fastbandit.kernels.bandits.linalg.vectors import copy
from fastbandit.kernels.bandits.step import Model, scale_rows
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View


def learner(n_dims: int) -> Callable:
    """The step that puts a batch into the buffer, and updates the arms whose rows changed."""
    return learn_narrow if n_dims <= laplace.NARROW else learn_wide


def extra_sizes(
    n_arms: int, n_dims: int, full: bool, buffer_size: int, n_rows: int
) -> tuple[int, int, int]:
    """The sizes of the shared block, of each arm's block past its posterior, and of scratch."""
    scratch = refit_size(buffer_size, n_dims, full)
    if n_dims > laplace.NARROW:
        return quadratic.shared_size(buffer_size, n_dims), FIELDS, scratch
    expansion = cubic.expansion_size(n_dims)
    return ring_size(buffer_size, n_dims), expansion + FIELDS, scratch + expansion


def cost(n_arms: int, n_dims: int, full: bool, buffer_size: int, n_rows: int) -> float:
    """A rough count of operations for each row received."""
    n_fits = min(n_arms, 2 * n_rows)
    # The more rows an arm has, the longer its shortcut lasts.
    rows = min(buffer_size, 40 * n_dims) if n_dims <= laplace.WIDE else buffer_size
    return n_dims + (n_arms + laplace.update_cost(rows, n_dims, full) * n_fits / 2) / n_rows


def remove_arm(shared: np.ndarray, arms: np.ndarray, size: int, n_dims: int, arm: int) -> None:
    """Take `arm` out of `shared`, in place. Its rows go on ageing, but teach no arm."""
    owners = slots_of(shared, size, n_dims)[: int(shared[FILLED]), n_dims]
    owners[owners == arm] = REMOVED
    owners[owners > arm] -= 1
    _drop_shortcut(shared, fields_of(arms[arm]).copy(), size, n_dims)


def is_consistent(shared: np.ndarray, arms: np.ndarray, size: int, n_dims: int) -> bool:
    """Whether every count and index in a state from outside, arms × one arm's, is safe to use."""
    slots, fields, filled = slots_of(shared, size, n_dims), arms[:, -FIELDS:], shared[FILLED]
    places = np.concatenate([[shared[NEXT]], slots[:, n_dims + 2], fields[:, NEWEST]])
    if not _whole(places, 0, size) or filled not in (shared[NEXT], size):
        return False
    owners, n_blocks = slots[: int(filled), n_dims], quadratic.n_blocks(size, n_dims)
    if not _whole(owners, REMOVED, len(arms)):
        return False
    if n_dims > laplace.NARROW:
        links = quadratic.links_of(shared, size, n_dims)
        if not (_whole(fields[:, SHORTCUT], 0, n_blocks + 1) and _whole(links, 0, size)):
            return False
    counts = np.bincount(owners[owners != REMOVED].astype(np.intp), minlength=len(arms))
    return np.array_equal(counts, fields[:, COUNT])


def _whole(numbers: np.ndarray, start: float, stop: float) -> bool:
    return bool(np.all((start <= numbers) & (numbers < stop) & (numbers == numbers.round())))


@inline
def learn_narrow(model: Model, agent: Agent, rows: View, n_rows: int, predicted: bool) -> None:
    scale_rows(_rescale, model, agent, rows, n_rows)
    _learn(cubic.fade, cubic.note, cubic.refresh, agent, rows, n_rows)


@inline
def learn_wide(model: Model, agent: Agent, rows: View, n_rows: int, predicted: bool) -> None:
    scale_rows(_rescale, model, agent, rows, n_rows)
    _learn(quadratic.fade, quadratic.note, quadratic.refresh, agent, rows, n_rows)


@inline
def _rescale(model: Model, agent: Agent, j: int, ratio: float) -> None:
    """Shrink a feature in every row, and leave the arms to be refitted."""
    n_dims, shared, size = len(agent.x), agent.shared, int(agent.settings[BUFFER_SIZE])
    for place in range(int(shared[FILLED])):
        shared[ring_size(place, n_dims) + j] *= ratio
    for index in range(agent.n_arms):
        fields = fields_of(_arm_at(agent, index))
        _drop_shortcut(shared, fields, size, n_dims)
        fields[CHANGED] = fields[COUNT]


@inline
def _drop_shortcut(shared: View, fields: View, size: int, n_dims: int) -> None:
    if n_dims > laplace.NARROW and fields[SHORTCUT]:
        quadratic.give_back(shared, size, n_dims, int(fields[SHORTCUT]))
    fields[SHORTCUT] = 0.0


@inline
def _learn(
    fade: Callable, note: Callable, refresh: Callable, agent: Agent, rows: View, n_rows: int
) -> None:
    settings, shared, n_dims = agent.settings, agent.shared, len(agent.x)
    size, discount, full = int(settings[BUFFER_SIZE]), settings[DISCOUNT], agent.memo_size > 0
    ring = Ring(shared, size, n_dims, full, settings[LAMBDA], discount, agent.scratch)
    n_new = min(n_rows, size)
    if discount < 1.0:
        kept = laplace.weight_at(discount, n_new)
        for index in range(agent.n_arms):
            fields = fields_of(_arm_at(agent, index))
            fields[CHANGED] = fields[COUNT]
            if fields[SHORTCUT]:
                fade(ring, _arm_at(agent, index), kept)

    for age in range(n_new - 1, -1, -1):
        place = int(shared[NEXT])
        slot = slot_at(ring, place)
        if shared[FILLED] < size:
            shared[FILLED] += 1.0
        elif slot[n_dims] != REMOVED:
            _count(note, ring, _arm_at(agent, int(slot[n_dims])), place, age + size)
        copy(slot[: n_dims + 2], rows[(n_rows - 1 - age) * (n_dims + 2) :])
        arm = _arm_at(agent, int(slot[n_dims]))
        _count(note, ring, arm, place, age)
        slot[n_dims + 2], fields_of(arm)[NEWEST] = fields_of(arm)[NEWEST], place
        shared[NEXT] = place + 1 if place + 1 < size else 0

    for index in range(agent.n_arms):
        if fields_of(_arm_at(agent, index))[CHANGED]:
            fields_of(_arm_at(agent, index))[CHANGED] = 0.0
            refresh(ring, _arm_at(agent, index))


@inline
def _arm_at(agent: Agent, index: int) -> View:
    return agent.arms[index * agent.arm_size : (index + 1) * agent.arm_size]


@routine
def _count(note: Callable, ring: Ring, arm: View, place: int, age: int) -> None:
    """Count a row in, or out if it is too old for the buffer."""
    fields, sign = fields_of(arm), 1.0 if age < ring.size else -1.0
    fields[COUNT] += sign
    fields[CHANGED] = 1.0
    if fields[SHORTCUT]:
        note(ring, arm, place, sign * laplace.weight_at(ring.discount, age))

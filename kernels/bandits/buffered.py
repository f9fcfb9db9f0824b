"""Each arm is the prior fitted to its rows among the last `buffer_size` of all arms.

shared  the next slot | slots filled | per slot: features, arm, reward, that arm's slot before
arm     the posterior | its `expansion`, if it has few enough weights | the fields below
"""

from typing import NamedTuple

import numpy as np

from fastbandit.kernels.bandits import fit
from fastbandit.kernels.bandits.agent import Model, scale_rows
from fastbandit.kernels.bandits.expansion import (
    Expansion,
    count_row,
    expansion_size,
    minimise,
    open_expansion,
    restart,
)
from fastbandit.kernels.bandits.layout import BUFFER_SIZE, DISCOUNT, LAMBDA, Agent
from fastbandit.kernels.bandits.newton import factor_hessian
from fastbandit.kernels.bandits.normal import normal_size, open_normal, write_arm
from fastbandit.kernels.bandits.runs import copy, fill
from fastbandit.kernels.jit import inline, routine
from fastbandit.kernels.lanes import View

_NEXT, _FILLED, _HEADER = range(3)
(
    _COUNT,
    _NEWEST,
    _CHANGED,
    _USES,  # 0 without an expansion, or 1 more than the updates that it has served
    _WAIT,  # refits to go until an expansion is tried again
    _FIELDS,
) = range(6)
_REMOVED = -1.0
_TOLERANCE = 2e-4
_MOST_EXPANDED = 64  # weights; an expansion then takes 1 MB


@inline
def _expands(n_dims: int, buffer_size: int) -> bool:
    """Whether arms keep expansions. Those of many weights last only over very many rows."""
    return n_dims <= fit.NARROW or (n_dims <= _MOST_EXPANDED and buffer_size >= 4 * n_dims**2)


def extra_sizes(
    n_arms: int, n_dims: int, full: bool, buffer_size: int, n_rows: int
) -> tuple[int, int, int]:
    """The sizes of the shared block, of each arm's block past its posterior, and of scratch."""
    expanded = expansion_size(n_dims) if _expands(n_dims, buffer_size) else 0
    scratch = normal_size(n_dims, full) + fit.batch_size(buffer_size, n_dims, full)
    return _HEADER + buffer_size * (n_dims + 3), expanded + _FIELDS, scratch + expanded


def cost(n_arms: int, n_dims: int, full: bool, buffer_size: int, n_rows: int) -> float:
    """A rough count of operations for each row received."""
    n_fits = min(n_arms, 2 * n_rows)
    # The more rows an arm has, the longer its expansion lasts.
    rows = min(buffer_size, 40 * n_dims) if _expands(n_dims, buffer_size) else buffer_size
    return n_dims + (n_arms + fit.update_cost(rows, n_dims, full) * n_fits / 2) / n_rows


def remove_arm(shared: np.ndarray, n_dims: int, arm: int) -> None:
    """Renumber the arms after `arm`, in place. Its rows go on ageing, but teach no arm."""
    arms = shared[_HEADER:].reshape(-1, n_dims + 3)[: int(shared[_FILLED]), n_dims]
    arms[arms == arm] = _REMOVED
    arms[arms > arm] -= 1


def is_consistent(shared: np.ndarray, arms: np.ndarray, n_dims: int) -> bool:
    """Whether every count and index in a state from outside, arms × one arm's, is safe to use."""
    slots, fields = shared[_HEADER:].reshape(-1, n_dims + 3), arms[:, -_FIELDS:]
    size, filled = len(slots), shared[_FILLED]
    places = np.concatenate([[shared[_NEXT]], slots[:, n_dims + 2], fields[:, _NEWEST]])
    if not np.isin(places, range(size)).all() or filled not in (shared[_NEXT], size):
        return False
    owners = slots[: int(filled), n_dims]
    if not np.isin(owners, range(int(_REMOVED), len(arms))).all():
        return False
    counts = np.bincount(owners[owners != _REMOVED].astype(np.intp), minlength=len(arms))
    expanded = fields[:, _USES].any()
    return np.array_equal(counts, fields[:, _COUNT]) and (_expands(n_dims, size) or not expanded)


class _Buffer(NamedTuple):
    shared: View
    size: int
    n_dims: int
    full: bool
    lambda_: float
    discount: float
    scratch: View


@inline
def learn_buffered(model: Model, agent: Agent, rows: View, n_rows: int, surveyed: bool) -> None:
    """Put a batch into the buffer, and bring the arms whose rows changed up to date."""
    scale_rows(agent, rows, n_rows)
    settings, shared, n_dims, arm_size = agent.settings, agent.shared, len(agent.x), agent.arm_size
    size, discount = int(settings[BUFFER_SIZE]), settings[DISCOUNT]
    buffer = _Buffer(
        shared, size, n_dims, agent.memo_size > 0, settings[LAMBDA], discount, agent.scratch
    )
    n_new = min(n_rows, size)
    if discount < 1.0:
        kept = fit.weight_at(discount, n_new)
        for index in range(agent.n_arms):
            arm = agent.arms[index * arm_size : (index + 1) * arm_size]
            fields = arm[arm_size - _FIELDS :]
            fields[_CHANGED] = fields[_COUNT]
            if fields[_USES]:
                sums = _expansion_of(arm, n_dims).sums
                for i in range(len(sums)):
                    sums[i] *= kept

    for age in range(n_new - 1, -1, -1):
        place = int(shared[_NEXT])
        slot = shared[_HEADER + place * (n_dims + 3) :]
        if shared[_FILLED] < size:
            shared[_FILLED] += 1.0
        elif slot[n_dims] != _REMOVED:
            index = int(slot[n_dims])
            _note(buffer, agent.arms[index * arm_size : (index + 1) * arm_size], slot, age + size)
        copy(slot[: n_dims + 2], rows[(n_rows - 1 - age) * (n_dims + 2) :])
        index = int(slot[n_dims])
        arm = agent.arms[index * arm_size : (index + 1) * arm_size]
        _note(buffer, arm, slot, age)
        fields = arm[arm_size - _FIELDS :]
        slot[n_dims + 2], fields[_NEWEST] = fields[_NEWEST], place
        shared[_NEXT] = place + 1 if place + 1 < size else 0

    for index in range(agent.n_arms):
        if agent.arms[(index + 1) * arm_size - _FIELDS + _CHANGED]:
            _refresh(buffer, agent.arms[index * arm_size : (index + 1) * arm_size])


@inline
def _expansion_of(arm: View, n_dims: int) -> Expansion:
    return open_expansion(arm[len(arm) - _FIELDS - expansion_size(n_dims) :], n_dims)


@routine
def _note(buffer: _Buffer, arm: View, slot: View, age: int) -> None:
    """Count a row in, or out if it is too old for the buffer."""
    fields, n_dims = arm[len(arm) - _FIELDS :], buffer.n_dims
    sign = 1.0 if age < buffer.size else -1.0
    fields[_COUNT] += sign
    fields[_CHANGED] = 1.0
    if fields[_USES]:
        weight = sign * fit.weight_at(buffer.discount, age)
        count_row(
            _expansion_of(arm, n_dims), slot[:n_dims], slot[n_dims + 1], weight, buffer.scratch
        )


@routine
def _refresh(buffer: _Buffer, arm: View) -> None:
    fields, n_dims, full = arm[len(arm) - _FIELDS :], buffer.n_dims, buffer.full
    fields[_CHANGED] = 0.0
    if fields[_USES]:
        posterior = open_normal(buffer.scratch, n_dims, True)
        copy(posterior.mean, arm)
        scratch = buffer.scratch[normal_size(n_dims, True) :]
        if minimise(_expansion_of(arm, n_dims), buffer.lambda_, posterior, full, scratch):
            write_arm(posterior, arm, full)
            fields[_USES] += 1.0
            return
        # An expansion costs about as much as n_dims/2 refits. If it saved fewer, do without.
        if fields[_USES] <= n_dims // 2:
            fields[_WAIT] = 4 * n_dims
        fields[_USES] = 0.0
    _refit(buffer, arm)


@routine
def _refit(buffer: _Buffer, arm: View) -> None:
    shared, size, n_dims, full, lambda_, discount, scratch = buffer
    fields = arm[len(arm) - _FIELDS :]
    count, place = int(fields[_COUNT]), int(fields[_NEWEST])
    prior = open_normal(scratch, n_dims, full)
    fill(scratch[: normal_size(n_dims, full)], 0.0)
    fill(prior.pivots, lambda_)
    if count == 0:
        write_arm(prior, arm, full)
        return
    X, work = fit.open_batch(scratch[normal_size(n_dims, full) :], count, n_dims, full)
    latest = int(shared[_NEXT]) - 1
    for index in range(count):
        slot = shared[_HEADER + place * (n_dims + 3) :]
        age = latest - place + (size if place > latest else 0)
        fit.put_row(X, work, index, slot, slot[n_dims + 1], fit.weight_at(discount, age))
        place = int(slot[n_dims + 2])
    posterior = work.posterior
    copy(posterior.mean, arm)
    passes = fit.patience(count, n_dims, full)
    if fit.update(X, prior, work, _TOLERANCE, passes) == fit.NOT_FINITE:
        return

    fields[_WAIT] = max(fields[_WAIT] - 1.0, 0.0)
    if _expands(n_dims, size) and not fields[_WAIT]:
        expansion = _expansion_of(arm, n_dims)
        copy(expansion.anchor.mean, posterior.mean)
        factor_hessian(X, prior, work.curvatures, expansion.anchor, work.image)
        x, spare = work.step, scratch[len(scratch) - expansion_size(n_dims) :]
        restart(expansion, posterior.pivots, full, spare)
        for index in range(count):
            for j in range(n_dims):
                x[j] = X.values[j * X.height + index]
            count_row(expansion, x, work.rewards[index], work.weights[index], spare)
        fields[_USES] = 1.0
    write_arm(posterior, arm, full)

"""Brings features of unusual size to the size that the prior expects.

Each feature's range is learnt from its first few telling values, then fixed, so that a later
outlier cannot move it. If a run of values outgrows it, as times and sorted rows do, the feature is
shrunk, and the model must carry what it has learnt over to the new units.
"""

import numpy as np

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import (
    Mask,
    Value,
    View,
    any_lane,
    is_single,
    like,
    maximum,
    minimum,
    where,
)

(
    _CENTRE,
    _FACTOR,
    _ROOM,  # the scaled size up to which a value is no news; negated while any may be
    _LOW,
    _HIGH,
    _COUNT,  # of telling values
    _RUN,  # of values beyond the range; negative while they fall below one that is being learnt
    _SEEN,  # how many values, while the range is being learnt; then the last that told of growth
    FIELDS,
) = range(9)
_COUNTED = 32.0
_TRUSTED = 4.0  # fewer values than this may all be small by chance
_LONG_RUN, _FAR_RUN, _RECORDS = 12.0, 48.0, 64.0  # values in a row that show growth
_SMALL, _LARGE = 1 / 16, 8.0  # a feature whose largest value lies between is used as given
_LARGE_OFFSET = 4.0  # one that keeps to one side of 0 gains from centring, so counts sooner
_NARROW, _NARROW_AT = 1 / 6, 24.0  # and at any size, if so many values span this share of that
_ROUNDING = 1e-6
_REACH = 1.5  # the others are mapped to this size
_GROWING_ROOM = 2.0  # a feature known to grow is shrunk to 1 each time that it doubles
_LIMIT = 1e9  # keeps squares finite in float32, if the first values were no guide


def initial(n_features: int) -> np.ndarray:
    return widened(np.tile([0.0, 1.0, 0.0, 0.0, 0.0], (n_features, 1)), 0)


def widened(scales: np.ndarray, n_values: float) -> np.ndarray:
    """The state after so many values, from rows of centre, factor, low, high and count."""
    wide = np.zeros((len(scales), FIELDS))
    wide[:, [_CENTRE, _FACTOR, _LOW, _HIGH, _COUNT]] = scales
    wide[:, _ROOM], wide[:, _SEEN] = -_LARGE, min(n_values, _NARROW_AT + 1)
    return wide.ravel()


def transform(scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres and factors in states along the last axis: a model sees (x − centre)·factor."""
    return scales[..., _CENTRE::FIELDS], scales[..., _FACTOR::FIELDS]


@inline
def is_steady(scale: View, value: Value) -> bool:
    """Whether `observe` would change nothing, as is usual."""
    return not any_lane(_size_of(scale, value) > scale[_ROOM])


@inline
def observe(scale: View, value: Value, may_centre: bool) -> tuple[bool, Value]:
    """Learn one feature's value.

    Says whether any lane now scales it otherwise, and by what ratio it shrank if it had outgrown.
    """
    centre, factor, learning = scale[_CENTRE], scale[_FACTOR], scale[_COUNT] < _COUNTED
    ratio = like(value, 1.0)
    if any_lane(~learning):
        # Zeros are passed over, so that a sparse feature can outgrow its range too.
        ratio = _watch(scale, value, ~learning & (value != 0.0))
    if any_lane(learning):
        _learn_range(scale, value, learning, may_centre)
    # A flag may be long in the learning, and its zeros are no news.
    calm, room = scale[_RUN] == 0.0, abs(scale[_ROOM])
    is_flag = ((scale[_LOW] == 0.0) | (scale[_HIGH] == 0.0)) & (scale[_SEEN] > _NARROW_AT)
    unknown = where(calm & is_flag, like(room, 0.0), -_LARGE)
    scale[_ROOM] = where(scale[_COUNT] < _COUNTED, unknown, where(calm, room, -room))
    return any_lane((centre != scale[_CENTRE]) | (factor != scale[_FACTOR])), ratio


@inline
def observe_zeros(scale: View, count: float) -> None:
    """Learn the zeros that sparse rows leave out, in one lane. Only the first few are news."""
    for done in range(1, int(count) + 1):
        counted, run, seen = scale[_COUNT], scale[_RUN], scale[_SEEN]
        observe(scale, 0.0, False)
        if scale[_COUNT] == counted and scale[_RUN] == run:
            if scale[_SEEN] > seen:  # the rest would only be counted
                scale[_SEEN] = minimum(scale[_SEEN] + count - done, _NARROW_AT + 1.0)
            break


@inline
def _watch(scale: View, value: Value, watched: Mask) -> Value:
    size, room = _size_of(scale, value), abs(scale[_ROOM])
    beyond = watched & (size > room)
    if not any_lane(beyond | (scale[_RUN] != 0.0)):
        return like(value, 1.0)
    # Shrinking is for good, so a burst of odd values or a code for "missing" must not bring it on.
    # A feature that had settled has to set record after record.
    known_to_grow, is_record = room == _GROWING_ROOM, size > _size_of(scale, scale[_SEEN])
    if_far = where(value != scale[_SEEN], like(size, _LONG_RUN / _FAR_RUN), 0.0)
    if_settled = where(is_record | (scale[_RUN] == 0.0), like(size, _LONG_RUN / _RECORDS), 0.0)
    weight = where(known_to_grow, where(size <= 4.0 * room, 1.0, if_far), if_settled)
    telling = beyond & (weight > 0.0)
    run = where(watched & ~beyond, 0.0, scale[_RUN] + where(telling, weight, 0.0))
    outgrown = beyond & (run >= _LONG_RUN)
    ratio = where(outgrown, maximum(1.0 / size, 1e-6), 1.0)
    scale[_FACTOR], scale[_ROOM] = scale[_FACTOR] * ratio, where(outgrown, _GROWING_ROOM, room)
    scale[_RUN], scale[_SEEN] = where(outgrown, 0.0, run), where(telling, value, scale[_SEEN])
    return ratio


@inline
def _size_of(scale: View, value: Value) -> Value:
    return abs(value - scale[_CENTRE]) * scale[_FACTOR]


@inline
def _learn_range(scale: View, value: Value, learning: Mask, may_centre: bool) -> None:
    low, high, count, run = scale[_LOW], scale[_HIGH], scale[_COUNT], scale[_RUN]
    # A repeated extreme says little of the range, unless it is the 1 of a flag.
    flag, untrusted = (value != 0.0) & ((low == 0.0) | (high == 0.0)), count < _TRUSTED
    counts = learning & (untrusted | flag | (value != low) & (value != high))
    young = learning & (scale[_SEEN] <= _NARROW_AT)
    if not any_lane(counts | young | (run != 0.0)):
        return
    # Nor is a range known while it grows.
    above, below = learning & (value > high), learning & (value < low)
    scale[_COUNT] = count + like(count, untrusted | (counts & ~above & ~below))
    scale[_LOW] = where(below | (count == 0.0), value, low)
    scale[_HIGH] = where(above | (count == 0.0), value, high)
    scale[_SEEN] += like(count, young)
    rises = above | ((value == high) & (run > 0.0) & (value != 0.0))
    falls = below | ((value == low) & (run < 0.0) & (value != 0.0))
    longer = where(rises, maximum(run, 0.0) + 1.0, where(falls, minimum(run, 0.0) - 1.0, 0.0))
    scale[_RUN] = run = where(learning & ~untrusted, longer, run)

    size = maximum(-scale[_LOW], scale[_HIGH])
    usual = (size >= _SMALL) & (size <= _LARGE_OFFSET) & (scale[_FACTOR] == 1.0)
    ends = (abs(run) >= _LONG_RUN) | (scale[_COUNT] >= _COUNTED) | (scale[_SEEN] == _NARROW_AT)
    if any_lane(learning & (ends | ~usual | (scale[_CENTRE] != 0.0))):
        _place(scale, learning, may_centre)


@inline
def _place(scale: View, learning: Mask, may_centre: bool) -> None:
    """Set the centre and the factor from the range, and fix them if it is now known."""
    low, high, count = scale[_LOW], scale[_HIGH], scale[_COUNT]
    size = maximum(-low, high)
    # A feature that takes the value 0 keeps it, so that sparse rows stay sparse.
    offset = ((low > 0.0) | (high < 0.0)) & may_centre
    large = (size > _LARGE) | (offset & (size > _LARGE_OFFSET))
    unusual = large | ((size < _SMALL) & (size > 0.0) & (count >= _TRUSTED))
    # This is judged once and early, since what has been learnt is not carried over a new centre.
    judged = offset & ~unusual & (scale[_SEEN] == _NARROW_AT) & (count >= _NARROW_AT / 2)
    narrow = judged & (high - low < _NARROW * size) & (high - low > _ROUNDING * size)
    unusual = unusual | narrow
    size = where(unusual & offset & (high > low), 0.5 * (high - low), size)
    factor = where(unusual, _REACH / maximum(size, 1e-30 if is_single(size) else 1e-100), 1.0)
    centre = where(unusual & offset, 0.5 * (low + high), 0.0)
    scale[_CENTRE] = where(learning, centre, scale[_CENTRE])
    scale[_FACTOR] = where(learning, factor, scale[_FACTOR])

    grows = learning & (abs(scale[_RUN]) >= _LONG_RUN)
    known = grows | (learning & (narrow | (count >= _COUNTED)))
    scale[_COUNT], scale[_RUN] = where(known, _COUNTED, count), where(known, 0.0, scale[_RUN])
    may_grow = known & unusual & (grows | narrow)
    scale[_ROOM] = where(may_grow, _GROWING_ROOM, where(known, _LARGE, scale[_ROOM]))


@inline
def apply(scales: View, context: View, n_features: int, x: View) -> None:
    """Write the features that a model sees, then any intercept's 1. `x` may be `context`."""
    if len(scales):
        for j in range(n_features):
            scale = scales[FIELDS * j :]
            x[j] = scaled = (context[j] - scale[_CENTRE]) * scale[_FACTOR]
            if any_lane(abs(scaled) > _LARGE):
                # A huge feature that has only ever been 0 would drown the others until its reward.
                blank = like(scaled, maximum(-scale[_LOW], scale[_HIGH])) == 0.0
                limit = where(blank & (abs(scaled) > _LARGE), _REACH, like(scaled, _LIMIT))
                x[j] = minimum(maximum(scaled, -limit), limit)
    else:
        for j in range(n_features):
            x[j] = context[j]
    if len(x) > n_features:
        x[n_features] = 1.0

"""Brings features of unusual size to the size that the prior expects.

Each feature's range is learnt from its first few telling values, then fixed, so that a later
outlier cannot move it. The state is, per feature: centre, factor, low, high, values counted.
"""

import numpy as np

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import View, any_lane, is_single, like, maximum, minimum, where

FIELDS = 5
_COUNTED = 32.0
_TRUSTED = 4.0  # fewer values than this may all be small by chance
_SMALL, _LARGE = 1 / 16, 8.0  # a feature whose largest value lies between is used as given
_LARGE_OFFSET = 4.0  # one that keeps to one side of 0 gains from centring, so counts sooner
_REACH = 1.5  # the others are mapped to this size
_LIMIT = 1e9  # keeps squares finite in float32, if the first values were no guide


def initial(n_features: int) -> np.ndarray:
    return np.tile([0.0, 1.0, 0.0, 0.0, 0.0], n_features)


def transform(scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres and factors in states along the last axis: a model sees (x − centre)·factor."""
    return scales[..., 0::FIELDS], scales[..., 1::FIELDS]


@inline
def observe(scales: View, context: View, may_centre: bool) -> bool:
    """Learn from one context. Says whether that changed how any lane scales its features."""
    changed = False
    for j in range(len(scales) // FIELDS):
        scale, value = scales[FIELDS * j :], context[j]
        low, high, count = scale[2], scale[3], scale[4]
        if not any_lane(count < _COUNTED):
            continue
        # A repeated extreme says little of the range, unless it is the 1 of a flag.
        flag = (value != 0.0) & ((low == 0.0) | (high == 0.0))
        telling = flag | (value != low) & (value != high)
        counts = (count < _TRUSTED) | ((count < _COUNTED) & telling)
        if not any_lane(counts):
            continue
        # Nor is a range known while it grows, as that of a time or of sorted rows does.
        settles = (count < _TRUSTED) | (counts & (low <= value) & (value <= high))
        scale[2] = low = where(counts & ((value < low) | (count == 0.0)), value, low)
        scale[3] = high = where(counts & ((value > high) | (count == 0.0)), value, high)
        scale[4] = count = where(settles, count + 1.0, count)
        size = maximum(-low, high)
        # A feature that takes the value 0 keeps it, so that sparse rows stay sparse.
        offset = ((low > 0.0) | (high < 0.0)) & may_centre
        large = (size > _LARGE) | (offset & (size > _LARGE_OFFSET))
        unusual = large | ((size < _SMALL) & (size > 0.0) & (count >= _TRUSTED))
        centred = unusual & offset
        centre = where(centred, 0.5 * (low + high), 0.0)
        size = where(centred & (high > low), 0.5 * (high - low), size)
        factor = where(unusual, _REACH / maximum(size, 1e-30 if is_single(size) else 1e-100), 1.0)
        changed |= any_lane((centre != scale[0]) | (factor != scale[1]))
        scale[0], scale[1] = centre, factor
    return changed


@inline
def apply(scales: View, context: View, n_features: int, x: View) -> None:
    """Write the features that a model sees, then any intercept's 1. `x` may be `context`."""
    if len(scales):
        for j in range(n_features):
            scale = scales[FIELDS * j :]
            x[j] = scaled = (context[j] - scale[0]) * scale[1]
            if any_lane(abs(scaled) > _LARGE):
                # A huge feature that has only ever been 0 would drown the others until its reward.
                blank = like(scaled, maximum(-scale[2], scale[3])) == 0.0
                limit = where(blank & (abs(scaled) > _LARGE), _REACH, like(scaled, _LIMIT))
                x[j] = minimum(maximum(scaled, -limit), limit)
    else:
        for j in range(n_features):
            x[j] = context[j]
    if len(x) > n_features:
        x[n_features] = 1.0

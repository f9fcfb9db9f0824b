"""Says when float32, which is twice as fast as float64, gives the same results.

In round n a reward moves a mean, or a weight, by about noise/n, and float32 rounds that mean by
size·6e-8. A sum of rewards fares the same. So float32 serves while rounds × size/noise stays well
below 1/6e-8, and one bound covers long episodes, large offsets and small noise.
"""

import numpy as np

_MOST_ROUNDS_TIMES_RATIO = 1e6  # rounding is then at most 6% of a step, and the noise averages it
_LEAST_GAP = 1e-2  # of the size, so that a round's regret keeps five digits
_SMALLEST, _LARGEST = 1e-6, 1e6  # the fourth power of a reward stays in float32's range

# Rewards of 0 or 1 are exact, so they count as having a fair coin's noise whatever their mean.
COIN_NOISE = 0.5
LEAST_CHANCE = 1e-4  # of the best arm: a uniform draw in float32 takes steps of 1e-7


def float32_rounds(size: float | np.ndarray, noise: float | np.ndarray) -> float:
    """The longest episode for means of this size, and rewards of this deviation about them.

    Each is one number, or one for each arm.
    """
    reach = size + 2 * np.asarray(noise)  # how large rewards get
    if not _SMALLEST <= reach.max() <= _LARGEST or np.min(noise) == 0:
        return 0.0
    return float(_MOST_ROUNDS_TIMES_RATIO * np.min(noise / reach))


def blurs_gap(gap: float, size: float) -> bool:
    """Whether float32 would blur a typical gap between the arms' means, and so the regret."""
    return bool(0 < gap < _LEAST_GAP * size or 0 < gap < _SMALLEST**2)


def blurs_contexts(rows: np.ndarray) -> bool:
    """Whether a feature is so large, small or far from 0 that float32 would blur a model of it."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    size, spread = np.maximum(-low, high), high - low
    tiny = (size > 0) & (size < 1e-9)
    return bool(np.any((size > 100) | tiny | ((spread > 0) & (spread < size / 100))))

"""One arm's weights as a correlated normal, with covariance U·D·Uᵀ.

The state is the means, the diagonal D, then the columns of the unit upper triangle U, each
without its 1. Bierman's update of these factors keeps the covariance positive at any scale.
"""

import numpy as np

from fastbandit.kernels.bandits import diagonal
from fastbandit.kernels.bandits.layout import DISCOUNT, LAMBDA
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, fma, like


def size(n_dims: int) -> int:
    return n_dims * (n_dims + 3) // 2


def prior(n_dims: int, precision: float) -> np.ndarray:
    return np.pad(diagonal.prior(n_dims, precision), (0, size(n_dims) - 2 * n_dims))


def moments(arms: np.ndarray, n_dims: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights' means and covariance factor F, with Σ = F·Fᵀ, from states in the last axis."""
    means, deviations = diagonal.moments(arms, n_dims)
    upper = np.broadcast_to(np.eye(n_dims), (*means.shape, n_dims)).copy()
    columns, rows = np.tril_indices(n_dims, -1)
    upper[..., rows, columns] = arms[..., 2 * n_dims : size(n_dims)]
    return means, upper * deviations[..., None, :]


@inline
def predict(arm: View, x: View, memo: View) -> tuple[Value, Value]:
    """The mean and variance of the score w·x. Leaves Uᵀx in `memo`, for `absorb`."""
    n_dims = len(x)
    mean = variance = like(x, 0.0)
    column = arm[2 * n_dims :]
    for j in range(n_dims):
        projected = x[j]
        mean = fma(arm[j], projected, mean)
        for i in range(j):
            projected = fma(column[i], x[i], projected)
        memo[j] = projected
        variance = fma(arm[n_dims + j] * projected, projected, variance)
        column = column[j:]
    return mean, variance


@inline
def absorb(arm: View, x: View, memo: View, slope: Value, curvature: Value) -> None:
    """Move the mean by slope·Σx, and add curvature·xxᵀ to the precision."""
    _add_precision(arm, len(x), 0, memo, curvature)
    for j in range(len(x)):
        arm[j] = fma(memo[j], slope, arm[j])


@inline
def forget(arm: View, n_dims: int, memo: View, settings: View) -> None:
    """Discount the evidence: Q ← γQ + (1 − γ)λI and Q·m ← γ·Q·m.

    Precision is given back as one observation of 0 for each weight.
    """
    discount = settings[DISCOUNT]
    restored = like(arm, (1.0 - discount) * settings[LAMBDA])
    for j in range(n_dims):
        arm[n_dims + j] = arm[n_dims + j] / discount
    for weight in range(n_dims):
        for j in range(weight):
            memo[j] = 0.0
        memo[weight] = 1.0
        for j in range(weight + 1, n_dims):
            memo[j] = arm[2 * n_dims + j * (j - 1) // 2 + weight]
        slope = -arm[weight] * restored * _add_precision(arm, n_dims, weight, memo, restored)
        for j in range(n_dims):
            arm[j] = fma(memo[j], slope, arm[j])


@inline
def _add_precision(arm: View, n_dims: int, first: int, memo: View, curvature: Value) -> Value:
    """`memo` holds Uᵀx, zero before `first`, and ends as Σx. Gives 1/(1 + curvature·xᵀΣx)."""
    growth = shrink = like(arm, 1.0)
    column = arm[2 * n_dims + first * (first - 1) // 2 :]
    for j in range(first, n_dims):
        weighted = memo[j] * curvature
        gain = memo[j] * arm[n_dims + j]
        step = -weighted * shrink
        grown = fma(weighted, gain, growth)
        shrink = 1.0 / grown
        arm[n_dims + j] = arm[n_dims + j] * (growth * shrink)
        growth = grown
        for i in range(j):
            old, partial = column[i], memo[i]
            column[i] = fma(partial, step, old)
            memo[i] = fma(old, gain, partial)
        memo[j] = gain
        column = column[j:]
    return shrink

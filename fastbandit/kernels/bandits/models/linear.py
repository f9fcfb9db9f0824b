"""What one reward says about a normal score, given normal noise of variance 1."""

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, like


@inline
def evidence(mean: Value, variance: Value, reward: Value, settings: View) -> tuple[Value, Value]:
    """The slope and curvature with which a posterior absorbs the reward."""
    return (reward - mean) / (1.0 + variance), like(mean, 1.0)

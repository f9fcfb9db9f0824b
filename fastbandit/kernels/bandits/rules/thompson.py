"""Thompson sampling: play the highest draw from the posteriors of the arms' scores."""

from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.traits import having
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, fma, maximum, sqrt
from fastbandit.kernels.random import Stream, beta_odds, normal


@having(distribution="normal", reach=lambda settings, n_arms: 1 / max(settings[0], 1e-30))
@inline
def sampled(mean: Value, variance: Value, level: float, settings: View, stream: Stream) -> Value:
    """A draw from N(mean, α·variance); the setting is α. One normal serves for all weights."""
    return fma(sqrt(variance * settings[0]), normal(stream, True), mean)


@having(distribution="beta")
@inline
def beta_draw(mean: Value, variance: Value, level: float, settings: View, stream: Stream) -> Value:
    """The odds of a draw from the counting model's Beta posterior; the settings are its prior."""
    pulls = 1.0 / variance
    failures = fma(maximum(1.0 - mean, 0.0), pulls, settings[1])
    return beta_odds(stream, fma(mean, pulls, settings[0]), failures)


THOMPSON = Rule(sampled)
BETA_THOMPSON = Rule(beta_draw)

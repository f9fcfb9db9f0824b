"""SquareCB (Foster and Rakhlin, 2020): chances inverse to the gaps in predicted reward."""

from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.traits import having
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, fma, like, where
from fastbandit.kernels.maths import exp, log, sigmoids
from fastbandit.kernels.random import Stream


@having(reads_variance=False)
@inline
def success_chance(
    mean: Value, variance: Value, level: float, settings: View, stream: Stream
) -> Value:
    return sigmoids(mean)[0]


@inline
def gap_level(clock: float, settings: View) -> float:
    """SquareCB's γ = scale·(clock + 1)^exponent, the two settings."""
    return settings[0] * exp(settings[1] * log(clock + 1.0))


@inline
def gap_chances(scores: View, best: Value, ties: Value, gamma: float, settings: View) -> bool:
    """Each arm behind the best has chance 1/(arms + γ·gap), and the best share the rest."""
    rest = like(scores, 1.0)
    for arm in range(len(scores)):
        gap = best - scores[arm]
        scores[arm] = chance = where(gap > 0.0, 1.0 / fma(gap, gamma, len(scores)), 0.0)
        rest = rest - chance
    rest = rest / ties
    for arm in range(len(scores)):
        scores[arm] = where(scores[arm] > 0.0, scores[arm], rest)
    return True


INVERSE_GAP = Rule(success_chance, gap_chances, gap_level)

"""Rules for any model that predicts a mean and a variance."""

from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.traits import having
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, fma, like, sqrt, where
from fastbandit.kernels.maths import exp, log, sigmoids
from fastbandit.kernels.random import Stream, normal

CONSTANT, DECREASING, EXPLORE_FIRST = range(3)
_EVENLY = 2.0  # in place of an ε: every arm has the same chance


@inline
def sampled(mean: Value, variance: Value, level: float, settings: View, stream: Stream) -> Value:
    """Thompson sampling; the setting is α. A score needs one normal, however many weights."""
    return fma(sqrt(variance * settings[0]), normal(stream, True), mean)


@inline
def optimistic(mean: Value, variance: Value, level: float, settings: View, stream: Stream) -> Value:
    """An upper confidence bound; the setting is α."""
    return mean + sqrt(variance * settings[0])


@having(reads_variance=False)
@inline
def greedy(mean: Value, variance: Value, level: float, settings: View, stream: Stream) -> Value:
    return mean


@inline
def indifferent(
    mean: Value, variance: Value, level: float, settings: View, stream: Stream
) -> Value:
    return like(mean, 0.0)


@inline
def epsilon_level(clock: float, settings: View) -> float:
    """This round's ε. The settings are ε, the schedule, and the rounds before it changes."""
    epsilon, schedule, early = settings[0], settings[1], settings[2]
    if schedule == CONSTANT:
        return epsilon
    if schedule == DECREASING:
        return epsilon * min(1.0, early / (clock + 1.0))
    return _EVENLY if clock < early else 0.0


@having(least_share=lambda settings: settings[0] or 0.1)
@inline
def epsilon_chances(scores: View, best: Value, ties: Value, epsilon: float, settings: View) -> bool:
    """One of the best arms is the greedy one, and all the others share ε."""
    others = len(scores) - 1
    if epsilon == _EVENLY or others == 0:
        epsilon = others / len(scores)
    explore = epsilon / max(others, 1)
    exploit = fma(ties - 1.0, explore, 1.0 - epsilon) / ties
    for arm in range(len(scores)):
        scores[arm] = where(scores[arm] == best, exploit, explore)
    return True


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


THOMPSON = Rule(sampled)
UPPER_BOUND = Rule(optimistic)
EPSILON_GREEDY = Rule(greedy, epsilon_chances, epsilon_level)
INVERSE_GAP = Rule(success_chance, gap_chances, gap_level)
UNIFORM = Rule(indifferent)

"""ε-greedy: play the highest mean, or with probability ε one of the other arms."""

from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.traits import having
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, fma, where
from fastbandit.kernels.random import Stream

CONSTANT, DECREASING, EXPLORE_FIRST = range(3)
_EVENLY = 2.0  # in place of an ε: every arm has the same chance


@having(reads_variance=False)
@inline
def greedy(mean: Value, variance: Value, level: float, settings: View, stream: Stream) -> Value:
    return mean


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


GREEDY = Rule(greedy)
EPSILON_GREEDY = Rule(greedy, epsilon_chances, epsilon_level)

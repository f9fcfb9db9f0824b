"""Rules turn each arm's predicted mean and variance into a choice."""

from collections.abc import Callable
from typing import NamedTuple

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, any_lane, fma, like, maximum, sqrt, where
from fastbandit.kernels.random import Stream, normal, uniform


@inline
def share_ties(scores: View, best: Value, ties: Value, clock: float, settings: View) -> bool:
    """The chances of a rule that always plays a highest score."""
    if any_lane(ties > 1.0):
        for arm in range(len(scores)):
            scores[arm] = where(scores[arm] == best, 1.0 / ties, 0.0)
    return False


class Rule(NamedTuple):
    """`clock` is the number of rewards received, and `settings` are the rule's own.

    score(mean, variance, clock, settings, stream)
        One arm's score.
    chances(scores, best, ties, clock, settings)
        Overwrites the scores with each arm's chance of being played, given the highest score and
        how many arms have it. Returns whether an arm without the highest score can be played.
    """

    score: Callable
    chances: Callable = share_ties


@inline
def leader(scores: View) -> tuple[Value, Value, Value]:
    """The highest score, the first arm with it, and how many have it."""
    best, first, ties = scores[0], like(scores, 0.0), like(scores, 1.0)
    for arm in range(1, len(scores)):
        score = scores[arm]
        ahead = score > best
        first = where(ahead, like(scores, arm), first)
        ties = where(ahead, 1.0, where(score == best, ties + 1.0, ties))
        best = maximum(score, best)
    return best, first, ties


@inline
def pick(rule: Rule, scores: View, clock: float, settings: View, stream: Stream) -> Value:
    """The index of the arm to play, as a float."""
    best, chosen, ties = leader(scores)
    explores = rule.chances(scores, best, ties, clock, settings)
    by_lot = (ties > 1.0) | explores
    if any_lane(by_lot):
        left = uniform(stream, by_lot)
        for arm in range(len(scores)):
            chance = scores[arm]
            chosen = where(by_lot & (left > 0.0) & (chance > 0.0), like(scores, arm), chosen)
            left = left - chance
    return chosen


@inline
def sampled_score(
    mean: Value, variance: Value, clock: float, settings: View, stream: Stream
) -> Value:
    """Thompson sampling; the setting is α. A score needs one normal, however many weights."""
    return fma(sqrt(variance * settings[0]), normal(stream, True), mean)


@inline
def mean_score(mean: Value, variance: Value, clock: float, settings: View, stream: Stream) -> Value:
    return mean


@inline
def epsilon_chances(scores: View, best: Value, ties: Value, clock: float, settings: View) -> bool:
    """One of the best arms is the greedy one, and the others share ε, the setting."""
    others = len(scores) - 1
    epsilon = settings[0] if others else 0.0
    explore = epsilon / max(others, 1)
    exploit = fma(ties - 1.0, explore, 1.0 - epsilon) / ties
    for arm in range(len(scores)):
        scores[arm] = where(scores[arm] == best, exploit, explore)
    return True


THOMPSON = Rule(sampled_score)
EPSILON_GREEDY = Rule(mean_score, epsilon_chances)

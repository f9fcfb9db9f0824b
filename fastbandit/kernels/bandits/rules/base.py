"""What a rule is, and how its scores become a choice."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from fastbandit.kernels.bandits.traits import having
from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, any_lane, floor, like, maximum, where
from fastbandit.kernels.random import Stream, uniform


@having(least_share=lambda settings: math.inf)
@inline
def always_best(scores: View, best: Value, ties: Value, level: float, settings: View) -> bool:
    return False


@inline
def rewards_received(clock: float, settings: View) -> float:
    return clock


class Rule(NamedTuple):
    """Three functions, whose `settings` are the rule's own.

    score(mean, variance, level, settings, stream)
        One arm's score.
    chances(scores, best, ties, level, settings)
        Given the highest score and how many arms have it, overwrites the scores with each arm's
        chance of being played and returns True; or returns False to play a highest score.
    level(clock, settings)
        A number for the whole round, from the number of rewards received.
    """

    score: Callable
    chances: Callable = always_best
    level: Callable = rewards_received


# The standings are the highest score so far, the first arm with it, and how many have it.
Standings: TypeAlias = tuple[Value, Value, Value]


@inline
def no_standings(scores: View) -> Standings:
    return like(scores, -math.inf), like(scores, 0.0), like(scores, 0.0)


@inline
def ranked(standings: Standings, arm: int, score: Value) -> Standings:
    best, first, ties = standings
    ahead = score > best
    ties = where(ahead, 0.0, ties) + like(score, score >= best)
    return maximum(score, best), where(ahead, like(score, arm), first), ties


@inline
def pick(
    rule: Rule, scores: View, standings: Standings, level: float, settings: View, stream: Stream
) -> Value:
    """The index of the arm to play, as a float."""
    best, chosen, ties = standings
    if rule.chances(scores, best, ties, level, settings):
        left = uniform(stream, True)
        for arm in range(len(scores)):
            chance = scores[arm]
            chosen = where((left > 0.0) & (chance > 0.0), like(scores, arm), chosen)
            left = left - chance
    elif any_lane(ties > 1.0):
        # Pass over so many of the best arms; with no tie, none.
        left = floor(uniform(stream, ties > 1.0) * ties)
        chosen = like(scores, 0.0)
        for arm in range(len(scores) - 1):
            left = left - like(scores, scores[arm] == best)
            chosen = chosen + like(scores, left >= 0.0)
    return chosen

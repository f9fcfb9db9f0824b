"""What a rule is, and how its scores become a choice."""

from collections.abc import Callable
from typing import NamedTuple

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, any_lane, like, maximum, where
from fastbandit.kernels.random import Stream, uniform


@inline
def share_ties(scores: View, best: Value, ties: Value, level: float, settings: View) -> bool:
    """The chances of a rule that always plays a highest score."""
    if any_lane(ties > 1.0):
        for arm in range(len(scores)):
            scores[arm] = where(scores[arm] == best, 1.0 / ties, 0.0)
    return False


@inline
def rewards_received(clock: float, settings: View) -> float:
    return clock


class Rule(NamedTuple):
    """Three functions, whose `settings` are the rule's own.

    score(mean, variance, level, settings, stream)
        One arm's score.
    chances(scores, best, ties, level, settings)
        Overwrites the scores with each arm's chance of being played, given the highest score and
        how many arms have it. Returns whether an arm without the highest score can be played;
        if not, and no lane has a tie, it may leave the scores alone.
    level(clock, settings)
        A number for the whole round, from the number of rewards received.
    """

    score: Callable
    chances: Callable = share_ties
    level: Callable = rewards_received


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
def pick(rule: Rule, scores: View, level: float, settings: View, stream: Stream) -> Value:
    """The index of the arm to play, as a float."""
    best, chosen, ties = leader(scores)
    explores = rule.chances(scores, best, ties, level, settings)
    by_lot = (ties > 1.0) | explores
    if any_lane(by_lot):
        left = uniform(stream, by_lot)
        for arm in range(len(scores)):
            chance = scores[arm]
            chosen = where(by_lot & (left > 0.0) & (chance > 0.0), like(scores, arm), chosen)
            left = left - chance
    return chosen

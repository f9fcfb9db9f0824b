"""Policies play a tape, and their choices are tallied.

Every array is blocks × items × lanes. The items are, round after round:

tape    the context, a random number (the luck), and the best arm's mean reward
means   each arm's mean reward, `step` items on from the last round's: 0 if they never change
played  the arm, its regret, and its reward

A kernel takes `width` episodes at a time from blocks of `block` lanes: on a CPU a whole block, on
a GPU one episode for each thread.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbandit.kernels.bandits.layout import open_agent
from fastbandit.kernels.bandits.models import units
from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.step import Model, choose, of_arm
from fastbandit.kernels.bandits.traits import traits_of
from fastbandit.kernels.jit import inline, specialised
from fastbandit.kernels.lanes import flat, lanes_of, like, total, where

REGRET, REWARD, LATE_BEST = range(3)
# A reward is 1 if the luck is below the mean; the mean plus the luck; or listed after the means.
BY_CHANCE, WITH_NOISE, LISTED = range(3)
_LANE_NUMBERS = np.arange(64.0)


class Survey(NamedTuple):
    """How arms are predicted for a choice, which may skip what neither rule nor model reads."""

    predict: Callable
    keep: bool  # store the predictions
    suffices: bool  # the model can then learn without predicting again

    @classmethod
    def of(cls, model: Model, rule: Rule) -> "Survey":
        mean_alone, evidence = traits_of(model.predict).mean_alone, traits_of(model.evidence)
        if mean_alone and not traits_of(rule.score).reads_variance:
            return cls(mean_alone, False, False)
        return cls(model.predict, evidence.reads_mean or evidence.reads_variance, True)


@functools.cache
def player(
    model: Model,
    rule: Rule,
    learn_batch: Callable,
    width: int,
    own_block: int,
    block: int,
) -> Callable:
    """The kernel for a policy whose own arrays have `own_block` lanes.

    Episodes take turns at one block of `work`, unless a block is shared among threads.
    """
    predict, evidence, absorb, forget, rescale, observe = model
    score, chances, level = rule
    look, keep, suffices = survey = Survey.of(model, rule)

    def play(
        start: int,
        stop: int,
        settings: np.ndarray,
        state: np.ndarray,
        work: np.ndarray,
        words: np.ndarray,
        pending: np.ndarray,
        tape: np.ndarray,
        all_means: np.ndarray,
        played: np.ndarray,
        n_features: int,
        step: int,
        payout: int,
        first_round: int,
        n_rounds: int,
        n_skipped: int,
    ) -> None:
        """Play episodes `start` to `stop`, from so many rounds into the tape.

        `pending` holds a batch of feedback as it gathers.
        """
        model = Model(predict, evidence, absorb, forget, rescale, observe)
        rule = Rule(score, chances, level)
        for episode in range(start, stop, width):
            agent = open_agent(
                flat(settings, 1),
                lanes_of(state, episode, width, own_block),
                lanes_of(work, episode if width < own_block else 0, width, own_block),
            )
            stream = (lanes_of(words, episode, width, own_block), like(agent.x, 0.0))
            rows = lanes_of(pending, episode, width, own_block)
            world = lanes_of(tape, episode, width, block)[n_skipped * (n_features + 2) :]
            means = lanes_of(all_means, episode, width, block)[n_skipped * step :]
            choices = lanes_of(played, episode, width, block)[n_skipped * 3 :]
            n_arms, n_dims = agent.n_arms, len(agent.x)
            batch_size = len(rows) // (n_dims + 2)
            waiting = first_round % batch_size
            for turn in range(n_rounds):
                row = rows[waiting * (n_dims + 2) :]
                for j in range(agent.n_features):
                    row[j] = world[j]
                units.apply(agent.scales, row, agent.n_features, agent.x)
                clock = float(first_round + turn - waiting)
                row[n_dims] = chosen = choose(rule, agent, n_arms, clock, stream, look, keep)
                arm, luck = like(world, chosen), world[n_features]
                mean = of_arm(means, n_arms, arm)
                if payout == LISTED:
                    reward = of_arm(means[n_arms:], n_arms, arm)
                else:
                    reward = like(luck, luck < mean) if payout == BY_CHANCE else mean + luck
                choices[0], choices[1] = arm, world[n_features + 1] - mean
                choices[2] = row[n_dims + 1] = reward
                waiting += 1
                if waiting == batch_size:
                    learn_batch(model, agent, rows, batch_size, suffices and batch_size == 1)
                    waiting = 0
                world, means, choices = world[n_features + 2 :], means[step:], choices[3:]

    return specialised(play, *model, *rule, learn_batch, *survey, width, own_block, block)


@functools.cache
def tallier(width: int, block: int) -> Callable:
    """The kernel that adds up what any policy's choices earned."""

    def tally(
        start: int,
        stop: int,
        played: np.ndarray,
        totals: np.ndarray,
        curves: np.ndarray,
        marks: np.ndarray,
        first_round: int,
        n_rounds: int,
        late_round: int,
    ) -> None:
        """Add to `totals`, and note the regret in `curves` after each round in `marks`."""
        for episode in range(start, stop, width):
            choices = lanes_of(played, episode, width, block)
            sums = lanes_of(totals, episode, width, block)
            curve = lanes_of(curves, episode, width, block)
            regret, earned, late_best = sums[REGRET], sums[REWARD], sums[LATE_BEST]
            mark = 0
            for turn in range(n_rounds):
                gap = choices[3 * turn + 1]
                regret += like(sums, gap)
                earned += like(sums, choices[3 * turn + 2])
                if first_round + turn >= late_round:
                    late_best += like(sums, gap == 0.0)
                if first_round + turn + 1 == marks[mark]:
                    curve[mark] = regret
                    mark += 1
            sums[REGRET], sums[REWARD], sums[LATE_BEST] = regret, earned, late_best

    return specialised(tally, width, block)


@functools.cache
def summariser(block: int) -> Callable:
    """The kernel that reduces the episodes' regret curves to one."""

    def summarise(
        curves: np.ndarray, count: int, moments: np.ndarray, start: int, stop: int
    ) -> None:
        """Write the mean, and the squared deviations from it, of marks `start` to `stop`."""
        lane = flat(_LANE_NUMBERS, block)[0]
        for mark in range(stop - start):
            # Sums about one episode's value lose nothing when all episodes are alike.
            pivot = curves[0, mark, 0]
            deviations = squares = like(lane, 0.0)
            for episode in range(0, count, block):
                regret = lanes_of(curves, episode, block, block)[mark]
                deviation = where(lane < count - episode, regret - pivot, 0.0)
                deviations += deviation
                squares += deviation * deviation
            write_moments(moments, start + mark, count, pivot, total(deviations), total(squares))

    return specialised(summarise, block)


@inline
def write_moments(
    moments: np.ndarray, mark: int, count: int, pivot: float, deviations: float, squares: float
) -> None:
    """Turn sums about `pivot` into the mean, and the sum of squares about it."""
    shift = deviations / count
    moments[0, mark] = pivot + shift
    moments[1, mark] = max(squares - count * shift * shift, 0.0)

"""A policy plays a tape: each round it chooses, pulls an arm and learns."""

import functools
from collections.abc import Callable

import numpy as np

from fastbandit.kernels.bandits.layout import open_agent, row_at, row_size, set_outcome
from fastbandit.kernels.bandits.models import units
from fastbandit.kernels.bandits.models.base import Model
from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.step import choose
from fastbandit.kernels.bandits.study import tape
from fastbandit.kernels.bandits.traits import traits_of
from fastbandit.kernels.jit import specialised
from fastbandit.kernels.lanes import flat, lanes_of, like, maximum


def _prediction_for(model: Model, rule: Rule) -> tuple[Callable, bool, bool]:
    """How to predict the arms for a choice, skipping what neither the rule nor the model reads.

    Gives the step; whether to store its results; and whether the model can then learn from them.
    """
    mean_alone, evidence = traits_of(model.predict).mean_alone, traits_of(model.evidence)
    if mean_alone and not traits_of(rule.score).reads_variance:
        return mean_alone, False, False
    return model.predict, evidence.reads_mean or evidence.reads_variance, True


@functools.cache
def player(
    model: Model,
    rule: Rule,
    learn: Callable,
    checked: bool,
    width: int,
    own_block: int,
    block: int,
) -> Callable:
    """The kernel for a policy whose own arrays have `own_block` lanes.

    Episodes take turns at one block of `work`, unless a block is shared among threads.
    """
    predict, evidence, absorb, forget, note_reward, renew, shift_prior = model
    score, chances, level = rule
    predict_arm, keep, reusable = prediction = _prediction_for(model, rule)

    def play(
        start: int,
        stop: int,
        settings: np.ndarray,
        state: np.ndarray,
        work: np.ndarray,
        words: np.ndarray,
        pending: np.ndarray,
        all_rounds: np.ndarray,
        all_means: np.ndarray,
        all_choices: np.ndarray,
        tape_format: tape.Format,
        first_round: int,
        n_rounds: int,
        n_skipped: int,
    ) -> None:
        """Play `n_rounds` from `first_round` on, which lies `n_skipped` rounds into the tape.

        It overwrites `all_choices`, and updates `state` and the random streams in `words`.
        `pending` holds a batch of feedback as it gathers.
        """
        model = Model(predict, evidence, absorb, forget, note_reward, renew, shift_prior)
        rule = Rule(score, chances, level)
        for episode in range(start, stop, width):
            agent = open_agent(
                flat(settings, 1),
                lanes_of(state, episode, width, own_block),
                lanes_of(work, episode if width < own_block else 0, width, own_block),
            )
            stream = (lanes_of(words, episode, width, own_block), like(agent.x, 0.0))
            rows = lanes_of(pending, episode, width, own_block)
            world, means, choices = tape.skip(
                lanes_of(all_rounds, episode, width, block),
                lanes_of(all_means, episode, width, block),
                lanes_of(all_choices, episode, width, block),
                tape_format,
                n_skipped,
            )
            n_arms, n_dims = agent.n_arms, len(agent.x)
            batch_size = len(rows) // row_size(n_dims)
            waiting = first_round % batch_size
            for turn in range(n_rounds):
                row = row_at(rows, waiting, n_dims)
                for j in range(agent.n_features):
                    row[j] = world[j]
                units.standardise(agent.units, row, agent.n_features, agent.x)
                clock = float(first_round + turn - waiting)
                arm = choose(rule, agent, n_arms, clock, stream, checked, predict_arm, keep)
                if checked:
                    agent.fault[0], arm = maximum(agent.fault[0], -arm), maximum(arm, 0.0)
                reward = tape.pull(world, means, choices, tape_format, n_arms, arm)
                set_outcome(row, n_dims, arm, reward)
                waiting += 1
                if waiting == batch_size:
                    learn(model, agent, rows, batch_size, clock, reusable and batch_size == 1)
                    waiting = 0
                world, means, choices = tape.skip(world, means, choices, tape_format, 1)

    return specialised(play, *model, *rule, learn, checked, *prediction, width, own_block, block)

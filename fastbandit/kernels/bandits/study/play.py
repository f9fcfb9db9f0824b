"""A policy plays a tape: each round it chooses, pulls an arm and learns."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbandit.kernels.bandits.layout import open_agent
from fastbandit.kernels.bandits.models import units
from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.step import Model, choose
from fastbandit.kernels.bandits.study import tape
from fastbandit.kernels.bandits.traits import traits_of
from fastbandit.kernels.jit import specialised
from fastbandit.kernels.lanes import flat, lanes_of, like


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
            world, means, choices = tape.skip(
                lanes_of(all_rounds, episode, width, block),
                lanes_of(all_means, episode, width, block),
                lanes_of(all_choices, episode, width, block),
                tape_format,
                n_skipped,
            )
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
                row[n_dims + 1] = tape.pull(world, means, choices, tape_format, n_arms, chosen)
                waiting += 1
                if waiting == batch_size:
                    learn_batch(model, agent, rows, batch_size, suffices and batch_size == 1)
                    waiting = 0
                world, means, choices = tape.skip(world, means, choices, tape_format, 1)

    return specialised(play, *model, *rule, learn_batch, *survey, width, own_block, block)

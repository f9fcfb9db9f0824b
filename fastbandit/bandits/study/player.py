"""One policy's arrays for a range of episodes."""

import dataclasses
from typing import NamedTuple

import numpy as np

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.devices.cpu import Buffer
from fastbandit.bandits.devices.episodes import EpisodeRange, Purpose
from fastbandit.bandits.study.external import ExternalPlayer, ExternalPolicy
from fastbandit.bandits.study.spec import StudySpec
from fastbandit.bandits.worlds.tape import Tape
from fastbandit.kernels.bandits.study import play


class Player:
    def __init__(self, blueprint: Blueprint, spec: StudySpec, episodes: EpisodeRange) -> None:
        self.blueprint, learner = blueprint, blueprint.learner(spec.batch_size)
        own, device = episodes, episodes.device
        if learner.one_lane or blueprint.needs_double:
            width = 1 if learner.one_lane and not device.threaded else episodes.width
            own = dataclasses.replace(episodes, width=width, dtype=np.float64)
        self._own = own
        steps = (blueprint.model, blueprint.rule, learner.step)
        self._kernel = own.kernel(lambda *sizes: play.player(*steps, *sizes, episodes.width))
        self._state = own.repeated(blueprint.start(np.zeros(blueprint.state_size)))
        at_once = own if device.threaded else dataclasses.replace(own, count=1)
        self._arrays = (
            device.put(blueprint.settings()),
            self._state,
            at_once.zeros(learner.work_size),
            own.streams(Purpose.POLICY),
            own.zeros(spec.batch_size * (blueprint.n_dims + 2)),
        )

    def play(
        self, tape: Tape, played: Buffer, first_round: int, n_rounds: int, n_skipped: int = 0
    ) -> None:
        """Write each episode's arm, regret and reward in these rounds into `played`.

        The tape and `played` start `n_skipped` rounds before `first_round`.
        """
        sizes = (tape.n_features, tape.step, tape.payout, first_round, n_rounds, n_skipped)
        self._kernel(*self._arrays, tape.rounds, tape.means, played, *sizes)

    def first_state(self) -> np.ndarray:
        return self._own.device.get(self._state)[0, :, 0]


class Demands(NamedTuple):
    """What one episode of a policy takes."""

    one_lane: bool
    cost: float  # rough operations per round
    n_bytes: int  # at most
    n_read: int  # the numbers of state that each round reads


def new_player(spec: StudySpec, name: str, episodes: EpisodeRange) -> Player | ExternalPlayer:
    policy, env = spec.policies[name], spec.env
    if isinstance(policy, ExternalPolicy):
        return ExternalPlayer(policy, spec.batch_size, episodes)
    return Player(policy.blueprint(env.n_arms, env.n_features), spec, episodes)


def demands(spec: StudySpec, name: str) -> Demands:
    policy, env = spec.policies[name], spec.env
    if isinstance(policy, ExternalPolicy):
        return Demands(True, 1e6, 2**20, 0)  # a guess, on the slow side
    blueprint = policy.blueprint(env.n_arms, env.n_features)
    learner = blueprint.learner(spec.batch_size)
    pending = spec.batch_size * (blueprint.n_dims + 2)
    n_numbers = blueprint.state_size + learner.work_size + pending + 4
    n_read = env.n_arms * blueprint.form.size(blueprint.n_dims)
    return Demands(learner.one_lane, learner.cost, 8 * n_numbers, n_read)

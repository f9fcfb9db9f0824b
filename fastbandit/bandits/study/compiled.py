"""Plays a policy whose model and rule are compiled."""

import dataclasses
import functools

import numpy as np

from fastbandit.bandits import faults
from fastbandit.bandits.devices.episodes import EpisodeRange, Purpose
from fastbandit.bandits.policies.base import Policy
from fastbandit.bandits.study.posteriors import Posteriors
from fastbandit.bandits.study.spec import StudySpec
from fastbandit.bandits.worlds.base import Environment
from fastbandit.bandits.worlds.tape import Tape
from fastbandit.kernels.bandits.layout import FAULT_SIZE
from fastbandit.kernels.bandits.study import play


class CompiledPolicy:
    """A `PreparedPolicy`. This file holds all that a study knows of a blueprint."""

    compiled = True

    def __init__(self, policy: Policy, spec: StudySpec) -> None:
        _require_fit(policy, spec.env)
        self._sizes, self._batch_size = (spec.env.n_arms, spec.env.n_features), spec.batch_size
        self.policy, self.n_rounds = policy._unused(), spec.rounds
        self._build()

    def _build(self) -> None:
        self.blueprint = blueprint = self.policy.blueprint(*self._sizes)
        self.learner = learner = blueprint.learner(self._batch_size)
        self.one_lane, self.cost = learner.one_lane, blueprint.cost(self._batch_size)
        self.needs_double = learner.one_lane or blueprint.needs_double
        self.feedback_size = self._batch_size * blueprint.row_size
        self.work_size = blueprint.work_size(learner, self._batch_size)
        self.n_numbers = blueprint.state_size + self.work_size + self.feedback_size + 4
        self.n_read = blueprint.n_arms * blueprint.model_size

    def start(self, episodes: EpisodeRange) -> "CompiledPlayer":
        return CompiledPlayer(self, episodes)

    def posteriors(self, rounds: np.ndarray, snapshots: np.ndarray) -> Posteriors:
        return Posteriors(self.blueprint, rounds, snapshots)

    # A blueprint holds compiled functions, so another process builds its own.

    def __getstate__(self) -> tuple:
        return self.policy, self.n_rounds, self._sizes, self._batch_size

    def __setstate__(self, state: tuple) -> None:
        self.policy, self.n_rounds, self._sizes, self._batch_size = state
        self._build()


class CompiledPlayer:
    """A `Player`: the kernel, and its arrays for a range of episodes."""

    def __init__(self, prepared: CompiledPolicy, episodes: EpisodeRange) -> None:
        blueprint, learner, device = prepared.blueprint, prepared.learner, episodes.device
        self._blueprint, self._device = blueprint, device
        # The policy's own arrays may be narrower, and more precise, than the tape.
        own = dataclasses.replace(
            episodes,
            width=1 if prepared.one_lane and not device.threaded else episodes.width,
            dtype=np.float64 if prepared.needs_double else episodes.dtype,
        )
        steps = (blueprint.model, blueprint.rule, learner.learn, blueprint.checked)
        self._kernel = own.kernel(lambda *sizes: play.player(*steps, *sizes, episodes.width))
        self._own, self._may_fail = own, blueprint.checked or learner.one_lane
        self._n_rounds = prepared.n_rounds
        self._state = own.repeated(blueprint.start(np.zeros(blueprint.state_size)))
        at_once = own if device.threaded else dataclasses.replace(own, count=1)
        self._arrays = (
            device.put(blueprint.settings()),
            self._state,
            at_once.zeros(prepared.work_size),
            own.streams(Purpose.POLICY),
            own.zeros(prepared.feedback_size),
        )

    def play(self, tape: Tape, rounds: range) -> None:
        when = rounds.start, len(rounds), rounds.start - tape.window.start
        self._kernel(*self._arrays, tape.rounds, tape.means, tape.choices, tape.format, *when)
        # Reading a GPU's memory is slow, so there faults are looked for only at the end.
        if self._may_fail and (rounds.stop == self._n_rounds or not self._device.threaded):
            faults.report(self._own.columns(self._device.get(self._state)[:, :FAULT_SIZE]).max())

    def snapshot(self) -> np.ndarray:
        return self._device.get(self._state)[0, :, 0][self._posterior_places]

    @functools.cached_property
    def _posterior_places(self) -> np.ndarray:
        return self._blueprint.posterior_places()


def _require_fit(policy: Policy, env: Environment) -> None:
    if policy.arms is not None and len(policy.arms) != env.n_arms:
        raise ValueError(f"the policy has {len(policy.arms)} arms and {env!r} has {env.n_arms}")
    (low, high), (lowest, highest) = env.reward_range, policy.reward_range
    if low < lowest or high > highest:
        raise ValueError(
            f"{type(policy).__name__} needs rewards from {lowest:g} to {highest:g}, "
            f"but those of {env!r} run from {low:g} to {high:g}"
        )

"""One policy's arrays for a cohort of episodes."""

import dataclasses

import numpy as np

from fastbandit.bandits.cohort import Cohort, Purpose, aligned_zeros
from fastbandit.bandits.design import Design
from fastbandit.kernels.bandits import play


class Player:
    def __init__(self, design: Design, name: str, cohort: Cohort) -> None:
        self.blueprint = blueprint = design.blueprint(name)
        learner = design.learner(name)
        own = cohort
        if learner.one_lane or blueprint.needs_double:
            width = 1 if learner.one_lane else cohort.width
            own = dataclasses.replace(cohort, width=width, dtype=np.float64)
        self._own, self._n_features = own, design.env.n_features
        self._kernel = play.player(
            blueprint.model, blueprint.rule, learner.step, own.width, cohort.width
        )
        self._state = own.blocked(blueprint.initial_state())
        self._arrays = (
            blueprint.settings(),
            self._state,
            aligned_zeros((1, learner.work_size, own.width), own.dtype),
            own.streams(Purpose.POLICY),
            own.zeros(design.batch_size * (blueprint.n_dims + 2)),
        )

    def play(self, tape: np.ndarray, played: np.ndarray, first_round: int, n_rounds: int) -> None:
        """Write the arm that each episode chooses in each round of the tape into `played`."""
        turn = (self._n_features, first_round, n_rounds)
        self._kernel(0, self._own.count, *self._arrays, tape, played, *turn)

    def states(self) -> np.ndarray:
        """A copy of each episode's state, a row an episode."""
        return self._own.columns(self._state).T.astype(np.float64)


def bytes_per_episode(design: Design, name: str) -> int:
    """An upper bound on the memory that a `Player` takes."""
    blueprint = design.blueprint(name)
    pending = design.batch_size * (blueprint.n_dims + 2)
    return 8 * (blueprint.state_size + design.learner(name).work_size + pending + 4)

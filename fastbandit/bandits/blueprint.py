"""What the kernels need to know to run a policy on a problem of a given size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastbandit.bandits.user_code import compiled_step
from fastbandit.checks import finite_array
from fastbandit.kernels.bandits import layout, step
from fastbandit.kernels.bandits.learners import buffered, joint
from fastbandit.kernels.bandits.models import units
from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.traits import traits_of


class Form(NamedTuple):
    """How an arm's state is stored. Each function takes the number of weights, `n_dims`.

    `prior(n_dims, lambda_)` gives `size(n_dims)` numbers. `moments(arms, n_dims)` reads the
    weights' means and a factor of their covariance from states in the last axis.
    `is_sound(arms, n_dims)` says whether such states, read from a file, are possible.
    """

    size: Callable[[int], int]
    prior: Callable[[int, float], np.ndarray]
    moments: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]
    memo_size: Callable[[int], int] = lambda n_dims: 0
    is_sound: Callable[[np.ndarray, int], bool] = lambda arms, n_dims: True


class Learner(NamedTuple):
    """A way to learn batches of feedback."""

    step: Callable
    one_lane: bool  # it runs only on one lane of float64
    work_size: int
    cost: float  # rough operations per round, choosing included


@dataclass(frozen=True)
class Blueprint:
    model: step.Model
    form: Form
    rule: Rule
    rule_settings: tuple[float, ...]
    n_arms: int
    n_features: int = 0
    fit_intercept: bool = False
    lambda_: float = 1.0
    discount: float = 1.0
    logistic: bool = False  # a batch is one joint fit, not its rows in turn
    adaptive: bool = False  # rescale unusual features, and match moments
    buffer_size: int = 0

    def __post_init__(self) -> None:
        model = step.Model(*map(compiled_step, self.model))
        observe = step.observe if self.adaptive else step.unobserved
        object.__setattr__(self, "model", model._replace(observe=observe))
        object.__setattr__(self, "rule", Rule(*map(compiled_step, self.rule)))
        settings = finite_array("the rule's settings", self.rule_settings, 1)
        object.__setattr__(self, "rule_settings", tuple(settings.tolist()))

    @property
    def n_dims(self) -> int:
        return self.n_features + self.fit_intercept

    @property
    def scales_size(self) -> int:
        return units.FIELDS * self.n_features if self.adaptive else 0

    @property
    def shared_size(self) -> int:
        return self._extra_sizes(1)[0]

    @property
    def arm_size(self) -> int:
        return self.form.size(self.n_dims) + self._extra_sizes(1)[1]

    @property
    def state_size(self) -> int:
        return self.scales_size + self.shared_size + self.n_arms * self.arm_size

    @property
    def needs_double(self) -> bool:
        """Whether float32's rounding could show in this policy's results."""
        extreme = any(0 < abs(value) < 1e-20 or abs(value) > 1e15 for value in self.rule_settings)
        # A choice subtracts each arm's chance from a number near 1.
        extreme |= traits_of(self.rule.chances).least_share(self.rule_settings) < 1e-5 * self.n_arms
        return extreme or not 1e-3 <= self.lambda_ <= 1e6 or 0.9999 < self.discount < 1

    def settings(self) -> np.ndarray:
        settings = np.zeros(layout.RULE_SETTINGS + len(self.rule_settings))
        settings[layout.N_ARMS] = self.n_arms
        settings[layout.N_FEATURES] = self.n_features
        settings[layout.N_DIMS] = self.n_dims
        settings[layout.SCALES_SIZE] = self.scales_size
        settings[layout.SHARED_SIZE] = self.shared_size
        settings[layout.ARM_SIZE] = self.arm_size
        settings[layout.MEMO_SIZE] = self.form.memo_size(self.n_dims)
        settings[layout.LAMBDA] = self.lambda_
        settings[layout.DISCOUNT] = self.discount
        settings[layout.MATCH_MOMENTS] = self.adaptive
        settings[layout.BUFFER_SIZE] = self.buffer_size
        settings[layout.RULE_SETTINGS :] = self.rule_settings
        return settings

    def has_structure_of(self, other: "Blueprint") -> bool:
        """Whether the two can share a state and kernels: at most the rule's settings differ."""
        own, others, end = self.settings(), other.settings(), layout.RULE_SETTINGS
        same_sizes = len(own) == len(others) and np.array_equal(own[:end], others[:end])
        return same_sizes and (self.model, self.rule) == (other.model, other.rule)

    def runs_as(self, other: "Blueprint") -> bool:
        return self.has_structure_of(other) and self.rule_settings == other.rule_settings

    def start(self, state: np.ndarray) -> np.ndarray:
        """Turn `state_size` zeros into the state before any reward."""
        if self.adaptive:
            state[: self.scales_size] = units.initial(self.n_features)
        prior = self.form.prior(self.n_dims, self.lambda_)
        self.arm_states(state)[:, : len(prior)] = prior
        return state

    def shared_state(self, state: np.ndarray) -> np.ndarray:
        return state[self.scales_size :][: self.shared_size]

    def arm_states(self, states: np.ndarray) -> np.ndarray:
        """A view of states in the last axis, as … × arms × one arm's state."""
        arms = states[..., self.scales_size + self.shared_size :]
        return arms.reshape(*arms.shape[:-1], self.n_arms, self.arm_size)

    def posterior_places(self) -> np.ndarray:
        """Where the state of this policy without its buffer lies in that with it."""
        starts = self.scales_size + self.shared_size + self.arm_size * np.arange(self.n_arms)
        arms = starts[:, None] + np.arange(self.form.size(self.n_dims))
        return np.append(np.arange(self.scales_size), arms)

    def learner(self, n_rows: int) -> Learner:
        """How to learn batches of `n_rows` rewards."""
        size, memo_size = self.form.size(self.n_dims), self.form.memo_size(self.n_dims)
        scratch_size = self._extra_sizes(n_rows)[2]
        work_size = layout.work_size(self.n_arms, self.n_dims, memo_size, scratch_size)
        passes = 3 + (max(memo_size, 1) if self.discount < 1 else 0)
        cost = 100.0 + self.n_arms * (passes * size + 60)
        if not self._fits(n_rows):
            return Learner(step.learn_in_turn, False, work_size, cost)
        if self.buffer_size:
            cost += buffered.cost(*self._problem(n_rows))
            return Learner(buffered.learner(self.n_dims), True, work_size, cost)
        return Learner(
            joint.learn_jointly, True, work_size, cost + joint.cost(*self._problem(n_rows))
        )

    def _fits(self, n_rows: int) -> bool:
        return self.logistic and (self.buffer_size > 0 or n_rows > 1)

    def _problem(self, n_rows: int) -> tuple[int, int, bool, int, int]:
        is_full = self.form.memo_size(self.n_dims) > 0
        return self.n_arms, self.n_dims, is_full, self.buffer_size, n_rows

    def _extra_sizes(self, n_rows: int) -> tuple[int, int, int]:
        if not self._fits(n_rows):
            return 0, 0, 0
        return (buffered if self.buffer_size else joint).extra_sizes(*self._problem(n_rows))

"""Policies that ignore any context, and count each arm's rewards."""

import numpy as np

from fastbandit.bandits.blueprint import Blueprint, Form
from fastbandit.bandits.limits import MAX_ROUNDS
from fastbandit.bandits.policies.base import Arms, Policy
from fastbandit.bandits.policies.epsilon import EpsilonRule
from fastbandit.checks import finite_array, real_number, whole_number
from fastbandit.kernels.bandits.models import counts
from fastbandit.kernels.bandits.rules import count_rules, general
from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.step import Model

COUNTS = Form(counts.size, counts.prior, counts.moments, is_sound=counts.is_sound)


class CountPolicy(Policy):
    """The counting model, for a subclass to give a rule. Its variance is 1/pulls."""

    model = Model(counts.predict, counts.evidence, counts.absorb, counts.forget)

    def __init__(
        self, arms: Arms = None, *, discount: float = 1.0, seed: int | None = None
    ) -> None:
        super().__init__(arms, seed)
        self.discount = real_number("discount", discount, 1e-3, 1)

    def blueprint(self, n_arms: int, n_features: int) -> Blueprint:
        return Blueprint(self.model, COUNTS, *self.rule(), n_arms, discount=self.discount)


class BetaTS(CountPolicy):
    """Thompson sampling from a Beta posterior, whose `prior` counts successes and failures."""

    reward_range = (0.0, 1.0)

    def __init__(
        self,
        arms: Arms = None,
        *,
        prior: tuple[float, float] = (1.0, 1.0),
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, discount=discount, seed=seed)
        pair = finite_array("prior", prior, 1)
        if len(pair) != 2:
            raise ValueError(f"prior must be two counts, successes and failures, got {prior!r}")
        self.prior = tuple(real_number("a count in prior", float(one), 0.25, 1e12) for one in pair)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        return count_rules.BETA_THOMPSON, self.prior

    def mean_rewards(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return (means / variances + self.prior[0]) / (1 / variances + sum(self.prior))


class _BoundPolicy(CountPolicy):
    bound: Rule

    def __init__(
        self,
        arms: Arms = None,
        *,
        alpha: float = 1.0,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, discount=discount, seed=seed)
        self.alpha = real_number("alpha", alpha, 0, 1e30)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        horizon = 1 / (1 - self.discount) if self.discount < 1 else MAX_ROUNDS
        return self.bound, (self.alpha, horizon)


class UCB1(_BoundPolicy):
    """Play each arm once, then the highest mean + √(2·`alpha`·ln t / pulls)."""

    bound = count_rules.UCB1
    model = CountPolicy.model._replace(predict=counts.predict_deviation)


class KLUCB(_BoundPolicy):
    """Play each arm once, then the highest q with pulls·KL(mean, q) ≤ `alpha`·ln t."""

    bound = count_rules.KL_UCB
    reward_range = (0.0, 1.0)


class EGreedy(EpsilonRule, CountPolicy):
    """Play the highest mean reward, or with probability `epsilon` one of the other arms.

    `schedule` is "constant"; "decreasing", where ε falls as 1/t after `explore_rounds`; or
    "explore_first", which plays at random for `explore_rounds` and never after.
    """

    def __init__(
        self,
        arms: Arms = None,
        *,
        epsilon: float = 0.1,
        schedule: str = "constant",
        explore_rounds: int = 100,
        discount: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, discount=discount, seed=seed)
        self._set_epsilon(epsilon, schedule, explore_rounds)


class ExploreThenCommit(CountPolicy):
    """Play each arm `pulls` times, then for ever the one that paid most in those."""

    model = CountPolicy.model._replace(evidence=counts.early_evidence)

    def __init__(self, arms: Arms = None, *, pulls: int = 100, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)
        self.pulls = whole_number("pulls", pulls, 1, MAX_ROUNDS)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        return count_rules.EXPLORE_THEN_COMMIT, (self.pulls,)


class Uniform(CountPolicy):
    """Play any arm with the same chance."""

    def __init__(self, arms: Arms = None, *, seed: int | None = None) -> None:
        super().__init__(arms, seed=seed)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        return general.UNIFORM, ()

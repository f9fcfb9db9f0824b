"""Policies on a Bayesian logistic regression for each arm."""

import numpy as np

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.limits import MAX_BUFFER
from fastbandit.bandits.policies.base import Arms
from fastbandit.bandits.policies.epsilon import EpsilonRule
from fastbandit.bandits.policies.gaussian import GaussianPolicy
from fastbandit.checks import one_of, real_number, whole_number
from fastbandit.kernels.bandits.models import logistic
from fastbandit.kernels.bandits.rules import general
from fastbandit.kernels.bandits.rules.base import Rule


class LogisticPolicy(GaussianPolicy):
    """The logistic model, for a subclass to give a rule. Its scores are log odds."""

    reward_range = (0.0, 1.0)

    def __init__(
        self,
        arms: Arms = None,
        lambda_: float = 1.0,
        covariance: str = "auto",
        approximation: str = "auto",
        buffer_size: int | None = None,
        discount: float = 1.0,
        fit_intercept: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, lambda_, covariance, discount, fit_intercept, seed)
        self.approximation = one_of("approximation", approximation, ("auto", "laplace"))
        self.buffer_size = (
            None if buffer_size is None else whole_number("buffer_size", buffer_size, 1, MAX_BUFFER)
        )

    def blueprint(self, n_arms: int, n_features: int) -> Blueprint:
        return self._blueprint(
            n_arms,
            n_features,
            logistic.evidence,
            logistic=True,
            adaptive=self.approximation == "auto",
            buffer_size=self.buffer_size or 0,
        )

    def mean_rewards(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-np.maximum(means, -700.0)))


class ThompsonSamplingLR(LogisticPolicy):
    """Draw each arm's weights from its posterior, and play the highest score.

    Parameters
    ----------
    arms : a count or a list of labels. A study takes them from its environment.
    lambda_ : the prior's precision for each weight.
    alpha : multiplies the variance of the draws; smaller explores less.
    covariance : "full", "diagonal", or "auto" for full unless features are sparse or too many.
    approximation : "laplace" is the published update; "auto" learns at any scale of features.
    buffer_size : fit only this many latest rewards, of all arms together. None learns them all.
    discount : each round keeps this share of the evidence.
    fit_intercept : give each arm a weight on a constant 1.
    seed : for live choices. A study has its own.
    """

    def __init__(
        self,
        arms: Arms = None,
        *,
        lambda_: float = 1.0,
        alpha: float = 0.25,
        covariance: str = "auto",
        approximation: str = "auto",
        buffer_size: int | None = None,
        discount: float = 1.0,
        fit_intercept: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            arms, lambda_, covariance, approximation, buffer_size, discount, fit_intercept, seed
        )
        self.alpha = real_number("alpha", alpha, 0, 1e30)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        return general.THOMPSON, (self.alpha,)


class EGreedyLR(EpsilonRule, LogisticPolicy):
    """Play the highest mean score, or with probability `epsilon` one of the other arms.

    `schedule` and `explore_rounds` are as in `EGreedy`, the others as in `ThompsonSamplingLR`.
    """

    def __init__(
        self,
        arms: Arms = None,
        *,
        lambda_: float = 1.0,
        epsilon: float = 0.1,
        schedule: str = "constant",
        explore_rounds: int = 100,
        covariance: str = "auto",
        approximation: str = "auto",
        buffer_size: int | None = None,
        discount: float = 1.0,
        fit_intercept: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            arms, lambda_, covariance, approximation, buffer_size, discount, fit_intercept, seed
        )
        self._set_epsilon(epsilon, schedule, explore_rounds)


class LogisticUCB(LogisticPolicy):
    """Play the highest mean + √(`alpha`·variance) of the score.

    The other parameters are those of `ThompsonSamplingLR`.
    """

    def __init__(
        self,
        arms: Arms = None,
        *,
        lambda_: float = 1.0,
        alpha: float = 4.0,
        covariance: str = "auto",
        approximation: str = "auto",
        buffer_size: int | None = None,
        discount: float = 1.0,
        fit_intercept: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            arms, lambda_, covariance, approximation, buffer_size, discount, fit_intercept, seed
        )
        self.alpha = real_number("alpha", alpha, 0, 1e30)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        return general.UPPER_BOUND, (self.alpha,)


class SquareCB(LogisticPolicy):
    """Play an arm that is behind the best with chance 1/(arms + γ·gap), the best with the rest.

    A gap is in predicted reward, and γ = `gamma_scale`·t^`gamma_exponent` in round t. The other
    parameters are those of `ThompsonSamplingLR`.
    """

    def __init__(
        self,
        arms: Arms = None,
        *,
        lambda_: float = 1.0,
        gamma_scale: float = 30.0,
        gamma_exponent: float = 0.5,
        covariance: str = "auto",
        approximation: str = "auto",
        buffer_size: int | None = None,
        discount: float = 1.0,
        fit_intercept: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            arms, lambda_, covariance, approximation, buffer_size, discount, fit_intercept, seed
        )
        self.gamma_scale = real_number("gamma_scale", gamma_scale, 0, 1e30)
        self.gamma_exponent = real_number("gamma_exponent", gamma_exponent, 0, 2)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        return general.INVERSE_GAP, (self.gamma_scale, self.gamma_exponent)

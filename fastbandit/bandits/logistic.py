"""Policies on a Bayesian logistic regression for each arm."""

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.limits import MAX_BUFFER
from fastbandit.bandits.policy import Arms
from fastbandit.bandits.weights import WeightsPolicy
from fastbandit.checks import one_of, real_number, whole_number
from fastbandit.kernels.bandits import logistic, rules


class LogisticPolicy(WeightsPolicy):
    reward_range = (0.0, 1.0)

    def __init__(
        self,
        arms: Arms,
        lambda_: float,
        covariance: str,
        approximation: str,
        buffer_size: int | None,
        discount: float,
        fit_intercept: bool,
        seed: int | None,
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

    def rule(self) -> tuple[rules.Rule, tuple[float, ...]]:
        return rules.THOMPSON, (self.alpha,)


class EGreedyLR(LogisticPolicy):
    """Play the highest mean score, or with probability `epsilon` one of the other arms.

    The other parameters are those of `ThompsonSamplingLR`.
    """

    def __init__(
        self,
        arms: Arms = None,
        *,
        lambda_: float = 1.0,
        epsilon: float = 0.1,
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
        self.epsilon = real_number("epsilon", epsilon, 0, 1)

    def rule(self) -> tuple[rules.Rule, tuple[float, ...]]:
        return rules.EPSILON_GREEDY, (self.epsilon,)

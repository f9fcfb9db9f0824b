"""Policies on a ridge regression for each arm, with noise of variance 1."""

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.policies.base import Arms
from fastbandit.bandits.policies.gaussian import GaussianPolicy
from fastbandit.checks import real_number
from fastbandit.kernels.bandits.models import linear
from fastbandit.kernels.bandits.rules import general
from fastbandit.kernels.bandits.rules.base import Rule


class LinearPolicy(GaussianPolicy):
    """The linear model, for a subclass to give a rule."""

    def blueprint(self, n_arms: int, n_features: int) -> Blueprint:
        return self._blueprint(n_arms, n_features, linear.evidence)


class LinTS(LinearPolicy):
    """Thompson sampling for rewards of any size. The parameters are `ThompsonSamplingLR`'s."""

    def __init__(
        self,
        arms: Arms = None,
        *,
        lambda_: float = 1.0,
        alpha: float = 0.1,
        covariance: str = "auto",
        discount: float = 1.0,
        fit_intercept: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, lambda_, covariance, discount, fit_intercept, seed)
        self.alpha = real_number("alpha", alpha, 0, 1e30)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        return general.THOMPSON, (self.alpha,)


class LinUCB(LinearPolicy):
    """Play the highest mean + √(`alpha`·variance). The parameters are `ThompsonSamplingLR`'s."""

    def __init__(
        self,
        arms: Arms = None,
        *,
        lambda_: float = 1.0,
        alpha: float = 1.0,
        covariance: str = "auto",
        discount: float = 1.0,
        fit_intercept: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, lambda_, covariance, discount, fit_intercept, seed)
        self.alpha = real_number("alpha", alpha, 0, 1e30)

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        return general.UPPER_BOUND, (self.alpha,)

"""Policies whose arms each hold a normal posterior over weights."""

from collections.abc import Callable
from typing import Any

from fastbandit.bandits.blueprint import Blueprint, Form
from fastbandit.bandits.policies.base import Arms, Policy
from fastbandit.checks import flag, one_of, real_number
from fastbandit.kernels.bandits.models import diagonal, full
from fastbandit.kernels.bandits.step import Model

DIAGONAL = Form(diagonal.size, diagonal.prior, diagonal.moments, is_sound=diagonal.is_sound)
FULL = Form(full.size, full.prior, full.moments, lambda n_dims: n_dims, diagonal.is_sound)

# The most features that covariance="auto" keeps a full matrix for. A round costs their square,
# or with a buffer or a discount their cube.
_MOST_FEATURES, _MOST_FEATURES_REFITTED = 256, 32


class GaussianPolicy(Policy):
    def __init__(
        self,
        arms: Arms = None,
        lambda_: float = 1.0,
        covariance: str = "auto",
        discount: float = 1.0,
        fit_intercept: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, seed)
        self.lambda_ = real_number("lambda_", lambda_, 1e-30, 1e30)
        self.covariance = one_of("covariance", covariance, ("auto", "full", "diagonal"))
        self.discount = real_number("discount", discount, 1e-3, 1)
        self.fit_intercept = flag("fit_intercept", fit_intercept)

    def _blueprint(
        self, n_arms: int, n_features: int, evidence: Callable, **more: Any
    ) -> Blueprint:
        if not n_features and not self.fit_intercept:
            raise ValueError(f"{self!r} has nothing to learn: no features and no intercept")
        refits = more.get("buffer_size") or self.discount < 1
        few = n_features <= (_MOST_FEATURES_REFITTED if refits else _MOST_FEATURES)
        is_full = self.covariance == "full" or (self.covariance == "auto" and few)
        steps, form = (full, FULL) if is_full else (diagonal, DIAGONAL)
        return Blueprint(
            Model(steps.predict, evidence, steps.absorb, steps.forget, steps.rescale),
            form,
            *self.rule(),
            n_arms,
            n_features,
            self.fit_intercept,
            self.lambda_,
            self.discount,
            **more,
        )

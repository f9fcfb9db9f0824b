"""The side of a policy that a study reads: its settings, and the blueprints that they give."""

from typing import Any, Self

import numpy as np

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.settings import Settings, by_name, defaults
from fastbandit.kernels.bandits.rules.base import Rule


class PolicyParameters(Settings):
    _given: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # A user's constructor may take **kwargs, or keep an argument under another name.
        policy, given = super().__new__(cls), by_name(cls, args, kwargs)
        policy._given = given | {"arms": None} if "arms" in given else given
        return policy

    def blueprint(self, n_arms: int, n_features: int) -> Blueprint:
        raise NotImplementedError

    def rule(self) -> tuple[Rule, tuple[float, ...]]:
        """The rule, and the numbers that it reads as its settings."""
        raise NotImplementedError

    def get_params(self) -> dict[str, Any]:
        given = defaults(type(self)) | self._given
        params = {name: getattr(self, name, value) for name, value in given.items()}
        return params | {"arms": list(params["arms"])} if params.get("arms") else params

    def __repr__(self) -> str:
        usual = defaults(type(self))
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if name not in usual or not np.array_equal(value, usual[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _remade(self, n_arms: int, n_features: int, covariance: str = "auto") -> Self:
        """A fresh copy, through the constructor, which checks what has been assigned since."""
        fresh, plan = self.replace(), (n_arms, n_features, covariance)
        if not fresh._planned(*plan).runs_as(self._planned(*plan)):
            raise ValueError(
                f"{fresh!r} is not what its constructor makes of its settings: one has been given "
                "by assignment that is no argument, or an argument is kept altered under its name"
            )
        return fresh

    def _planned(self, n_arms: int, n_features: int, covariance: str) -> Blueprint:
        """The blueprint, in which "auto" stands for `covariance`."""
        is_open = getattr(self, "covariance", None) == "auto" != covariance
        policy = self._with(covariance=covariance) if is_open else self
        return policy.blueprint(n_arms, n_features)

    def _with(self, **attributes: Any) -> Self:
        """A stand-in that is good only for its settings."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _live=None)
        for name, value in attributes.items():
            setattr(twin, name, value)
        return twin

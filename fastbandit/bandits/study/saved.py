"""A study as the content of a file: its results, and the settings that let it be replayed."""

import dataclasses
from typing import Any, NoReturn

import numpy as np

from fastbandit.bandits.devices.episodes import EpisodeRange
from fastbandit.bandits.policies.base import Policy
from fastbandit.bandits.settings import rebuild
from fastbandit.bandits.study.external import ExternalPolicy
from fastbandit.bandits.study.outcome import Outcome
from fastbandit.bandits.study.spec import StudySpec
from fastbandit.bandits.worlds.base import Environment
from fastbandit.checks import whole_number

_SETTINGS = ("rounds", "episodes", "seed", "batch_size", "device")


def study_content(spec: StudySpec, outcomes: dict[str, Outcome]) -> dict[str, Any]:
    env = spec.env
    return {
        **{name: getattr(spec, name) for name in _SETTINGS},
        "marks": spec.marks,
        "env": env.describe() or {"n_arms": env.n_arms, "n_features": env.n_features},
        "policies": {name: policy.describe() for name, policy in spec.policies.items()},
        "outcomes": {name: vars(outcome) for name, outcome in outcomes.items()},
    }


def study_parts(content: dict[str, Any]) -> tuple[StudySpec, dict[str, Outcome]]:
    env = content["env"]
    spec = StudySpec.checked(
        {
            name: rebuild(policy, Policy) if policy else ExternalPolicy(unsaved_code)
            for name, policy in content["policies"].items()
        },
        rebuild(env, Environment) if "class" in env else _UnsavedWorld(**env),
        **{name: content[name] for name in _SETTINGS},
    )
    outcomes = {name: Outcome(**content["outcomes"][name]) for name in spec.policies}
    shapes = Outcome.shapes(spec.episodes, spec.marks)
    for outcome in outcomes.values():
        arrays = [getattr(outcome, field.name) for field in dataclasses.fields(outcome)]
        if [array.shape for array in arrays] != shapes or any(a.dtype.kind != "f" for a in arrays):
            raise ValueError("its results do not fit its settings")
    if not np.array_equal(content["marks"], spec.marks):
        raise ValueError("its rounds do not fit its settings")
    return spec, outcomes


def unsaved_code(*_: Any) -> NoReturn:
    raise ValueError("this episode needs your own code, which a file does not hold; simulate again")


class _UnsavedWorld(Environment):
    reward_range = (0.0, 0.0)

    def __init__(self, n_arms: int, n_features: int) -> None:
        self.n_arms = whole_number("n_arms", n_arms)
        self.n_features = whole_number("n_features", n_features, 0)

    def writer(self, episodes: EpisodeRange, rounds: int) -> NoReturn:
        unsaved_code()

    def __repr__(self) -> str:
        return f"a world of the user's own ({self.n_arms:,} arms, {self.n_features:,} features)"

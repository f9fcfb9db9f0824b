"""`load`."""

import functools
from collections.abc import Callable
from typing import Any

from fastbandit.archive import FilePath, read_archive
from fastbandit.bandits.live.arms import ArmSet
from fastbandit.bandits.policies.base import Policy
from fastbandit.bandits.settings import rebuild
from fastbandit.checks import whole_number


def load(
    path: FilePath, *, seed: int | None = None, policy_class: type[Policy] | None = None
) -> Any:
    """Open a saved policy or study. A file holds only data, and loading it runs no code.

    A policy goes on with the random stream that it had, or with a new one from `seed`. One of
    your own kind needs its class, as `policy_class`.
    """
    seed = None if seed is None else whole_number("seed", seed, 0)
    policy = functools.partial(_policy, seed, policy_class)
    builders: dict[str, Callable] = {
        "policy": policy,
        "candidate policy": lambda content: _candidates(policy(content)),
        "study": _study,
    }
    if seed is not None or policy_class is not None:
        del builders["study"]
    return read_archive(path, builders)


def _policy(seed: int | None, kind: type[Policy] | None, content: dict[str, Any]) -> Policy:
    if kind is not None:
        policy = kind(**content["params"])
    elif content["built_in"]:
        policy = rebuild(content, Policy)
    else:
        name = content["class"]
        raise ValueError(f"it holds a {name}, which is your own code; pass policy_class={name}")
    policy._arms = ArmSet(*content["arms"]) if content["arms"] else None
    policy._skipped = whole_number("the count of skipped rewards", content["skipped"], 0)
    policy._entropy = whole_number("the entropy", content["entropy"], 0)
    policy._restore(content["live"])
    if seed is not None:
        policy.seed = seed
    return policy


def _candidates(policy: Policy) -> Any:
    from fastbandit.bandits.policies.candidates import CandidatePolicy

    return CandidatePolicy._around(policy)


def _study(content: dict[str, Any]) -> Any:
    from fastbandit.bandits.study.results import Study
    from fastbandit.bandits.study.saved import study_parts

    return Study(*study_parts(content))

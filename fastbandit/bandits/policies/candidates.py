"""Choosing among candidates that change from call to call, under one shared model."""

import copy
import math
from typing import Any

import numpy as np

from fastbandit.archive import FilePath, write_archive
from fastbandit.bandits.live.contexts import Contexts
from fastbandit.bandits.live.dense import Live
from fastbandit.bandits.live.shared_draw import argmax_chances, scores_at
from fastbandit.bandits.policies.base import Policy
from fastbandit.bandits.policies.gaussian import GaussianPolicy
from fastbandit.bandits.policies.logistic import ThompsonSamplingLR
from fastbandit.kernels.bandits.live.dense import draw_normals
from fastbandit.kernels.bandits.rules import general
from fastbandit.kernels.bandits.rules.base import Rule

_HIGHEST = Rule(general.greedy)


class CandidatePolicy:
    """Choose a row of a matrix that has each candidate's features, and learn from that row.

    `policy` gives the model, the rule and the seed: any logistic or linear policy, by default
    `ThompsonSamplingLR()`. It is read as settings and left unchanged. Thompson sampling draws the
    weights once for all the candidates, as Chapelle and Li do.
    """

    __slots__ = ("_policy",)

    def __init__(self, policy: Policy | None = None) -> None:
        self._policy = ThompsonSamplingLR() if policy is None else _checked(policy).replace()
        self._policy.arms = 1

    @classmethod
    def _around(cls, policy: Policy) -> "CandidatePolicy":
        if policy.arms != [0]:
            raise ValueError("its model is not one that candidates can share")
        candidates = object.__new__(cls)
        candidates._policy = _checked(policy)
        return candidates

    @property
    def policy(self) -> Policy:
        """The shared model, as a policy of one arm. Its rule's settings can be assigned."""
        return self._policy

    def choose(self, candidates: Any) -> int:
        """The index of the row to play."""
        return self._consult(candidates, draw=True, weigh=False)[0]

    def decide(self, candidates: Any) -> tuple[int, float]:
        """What `choose` gives, and the chance that it had of giving that, in one step."""
        index, chances = self._consult(candidates, draw=True, weigh=True)
        return index, chances.item(index)

    def probabilities(self, candidates: Any) -> np.ndarray:
        """Each row's chance of being chosen."""
        return self._consult(candidates, draw=False, weigh=True)[1]

    def expected(self, candidates: Any) -> np.ndarray:
        """Each row's mean reward."""
        return self._policy.expected(candidates)[..., 0]

    def update(self, reward: Any, x: Any) -> None:
        """Learn the reward of the row `x` that was played, or a batch of rewards and rows."""
        self._policy.update(0, reward, x)

    def save(self, path: FilePath) -> None:
        """Write a file from which `fb.load` goes on exactly."""
        write_archive(path, "candidate policy", self._policy._content())

    def __copy__(self) -> "CandidatePolicy":
        return self._around(copy.copy(self._policy))

    def __repr__(self) -> str:
        return f"CandidatePolicy({self._policy._with(arms=None)!r})"

    def _consult(self, candidates: Any, draw: bool, weigh: bool) -> tuple[Any, Any]:
        with self._policy._lock:
            live, contexts = self._policy._open(candidates)
            if contexts.single or not contexts.rows.shape[0]:
                raise ValueError("candidates must be 2-D, with a row for each and at least one")
            result = _index_and_chances(live, contexts, draw, weigh)
            self._policy._keep(live, contexts)
        return result


def _index_and_chances(live: Live, contexts: Contexts, draw: bool, weigh: bool) -> tuple[Any, Any]:
    means, variances = (table[:, 0] for table in live.predict(contexts.rows))
    predictions = np.concatenate([means, variances, means]).reshape(1, -1, 1)
    rule, chances = live.blueprint.rule, None
    if rule == general.THOMPSON:
        spreads, mixing = live.spreads(contexts.rows)
        spreads = spreads * math.sqrt(live.blueprint.rule_settings[0])
        if weigh:
            chances = argmax_chances(means, spreads, mixing)
        if draw:
            normals = np.empty(spreads.shape[1])
            draw_normals(live.memory, normals)
            predictions[0, : len(means), 0] = scores_at(means, spreads, mixing, normals)
            rule = _HIGHEST
    elif weigh:
        chances = live.weigh(predictions, 1)[0]
    return int(live.pick(rule, predictions)[0]) if draw else None, chances


def _checked(policy: Any) -> Any:
    if not isinstance(policy, GaussianPolicy):
        raise TypeError(f"candidates need a logistic or linear policy, got {policy!r}")
    return policy

"""Fast contextual bandits, regret studies and wrapper feature selection."""

import importlib
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that a program pays only for the libraries it needs.
_HOMES = {
    "BeeSwarmSelector": "selection.selector",
    "BernoulliBandit": "bandits.worlds.linear",
    "BetaTS": "bandits.policies.context_free",
    "CandidatePolicy": "bandits.policies.candidates",
    "ContextualMAB": "bandits.worlds.linear",
    "CustomBandit": "bandits.worlds.custom",
    "DatasetBandit": "bandits.worlds.dataset",
    "EGreedy": "bandits.policies.context_free",
    "EGreedyLR": "bandits.policies.logistic",
    "Estimate": "bandits.offline.evaluate",
    "ExploreThenCommit": "bandits.policies.context_free",
    "ExternalPolicy": "bandits.study.external",
    "GaussianBandit": "bandits.worlds.linear",
    "KLUCB": "bandits.policies.context_free",
    "LinTS": "bandits.policies.linear",
    "LinUCB": "bandits.policies.linear",
    "LinearBandit": "bandits.worlds.linear",
    "LogisticUCB": "bandits.policies.logistic",
    "SquareCB": "bandits.policies.logistic",
    "Study": "bandits.study.results",
    "OnlineLogisticRegression": "bandits.regression.classifier",
    "SubsetScorer": "selection.scorer",
    "SwitchingBandit": "bandits.worlds.switching",
    "ThompsonSamplingLR": "bandits.policies.logistic",
    "UCB1": "bandits.policies.context_free",
    "Uniform": "bandits.policies.context_free",
    "assess": "selection.assessment",
    "evaluate": "bandits.offline.evaluate",
    "load": "bandits.files.load",
    "simulate": "bandits.study.simulate",
    "sweep": "bandits.policies.sweep",
}

POLICIES = tuple(
    name
    for name, home in _HOMES.items()
    if home
    in ("bandits.policies.logistic", "bandits.policies.linear", "bandits.policies.context_free")
)

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastbandit' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__

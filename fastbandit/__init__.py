"""Fast contextual bandits, regret studies and wrapper feature selection."""

import importlib
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that a program pays only for the libraries it needs.
_HOMES = {
    "BeeSwarmSelector": "selection.selector",
    "BernoulliBandit": "bandits.worlds",
    "BetaTS": "bandits.context_free",
    "CandidatePolicy": "bandits.candidates",
    "ContextualMAB": "bandits.worlds",
    "CustomBandit": "bandits.custom_world",
    "DatasetBandit": "bandits.dataset",
    "EGreedy": "bandits.context_free",
    "EGreedyLR": "bandits.logistic",
    "Estimate": "bandits.evaluate",
    "ExploreThenCommit": "bandits.context_free",
    "ExternalPolicy": "bandits.external",
    "GaussianBandit": "bandits.worlds",
    "KLUCB": "bandits.context_free",
    "LinTS": "bandits.linear",
    "LinUCB": "bandits.linear",
    "LinearBandit": "bandits.worlds",
    "LogisticUCB": "bandits.logistic",
    "SquareCB": "bandits.logistic",
    "Study": "bandits.study",
    "OnlineLogisticRegression": "bandits.regression",
    "SubsetScorer": "selection.scorer",
    "SwitchingBandit": "bandits.switching",
    "ThompsonSamplingLR": "bandits.logistic",
    "UCB1": "bandits.context_free",
    "Uniform": "bandits.context_free",
    "assess": "selection.assessment",
    "evaluate": "bandits.evaluate",
    "load": "bandits.loading",
    "simulate": "bandits.simulate",
    "sweep": "bandits.sweep",
}

POLICIES = tuple(
    name
    for name, home in _HOMES.items()
    if home in ("bandits.logistic", "bandits.linear", "bandits.context_free")
)

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastbandit' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__

"""Fast contextual bandits, regret studies and wrapper feature selection."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that a program pays only for the libraries it needs.
_HOMES = {
    "ContextualMAB": "bandits.worlds",
    "DatasetBandit": "bandits.dataset",
    "EGreedyLR": "bandits.logistic",
    "Study": "bandits.study",
    "ThompsonSamplingLR": "bandits.logistic",
    "simulate": "bandits.simulate",
    "BeeSwarmSelector": "selection.selector",
    "SubsetScorer": "selection.scorer",
    "assess": "selection.assessment",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastbandit' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__

"""The names of the built-in policies, for the command line and the contract tests."""

import importlib
import pkgutil

import fastbandit
from fastbandit.bandits import policies
from fastbandit.bandits.policies.base import Policy


def _exported_policies() -> tuple[str, ...]:
    """Looks only in this folder, so that the other exports' libraries are not imported."""
    names = set()
    for module in pkgutil.iter_modules(policies.__path__, f"{policies.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if name in dir(fastbandit) and isinstance(value, type) and issubclass(value, Policy):
                names.add(name)
    return tuple(sorted(names))


POLICIES = _exported_policies()

"""Policies as they are written on the command line."""

import ast
import difflib
import re
from typing import Any

import fastbandit
from fastbandit.bandits.policies.base import Policy
from fastbandit.bandits.policies.sweep import sweep
from fastbandit.bandits.settings import defaults

_WORDS = {"none": None, "true": True, "false": False}
_SPEC = re.compile(r"\s*([\w-]+)\s*(?::(.*)|\((.*)\))?\s*", re.DOTALL)


def policy_classes() -> dict[str, type[Policy]]:
    """Every built-in policy, by name."""
    return {name: getattr(fastbandit, name) for name in fastbandit.POLICIES}


def parse_policies(spec: str) -> dict[str, Policy]:
    """Read `Name`, `Name:option=value,…` or `Name(option=value, …)`. A list of values sweeps."""
    try:
        match = _SPEC.fullmatch(spec)
        if not match:
            raise ValueError("write it as Name or Name:option=value,option=value")
        name = _known("policy", match[1], list(policy_classes()))
        kind = policy_classes()[name]
        options = _options(match[2] or match[3] or "", list(defaults(kind)))
        policies = sweep(kind, **options).values()
    except ValueError as error:
        raise ValueError(f"--policy {spec}: {error}") from None
    return {repr(policy).removesuffix("()"): policy for policy in policies}


def _options(text: str, names: list[str]) -> dict[str, Any]:
    options = {}
    # A comma starts a new option only before "name=", so lists keep theirs.
    for part in re.split(r",(?=\s*[\w-]+\s*=)", text.strip(" ,")) if text.strip(" ,") else ():
        given, equals, value = part.partition("=")
        if not equals:
            raise ValueError(f"write {part.strip()!r} as option=value")
        name = _known("option", given, names)
        if name in options:
            raise ValueError(f"{name} is given twice")
        try:
            options[name] = _value(ast.parse(value.strip(), mode="eval").body)
        except (SyntaxError, ValueError, TypeError):
            raise ValueError(f"cannot read the value {value.strip()!r} of {name}") from None
    return options


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id.lower(), node.id.lower())
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(item) for item in node.elts]
    return ast.literal_eval(node)


def _known(kind: str, given: str, names: list[str]) -> str:
    by_key = {_key(name): name for name in names}
    if _key(given) in by_key:
        return by_key[_key(given)]
    close = difflib.get_close_matches(_key(given), by_key, 1)
    hint = f"did you mean {by_key[close[0]]}? " if close else ""
    raise ValueError(f"no {kind} is called {given.strip()!r}; {hint}choose from {', '.join(names)}")


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()

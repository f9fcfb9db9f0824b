"""Objects that are described in full by their constructor's arguments."""

import functools
import inspect
from typing import Any, Self

import fastbandit

_Parameter = inspect.Parameter


class Settings:
    """A subclass checks each argument of its constructor, and keeps it under the same name."""

    def get_params(self) -> dict[str, Any]:
        """The constructor's arguments, as a dict."""
        return {name: getattr(self, name) for name in defaults(type(self))}

    def replace(self, **changes: Any) -> Self:
        """A new object with these arguments changed. A policy starts with nothing learnt."""
        return type(self)(**(self.get_params() | changes))

    def describe(self) -> dict[str, Any] | None:
        """What `rebuild` needs, or None if part of this object is a user's own code."""
        name = type(self).__name__
        if name not in dir(fastbandit) or getattr(fastbandit, name) is not type(self):
            return None
        return {"class": name, "params": self.get_params()}

    @classmethod
    def from_description(cls, params: dict[str, Any]) -> "Settings":
        return cls(**params)


def defaults(kind: type) -> dict[str, Any]:
    """Each argument of a constructor, with its default."""
    starred = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
    return {one.name: one.default for one in _parameters(kind) if one.kind not in starred}


def by_name(kind: type, args: tuple, kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a call to a constructor, which is taken to hand any `*args` to its base."""
    names = []
    for base in (base for base in kind.__mro__[:-1] if "__init__" in vars(base)):
        parameters = _parameters(base)
        names += [one.name for one in parameters if one.kind < _Parameter.VAR_POSITIONAL]
        if all(one.kind != _Parameter.VAR_POSITIONAL for one in parameters):
            break
    return dict(zip(dict.fromkeys(names), args, strict=False)) | kwargs


@functools.cache
def _parameters(kind: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(kind.__init__).parameters.values())[1:]


def rebuild(description: dict[str, Any], base: type[Settings]) -> Any:
    """Make the built-in object that `describe` described, through its checks."""
    name = description["class"]
    kind = getattr(fastbandit, name) if name in dir(fastbandit) else None
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise ValueError(f"{name!r} is not a kind of {base.__name__.lower()} that fastbandit has")
    return kind.from_description(description["params"])

"""The decorators that all compiled code goes through.

A *kernel* is a compiled function that Python calls. A *step* is one that only compiled code calls;
it is marked `inline` or `routine`, and stays an ordinary function in Python.

Kernels are kept on disk. numba's cache watches only the file that defines a kernel, and would go on
serving old code after an edit to a step in another. So a kernel's cached name holds a digest of all
the files that it can call: its own family (the folder `bandits` or `selection`) and shared code.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numba
from numba.extending import register_jitable

from fastbandit.kernels.compiler import hooks

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath flag is set: results must not depend on how the compiler arranges a loop.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_ROOT = Path(__file__).parent
_config: Any = numba.config


def inline(function: Function) -> Function:
    """Mark a step that is copied into each kernel that calls it."""
    # A user's step may print, which needs numba's usual pipeline.
    how = hooks.INLINED if _is_ours(function) else {"forceinline": True}
    register_jitable(**how, **_OPTIONS)(function)
    return function


def routine(function: Function) -> Function:
    """Mark a step that is too large to be worth copying into each caller.

    The compiler neither unrolls nor vectorises its loops: for vectors it must use `lanes`.
    """
    register_jitable(**hooks.COMPACT, **_OPTIONS)(function)
    return function


def kernel(
    function: Function, variant: str = "", *, cache: bool = True, nogil: bool = True
) -> Function:
    """Mark a function that Python calls. It is compiled on its first call.

    Parameters
    ----------
    function : callable
    variant : str
        Tells apart, on disk, the closures that are made from one definition.
    cache : bool
        Whether to keep the machine code on disk.
    nogil : bool
        Whether other threads run meanwhile. For a call of a microsecond or so, handing the GIL
        over and waiting to get it back takes longer than the work.
    """
    if _config.DISABLE_JIT:
        return _refusing(function)
    family = function.__module__.removeprefix(f"{__package__}.").partition(".")[0]
    digest = _source_digest(family) if cache else ""
    # After an upgrade under a running program, the files no longer describe the code in memory.
    cache = digest == _DIGESTS_AT_IMPORT.get(family)
    checked = "checked" if _config.BOUNDSCHECK else ""
    function.__qualname__ = "_".join(filter(None, (function.__name__, variant, checked, digest)))
    compiled: Any = numba.njit(nogil=nogil, **_OPTIONS)(function)
    if cache:
        with contextlib.suppress(RuntimeError, OSError):  # no folder is writable
            compiled.enable_caching()
        hooks.guard_cache(compiled)
    return compiled


def specialised(function: Function, *parts: Any, nogil: bool = True) -> Function:
    """A `kernel` for a closure over `parts`, which are constants and steps.

    This is how one loop is compiled for each model and rule. It is kept on disk only if all the
    steps are ours, since the digest would miss an edit to a user's.
    """
    steps = [part for part in parts if callable(part)]
    names = [(part.__module__, part.__qualname__) if callable(part) else part for part in parts]
    variant = hashlib.sha256(repr(names).encode()).hexdigest()[:12]
    return kernel(function, variant, cache=all(map(_is_ours, steps)), nogil=nogil)


def source_files(family: str) -> list[Path]:
    """Every file that a kernel in the folder `family` may call. A test holds imports to this."""
    folders = _ROOT / "compiler", _ROOT / family
    return sorted({*_ROOT.glob("*.py"), *(file for at in folders for file in at.rglob("*.py"))})


def _refusing(function: Callable) -> Any:
    """Run as Python, a kernel would compute only the first of its lanes, and give wrong results."""

    @functools.wraps(function)
    def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        raise RuntimeError("fastbandit runs only as compiled code; unset NUMBA_DISABLE_JIT")

    return refuse


def _is_ours(step: Callable) -> bool:
    return str(step.__module__).startswith(f"{__package__}.")


def _source_digest(family: str) -> str:
    sources = b"".join(file.read_bytes() for file in source_files(family))
    return hashlib.sha256(sources).hexdigest()[:12]


_DIGESTS_AT_IMPORT = {
    file.parent.name: _source_digest(file.parent.name) for file in _ROOT.glob("*/__init__.py")
}

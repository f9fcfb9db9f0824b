"""The decorators that all compiled code goes through."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

from fastbandit.kernels.compiler import linking

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath flag is set: results must not depend on how the compiler arranges a loop.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_ROOT = Path(__file__).parent


def inline(function: Function) -> Function:
    """Mark a step that is compiled into each kernel that calls it."""
    # A user's step may print, which needs numba's usual pipeline.
    how = {"pipeline_class": linking.Inlined} if _is_ours(function) else {"forceinline": True}
    register_jitable(**how, **_OPTIONS)(function)
    return function


def routine(function: Function) -> Function:
    """Mark a step that kernels call, too large to be worth copying into each caller.

    Its loops are compiled as written, so it must ask for any vectors itself.
    """
    register_jitable(pipeline_class=linking.Compact, **_OPTIONS)(function)
    return function


def kernel(function: Function, variant: str = "", *, cache: bool = True) -> Function:
    """Compile an entry point on its first call, without the GIL, and keep it on disk.

    Closures made from one definition each need their own `variant` name.
    """
    # numba's cache watches only the function's own file, and would miss an edited callee.
    folder = _ROOT / function.__module__.removeprefix(f"{__package__}.").partition(".")[0]
    digest = _source_digest(folder) if cache else ""
    # After an upgrade under a running program, the files no longer describe the code in memory.
    cache = digest == _DIGESTS_AT_IMPORT.get(folder)
    checked = "checked" if numba.config.BOUNDSCHECK else ""  # type: ignore[attr-defined]
    function.__qualname__ = "_".join(filter(None, (function.__name__, variant, checked, digest)))
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if cache and hasattr(compiled, "enable_caching"):
        with contextlib.suppress(RuntimeError):  # no folder is writable
            compiled.enable_caching()
    return compiled


def specialised(function: Function, *parts: Any) -> Function:
    """A `kernel` that closes over `parts`: constants, and `inline` or `routine` functions.

    It is kept on disk only if all of them are ours, since an edit to a user's could go unseen.
    """
    steps = [part for part in parts if callable(part)]
    names = [(part.__module__, part.__qualname__) if callable(part) else part for part in parts]
    variant = hashlib.sha256(repr(names).encode()).hexdigest()[:12]
    return kernel(function, variant, cache=all(map(_is_ours, steps)))


def _is_ours(step: Callable) -> bool:
    return str(step.__module__).startswith(f"{__package__}.")


def _source_digest(folder: Path) -> str:
    """A hash of every file that a kernel in `folder` can call: its own tree and the shared code."""
    sources = sorted({*_ROOT.glob("*.py"), *_ROOT.glob("compiler/*.py"), *folder.rglob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


_DIGESTS_AT_IMPORT = {
    path.parent: _source_digest(path.parent) for path in _ROOT.glob("*/__init__.py")
}

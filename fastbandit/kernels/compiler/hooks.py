"""Every use of what numba keeps private.

Any release of numba may rename these things. So each is looked for before it is used, and if it is
missing, numba's public behaviour stands in: compiling takes longer, and the results are the same.
"""

import contextlib
import hashlib
import pickle
import threading
from typing import Any

import numba
from numba.core import codegen, compiler, types

from fastbandit.kernels.compiler import vector


def _has(owner: Any, *names: str) -> bool:
    return all(hasattr(owner, name) for name in names)


# numba holds this while it compiles or loads any function.
COMPILER_LOCK = getattr(getattr(compiler, "global_compiler_lock", None), "_lock", threading.RLock())


# Compiling each step once


def _pipeline_to_ir(attribute: str) -> type | None:
    """A pipeline that stops at LLVM's IR, and marks the function with an LLVM `attribute`.

    Left alone, numba optimises every function together with all that it calls, and makes machine
    code for each. A step seven calls deep is then compiled seven times, though only the copy in the
    kernel ever runs. Returns None if this numba lacks something that is overridden here.
    """
    library: Any = getattr(codegen, "JITCodeLibrary", None)
    pipeline: Any = getattr(compiler, "Compiler", None)
    overridden = "add_ir_module", "_optimize_final_module", "_finalize_final_module"
    if not _has(library, *overridden) or not _has(pipeline, "define_pipelines"):
        return None

    class Library(library):
        def add_ir_module(self, module: Any) -> None:
            for function in module.functions:
                # numba's own functions have mangled names, and its C helpers do not.
                if function.name.startswith("_Z") and not function.is_declaration:
                    function.attributes.add(attribute)
            super().add_ir_module(module)

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        # With no machine code, there is no address to give, nor to store numba's environment at.

        def get_pointer_to_function(self, name: str) -> int:
            return 0

        @property
        def codegen(self) -> Any:
            return self

        def set_env(self, name: str, environment: Any) -> None:
            pass

    class Pipeline(pipeline):
        def define_pipelines(self) -> Any:
            # If this fails, numba makes a library of its usual kind.
            with contextlib.suppress(AttributeError, TypeError):
                state = self.state
                state.library = Library(state.targetctx.codegen(), state.func_id.func_qualname)
            return super().define_pipelines()

    return Pipeline


def _step_options(attribute: str, **public_options: Any) -> dict[str, Any]:
    pipeline = _pipeline_to_ir(attribute)
    return {"pipeline_class": pipeline} if pipeline else public_options


# Options for `register_jitable`. `forceinline` is second best: it spreads to all that a step calls.
INLINED = _step_options("alwaysinline", forceinline=True)
COMPACT = _step_options("optsize")  # loops stay as written, neither unrolled nor vectorised


# A cache that cannot fail


class _CheckedFiles:
    """numba's files for one function, where anything but the whole and right entry is a miss.

    An index file maps each signature to a numbered data file. Two processes that compile different
    signatures at once can take the same number, after which the index points at the wrong machine
    code. So each entry here also says what it is for, and carries a checksum.
    """

    def __init__(self, files: Any) -> None:
        self._files = files

    def __getattr__(self, name: str) -> Any:
        return getattr(self._files, name)

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):  # unpickling damaged bytes can raise anything
            checksum, entry = self._files.load(key)
            if hashlib.sha256(entry).digest() == checksum:
                purpose, code = pickle.loads(entry)
                if purpose == (numba.__version__, key):
                    return code
        return None

    def save(self, key: Any, code: Any) -> None:
        entry = self._files._dump(((numba.__version__, key), code))
        checked = hashlib.sha256(entry).digest(), entry
        try:
            self._files.save(key, checked)
        except Exception:  # saving reads the index, which may be damaged: start a new one
            self._files.flush()
            self._files.save(key, checked)


def guard_cache(dispatcher: Any) -> None:
    """Make every fault of a cached CPU or CUDA function's files cost no more than a compilation."""
    cache: Any = getattr(dispatcher, "_cache", None)
    if _has(getattr(cache, "_cache_file", None), "load", "save", "flush", "_dump"):
        cache._cache_file = _CheckedFiles(cache._cache_file)
        # numba loads and saves inside this context manager.
        cache._guard_against_spurious_io_errors = lambda: contextlib.suppress(OSError)


# Options of a CUDA kernel


def compile_as_written() -> None:
    """Called in a CUDA kernel, turn off unrolling and fusing; `cuda.jit` has no such options."""


def _emit_cuda_options(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    # Unrolling loops over a few arms or features nearly doubles the registers of each thread.
    builder.function.attributes.add("optsize")
    # Fusing products with sums at will would let the bits change from one compilation to the next.
    with contextlib.suppress(AttributeError):
        context.active_code_library._nvvm_options["fma"] = False
    return context.get_dummy_value()


vector.define(compile_as_written, lambda: types.none, _emit_cuda_options)

"""Compiles a step only as far as LLVM's IR, for the kernel that calls it to optimise.

Left alone, numba optimises every function together with all that it calls, and makes machine code
for each. A step seven calls deep is then compiled seven times, and only the last is ever run.
"""

from typing import Any, ClassVar

from numba.core import codegen, compiler


class _Library(codegen.JITCodeLibrary):
    attribute: str

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_Z") and not function.is_declaration:
                function.attributes.add(self.attribute)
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


class Inlined(compiler.Compiler):
    """Inlining is asked for here since numba's own option spreads to all that a step calls."""

    attribute: ClassVar[str] = "alwaysinline"

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _Library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.attribute = self.attribute
        return super().define_pipelines()


class Compact(Inlined):
    """Loops stay as written, neither unrolled nor vectorised."""

    attribute = "optsize"

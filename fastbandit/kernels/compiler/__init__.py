"""All that touches numba's internals or llvmlite.

- `vector` teaches numba the two types that `lanes` works on, and their operators.
- `lowering` turns each function of `lanes` into LLVM instructions.
- `events` reports when numba compiles.
- `hooks` alone overrides what numba keeps private, and does without whatever it cannot find.
"""

"""All that touches numba's internals or llvmlite.

- `vector` teaches numba the two types that `lanes` works on, and their operators.
- `lowering` turns each function of `lanes` into LLVM instructions.
- `bit_lowering` does the same for the bit operations of nearest neighbours.
- `events` reports when numba compiles, and `clock` leaves that time out of a search's budget.
- `hooks` alone overrides what numba keeps private, and does without whatever it cannot find.
"""

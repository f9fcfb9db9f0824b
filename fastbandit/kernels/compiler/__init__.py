"""All that touches numba's internals or llvmlite."""

"""Kernels for bandits: worlds, models, rules and the loops that join them."""

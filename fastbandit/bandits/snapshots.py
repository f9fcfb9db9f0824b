"""A live policy's arrays as plain data, and the checks that let such data back to a kernel."""

from typing import Any

import numpy as np

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.live import Live
from fastbandit.checks import one_of
from fastbandit.kernels.bandits import buffered, counts, diagonal, full

_LONGEST_CLOCK = 2**53


def take(live: Live) -> dict[str, Any]:
    return {
        "n_features": live.blueprint.n_features,
        "names": live.names,
        "covariance": live.covariance,
        "sparse": live.sparse,
        "arrays": {name: array.copy() for name, array in live.arrays().items()},
    }


def check(snapshot: dict[str, Any], blueprint: Blueprint) -> None:
    """Refuse what does not fit, before any memory is taken for it."""
    one_of("the covariance", snapshot["covariance"], ("full", "diagonal"))
    names, arrays = snapshot["names"], snapshot["arrays"]
    if names is not None and not len(set(names)) == len(names) == blueprint.n_features:
        raise ValueError("its feature names do not fit its settings")
    state, n_dims = arrays["state"], blueprint.n_dims
    if state.shape != (blueprint.state_size,) or snapshot["n_features"] != blueprint.n_features:
        raise ValueError("its state does not fit its settings")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("its state holds NaN or infinity")
    clock, stamps = arrays["clock"].item(), arrays.get("stamps", np.zeros(1))
    if not 0 <= stamps.min() <= stamps.max() <= clock <= _LONGEST_CLOCK or clock % 1:
        raise ValueError("its count of rewards is impossible")
    if not arrays["words"].any():
        raise ValueError("its random stream is empty")
    arms, predict = blueprint.arm_states(state), blueprint.model.predict
    if predict in (diagonal.predict, full.predict) and (arms[:, n_dims : 2 * n_dims] < 0).any():
        raise ValueError("it holds a negative variance")
    if blueprint.model.absorb is counts.absorb and (arms[:, [1, 3, 4]] < 0).any():
        raise ValueError("it holds a negative count")
    shared = state[blueprint.scales_size :][: blueprint.shared_size]
    if blueprint.buffer_size and not buffered.is_consistent(shared, arms, n_dims):
        raise ValueError("its buffer is inconsistent")


def restore(snapshot: dict[str, Any], live: Live) -> None:
    given, own = snapshot["arrays"], live.arrays()
    if _layout(given) != _layout(own):
        raise ValueError("its state does not fit its settings")
    for name, array in own.items():
        array[...] = given[name]
    live.names = None if snapshot["names"] is None else list(snapshot["names"])


def _layout(arrays: dict[str, np.ndarray]) -> dict[str, tuple]:
    return {name: (array.shape, array.dtype.name) for name, array in arrays.items()}

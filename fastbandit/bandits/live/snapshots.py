"""A live policy's arrays as plain data, and the checks that let such data back to a kernel."""

from typing import Any

import numpy as np

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.live.dense import Live
from fastbandit.checks import one_of, whole_number
from fastbandit.kernels.bandits.fit import laplace
from fastbandit.kernels.bandits.learners import buffered, cubic, ring
from fastbandit.kernels.bandits.models import units

LAYOUT = 2  # of the state; a snapshot that names none has 1
_LONGEST_CLOCK = 2**53


def take(live: Live) -> dict[str, Any]:
    return {
        "layout": LAYOUT,
        "n_features": live.blueprint.n_features,
        "names": live.names,
        "covariance": live.covariance,
        "sparse": live.sparse,
        "arrays": {name: array.copy() for name, array in live.arrays().items()},
    }


def migrated(snapshot: dict[str, Any], blueprint: Blueprint) -> dict[str, Any]:
    """The snapshot in today's layout.

    Layout 1 had five numbers for each feature's scale, two bounds in a `cubic`, and no `quadratic`.
    """
    if whole_number("its layout", snapshot.get("layout", 1), 1, LAYOUT) == LAYOUT:
        return snapshot
    arrays, n_dims, size = snapshot["arrays"], blueprint.n_dims, blueprint.buffer_size
    n_scales = 5 * (blueprint.scales_size // units.FIELDS)
    n_shared, n_kept = ring.ring_size(size, n_dims) if size else 0, blueprint.form.size(n_dims)
    scales, shared, arms = np.split(arrays["state"], [n_scales, n_scales + n_shared])
    if arms.dtype != float or len(arms) < blueprint.n_arms * n_kept or len(arms) % blueprint.n_arms:
        raise ValueError("its state does not fit its settings")
    arms = arms.reshape(blueprint.n_arms, -1)
    if size and n_dims <= laplace.NARROW:
        arms = cubic.widened(arms, n_kept)
    elif size:
        shared = np.pad(shared, (0, blueprint.shared_size - n_shared))
        arms = np.delete(arms, np.s_[n_kept : -ring.FIELDS], axis=1)
        arms[:, ring.SHORTCUT - ring.FIELDS] = 0.0
    scales = units.widened(scales.reshape(-1, 5), arrays["clock"].item())
    return snapshot | {"arrays": arrays | {"state": np.concatenate([scales, shared, arms.ravel()])}}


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
    arms, shared = blueprint.arm_states(state), blueprint.shared_state(state)
    if not blueprint.form.is_sound(arms, n_dims):
        raise ValueError("it holds a negative variance or count")
    size = blueprint.buffer_size
    if size and not buffered.is_consistent(shared, arms, size, n_dims):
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

"""Scores `means + spreads @ mixing @ normals`, and the chance that each is the highest.

There is no formula for that chance, so it is counted over fixed quasi-random normals. A `mixing` of
None is the identity.
"""

import functools
from typing import Any

import numpy as np

MAX_RANK = 2000
_N_POINTS = 2**15
_EVEN_AXES = 32  # the widest axes get Sobol points, and any others plain random numbers
_CHUNK = 2**17
_HOPELESS = 5.0  # deviations behind the leader


def scores_at(means: np.ndarray, spreads: Any, mixing: Any, normals: np.ndarray) -> np.ndarray:
    """Equal rows get equal bits, which BLAS does not promise."""
    normals = normals if mixing is None else mixing @ normals
    dense = isinstance(spreads, np.ndarray)
    return means + (np.einsum("ij,j", spreads, normals) if dense else spreads @ normals)


def argmax_chances(means: np.ndarray, spreads: Any, mixing: Any) -> np.ndarray:
    """Equal scores share their chance, and none that can win gets 0."""
    if min(spreads.shape) > MAX_RANK:
        raise ValueError(
            f"propensities need at most {MAX_RANK:,} candidates or features in use, "
            f"got {spreads.shape[0]:,} and {spreads.shape[1]:,}; choose has no such limit"
        )
    generator = np.random.default_rng(0)
    probe = scores_at(means, spreads, mixing, generator.standard_normal(spreads.shape[1]))
    _, distinct, kinds, copies = np.unique(probe, True, True, True)
    gaps = means[distinct] - means.max()
    spreads = _narrow(spreads[distinct] if mixing is None else spreads[distinct] @ mixing)
    spreads = spreads - spreads[gaps.argmax()]
    deviations = np.linalg.norm(spreads, axis=1)
    rivals = np.flatnonzero(gaps + _HOPELESS * deviations >= 0)
    chances = np.zeros(len(distinct))
    chances[rivals] = _wins(gaps[rivals], spreads[rivals], generator) if len(rivals) > 1 else 1.0
    if deviations.any():
        chances = np.maximum(chances, min(0.5 / _N_POINTS, 5e-4 / len(chances)))
    return (chances / (copies * chances.sum()))[kinds]


def _narrow(spreads: Any) -> np.ndarray:
    """Dense spreads that give the scores' differences the same law, no wider than they are tall."""
    n_rows, n_columns = spreads.shape
    if isinstance(spreads, np.ndarray):
        if n_columns <= n_rows:
            return spreads
        return np.transpose(np.linalg.qr(spreads.T, mode="r"))
    if n_columns <= n_rows or n_rows * n_columns <= _CHUNK:
        return _narrow(spreads.toarray())
    variances, axes = np.linalg.eigh((spreads @ spreads.T).toarray())
    return axes * np.sqrt(np.maximum(variances, 0.0))


def _wins(gaps: np.ndarray, spreads: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    axes, sizes, _ = np.linalg.svd(spreads - spreads.mean(axis=0), full_matrices=False)
    weights = np.vstack([gaps, (axes * sizes)[:, sizes > 1e-9 * sizes[0]].T])
    even, rest = weights[: 1 + _EVEN_AXES], weights[1 + _EVEN_AXES :]
    wins, step = np.zeros(len(gaps)), max(_CHUNK // len(gaps), 128)
    for start in range(0, _N_POINTS, step):
        scores = _points()[: len(even), start : start + step].T @ even
        if len(rest):
            scores += generator.standard_normal((len(scores), len(rest))) @ rest
        wins += np.bincount(scores.argmax(axis=1), minlength=len(gaps))
    return wins / _N_POINTS


@functools.cache
def _points() -> np.ndarray:
    """A row of ones, for the means, and then a row of normals for each axis."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    uniforms = qmc.Sobol(_EVEN_AXES, seed=0).random(_N_POINTS) + 2.0**-31
    return np.vstack([np.ones(_N_POINTS), ndtri(uniforms).T.copy()])

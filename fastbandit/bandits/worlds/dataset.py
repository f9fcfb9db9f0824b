"""A data set played as a bandit."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from fastbandit.bandits.devices.episodes import EpisodeRange, Purpose
from fastbandit.bandits.limits import MAX_ARMS, bounded_array
from fastbandit.bandits.worlds.base import Environment, Table, Writer, beyond_single
from fastbandit.bandits.worlds.tape import Tape
from fastbandit.checks import flag, whole_number
from fastbandit.kernels.bandits.study.play import WITH_NOISE
from fastbandit.kernels.bandits.study.worlds import dataset_world
from fastbandit.memory import require_memory


class DatasetBandit(Environment):
    """Each round shows a row of `X`, as given.

    Parameters
    ----------
    X : rows × features. A sparse matrix is made dense.
    y : each row's class: there is an arm per class, in sorted order, which pays 1 when right.
        Or rows × arms, with each arm's reward.
    replace : draw rows with replacement. Otherwise an episode is one shuffled pass.
    labels : names for the arms, in place of the classes or the columns of `y`.
    """

    compiled = True

    def __init__(
        self, X: Any, y: Any, *, replace: bool = True, labels: Sequence[Hashable] | None = None
    ) -> None:
        if hasattr(X, "toarray"):  # sparse, as from a one-hot encoder
            require_memory(20 * math.prod(X.shape), "a dense copy of X", "use fewer features")
            X = X.toarray()
        contexts = bounded_array("X", X, 2)
        n_rows = whole_number("the number of rows in X", len(contexts), 1, 2**30)
        self.with_replacement = flag("replace", replace)
        self.labelled = np.ndim(y) == 1
        if self.labelled:
            self._arms, indices = _classes(y)
            outcomes, self.reward_range = indices[:, None], (0.0, 1.0)
        else:
            if np.ndim(y) == 2 and np.shape(y)[1] < 2:
                raise ValueError(
                    "a 2-D y needs a column for each of two or more arms; classes are 1-D"
                )
            outcomes = bounded_array("y", y, 1, 2)
            self._arms = list(getattr(y, "columns", range(outcomes.shape[1])))
        if len(outcomes) != n_rows:
            raise ValueError(f"X has {n_rows:,} rows and y has {len(outcomes):,}")
        self.n_arms = whole_number("the number of arms", len(self._arms), 1, MAX_ARMS)
        if labels is not None:
            self._arms = list(labels)
            if len(self._arms) != self.n_arms:
                raise ValueError(f"there are {len(self._arms)} labels for {self.n_arms} arms")
        self.n_features = contexts.shape[1]
        self.needs_double = beyond_single(contexts)
        if not self.labelled:
            self.reward_range = (float(outcomes.min()), float(outcomes.max()))
            gap, size = np.ptp(outcomes, axis=1).max(), np.abs(outcomes).max()
            close = bool(0 < gap < size / 100)
            self.needs_double |= close or beyond_single(outcomes.reshape(-1, 1))
        self._contexts, self._outcomes = Table(contexts), Table(outcomes)
        self._fix()

    @property
    def X(self) -> np.ndarray:
        return self._contexts.values

    def get_params(self) -> dict[str, Any]:
        outcomes = self._outcomes.values
        y = outcomes[:, 0] if self.labelled else outcomes
        return {"X": self.X, "y": y, "replace": self.with_replacement, "labels": self._arms}

    @property
    def arms(self) -> Sequence[Hashable]:
        return self._arms

    def check_rounds(self, rounds: int) -> None:
        if not self.with_replacement and rounds > len(self.X):
            raise ValueError(
                f"with replace=False, {len(self.X):,} rows cannot last {rounds:,} rounds"
            )

    def writer(self, episodes: EpisodeRange, rounds: int) -> Writer:
        kernel, words = episodes.kernel(dataset_world), episodes.streams(Purpose.WORLD)
        tables = (table.in_precision(episodes.dtype) for table in (self._contexts, self._outcomes))
        world = (
            *map(episodes.device.put, tables),
            self.labelled,
            self.n_arms,
            self.with_replacement,
        )

        def write(tape: Tape, first_round: int, n_rounds: int) -> None:
            tape.step, tape.payout = self.tape_step, WITH_NOISE  # of 0
            kernel(tape.rounds, tape.means, words, first_round, n_rounds, *world)

        return write

    def __repr__(self) -> str:
        rows = len(self.X)
        return f"DatasetBandit({rows:,} rows, {self.n_features:,} features, {self.n_arms:,} arms)"


def _classes(y: Any) -> tuple[list[Hashable], np.ndarray]:
    import pandas as pd

    indices, classes = pd.factorize(pd.Series(y), sort=True)
    if (indices < 0).any():
        raise ValueError(f"y has no class (NaN or None) in row {indices.argmin()}")
    if classes.dtype.kind == "f" and not np.all(
        np.isfinite(classes) & (classes == classes.round())
    ):
        raise ValueError(
            "y is continuous or infinite; give classes, or a column of rewards per arm"
        )
    return classes.tolist(), indices

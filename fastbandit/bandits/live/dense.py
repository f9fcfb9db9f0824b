"""A live policy's arrays, and the kernel calls on them. All input here has been checked."""

import functools
import struct
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastbandit.bandits.blueprint import Blueprint
from fastbandit.bandits.limits import MAX_MAGNITUDE
from fastbandit.bandits.live.contexts import Names, unlabelled
from fastbandit.kernels.bandits.learners import buffered, ridge
from fastbandit.kernels.bandits.live import dense, propensities
from fastbandit.kernels.bandits.live.dense import LANES
from fastbandit.kernels.bandits.models import full, linear
from fastbandit.kernels.bandits.rules.base import Rule
from fastbandit.kernels.bandits.step import Model
from fastbandit.kernels.random import seed_words
from fastbandit.memory import require_memory

Offer = np.ndarray | None  # the indices of the arms to choose among; None is all

_CHUNK = 2**16  # numbers that are predicted at a time, to stay in the cache
_ALWAYS_FITS = 2**23  # numbers for which it is not worth asking how much memory is free
_RIDGE = Model(full.predict, linear.evidence, full.absorb, full.forget, full.rescale)
_PURPOSE = (2**16,)  # unlike that of any stream in a study


class Live:
    sparse = False

    def __init__(self, blueprint: Blueprint, reward_range: tuple[float, float]) -> None:
        self.blueprint, self.n_arms = blueprint, blueprint.n_arms
        self.names: Names = None
        n_arms, n_dims, n_features = blueprint.n_arms, blueprint.n_dims, blueprint.n_features
        settings, work_size = blueprint.settings(), blueprint.learner(1).work_size
        sizes = dense.SETTINGS, len(settings), n_dims + 2, n_arms, work_size, blueprint.state_size
        ends = np.cumsum(sizes, dtype=object).tolist()
        job = f"a policy of {n_arms:,} arms and {n_features:,} features"
        reserve(2 * ends[-1], job, 'use fewer, a smaller buffer, or covariance="diagonal"')
        self.memory = np.zeros(ends[-1])
        header, self.settings, row, self._offer, work, self.state = np.split(self.memory, ends[:-1])
        header[dense.LOWEST_REWARD] = max(reward_range[0], -MAX_MAGNITUDE)
        header[dense.HIGHEST_REWARD] = min(reward_range[1], MAX_MAGNITUDE)
        header[dense.LARGEST_FEATURE] = MAX_MAGNITUDE
        header[dense.ROW : dense.STATE + 1] = ends[1:-1]
        self.settings[:] = settings
        blueprint.start(self.state)
        self.words = header[dense.WORDS :].view(np.uint32)
        self._row_predictions = work[n_dims : n_dims + 3 * n_arms].reshape(1, -1, 1)
        self._context, self._has_weights = row[:n_features], n_dims > 0
        self._pack = struct.Struct(f"{n_features}d").pack_into
        self._bytes = self._context.data

    @property
    def clock(self) -> int:
        return int(self.memory[dense.CLOCK])

    @property
    def covariance(self) -> str:
        return "full" if self.blueprint.form.memo_size(self.blueprint.n_dims) else "diagonal"

    def seed(self, seed: int) -> None:
        self.words[:] = seed_words(seed, _PURPOSE, np.zeros(1))[0]

    # One row. Its kernels take any 1-D float64 array, and check its length and numbers.

    def as_row(self, x: Any) -> np.ndarray | None:
        """`x` for those kernels, if it is plainly one row of numbers."""
        kind = type(x)
        if self.names is not None and (kind is dict or kind.__name__ == "Series"):
            values, names = unlabelled(x)
            return self.as_row(values) if names == self.names else None
        if kind is np.ndarray:
            plain = x.ndim == 1 and x.dtype.kind in "fiub"
            return x.astype(np.float64, copy=False) if plain else None
        # A row of one number, in a batch, would pass for a number.
        if (kind is list or kind is tuple) and x and type(x[0]) in PLAIN_NUMBERS:
            try:
                self._pack(self._bytes, 0, *x)
            except (struct.error, TypeError, OverflowError):
                return None
            return self._context
        return self._context if x is None and not self._has_weights else None

    @functools.cached_property
    def choose_row(self) -> Callable[[np.ndarray, np.ndarray, int], int]:
        return dense.row_chooser(self.blueprint.model.predict, self.blueprint.rule)

    @functools.cached_property
    def learn_row(self) -> Callable[[np.ndarray, np.ndarray, int, float], bool]:
        return dense.row_learner(self.blueprint.model, self.blueprint.learner(1).step)

    def row_propensity(self, place: int, offer: Offer) -> float:
        """The chance that the last `choose_row` had of giving `place`."""
        weigh, scratch, words, chances = self._weighing
        out = chances if offer is None else np.empty((1, len(offer)))
        weigh(self.memory, self._row_predictions, scratch, words, out)
        return out.item(place)

    @functools.cached_property
    def _weighing(self) -> tuple[Callable, np.ndarray, np.ndarray, np.ndarray]:
        n_arms, weigh = self.blueprint.n_arms, propensities.propensity_kernel(self.blueprint.rule)
        return weigh, *propensities.workspace(n_arms), np.empty((1, n_arms))

    # Any number of rows

    def set_offer(self, offer: Offer) -> int:
        if offer is None:
            return self.blueprint.n_arms
        self._offer[: len(offer)] = offer
        return len(offer)

    def choose(self, rows: Any, offer: Offer, weigh: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each row's arm, and if `weigh` its propensity."""
        places, propensities = np.empty(rows.shape[0], np.intp), np.empty(rows.shape[0] * weigh)
        # Without weights every row has the same chances, which are slow to find for many arms.
        common = self.probabilities(rows[:1], offer) if weigh and not self._has_weights else None
        for span, n_rows, predictions in self._predictions(rows, offer):
            places[span] = self.pick(self.blueprint.rule, predictions)[:n_rows]
            if common is not None:
                propensities[span] = common[
                    0, places[span] if offer is None else offer[places[span]]
                ]
            elif weigh:
                chances = self.weigh(predictions, n_rows)
                propensities[span] = chances[np.arange(n_rows), places[span]]
        return places if offer is None else offer[places], propensities

    def probabilities(self, rows: Any, offer: Offer) -> np.ndarray:
        out = self._table(rows)
        if not self._has_weights and len(out) > 1:
            out[:] = self.probabilities(rows[:1], offer)
            return out
        for span, n_rows, predictions in self._predictions(rows, offer):
            out[span, slice(None) if offer is None else offer] = self.weigh(predictions, n_rows)
        return out

    def predict(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """The scores' means and variances, rows × arms."""
        means, variances, n_arms = self._table(rows), self._table(rows), self.blueprint.n_arms
        for span, n_rows, predictions in self._predictions(rows, None):
            by_row = predictions[:, : 2 * n_arms].swapaxes(1, 2).reshape(-1, 2 * n_arms)[:n_rows]
            means[span], variances[span] = by_row[:, :n_arms], by_row[:, n_arms:]
        return means, variances

    def pick(self, rule: Rule, predictions: np.ndarray) -> np.ndarray:
        blocks, _, lanes = predictions.shape
        chosen, words = np.empty(blocks * lanes), np.empty((1, 4, lanes), np.uint32)
        dense.picker(rule, lanes)(self.memory, predictions, words, chosen)
        return chosen

    def weigh(self, predictions: np.ndarray, n_rows: int) -> np.ndarray:
        out = np.empty((n_rows, predictions.shape[1] // 3))
        workspace = propensities.workspace(out.shape[1])
        propensities.propensity_kernel(self.blueprint.rule)(
            self.memory, predictions, *workspace, out
        )
        return out

    def learn(self, arms: np.ndarray, rewards: np.ndarray, rows: Any) -> None:
        blueprint, n_rows = self.blueprint, len(arms)
        if n_rows == 1:
            self.learn_row(self.memory, _dense(rows)[0], arms[0], rewards[0])
            return
        learner, n_dims = blueprint.learner(n_rows), blueprint.n_dims
        needed = 2 * n_rows * (n_dims + 2) + learner.work_size
        reserve(needed, f"learning {n_rows:,} rows at once", "pass them in smaller batches")
        # A solve costs as much as some n_dims rows for each arm, and so does discounting a round.
        fewest = 2 * n_dims * blueprint.n_arms if blueprint.discount == 1 else 0
        if blueprint.model == _RIDGE and not blueprint.adaptive and n_rows >= max(fewest, 64):
            size, piece = ridge.scratch_size(n_rows, n_dims)
            batch = _read_only(_dense(rows)), _read_only(rewards), *by_arm(arms, blueprint.n_arms)
            ridge.learn_rows(self.memory, np.zeros(size), piece, *batch)
            return
        feedback = np.empty((n_rows, n_dims + 2))
        feedback[:, : blueprint.n_features] = _dense(rows)
        feedback[:, n_dims], feedback[:, n_dims + 1] = arms, rewards
        learn = dense.batch_learner(blueprint.model, learner.step)
        learn(self.memory, np.zeros(learner.work_size), feedback)

    def spreads(self, rows: Any) -> tuple[Any, np.ndarray | None]:
        """A matrix, and maybe a square one after it, that turn standard normals into the first
        arm's scores less their means."""
        blueprint = self.blueprint
        features = np.empty((rows.shape[0], blueprint.n_dims))
        features[:, : blueprint.n_features] = _dense(rows)
        dense.write_features(self.memory, features)
        factor = blueprint.form.moments(blueprint.arm_states(self.state)[0], blueprint.n_dims)[1]
        return (features * factor, None) if factor.ndim == 1 else (features, factor)

    def _table(self, rows: Any) -> np.ndarray:
        shape = rows.shape[0], self.blueprint.n_arms
        reserve(2 * shape[0] * shape[1], "a number for each row and arm", "pass fewer rows")
        return np.zeros(shape)

    def _predictions(self, rows: Any, offer: Offer) -> Iterator[tuple[slice, int, np.ndarray]]:
        n_offered, n_rows = self.set_offer(offer), rows.shape[0]
        lanes = LANES if n_rows > 1 else 1
        densified = not (self.sparse or isinstance(rows, np.ndarray))
        step = lanes * max(_CHUNK // (lanes * (n_offered + densified * rows.shape[1])), 1)
        for start in range(0, n_rows, step):
            count = min(step, n_rows - start)
            span = slice(start, start + count)
            predictions = np.zeros((-(-count // lanes), 3 * n_offered, lanes))
            self._predict_into(rows, span, predictions)
            yield span, count, predictions

    def _predict_into(self, rows: Any, span: slice, predictions: np.ndarray) -> None:
        blueprint, lanes = self.blueprint, predictions.shape[2]
        work = np.empty((1, blueprint.n_dims + blueprint.form.memo_size(blueprint.n_dims), lanes))
        contexts = _read_only(_dense(rows[span]))
        dense.row_predictor(blueprint.model.predict, lanes)(
            self.memory, contexts, work, predictions
        )

    # Copies

    def arrays(self) -> dict[str, np.ndarray]:
        """Views of all that learning and choosing change."""
        clock = self.memory[dense.CLOCK : dense.CLOCK + 1]
        return {"clock": clock, "words": self.words, "state": self.state}

    def take_over(self, old: "Live", without: int | None = None) -> None:
        """Go on from `old`, less the arm `without`. Any further arms stay at the prior."""
        self.names, arrays = old.names, self.arrays()
        for name, array in old.arrays().items():
            if name != "state":
                arrays[name][:] = array
        blueprint, arms = self.blueprint, old.blueprint.arm_states(old.state)
        common = blueprint.scales_size + blueprint.shared_size
        self.state[:common] = old.state[:common]
        cut, own = len(arms) if without is None else without, blueprint.arm_states(self.state)
        own[:cut], own[cut : len(arms) - 1] = arms[:cut], arms[cut + 1 :]
        if without is not None and blueprint.buffer_size:
            sizes = blueprint.buffer_size, blueprint.n_dims
            buffered.remove_arm(blueprint.shared_state(self.state), arms, *sizes, without)


PLAIN_NUMBERS = frozenset(
    {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.int8, np.uint8, np.bool_}
)


def reserve(n_numbers: int, job: str, remedy: str) -> None:
    if n_numbers > _ALWAYS_FITS:
        require_memory(8 * n_numbers, job, remedy)


def by_arm(arms: np.ndarray, n_arms: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of their arms, and how many each arm has."""
    narrow = arms.astype(np.min_scalar_type(n_arms))  # these sort in linear time
    return narrow.argsort(kind="stable"), np.bincount(arms, minlength=n_arms)


def _read_only(array: np.ndarray) -> np.ndarray:
    """One compiled form then serves both kinds of array."""
    view = array.view()
    view.flags.writeable = False
    return view


def _dense(rows: Any) -> np.ndarray:
    return rows if isinstance(rows, np.ndarray) else rows.csr().toarray()

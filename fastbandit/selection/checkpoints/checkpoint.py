"""Keep every score in a file. A search is deterministic, so replaying it from them resumes it."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastbandit.selection.backend import Backend, Results, ScoringError, all_results
from fastbandit.selection.checkpoints import migrations
from fastbandit.selection.checkpoints.file import FORMAT, File, Record, exists, opened
from fastbandit.selection.checkpoints.identity import PARAMETER

_QUICK_SECONDS = 0.5  # the most work that a compiled scorer leaves unsaved


class Origin(NamedTuple):
    """What a saved search says of how to draw its splits again."""

    seed: int | None
    n_inherited: int | None  # the scores of an older format, if the search began in one


def origin(path: Any) -> Origin:
    """Look into the checkpoint at `path`, which may be None or not yet made."""
    if path is None or not exists(path):
        return Origin(None, None)
    with opened(path) as file:
        seed = int(file.header["seed"]) if file.format else None
        return Origin(seed, migrations.n_inherited(file))


class Checkpointed(Backend):
    """A backend behind a file, for one stage of a search.

    `identity` describes the problem, and `n_columns` is the length of its masks.
    """

    def __init__(
        self, backend: Backend, path: Any, identity: dict[str, str], stage: int, n_columns: int
    ) -> None:
        super().__init__()
        self._backend, self._path, self._identity = backend, path, identity
        self._stage, self._n_columns = stage, n_columns
        self.name, self.failures, self.is_slow = backend.name, backend.failures, backend.is_slow
        self.batch_size, self.precision = backend.batch_size, backend.precision
        self.subsets_per_feature = backend.subsets_per_feature
        self.inherited: list[np.ndarray] = []  # masks that a search must take in before it starts

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        with opened(self._path) as self._file, self._backend.working():
            self._resume(self._file)
            self._unsaved: list[Record] = []
            self._saved_at = time.monotonic()
            try:
                yield
            finally:
                self._save()

    def results(self, masks: np.ndarray, rival: np.ndarray | None = None) -> Results:
        keys, new = [row.tobytes() for row in np.packbits(masks, axis=1)], []
        for row, key in enumerate(keys):
            record = self._known.get(key)
            if record is None or not _serves(scores := _scores(record), rival):
                new.append(row)
                continue
            if record.failure:
                self.failures[masks[row].tobytes()] = record.failure
            yield slice(row, row + 1), scores[None]
        if not new:
            return
        with contextlib.closing(self._backend.results(masks[new], rival)) as results:
            for part, scores in results:
                rows = np.array(new)[part]
                for row, own in zip(rows.tolist(), scores.astype("<f8"), strict=True):
                    failure = self.failures.get(masks[row].tobytes())
                    self._unsaved.append(Record(self._stage, keys[row], own.tobytes(), failure))
                if self.is_slow or time.monotonic() > self._saved_at + _QUICK_SECONDS:
                    self._save()
                yield rows, scores

    def _resume(self, file: File) -> None:
        header, records = file.header, file.records() if file.format == FORMAT else []
        if migrations.is_older(file):
            header, records = migrations.contents(file)
        others = [name for name, own in self._identity.items() if header.get(name, own) != own]
        if others:
            names = dict.fromkeys("estimator" if PARAMETER in name else name for name in others)
            raise self._refusal(" and ".join(names))
        self._known = {record.subset: record for record in records if record.stage == self._stage}
        self._verify()
        if file.format != FORMAT:
            file.start(header | self._identity, records)
        self.inherited = [
            self._mask(r) for r in records[: int(header.get(migrations.INHERITED, 0))]
        ]

    def _verify(self) -> None:
        """Score the best and the largest saved subset again, which tests what no digest can."""
        if any(len(key) != -(-self._n_columns // 8) for key in self._known):
            raise self._refusal("data")
        exact = [record for record in self._known.values() if np.isfinite(_scores(record)).all()]
        if not exact:
            return
        best = max(exact, key=lambda record: _scores(record).mean())
        largest = max(exact, key=lambda record: int.from_bytes(record.subset).bit_count())
        probes = list(dict.fromkeys([best, largest]))
        # An iterative solver's last digits depend on where it starts, and can tip a prediction.
        slack = 1e-12 + 1e3 * self.precision
        with contextlib.suppress(ScoringError):
            again = all_results(self._backend, np.array([self._mask(r) for r in probes]))
            saved = [_scores(record).mean() for record in probes]
            if np.allclose(again.mean(axis=1), saved, rtol=1e-7, atol=slack):
                return
        raise self._refusal("data, estimator or scoring, for its subsets now score otherwise")

    def _mask(self, record: Record) -> np.ndarray:
        return np.unpackbits(np.frombuffer(record.subset, np.uint8), count=self._n_columns) > 0

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"the checkpoint {self._path} was made with other {cause}: "
            "delete it, or name another file"
        )

    def _save(self) -> None:
        self._file.add(self._unsaved)
        self._unsaved, self._saved_at = [], time.monotonic()


def _scores(record: Record) -> np.ndarray:
    return np.frombuffer(record.scores, dtype="<f8")


def _serves(scores: np.ndarray, rival: np.ndarray | None) -> bool:
    """A subset that was given up needs scoring again, unless it is behind this rival too."""
    return not np.isnan(scores).any() or (rival is not None and np.nanmean(scores - rival) < 0)

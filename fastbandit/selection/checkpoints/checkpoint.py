"""Keep every score in a file. A search is deterministic, so replaying it from them resumes it.

The file is an SQLite database: each write is atomic, and costs the same however large it grows.
Format 1 was written by a search that drew some moves otherwise, and so may not replay. Its
scores are then *inherited*: a search takes them all in first, and goes on from the best.
"""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fastbandit.selection.backend import Backend, Results
from fastbandit.selection.search.space import Space

FORMAT = 2
_APPLICATION = int.from_bytes(b"fbss")
_QUICK_SECONDS = 0.5  # the most work that a compiled scorer leaves unsaved


def replays_format_1(candidates: str, space: Space) -> bool:
    """Whether a search still makes the moves that it made when it wrote format 1."""
    return candidates not in ("learned", "random") and not space.may_need_swaps


def saved_seed(path: Any) -> int | None:
    """Return the seed of the search in `path`, or None if none has been saved there."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"checkpoint must be a file's path, got {path!r}")
    if not Path(path).exists():
        return None
    with _opened(path) as file:
        return None if _is_blank(file) else int(_header(file, path)["seed"])


class Checkpointed(Backend):
    """A backend behind a file. `identity` has a digest of each thing that the search depends on."""

    def __init__(
        self, backend: Backend, path: Any, seed: int, identity: dict[str, str], replays: bool
    ) -> None:
        super().__init__()
        self._backend, self._path = backend, path
        self._replays_format_1 = replays
        self._header = {**identity, "seed": str(seed)}
        self.name, self.failures = backend.name, backend.failures

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        with _opened(self._path) as self._file, self._backend.working():
            if _is_blank(self._file):
                self._create()
            saved = _header(self._file, self._path)
            if others := [name for name, value in self._header.items() if saved.get(name) != value]:
                raise ValueError(
                    f"the checkpoint {self._path} was made with other {' and '.join(others)}: "
                    "delete it, or name another file"
                )
            rows = self._file.execute("SELECT subset, score, failure FROM scores ORDER BY rowid")
            self._known = {subset: (score, failure) for subset, score, failure in rows}
            if _format(self._file) == 1:
                self._migrate()
            self._n_inherited = int(_header(self._file, self._path).get("inherited", 0))
            self._unsaved: list[tuple] = []
            self._saved_at = time.monotonic()
            try:
                yield
            finally:
                self._save()

    def inherited(self, n_columns: int) -> Iterator[np.ndarray]:
        """Yield the masks that a search must take in before it starts."""
        for key in list(self._known)[: self._n_inherited]:
            yield np.unpackbits(np.frombuffer(key, dtype=np.uint8), count=n_columns).view(bool)

    def results(self, masks: np.ndarray) -> Results:
        keys = [row.tobytes() for row in np.packbits(masks, axis=1)]
        new = []
        for row, key in enumerate(keys):
            if key not in self._known:
                new.append(row)
                continue
            score, failure = self._known[key]
            if failure:
                self.failures[masks[row].tobytes()] = failure
            yield slice(row, row + 1), np.array([score])
        if not new:
            return
        with contextlib.closing(self._backend.results(masks[new])) as results:
            for part, scores in results:
                rows = np.array(new)[part]
                for row, score in zip(rows.tolist(), scores.tolist(), strict=True):
                    self._unsaved.append(
                        (keys[row], score, self.failures.get(masks[row].tobytes()))
                    )
                if self._backend.is_slow or time.monotonic() > self._saved_at + _QUICK_SECONDS:
                    self._save()
                yield rows, scores

    def _create(self) -> None:
        with self._file as file:
            file.execute("BEGIN")
            file.execute(f"PRAGMA application_id = {_APPLICATION}")
            file.execute(f"PRAGMA user_version = {FORMAT}")
            file.execute("CREATE TABLE header (name TEXT, value TEXT)")
            file.execute("CREATE TABLE scores (subset BLOB, score REAL, failure TEXT)")
            file.executemany("INSERT INTO header VALUES (?, ?)", self._header.items())

    def _migrate(self) -> None:
        with self._file as file:
            file.execute("BEGIN")
            file.execute(f"PRAGMA user_version = {FORMAT}")
            if not self._replays_format_1:
                file.execute("INSERT INTO header VALUES ('inherited', ?)", [len(self._known)])

    def _save(self) -> None:
        with self._file as file:
            file.executemany("INSERT INTO scores VALUES (?, ?, ?)", self._unsaved)
        self._unsaved, self._saved_at = [], time.monotonic()


@contextlib.contextmanager
def _opened(path: Any) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(Path(path).absolute())) as file:
            yield file
    except sqlite3.Error as error:
        raise ValueError(f"{path} cannot serve as a checkpoint: {error}") from None


def _is_blank(file: sqlite3.Connection) -> bool:
    return file.execute("PRAGMA page_count").fetchone()[0] == 0


def _format(file: sqlite3.Connection) -> int:
    return file.execute("PRAGMA user_version").fetchone()[0]


def _header(file: sqlite3.Connection, path: Any) -> dict[str, str]:
    if file.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise ValueError(f"{path} is not a checkpoint of a feature search")
    if not 1 <= (found := _format(file)) <= FORMAT:
        raise ValueError(
            f"the checkpoint {path} has format {found}; this version reads up to {FORMAT}"
        )
    return dict(file.execute("SELECT name, value FROM header"))

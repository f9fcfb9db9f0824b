"""The checkpoint file: an SQLite database, whose writes are atomic and cheap however it grows.

Format 3 has a table `header` of names and texts, and a table `split_scores` with a row for each
subset: the stage of the search, the subset's packed mask over the columns searched, its
little-endian float64 score on each split, the cause if it failed, and a CRC-32 of all those.
"""

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

FORMAT = 3
_APPLICATION = int.from_bytes(b"fbss")


class Record(NamedTuple):
    stage: int
    subset: bytes
    scores: bytes
    failure: str | None

    @property
    def checksum(self) -> int:
        words = f"{self.stage} {self.failure or ''}".encode()
        return zlib.crc32(words + self.subset + self.scores)


class File:
    """An open checkpoint. One of format 0 is blank."""

    def __init__(self, path: Any, connection: sqlite3.Connection) -> None:
        self.path, self.connection = path, connection
        self.format = self._pragma("user_version")
        if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            self.format, self.header = 0, {}
            return
        if self._pragma("application_id") != _APPLICATION:
            raise ValueError(f"{path} is not a checkpoint of a feature search")
        if not 1 <= self.format <= FORMAT:
            raise ValueError(
                f"the checkpoint {path} has format {self.format}; this version reads up to {FORMAT}"
            )
        self.header = dict(connection.execute("SELECT name, value FROM header"))
        if self._pragma("quick_check") != "ok" or not str(self.header.get("seed")).isdecimal():
            raise self.damaged()

    def records(self) -> list[Record]:
        records = []
        for *fields, checksum in self.connection.execute(
            "SELECT * FROM split_scores ORDER BY rowid"
        ):
            records.append(record := Record(*fields))
            typed = all(map(isinstance, record, (int, bytes, bytes)))
            if not typed or record.checksum != checksum:
                raise self.damaged()
        return records

    def start(self, header: dict[str, str], records: Iterable[Record]) -> None:
        """Replace all that the file holds, in one transaction."""
        # With a write-ahead log, a program that is reading the file holds up no write.
        self.connection.execute("PRAGMA journal_mode = WAL")
        with self.connection as file:
            file.execute("BEGIN")
            for (table,) in file.execute("SELECT name FROM sqlite_master").fetchall():
                file.execute(f'DROP TABLE "{table}"')
            file.execute(f"PRAGMA application_id = {_APPLICATION}")
            file.execute(f"PRAGMA user_version = {FORMAT}")
            file.execute("CREATE TABLE header (name TEXT, value TEXT)")
            file.execute(
                "CREATE TABLE split_scores "
                "(stage INTEGER, subset BLOB, scores BLOB, failure TEXT, checksum INTEGER)"
            )
            file.executemany("INSERT INTO header VALUES (?, ?)", header.items())
            self.add(records)
        self.format, self.header = FORMAT, header

    def add(self, records: Iterable[Record]) -> None:
        with self.connection as file:
            rows = ((*record, record.checksum) for record in records)
            file.executemany("INSERT INTO split_scores VALUES (?, ?, ?, ?, ?)", rows)

    def damaged(self) -> ValueError:
        return ValueError(f"the checkpoint {self.path} is damaged: delete it, or name another file")

    def _pragma(self, name: str) -> Any:
        return self.connection.execute(f"PRAGMA {name}").fetchone()[0]


@contextlib.contextmanager
def opened(path: Any) -> Iterator[File]:
    """Open a checkpoint, or make a blank one."""
    try:
        with contextlib.closing(sqlite3.connect(Path(path).absolute())) as connection:
            yield File(path, connection)
    except sqlite3.Error as error:
        raise ValueError(f"{path} cannot serve as a checkpoint: {error}") from None


def exists(path: Any) -> bool:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"checkpoint must be a file's path, got {path!r}")
    return Path(path).exists()

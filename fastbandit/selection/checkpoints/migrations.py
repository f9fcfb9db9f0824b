"""Bring checkpoints of formats 1 and 2 up to date.

Those hold only mean scores, in a table `scores`, and digests that no later version can reproduce.
Their folds were drawn by the rows' positions, their searches made other moves, and they knew
neither samples of rows nor `scoring="auto"`. So such a search keeps its folds, takes in all its
scores first as *inherited*, and goes on from the best.
"""

import numpy as np

from fastbandit.selection.checkpoints.file import FORMAT, File, Record

INHERITED = "inherited"  # in the header: how many of the first records are


def is_older(file: File) -> bool:
    return 0 < file.format < FORMAT


def n_inherited(file: File) -> int | None:
    """Return how many scores come from an older format, or None if the search began in today's."""
    if is_older(file):
        return file.connection.execute("SELECT count(*) FROM scores").fetchone()[0]
    return int(file.header[INHERITED]) if INHERITED in file.header else None


def contents(file: File) -> tuple[dict[str, str], list[Record]]:
    """Return what an older file says, as the header and records of today's format."""
    rows = file.connection.execute("SELECT subset, score, failure FROM scores ORDER BY rowid")
    records = []
    for subset, score, failure in rows:
        if not (isinstance(subset, bytes) and isinstance(score, float)):
            raise file.damaged()
        records.append(Record(0, subset, np.array(score, dtype="<f8").tobytes(), failure))
    return {"seed": file.header["seed"], INHERITED: str(len(records))}, records

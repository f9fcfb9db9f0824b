"""Describe what a search's scores depend on, in terms that outlast an upgrade of any library.

Values are hashed, never objects or code. What this cannot see, such as a scoring function's
closure, is checked by scoring stored subsets again.
"""

import hashlib
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from fastbandit.selection.data.columns import as_floats, category_codes, is_numeric
from fastbandit.selection.data.problem import Problem

_HARMLESS = ("n_jobs", "verbose")
PARAMETER = "estimator parameter "


def identity(problem: Problem) -> dict[str, str]:
    """Return a text for each thing that must be the same for saved scores to serve."""
    tables = [table for table in (problem.X, problem.y, problem.weights) if table is not None]
    described = {
        "data": _digest(part for table in tables for part in _values(table)),
        "splits": _digest(rows.astype("<i8").tobytes() for own in problem.splits for rows in own),
        "scoring": problem.scoring_name,
    }
    for name, value in problem.estimator.get_params().items():
        plain = value is None or isinstance(value, str | numbers.Real)
        if plain and value != "deprecated" and name.rpartition("__")[2] not in _HARMLESS:
            described[PARAMETER + name] = str(
                float(value) if isinstance(value, numbers.Real) else value
            )
    return described


def _values(table: Any) -> Iterator[bytes]:
    yield str(table.shape).encode()
    if scipy.sparse.issparse(table):
        table = table.tocoo()
        yield from _values(np.column_stack([table.row, table.col, table.data]))
        return
    frame = pd.DataFrame(table)
    numeric = is_numeric(frame)
    values = as_floats(frame.iloc[:, numeric])
    yield np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes()
    for column in np.flatnonzero(~numeric):
        codes, texts = category_codes(frame.iloc[:, column])
        yield codes.astype("<i8").tobytes()
        yield "\0".join([str(column), *texts]).encode(errors="surrogatepass")


def _digest(parts: Iterator[bytes]) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(hashlib.sha256(part).digest())
    return hasher.hexdigest()

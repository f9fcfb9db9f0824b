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
        text = _plain_text(value)
        if text not in (None, "deprecated") and name.rpartition("__")[2] not in _HARMLESS:
            described[PARAMETER + name] = text
    return described


def _plain_text(value: Any) -> Any:
    """A setting made only of numbers, text and None, such as class weights; or else None."""
    if value is None or isinstance(value, str | numbers.Real | np.bool_):
        return str(value if value is None or isinstance(value, str) else float(value))
    if isinstance(value, dict):
        items = [_plain_text(item) for item in value.items()]
        return None if None in items else f"{{{', '.join(sorted(items))}}}"
    if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim):
        items = [_plain_text(item) for item in value]
        return None if None in items else f"[{', '.join(items)}]"
    return None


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

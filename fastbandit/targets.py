"""The one rule that says whether a target holds classes or a quantity."""

from typing import Any, Literal

import numpy as np
import pandas as pd

Kind = Literal["classes", "quantity", "identifiers"]

_FEW_NUMBERS = 10  # so many whole numbers are classes, whatever they are
_FEW_LABELS = 30  # so many labels are classes, and so many numbered classes may be uneven
_MOST_IMBALANCE = 10
_LEAST_MEAN_ROWS = 5


def target_kind(y: Any) -> Kind:
    """Say what a target with no missing values holds.

    Text, booleans and pandas categories are classes, or identifiers if there are many and most
    occur once. Numbers with fractions are a quantity. Whole numbers are classes if there are at
    most ten and rows repeat them, or if they count up from 0 or 1 without the gaps and thin tails
    of a count or an age.

    Parameters
    ----------
    y : array-like or Series

    Returns
    -------
    "classes", "quantity" or "identifiers"

    Examples
    --------
    >>> target_kind([3, 7, 7, 3]), target_kind([0.5, 1.25, 3.0]), target_kind(range(18, 65))
    ('classes', 'quantity', 'quantity')
    """
    categorical = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    column = pd.Series(np.asarray(y).ravel()).infer_objects()
    counts = column.value_counts(sort=False)
    recur = 2 * len(counts) <= len(column)
    if categorical or column.dtype.kind not in "iuf":
        return "classes" if recur or len(counts) <= _FEW_LABELS else "identifiers"
    values = counts.index.to_numpy()
    if (values % 1).any():
        return "quantity"
    if len(values) <= _FEW_NUMBERS:
        return "classes" if recur or 2 * len(values) <= _FEW_NUMBERS else "quantity"
    numbered = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
    imbalance = _MOST_IMBALANCE if len(values) <= _FEW_LABELS else 1
    even = counts.max() <= imbalance * counts.min() and counts.mean() >= _LEAST_MEAN_ROWS
    return "classes" if numbered and even else "quantity"

"""Reads what users give for each row and arm: labels, chances, predictions and availability."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from fastbandit.bandits.limits import bounded_array
from fastbandit.bandits.live.arms import has_items
from fastbandit.frames import as_frame, read_frame

Labels = list[Hashable]


def factorised(name: str, arms: Any, ndim: int) -> tuple[Labels, np.ndarray]:
    """The distinct labels in `arms`, and each entry's place among them, as rows × slots."""
    if np.ma.is_masked(arms):
        raise ValueError(f"{name} holds a masked arm")
    if hasattr(arms, "__array__"):
        array = np.asarray(arms)
    elif not has_items(arms):
        raise ValueError(f"{name} must hold an arm for each row, got {arms!r}")
    else:  # NumPy would turn mixed labels into text, and a tuple into a row
        array = np.fromiter(arms, object) if ndim == 1 else np.array(list(arms), object)
    if array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-D like the rewards, got shape {array.shape}")
    if array.dtype.kind in "biu":
        distinct, codes = np.unique(array, return_inverse=True)
        return distinct.tolist(), codes.reshape(len(array), -1)
    entries = list(array.ravel()) if array.dtype.kind in "mM" else array.ravel().tolist()
    try:
        places = {label: place for place, label in enumerate(dict.fromkeys(entries))}
        missing = any(label != label for label in places)
    except TypeError as error:
        raise ValueError(f"{name} holds something that is not an arm's label: {error}") from None
    if missing:
        raise ValueError(f"{name} holds a missing arm")
    codes = np.fromiter(map(places.__getitem__, entries), np.intp, len(entries))
    return list(places), codes.reshape(len(array), -1)


def read_table(name: str, table: Any, n_rows: int) -> tuple[Labels | None, np.ndarray]:
    """A frame's column labels, or None for an array, and the numbers as rows × arms."""
    cells, labels = read_frame(name, table) or (table, None)
    values = bounded_array(name, cells, 2)
    if len(values) != n_rows:
        raise ValueError(f"{name} must be rows × arms, with {n_rows:,} rows, got {values.shape}")
    return labels, values


def column_labels(name: str, width: int, orders: Iterable[Labels]) -> Labels:
    """The arms that the columns of a plain array stand for, given the policies' orders of arms."""
    order, *others = list(orders) or [list(range(width))]
    if any(other != order for other in others):
        raise ValueError(f"the policies list different arms, so {name} must label its columns")
    if width != len(order):
        raise ValueError(f"{name} must be rows × arms, with {len(order):,} arms, got {width:,}")
    return order


def read_available(available: Any, n_rows: int, orders: list[Labels]) -> tuple[Labels, np.ndarray]:
    """Some arms, and whether each may play: one row of flags for the whole log, or one for each."""
    if as_frame("available", available) is not None:
        labels, flags = read_table("available", available, n_rows)
        if not np.isin(flags, (0, 1)).all():
            raise ValueError("a frame given as available must hold booleans")
        return labels or [], flags.astype(bool)
    if not has_items(available):
        raise ValueError(f"available must list arms or flag them, got {available!r}")
    if getattr(available, "dtype", None) == np.bool_ and np.ndim(available) == 2:
        offers, labels = np.asarray(available), None
    else:
        first = next(iter(available), None)
        is_label = isinstance(first, tuple) and any(first in order for order in orders)
        if not has_items(first) or is_label:
            labels = _offered(available, orders)
            return labels, np.ones((1, len(labels)), bool)
        rows = [_offered(row, orders) for row in available]
        labels, codes = factorised("available", [arm for row in rows for arm in row], 1)
        offers = np.zeros((len(rows), len(labels)), bool)
        offers[np.repeat(np.arange(len(rows)), list(map(len, rows))), codes[:, 0]] = True
    if len(offers) != n_rows:
        raise ValueError(f"got {n_rows:,} rewards, but available has {len(offers):,} rows")
    return labels or column_labels("available", offers.shape[1], orders), offers


def _offered(offer: Any, orders: list[Labels]) -> Labels:
    """The arms of one offer: a list of labels, a list of flags, or flags by label."""
    if not has_items(offer):
        raise ValueError(f"each row of available must list arms or flag them, got {offer!r}")
    items = list(offer.values() if isinstance(offer, Mapping) else offer)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        by_label = hasattr(offer, "keys")
        labels = offer.keys() if by_label else column_labels("available", len(items), orders)
        return [label for label, flag in zip(labels, items, strict=True) if flag]
    if isinstance(offer, Mapping) or len(set(items)) < len(items):
        raise ValueError("available must hold distinct labels, or flags that are True or False")
    if not items:
        raise ValueError("no arm is available")
    return items

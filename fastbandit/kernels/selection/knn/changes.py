"""Describe a batch of similar subsets as one base, and the columns each adds or removes."""

import numpy as np

from fastbandit.kernels.jit import inline, kernel

LANES = 8  # subsets scored side by side


@inline
def _choose_base(masks: np.ndarray, base: np.ndarray, gaps: np.ndarray) -> None:
    """Start from the columns that most subsets hold, and move toward the farthest subsets."""
    n_masks, n_columns = masks.shape
    for row in range(n_masks):
        gaps[row] = 0
    widest = 0
    for column in range(n_columns):
        votes = 0
        for row in range(n_masks):
            votes += masks[row, column]
        base[column] = 2 * votes > n_masks
        for row in range(n_masks if 0 < votes < n_masks else 0):
            gaps[row] += masks[row, column] != base[column]
            widest = gaps[row] if gaps[row] > widest else widest
    for column in range(n_columns if widest > 1 else 0):
        helps = True
        for row in range(n_masks):
            helps &= masks[row, column] != base[column] or gaps[row] < widest - 1
        if helps:
            base[column], widest = not base[column], widest - 1
            for row in range(n_masks):
                gaps[row] += 1 if masks[row, column] != base[column] else -1


@kernel
def plan_changes(
    masks: np.ndarray, members: np.ndarray, sizes: np.ndarray, changes: np.ndarray
) -> tuple[int, int]:
    """Return the size of the base, and the most columns by which any subset differs from it.

    Row i of `members` gets the `sizes[i]` columns of subset i, and the row after the last gets the
    base's. Row i of `changes`, zero on entry, gets column + 1 for each column that subset i adds,
    and its negative for each removed.
    """
    n_masks, n_columns = masks.shape
    base = members[n_masks]
    _choose_base(masks, base, sizes)
    most = 1
    for row in range(n_masks):
        count = changed = 0
        for column in range(n_columns):
            members[row, count] = column
            count += masks[row, column]
            if masks[row, column] != base[column]:
                changes[row, changed] = -(column + 1) if base[column] else column + 1
                changed += 1
        sizes[row] = count
        if changed > most:
            most = changed
    size = 0
    for column in range(n_columns):
        held = base[column]
        base[size] = column
        size += held
    return size, most

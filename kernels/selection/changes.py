"""Describe a batch of similar subsets as one base, and the columns each adds or removes."""

import numpy as np

from fastbandit.kernels.jit import kernel

LANES = 8  # subsets scored side by side


@kernel
def plan_changes(
    masks: np.ndarray, members: np.ndarray, sizes: np.ndarray, changes: np.ndarray
) -> tuple[int, int]:
    """Return the size of the base, and the most columns by which any subset differs from it.

    The base holds the columns that most subsets do. Row i of `members` gets the `sizes[i]`
    columns of subset i, and the row after the last gets the base's. Row i of `changes`, zero on
    entry, gets column + 1 for each column that subset i adds, and its negative for each removed.
    """
    n_masks, n_columns = masks.shape
    size = 0
    for column in range(n_columns):
        votes = 0
        for row in range(n_masks):
            votes += masks[row, column]
        members[n_masks, size] = column
        size += 2 * votes > n_masks
    sizes[n_masks] = size
    most = 1
    for row in range(n_masks):
        count = changed = shared = 0
        for column in range(n_columns):
            in_base = shared < size and members[n_masks, shared] == column
            shared += in_base
            members[row, count] = column
            count += masks[row, column]
            if masks[row, column] != in_base:
                changes[row, changed] = -(column + 1) if in_base else column + 1
                changed += 1
        sizes[row] = count
        if changed > most:
            most = changed
    return size, most

"""Classification scores of many subsets' predictions, subsets × test rows.

Split i has the test rows `offsets[i]` to `offsets[i + 1]`. Classes are numbered from 0.
"""

import numpy as np

from fastbandit.kernels.jit import kernel


@kernel
def sum_hits(
    predictions: np.ndarray,
    truth: np.ndarray,
    worth: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    """Overwrite `out`, subsets × splits, with the total `worth` of the rows predicted right."""
    for subset in range(len(predictions)):
        for split in range(len(offsets) - 1):
            total = 0.0
            for test in range(np.uintp(offsets[split]), np.uintp(offsets[split + 1])):
                total += worth[test] * (predictions[subset, test] == truth[test])
            out[subset, split] = total


@kernel
def tally(
    predictions: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    hits: np.ndarray,
    calls: np.ndarray,
) -> None:
    """Add each row's weight to `calls` for its predicted class, and to `hits` if that is right.

    Both are subsets × splits × classes.
    """
    for subset in range(len(predictions)):
        for split in range(len(offsets) - 1):
            for test in range(np.uintp(offsets[split]), np.uintp(offsets[split + 1])):
                predicted = predictions[subset, test]
                calls[subset, split, np.uintp(predicted)] += weights[test]
                hits[subset, split, np.uintp(predicted)] += weights[test] * (
                    predicted == truth[test]
                )


@kernel
def area_under_curve(
    scores: np.ndarray,
    order: np.ndarray,
    positives: np.ndarray,
    negatives: np.ndarray,
    offsets: np.ndarray,
    of_precision: bool,
    out: np.ndarray,
) -> None:
    """Overwrite `out`, subsets × splits, with the ROC AUC, or the average precision.

    `order` sorts each split's `scores` upward, and counts from the split's first row. A row's
    weight stands in `positives` or in `negatives`, with 0 in the other; a split must have both.
    Rows with equal scores pass a threshold together.
    """
    for subset in range(len(scores)):
        for split in range(len(offsets) - 1):
            first = offsets[split]
            area = true = false = true_before = false_before = 0.0
            for rank in range(offsets[split + 1] - 1, first - 1, -1):
                row = np.uintp(first + order[subset, np.uintp(rank)])
                true, false = true + positives[row], false + negatives[row]
                if rank > first:
                    following = np.uintp(first + order[subset, np.uintp(rank - 1)])
                    if scores[subset, following] == scores[subset, row]:
                        continue
                if of_precision:
                    area += (true - true_before) * true / (true + false)
                else:
                    area += (false - false_before) * (true + true_before) / 2
                true_before, false_before = true, false
            out[subset, split] = area / (true if of_precision else true * false)

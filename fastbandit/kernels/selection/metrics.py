"""Classification scores from predictions. Split i has columns `offsets[i]` to `offsets[i + 1]`."""

import numpy as np

from fastbandit.kernels.jit import kernel

HITS, CALLS = range(2)


@kernel
def add_hit_scores(
    predictions: np.ndarray, truth: np.ndarray, worth: np.ndarray, out: np.ndarray
) -> None:
    """Add to each subset's `out` the `worth` of every test row that it predicts right."""
    for subset in range(len(predictions)):
        total = 0.0
        for test in range(len(truth)):
            total += worth[test] * (predictions[subset, test] == truth[test])
        out[subset] += total


@kernel
def add_f1_scores(
    predictions: np.ndarray,
    truth: np.ndarray,
    offsets: np.ndarray,
    class_counts: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each split's weighted mean F1 over the classes that occur or are predicted in it.

    `class_counts` and `weights` are splits × classes; `counts` is scratch, 2 × classes.
    """
    for subset in range(len(predictions)):
        for split in range(len(weights)):
            for label in range(counts.shape[1]):
                counts[HITS, label] = counts[CALLS, label] = 0
            for test in range(offsets[split], offsets[split + 1]):
                label = int(predictions[subset, test])
                counts[CALLS, label] += 1
                counts[HITS, label] += label == truth[test]
            total = weight = 0.0
            for label in range(counts.shape[1]):
                cases = counts[CALLS, label] + class_counts[split, label]
                if cases:
                    total += weights[split, label] * 2 * counts[HITS, label] / cases
                    weight += weights[split, label]
            if weight:
                out[subset] += total / weight


@kernel
def add_auc_scores(
    shares: np.ndarray, truth: np.ndarray, offsets: np.ndarray, counts: np.ndarray, out: np.ndarray
) -> None:
    """Add each split's area under the ROC curve. Both classes must occur in every split.

    `shares` are multiples of 1/k, and `counts` is scratch, 2 × (k + 1).
    """
    k = counts.shape[1] - 1
    for subset in range(len(shares)):
        for split in range(len(offsets) - 1):
            for level in range(k + 1):
                counts[0, level] = counts[1, level] = 0
            for test in range(offsets[split], offsets[split + 1]):
                counts[int(truth[test]), int(shares[subset, test] * k + 0.5)] += 1
            negatives = positives = pairs = 0
            for level in range(k + 1):
                pairs += counts[1, level] * (2 * negatives + counts[0, level])
                negatives += counts[0, level]
                positives += counts[1, level]
            out[subset] += pairs / (2 * negatives * positives)

"""An open-addressing table of subsets, which numbers each in the order first seen.

Nearly every subset is one flip away from another, so an entry holds the number of an *anchor*,
a multi-word bitmask, and the bit flipped. That takes the same few bytes at any width.

A table is (slots, entries, scores, anchors, codes). `slots` holds entry numbers or -1, and its
length is a power of two. A subset's hash is the XOR of its members' `codes`.
"""

import math

import numpy as np

from fastbandit.kernels.jit import inline, kernel

HASH, ANCHOR, FLIP, SIZE = range(4)
NO_FLIP = -1
ALWAYS, NEVER = -1, -2  # stand for the bit of a column that no flip changes
DIGITS = 12


@inline
def _word(anchors: np.ndarray, anchor: int, flip: int, index: int) -> np.uint64:
    return anchors[anchor, index] ^ (np.uint64(flip >> 6 == index) << np.uint64(flip & 63))


@kernel
def locate(
    table: tuple,
    counts: np.ndarray,
    weights: np.ndarray,
    subset: np.ndarray,
    flips: np.ndarray,
    insert: bool,
    found: np.ndarray,
) -> None:
    """Put in `found` the entry for each flip of `subset`: new ones if `insert`, or else -1.

    `counts` holds the numbers of entries and anchors. There must be room for one more anchor,
    and for an entry per flip. A subset's size is the sum of its members' `weights`.
    """
    slots, entries, scores, anchors, codes = table
    known, anchor = counts[0], counts[1]
    code = size = 0
    for index in range(anchors.shape[1]):
        anchors[anchor, index] = 0
    for bit in range(len(subset)):
        anchors[anchor, bit >> 6] |= np.uint64(subset[bit]) << np.uint64(bit & 63)
        code ^= codes[bit] * subset[bit]
        size += weights[bit] * subset[bit]
    for position in range(len(flips)):
        flip = flips[position]
        wanted, new_size = code, size
        if flip != NO_FLIP:
            wanted ^= codes[flip]
            new_size += -weights[flip] if subset[flip] else weights[flip]
        slot = wanted & (len(slots) - 1)
        while slots[slot] >= 0:
            entry = slots[slot]
            if entries[entry, HASH] == wanted:
                same = True
                for index in range(anchors.shape[1]):
                    theirs = _word(anchors, entries[entry, ANCHOR], entries[entry, FLIP], index)
                    same &= theirs == _word(anchors, anchor, flip, index)
                if same:
                    break
            slot = (slot + 1) & (len(slots) - 1)
        if insert and slots[slot] < 0:
            entry = counts[0]
            entries[entry, HASH], entries[entry, ANCHOR] = wanted, anchor
            entries[entry, FLIP], entries[entry, SIZE] = flip, new_size
            scores[entry] = np.nan
            slots[slot] = entry
            counts[0] += 1
        found[position] = slots[slot]
    counts[1] += counts[0] > known


@kernel
def reindex(slots: np.ndarray, entries: np.ndarray) -> None:
    """Enter `entries` in empty `slots`."""
    for entry in range(len(entries)):
        slot = entries[entry, HASH] & (len(slots) - 1)
        while slots[slot] >= 0:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = entry


@kernel
def unpack(
    entries: np.ndarray, anchors: np.ndarray, wanted: np.ndarray, bits: np.ndarray, out: np.ndarray
) -> None:
    """Write each `wanted` entry as a boolean row of `out`, whose column j shows `bits[j]`."""
    for row in range(len(wanted)):
        anchor, flip = entries[wanted[row], ANCHOR], entries[wanted[row], FLIP]
        for column in range(len(bits)):
            bit = bits[column]
            if bit < 0:
                out[row, column] = bit == ALWAYS
            else:
                word = _word(anchors, anchor, flip, bit >> 6)
                out[row, column] = (word >> np.uint64(bit & 63)) & np.uint64(1)


@kernel
def store(
    entries: np.ndarray, scores: np.ndarray, wanted: np.ndarray, values: np.ndarray, best: int
) -> int:
    """Record scores and return the best entry so far: fittest, then smallest, then first.

    Scores are rounded, so that equal ones are equal however they were summed.
    """
    for position in range(len(wanted)):
        entry, score = wanted[position], values[position]
        if 1e-280 < abs(score) < 1e280:
            scale = math.pow(10.0, DIGITS - np.ceil(math.log10(abs(score))))
            score = np.rint(score * scale) / scale
        scores[entry] = score
        if best < 0 or score > scores[best]:
            best = entry
        elif score == scores[best]:
            smaller = entries[best, SIZE] - entries[entry, SIZE]
            if smaller > 0 or (smaller == 0 and entry < best):
                best = entry
    return best

"""An open-addressing table of subsets, which numbers each in the order first seen.

Nearly every subset is one *move*, of one flip or two, away from another. So an entry holds the
number of an *anchor*, a multi-word bitmask, and the bits flipped: the same few bytes at any width.

A table is (slots, entries, scores, anchors, codes). `slots` holds entry numbers or -1, and its
length is a power of two. A subset's hash is the XOR of its members' `codes`.
"""

import math

import numpy as np

from fastbandit.kernels.jit import inline, kernel

MOST_FLIPS = 2  # in a move, which is a row of distinct bits padded with NO_FLIP
NO_FLIP = -1
HASH, ANCHOR, SIZE, FLIPS = range(4)
ALWAYS, NEVER = -1, -2  # stand for the bit of a column that no flip changes
DIGITS = 12


@inline
def _word(entries: np.ndarray, anchors: np.ndarray, entry: int, index: int) -> np.uint64:
    word = anchors[entries[entry, ANCHOR], index]
    for at in range(FLIPS, FLIPS + MOST_FLIPS):
        flip = entries[entry, at]
        word ^= np.uint64(flip >> 6 == index) << np.uint64(flip & 63)
    return word


@inline
def has_hash(slots: np.ndarray, entries: np.ndarray, code: int) -> bool:
    """Whether any entry has this hash: all but certainly, whether its subset is in the table."""
    slot = code & (len(slots) - 1)
    while slots[slot] >= 0 and entries[slots[slot], HASH] != code:
        slot = (slot + 1) & (len(slots) - 1)
    return slots[slot] >= 0


@kernel
def locate(
    table: tuple,
    counts: np.ndarray,
    weights: np.ndarray,
    subset: np.ndarray,
    moves: np.ndarray,
    insert: bool,
    found: np.ndarray,
) -> None:
    """Put in `found` the entry for each move from `subset`: new ones if `insert`, or else -1.

    `counts` holds the numbers of entries and anchors. There must be room for one more anchor, and
    for one more entry than are inserted. A subset's size is the sum of its members' `weights`.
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
    for move in range(len(moves)):
        new = counts[0]  # written in the first free entry, which is kept only if it is needed
        entries[new, HASH], entries[new, ANCHOR], entries[new, SIZE] = code, anchor, size
        for at in range(MOST_FLIPS):
            flip = entries[new, FLIPS + at] = moves[move, at] if at < moves.shape[1] else NO_FLIP
            if flip != NO_FLIP:
                entries[new, HASH] ^= codes[flip]
                entries[new, SIZE] += -weights[flip] if subset[flip] else weights[flip]
        slot = entries[new, HASH] & (len(slots) - 1)
        while slots[slot] >= 0:
            old = slots[slot]
            same = entries[old, HASH] == entries[new, HASH]
            for index in range(anchors.shape[1] if same else 0):
                same &= _word(entries, anchors, old, index) == _word(entries, anchors, new, index)
            if same:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if insert and slots[slot] < 0:
            slots[slot], scores[new] = new, np.nan
            counts[0] += 1
        found[move] = slots[slot]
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
        index, word = -1, np.uint64(0)
        for column in range(len(bits)):
            bit = bits[column]
            if bit < 0:
                out[row, column] = bit == ALWAYS
                continue
            if bit >> 6 != index:
                index = bit >> 6
                word = _word(entries, anchors, wanted[row], index)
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

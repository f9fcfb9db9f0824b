"""k-NN predictions for a batch of similar subsets, one subset in each lane.

Neighbours are those of the float64 sum of squared differences in column order, with ties going
to the earlier row. Float32 decides only where its error provably cannot matter. A float32
distance K of a true distance D over s columns, with u = 2⁻²⁴, has |K − D| ≤ ρD + α:

- Rounding the inputs costs at most 4u‖query‖√D ≤ 2⁻¹⁴D + 2⁻³²‖query‖², and 4uD.
- The sums cost at most (s + 2)u(8‖query‖² + 2B), where the base's distance B is at most D plus
  the terms later removed.

So a row whose K is above `_reach` of the k-th least K is farther than all k. Where any other row
is within that reach and could change the prediction, the rows within it are compared exactly. Small
whole numbers need none of this, since float32 holds their distances exactly.
"""

import numpy as np

from fastbandit.kernels.jit import inline, kernel
from fastbandit.kernels.lanes import Value, View, flat, fma, like, maximum, minimum, where
from fastbandit.kernels.selection.bits import bits_of, lowest_bit, number_of, packed
from fastbandit.kernels.selection.changes import LANES
from fastbandit.kernels.selection.distances import (
    MAGNITUDE,
    QUERIES,
    base_distances,
    pick_seeds,
    shortlist,
    squared_norms,
)

VOTE, SHARE, MEAN = range(3)  # of classes; of the second of two classes; of numbers
DEPTH = 6  # least keys found in one pass
_CACHED = 100_000  # a base of more numbers leaves the cache, so more queries share a pass
_SIGN, _CAP, _PEAK = 1, 2, 3  # rows of a layer, counted from its end


@inline
def _sift(least: Value, key: Value) -> tuple[Value, Value]:
    return where(key < least, key, least), where(key < least, least, key)


@inline
def _least_keys(distances: View, count: int, k: int, index_mask: int, out: np.ndarray) -> None:
    """Sort out each lane's k + 1 least keys: distances whose low bits give their position."""
    values, results = flat(distances, LANES), flat(out, LANES)
    keep = like(results, MAGNITUDE & ~index_mask)
    floor = like(results, 0)
    for first in range(0, k + 1, DEPTH):
        # Keys below the floor, found by earlier passes, wrap around to the top.
        tag = like(results, 0) - floor
        a = b = c = d = e = f = like(results, 0xFFFFFFFF)
        if k == 1:
            for position in range(count):
                a, key = _sift(a, (bits_of(values[position * LANES]) & keep) + tag)
                b, tag = _sift(b, key)[0], tag + 1
        else:
            for position in range(count):
                a, key = _sift(a, (bits_of(values[position * LANES]) & keep) + tag)
                b, key = _sift(b, key)
                c, key = _sift(c, key)
                d, key = _sift(d, key)
                e, key = _sift(e, key)
                f, tag = _sift(f, key)[0], tag + 1
        at = first * LANES
        results[at], results[at + LANES] = a + floor, b + floor
        results[at + 2 * LANES], results[at + 3 * LANES] = c + floor, d + floor
        results[at + 4 * LANES], results[at + 5 * LANES] = e + floor, f + floor
        floor = f + floor + 1


@inline
def _index_mask(count: int) -> int:
    mask = 31
    while mask < count:
        mask = 2 * mask + 1
    return mask


@inline
def _reach(key: Value, index_mask: int, n_terms: int, slack: Value) -> Value:
    relative = 2.0**-14 + (n_terms + 8) * 2.0**-23
    return number_of(key) * ((1 + 3 * index_mask * 2.0**-23) * (1 + 4 * relative)) + 3 * slack


@inline
def _slack(layers: View, n_layers: int, stride: int, query: int, norm: Value, terms: int) -> Value:
    """The α of the error bound, for each lane."""
    values = flat(layers, LANES)
    slack = like(values, norm * (2.0**-31 + (terms + 8) * 2.0**-21) + 2.0**-100)
    for layer in range(n_layers):
        own, end = values[(layer * stride + query) * LANES], (layer + 1) * stride
        sign, cap = values[(end - _SIGN) * LANES], values[(end - _CAP) * LANES]
        widest = abs(own) + values[(end - _PEAK) * LANES]
        slack += abs(sign) * minimum(own * own, cap) * 2.0**-31
        slack += where(sign < 0, minimum(widest * widest, cap), 0.0) * ((terms + 8) * 2.0**-23)
    return slack


@inline
def _lay_out(
    table: View,
    stride: int,
    n_rows: int,
    caps: View,
    peaks: View,
    changes: np.ndarray,
    n_layers: int,
    out: View,
) -> None:
    """Put side by side the first changed column of each group of subsets, then the second..."""
    for subset in range(len(changes)):
        for layer in range(n_layers):
            change = changes[subset, layer]
            column = abs(change) - (change != 0)
            start = (subset // LANES * n_layers + layer) * stride * LANES + subset % LANES
            for row in range(n_rows):
                out[start + row * LANES] = table[column * stride + row]
            out[start + (stride - _SIGN) * LANES] = (change > 0) - (change < 0)
            out[start + (stride - _CAP) * LANES] = caps[column]
            out[start + (stride - _PEAK) * LANES] = peaks[column]


@inline
def _lane_distances(
    base: View,
    rows: np.ndarray,
    count: int,
    query: int,
    layers: View,
    n_layers: int,
    stride: int,
    capped: bool,
    out: View,
) -> None:
    """Write each lane's distances to `rows[:count]`: the base's, changed by layer after layer."""
    values, results, done = flat(layers, LANES), flat(out, LANES), 0
    if n_layers > 1 and not capped:  # two layers in one pass, as learned moves have
        a, b, done = values[query * LANES], values[(stride + query) * LANES], 2
        p, q = values[(stride - _SIGN) * LANES], values[(2 * stride - _SIGN) * LANES]
        for position in range(count):
            row = np.intp(rows[position])
            gap, other = values[row * LANES] - a, values[(stride + row) * LANES] - b
            results[position * LANES] = fma(gap * p, gap, fma(other * q, other, like(a, base[row])))
    for layer in range(done, n_layers):
        start, end = layer * stride, (layer + 1) * stride
        own = values[(start + query) * LANES]
        sign, cap = values[(end - _SIGN) * LANES], values[(end - _CAP) * LANES]
        for position in range(count):
            row = np.intp(rows[position])
            gap = values[(start + row) * LANES] - own
            before = results[position * LANES] if layer else like(own, base[row])
            results[position * LANES] = fma(sign, minimum(gap * gap, cap), before)


@inline
def _exact_distance(
    table: View, a: int, b: int, members: np.ndarray, subset: int, size: int, n_numeric: int
) -> float:
    distance = 0.0
    for position in range(size):
        column = members[np.uintp(subset), position]
        gap = table[a + column] - table[b + column]
        if column < n_numeric:
            distance += gap * gap
        elif gap != 0.0:
            distance = distance + 1.0 + 1.0  # two one-hot columns differ
    return distance


@inline
def _insert(distance: float, target: float, nearest: View, targets: View, k: int) -> None:
    """Put a row among one lane's k nearest so far, after any that are as near."""
    at = (k - 1) * LANES
    if distance < nearest[at]:
        while at > 0 and distance < nearest[at - LANES]:
            nearest[at], targets[at] = nearest[at - LANES], targets[at - LANES]
            at -= LANES
        nearest[at], targets[at] = distance, target


@inline
def _combine(targets: View, k: int, how: int) -> Value:
    """Each lane's commonest target, or the least of those that tie, for a VOTE; else its mean."""
    values = flat(targets, LANES)
    result = most = like(values, 0.0)
    if how != VOTE or k == 1:
        for rank in range(k):
            result += values[rank * LANES]
        return result / k if k > 1 else result
    for rank in range(k):
        label, count = values[rank * LANES], like(values, 1.0)
        for other in range(rank + 1, k):
            count += where(values[other * LANES] == label, like(values, 1.0), 0.0)
        count -= label * 2.0**-32
        result, most = where(count > most, label, result), maximum(count, most)
    return result


@inline
def _n_dissenters(
    distances: View, rows: np.ndarray, count: int, reach: Value, labels: View, prediction: Value
) -> Value:
    """How many rows within each lane's reach are not of its predicted class."""
    values = flat(distances, LANES)
    dissenters, predicted = like(bits_of(reach), 0), like(reach, prediction)
    for position in range(count):
        dissents = (values[position * LANES] <= reach) & (predicted != labels[rows[position]])
        dissenters = where(dissents, dissenters + 1, dissenters)
    return dissenters


@inline
def _settle(
    exact: tuple,
    query: int,
    group: int,
    count: int,
    reach: Value,
    lanes: int,
    plan: tuple,
    scratch: tuple,
    settings: tuple,
) -> None:
    """Replace the targets of `lanes` by those of their exact neighbours, among those in reach."""
    (precise, labels), k, n_numeric = exact, settings[0], settings[1]
    members, sizes, n_columns = plan[1], plan[2], plan[3].shape[1]
    distances, targets, rows = flat(scratch[2], LANES), flat(scratch[3], 1), scratch[5]
    nearest = targets[k * LANES :]
    for rank in range(k):
        flat(nearest, LANES)[rank * LANES] = np.inf
    for first in range(0, count, 8):
        reached = 0  # a bit for each lane and each of eight rows
        for offset in range(8 if first + 8 < count else count - first):
            within = packed(distances[(first + offset) * LANES] <= reach) & lanes
            reached |= within << (offset * LANES)
        while reached:
            bit = lowest_bit(reached)
            reached &= reached - 1
            row, lane = rows[np.uintp(first + (bit >> 3))], bit & (LANES - 1)
            own, other, subset = query * n_columns, row * n_columns, group + lane
            size = sizes[np.uintp(subset)]
            distance = _exact_distance(precise, own, other, members, subset, size, n_numeric)
            _insert(distance, labels[row], nearest[lane:], targets[lane:], k)
        lanes &= packed(flat(nearest, LANES)[(k - 1) * LANES] > 0.0)  # nothing beats a duplicate
        if not lanes:
            break


@kernel
def predict(
    tables: tuple,
    plan: tuple,
    scratch: tuple,
    settings: tuple,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """Fill `out[subset, start:stop]`, where the test rows of all splits are numbered in turn.

    `NeighbourScorer` documents the arrays, and `plan_changes` the plan.
    """
    coarse, exact, targets, all_peaks, all_caps, n_trains, offsets = tables
    base, changes = plan[0], plan[3]
    all_layers, all_bases, floats, nearest, keys, rows, seeds, starts, words = scratch
    k, n_numeric, n_layers, n_seeds, how, exact_below = settings
    n_columns, stride, n_terms = coarse.shape[1], coarse.shape[2], len(base) + n_layers
    caps, least, neighbours = flat(all_caps, 1), flat(keys, LANES), flat(nearest, 1)
    bases, distances = flat(all_bases, 1), flat(floats, 1)
    norms, reaches = bases[QUERIES * stride :], distances[stride * LANES :]
    n_numbers = 0
    for position in range(len(base)):
        n_numbers += base[position] < n_numeric

    for split in range(len(n_trains)):
        n_train, to_row = n_trains[split], n_trains[split] - offsets[split]
        first = to_row + (start if start > offsets[split] else offsets[split])
        last = to_row + (stop if stop < offsets[split + 1] else offsets[split + 1])
        if first >= last:
            continue
        table = flat(coarse, 1)[split * n_columns * stride :]
        precise = flat(exact, 1)[split * stride * n_columns :]
        labels, peaks = flat(targets, 1)[split * stride :], flat(all_peaks, 1)[split * n_columns :]
        _lay_out(table, stride, last, caps, peaks, changes, n_layers, flat(all_layers, 1))
        squared_norms(table, stride, last + QUERIES, base, n_numbers, norms)
        prunes = n_train >= 4 * n_seeds
        for row in range(n_train):
            rows[row] = row

        step = QUERIES if n_train * len(base) > _CACHED else 4
        for block in range(first, last, step):
            n_queries = step if block + step < last else last - block
            base_distances(
                table, stride, n_train, block, n_queries, base, n_numbers, caps, norms, bases
            )
            for turn in range(n_queries if prunes else 0):
                pick_seeds(
                    bases[turn * stride :], n_train, n_seeds, _index_mask(n_train), seeds, turn
                )

            # A group's columns stay in the processor's cache from one query to the next.
            for group in range(0, len(out), LANES):
                layers = flat(all_layers, 1)[group * n_layers * stride :]
                n_lanes = LANES if group + LANES < len(out) else len(out) - group
                for turn in range(n_queries):
                    query, around = block + turn, bases[turn * stride :]
                    slack = _slack(layers, n_layers, stride, query, norms[query], n_terms)
                    count, reach, index_mask = n_seeds if prunes else n_train, slack, 0
                    for position in range(n_seeds if prunes else 0):
                        rows[position] = seeds[np.uintp(turn * n_seeds + position)]
                    # A first round over the seeds alone bounds how far the neighbours can be.
                    for final in range(0 if prunes else 1, 2):
                        _lane_distances(
                            around,
                            rows,
                            count,
                            query,
                            layers,
                            n_layers,
                            stride,
                            n_numeric < n_columns,
                            distances,
                        )
                        index_mask = _index_mask(count)
                        _least_keys(distances, count, k, index_mask, keys)
                        reach = _reach(least[(k - 1) * LANES], index_mask, n_terms, slack)
                        flat(reaches, LANES)[0] = reach
                        if not final:
                            count = shortlist(
                                table, stride, around, n_train, query, caps, changes, group,
                                n_layers, reaches, starts, reaches[LANES:], words, rows,
                            )  # fmt: skip

                    rounded = number_of(least[(k - 1) * LANES]) >= exact_below / (index_mask + 1)
                    doubtful = packed(rounded & (number_of(least[k * LANES]) <= reach))
                    doubtful &= (1 << n_lanes) - 1 if count > k else 0
                    for at in range(k * LANES):
                        neighbours[at] = labels[rows[np.uintp(keys[at] & index_mask)]]
                    prediction = _combine(neighbours, k, how)
                    if doubtful and how != MEAN:
                        dissenters = _n_dissenters(
                            distances, rows, count, reach, labels, prediction
                        )
                        doubtful &= packed(dissenters > ((k - 1) // 2 if how == VOTE else 0))
                    if doubtful:
                        _settle(
                            (precise, labels),
                            query,
                            group,
                            count,
                            reach,
                            doubtful,
                            plan,
                            scratch,
                            settings,
                        )
                        prediction = _combine(neighbours, k, how)
                    flat(nearest, LANES)[0] = prediction
                    for lane in range(n_lanes):
                        out[np.uintp(group + lane), np.uintp(query - to_row)] = neighbours[lane]

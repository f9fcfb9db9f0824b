"""k-NN predictions for a batch of similar subsets, one subset in each lane.

Neighbours are those of the float64 sum of squared differences in column order, with ties going
to the earlier row. Float32 decides only where its error provably cannot matter. A float32
distance K of a true distance D over s columns, with u = 2⁻²⁴, has |K − D| ≤ ρD + α:

- Rounding the inputs costs at most 4u‖query‖√D ≤ 2⁻¹⁴D + 2⁻³²‖query‖², and 4uD.
- The sums cost at most (s + 2)u(8‖query‖² + 2B), where the base's distance B is at most D plus
  the terms later removed.

So a row whose K is above `_reach` of the k-th least K is farther than all k. Where any other row
is within that reach, the rows within it are compared exactly. Small whole numbers need none of
this, since float32 holds their distances exactly.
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
    out: View,
) -> None:
    """Write each lane's distances to `rows[:count]`: the base's, changed by one layer at a time."""
    values, results = flat(layers, LANES), flat(out, LANES)
    for layer in range(n_layers):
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
def _insert(
    distance: float, position: int, nearest: np.ndarray, keys: np.ndarray, lane: int, k: int
) -> None:
    """Put a row among the k nearest so far, after any that are as near."""
    if distance < nearest[k - 1]:
        rank = k - 1
        while rank > 0 and distance < nearest[rank - 1]:
            nearest[rank] = nearest[rank - 1]
            keys[rank * LANES + lane] = keys[(rank - 1) * LANES + lane]
            rank -= 1
        nearest[rank], keys[rank * LANES + lane] = distance, position


@inline
def _combine(targets: View, k: int, votes: bool) -> Value:
    """Each lane's commonest target, or the least of those that tie, if `votes`; else its mean."""
    values = flat(targets, LANES)
    result = most = like(values, 0.0)
    if not votes:
        for rank in range(k):
            result += values[rank * LANES]
        return result / k if k > 1 else result
    for rank in range(k):
        label, count = values[rank * LANES], like(values, 0.0)
        for other in range(rank, k):
            count += where(values[other * LANES] == label, like(values, 1.0), 0.0)
        count -= label * 2.0**-32
        result, most = where(count > most, label, result), maximum(count, most)
    return result


@inline
def _settle(
    precise: View,
    query: int,
    subset: int,
    count: int,
    distances: View,
    reach: Value,
    plan: tuple,
    scratch: tuple,
    settings: tuple,
) -> None:
    """Replace one subset's keys by the positions of its exact neighbours, among those in reach."""
    members, sizes, n_columns = plan[1], plan[2], plan[3].shape[1]
    nearest, keys, rows = scratch[3], scratch[4], scratch[5]
    k, n_numeric, lane = settings[0], settings[1], subset % LANES
    for rank in range(k):
        nearest[rank] = np.inf
    for position in range(count):
        if abs(distances[position * LANES + lane]) <= reach:
            own, other = query * n_columns, rows[position] * n_columns
            exact = _exact_distance(precise, own, other, members, subset, sizes[subset], n_numeric)
            _insert(exact, position, nearest, keys, lane, k)
            if nearest[k - 1] == 0.0:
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
    k, n_numeric, n_layers, n_seeds, votes, exact_below = settings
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
                            around, rows, count, query, layers, n_layers, stride, distances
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
                    while doubtful:
                        lane = lowest_bit(doubtful)
                        doubtful &= doubtful - 1
                        _settle(
                            precise, query, group + lane, count, distances, reaches[lane],
                            plan, scratch, settings,
                        )  # fmt: skip
                    for at in range(k * LANES):
                        neighbours[at] = labels[rows[np.uintp(keys[at] & index_mask)]]
                    flat(nearest, LANES)[0] = _combine(neighbours, k, votes)
                    for lane in range(n_lanes):
                        out[np.uintp(group + lane), np.uintp(query - to_row)] = neighbours[lane]

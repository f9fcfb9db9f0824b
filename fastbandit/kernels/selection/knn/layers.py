"""The distances of eight subsets at once: their base's, changed by one *layer* after another.

A layer holds one changed column of each subset, side by side, and then three rows about them.

A float32 distance K of a true distance D over s columns, with u = 2⁻²⁴, has |K − D| ≤ ρD + α:

- Rounding the inputs costs at most 4u‖query‖√D ≤ 2⁻¹⁴D + 2⁻³²‖query‖², and 4uD.
- The sums cost at most (s + 2)u(8‖query‖² + 2B), where the base's distance B is at most D plus
  the terms later removed.

So a row whose K is above the *reach* of the k-th least K is farther than all k.
"""

import numpy as np

from fastbandit.kernels.jit import inline
from fastbandit.kernels.lanes import Value, View, flat, fma, gather_four, like, minimum, where
from fastbandit.kernels.selection.knn.bits import number_of
from fastbandit.kernels.selection.knn.changes import LANES

_SIGN, _CAP, _PEAK = 1, 2, 3  # rows of a layer, counted from its end


@inline
def lay_out(
    table: np.ndarray,
    n_rows: int,
    caps: View,
    peaks: View,
    changes: np.ndarray,
    n_layers: int,
    out: View,
) -> None:
    """Put side by side the first changed column of each group of subsets, then the second..."""
    stride, values = table.shape[1], flat(out, LANES)
    for group in range(len(changes) // LANES):
        for layer in range(n_layers):
            start = (group * n_layers + layer) * stride * LANES
            for lane in range(LANES):
                change, end = changes[group * LANES + lane, layer], start + stride * LANES + lane
                column = out[start + lane] = abs(change) - (change != 0)
                out[end - _SIGN * LANES] = (change > 0) - (change < 0)
                out[end - _CAP * LANES], out[end - _PEAK * LANES] = caps[column], peaks[column]
            columns = values[start]
            for row in range(0, n_rows, 4):
                a, b, c, d = gather_four(table, columns, row)
                at = start + row * LANES
                values[at], values[at + LANES] = a, b
                values[at + 2 * LANES], values[at + 3 * LANES] = c, d


@inline
def lane_distances(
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
def reach_of(key: Value, index_mask: int, n_terms: int, slack: Value) -> Value:
    relative = 2.0**-14 + (n_terms + 8) * 2.0**-23
    return number_of(key) * ((1 + 3 * index_mask * 2.0**-23) * (1 + 4 * relative)) + 3 * slack


@inline
def slack_of(
    layers: View, n_layers: int, stride: int, query: int, norm: Value, terms: int
) -> Value:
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

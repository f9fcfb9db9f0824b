"""Thompson sampling by the formulas of Marmerola's blog, as a user's policy for two arms.

Each of its departures from Chapelle and Li's method can be switched on alone. With none, this is
`ThompsonSamplingLR(approximation="laplace", fit_intercept=False, buffer_size=...)` on one feature.
"""

import numba
import numpy as np

from fastbandit.extend import sigmoids

SLIPS = {
    "labels": "rewards of 0 and 1 go into a loss for labels of −1 and 1",
    "deviation": "draws have deviation α/q, not √(α/q)",
    "exponent": "the precision uses σ(m·x − 1), not σ(m·x)",
    "wait": "play is random unless the buffer shows each arm both paying and not",
}
# After a Newton step this short, the error left is far below 1% of a posterior deviation.
_LAST_STEP = 0.03


class BlogThompson:
    """Every round, each arm is the prior fitted to its rows among the last `buffer_size`."""

    def __init__(self, seed, slips=tuple(SLIPS), lambda_=5.0, alpha=5.0, buffer_size=400):
        if unknown := set(slips) - set(SLIPS):
            raise ValueError(f"there is no slip {min(unknown)!r}; there are {', '.join(SLIPS)}")
        self.slips, self.lambda_, self.alpha = set(slips), lambda_, alpha
        self.rng = np.random.default_rng(seed)
        # For each arm and slot: x, and x times its label. Both are 0 if the other arm was played.
        self.rows = np.zeros((2, 2, buffer_size))
        self.outcomes = [None] * buffer_size
        self.counts = dict.fromkeys([(0, 0), (0, 1), (1, 0), (1, 1)], 0)
        self.m, self.q, self.round = [0.0, 0.0], [lambda_, lambda_], 0

    def choose(self, x):
        if "wait" in self.slips and 0 in self.counts.values():
            return int(self.rng.random() < 0.5)
        power = 1.0 if "deviation" in self.slips else 0.5
        normal, (m0, m1), (q0, q1) = self.rng.standard_normal, self.m, self.q
        w0 = m0 + (self.alpha / q0) ** power * normal()
        w1 = m1 + (self.alpha / q1) ** power * normal()
        return int((w1 - w0) * x.item() > 0)

    def update(self, arm, reward, x):
        slot = self.round % len(self.outcomes)
        leaving, self.outcomes[slot] = self.outcomes[slot], (arm, reward)
        self.round += 1
        self.counts[arm, reward] += 1
        if leaving:
            self.counts[leaving] -= 1
            if leaving[0] != arm:
                self._refit(leaving[0], slot, 0.0, 0.0)
        self._refit(arm, slot, x.item(), reward if "labels" in self.slips else 2 * reward - 1)

    def _refit(self, arm, slot, x, label):
        offset = 1.0 if "exponent" in self.slips else 0.0
        fit = _replace_row(self.rows, arm, slot, x, label, self.m[arm], self.lambda_, offset)
        self.m[arm], self.q[arm] = fit


@numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy")
def _replace_row(rows, arm, slot, x, label, m, lambda_, offset):
    """Minimise λm²/2 + Σ log(1 + exp(−label·m·x)) from the last `m`; give it and its precision."""
    xs, signed = rows[arm, 0], rows[arm, 1]
    xs[slot], signed[slot] = x, label * x
    step = np.inf
    while abs(step) > _LAST_STEP:
        slope, curvature = lambda_ * m, lambda_
        for i in range(len(signed)):
            hit, miss = sigmoids(m * signed[i])
            slope -= signed[i] * miss
            curvature += signed[i] ** 2 * hit * miss
        step = min(max(slope / curvature, -1.0), 1.0)
        m -= step
    q = lambda_
    for i in range(len(xs)):
        hit, miss = sigmoids(m * xs[i] - offset)
        q += xs[i] ** 2 * hit * miss
    return m, q

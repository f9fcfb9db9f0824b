"""Bandit worlds and policies over float32 arrays with episodes last, for JAX and NumPy alike.

`ops` holds what the two do differently: the array namespace `xp`, and the quickest way each has
to reduce over, read and write an array's arms. `rng` draws `uniform`, `normal` and `beta` arrays.
"""

from dataclasses import dataclass

import numpy as np


def sigmoid(ops, z):
    return 0.5 + 0.5 * ops.xp.tanh(0.5 * z)


def play_round(ops, rng, world, policy, truth, state, t):
    """Play round `t`, counted from 1, of every episode. Return the new state and the regrets."""
    x, means = world.draw(ops, rng, truth)
    arm, seen = policy.choose(ops, rng, state, x, t)
    mean = ops.take(means, arm)
    reward = (rng.uniform(mean.shape) < mean).astype(np.float32)
    return policy.update(ops, state, arm, reward, seen), ops.max(means) - mean


@dataclass(frozen=True)
class LogisticWorld:
    """Standard normal weights, new in each episode, and contexts uniform on (−0.5, 0.5)."""

    n_arms: int
    n_features: int
    weight_scale: float = 1.0

    def start(self, ops, rng, episodes):
        return self.weight_scale * rng.normal((self.n_arms, self.n_features, episodes))

    def draw(self, ops, rng, weights):
        x = rng.uniform(weights.shape[1:]) - 0.5
        return x, sigmoid(ops, ops.dot(weights, x))


class DatasetWorld:
    """Rows drawn with replacement, and an arm for each class in `y`, numbered from 0."""

    def __init__(self, X, y):
        self.X, self.y = np.asarray(X, np.float32), np.asarray(y, np.int32)
        self.n_arms, self.n_features = int(self.y.max()) + 1, self.X.shape[1]

    def start(self, ops, rng, episodes):
        return ops.xp.zeros(episodes, np.float32)

    def draw(self, ops, rng, blank):
        xp = ops.xp
        rows = (rng.uniform(blank.shape) * len(self.y)).astype(np.int32)
        pays = xp.arange(self.n_arms)[:, None] == xp.asarray(self.y)[rows]
        return xp.asarray(self.X)[rows].T, pays.astype(np.float32)


class BernoulliWorld:
    n_features = 0

    def __init__(self, means):
        self.means = np.asarray(means, np.float32)
        self.n_arms = len(self.means)

    def start(self, ops, rng, episodes):
        return ops.xp.tile(self.means[:, None], (1, episodes))

    def draw(self, ops, rng, means):
        return None, means


@dataclass(frozen=True)
class _Contextual:
    """A normal posterior for each arm: means, and a covariance or a diagonal of precisions."""

    lambda_: float = 1.0
    alpha: float = 1.0
    covariance: str = "full"
    fit_intercept: bool = True

    def start(self, ops, world, episodes):
        xp, n_weights = ops.xp, world.n_features + self.fit_intercept
        means = xp.zeros((world.n_arms, n_weights, episodes), np.float32)
        if self.covariance == "diagonal":
            return means, means + self.lambda_
        prior = xp.eye(n_weights, dtype=np.float32)[:, :, None] / self.lambda_
        return means, xp.tile(prior, (world.n_arms, 1, 1, episodes))

    def design(self, ops, x):
        xp = ops.xp
        return ops.keep(xp.concatenate([x, xp.ones_like(x[:1])]) if self.fit_intercept else x)

    def direction(self, ops, spreads, x):
        return ops.keep(x / spreads if self.covariance == "diagonal" else ops.dot(spreads, x))

    def choose(self, ops, rng, state, x, t):
        (means, spreads), x = state, self.design(ops, x)
        directions = self.direction(ops, spreads, x)
        scores, variances = ops.keep((ops.dot(means, x), ops.dot(directions, x)))
        arm = ops.keep(self.pick(ops, rng, scores, ops.xp.maximum(variances, 0)))
        return arm, (x, *(ops.take(array, arm) for array in (directions, scores, variances)))

    def update(self, ops, state, arm, reward, seen):
        (means, spreads), (x, direction, score, variance) = state, ops.keep(seen)
        residual, curvature = ops.keep(self.at_mode(ops, reward, score, variance))
        if self.covariance == "diagonal":
            change = curvature * x * x
        else:
            change = (-curvature / (1 + curvature * variance) * direction)[:, None] * direction
        return ops.add(means, arm, residual * direction), ops.add(spreads, arm, change)


class _Logistic(_Contextual):
    def at_mode(self, ops, reward, score, variance):
        sign = 2 * reward - 1
        start = sign * score
        margin = ops.xp.minimum(ops.xp.maximum(start, 0), start + variance)  # never overshoots
        for _ in range(3):  # enough for features of ordinary size
            miss = sigmoid(ops, -margin)
            step = (start + variance * miss - margin) / (1 + variance * miss * (1 - miss))
            margin = ops.keep(margin + step)
        miss = sigmoid(ops, -margin)
        return sign * miss, miss * (1 - miss)


class _Linear(_Contextual):
    def at_mode(self, ops, reward, score, variance):
        return (reward - score) / (1 + variance), 1.0


class _Sampling:
    def pick(self, ops, rng, scores, variances):
        return ops.argmax(scores + ops.xp.sqrt(self.alpha * variances) * rng.normal(scores.shape))


class Thompson(_Sampling, _Logistic):
    """Streaming Laplace Thompson sampling."""


class LinTS(_Sampling, _Linear):
    pass


class LinUCB(_Linear):
    def pick(self, ops, rng, scores, variances):
        return ops.argmax(scores + ops.xp.sqrt(self.alpha * variances))


@dataclass(frozen=True)
class SquareCB(_Logistic):
    """Each other arm has the chance 1 / (arms + gamma_scale·√t·gap)."""

    gamma_scale: float = 10.0

    def choose(self, ops, rng, state, x, t):
        (means, spreads), x = state, self.design(ops, x)
        scores = ops.keep(ops.dot(means, x))
        arm = ops.keep(self.pick(ops, rng, scores, t))
        if len(means) > 10:  # only the played arm's variance is needed, but gathering costs too
            direction = self.direction(ops, ops.take(spreads, arm), x)
        else:
            direction = ops.take(self.direction(ops, spreads, x), arm)
        return arm, (x, direction, ops.take(scores, arm), ops.dot(direction, x))

    def pick(self, ops, rng, scores, t):
        xp, (n_arms, episodes) = ops.xp, scores.shape
        # No chance is above 1 / arms, so propose an arm uniformly and accept it or play the best.
        proposed = (rng.uniform((episodes,)) * n_arms).astype(np.int32)
        gap = sigmoid(ops, ops.max(scores)) - sigmoid(ops, ops.take(scores, proposed))
        accepted = rng.uniform((episodes,)) * (n_arms + self.gamma_scale * t**0.5 * gap) < n_arms
        forced = accepted & (xp.arange(n_arms, dtype=np.int32)[:, None] == proposed)
        return ops.argmax(xp.where(forced, np.inf, scores))


@dataclass(frozen=True)
class _Counting:
    def start(self, ops, world, episodes):
        return tuple(ops.xp.zeros((world.n_arms, episodes), np.float32) for _ in range(2))

    def update(self, ops, state, arm, reward, seen):
        pulls, wins = state
        return ops.add(pulls, arm, ops.xp.ones_like(reward)), ops.add(wins, arm, reward)


class BetaTS(_Counting):
    def choose(self, ops, rng, state, x, t):
        pulls, wins = state
        return ops.keep(ops.argmax(rng.beta(1 + wins, 1 + pulls - wins))), None


class _Optimistic(_Counting):
    def choose(self, ops, rng, state, x, t):
        xp, (pulls, wins) = ops.xp, state
        shares = 1 / xp.maximum(pulls, 1)
        best = ops.argmax(self.bounds(ops, wins * shares, xp.log(xp.float32(t)) * shares))
        return ops.keep(xp.where(t <= len(pulls), t - 1, best)), None  # each arm once, first


class UCB1(_Optimistic):
    def bounds(self, ops, means, allowance):
        return means + ops.xp.sqrt(2 * allowance)


class KLUCB(_Optimistic):
    def bounds(self, ops, means, allowance):
        """Solve KL(mean, q) = allowance by Newton's method, from a bound above the root."""
        xp, edge = ops.xp, 1e-6
        p = xp.clip(means, edge, 1 - 2 * edge)
        level = ops.keep(allowance + edge - p * xp.log(p) - (1 - p) * xp.log(1 - p))
        q = xp.minimum(p + xp.sqrt(allowance / 2 + edge), 1 - xp.exp(-level / (1 - p)))
        for _ in range(3):
            q = ops.keep(xp.clip(q, p + edge / 2, 1 - edge))
            excess = -p * xp.log(q) - (1 - p) * xp.log(1 - q) - level
            q = q - xp.maximum(excess, 0) * q * (1 - q) / (q - p)
        return q

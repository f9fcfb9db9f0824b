"""A plain twin of the bee swarm: frozensets, a dict Q-table and `cross_val_score`.

It draws random numbers in the same order as the product, and has no limit on size.
"""

import math

import numpy as np
from sklearn.model_selection import cross_val_score


def cross_validated(estimator, X, y, splits):
    return lambda subset: cross_val_score(estimator, X[:, sorted(subset)], y, cv=splits).mean()


class PlainSwarm:
    """`options` has a selector's attributes; `score` takes a frozenset of columns."""

    def __init__(self, score, n_features, options, ranks=None, random=None, n_rows=0):
        self.score, self.d, self.options, self.ranks = score, n_features, options, ranks
        self.random = random or np.random.default_rng(options.random_state)
        self.scores, self.q, self.epsilon, self.visited = {}, {}, options.epsilon, set()
        self.sums, self.counts = np.zeros(n_features), np.zeros(n_features)
        self.typical_sum = self.typical_count = 0.0
        self.most_flips = 2 if n_rows < 1000 else 1
        if options.candidates == "learned":
            self.normals = self.random.standard_normal(4096 + n_features)

    def f(self, subset):
        if subset not in self.scores:
            self.scores[subset] = float(f"{self.score(subset):.12g}")
        return self.scores[subset]

    def merit(self, subset):
        return self.f(subset), -len(subset)

    def best(self):
        return max(self.scores, key=self.merit)

    def run(self):
        options, tabu, best = self.options, [], None
        reference, chances = self.drawn(), options.max_chances
        search = self.q_walk if options.local_search == "q" else self.climb
        for iteration in range(1, options.max_iter + 1):
            tabu.append(reference)
            starts = [self.place(reference, bee, iteration) for bee in range(options.n_bees)]
            for subset in (reference, *starts):
                self.f(subset)
            bees = [max(search(start, iteration), key=self.merit) for start in starts]
            top = max(bees, key=self.merit)
            if best is None or self.merit(top) > self.merit(best):
                best, reference, chances = top, top, options.max_chances
                continue
            improved = self.merit(top) > self.merit(reference)
            chances = options.max_chances if improved else chances - 1
            far = {bee: min(len(bee ^ old) for old in tabu) for bee in bees}
            if chances > 0:
                order = {bee: (self.f(bee), far[bee], -len(bee)) for bee in bees}
            else:
                order = {bee: (far[bee], self.f(bee), -len(bee)) for bee in bees}
                chances = options.max_chances
            free = [bee for bee in bees if far[bee] > 1]
            reference = max(free, key=order.get) if free else self.drawn()
        return self.best()

    def nonempty(self, subset):
        return frozenset(subset or {int(self.random.permutation(self.d)[0])})

    def drawn(self):
        return self.nonempty(np.flatnonzero(self.random.random(self.d) < 0.2).tolist())

    def place(self, reference, bee, iteration):
        flip, n_bees = self.options.flip, self.options.n_bees
        bee = (bee + (iteration - 1) * n_bees) % flip if n_bees < flip else bee
        if bee < flip:
            bits = range(bee, self.d, flip)
        elif bee < 2 * flip:
            bits = range((bee - flip) * (self.d // flip), (bee - flip + 1) * (self.d // flip))
        else:
            bits = [int(self.random.integers(self.d))]
        return self.nonempty(reference ^ set(bits))

    def flips(self, subset):
        return [action for action in range(self.d) if subset != {action}]

    def climb(self, subset, iteration):
        stood_on = [subset]
        for _ in range(self.options.local_iter):
            before = subset
            while True:
                top = max((subset ^ {action} for action in self.flips(subset)), key=self.merit)
                if self.merit(top) <= self.merit(subset):
                    break
                stood_on.append(subset := top)
            for action in range(self.d):
                if subset != {action} and self.f(subset ^ {action}) >= self.f(subset):
                    stood_on.append(subset := subset ^ {action})
            if subset == before:
                break
        return stood_on

    def q_walk(self, subset, iteration):
        options, stood_on, length = self.options, [subset], self.options.local_iter
        for _ in range(length * (min(length, iteration // length + 1) if options.lookahead else 1)):
            self.visited.add(subset)
            actions = self.moves(subset)
            explores, draw = self.random.random() < self.epsilon, self.random.random()
            self.epsilon -= 0.0001
            looks = options.lookahead and not explores
            if looks:
                new = [action for action in actions if subset ^ {*action} not in self.scores]
                self.learn(subset, {a: self.f(subset ^ {*a}) - self.f(subset) for a in new})
            actions = [a for a in actions if options.revisit or subset ^ {*a} not in self.visited]
            if not actions:
                break
            if not explores:
                values = {a: (self.q.get(subset, {}).get(subset ^ {*a}, 0.0), 0) for a in actions}
                for action in actions if looks else ():
                    score, smallness = self.merit(subset ^ {*action})
                    values[action] = values[action][0] + score, smallness
                actions = [action for action in actions if values[action] == max(values.values())]
            action = actions[int(draw * len(actions))]
            self.update(subset, subset ^ {*action})
            stood_on.append(subset := subset ^ {*action})
        return stood_on

    def update(self, subset, arrival):
        options = self.options
        before, after = self.f(subset), self.f(arrival)
        if options.reward == "accuracy" or after > before:
            reward = after
        elif after < before:
            reward = after - before
        else:
            reward = after / 2 * np.sign(len(subset) - len(arrival))
        tried = list(self.q.get(arrival, {}).values())
        future = max(tried + [0.0] * (self.d - len(tried)))
        old, rate = self.q.setdefault(subset, {}).get(arrival, 0.0), options.learning_rate
        self.q[subset][arrival] = (1 - rate) * old + rate * (reward + options.gamma * future)

    def moves(self, subset):
        if self.options.candidates != "learned":
            return [(action,) for action in self.candidates(subset)]
        new = []
        for draw in self.random.random((self.options.n_candidates, self.most_flips)):
            if move := self.sampled_move(subset, draw, {subset ^ {*move} for move in new}):
                new.append(move)
        return new + [(a,) for a in self.flips(subset) if subset ^ {a} in self.scores]

    def expected_gain(self, subset, action):
        return self.sums[action] / (self.counts[action] + 0.5) * (-1 if action in subset else 1)

    def sampled_move(self, subset, draw, taken):
        def is_new(*flips):
            arrival = subset ^ {*flips}
            return arrival and arrival not in self.scores and arrival not in taken

        normals = self.normals[int(draw[0] * 4096) :]
        handicap = math.log((self.d - len(subset) + 1) / (len(subset) + 1)) / 2
        gains = [
            self.expected_gain(subset, action)
            - handicap * (action not in subset)
            + normals[action] / math.sqrt(self.counts[action] + 0.5)
            for action in range(self.d)
        ]
        first, *rest = order = sorted(range(self.d), key=lambda action: -gains[action])
        if self.most_flips == 1:
            return next(((action,) for action in order if is_new(action)), None)
        single = (first,) if is_new(first) else None
        if single and draw[1] >= 0.95:
            return single
        return next(((first, action) for action in rest if is_new(first, action)), single)

    def candidates(self, subset):
        options, flips = self.options, self.flips(subset)
        if options.candidates == "all":
            return flips
        if options.candidates == "differing":
            differing = [action for action in flips if action in subset ^ self.best()]
            return self.random.permutation(differing or flips)[: options.flip].tolist()
        if options.candidates == "relevant":
            order = np.argsort(self.ranks, kind="stable").tolist()
            inside = [action for action in reversed(order) if action in subset]
            outside = [action for action in order if action not in subset]
            waits = {
                a: self.random.standard_exponential()
                * (1 + (inside if a in subset else outside).index(a))
                for a in flips
            }
            return sorted(flips, key=waits.get)[: options.n_candidates]
        known = [action for action in flips if subset ^ {action} in self.scores]
        new = self.random.permutation([action for action in flips if action not in known])
        return new[: options.n_candidates].tolist() + known

    def learn(self, subset, gains):
        if self.options.candidates != "learned" or not gains:
            return
        self.typical_sum = sum(map(abs, gains.values()), 0.9 * self.typical_sum)
        self.typical_count = 0.9 * self.typical_count + len(gains)
        for move, gain in gains.items():
            surprise = np.clip(gain * (self.typical_count / (self.typical_sum or 1)), -3, 3)
            for action in move:
                surprise -= self.expected_gain(subset, action)
            for action in move:
                own = self.expected_gain(subset, action) + surprise / len(move)
                self.sums[action] = 0.7 * self.sums[action] + (-own if action in subset else own)
                self.counts[action] = 0.7 * self.counts[action] + 1

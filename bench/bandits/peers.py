"""Other libraries' policies at their default settings, as factories for `fb.simulate`.

Those without an intercept of their own are given a constant feature.
"""

import bayesianbandits as bb
import numpy as np
import vowpalwabbit
from mabwiser.mab import MAB


class MABWiser:
    def __init__(self, policy, env, seed, contextual=True):
        self.contextual = contextual
        self.bandit = MAB(list(range(env.n_arms)), policy, seed=seed)
        # It cannot choose before a fit, and an empty one leaves the prior.
        contexts = np.zeros((0, env.n_features + 1)) if contextual else None
        self.bandit.fit(np.zeros(0, int), np.zeros(0), contexts)

    def choose(self, x):
        return self.bandit.predict(self.row(x))

    def update(self, arm, reward, x):
        self.bandit.partial_fit([arm], [reward], self.row(x))

    def row(self, x):
        return np.append(x, 1.0)[None] if self.contextual else None


class VowpalWabbitSquareCB:
    def __init__(self, env, seed):
        self.rng, self.n_arms = np.random.default_rng(seed), env.n_arms
        self.model = vowpalwabbit.Workspace("--cb_explore_adf --squarecb -q sa --quiet")

    def choose(self, x):
        self.chances = np.array(self.model.predict(self._example(x)))
        return int(self.rng.choice(self.n_arms, p=self.chances / self.chances.sum()))

    def update(self, arm, reward, x):
        lines = self._example(x)
        lines[arm + 1] = f"0:{-reward}:{self.chances[arm]} {lines[arm + 1]}"
        self.model.learn(lines)

    def _example(self, x):
        shared = " ".join(f"f{j}:{value}" for j, value in enumerate(x.tolist()) if value)
        return [f"shared |s {shared}", *(f"|a arm{arm}" for arm in range(self.n_arms))]


class BayesianBandits:
    def __init__(self, learner, policy, env, seed):
        arms = [bb.Arm(arm, learner=learner()) for arm in range(env.n_arms)]
        self.agent = bb.ContextualAgent(arms, policy(), random_seed=seed)

    def choose(self, x):
        return self.agent.pull(np.append(x, 1.0)[None])[0]

    def update(self, arm, reward, x):
        self.agent.select_for_update(arm).update(np.append(x, 1.0)[None], np.array([reward]))

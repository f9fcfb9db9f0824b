"""Regret at default settings: ours, the values that they were chosen from, and the peers'."""

import functools

import bayesianbandits as bb
import joblib
import numpy as np
import pandas as pd

import fastbandit as fb
from bench.bandits import peers, problems
from bench.data import argument_parser, available
from bench.publish import write_table

ROUNDS, EPISODES = 2000, 128
OURS = ("ThompsonSamplingLR", "LogisticUCB", "SquareCB", "EGreedyLR", "LinTS", "LinUCB")
CANDIDATES = {
    **fb.sweep(fb.ThompsonSamplingLR, alpha=[0.1, 0.2, 0.4, 1]),
    **fb.sweep(fb.ThompsonSamplingLR, rescale=[False]),
    **fb.sweep(fb.ThompsonSamplingLR, covariance=["diagonal"]),
    **fb.sweep(fb.LogisticUCB, alpha=[1, 2, 4]),
    **fb.sweep(fb.SquareCB, gamma_scale=[10, 30, 100]),
    **fb.sweep(fb.LinTS, alpha=[0.1, 0.2, 0.4]),
    **fb.sweep(fb.LinUCB, alpha=[0.25, 1, 4]),
}


def bayesian(learner, policy):
    return lambda env: functools.partial(peers.BayesianBandits, learner, policy, env)


# Each peer: how to make it, its episodes, and our policy of the same kind. The slow ones get more
# episodes the closer they come. test_agreement.py holds the textbook policies to MABWiser's.
PEERS = {
    "MABWiser LinTS": (lambda env: fb.LinTS(alpha=1, rescale=False), EPISODES, "LinTS"),
    "MABWiser LinUCB": (lambda env: fb.LinUCB(alpha=1, rescale=False), EPISODES, "LinUCB"),
    "Vowpal Wabbit SquareCB": (
        lambda env: functools.partial(peers.VowpalWabbitSquareCB, env),
        8,
        "SquareCB",
    ),
    "bayesianbandits GLM UCB": (
        bayesian(bb.BayesianGLM, bb.UpperConfidenceBound),
        6,
        "LogisticUCB",
    ),
    "bayesianbandits GLM TS": (
        bayesian(bb.BayesianGLM, bb.ThompsonSampling),
        2,
        "ThompsonSamplingLR",
    ),
    "bayesianbandits NIG TS": (
        bayesian(bb.NormalInverseGammaRegressor, bb.ThompsonSampling),
        3,
        "LinTS",
    ),
}


def can_play(policy, env):
    return policy.reward_range != (0, 1) or env.reward_range == (0, 1)


def final_regret(policies, env, episodes=EPISODES):
    able = {name: policy for name, policy in policies.items() if can_play(policy, env)}
    return fb.simulate(able, env, ROUNDS, episodes, n_jobs=1).final_regret


def peer_regret(peer, problem, env):
    make, episodes, _ = PEERS[peer]
    # With few weights, the odd episode that stays on a wrong arm makes most of the mean.
    episodes = min(episodes * (4 if env.n_features <= 2 else 1), EPISODES)
    regret = fb.simulate({peer: make(env)}, env, ROUNDS, episodes, n_jobs=1).final_regret[peer]
    print(peer, problem, round(regret.mean()), flush=True)
    return regret.to_numpy()


def ratio_with_interval(pairs):
    """The geometric mean over problems of our mean regret over theirs, by a paired bootstrap."""
    rng, logs = np.random.default_rng(0), []
    for ours, theirs in pairs:
        draws = rng.integers(len(theirs), size=(4000, len(theirs)))
        draws[0] = np.arange(len(theirs))
        logs.append(np.log(ours[draws].mean(axis=1) / theirs[draws].mean(axis=1)))
    ratios = np.exp(np.mean(logs, axis=0))
    return "{:.2f} ({:.2f} to {:.2f})".format(ratios[0], *np.quantile(ratios, [0.025, 0.975]))


def publish_comparison(suites, measure_peer):
    policies = {kind: getattr(fb, kind)() for kind in OURS}
    ours = {
        problem: final_regret(policies, env)
        for suite in suites.values()
        for problem, env in suite.items()
    }
    means = pd.DataFrame({problem: regret.mean() for problem, regret in ours.items()}).T
    rows = [
        [problem, *("–" if np.isnan(one) else f"{one:,.0f}" for one in row[list(OURS)])]
        for problem, row in means.iterrows()
    ]
    write_table("defaults-regret", ["Mean regret", *OURS], rows)
    rows = []
    for peer, (_, _, kind) in PEERS.items():
        pairs = (
            [
                (ours[problem][kind].to_numpy(), measure_peer(peer, problem, env))
                for problem, env in suite.items()
                if kind in ours[problem]
            ]
            for suite in suites.values()
        )
        rows.append([f"`{kind}` over {peer}", *map(ratio_with_interval, pairs)])
    write_table("defaults-peers", ["Our regret over theirs", *suites], rows)


def publish_candidates(suites):
    """Each candidate's regret over that of its class's default."""
    usual = {type(one).__name__: type(one)() for one in CANDIDATES.values()}
    columns = {}
    for title, suite in suites.items():
        logs = {}
        for problem, env in suite.items():
            regret = final_regret(CANDIDATES, env, 32 * (16 if env.n_features <= 4 else 1))
            default_of = {
                type(policy): name
                for name, policy in CANDIDATES.items()
                if repr(policy) == repr(usual[type(policy).__name__])
            }
            means = regret.mean()
            bases = [means[default_of[type(CANDIDATES[name])]] for name in means.index]
            logs[problem] = np.log(means / bases)
        table = pd.DataFrame(logs).reindex(CANDIDATES)
        columns[f"{title}: mean"] = np.exp(table.mean(axis=1))
        columns[f"{title}: worst"] = np.exp(table.max(axis=1))
    rows = [
        [f"`{name}`", *map("{:.2f}".format, row)] for name, row in pd.DataFrame(columns).iterrows()
    ]
    write_table("defaults-candidates", ["Regret over the default's", *columns], rows)


def publish_long_episodes():
    """Too little exploration shows late, as episodes that stay on a wrong arm."""
    worlds = {
        "Two-arm experiment": fb.ContextualMAB(),
        "Click rates of 2% to 5%": fb.BernoulliBandit([0.05, 0.045, 0.04, 0.03, 0.02]),
    }
    policies = {name: policy for name, policy in CANDIDATES.items() if "alpha" in name}
    table = {
        title: fb.simulate(policies, world, 50_000, 256, n_jobs=1).final_regret.mean()
        for title, world in worlds.items()
    }
    rows = [
        [f"`{name}`", *map("{:.0f}".format, row)] for name, row in pd.DataFrame(table).iterrows()
    ]
    write_table("defaults-long", ["Mean regret", *worlds], rows)


def publish_mushrooms(folder):
    for _, X, edible in available(["mushroom"], folder):
        policies = {"Uniform": fb.Uniform(), "LinTS": fb.LinTS(), "LinUCB": fb.LinUCB()}
        policies["LinTS(rescale=False)"] = fb.LinTS(rescale=False)
        # Its classes sort as "e" for edible and "p" for poisonous.
        world = problems.mushroom_bandit(X, edible == 1)
        regret = fb.simulate(policies, world, 50_000, 16, n_jobs=1).final_regret.mean()
        rows = [[f"`{name}`", f"{one / regret['Uniform']:.1%}"] for name, one in regret[1:].items()]
        write_table("defaults-mushroom", ["Policy", "Regret over random play's"], rows)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--keep", metavar="DIR", help="keep the peers' slow results here")
    options = parser.parse_args()
    suites = {
        "Tuning": dict(problems.tuning(options.data)),
        "Checking": dict(problems.checking(options.data)),
    }
    publish_candidates(suites)
    publish_long_episodes()
    publish_mushrooms(options.data)
    publish_comparison(
        suites, joblib.Memory(options.keep, verbose=0).cache(peer_regret, ignore=["env"])
    )


if __name__ == "__main__":
    main()

"""Regret at default settings: ours, the values that they were chosen from, and the peers'."""

import functools

import bayesianbandits as bb
import joblib
import numpy as np
import pandas as pd
from mabwiser.mab import LearningPolicy

import fastbandit as fb
from bench.bandits import peers, problems
from bench.data import argument_parser
from bench.publish import write_table

ROUNDS, EPISODES = 2000, 64
YARDSTICK = "MABWiser LinTS"
OURS = ("ThompsonSamplingLR", "LogisticUCB", "SquareCB", "EGreedyLR", "LinTS", "LinUCB")
CANDIDATES = {
    **fb.sweep(fb.ThompsonSamplingLR, alpha=[0.03, 0.1, 0.25, 1]),
    **fb.sweep(fb.ThompsonSamplingLR, lambda_=[0.25, 4]),
    **fb.sweep(fb.ThompsonSamplingLR, approximation=["laplace"]),
    **fb.sweep(fb.ThompsonSamplingLR, covariance=["diagonal"]),
    **fb.sweep(fb.LogisticUCB, alpha=[1, 4, 16]),
    **fb.sweep(fb.SquareCB, gamma_scale=[10, 30, 300]),
    **fb.sweep(fb.LinTS, alpha=[0.03, 0.1, 1]),
    **fb.sweep(fb.LinUCB, alpha=[0.25, 1, 4]),
}


def peer_factories(env):
    bayesian = functools.partial(functools.partial, peers.BayesianBandits)
    return {
        YARDSTICK: functools.partial(peers.MABWiser, LearningPolicy.LinTS(), env),
        "MABWiser LinUCB": functools.partial(peers.MABWiser, LearningPolicy.LinUCB(), env),
        "VW SquareCB": functools.partial(peers.VowpalWabbitSquareCB, env),
        "bayesianbandits GLM TS": bayesian(bb.BayesianGLM, bb.ThompsonSampling, env),
        "bayesianbandits GLM UCB": bayesian(bb.BayesianGLM, bb.UpperConfidenceBound, env),
        "bayesianbandits NIG TS": bayesian(
            bb.NormalInverseGammaRegressor, bb.ThompsonSampling, env
        ),
    }


def peer_episodes(env):
    """With one feature, a few episodes that stay on the wrong arm make most of the mean."""
    return 32 if env.n_features == 1 else 4


def peer_regret(problem, env):
    regret = fb.simulate(
        peer_factories(env), env, ROUNDS, peer_episodes(env), n_jobs=1
    ).final_regret
    print(problem, regret.mean().round().to_dict(), flush=True)
    return regret


def geometric_mean(ratios):
    return np.exp(np.log(ratios).mean(axis=1))


def publish_comparison(name, suite, measure_peers):
    """Every policy meets the same few episodes that the peers have time for."""
    ours = {kind: getattr(fb, kind)() for kind in OURS}
    means = pd.DataFrame(
        {
            problem: fb.simulate(ours, env, ROUNDS, peer_episodes(env))
            .final_regret.join(measure_peers(problem, env))
            .mean()
            for problem, env in suite.items()
        }
    )
    relative = geometric_mean(means / means.loc[YARDSTICK])
    rows = [[problem, *(f"{value:,.0f}" for value in means[problem])] for problem in means]
    rows.append([f"**Geometric mean, {YARDSTICK} = 1**", *(f"**{one:.2f}**" for one in relative)])
    write_table(name, ["Mean regret", *means.index], rows)


def publish_candidates(suites):
    columns = {}
    for title, suite in suites.items():
        summaries = {
            problem: fb.simulate(CANDIDATES, env, ROUNDS, EPISODES).summary()
            for problem, env in suite.items()
        }
        for statistic, label in (("regret", "mean"), ("q90", "90th percentile")):
            values = pd.DataFrame({problem: one[statistic] for problem, one in summaries.items()})
            default = values.loc["ThompsonSamplingLR(alpha=0.25)"]
            columns[f"{title}: {label}"] = geometric_mean(values / default)
    rows = [
        [f"`{name}`", *map("{:.2f}".format, row)] for name, row in pd.DataFrame(columns).iterrows()
    ]
    write_table("defaults-candidates", ["Relative regret", *columns], rows)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--keep", metavar="DIR", help="keep the peers' slow results here")
    options = parser.parse_args()
    measure_peers = joblib.Memory(options.keep, verbose=0).cache(peer_regret, ignore=["env"])
    suites = {
        "Tuning": dict(problems.tuning(options.data)),
        "Checking": dict(problems.checking(options.data)),
    }
    for title, suite in suites.items():
        publish_comparison(f"defaults-{title.lower()}", suite, measure_peers)
    publish_candidates(suites)


if __name__ == "__main__":
    main()

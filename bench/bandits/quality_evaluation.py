"""How often `fb.evaluate`'s intervals cover the truth, and whether its estimates are obp's.

The second table needs `obp`, whose package holds a sample of the Open Bandit Dataset.
"""

import importlib.resources
import sys

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import fastbandit as fb
from bench.data import argument_parser
from bench.publish import write_table

N_LOGS, N_ROWS, N_ARMS, N_FEATURES = 500, 2000, 5, 4
WEIGHTS = np.random.default_rng(0).normal(size=(N_FEATURES, N_ARMS))
# The logging policy's preference for good arms, and the mean reward of a score.
WORLDS = {
    "uniform log": (0.0, expit),
    "log that prefers poor arms": (-1.5, expit),
    "0.3% clicks": (0.0, lambda scores: expit(scores - 6.5)),
    "normal rewards": (0.0, lambda scores: scores),
}


def logged(world, seed, n_rows):
    (preference, link), rng = WORLDS[world], np.random.default_rng(seed)
    X, rows = rng.uniform(-1, 1, (n_rows, N_FEATURES)), np.arange(n_rows)
    chances = softmax(preference * X @ WEIGHTS, axis=1)
    arms = (chances.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)
    means = link(X @ WEIGHTS)[rows, arms]
    rewards = rng.normal(means) if world == "normal rewards" else rng.random(n_rows) < means
    return X, arms, rewards, chances[rows, arms]


def coverage_rows():
    policy = fb.LinUCB(N_ARMS, lambda_=1e-9, alpha=0.0)
    # So much evidence that it has stopped learning, which gives replay the same truth.
    X, arms, *_ = logged("uniform log", N_LOGS, 2_000_000)
    policy.update(arms, (X @ WEIGHTS)[np.arange(len(X)), arms], X)
    for world, (_, link) in WORLDS.items():
        truth = link(X @ WEIGHTS)[np.arange(len(X)), policy.choose(X)].mean()
        row = [world]
        for method in ("ips", "snips", "dr", "replay"):
            covered = []
            for seed in range(N_LOGS):
                try:
                    estimate = fb.evaluate(policy, *logged(world, seed, N_ROWS), method=method)
                except ValueError:  # a replay that matched no row
                    continue
                covered.append(estimate.low <= truth <= estimate.high)
            row.append(f"{np.mean(covered):.1%}" if len(covered) > N_LOGS / 2 else "no rows")
        yield row


def obp_rows(ope):
    for logger in ("random", "bts"):
        path = importlib.resources.files("obp") / f"dataset/obd/{logger}/all/all.csv"
        log = pd.read_csv(path)
        X = pd.get_dummies(log.filter(like="user_feature"))
        arms, rewards, chances = (
            log[c].to_numpy() for c in ("item_id", "click", "propensity_score")
        )
        policy = fb.ThompsonSamplingLR(80, seed=0)
        policy.update(arms[::2], rewards[::2], X[::2])
        predictions = policy.expected(X)
        shared = {"reward": rewards, "action": arms, "position": np.zeros(len(log), int)}
        theirs = shared | {
            "pscore": chances,
            "action_dist": policy.probabilities(X)[..., None],
            "estimated_rewards_by_reg_model": predictions[..., None],
        }
        cells = [
            ("ips", ope.InverseProbabilityWeighting, policy, theirs),
            ("snips", ope.SelfNormalizedInverseProbabilityWeighting, policy, theirs),
            ("dr", ope.DoublyRobust, policy, theirs),
        ]
        if logger == "random":  # obp's replay is for uniform logs and policies that do not learn
            fixed, rates = fb.ExploreThenCommit(80, pulls=1), np.bincount(arms, rewards)
            fixed.update(range(80), np.arange(80) == rates.argmax())
            plays = fixed.probabilities(X)[..., None]
            cells.append(("replay", ope.ReplayMethod, fixed, shared | {"action_dist": plays}))
        for method, estimator, target, inputs in cells:
            given = predictions if method == "dr" else None
            ours = fb.evaluate(target, X, arms, rewards, chances, method=method, predictions=given)
            value = estimator().estimate_policy_value(**inputs)
            yield (
                logger,
                method,
                f"{ours.value:.8f}",
                f"{value:.8f}",
                f"{abs(ours.value - value):.0e}",
            )


def main():
    argument_parser(__doc__).parse_args()
    header = ["95% intervals that cover", "ips", "snips", "dr", "replay"]
    write_table("evaluation-coverage", header, list(coverage_rows()))
    try:
        from obp import ope
    except ImportError as error:
        print(f"Skipped the comparison with obp: {error}", file=sys.stderr)
        return
    header = ["Log", "Method", "fastbandit", "obp", "Difference"]
    write_table("evaluation-obp", header, list(obp_rows(ope)))


if __name__ == "__main__":
    main()

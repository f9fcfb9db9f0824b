"""Record results bit for bit, to check that a change meant to keep them does.

    python -m bench.fingerprints record FILE    # before the change
    python -m bench.fingerprints check FILE     # after it, on the same machine

Bits differ between processors, so no record is kept in the project.
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_wine

import fastbandit as fb

CLICKS = fb.ContextualMAB.random(4, 3)
WIDE = fb.ContextualMAB.random(2, 26)
X, Y = load_wine(return_X_y=True)


def textbook(kind, *arms, **options):
    usual = kind().get_params()
    fixed = {"rescale": False, "approximation": "laplace", "alpha": 1.0}
    return kind(*arms, **{name: fixed[name] for name in fixed.keys() & usual.keys()} | options)


def seasons(rng, rounds):
    x = rng.normal(size=(rounds, 2))
    return x, expit(x)


def studies():
    """A name, a policy, a world and a batch size: every model, rule, learner and world."""
    thompson = fb.ThompsonSamplingLR
    for name in sorted(fb.POLICIES):
        yield name, textbook(getattr(fb, name)), CLICKS, 1
    for kind in thompson, fb.LinTS:
        yield f"default {kind.__name__}", kind(), CLICKS, 1
    for covariance in "diagonal", "full":
        policy = textbook(thompson, covariance=covariance)
        yield f"{covariance}, discount", policy.replace(discount=0.98), CLICKS, 1
        yield f"{covariance}, joint", policy, CLICKS, 10
    yield "narrow buffer", textbook(thompson, buffer_size=50), CLICKS, 1
    yield "wide buffer", textbook(thompson, buffer_size=280), WIDE, 1
    worlds = {
        "linear": fb.LinearBandit.random(4, 3, contexts="normal"),
        "Bernoulli": fb.BernoulliBandit([0.2, 0.3]),
        "Gaussian": fb.GaussianBandit([0.2, 0.3]),
        "data set": fb.DatasetBandit(X, Y, replace=True),
        "switching": fb.SwitchingBandit({0: CLICKS, 100: CLICKS.replace(noise=1.0)}),
        "custom": fb.CustomBandit(seasons, 2, 2),
    }
    for name, world in worlds.items():
        yield f"{name} world", fb.EGreedy(), world, 1


def live_trace(policy, rows):
    """Single rows, then a batch."""
    trace = []
    for turn in range(40):
        x = rows[turn : turn + 1] if sparse.issparse(rows) else rows[turn]
        arm, propensity = policy.decide(x)
        policy.update(arm, arm == Y[4 * turn], x)
        trace.append(np.append(arm, propensity))
    policy.update(Y, Y == 1, rows)
    return np.append(trace, policy.expected(rows))


def results():
    for name, policy, world, batch_size in studies():
        yield (
            name,
            fb.simulate(policy, world, 300, 20, batch_size=batch_size, n_jobs=1).final_regret,
        )
    rows = X[:, :5] / X[:, :5].max(axis=0)
    for kind in fb.ThompsonSamplingLR, fb.LinTS, fb.BetaTS:
        yield f"live {kind.__name__}", live_trace(textbook(kind, 3, seed=0), rows)
    policy = textbook(fb.ThompsonSamplingLR, 3, seed=0, discount=0.99)
    yield "live sparse", live_trace(policy, sparse.csr_array(rows * (rows > 0.5)))
    yield "search", fb.BeeSwarmSelector.published(random_state=0, n_jobs=1).fit(X, Y).support_


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["record", "check"])
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    found = {
        name: hashlib.sha256(np.asarray(values, float).tobytes()).hexdigest()
        for name, values in results()
    }
    if options.action == "record":
        options.file.write_text(json.dumps(found, indent=1))
        return
    recorded = json.loads(options.file.read_text())
    changed = [name for name in recorded if found.get(name) != recorded[name]]
    print(f"{len(recorded) - len(changed)} of {len(recorded)} results are unchanged")
    sys.exit(f"Changed: {', '.join(changed)}" if changed else 0)


if __name__ == "__main__":
    main()

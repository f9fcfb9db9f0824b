"""Check studies on the GPU, then time them beside JAX on the same card: `make gpu`."""

import argparse
import functools
import math
import os
import subprocess
import sys
import timeit

import fastbandit as fb
from bench import publish
from bench.bandits import batched
from fastbandit.bandits.devices.lookup import open_gpu
from fastbandit.bandits.worlds.tape import numbers_per_round

HEADER = ["arms × features", "fastbandit, rounds/s", "JAX, rounds/s", "speed-up", "of bandwidth"]
SHAPES, COVARIANCES = [(2, 1), (10, 10)], ["diagonal", "full"]
JAX_PIECES = [1, 8, 64]  # JAX is timed with its episodes in so many batches, and the best counts
TARGET = 2.0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--no-checks", action="store_true", help="only time")
    options = parser.parse_args()
    if options.episodes < 64 or options.rounds < 10 or options.rounds % 10:
        parser.error("give at least 64 episodes, and rounds that are a positive multiple of 10")

    device = find_gpu()
    checks = [sys.executable, "-m", "pytest", "-q", "tests/bandits/devices/test_cuda_studies.py"]
    if not options.no_checks and subprocess.run(checks, cwd=publish.ROOT).returncode:
        sys.exit("The checks failed, so nothing was timed.")
    baselines = jax_on_gpu()

    # The clock is in kHz, and memory moves data on both of its edges.
    bandwidth = 2e3 * device.MEMORY_CLOCK_RATE * device.GLOBAL_MEMORY_BUS_WIDTH / 8
    rows, missed = [], []
    for shape in SHAPES:
        for covariance in COVARIANCES:
            work = "{} × {}, {}".format(*shape, covariance)
            print(f"Timing {work}", file=sys.stderr)
            ours, theirs, n_bytes = race(baselines, shape, covariance, options)
            share = f"{ours * n_bytes / bandwidth:.0%}"
            rows.append([work, f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}×", share])
            if ours < TARGET * theirs:
                missed.append(work)
    print(f"{device.name}, {bandwidth / 1e9:,.0f} GB/s")
    print(f"{options.episodes:,} episodes of {options.rounds:,} rounds\n")
    print(publish.markdown(HEADER, rows))
    if missed:
        print(f"\nShort of {TARGET:g}× JAX: {'; '.join(missed)}")


def find_gpu():
    try:
        open_gpu()
    except OSError as error:
        sys.exit(str(error))
    from fastbandit.kernels.bandits.study.launch import SIMULATED, cuda

    if SIMULATED:
        sys.exit("This needs a real GPU; unset NUMBA_ENABLE_CUDASIM.")
    return cuda.get_current_device()


def jax_on_gpu():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or it takes three quarters of the card
    import jax

    from bench.bandits import jax_baselines

    if jax.default_backend() != "gpu":
        sys.exit('JAX does not see the GPU: pip install "jax[cuda12]"')
    return jax_baselines


def race(baselines, shape, covariance, options):
    """Our rounds per second, JAX's, and the bytes that one of our rounds reads and writes."""
    import jax

    rounds, episodes = options.rounds, options.episodes
    settings = {"alpha": 1.0, "covariance": covariance, "fit_intercept": shape != (2, 1)}
    policy = fb.ThompsonSamplingLR(approximation="laplace", **settings)
    env = fb.ContextualMAB.random(*shape)
    ours, study = fastest(
        lambda: fb.simulate(policy, env, rounds, episodes, device="cuda", progress=False)
    )

    problem = (batched.LogisticWorld(*shape), batched.Thompson(**settings), rounds, episodes)
    results = []
    for pieces in JAX_PIECES:
        batch = math.ceil(episodes / pieces)
        try:
            results.append(
                fastest(functools.partial(baselines.final_regret, *problem, batch=batch))
            )
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error) or pieces == JAX_PIECES[-1]:
                raise
            print(f"JAX has no room for batches of {batch:,}", file=sys.stderr)
    theirs, regret = min(results, key=lambda result: result[0])

    # A race means something only if both play the same policy.
    mean, error = study.regret.iloc[-1, 0], study.regret_error.iloc[-1, 0]
    if abs(mean - regret.mean(dtype=float)) > 6 * error + 0.01 * mean:
        sys.exit(f"Mean regret is {mean:.3f} here and {regret.mean():.3f} in JAX.")
    return rounds * episodes / ours, rounds * episodes / theirs, round_bytes(policy, env)


def fastest(run):
    """The least of three times, after a run that compiles; and that run's result."""
    result = run()
    return min(timeit.repeat(run, number=1, repeat=3)), result


def round_bytes(policy, env):
    """The world's weights and every arm read, one arm written, and the tape written and read."""
    blueprint = policy.blueprint(env.n_arms, env.n_features)
    tape = numbers_per_round(env)
    return 4 * (env.state_size(1) + blueprint.state_size + blueprint.arm_size + 2 * tape)


if __name__ == "__main__":
    main()

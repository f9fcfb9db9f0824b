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
BATCH_HEADER = ["arms × features", "batch", "rounds/s", "cost over streaming"]
COVARIANCES, BATCH_SIZES = ["diagonal", "full"], [10, 100, 1000]
# Arms and features, and the share of the episodes that is played: wide rounds take long.
SHAPES = {(2, 1): 1, (10, 10): 1, (5, 50): 1 / 4, (10, 100): 1 / 8}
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
    rows, batch_rows, missed = [], [], []
    for shape in SHAPES:
        for covariance in COVARIANCES:
            work = "{} × {}, {}".format(*shape, covariance)
            print(f"Timing {work}", file=sys.stderr)
            ours, theirs, n_bytes = race(baselines, shape, covariance, options)
            share = f"{ours * n_bytes / bandwidth:.0%}"
            rows.append([work, f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}×", share])
            if ours < TARGET * theirs:
                missed.append(work)
            for size in (size for size in BATCH_SIZES if size <= options.rounds):
                speed, _ = time_study(*problem_of(shape, covariance, options)[:4], batch_size=size)
                batch_rows.append([work, f"{size:,}", f"{speed:.3g}", f"{ours / speed:.2f}×"])
    print(f"{device.name}, {bandwidth / 1e9:,.0f} GB/s")
    print(f"{options.episodes:,} episodes of {options.rounds:,} rounds; fewer if wide\n")
    print(publish.markdown(HEADER, rows), publish.markdown(BATCH_HEADER, batch_rows), sep="\n\n")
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


def problem_of(shape, covariance, options):
    """The policy, the world, the rounds and the episodes; and the policy's settings."""
    settings = {"alpha": 1.0, "covariance": covariance, "fit_intercept": shape != (2, 1)}
    policy = fb.ThompsonSamplingLR(approximation="laplace", **settings)
    episodes = math.ceil(options.episodes * SHAPES[shape])
    return policy, fb.ContextualMAB.random(*shape), options.rounds, episodes, settings


def time_study(policy, env, rounds, episodes, **options):
    """Rounds per second, and the study."""
    options |= {"device": "cuda", "progress": False}
    seconds, study = fastest(lambda: fb.simulate(policy, env, rounds, episodes, **options))
    return rounds * episodes / seconds, study


def race(baselines, shape, covariance, options):
    """Our rounds per second, JAX's, and the bytes that one of our rounds reads and writes."""
    import jax

    policy, env, rounds, episodes, settings = problem_of(shape, covariance, options)
    ours, study = time_study(policy, env, rounds, episodes)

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
    return ours, rounds * episodes / theirs, round_bytes(policy, env)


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

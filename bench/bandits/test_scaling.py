"""Shapes that nothing was tuned to, each at one and at ten times its size."""

import functools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastbandit as fb
from fastbandit.cli import main

THOMPSON, TWO_ARMS = fb.ThompsonSamplingLR(), fb.ContextualMAB()
SEVEN_ARMS = fb.ContextualMAB.random(7, 13)
both_sizes = pytest.mark.parametrize("times", [1, 10])


def classes(n):
    rows = np.random.default_rng(0).normal(size=(20_000, 16))
    return THOMPSON, fb.DatasetBandit(rows, np.arange(len(rows)) % n), 1000, 32


def duplicates(n):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(10, 16))[rng.integers(10, size=n)]
    return THOMPSON, fb.DatasetBandit(rows, rng.integers(26, size=n)), 1000, 32


def wide_buffer(n):
    return THOMPSON.replace(buffer_size=n), fb.ContextualMAB.random(5, 50), 2 * n, 1


def buffer(n):
    """It is full for the second half of the rounds."""
    return THOMPSON.replace(buffer_size=n), fb.ContextualMAB.random(5, 5), 2 * n, 1


def sweep(n):
    return fb.sweep(THOMPSON, alpha=np.linspace(0.1, 1, n)), TWO_ARMS, 500, 64


# A label, the first size, and from a size the policies, world, rounds and episodes.
SHAPES = {
    "round": (
        "one episode of {:,} rounds",
        10**7,
        lambda n: (fb.UCB1(), fb.BernoulliBandit([0.4, 0.6]), n, 1),
    ),
    "episode": ("{:,} episodes of 10 rounds", 10**6, lambda n: (THOMPSON, TWO_ARMS, 10, n)),
    "arm": ("{:,} arms", 1000, lambda n: (THOMPSON, fb.ContextualMAB.random(n, 10), 200, 8)),
    "feature": ("{:,} features", 1000, lambda n: (THOMPSON, fb.ContextualMAB.random(5, n), 500, 8)),
    "class": ("{:,} classes", 26, classes),
    "slot": ("a buffer of {:,}", 10_000, buffer),
    "duplicate": ("{:,} copies of 10 rows", 100_000, duplicates),
    "wide slot": ("50 features and a buffer of {:,}", 1500, wide_buffer),
    "batch": ("feedback every {:,} rounds", 10_000, lambda n: (THOMPSON, SEVEN_ARMS, 3 * n, 1)),
    "cell": ("a sweep of {:,} cells", 100, sweep),
}


def shape_of(shape, times):
    label, size, arguments = SHAPES[shape]
    return label.format(size * times), size * times, arguments(size * times)


@functools.lru_cache(maxsize=1)
def study_of(shape, times):
    return fb.simulate(*shape_of(shape, times)[2], n_jobs=1)


@pytest.fixture
def time_cell(measure):
    """The first of the two runs may compile."""
    return functools.partial(measure, repeats=2, warm_up=False)


@both_sizes
@pytest.mark.parametrize("shape", SHAPES)
def test_simulate(time_cell, shape, times):
    label, size, arguments = shape_of(shape, times)
    units, unit = arguments[2] * arguments[3], "round"
    if shape in ("arm", "feature", "class", "cell"):
        units, unit = units * size, f"round and {shape}"
    batch_size = size if shape == "batch" else 1
    run = functools.partial(fb.simulate, *arguments, batch_size=batch_size, n_jobs=1)
    study = time_cell("study-scaling", label, "fastbandit", run, units=units, unit=unit)
    assert study.regret.iloc[-1].min() > 0


def each_call(calls_by_shape):
    cells = [
        (shape, times, call)
        for shape, calls in calls_by_shape.items()
        for times in (1, 10)
        for call in calls
    ]
    return pytest.mark.parametrize(("shape", "times", "call"), cells)


@each_call(
    {
        "episode": ("summary", "save", "load"),
        "cell": ("summary", "compare", "save", "load"),
        "slot": ("episode",),
        "arm": ("episode",),
    }
)
def test_results(time_cell, tmp_path, shape, times, call):
    (label, size, _), study = shape_of(shape, times), study_of(shape, times)
    path, units, unit = tmp_path / "study.zip", size, shape
    if call == "load":
        study.save(path)
    elif call == "compare":
        units, unit = size * (size - 1) // 2, "pair"
    elif call == "episode":
        per_arm = shape == "arm"
        units, unit = (study.rounds * size, "round and arm") if per_arm else (study.rounds, "round")
    run = {
        "summary": lambda: len(study.summary()) == len(study.names),
        "compare": lambda: len(study.compare()) == units,
        "episode": lambda: len(study.episode(study.names[0]).arms) == study.rounds,
        "save": lambda: study.save(path) or path.exists(),
        "load": lambda: fb.load(path).episodes == study.episodes,
    }[call]
    work = f"`{call}`, {label}"
    assert time_cell("results-scaling", work, "fastbandit", run, units=units, unit=unit)


@each_call(
    {
        "episode": ("Study.plot_final_regret",),
        "cell": ("Study.plot", "Study.plot_final_regret", "Study.plot_sweep"),
        "arm": ("Episode.plot", "Episode.plot_posterior", "Episode.animate", "ContextualMAB.plot"),
    }
)
def test_pictures(time_cell, tmp_path, shape, times, call):
    study, (kind, method) = study_of(shape, times), call.split(".")
    owner = {"Study": study, "ContextualMAB": study.env}.get(kind) or study.episode(study.names[0])

    def run():
        figure = Figure(figsize=(10, 8), layout="constrained")
        if method == "animate":
            owner.animate(tmp_path / "picture.gif", figure.subplots(), frames=5)
        else:
            getattr(owner, method)(figure.subplots())
            figure.savefig(tmp_path / "picture.png")

    time_cell("picture-scaling", f"`{call}`, {shape_of(shape, times)[0]}", "fastbandit", run)


def random_log(n_rows, n_arms):
    rng = np.random.default_rng(0)
    arms, rewards = rng.integers(n_arms, size=n_rows), rng.random(n_rows) < 0.3
    return arms, rewards, rng.normal(size=(n_rows, 13))


@each_call(
    {
        "row": ("choose", "probabilities", "update", "evaluate"),
        "arm": ("choose", "probabilities", "add_arm", "save", "load"),
    }
)
def test_live(time_cell, tmp_path, shape, times, call):
    n_rows, n_arms = (20_000 * times, 7) if shape == "row" else (100, 700 * times)
    policy, path = fb.ThompsonSamplingLR(n_arms), tmp_path / "policy.zip"
    policy.update(*random_log(2000, n_arms))
    policy.save(path)
    arms, rewards, X = random_log(n_rows, n_arms)
    run = {
        "choose": lambda: policy.choose(X),
        "probabilities": lambda: policy.probabilities(X),
        "update": lambda: policy.replace().update(arms, rewards, X),
        "evaluate": lambda: fb.evaluate(policy, X, arms, rewards, 1 / n_arms),
        "add_arm": lambda: policy.add_arm(len(policy.arms)),
        "save": lambda: policy.save(path),
        "load": lambda: fb.load(path),
    }[call]
    size = units = n_rows if shape == "row" else n_arms
    unit = shape
    if shape == "arm" and call in ("choose", "probabilities"):
        units, unit = n_rows * n_arms, "row and arm"
    work = f"`{call}`, {size:,} {shape}s"
    time_cell("live-scaling", work, "fastbandit", run, units=units, unit=unit, repeats=3)


@both_sizes
@pytest.mark.parametrize(("unit", "size"), [("row", 20_000), ("episode", 100_000), ("cell", 30)])
def test_command(time_cell, tmp_path, unit, size, times):
    size *= times
    options = f"--policy LinTS --rounds 10 --episodes {size}"
    if unit == "cell":
        alphas = ",".join(map(str, range(1, size + 1)))
        options = f"--policy LinTS:alpha=[{alphas}] --rounds 100 --episodes 64"
    arguments = ["study", *options.split(), "--out", str(tmp_path)]
    if unit == "row":
        arms, _, X = random_log(size, 26)
        table = pd.DataFrame(X.round(3)).add_prefix("x").assign(y=[f"c{arm}" for arm in arms])
        table.to_csv(tmp_path / "data.csv", index=False)
        arguments = ["study", "--data", str(tmp_path / "data.csv"), "--episodes", "16"]
    work = f"`study {'--data' if unit == 'row' else '--out'}`, {size:,} {unit}s"
    run = functools.partial(main, arguments)
    assert not time_cell("study-command-scaling", work, "fastbandit", run, units=size, unit=unit)

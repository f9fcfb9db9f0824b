"""Shapes that nothing was tuned to, each at one and at ten times its size."""

import functools

import numpy as np
import pytest

import fastbandit as fb

THOMPSON, TWO_ARMS = fb.ThompsonSamplingLR(), fb.ContextualMAB()
both_sizes = pytest.mark.parametrize("times", [1, 10])


def classes(n):
    rows = np.random.default_rng(0).normal(size=(20_000, 16))
    return THOMPSON, fb.DatasetBandit(rows, np.arange(len(rows)) % n), 1000, 32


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
    run = functools.partial(fb.simulate, *arguments, n_jobs=1)
    study = time_cell("study-scaling", label, "fastbandit", run, units=units, unit=unit)
    assert study.regret.iloc[-1].min() > 0


@pytest.mark.parametrize(
    ("shape", "times", "call"),
    [
        (shape, times, call)
        for shape, calls in {
            "episode": ("summary", "save", "load"),
            "cell": ("summary", "compare", "save", "load"),
            "slot": ("episode",),
            "arm": ("episode",),
        }.items()
        for times in (1, 10)
        for call in calls
    ],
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

import io
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import fastbandit as fb
from fastbandit.bandits.settings import defaults
from fastbandit.cli import main
from fastbandit.cli.policy_spec import parse_policies


def test_the_two_arm_experiment_writes_the_same_files_each_time(tmp_path, capsys):
    for folder in "ab":
        assert (
            main(["study", "--episodes", "20", "--rounds", "100", "--out", str(tmp_path / folder)])
            == 0
        )
    assert "thompson, buffer 400" in capsys.readouterr().out
    assert (tmp_path / "a" / "regret.png").read_bytes().startswith(b"\x89PNG")
    for table in (tmp_path / "a").glob("*.csv"):
        assert table.read_bytes() == (tmp_path / "b" / table.name).read_bytes()
    policy = fb.ThompsonSamplingLR(alpha=1, approximation="laplace", fit_intercept=False)
    expected = fb.simulate(policy, fb.ContextualMAB(), 100, 20).final_regret.iloc[:, 0]
    written = pd.read_csv(tmp_path / "a" / "final_regret.csv")["thompson, streaming"]
    assert written.tolist() == pytest.approx(expected.tolist())


def test_a_study_on_a_file(tmp_path, capsys):
    load_iris(as_frame=True).frame.to_csv(tmp_path / "iris.csv", index=False)
    policies = ["--policy", "ThompsonSamplingLR", "--policy", "uniform"]
    assert (
        main(["study", "--data", str(tmp_path / "iris.csv"), *policies, "--out", str(tmp_path)])
        == 0
    )
    assert "150 rows" in capsys.readouterr().out
    regret = pd.read_csv(tmp_path / "summary.csv", index_col="policy")["regret"]
    assert regret["Uniform"] == pytest.approx(2000 * 2 / 3, rel=0.01)
    assert regret["ThompsonSamplingLR"] < 200


def study_of(frame, folder, *arguments):
    frame.to_csv(folder / "t.csv", index=False)
    sizes = ["--rounds", "500", "--episodes", "16"]
    return main(
        ["study", "--data", str(folder / "t.csv"), *arguments, *sizes, "--out", str(folder)]
    )


@pytest.mark.parametrize("with_context", [False, True])
@pytest.mark.parametrize("kind", ["clicks", "revenue"])
def test_a_table_of_rewards_is_played(kind, with_context, tmp_path, capsys):
    x = np.random.default_rng(0).normal(size=200)
    second = x > 0 if with_context else np.ones(200, bool)
    frame = pd.DataFrame({"ad 1": ~second, "ad 2": second})
    frame = frame * 2.5 if kind == "revenue" else frame
    assert (
        study_of(frame.assign(x=x) if with_context else frame, tmp_path, "--rewards", "1", "2") == 0
    )
    assert "the rewards 'ad 1', 'ad 2'" in capsys.readouterr().out
    reward = pd.read_csv(tmp_path / "summary.csv", index_col="policy")["reward"]
    assert reward["thompson"] > 0.9 * float(frame["ad 2"].max())


@pytest.mark.parametrize("columns", [["x", "propensity", "click"], ["x", "click", "propensity"]])
def test_a_log_is_pointed_to_evaluate(columns, tmp_path, capsys):
    log = pd.DataFrame({"x": [1.5, 2.5] * 9, "propensity": [0.2, 0.8] * 9, "click": [0, 1] * 9})
    assert study_of(log[columns], tmp_path) == 1
    assert "fastbandit evaluate LOG" in capsys.readouterr().err
    assert study_of(log[columns], tmp_path, "--drop", "propensity", "--policy", "Uniform") == 0


def test_classes_that_look_like_a_quantity_can_be_played(tmp_path, capsys):
    frame = pd.DataFrame({"x": [1.5, 2.5] * 9, "dose": [0.5, 2.5] * 9})
    assert study_of(frame, tmp_path) == 1
    assert "--classes" in capsys.readouterr().err
    assert study_of(frame, tmp_path, "--classes", "--policy", "Uniform") == 0


def test_a_name_that_the_terminal_lacks_loses_no_result(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    frame = pd.DataFrame({"x": [1.5, 2.5] * 9, "温": [0, 1] * 9})
    assert study_of(frame, tmp_path, "--policy", "Uniform") == 0
    assert rb"\u6e29" in terminal.buffer.getvalue() and (tmp_path / "summary.csv").exists()


@pytest.mark.parametrize("name", fb.POLICIES)
def test_a_spec_reaches_every_option(name):
    kind = getattr(fb, name)
    spec = name.lower() + ":" + ",".join(f"{k}={v}" for k, v in defaults(kind).items())
    assert [policy.get_params() for policy in parse_policies(spec).values()] == [
        kind().get_params()
    ]


def test_spec_forms():
    assert list(parse_policies("lin-ucb:lambda=2,alpha=[0.5, 3],fit_intercept=false")) == [
        f"LinUCB(lambda_=2.0, alpha={alpha}, fit_intercept=False)" for alpha in (0.5, 3.0)
    ]
    assert list(parse_policies("EGreedy(schedule='decreasing')")) == [
        "EGreedy(schedule='decreasing')"
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--policy", "LinUBC"], "did you mean LinUCB?"),
        (["--policy", "UCB1:beta=2"], "no option is called 'beta'"),
        (["--policy", "UCB1:alpha=-2"], "alpha must be at least 0"),
        (["--policy", "UCB1:alpha=print(1)"], "cannot read the value"),
        (["--policy", "UCB1:alpha"], "as option=value"),
        (["--target", "y"], "need --data"),
        (["--rewards", "a", "b"], "need --data"),
        (["table.csv"], "a file goes after --data"),
        (["--data", "t.csv", "--target", "y", "--rewards", "a", "b"], "either --target or"),
        (["--data", "no such file.csv"], "No such file"),
        (["--rounds", "0"], "rounds must be at least 1"),
    ],
)
def test_errors_are_one_line(arguments, cause, capsys):
    assert main(["study", *arguments]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line

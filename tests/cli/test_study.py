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
        (["--data", "no such file.csv"], "No such file"),
        (["--rounds", "0"], "rounds must be at least 1"),
    ],
)
def test_errors_are_one_line(arguments, cause, capsys):
    assert main(["study", *arguments]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line

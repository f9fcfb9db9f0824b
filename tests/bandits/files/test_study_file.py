import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastbandit as fb

POLICIES = {"=a": fb.BetaTS(prior=(2, 3)), "b": fb.Uniform()}
WORLDS = [
    fb.ContextualMAB.random(2, 1, noise=0.5, contexts=np.arange(5.0)[:, None]),
    fb.DatasetBandit(np.eye(3), ["x", "y", "x"]),
    fb.SwitchingBandit({0: fb.BernoulliBandit([0.1, 0.9]), 7: fb.BernoulliBandit([0.9, 0.1])}),
]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "study.zip"
    fb.simulate(POLICIES, WORLDS[0], 20, 5).save(path)
    return path


def with_header(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["fastbandit.json"])
    change(header)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"fastbandit.json": json.dumps(header)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("env", WORLDS, ids=repr)
def test_a_loaded_study_is_whole(env, tmp_path):
    study = fb.simulate(POLICIES, env, 20, 5, seed=2**70, batch_size=2)
    study.save(tmp_path / "study")
    loaded = fb.load(tmp_path / "study")
    for read in (
        fb.Study.summary,
        lambda one: one.regret_error,
        lambda one: one.regret_quantile(0.5),
    ):
        pd.testing.assert_frame_equal(read(loaded), read(study), check_exact=True)
    np.testing.assert_array_equal(loaded.episode("=a", 3).rewards, study.episode("=a", 3).rewards)
    assert list(loaded.env.arms) == list(env.arms)
    assert [file.name for file in tmp_path.iterdir()] == ["study"]


def test_format_1_still_opens():
    study = fb.load(Path(__file__).parent / "study_format_1.fb")
    assert repr(study.policies["=a"]) == "BetaTS(prior=(2.0, 3.0))"
    assert study.regret.iloc[-1].tolist() == pytest.approx(study.final_regret.mean().tolist())
    assert study.summary()["regret"].tolist() == pytest.approx([4.458862, 5.648624])


def test_results_of_a_users_code_are_kept_without_the_code(tmp_path):
    env = fb.CustomBandit(lambda rng, rounds: (np.ones((rounds, 0)), rng.random((rounds, 2))), 2, 0)
    study = fb.simulate({"own": lambda seed: fb.Uniform(2, seed=seed), **POLICIES}, env, 20, 5)
    study.save(tmp_path / "first")
    fb.load(tmp_path / "first").save(tmp_path / "second")
    loaded = fb.load(tmp_path / "second")
    pd.testing.assert_frame_equal(loaded.summary(), study.summary())
    with pytest.raises(ValueError, match="needs your own code"):
        loaded.episode("b")


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def fill_the_disk(*arguments, **options):
        raise OSError(28, "No space left on device")

    study, before = fb.load(path), path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        study.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_damage_is_refused_or_harmless(path):
    content, expected = path.read_bytes(), fb.load(path).summary()
    rng = np.random.default_rng(0)
    for place in rng.integers(len(content), size=150):
        flipped = (
            content[:place] + bytes([content[place] ^ 1 << rng.integers(8)]) + content[place + 1 :]
        )
        for damaged in (content[:place], flipped):
            path.write_bytes(damaged)
            try:
                loaded = fb.load(path)
            except ValueError as error:
                assert "cannot load" in str(error)
            else:
                pd.testing.assert_frame_equal(loaded.summary(), expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header: header.update(format=4), "upgrade"),
        (lambda header: header.update(kind="poem"), "holds a poem"),
        (lambda header: header["content"]["dict"].update(episodes=6), "do not fit"),
        (lambda header: header["content"]["dict"].pop("outcomes"), "inconsistent"),
        (
            lambda header: header["content"]["dict"]["env"]["dict"].update({"class": "load"}),
            "not a kind",
        ),
    ],
)
def test_wrong_content_is_refused(path, change, cause):
    with_header(path, change)
    with pytest.raises(ValueError, match=cause):
        fb.load(path)


def test_an_old_study_keeps_its_own_rounds_and_its_pairing_of_arms(tmp_path):
    """Its phases and its policy label the arms differently, and were paired by position."""
    fb.load(Path(__file__).parent / "format_2" / "relabelled_study.fb").save(tmp_path / "again")
    study = fb.load(tmp_path / "again")
    assert study.regret.index.tolist() == list(range(5, 3001, 5))
    assert study.regret_quantile(0.5).index.tolist() == list(range(30, 3001, 30))
    assert study.episode("it", 1).regret.sum() == study.final_regret["it"][1] == 1511
    assert study.pulls.isna().all(axis=None)

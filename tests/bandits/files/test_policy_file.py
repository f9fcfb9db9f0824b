"""Saved policies: old files open, and unsound ones reach no kernel."""

from pathlib import Path

import numpy as np
import pytest

import fastbandit as fb
from fastbandit import archive
from fastbandit.kernels.bandits.learners import quadratic, ring

X = np.random.default_rng(0).uniform(-1, 1, (30, 2))
FORMAT_1 = Path(__file__).with_name("policy_format_1.fb")
WIDE_FORMAT_1 = Path(__file__).with_name("wide_policy_format_1.fb")


def buffered_policy():
    """What FORMAT_1 was saved from."""
    policy = fb.ThompsonSamplingLR(["a", ("b", 2), 3], buffer_size=12, seed=5)
    for turn, (first, second) in enumerate(X):
        x = {"first": first, "second": 100 * second}
        policy.update(policy.arms[turn % 3], first > 0, x)
    policy.remove_arm(3)
    policy.update(3, 1, x)
    return policy


def test_a_file_of_format_1_opens_and_goes_on():
    loaded, policy = fb.load(FORMAT_1), buffered_policy()
    assert repr(loaded) == "ThompsonSamplingLR(arms=['a', ('b', 2)], buffer_size=12, seed=5)"
    assert (loaded.n_updates, loaded.n_skipped, loaded.feature_names) == (
        30,
        1,
        ["first", "second"],
    )
    for x in X * [1, 100]:
        assert loaded.expected(x) == pytest.approx(policy.expected(x), abs=0.005)
        for one in (loaded, policy):
            one.update("a", x[0] < 0, x)
    assert np.mean(loaded.choose(X) == policy.choose(X)) > 0.9


def wide_policy():
    """What WIDE_FORMAT_1 was saved from."""
    policy, turns = fb.LogisticUCB(2, buffer_size=2500, seed=1), np.arange(600)
    policy.update((turns % 5 == 0) * 1, turns % 7 < 3, 20 * np.eye(24)[turns % 11])
    return policy


def test_a_wide_buffer_of_format_1_opens_and_goes_on(tmp_path):
    loaded, policy, rows = fb.load(WIDE_FORMAT_1), wide_policy(), 20 * np.eye(24)
    for turn, x in enumerate(rows):
        assert loaded.expected(rows) == pytest.approx(policy.expected(rows), abs=0.002)
        for one in (loaded, policy):
            one.update(turn % 2, 1, x)
    loaded.save(tmp_path / "policy")
    again = fb.load(tmp_path / "policy")
    for x in rows:
        for one in (loaded, again):
            one.update(0, 0, x)
    np.testing.assert_array_equal(loaded.expected(rows), again.expected(rows))


@pytest.mark.parametrize("number", [-1, 0.5, 1e6])
def test_a_wide_buffers_links_and_blocks_are_checked(tmp_path, number):
    for part in ("link", "block"):
        policy = wide_policy()
        live = policy._live
        links = quadratic.links_of(live.blueprint.shared_state(live.state), 2500, 25)
        (links if part == "link" else live.state[ring.SHORTCUT - ring.FIELDS :])[0] = number
        policy.save(tmp_path / "policy")
        with pytest.raises(ValueError, match="buffer is inconsistent"):
            fb.load(tmp_path / "policy")


def test_a_buffer_goes_on_bit_for_bit(tmp_path):
    policy = buffered_policy()
    policy.save(tmp_path / "policy")
    loaded = fb.load(tmp_path / "policy")
    for x in X:
        assert loaded.decide(x) == policy.decide(x)
        for one in (loaded, policy):
            one.update("a", 1, x)


def test_an_unused_policy_keeps_its_stream_and_a_seed_gives_a_new_one(tmp_path):
    policy, path = fb.Uniform(50), tmp_path / "policy"
    for _ in range(2):
        policy.save(path)
        runs = [fb.load(path, seed=seed).choose(X).tolist() for seed in (None, 1, 1, 2)]
        assert policy.choose(X).tolist() == runs[0] != runs[1] == runs[2] != runs[3]


def test_a_failed_save_leaves_the_old_file(tmp_path):
    fb.Uniform(2).save(tmp_path / "policy")
    with pytest.raises(ValueError, match="labels must be"):
        fb.Uniform([object()]).save(tmp_path / "policy")
    assert fb.load(tmp_path / "policy").arms == [0, 1] and len(list(tmp_path.iterdir())) == 1


def test_your_own_class_must_be_named(tmp_path):
    class Uniform(fb.Uniform):
        pass

    Uniform(2).save(tmp_path / "policy")
    with pytest.raises(ValueError, match="policy_class=Uniform"):
        fb.load(tmp_path / "policy")


def test_truncated_foreign_and_newer_files(tmp_path, monkeypatch):
    path, whole = tmp_path / "policy", FORMAT_1.read_bytes()
    for data in (b"", b"not a zip", whole[: len(whole) // 2], whole[:-1]):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="truncated, damaged or not a fastbandit file"):
            fb.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", 99)
        fb.Uniform(2).save(path)
    with pytest.raises(ValueError, match="upgrade"):
        fb.load(path)


def rewritten(path, edit):
    content = archive.read_archive(FORMAT_1, {"policy": dict})
    edit(content, content["live"]["arrays"])
    archive.write_archive(path, "policy", content)
    return path


@pytest.mark.parametrize(
    "edit",
    [
        lambda c, a: c.update({"class": "simulate"}),
        lambda c, a: c["params"].update(alpha=-1),
        lambda c, a: c["params"].update(buffer_size=13),
        lambda c, a: c["arms"][0].append("c"),
        lambda c, a: c.pop("skipped"),
        lambda c, a: c["live"].update(layout=3),
        lambda c, a: c["live"].update(n_features=10**8, names=None),
        lambda c, a: c["live"].update(names=["first"]),
        lambda c, a: c["live"].update(covariance="diagonal"),
        lambda c, a: a.update(state=a["state"][:-1]),
        lambda c, a: a.update(state=a["state"].astype(np.float32)),
        lambda c, a: a.update(state=-a["state"]),
        lambda c, a: a["state"].put(40, np.nan),
        lambda c, a: a.update(words=0 * a["words"]),
        lambda c, a: a.update(words=a["words"][:3]),
        lambda c, a: a.update(clock=-a["clock"]),
    ],
)
def test_an_inconsistent_file_is_refused(tmp_path, edit):
    with pytest.raises(ValueError, match="cannot load"):
        fb.load(rewritten(tmp_path / "policy", edit))


def test_no_number_in_a_file_can_lead_a_kernel_astray(tmp_path):
    """Each is refused or harmless; NUMBA_BOUNDSCHECK=1 shows the second."""
    refused = 0
    for place in range(
        archive.read_archive(FORMAT_1, {"policy": dict})["live"]["arrays"]["state"].size
    ):
        path = rewritten(tmp_path / "policy", lambda c, a, i=place: a["state"].put(i, 1e6))
        try:
            policy = fb.load(path)
        except ValueError:
            refused += 1
        else:
            for x in X[:14]:
                policy.update(policy.choose(x), 1, x)
    assert refused == 2 + 2 * 12 + 2 * 2  # the buffer's ends, its slots' links, and the arms'

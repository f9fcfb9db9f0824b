"""The live calls' numbers, the inputs that they take, and the errors that they give."""

import copy
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import fastbandit as fb
from tests.reference import policies, rescaling, streaming

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (300, 3))
ARMS, REWARDS = RNG.integers(3, size=300), RNG.integers(2, size=300)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


def scores(twin, rows=X[:20]):
    return np.array([twin.predict(x)[0] for x in rows])


def trained(kind=fb.LinUCB, contexts=X):
    policy = kind(3, seed=0)
    policy.update(ARMS, REWARDS, contexts)
    return policy


@pytest.mark.parametrize("discount", [1.0, 0.97])
def test_streaming_matches_the_twin(discount):
    policy = fb.LogisticUCB(3, alpha=2.0, discount=discount)
    twin = rescaling.RescaledLogistic(3, 3, discount=discount)
    for feedback in zip(ARMS, REWARDS, X, strict=True):
        policy.update(*feedback)
        twin.update(*feedback)
    assert policy.expected(X[:20]) == pytest.approx(expit(scores(twin)), abs=1e-9)
    bounds = [means + np.sqrt(2 * variances) for means, variances in map(twin.predict, X)]
    assert policy.choose(X).tolist() == np.argmax(bounds, axis=1).tolist()


@pytest.mark.parametrize("discount", [1.0, 0.97])
@pytest.mark.parametrize("size", [1, 7, 100, 300])
def test_linear_batches_match_the_twin(size, discount):
    policy, twin = (
        fb.LinUCB(4, discount=discount, rescale=False),
        streaming.LinearModel(4, 3, discount=discount),
    )
    for start in range(0, 300, size):
        policy.update(*(column[start : start + size] for column in (ARMS, 5.0 * REWARDS, X)))
    for feedback in zip(ARMS, 5.0 * REWARDS, X, strict=True):
        twin.update(*feedback)
    assert policy.expected(X[:20]) == pytest.approx(scores(twin), abs=1e-9)


@pytest.mark.parametrize("rescale", [True, False])
def test_a_long_linear_batch_is_exact_on_offset_and_parallel_columns(rescale):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(2500, 2))
    rows = np.column_stack(
        [1e7 + noise[:, 0], 1e-6 * noise[:, 1], noise[:, 1] > 0, noise[:, 1] <= 0]
    )
    rewards, batch = noise.sum(axis=1), fb.LinUCB(1, rescale=rescale)
    in_turn = batch.replace()
    batch.update(0, rewards, rows)
    for reward, x in zip(rewards, rows, strict=True):
        in_turn.update(0, reward, x)
    assert batch.expected(rows) == pytest.approx(in_turn.expected(rows), abs=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"buffer_size": 50}, {"buffer_size": 50, "discount": 0.99}]
)
def test_logistic_batches_match_the_twin(options):
    policy = fb.LogisticUCB(3, approximation="laplace", **options)
    twin = policies.LogisticPolicy(3, 3, covariance="full", **options)
    for rows in (slice(0, 1), slice(1, 200), slice(200, 201), slice(201, 300)):
        policy.update(ARMS[rows], REWARDS[rows], X[rows])
        twin.update(ARMS[rows], REWARDS[rows], X[rows])
    expected = expit([twin.score_means(x) for x in X[:20]])
    assert policy.expected(X[:20]) == pytest.approx(expected, abs=1e-3)


def test_a_buffer_forgets_a_removed_arm():
    policy = fb.LogisticUCB(3, approximation="laplace", buffer_size=50)
    twin = policies.LogisticPolicy(4, 3, covariance="full", buffer_size=50)
    policy.update(ARMS[:80], REWARDS[:80], X[:80])
    twin.update(ARMS[:80], REWARDS[:80], X[:80])
    policy.remove_arm(0)
    policy.add_arm(0)
    for arm, reward, x in zip(ARMS[80:110], REWARDS[80:], X[80:], strict=False):
        copy.copy(policy).update(arm, reward, x)  # a copy's buffer is checked
        policy.update(arm, reward, x)
        twin.update(arm or 3, reward, x)
    assert policy.expected(X[0]) == pytest.approx(expit(twin.score_means(X[0])[1:]), abs=0.005)


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0), (1e-6, 0), (1, 1e6)])
def test_it_learns_at_any_scale(scale, offset):
    policy, right = fb.ThompsonSamplingLR(2, seed=0), []
    for x in np.random.default_rng(0).normal(size=(600, 2)):
        arm = policy.choose(x * scale + offset)
        right.append(arm == (x[0] > 0))
        policy.update(arm, right[-1], x * scale + offset)
    assert np.mean(right[300:]) > 0.9


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(1, 20), st.integers(1, 9)),
    dtype=st.sampled_from(["f8", "f4", "f2", ">f8", "i1", "u8", "?", "O"]),
    layout=st.sampled_from(["C", "F", "strided", "reversed", "read-only", "unaligned", "list"]),
)
def test_any_array_gives_the_plain_result(shape, dtype, layout):
    plain = np.random.default_rng(shape).integers(2, size=shape).astype(float)
    rows = plain.astype(dtype, order="F" if layout == "F" else "C")
    if layout == "strided":
        rows = rows.repeat(2, axis=1)[:, ::2]
    elif layout == "reversed":
        rows = rows[::-1, ::-1].copy()[::-1, ::-1]
    elif layout == "unaligned" and dtype != "O":
        rows = np.frombuffer(b"0" + rows.tobytes(), dtype, offset=1).reshape(shape)
    rows.flags.writeable = layout not in ("read-only", "unaligned")
    results = []
    for contexts in (plain, rows.tolist() if layout == "list" else rows):
        policy, arms = fb.LinTS(3, seed=0), ARMS[: shape[0]]
        policy.update(arms, REWARDS[: shape[0]], contexts)
        policy.update(1, 1, contexts[0])
        chosen = [*policy.choose(contexts), *map(policy.decide, contexts)]
        results.append((chosen, policy.expected(contexts).tolist()))
    assert results[0] == results[1]
    assert np.array_equal(rows, plain)


def test_columns_are_matched_by_name():
    policy, shuffled = trained(contexts=FRAME), FRAME[["c", "a", "b"]]
    expected, best = trained().expected(X), trained().choose(X)
    assert policy.feature_names == ["a", "b", "c"]
    for table in (X, shuffled, shuffled.to_dict("records"), pd.DataFrame(X)[[2, 0, 1]]):
        assert np.array_equal(policy.expected(table), expected)
    for table in (FRAME, shuffled):
        for rows in (
            table.to_dict("records"),
            table.itertuples(False),
            dict(table.iterrows()).values(),
        ):
            assert list(map(policy.choose, rows)) == best.tolist()
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\] and has the unknown .*'d'"):
        policy.choose(FRAME.rename(columns={"b": "d"}).iloc[0])
    with pytest.raises(ValueError, match="two columns named 'a'"):
        policy.choose(FRAME[["a", "a", "c"]])


def test_a_log_may_be_a_data_frame():
    log = FRAME.assign(arm=pd.Categorical(np.array(list("xyz"))[ARMS]), click=REWARDS == 1)
    log.index = log.index[::-1]
    policy = fb.LinUCB(log.arm.cat.categories)
    policy.update(log.arm, log.click, log[["a", "b", "c"]].convert_dtypes())
    assert policy.expected(X) == pytest.approx(trained().expected(X))


@pytest.mark.parametrize(
    "labels",
    [[10, -3, 7], [0.5, 2.5, 1.0], ["a", 1, None], [(1, 2), (2, 1), ()], [2**70, -1, 2**63]],
)
def test_arms_take_any_labels(labels):
    policy = fb.LinUCB(labels)
    policy.update(labels[ARMS[0]], REWARDS[0], X[0])
    policy.update([labels[arm] for arm in ARMS[1:]], REWARDS[1:], X[1:])
    chosen = policy.choose(X)
    assert chosen.tolist() == [labels[arm] for arm in trained().choose(X)]
    policy.update(chosen, REWARDS, X)
    assert policy.choose(X[0], available=labels[2:]) == labels[2] and policy.n_updates == 600


def test_available_may_be_a_mask():
    policy = trained()
    for mask in ([False, False, True], np.array([False, False, True]), {2}, np.array([2, 2])):
        assert policy.choose(X[0], mask) == 2


def test_context_free_policies_need_no_context():
    policy = fb.BetaTS(["a", "b"], seed=0)
    policy.update("a", [1, 1, 1])
    policy.update(["b"], [0])
    policy.update([], [])
    assert policy.expected() == pytest.approx([4 / 5, 1 / 3])
    assert policy.choose() in "ab" and len(policy.choose(FRAME)) == 300


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.choose(), "needs a context"),
        (lambda p: p.choose([1, 2]), "x has 2 features, but this policy has 3"),
        (lambda p: p.choose([1, np.nan, 3]), r"x holds NaN or a missing value at \[1\]"),
        (lambda p: p.choose([1, None, 3]), "x holds NaN"),
        (lambda p: p.choose(np.ma.masked_equal([1, 2, 3], 2)), "x holds NaN"),
        (lambda p: p.choose(np.array([1, 2, -np.inf])), "x holds infinity"),
        (lambda p: p.choose([1, 2, 1e60]), "larger than 1e"),
        (lambda p: p.choose([1, 2, "three"]), "real numbers"),
        (lambda p: p.choose(X[0] * 1j), "real numbers"),
        (lambda p: p.choose(X[None]), "got shape"),
        (lambda p: p.choose([[1, 2, 3], [1]]), "real numbers"),
        (lambda p: p.choose(X[0], available=1), "list of arms"),
        (lambda p: p.choose(X[0], available=[True]), "1 flags for 3 arms"),
        (lambda p: p.probabilities(X[0], available=[]), "no arm is available"),
        (lambda p: p.update(3, 1, X[0]), "unknown arm 3; the arms are 0, 1, 2"),
        (lambda p: p.update(-1, 1, X[0]), "unknown arm -1"),
        (lambda p: p.update(ARMS - 1, REWARDS, X), "unknown arm -1"),
        (lambda p: p.update(0, 1.5, X[0]), "rewards from 0 to 1, got 1.5"),
        (lambda p: p.update(0, "yes", X[0]), "real numbers"),
        (lambda p: p.update(0, None, X[0]), "reward holds NaN"),
        (lambda p: p.update([0, 1], 1, X[:2]), "2 arms and 1 rewards"),
        (lambda p: p.update([0], [1, 1], X[:2]), "1 arms and 2 rewards"),
        (lambda p: p.update(0, 1, X), "300 rows and 1 rewards"),
        (lambda p: p.add_arm([1]), "hashable"),
        (lambda p: type(p)().choose(X[0]), "has no arms"),
        (lambda p: type(p)(1).remove_arm(0), "only arm"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(trained(fb.LogisticUCB))


def test_a_refused_first_call_fixes_no_shape():
    policy = fb.LinUCB(3)
    for call in (lambda: policy.update(ARMS, REWARDS, FRAME[1:]), lambda: policy.choose([np.nan])):
        with pytest.raises(ValueError):
            call()
    assert policy.n_features is None and policy.feature_names is None


def test_a_policy_too_large_is_refused():
    with pytest.raises(MemoryError, match="GB"):
        fb.LinUCB(1000, covariance="full").choose(np.zeros(100_000))


def test_an_assigned_setting_takes_effect_or_is_refused():
    policy = trained(fb.EGreedyLR)
    policy.epsilon, policy.seed = 0.5, 7
    assert sorted(policy.probabilities(X[0])) == [0.25, 0.25, 0.5]
    assert repr(policy) == "EGreedyLR(arms=[0, 1, 2], epsilon=0.5, seed=7)"
    twin = copy.copy(policy)
    first = policy.choose(X).tolist()
    policy.seed = 7
    assert policy.choose(X).tolist() == first == twin.choose(X).tolist()
    for name, value in dict(lambda_=2, discount=0.5, covariance="diagonal", arms=3).items():
        with pytest.raises(AttributeError, match="live"):
            setattr(policy, name, value)
    with pytest.raises(ValueError, match="epsilon must be at most 1"):
        policy.epsilon = 2
    with pytest.raises(TypeError, match="add_arm"):
        policy.arms.append(3)
    assert policy.get_params() == twin.get_params()


def test_a_setting_assigned_before_the_first_call_is_checked():
    policy = fb.EGreedyLR()
    policy.arms = 2
    with pytest.raises(ValueError, match="epsilon must be at least 0"):
        policy.epsilon = -1
    policy.epsilon = 0
    policy.update(1, 1, X[0])
    assert policy.probabilities(X[0]).tolist() == [0, 1]


def test_threads_lose_no_update():
    policy = fb.EGreedy(2, seed=0)

    def serve(arm):
        for turn in range(300):
            policy.update(arm, 1.0)
            policy.update([arm] * 50, np.zeros(50))
            policy.add_arm((arm, threading.get_ident(), turn))
            assert policy.decide()[1] > 0
            policy.remove_arm((arm, threading.get_ident(), turn))

    interval, threads = sys.getswitchinterval(), []
    sys.setswitchinterval(1e-5)
    try:
        for arm in (0, 1, 0, 1):
            threads.append(threading.Thread(target=serve, args=(arm,)))
            threads[-1].start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert policy.n_updates == 4 * 300 * 51 and policy.expected().tolist() == [1 / 51] * 2


def test_calls_keep_no_memory():
    policy, x = trained(fb.ThompsonSamplingLR), X[0].copy()
    policy.update(policy.decide(x)[0], 1, x)
    references = sys.getrefcount(x)
    tracemalloc.start()
    for _ in range(20_000):
        policy.update(policy.decide(x)[0], 1, x)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 10_000 and sys.getrefcount(x) == references


SERVE = """
import sys, numpy as np, scipy.sparse, fastbandit as fb
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    for rows in (np.eye(4), scipy.sparse.csr_array(np.eye(4))):
        policy = fb.ThompsonSamplingLR(2)
        policy.update(policy.decide(rows[[0]])[0], 1, rows[[0]])
        policy.update([0, 0, 1, 1], [1, 0, 1, 0], rows)
print(len(compiled.buffer), *{"sklearn", "pandas", "matplotlib"} & set(sys.modules))
"""


def test_a_second_process_compiles_nothing_and_loads_no_large_library():
    for _ in range(2):
        run = subprocess.run([sys.executable, "-c", SERVE], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
    assert run.stdout.split() == ["0"]


def test_a_copy_does_not_hear_of_arms_removed_later():
    policy = fb.UCB1(["a", "b"])
    twin = copy.copy(policy)
    policy.add_arm("c")
    policy.remove_arm("c")
    policy.update(["c", "a"], [1, 1])
    assert (policy.n_skipped, policy.n_updates) == (1, 1)
    with pytest.raises(ValueError, match="unknown arm 'c'"):
        twin.update("c", 1)
    policy.add_arm("c")
    policy.update(["c", "a"], [1, 1])
    assert (policy.n_skipped, policy.n_updates) == (1, 3)

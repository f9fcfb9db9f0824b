import numpy as np
import pandas as pd
import pytest

from fastbandit.cli import encoding
from fastbandit.cli.encoding import encode_for_study
from fastbandit.cli.reader import Table


def encode(target, **features):
    frame = pd.DataFrame(features or {"x": np.arange(len(target), dtype=float)})
    return encode_for_study(Table(frame, pd.Series(target, name="y"), None, [], "Read."))


def test_numbers_are_standardised_and_categories_one_hot():
    data = encode(
        pd.Categorical(["b", "a", "b"]),
        colour=pd.Categorical(["red", None, "blue"]),
        huge=[1e300, np.nan, 3e300],
        constant=[0.1, 0.1, 0.1],
    )
    np.testing.assert_allclose(data.X, [[-1, 0, 0, 0, 1], [0, 0, 1, 0, 0], [1, 0, 0, 1, 0]])
    assert (data.y.tolist(), data.arms) == ([1, 0, 1], ["a", "b"])
    assert data.summary == (
        "Read. 2 arms and 5 features; numbers standardised, missing ones (1) set to their "
        "column's mean; categories one-hot, missing ones (1) made a category of their own."
    )


def test_rare_categories_share_a_feature():
    data = encode([0, 1] * 150, town=pd.Categorical([*range(150), *[149] * 150]))
    assert data.X.shape == (300, encoding.MAX_CATEGORIES)
    assert data.X.sum(axis=0)[[0, -1]].tolist() == [151, 51]
    assert "the 51 rarest values of 'town' pooled" in data.summary


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (np.linspace(0, 1, 50), "looks continuous"),
        (np.random.default_rng(0).normal(45, 12, 5000).astype(int), "looks continuous"),
        (pd.Categorical(map(str, range(50))), "looks like an ID"),
        ([1] * 50, "is always '1'"),
    ],
)
def test_a_target_without_classes_is_refused(target, message):
    with pytest.raises(ValueError, match=f"the target 'y' {message}"):
        encode(target)


def test_many_numbered_classes_are_classes():
    assert len(encode(np.arange(260) % 26).arms) == 26


def test_the_size_limit(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_VALUES", 9)
    with pytest.raises(ValueError, match="limit of 9 values"):
        encode([0, 1] * 5)

"""Pipelines, weights and frames as users bring them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

import fastbandit as fb

RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RNG.normal(size=(200, 2)), columns=["signal", "noise"])
TABLE = pd.concat([pd.Series(RNG.choice(list("xyz"), 200), name="city"), NUMBERS], axis=1)
Y = NUMBERS["signal"].to_numpy() > 0


def test_assess_follows_columns_that_a_pipeline_reorders():
    steps = make_column_transformer((StandardScaler(), list(NUMBERS)), (OrdinalEncoder(), ["city"]))
    result = fb.assess(make_pipeline(steps, SelectKBest(k=1)), TABLE, Y, random_state=0)
    assert result.feature_frequency.to_dict() == {"city": 0, "signal": 1, "noise": 0}
    assert result.score > 0.95


def test_assess_refuses_a_choice_among_mixed_columns():
    with pytest.raises(ValueError, match="add, drop or mix columns"):
        fb.assess(make_pipeline(PCA(), SelectKBest(k=1)), NUMBERS, Y)


@pytest.mark.parametrize(("first", "second"), [(None, {0: 1.01}), ({0: 1.01}, {0: 1.02})])
def test_a_checkpoint_knows_the_class_weights(tmp_path, first, second):
    def search(class_weight):
        model = LogisticRegression(class_weight=class_weight)
        fb.BeeSwarmSelector(model, checkpoint=tmp_path / "db", random_state=0, n_jobs=1).fit(
            NUMBERS, Y * 1
        )

    search(first)
    search(first)
    with pytest.raises(ValueError, match="estimator"):
        search(second)


def test_a_class_that_weights_make_rare_is_scored_as_rare():
    X = np.random.default_rng(1).normal(size=(1000, 4))
    y = np.random.default_rng(2).random(1000) < expit(X[:, 0] + X[:, 1])
    selector = fb.BeeSwarmSelector(LogisticRegression(), random_state=0, n_jobs=1)
    selector.fit(X, y, sample_weight=np.where(y, 1.0, 60.0))
    assert selector.scoring_ == "roc_auc" and selector.support_[:2].all()


def test_a_polars_frame_keeps_its_types():
    frame = pl.DataFrame(TABLE.to_dict("list")).with_columns(pl.col("city").cast(pl.Categorical))
    selector = fb.BeeSwarmSelector(
        keep=["city", "signal"], max_features=2, random_state=0, n_jobs=1
    )
    reduced = selector.fit(frame, Y).set_output(transform="polars").transform(frame)
    assert reduced.equals(frame.select("city", "signal")) and reduced.schema["signal"] == pl.Float64

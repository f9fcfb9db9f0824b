import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification


@pytest.fixture
def data():
    """120 rows of 12 features, of which the first 3 matter."""
    return make_classification(
        120, 12, n_informative=3, n_redundant=0, class_sep=2, shuffle=False, random_state=0
    )


@pytest.fixture
def messy():
    """A table with gaps and categories, where `colour` and `size` decide the class."""
    random = np.random.default_rng(0)
    n = 200
    X = pd.DataFrame(
        {
            "noise": random.normal(size=n),
            "colour": random.choice(["red", "green", "blue"], n),
            "size": random.normal(size=n),
            "shop": pd.Categorical(random.choice([3, 1, 2, 7], n)),
            "count": pd.array(random.integers(1000, size=n), dtype="Int64"),
            "open": random.random(n) < 0.5,
        }
    )
    y = np.where((X["colour"] == "red") ^ (X["size"] > 0), "yes", "no")
    for name in ("noise", "colour", "size", "shop", "count"):
        X.loc[random.random(n) < 0.04, name] = None
    return X, y

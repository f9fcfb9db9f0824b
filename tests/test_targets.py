import numpy as np
import pandas as pd
import pytest

from fastbandit.targets import target_kind

AGES = np.arange(500) % 25 + 18


@pytest.mark.parametrize(
    ("target", "kind"),
    [
        ([True, False], "classes"),
        (["b", "a", "b"], "classes"),
        ([2.0, 4.0, 2.0, 4.0], "classes"),
        (np.array([1, 2, 1], dtype=object), "classes"),
        (np.arange(260) % 26, "classes"),
        (np.arange(1000) % 100 + 1, "classes"),
        (pd.Series(AGES, dtype="category"), "classes"),
        (AGES, "quantity"),
        (np.random.default_rng(0).poisson(6, 5000), "quantity"),
        (np.linspace(0, 1, 50), "quantity"),
        (range(8), "quantity"),
        (pd.Categorical(map(str, range(50))), "identifiers"),
    ],
)
def test_kinds(target, kind):
    assert target_kind(target) == kind

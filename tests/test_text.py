import csv

import pandas as pd
import pytest
from matplotlib.figure import Figure

from fastbandit.text import for_plot, for_terminal, write_csv


def test_control_characters_are_spelled_out_and_letters_kept():
    assert for_terminal("a\x1b[2J\nb\u202e") == r"a\x1b[2J\nb\u202e"
    assert for_terminal("größe λ 価格") == "größe λ 価格"


@pytest.mark.parametrize("name", ["$x_$", "_hidden", r"\$a$b$", "$5 or $6"])
def test_a_legend_draws_any_name(name):
    axes = Figure().subplots()
    axes.plot([0, 1], label=for_plot(name))
    (entry,) = axes.legend().get_texts()
    axes.figure.draw_without_rendering()
    assert entry.get_text().replace(r"\$", "$").lstrip("\u200b") == name


def test_csv_holds_no_formula_and_keeps_numbers(tmp_path):
    frame = pd.DataFrame(
        {"=SUM(A1)": [-1.5, 2.0], "text": ["@x", "-1"], "kind": pd.Categorical(["-a", "b\r=c"])},
        index=pd.Index(["+cmd", "plain"], name="=name"),
    )
    before = frame.copy()
    write_csv(frame, tmp_path / "out.csv", index=True)
    with open(tmp_path / "out.csv", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=name", "'=SUM(A1)", "text", "kind"],
            ["'+cmd", "-1.5", "'@x", "'-a"],
            ["plain", "2.0", "-1", "b\r=c"],
        ]
    pd.testing.assert_frame_equal(frame, before)

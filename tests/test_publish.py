import pytest

from bench.publish import Timing, speed_table, write_table


def test_speed_up_is_over_the_fastest_baseline():
    cells = [
        ("small", "JAX", 40e-9),
        ("small", "NumPy", 90e-9),
        ("small", "fastbandit", 20e-9),
        ("large", "NumPy", 8e-3),
        ("large", "fastbandit", 1e-6),
        ("alone", "fastbandit", 1.234),
    ]
    assert speed_table([Timing(*cell, "round", True) for cell in cells]) == (
        ["Time per round", "fastbandit", "JAX", "NumPy", "Speed-up"],
        [
            ["small", "20 ns", "40 ns", "90 ns", "2×"],
            ["large", "1 µs", "–", "8 ms", "8,000×"],
            ["alone", "1.23 s", "–", "–", "–"],
            ["Geometric mean of 2", "", "", "", "126×"],
        ],
    )


def test_only_the_marked_table_is_rewritten(tmp_path):
    other = "<!-- table: b -->\nkept\n<!-- /table -->\n"
    page = tmp_path / "README.md"
    page.write_text(f"Text\n<!-- table: a -->\nold\n<!-- /table -->\n{other}")
    assert write_table("a", ["x", "y"], [[1, 2]], root=tmp_path) == [page]
    table = "| x | y |\n| --- | ---: |\n| 1 | 2 |"
    assert page.read_text() == f"Text\n<!-- table: a -->\n\n{table}\n\n<!-- /table -->\n{other}"


def test_an_unclosed_marker_does_not_swallow_the_next_table(tmp_path):
    (tmp_path / "README.md").write_text("<!-- table: a -->\n<!-- table: b -->\n<!-- /table -->")
    with pytest.raises(LookupError, match="table: a"):
        write_table("a", ["x"], [], root=tmp_path)

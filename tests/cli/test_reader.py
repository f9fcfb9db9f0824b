import re

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from fastbandit.cli import formats
from fastbandit.cli.reader import _without_totals, file_options, find_column, read_table

rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "age": rng.integers(18, 80, 40).astype(float),
        "balance": rng.normal(0, 5000, 40).round(2),
        "home city": pd.Categorical(rng.choice(["Zürich", "New York", "Lima"], 40)),
        "churn": pd.Categorical(rng.choice(["yes", "no"], 40)),
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)
SUMS = f"{CLEAN.age.sum()},{CLEAN.balance.sum():.0f}"


def saved(frame=CLEAN, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def with_balance(spell, **options):
    return saved(CLEAN.assign(balance=CLEAN.balance.map(spell)), **options)


def with_cell(value, row=3):
    balance = CLEAN.balance.astype(object).mask(CLEAN.index == row, value)
    return saved(CLEAN.assign(balance=balance))


@pytest.fixture
def read(tmp_path):
    def read(content, *args, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, *args, **options)

    return read


def assert_clean(table, expected=CLEAN):
    pd.testing.assert_frame_equal(pd.concat([table.features, table.target], axis=1), expected)


SAME_TABLE = {
    "semicolons": (saved(sep=";"), "semicolons"),
    "tabs": (saved(sep="\t"), "tabs"),
    "bars": (saved(sep="|"), "bars"),
    "spaces": (saved(sep=" "), "spaces"),
    "decimal commas": (saved(sep=";", decimal=","), "decimal commas"),
    "quoted decimal commas": (saved(decimal=","), "decimal commas"),
    "thousands": (with_balance("{:,.2f}".format), ""),
    "thousands points": (
        with_balance(lambda v: f"{v:,.2f} €".translate(str.maketrans(".,", ",.")), sep=";"),
        "",
    ),
    "accounting": (with_balance(lambda v: f"${v}" if v > 0 else f"(${-v})"), ""),
    "typeset minus": (TEXT.replace("-", "−"), ""),
    "dash for minus": (TEXT.replace("-", "–").encode("cp1252"), ""),
    "byte-order mark": (TEXT.encode("utf-8-sig"), ""),
    "UTF-16": (saved(sep="\t").encode("utf-16"), ""),
    "Windows-1252": (TEXT.encode("cp1252"), "Windows-1252"),
    "Windows line ends": (TEXT.replace("\n", "\r\n"), ""),
    "old Mac line ends": (TEXT.replace("\n", "\r"), ""),
    "blank rows": (f"\n{HEADER}\n\n,,,\n  \n{BODY},,,\n\n", ""),
    "title": (f"Customers, 2024\n\n{TEXT}", "1 title line skipped"),
    "padded title": (f"Customers,,,\n,,,\n{TEXT}", "1 title line skipped"),
    "comments": (f"# Exported: today\n# Source: shop\n{TEXT}", "2 title lines skipped"),
    "separator line": ("sep=;\n" + saved(sep=";"), "1 title line skipped"),
    "groups of names": (f"person,,place,\n{TEXT}", "1 title line skipped"),
    "units": (f"{HEADER}\nyears,EUR,,\n{BODY}", "units on line 2 skipped"),
    "total": (f"{TEXT}Total,123,,\nSource: shop\n", "'Total', 'Source: shop' below the table"),
    "unlabelled total": (f"{TEXT}{SUMS},,\n", "the last row skipped, as it totals"),
    "total in another language": (f"{TEXT}{SUMS},Summe,alle\n", "the last row skipped"),
    "total on top": (f"{HEADER}\n{SUMS},all,all\n{BODY}", "the first row skipped"),
    "two files joined": (
        saved(CLEAN[:20]) + saved(CLEAN[20:]),
        "1 repeated header skipped",
    ),
    "spaces around": (TEXT.replace(",", " , "), ""),
    "all quoted": (saved(quoting=1), ""),
    "trailing separators": (TEXT.replace("\n", ",\n"), ""),
    "trailing separators in rows": (HEADER + "\n" + BODY.replace("\n", ",\n"), ""),
    "letter case": (TEXT.replace("Lima", "LIMA", 1), "letter case ignored in 'home city'"),
    "row numbers": (CLEAN.to_csv(), "'column 1' left out as IDs"),
    "R's row names": (CLEAN.to_csv(index_label=False), "'column 1' left out as IDs"),
    "ID": (saved(CLEAN.assign(userId=rng.permutation(40) * 7).iloc[:, [4, 0, 1, 2, 3]]), "userId"),
    "free text": (
        saved(CLEAN.assign(note=[f"one, two;\n{i}" for i in range(40)]).iloc[:, [4, 0, 1, 2, 3]]),
        "'note' left out as IDs or free text",
    ),
    "empty last column": (saved(CLEAN.assign(note="")), "'note' left out as empty"),
}


def test_a_clean_file_needs_no_remark(read):
    table = read(TEXT)
    assert_clean(table)
    assert table.summary == (
        "Read table.csv: 40 rows, 3 columns (2 numeric, 1 categorical) and the target 'churn'."
    )


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_file_as_people_save_it_gives_the_clean_table(form, read):
    content, remark = SAME_TABLE[form]
    table = read(content)
    assert_clean(table)
    assert remark in table.summary


@pytest.mark.parametrize("above", ["", "Customers\n\n"])
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("columns", [[0, 1, 2, 3], [1, 0], [2, 3]])
def test_without_a_header_no_row_is_lost(above, options, columns, read):
    frame = CLEAN.iloc[:, columns]
    table = read(above + saved(frame, header=False, **options))
    assert len(table.target) == 40
    assert table.features.iloc[:, 0].tolist() == frame.iloc[:, 0].tolist()
    assert "no header" in table.summary


@pytest.mark.parametrize(
    "names", [[0, 1, 2], [2019, 2020, 2021], [400, 402.5, 405, 409, 411, 420, 422, 431]]
)
def test_numbers_can_be_names(names, read):
    frame = pd.DataFrame(np.random.default_rng(1).random((30, len(names))), columns=map(str, names))
    table = read(saved(frame.assign(label=["a", "b"] * 15)))
    assert list(table.features) == list(frame)


@pytest.mark.parametrize("label", ["label", "9"])
def test_sample_numbers_above_the_data_are_never_read_as_a_row(label, read):
    frame = pd.DataFrame(np.random.default_rng(1).random((30, 3)), columns=["4512", "33", "871"])
    frame[label] = ["a", "b"] * 15 if label == "label" else [0, 1] * 15
    with pytest.raises(ValueError, match="line 1 may be the header"):
        read(saved(frame))
    assert list(read(saved(frame), header=True).features) == ["4512", "33", "871"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(30, 200), st.integers(1, 4), st.booleans())
def test_a_row_is_dropped_exactly_when_it_is_a_total(seed, n_rows, n_columns, clicks):
    rng, shape = np.random.default_rng(seed), (n_rows, n_columns)
    frame = pd.DataFrame(rng.integers(2, size=shape) if clicks else rng.lognormal(size=shape))
    assert len(_without_totals(frame, [])) == n_rows
    assert _without_totals(pd.concat([frame, frame.sum().to_frame().T]), []).equals(frame)


@pytest.mark.parametrize(("cell", "number"), [("3+", 3), (">= 3", 3), ("<0.5", 0.5), ("≤−2", -2)])
@pytest.mark.parametrize("count", [1, 20])
def test_a_bound_is_read_as_its_number(cell, number, count, read):
    table = read("children,y\n" + "1,a\n2,b\n" * 15 + f"{cell},a\n" * count)
    assert table.features.children.tolist() == [1, 2] * 15 + [number] * count
    assert "read as the number alone" in table.summary


def test_a_rare_grade_is_not_missing(read):
    table = read("rooms,y\n" + "1,1\n2,2\n" * 15 + "3 or more,3+\n")
    assert (table.features.rooms.iloc[-1], table.target.iloc[-1]) == ("3 or more", "3+")


@pytest.mark.parametrize("names", [["Δt", "σ²"], ["≤50K", "é"], ["温度", "ß"]])
def test_valid_utf8_is_never_garbled(names, read):
    table = read(f"x,y\n1,{names[0]}\n2,{names[1]}\n", header=True)
    assert table.target.tolist() == names


def test_a_wide_file_is_read_whole(read):
    frame = pd.DataFrame(np.random.default_rng(1).random((6, 700)).round(3)).add_prefix("gene ")
    table = read(saved(frame.assign(label=["a", "b"] * 3), sep=";", decimal=","))
    pd.testing.assert_frame_equal(table.features, frame)


def test_a_header_above_words_alone_is_found(read):
    assert read(saved(CLEAN[["home city", "churn"]])).target.name == "churn"


@pytest.mark.parametrize("mark", ["?", "NA", "-", "#DIV/0!", "about 5"])
def test_one_odd_cell_leaves_a_column_numeric(mark, read):
    table = read(with_cell(mark))
    assert_clean(table, CLEAN.assign(balance=CLEAN.balance.mask(CLEAN.index == 3)))
    assert re.search(f"'{re.escape(mark)}'.* read as missing", table.summary)


def test_infinity_is_missing(read):
    table = read(with_cell("-inf"))
    assert np.isnan(table.features.balance[3])
    assert "1 infinite value" in table.summary


def test_words_that_are_common_among_numbers_make_categories(read):
    table = read("doors,kind\n" + "2,a\n4,b\n5more,a\n" * 10)
    assert list(table.features.doors.cat.categories) == ["2", "4", "5more"]
    assert "'doors' read as text" in table.summary


def test_none_is_a_class_and_rows_without_one_are_counted(read):
    table = read("x,pain\n" + "1.5,None\n2.5,mild\n3.5,\n4.5,?\n" * 5)
    assert table.target.tolist() == ["None", "mild"] * 5
    assert table.features.x.tolist() == [1.5, 2.5] * 5
    assert "10 rows with no 'pain' left out" in table.summary


def test_whole_labels_stay_whole(read):
    assert read("x,y\n1.5,1\n2.5,\n3.5,2\n").target.dtype == np.int64


def test_columns_take_their_roles(read):
    frame = CLEAN.assign(id=range(40), Ward=[1, 2] * 20, extra=1.5)
    table = read(saved(frame), drop=["EXTRA", "1"], keep=["ID"], groups=" ward")
    assert list(table.features) == ["balance", "home city", "id"]
    assert (table.target.name, table.kept, table.groups.tolist()) == ("churn", ["id"], [1, 2] * 20)


def test_columns_set_aside_are_no_features(read):
    table = read(
        "day,w,x,y\n2024-01-02,2,5,a\n2024-01-01,,6,b\n1970-01-03,4,7,b\n", aside=["DAY", "w"]
    )
    assert table.aside.to_dict("list") == {"day": [19724, 2], "w": [2, 4]}
    assert table.features.to_dict("list") == {"x": [5, 7]}


def test_repeated_names_are_told_apart(read):
    assert list(read("x,x,y\n1,2,a\n3,4,b\n").features) == ["x", "x (2)"]


@pytest.mark.parametrize(
    ("wanted", "found"), [("home_CITY ", "Home City"), ("X", "X"), ("2", "x"), ("1", "1")]
)
def test_find_column(wanted, found):
    assert find_column(["Home City", "x", "X", "1"], wanted) == found


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "it is empty"),
        (HEADER, {}, "a header but no rows"),
        ("x\n1\n2\n", {}, "two columns or more"),
        (b"PK\x03\x04" + bytes(range(256)) * 4, {}, "not text"),
        (TEXT + "1,2,a,b,c\n", {}, "row 41 of the data has more than 4 fields"),
        ("Title\n" + TEXT + BODY * 9 + "1,2,a,b,c\n", {}, "line 403 has more than 4 fields"),
        (TEXT + '1,2,"a,b\n', {}, "quote opened on line 42 never closes"),
        (TEXT, {"target": "chrun"}, "no column is named 'chrun'; is it 'churn'"),
        (TEXT, {"target": "9"}, "positions run from 1 to 4"),
        (TEXT, {"target": "age", "drop": ["AGE"]}, "'age' is given two roles"),
        (TEXT, {"drop": ["1", "2", "3"]}, "no column is left"),
        ("ab,AB,y\n1,2,3\n", {"target": "Ab"}, "could be any of 'ab', 'AB'"),
        ("x,y\n1,\n2,\n", {"target": "y"}, "no row has a value for 'y'"),
    ],
)
def test_an_error_names_the_file_and_the_cause(content, options, message, read):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read(content, **options)


def test_an_unclear_first_row_is_left_to_the_user(read):
    content = "x,7,3\n1,2,0\n4,5,1\n6,7,0\n"
    with pytest.raises(ValueError, match="line 1 may be the header"):
        read(content)
    assert len(read(content, header=True).target) == 3
    assert len(read(content, header=False).target) == 4


def test_an_unclear_comma_is_left_to_the_user(read):
    content = "x\ty\n1,234\ta\n950\tb\n"
    with pytest.raises(ValueError, match="'1,234' in 'x' may mark decimals or thousands"):
        read(content)
    assert read(content, decimal="comma").features.x.tolist() == [1.234, 950]
    assert read(content, decimal="point").features.x.tolist() == [1234, 950]


def test_file_options_default_to_finding_out():
    command = click.command()(
        file_options(lambda header, decimal, sheet: click.echo((header, decimal)))
    )
    assert CliRunner().invoke(command).output == "(None, None)\n"
    chosen = CliRunner().invoke(command, ["--no-header", "--decimal", "comma"])
    assert chosen.output == "(False, 'comma')\n"


def test_the_size_limit(read, monkeypatch):
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", len(TEXT.encode()))
    assert_clean(read(TEXT))
    with pytest.raises(ValueError, match="larger than the limit"):
        read(TEXT + "\n")

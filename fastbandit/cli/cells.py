"""Read cells as people type them: numbers in local styles, categories, and missing values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N")
FEW_VALUES = 20  # a column with no more distinct values than this may well hold classes
_MOST_WORDS_AMONG_NUMBERS = 0.1
# Among words these are categories like any other.
_MISSING_AMONG_NUMBERS = re.compile(
    r"[-–—.?#]*|na|n\.a\.|nan|none|null|missing|unknown|#\S+[!?]|[+-]?inf(inity)?", re.IGNORECASE
)
_DECORATION = re.compile(r"^[$€£¥] ?|(?<=^[-(])[$€£¥]| ?[$€£¥%](?=\)?$)")
_NEGATIVE = re.compile(r"\((.*\d)\)|(.*\d)-")
_NUMBER = {
    decimal: re.compile(
        rf"[+-]?(?=[{decimal}]?\d)(\d*|[1-9]\d{{0,2}}([{thousands} '’]\d{{3}})+)"
        rf"([{decimal}]\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for decimal, thousands in (".,", ",.")
}
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def tidy(cell: object) -> str:
    """Spell alike what looks alike: accents, wide digits, and any run of spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(cell)).split())


def plain_number(cell: str, decimal: str) -> str | None:
    """Rewrite a tidy cell such as `(1.234,5 €)` as `-1234.5`; None if it is no number."""
    if not _NUMBER[decimal].fullmatch(cell):
        cell = _DECORATION.sub("", cell.replace("−", "-"))
        if negative := _NEGATIVE.fullmatch(cell):
            cell = "-" + (negative[1] or negative[2])
        if not _NUMBER[decimal].fullmatch(cell):
            return None
    return cell.translate(_TO_PLAIN[decimal])


def is_number(cell: str) -> bool:
    return any(plain_number(cell, decimal) for decimal in ".,")


def is_word(cell: str) -> bool:
    """Tell whether a tidy cell is neither a number nor a way to say that one is missing."""
    return not (is_number(cell) or cell in MISSING or _MISSING_AMONG_NUMBERS.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of most cells that can be read in one way only, if there are any."""
    votes: Counter[str] = Counter()
    for cell in cells:
        marks = [decimal for decimal in ".," if plain_number(cell, decimal)]
        if len(marks) == 1:
            votes.update(marks)
    return votes.most_common(1)[0][0] if votes else None


def read_column(
    column: pd.Series, decimal: str | None, notes: list[str], *, labels: bool = False
) -> np.ndarray | pd.Categorical:
    """Read a column that holds some text as numbers or as categories, and note what was odd.

    `decimal` is the file's mark, if known. With `labels`, a rare word may be a class of its own.
    """
    codes, distinct = pd.factorize(column)
    first = [tidy(cell) for cell in distinct[:200]]
    has_numbers = any(map(is_number, first))
    if not has_numbers and len(distinct) > max(10_000, len(codes) / 2):
        return pd.Categorical.from_codes(
            codes, np.asarray(distinct)
        )  # IDs or free text: not worth tidying
    cells = [tidy(cell) for cell in distinct.tolist()]
    counts = np.bincount(codes[codes >= 0], minlength=len(cells))
    if has_numbers:
        numbers = _numbers(cells, decimal_mark(first) or decimal or _own_mark(column, cells))
        unread = np.flatnonzero(np.isnan(numbers))
        words = [i for i in unread if is_word(cells[i])]
        few_labels = labels and len(cells) <= FEW_VALUES
        if counts[words].sum() <= (0 if few_labels else _MOST_WORDS_AMONG_NUMBERS * counts.sum()):
            if lost := [cells[i] for i in unread if cells[i]]:
                notes.append(f"{listed(lost)} in {column.name!r} read as missing")
            return np.append(numbers, np.nan)[codes]
        example = listed([cells[words[0]]])
        notes.append(f"{column.name!r} read as text, as it has {example} among its numbers")
    return _categories(column, cells, codes, counts, notes)


def listed(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few of `values`, and count the rest."""
    quoted = [repr(str(value)[:40]) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def _numbers(cells: list[str], decimal: str) -> np.ndarray:
    def parsed(texts: Sequence[str | None]) -> np.ndarray:
        return pd.to_numeric(np.array(texts, dtype=object), errors="coerce").astype(np.float64)

    numbers = parsed(cells) if decimal == "." else np.full(len(cells), np.nan)
    rest = np.flatnonzero(~np.isfinite(numbers))
    numbers[rest] = parsed([plain_number(cells[i], decimal) for i in rest])
    return np.where(np.isinf(numbers), np.nan, numbers)


def _own_mark(column: pd.Series, cells: list[str]) -> str:
    mark = decimal_mark(cells)
    unclear = None if mark else next((c for c in cells if "," in c and is_number(c)), None)
    if unclear:
        raise ValueError(
            f"the comma of {unclear!r} in {column.name!r} may mark decimals or thousands: "
            "say which with --decimal comma or --decimal point"
        )
    return mark or "."


def _categories(
    column: pd.Series, cells: list[str], codes: np.ndarray, counts: np.ndarray, notes: list[str]
) -> pd.Categorical:
    # Case tells short codes apart, as in the genotypes AA, Aa and aa, but not words.
    keys = [cell.lower() if len(cell) > 2 or cell.lower() == "no" else cell for cell in cells]
    spelling = {
        keys[i]: cells[i] for i in np.argsort(counts, kind="stable") if cells[i] not in MISSING
    }
    if len(spelling) < len(set(cells).difference(MISSING)):
        notes.append(f"letter case ignored in {column.name!r}")
    order = {key: code for code, key in enumerate(sorted(spelling))}
    recoded = np.array([*(order.get(key, -1) for key in keys), -1])[codes]
    return pd.Categorical.from_codes(recoded, [spelling[key] for key in order])

import sys

import numba
import pytest

from fastbandit import progress


@pytest.mark.parametrize(
    ("setting", "terminal", "long_run", "shown"),
    [
        (True, False, False, True),
        (False, True, True, False),
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
    ],
)
def test_when_the_bar_shows(setting, terminal, long_run, shown, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "LONG_RUN_SECONDS", 0 if long_run else 1e6)
    with progress.progress_bar(3, setting, "playing") as bar:
        bar.update(3)
    assert ("playing" in capsys.readouterr().err) == shown


def test_progress_must_be_a_flag():
    with pytest.raises(ValueError, match="progress must be True or False"):
        progress.progress_bar(3, "yes")


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    double = numba.njit(lambda x: 2 * x)
    for notices in (1, 0):
        with progress.compile_notice():
            double(1)
            double(1.0)
        assert capsys.readouterr().err.count("Compiling") == notices


@pytest.mark.parametrize(("cache", "words"), [(True, "sooner"), (False, "NUMBA_CACHE_DIR")])
def test_the_notice_says_whether_the_code_is_kept(cache, words, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    with progress.compile_notice():
        numba.njit(lambda x: 2 * x, cache=cache)(1)
    assert words in capsys.readouterr().err

import subprocess
import sys
import types
import warnings

import click
import pytest

from fastbandit import __version__
from fastbandit.cli import main


@pytest.fixture
def run_as_study(monkeypatch):
    def run(action):
        module = types.SimpleNamespace(command=click.Command("study", callback=action))
        monkeypatch.setitem(sys.modules, "fastbandit.cli.study", module)
        return main(["study"])

    return run


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (ValueError("bad\n  value\x1b"), 1, r"error: bad value\x1b"),
        (FileNotFoundError(2, "No such file", "a.csv"), 1, "error: a.csv: No such file"),
        (MemoryError(), 1, "error: not enough memory."),
        (click.UsageError("no such policy"), 2, "error: no such policy"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_an_error_is_one_line(error, status, line, run_as_study, capsys):
    def fail():
        raise error

    assert run_as_study(fail) == status
    assert capsys.readouterr() == ("", f"fastbandit: {line}\n")


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_line(run_as_study, capsys):
    assert run_as_study(lambda: warnings.warn("a tiny class", stacklevel=1)) == 0
    assert capsys.readouterr().err == "fastbandit: warning: a tiny class\n"


def test_an_unknown_command_is_named(capsys):
    assert main(["stduy"]) == 2
    assert "stduy" in capsys.readouterr().err


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"fastbandit {__version__}\n"


def test_help_lists_the_commands_without_loading_their_libraries():
    arguments = [sys.executable, "-X", "importtime", "-m", "fastbandit", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "study" in result.stdout and "select" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "numba", "pandas"}

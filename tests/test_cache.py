"""Compiled code on disk is reused, but never once its sources have changed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from fastbandit.kernels import jit

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

CALLEE = "from ..jit import inline\n@inline\ndef step(): return {}"
CALLER = "from ..jit import kernel\nfrom .callee import step\n@kernel\ndef run(): return step()"
REPORT = "from fastbandit.kernels.toy.caller import run; print(run(), len(run.stats.cache_hits))"


@pytest.fixture
def callee(tmp_path, monkeypatch):
    """A file of a package whose one kernel, in another file, returns 1."""
    toy = tmp_path / "fastbandit/kernels/toy"
    toy.mkdir(parents=True)
    for name in ("__init__.py", "jit.py"):
        shutil.copy(Path(jit.__file__).with_name(name), toy.parent)
    shutil.copytree(Path(jit.__file__).with_name("compiler"), toy.parent / "compiler")
    (tmp_path / "fastbandit/__init__.py").touch()
    (toy / "__init__.py").touch()
    (toy / "caller.py").write_text(CALLER)
    (toy / "callee.py").write_text(CALLEE.format(1))
    monkeypatch.chdir(tmp_path)
    return toy / "callee.py"


def answer_and_hits(first="pass"):
    command = [sys.executable, "-B", "-c", f"{first}; {REPORT}"]
    settings = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    return tuple(map(int, subprocess.check_output(command, env=settings).split()))


def test_code_is_reused_until_a_callee_changes(callee):
    assert [answer_and_hits(), answer_and_hits()] == [(1, 0), (1, 1)]
    callee.write_text(CALLEE.format(2))
    assert answer_and_hits() == (2, 0)


def test_an_upgrade_under_a_running_program_leaves_no_old_code(callee):
    upgrade = f"__import__('pathlib').Path({str(callee)!r}).write_text({CALLEE.format(2)!r})"
    assert answer_and_hits(f"import fastbandit.kernels.toy.callee; {upgrade}") == (1, 0)
    assert answer_and_hits() == (2, 0)

"""Compiled code on disk is reused, but never once it is stale, damaged or meant for other types."""

import ast
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from fastbandit.kernels import jit
from fastbandit.kernels.compiler import hooks

KERNELS = Path(jit.__file__).parent
CALLEE = "from fastbandit.kernels.jit import inline\n@inline\ndef step(): return {}"
CALLER = """
from fastbandit.kernels.jit import kernel
from fastbandit.kernels.toy.models.deep.callee import step
@kernel
def run(): return step()
"""
REPORT = (
    "from fastbandit.kernels.toy.study.caller import *; print(run(), len(run.stats.cache_hits))"
)


@pytest.fixture
def callee(tmp_path, monkeypatch):
    """A file of a package whose one kernel, in another folder, returns 1."""
    toy = tmp_path / "fastbandit/kernels/toy"
    for folder in ("study", "models/deep"):
        (toy / folder).mkdir(parents=True)
    for name in ("__init__.py", "jit.py"):
        shutil.copy(KERNELS / name, toy.parent)
    shutil.copytree(KERNELS / "compiler", toy.parent / "compiler")
    (tmp_path / "fastbandit/__init__.py").touch()
    (toy / "__init__.py").touch()
    (toy / "study/caller.py").write_text(CALLER)
    (toy / "models/deep/callee.py").write_text(CALLEE.format(1))
    monkeypatch.chdir(tmp_path)
    return toy / "models/deep/callee.py"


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
    assert answer_and_hits(f"import fastbandit.kernels.toy.models.deep.callee; {upgrade}") == (1, 0)
    assert answer_and_hits() == (2, 0)


def imported_files(file):
    """The project's files that `file` imports from, anywhere in its text."""
    root = KERNELS.parents[1]
    package = ".".join(file.parent.relative_to(root).parts)
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [module, *(f"{module}.{alias.name}" for alias in node.names)]
        else:
            continue
        for path in (root.joinpath(*name.split(".")) for name in names):
            yield from filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))


@pytest.mark.parametrize("family", [file.parent.name for file in KERNELS.glob("*/__init__.py")])
def test_the_digest_covers_every_file_that_a_kernel_can_call(family):
    covered = set(jit.source_files(family))
    imported = {other for file in covered for other in imported_files(file)}
    assert KERNELS / "jit.py" in imported
    assert {*(KERNELS / family).rglob("*.py"), *imported} <= covered


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    """Gives the same kernel anew, as another process would see it, cached under `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def make():
        def double(x):
            return 2 * x

        double.__module__ = "fastbandit.kernels.bandits.toy"
        return jit.kernel(double)

    return make


def is_hit(kernel, x=21):
    assert kernel(x) == 2 * x
    return bool(kernel.stats.cache_hits)


def flipped(data):
    at = data.find(b"\x7fELF") + 100
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        ("*.nb?", lambda data: b""),
        ("*.nbi", lambda data: data[: len(data) // 2]),
        ("*.nbc", lambda data: data[: len(data) // 2]),
        ("*.nb?", lambda data: np.random.default_rng(0).bytes(len(data))),
        ("*.nbc", flipped),
    ],
)
def test_a_damaged_file_is_a_miss_and_is_mended(files, damage, new_kernel, tmp_path):
    assert not is_hit(new_kernel())
    for file in tmp_path.rglob(files):
        file.write_bytes(damage(file.read_bytes()))
    assert [is_hit(new_kernel()), is_hit(new_kernel())] == [False, True]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
def test_a_file_that_cannot_be_read_or_written_is_a_miss(files, new_kernel, tmp_path):
    new_kernel()(1)
    (file,) = tmp_path.rglob(files)
    file.unlink()
    file.mkdir()  # unlike a lack of permission, this stops root too
    assert not is_hit(new_kernel())


def test_a_folder_lost_after_the_import_is_a_miss(new_kernel, tmp_path):
    kernel = new_kernel()
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    assert not is_hit(kernel)


def test_code_that_a_race_filed_under_other_types_is_a_miss(new_kernel, tmp_path):
    kernel = new_kernel()
    assert [kernel(1), kernel(0.25)] == [2, 0.5]
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    shutil.copy(for_integers, for_floats)
    assert [is_hit(new_kernel(), x) for x in (1, 0.25, 0.25)] == [True, False, True]


def test_without_its_private_hook_the_cache_still_works(new_kernel, monkeypatch):
    monkeypatch.setattr(hooks, "_has", lambda *names: False)
    assert [is_hit(new_kernel()), is_hit(new_kernel())] == [False, True]

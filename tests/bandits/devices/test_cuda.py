"""What `device="cuda"` does on a machine that may have no GPU."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import fastbandit as fb
from fastbandit.bandits.study import plan
from fastbandit.bandits.study.players.prepare import prepare
from fastbandit.bandits.study.spec import StudySpec
from fastbandit.cli import main

ROOT = Path(__file__).parents[3]

needs_extra = pytest.mark.skipif(
    importlib.util.find_spec("numba_cuda") is None, reason="needs the extra `cuda`"
)


def python(*arguments, **variables):
    command, environment = [sys.executable, *arguments], os.environ | variables
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@needs_extra
def test_studies_pass_in_the_simulator():
    file = "tests/bandits/devices/test_cuda_studies.py"
    done = python("-m", "pytest", "-q", "-p", "no:cacheprovider", file, NUMBA_ENABLE_CUDASIM="1")
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr


@needs_extra
def test_missing_gpu_is_named():
    done = python("-m", "fastbandit", "study", "--device", "cuda", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1
    assert "needs an NVIDIA GPU and its driver" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    assert main(["study", "--device", "cuda"]) == 1
    assert 'pip install ".[cuda]"' in capsys.readouterr().err


def test_cpu_study_does_not_load_cuda():
    done = python(
        "-c",
        "import sys, fastbandit as fb\n"
        "fb.simulate(fb.BetaTS(), fb.BernoulliBandit([0.1, 0.2]), 5, 3).episode('BetaTS')\n"
        "print('numba.cuda' in sys.modules)",
    )
    assert done.stdout.strip() == "False", done.stderr


def test_python_policy_is_refused():
    with pytest.raises(ValueError, match="mine is a Python object"):
        fb.simulate({"mine": lambda seed: None}, fb.ContextualMAB(), 5, device="cuda")


@pytest.mark.parametrize("switching", [False, True])
def test_numpy_world_is_refused(switching):
    world = fb.CustomBandit(lambda rng, rounds: None, 2, 1)
    if switching:
        world = fb.SwitchingBandit({0: fb.ContextualMAB(), 3: world})
    with pytest.raises(ValueError, match="runs NumPy code"):
        fb.simulate(fb.Uniform(), world, 5, device="cuda")


def planned(monkeypatch, world, gigabytes, n_threads):
    gpu = SimpleNamespace(total_memory=lambda: gigabytes * 1e9, resident_threads=lambda: n_threads)
    monkeypatch.setattr(plan, "open_gpu", lambda: gpu)
    spec = StudySpec.checked(world, 1000, 10**7, device="cuda")
    (group,) = plan.groups(spec, prepare(fb.ThompsonSamplingLR(), spec))
    assert group.n_bytes <= gigabytes * 1e9 / 4
    return group


def test_launches_grow_with_the_gpu(monkeypatch):
    wide = fb.ContextualMAB.random(10, 100)
    assert planned(monkeypatch, wide, 80, 270_336).episodes > 80_000
    assert planned(monkeypatch, wide, 8, 49_152).episodes > 8000
    assert planned(monkeypatch, fb.ContextualMAB(), 80, 270_336).episodes == 4 * 270_336
    precise = planned(monkeypatch, wide.replace(intercepts=-20), 80, 270_336)
    assert precise.episodes == pytest.approx(
        planned(monkeypatch, wide, 80, 270_336).episodes / 2, 0.01
    )


def test_unknown_device_is_refused():
    with pytest.raises(ValueError, match=r"device.*cuda"):
        fb.simulate(fb.Uniform(), fb.ContextualMAB(), 5, device="gpu")

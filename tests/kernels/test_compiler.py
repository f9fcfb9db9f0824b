"""A numba that lacks a private hook gives the same bits, and one that compiles nothing refuses."""

import os
import subprocess
import sys

from fastbandit.kernels.compiler import hooks

# numba needs its own method, so it is gone only while the hooks look for it.
HIDE_A_HOOK = """
from numba.core.codegen import CPUCodeLibrary
hidden = CPUCodeLibrary._optimize_final_module
del CPUCodeLibrary._optimize_final_module
from fastbandit.kernels.compiler import hooks
CPUCodeLibrary._optimize_final_module = hidden
assert "pipeline_class" not in hooks.INLINED | hooks.COMPACT
"""
DRAW = """
import numpy as np
from fastbandit.kernels import jit, lanes, random

@jit.routine
def fill(stream, target):
    for i in range(len(target)):
        target[i] = random.normal(stream, True)

@jit.kernel
def draw(words, out):
    target = lanes.lanes_of(out, 0, 8, 8)
    fill((lanes.lanes_of(words, 0, 8, 8), lanes.like(target, 0.0)), target)

out = np.zeros((1, 100, 8), np.float32)
draw(random.seed_words(0, (), np.arange(8)).T[None].copy(), out)
assert 0.9 < out.std() < 1.1
print(out.tobytes().hex())
"""


def run(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_this_numba_has_the_hooks():
    """If not, everything works but compiles slowly: bring `hooks` up to date."""
    assert "pipeline_class" in hooks.INLINED and "pipeline_class" in hooks.COMPACT


def test_the_public_pipeline_gives_the_same_bits():
    private, public = run(DRAW), run(HIDE_A_HOOK + DRAW)
    assert (private.returncode, public.returncode) == (0, 0), private.stderr + public.stderr
    assert private.stdout == public.stdout


def test_without_the_jit_kernels_refuse_to_run():
    done = run(DRAW, NUMBA_DISABLE_JIT="1")
    assert done.returncode and "unset NUMBA_DISABLE_JIT" in done.stderr

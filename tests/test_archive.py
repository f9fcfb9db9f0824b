"""Saving to paths and to open files, and what a killed save leaves."""

import gzip
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from fastbandit.archive import FORMAT_VERSION, read_archive, write_archive

STALLED_SAVE = """
import os, sys
from fastbandit.archive import write_archive
os.fsync = lambda _: (print("written", flush=True), sys.stdin.read())
write_archive(sys.argv[1], "toy", {"numbers": [7]})
"""


def save(target, size=3):
    write_archive(target, "toy", {"numbers": np.arange(size)})


def load(source):
    return list(read_archive(source, {"toy": dict})["numbers"])


def stalled_save(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    child = subprocess.Popen([sys.executable, "-c", STALLED_SAVE, path], **pipes)
    assert child.stdout.readline().strip() == b"written"
    return child


def test_builders_learn_the_format(tmp_path):
    save(tmp_path / "toy")
    assert read_archive(tmp_path / "toy", {"toy": dict})["format"] == FORMAT_VERSION


@pytest.mark.parametrize(("opener", "mode"), [(open, "wb"), (open, "ab"), (gzip.open, "wb")])
def test_an_open_file_gets_the_same_bytes_as_a_path(opener, mode, tmp_path):
    save(tmp_path / "by name")
    with opener(tmp_path / "opened", mode) as file:
        file.write(b"prefix")
        save(file)
        assert not file.closed
    with opener(tmp_path / "opened", "rb") as file:
        assert file.read() == b"prefix" + (tmp_path / "by name").read_bytes()
        file.seek(len(b"prefix"))
        assert load(file) == [0, 1, 2] and not file.closed


def test_a_stream_need_not_seek():
    buffer = io.BytesIO()
    save(SimpleNamespace(write=buffer.write))
    assert load(SimpleNamespace(read=buffer.getvalue)) == [0, 1, 2]
    with pytest.raises(ValueError, match="cannot load the file: it is truncated"):
        load(io.BytesIO(buffer.getvalue()[:-30]))


@pytest.mark.parametrize("action", [save, load])
@pytest.mark.parametrize("file", [io.StringIO(), None, 3])
def test_what_is_no_binary_file_is_refused(action, file):
    with pytest.raises(TypeError, match="a path or a file opened in binary mode"):
        action(file)


def test_the_next_save_clears_what_a_killed_one_left(tmp_path):
    save(tmp_path / "monday")
    with stalled_save(tmp_path / "monday") as child:
        child.kill()
    assert len(os.listdir(tmp_path)) == 2 and load(tmp_path / "monday") == [0, 1, 2]
    save(tmp_path / "tuesday")
    assert sorted(os.listdir(tmp_path)) == ["monday", "tuesday"]


def test_a_save_in_progress_is_left_alone(tmp_path):
    with stalled_save(tmp_path / "toy") as child:
        save(tmp_path / "toy")
        assert len(os.listdir(tmp_path)) == 2
    assert child.returncode == 0
    assert os.listdir(tmp_path) == ["toy"] and load(tmp_path / "toy") == [7]


def test_saves_at_the_same_time_all_succeed(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda size: save(tmp_path / str(size), size), range(100)))
    assert [len(load(tmp_path / str(size))) for size in range(100)] == list(range(100))
    assert len(os.listdir(tmp_path)) == 100

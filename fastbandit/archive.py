"""The file format of everything that is saved: a zip of a JSON header and NumPy arrays."""

import contextlib
import io
import json
import os
import sys
import uuid
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

FORMAT_VERSION = 3
_HEADER = "fastbandit.json"
_DRAFT = ".fastbandit-{}.part"

FilePath = str | os.PathLike[str]
PathOrFile = FilePath | IO[bytes]


def write_archive(target: PathOrFile, kind: str, content: dict[str, Any]) -> None:
    """Save nested dicts, lists, tuples, plain values and arrays.

    A path is replaced all at once or not at all. An open binary file is written from where it
    stands, and left open.
    """
    arrays: list[np.ndarray] = []
    header = json.dumps(
        {"format": FORMAT_VERSION, "kind": kind, "content": _packed(content, arrays)}
    )

    def write(file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_HEADER), header)
            for index, array in enumerate(arrays):
                with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    if isinstance(target, str | os.PathLike):
        try:
            _replace(Path(target).resolve(), write)
        except OSError as error:  # name the user's file, not the draft
            raise type(error)(error.errno, error.strerror, os.fspath(target)) from None
    else:
        _require_binary(target, "write", "wb")
        # zipfile seeks back as it writes, which a compressed or appended file cannot do.
        write(buffer := io.BytesIO())
        target.write(buffer.getvalue())


def read_archive(
    source: PathOrFile, builders: Mapping[str, Callable[[dict[str, Any]], Any]]
) -> Any:
    """Give a file's content to the builder for its kind, which must check all that it uses.

    `content["format"]` is the version that the file was written in. An open binary file is read
    from where it stands to its end, and left open.
    """
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            return _read(file, os.fspath(source), builders)
    _require_binary(source, "read", "rb")
    # zipfile seeks, which a pipe or a download cannot do.
    return _read(io.BytesIO(source.read()), getattr(source, "name", "the file"), builders)


def _read(file: IO[bytes], name: object, builders: Mapping[str, Callable]) -> Any:
    try:
        with zipfile.ZipFile(file) as archive:
            if _HEADER not in archive.namelist():
                raise ValueError("it is not a fastbandit file")
            header = json.loads(archive.read(_HEADER))
            if header["format"] not in range(1, FORMAT_VERSION + 1):
                raise ValueError(
                    f"its format is {header['format']} and this fastbandit reads up to "
                    f"{FORMAT_VERSION}; upgrade to a newer one"
                )
            if header["kind"] not in builders:
                raise ValueError(f"it holds a {header['kind']}, not a {' or '.join(builders)}")
            content = _unpacked(header["content"], archive)
        return builders[header["kind"]](content | {"format": header["format"]})
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
        cause = "it is truncated, damaged or not a fastbandit file"
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = f"its content is inconsistent ({type(error).__name__}: {error})"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"cannot load {name}: {cause}")


def _require_binary(file: Any, method: str, mode: str) -> None:
    is_text = isinstance(file, io.TextIOBase) or getattr(file, "encoding", None)
    if is_text or not hasattr(file, method):
        raise TypeError(
            f"expected a path or a file opened in binary mode ({mode!r}), not {type(file).__name__}"
        )


def _replace(target: Path, write: Callable[[IO[bytes]], None]) -> None:
    """Write a draft beside `target`, then rename it, so that no reader sees half a file.

    A draft is locked while it is written. The lock dies with its process, so a draft that is not
    locked was left by a killed save, and is deleted.
    """
    for draft in target.parent.glob(_DRAFT.format("*")):
        with contextlib.suppress(OSError):
            with draft.open("r+b") as file:
                _lock(file)
            draft.unlink()
    while True:
        draft = target.with_name(_DRAFT.format(uuid.uuid4().hex))
        try:
            with draft.open("xb") as file:
                with contextlib.suppress(OSError):  # some network file systems have no locks
                    _lock(file)
                if target.is_file():
                    with contextlib.suppress(FileNotFoundError):
                        draft.chmod(target.stat().st_mode)
                write(file)
                file.flush()
                os.fsync(file.fileno())
            # Another save may have deleted the draft in a moment when it was not locked.
            with contextlib.suppress(FileNotFoundError):
                draft.replace(target)
                return
        finally:
            draft.unlink(missing_ok=True)


def _lock(file: IO[bytes]) -> None:
    """Lock a file until it is closed, or raise OSError. Windows never deletes an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _packed(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, np.bool_ | np.number | np.str_) and value.dtype.kind != "m":
        value = value.item()
    if isinstance(value, dict):
        return {"dict": {key: _packed(item, arrays) for key, item in value.items()}}
    if type(value) in (list, tuple):
        items = [_packed(item, arrays) for item in value]
        return items if type(value) is list else {"tuple": items}
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise ValueError(
        f"cannot save {value!r}: labels must be text, numbers, None or tuples of these"
    )


def _unpacked(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_unpacked(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        with archive.open(f"{value['array']}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # reading to the end also has the checksum tested
                raise zipfile.BadZipFile
        return array
    if "tuple" in value:
        return tuple(_unpacked(value["tuple"], archive))
    return {key: _unpacked(item, archive) for key, item in value["dict"].items()}

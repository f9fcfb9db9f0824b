"""The file format of everything that is saved: a zip of a JSON header and NumPy arrays."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

FORMAT_VERSION = 2
_HEADER = "fastbandit.json"

FilePath = str | os.PathLike[str]


def write_archive(path: FilePath, kind: str, content: dict[str, Any]) -> None:
    """Save nested dicts, lists, tuples, plain values and arrays, all at once or not at all."""
    arrays: list[np.ndarray] = []
    header = json.dumps(
        {"format": FORMAT_VERSION, "kind": kind, "content": _packed(content, arrays)}
    )
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_HEADER), header)
                for index, array in enumerate(arrays):
                    with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read_archive(path: FilePath, builders: Mapping[str, Callable[[dict[str, Any]], Any]]) -> Any:
    """Give a file's content to the builder for its kind, which must check all that it uses."""
    with open(path, "rb") as file:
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
            return builders[header["kind"]](content)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
            cause = "it is truncated, damaged or not a fastbandit file"
        except (LookupError, TypeError, AttributeError, OverflowError) as error:
            cause = f"its content is inconsistent ({type(error).__name__}: {error})"
        except ValueError as error:
            cause = str(error)
    raise ValueError(f"cannot load {os.fspath(path)}: {cause}")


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

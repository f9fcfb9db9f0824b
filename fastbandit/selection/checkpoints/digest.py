"""Tell whether two searches were given the same things, lambdas included, without pickle."""

import hashlib
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

_HARMLESS = ("n_jobs", "verbose")


def digest(*things: Any) -> str:
    """Return a hash of data, estimators and functions that is the same in every process."""
    hasher = hashlib.sha256()
    for part in _parts(things, {}):
        hasher.update(hashlib.sha256(part if isinstance(part, bytes) else part.encode()).digest())
    return hasher.hexdigest()


def _parts(thing: Any, seen: dict[int, Any]) -> Iterator[bytes | str]:
    yield type(thing).__name__
    inner: Any = ()
    if thing is None or isinstance(
        thing, str | bytes | int | float | np.generic | type | ModuleType
    ):
        yield repr(thing)
    elif isinstance(thing, pd.DataFrame):
        hashes = pd.util.hash_pandas_object(thing, index=False).to_numpy()
        inner = [list(map(str, thing.columns)), list(map(str, thing.dtypes)), hashes]
    elif isinstance(thing, pd.Series | pd.Index):
        inner = [thing.to_numpy()]
    elif isinstance(thing, np.ndarray):
        yield f"{thing.dtype} {thing.shape}"
        yield repr(thing.tolist()) if thing.dtype == object else thing.tobytes()
    elif scipy.sparse.issparse(thing):
        inner = [thing.shape, thing.data, thing.indices, thing.indptr]
    elif isinstance(thing, Mapping):
        inner = [(key, thing[key]) for key in sorted(thing, key=str) if key not in _HARMLESS]
    elif isinstance(thing, list | tuple):
        inner = thing
    elif isinstance(thing, set | frozenset):
        inner = sorted(thing, key=repr)
    elif isinstance(thing, np.random.RandomState):
        inner = thing.get_state()
    elif hasattr(thing, "get_params"):
        inner = [thing.get_params(deep=False)]
    elif hasattr(thing, "__code__"):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        constants = [c for c in (*thing.__code__.co_consts, *cells) if np.isscalar(c)]
        inner = [thing.__qualname__, thing.__code__.co_code, thing.__code__.co_names, constants]
        inner += [thing.__defaults__, getattr(thing, "__self__", None)]
    elif id(thing) not in seen:  # objects may refer to each other
        seen[id(thing)] = thing
        # These names are those of partial functions and of NumPy's.
        inner = [getattr(thing, name, None) for name in ("func", "args", "keywords", "__name__")]
        inner.append(getattr(thing, "__dict__", None))
    for item in inner:
        yield from _parts(item, seen)

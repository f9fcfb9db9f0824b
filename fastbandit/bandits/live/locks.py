"""Locks that a fork cannot leave held.

A child process has only the thread that forked. A lock that another thread held would stay held
for ever, around a state that was half updated. So a fork first waits for every call to end.
"""

import os
import threading
import weakref
from typing import Any

from fastbandit.kernels.compiler import hooks

_registry_lock = threading.RLock()
_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_held: list[Any] = []


def new_lock() -> Any:
    """Never call this while holding one of these locks: a fork takes them in the other order."""
    lock = threading.RLock()
    with _registry_lock:
        _locks.add(lock)
    return lock


def _hold_all() -> None:
    # A call takes its policy's lock first, and may then compile; so must this.
    _registry_lock.acquire()
    _held.append(_registry_lock)
    for lock in (*_locks, hooks.COMPILER_LOCK):
        lock.acquire()
        _held.append(lock)


def _release_all() -> None:
    held, _held[:] = _held[::-1], []
    for lock in held:
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)

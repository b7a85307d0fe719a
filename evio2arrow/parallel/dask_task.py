"""A call on its way to a Dask worker, and on it.

Plain pickle sends functions by name. Dask's cloudpickle may send their code, which crashes another version of Python.
"""

import ctypes
import os
import pickle
import socket
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from evio2arrow.errors import Evio2ArrowError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of malloc.h


class ClusterError(Evio2ArrowError):
    """The executor is of no more use, for any input."""


class Task:
    """Runs by being unpickled. Dask sees only `pickle.loads` and bytes, so its scheduler needs none of our code."""

    def __init__(self, call: Callable[[], object]) -> None:
        self._call = call

    def __reduce__(self) -> tuple[Any, ...]:
        return _run, (own_version(), pickle.dumps(self._call))


def own_version() -> str:
    return str(sys.modules["evio2arrow"].__version__)  # the package itself is a layer above us


def _run(version: str, call: bytes) -> object:
    """Returns an error that is to be expected. If it were raised, Dask would log the call with its credentials."""
    worker = f"Dask worker on {socket.gethostname()}"
    if own_version() != version:
        return ClusterError(f"The {worker} has evio2arrow {own_version()}, and needs version {version}.")
    _reuse_freed_memory()
    try:
        return pickle.loads(call)()
    except Evio2ArrowError as error:
        return type(error)(f"{error} This was on the {worker}; workers need the same paths as you.")
    except (OSError, MemoryError) as error:
        return error


@cache
def _reuse_freed_memory() -> None:
    """By default Dask has glibc give each freed array back at once, and faulting it in again is a third of our time.

    These are the limits that glibc reaches by itself. A value that the user has chosen stays.
    """
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == "65536" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 64 << 20)

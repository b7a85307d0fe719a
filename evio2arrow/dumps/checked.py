"""What the readers share: size limits, and checks on what a file declares.

A check raises `InputError` with the cause, and each `place` on the way out adds where it was.
"""

import io
import math
import os
import reprlib
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from evio2arrow.dumps.packed import Array
from evio2arrow.errors import InputError

MAX_BYTES = 2**33  # of one dump's arrays, unless the caller allows more
MAX_TREE_BYTES = 2**28  # an N2 frame of 2,048 elements is 190 MB of YAML
MAX_JSON_BYTES = 2**24
MAX_DEPTH = 32  # dimensions of an array, and nesting of an ASDF tree
MAX_CHUNKS = 2**16
MAX_ARRAYS = 2**10

WRITER = "evio2arrow"  # how our dumps name their writer

INTEGERS = [f"{sign}int{n_bits}" for sign in ("", "u") for n_bits in (8, 16, 32, 64)]
REALS = [*INTEGERS, "float16", "float32", "float64"]
DTYPES = {name: np.dtype(name) for name in [*REALS, "complex64", "complex128"]}
BYTE_ORDERS = {"little": "<", "big": ">"}

T = TypeVar("T")


class Contents(NamedTuple):
    """What a container holds, before kotekan's conventions are applied."""

    frame: int | None
    metadata: dict[str, Any]
    arrays: dict[str, Array]
    dim_names: dict[str, Any]  # where the container has them
    is_ours: bool
    notes: tuple[str, ...] = ()


class Budget:
    """The bytes that the arrays of one dump may take."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._n_bytes = 0

    def spend(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        if self._n_bytes > self.max_bytes:
            raise InputError(
                f"the dump declares {self._n_bytes:,} bytes, over the limit of {self.max_bytes:,} (max_bytes)"
            )


@contextmanager
def place(where: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error.__cause__
    except OSError as error:
        raise InputError(f"{where}: {error.strerror or error}") from error
    except MemoryError as error:
        raise InputError(f"{where}: does not fit in memory") from error


def shown(value: object) -> str:
    """A value from a file, cut to a length that suits a message."""
    return reprlib.repr(value)


def read_file(path: str | Path, status: os.stat_result, max_bytes: int) -> bytes:
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would hang
        raise InputError("not a regular file")
    if status.st_size > max_bytes:
        raise InputError(f"has {status.st_size:,} bytes, over the limit of {max_bytes:,}")
    with io.FileIO(path) as file:  # pathlib and a buffer take longer than reading a small file
        return file.readall()


def entry(mapping: object, key: str, kind: type[T], default: T | None = None) -> T:
    value = mapping.get(key, default) if isinstance(mapping, dict) else None
    if not isinstance(value, kind) or isinstance(value, bool):
        found = "missing" if value is None else shown(value)
        raise InputError(f"'{key}' should be of type {kind.__name__}, but is {found}")
    return value


def choice(value: object, options: dict[str, T], what: str) -> T:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{what} is {shown(value)}; supported are {', '.join(options)}")
    return options[value]


def shape_entry(mapping: object, key: str, smallest: int = 0) -> tuple[int, ...]:
    shape = entry(mapping, key, list)
    if len(shape) > MAX_DEPTH:
        raise InputError(f"'{key}' has {len(shape)} dimensions, over the limit of {MAX_DEPTH}")
    if not all(type(n) is int and n >= smallest for n in shape):
        raise InputError(f"'{key}' should list integers of at least {smallest}, but is {shown(shape)}")
    if math.prod(filter(None, shape)) > 2**56:  # numpy refuses these even beside a zero
        raise InputError(f"'{key}' is {shown(shape)}, which no array can be")
    return tuple(shape)


def c_strides(shape: tuple[int, ...], itemsize: int) -> list[int]:
    """Row-major strides in bytes, never zero, as ASDF forbids that."""
    return [itemsize * math.prod(filter(None, shape[axis + 1 :])) for axis in range(len(shape))]

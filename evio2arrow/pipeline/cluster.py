"""A Dask cluster as the executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager


@contextmanager
def connect(address: str | None) -> Iterator[Executor | None]:
    yield None

"""A Dask client as an executor whose failures are ours: each is one line that says what to do."""

import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar

from evio2arrow.errors import Evio2ArrowError

T = TypeVar("T")

POLL_SECONDS = 1.0
NO_WORKER_SECONDS = 60.0  # how long a cluster that has lost all its workers gets to replace one
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of malloc.h


class ClusterError(Evio2ArrowError):
    """The executor is of no more use, for any input."""


class DaskExecutor(Executor):
    def __init__(self, client: Any, **options: Any) -> None:
        self._client, self._options = client, options | {"pure": False}  # a task's files may be gone since
        self._address = getattr(client.scheduler, "address", "a closed client")
        self._version = sys.modules["evio2arrow"].__version__  # the package itself is a layer above us
        self._n_threads, self._counted_at = 0, -POLL_SECONDS
        self._workers_seen_at: float | None = None
        if not self.count_threads():
            warnings.warn(f"The Dask cluster at {self._address} has no workers yet; waiting for one.", stacklevel=2)

    def count_threads(self) -> int:
        """Asked again and again, as the workers of a batch system come and go."""
        if (now := time.monotonic()) - self._counted_at >= POLL_SECONDS:
            with self._reaching_scheduler():
                self._n_threads, self._counted_at = sum(self._client.nthreads().values()), now
            self._workers_seen_at = now if self._n_threads else self._workers_seen_at
        return self._n_threads

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        call = pickle.dumps(partial(_on_worker, partial(fn, *args, **kwargs)))
        with self._reaching_scheduler():
            return _Result(self, self._client.submit(_carrier(), self._version, call, **self._options))

    def fetch(self, task: Any) -> Any:
        """Waits for a task. Dask itself runs it again if its worker is lost."""
        from distributed import KilledWorker

        try:
            worker, version, result, error = self._await(task)
        except KilledWorker as killed:
            raise ClusterError(
                f"Dask workers keep dying on one task, last {killed.last_worker.address}. They may need more memory."
            ) from None
        if version != self._version:
            has = f"evio2arrow {version}" if version else "no evio2arrow"
            raise ClusterError(f"The Dask worker on {worker} has {has}, and needs version {self._version}.")
        if isinstance(error, Evio2ArrowError):
            raise type(error)(f"{error} This was on the Dask worker on {worker}; workers need the same paths as you.")
        if error:
            raise error
        return result

    def _await(self, task: Any) -> Any:
        while True:
            with self._reaching_scheduler(), suppress(TimeoutError):
                task.exception(timeout=POLL_SECONDS)  # waits, without fetching the result
                return task.result(timeout=NO_WORKER_SECONDS)
            seen_at = None if self.count_threads() else self._workers_seen_at
            if seen_at is not None and time.monotonic() - seen_at > NO_WORKER_SECONDS:
                raise ClusterError(f"The Dask cluster at {self._address} has lost all its workers.")

    @contextmanager
    def _reaching_scheduler(self) -> Iterator[None]:
        if self._client.status == "running":
            try:
                yield
                return
            except (OSError, CancelledError):
                pass
            except Exception:
                if self._client.status == "running":
                    raise
        raise ClusterError(f"The connection to the Dask scheduler at {self._address} is lost.")


class _Result(Future[T]):
    """Is fetched when asked for, in the asking thread, where waiting can be interrupted and give up."""

    def __init__(self, executor: DaskExecutor, task: Any) -> None:
        super().__init__()
        self._executor, self._task = executor, task

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self.done():
            try:
                self.set_result(self._executor.fetch(self._task))
            except ClusterError:
                raise
            except Exception as error:
                self.set_exception(error)
            self._task.release()
        return super().exception()

    def result(self, timeout: float | None = None) -> T:
        self.exception()
        return super().result()

    def cancel(self) -> bool:
        self._task.release()
        return super().cancel()


def _carrier() -> Callable[[str, bytes], tuple[str, str | None, Any, Exception | None]]:
    """A local function travels as code, so it also runs where our package is another or is missing."""

    def evio2arrow_task(version: str, call: bytes) -> tuple[str, str | None, Any, Exception | None]:
        import importlib
        import socket

        try:
            package = importlib.import_module("evio2arrow")
        except ImportError:
            return socket.gethostname(), None, None, None
        result = error = None
        if package.__version__ == version:
            try:
                result = pickle.loads(call)()
            except (package.Evio2ArrowError, OSError) as raised:  # expected, so kept out of the worker's log
                error = raised
        return socket.gethostname(), package.__version__, result, error

    return evio2arrow_task


def _on_worker(call: Callable[[], T]) -> T:
    _reuse_freed_memory()
    return call()


@cache
def _reuse_freed_memory() -> None:
    """By default Dask has glibc give each freed array back at once, and faulting it in again is a third of our time.

    These are the limits that glibc reaches by itself. A value that the user has chosen stays.
    """
    import ctypes

    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == "65536" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 64 << 20)

"""Our own threads and processes. When their `with` block ends, for Ctrl-C too, none of their tasks is running."""

import ctypes
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

GRACE_SECONDS = 0.2  # lets a commit or a small file be completed


class Threads(ThreadPoolExecutor):
    """Python raises KeyboardInterrupt in the main thread only, and a task can take minutes. So it is passed on."""

    def __init__(self, n_threads: int) -> None:
        super().__init__(n_threads)
        self._busy: set[int] = set()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(self._run, partial(fn, *args, **kwargs))

    def _run(self, call: Callable[[], T]) -> T:
        try:
            self._busy.add(threading.get_ident())
            return call()
        finally:
            self._busy.discard(threading.get_ident())

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        try:
            if kind is None or issubclass(kind, Exception):
                self.shutdown()
        finally:  # Ctrl-C may also come during that wait
            self._interrupt()
            self.shutdown()

    def _interrupt(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while self._busy and time.monotonic() < deadline:
            time.sleep(0.01)
        for thread in (busy := list(self._busy)):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))
        # `shutdown` does not know a thread that was being started when Ctrl-C came.
        for worker in threading.enumerate():
            if worker.ident in busy:
                worker.join()


@contextmanager
def processes(n_processes: int) -> Iterator[Executor]:
    import loky  # unlike multiprocessing, it does not run the user's script again in each worker

    pool = loky.ProcessPoolExecutor(
        n_processes, initializer=_set_up, initargs=(os.getpid(),), env={"OPENBLAS_NUM_THREADS": "1"}
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _set_up(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is the parent's to handle
    follow_parent(parent)


def follow_parent(parent: int) -> None:
    """A worker does not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

"""Workers that are copies of this process. They start in milliseconds, with all imported, and share no GIL.

Each has a pipe of its own. The standard pools share one, and hang if a worker is killed while it writes.
"""

import gc
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import NoReturn, TypeVar

from evio2arrow.errors import Evio2ArrowError
from evio2arrow.parallel.pools import Threads, follow_parent

T = TypeVar("T")


def can_fork() -> bool:
    """Another thread, as in a notebook, might hold a lock that its copy would never release."""
    return sys.platform == "linux" and threading.active_count() == 1


class Forks(Threads):
    """A thread for each worker hands it the tasks."""

    def __init__(self, n_workers: int) -> None:
        super().__init__(n_workers)
        self._n_workers, self._idle = n_workers, SimpleQueue[Connection]()
        self._workers: dict[int, Connection] = {}

    def __enter__(self) -> "Forks":
        # The workers keep this mask, so that signals are the parent's to handle.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        try:
            try:
                for _ in range(self._n_workers):
                    self._fork()
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        except BaseException:
            self.__exit__(None)
            raise
        return self

    def _fork(self) -> None:
        (ours, theirs), parent = Pipe(), os.getpid()
        # The threads that Python warns of are the idle pools of libraries, which renew them after a fork.
        with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            if not (worker := os.fork()):
                _serve(theirs, parent)
            self._workers[worker] = ours
        self._idle.put(ours)

    def _run(self, call: Callable[[], T]) -> T:
        pipe = self._idle.get()
        try:
            pipe.send(call)
            result, error = pipe.recv()
        except (EOFError, OSError):
            raise BrokenExecutor("it was killed, perhaps for lack of memory.") from None
        finally:
            self._idle.put(pipe)
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for worker in self._workers:
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
        super().__exit__(kind)
        for worker, pipe in self._workers.items():
            with pipe, suppress(ChildProcessError):  # the program may ignore SIGCHLD
                os.waitpid(worker, 0)


def _serve(pipe: Connection, parent: int) -> NoReturn:
    try:
        gc.freeze()  # the parent's garbage is not ours to finalise
        follow_parent(parent)
        while True:
            pipe.send(_outcome(pipe.recv()))
    finally:
        os._exit(1)


def _outcome(call: Callable[[], T]) -> tuple[T | None, Exception | None]:
    try:
        return call(), None
    except Exception as error:
        if not isinstance(error, Evio2ArrowError):
            error.add_note(traceback.format_exc())
        return None, error

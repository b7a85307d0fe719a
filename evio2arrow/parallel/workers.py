"""How many workers there are, and where they run."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from evio2arrow.errors import UsageError
from evio2arrow.parallel.dask_executor import ClusterError, DaskExecutor

Progress = Callable[[int, int], None]  # done, total
T = TypeVar("T")
R = TypeVar("R")

TASKS_PER_WORKER = 4
MAX_THREADS = 4
BYTES_PER_PROCESS = 256 << 20  # take longer to convert than a process takes to start


def count_workers(workers: int | None) -> int:
    """By default the CPUs that the process may use, and no more than Slurm has granted."""
    if workers is not None:
        if workers < 1:
            raise UsageError(f"The number of workers must be at least 1, not {workers}.")
        return workers
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return max(1, min(usable, int(granted))) if granted.isdecimal() else usable


def most_in_flight(executor: Executor, workers: int) -> int:
    """Enough tasks to keep all busy. A cluster's own size counts, and not that of this machine."""
    return TASKS_PER_WORKER * (max(executor.count_threads(), 1) if isinstance(executor, DaskExecutor) else workers)


def map_in_order(executor: Executor, work: Callable[[T], R], items: Iterable[T], n_ahead: int) -> Iterator[R]:
    """Like `Executor.map`, with few results waiting at a time."""
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(executor.submit(work, item))
            if len(waiting) > n_ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


@contextmanager
def executor_for(executor: Executor | None, workers: int, n_bytes: int = 0) -> Iterator[Executor]:
    """Takes any executor or a Dask client. Without one, makes a pool that suits so many bytes of raw input."""
    pool = _own_pool(workers, n_bytes) if executor is None else _adapted(executor)
    try:
        yield pool
    except BrokenExecutor as error:
        raise ClusterError(f"The executor has lost a worker: {error}") from None
    finally:
        if isinstance(pool, ThreadPoolExecutor) and executor is None:
            pool.shutdown(cancel_futures=True)
        elif executor is None:
            pool.shutdown(kill_workers=True)  # type: ignore[call-arg]


def _own_pool(workers: int, n_bytes: int) -> Executor:
    """Threads start at once, but a part holds the GIL for a tenth of its time, so many workers must be processes."""
    n_processes = min(workers, n_bytes // BYTES_PER_PROCESS)
    if n_processes <= MAX_THREADS:
        return ThreadPoolExecutor(workers)

    import loky  # unlike multiprocessing, it does not run the user's script again in each worker

    pool: Executor = loky.ProcessPoolExecutor(
        n_processes, initializer=_follow_parent, initargs=(os.getpid(),), env={"OPENBLAS_NUM_THREADS": "1"}
    )
    return pool


def _follow_parent(parent: int) -> None:
    """Ctrl-C is the parent's to handle, and a worker does not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _adapted(executor: Any) -> Executor:
    if distributed := sys.modules.get("distributed"):
        if isinstance(executor, distributed.Client):
            return DaskExecutor(executor)
        if isinstance(executor, distributed.cfexecutor.ClientExecutor):
            return DaskExecutor(executor._client, **executor._kwargs)
    if not isinstance(executor, Executor):
        raise UsageError(f"The executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}.")
    return executor

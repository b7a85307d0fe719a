"""How many workers there are, and where they run."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from evio2arrow.dask_executor import ClusterError, DaskExecutor
from evio2arrow.errors import UsageError

Progress = Callable[[int, int], None]  # done, total
T = TypeVar("T")
R = TypeVar("R")

TASKS_PER_WORKER = 4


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


def map_in_order(executor: Executor, workers: int, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `Executor.map`, with few results waiting at a time."""
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(executor.submit(work, item))
            while len(waiting) >= most_in_flight(executor, workers):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


@contextmanager
def executor_or_threads(executor: Executor | None, workers: int) -> Iterator[Executor]:
    """Takes any executor, or a Dask client. Threads suffice: numpy and the Parquet writer release the GIL."""
    pool = ThreadPoolExecutor(workers) if executor is None else _adapted(executor)
    try:
        yield pool
    except BrokenExecutor as error:
        raise ClusterError(f"The executor has lost a worker: {error}") from None
    finally:
        if executor is None:
            pool.shutdown(cancel_futures=True)


def _adapted(executor: Any) -> Executor:
    if distributed := sys.modules.get("distributed"):
        if isinstance(executor, distributed.Client):
            return DaskExecutor(executor)
        if isinstance(executor, distributed.cfexecutor.ClientExecutor):
            return DaskExecutor(executor._client, **executor._kwargs)
    if not isinstance(executor, Executor):
        raise UsageError(f"The executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}.")
    return executor

"""How many workers there are, and where they run."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from evio2arrow.errors import UsageError

Progress = Callable[[int, int], None]  # done, total


def count_workers(workers: int | None) -> int:
    """By default the CPUs that the process may use, and no more than Slurm has granted."""
    if workers is not None:
        if workers < 1:
            raise UsageError(f"The number of workers must be at least 1, not {workers}.")
        return workers
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return max(1, min(usable, int(granted))) if granted.isdecimal() else usable


@contextmanager
def executor_or_threads(executor: Executor | None, workers: int) -> Iterator[Executor]:
    """Threads suffice: numpy and the Parquet writer release the GIL."""
    if executor is not None:
        yield executor
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)

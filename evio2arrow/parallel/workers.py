"""How many workers there are, and where they run."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, NamedTuple, TypeVar

from evio2arrow.errors import UsageError
from evio2arrow.parallel import pools
from evio2arrow.parallel.dask_executor import ClusterError, DaskExecutor

Progress = Callable[[int, int], None]  # done, total
T = TypeVar("T")
R = TypeVar("R")

TASKS_PER_WORKER = 4
MAX_THREADS = 4
# So much takes longer to convert than a fork, or a new process, takes to start.
BYTES_PER_FORK, BYTES_PER_PROCESS = 32 << 20, 256 << 20
INPUTS_PER_FORK, INPUTS_PER_PROCESS = 5, 50
CPU_QUOTA_FILES = ("/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us")


class Load(NamedTuple):
    """Raw input that is to be decoded."""

    n_bytes: int
    n_inputs: int
    is_local: bool  # forks would share this process's connections


NO_LOAD = Load(0, 0, False)


def count_workers(workers: int | None) -> int:
    """By default the CPUs that the process may use, and no more than its container's quota or Slurm grants."""
    if workers is not None:
        if workers < 1:
            raise UsageError(f"The number of workers must be at least 1, not {workers}.")
        return workers
    usable = _count_cpus()
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return max(1, min(usable, int(granted))) if granted.isdecimal() else usable


def _count_cpus() -> int:
    """loky knows every limit, but is slow to import. As a rule the affinity mask is the only one."""
    if hasattr(os, "sched_getaffinity") and not any(map(_sets_quota, CPU_QUOTA_FILES)):
        return len(os.sched_getaffinity(0))
    import loky

    return int(loky.cpu_count())


def _sets_quota(path: str) -> bool:
    with suppress(OSError), open(path) as file:  # noqa: PTH123 (as loky does)
        return file.read(1).isdigit()  # and not "max" or "-1"
    return False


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
def executor_for(executor: Executor | None, workers: int, load: Load = NO_LOAD) -> Iterator[Executor]:
    """Takes any executor or a Dask client. Without one, makes a pool that suits the load."""
    try:
        with _own_pool(workers, load) if executor is None else nullcontext(_adapted(executor)) as pool:
            yield pool
    except BrokenExecutor as error:
        raise ClusterError(f"The executor has lost a worker: {error}") from None


def _own_pool(workers: int, load: Load) -> AbstractContextManager[Executor]:
    """A part holds the GIL for a fifth of its time, and a small input for half. So threads are the last choice."""
    n_forks = min(workers, load.n_bytes // BYTES_PER_FORK + load.n_inputs // INPUTS_PER_FORK)
    if n_forks >= max(min(workers, MAX_THREADS), 2) and load.is_local:
        from evio2arrow.parallel import forks

        if forks.can_fork():
            return forks.Forks(n_forks)
    for_bytes, for_inputs = load.n_bytes // BYTES_PER_PROCESS, load.n_inputs // INPUTS_PER_PROCESS
    n_processes = min(workers, max(for_bytes, for_inputs))
    pays = n_processes > MAX_THREADS or min(n_processes, for_inputs) > 1
    return pools.processes(n_processes) if pays else pools.Threads(workers)


def _adapted(executor: Any) -> Executor:
    if distributed := sys.modules.get("distributed"):
        if isinstance(executor, distributed.Client):
            return DaskExecutor(executor)
        if isinstance(executor, distributed.cfexecutor.ClientExecutor):
            return DaskExecutor(executor._client, **executor._kwargs)
    if not isinstance(executor, Executor):
        raise UsageError(f"The executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}.")
    return executor

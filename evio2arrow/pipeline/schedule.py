"""Parts through any executor, with results in order and few in flight."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from evio2arrow.errors import UsageError
from evio2arrow.pipeline.part import Part
from evio2arrow.store.manifest import Receipt

T = TypeVar("T")
Progress = Callable[[int, int], None]  # done, total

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


class Task(NamedTuple, Generic[T]):
    part: Part
    work: Callable[[Part], tuple[Receipt, T]]
    kept: tuple[Receipt, T] | None = None  # the result, if an earlier attempt left it


def run_in_order(
    executor: Executor, workers: int, tasks: Iterable[Task[T]]
) -> Iterator[tuple[Part, Future[tuple[Receipt, T]]]]:
    """Yields each part with its finished future.

    A part guesses where its first record stands. Where the part before it stopped elsewhere, as it
    may near damage, the part is read again from there. So the rows are those of one serial pass.
    """
    waiting: deque[tuple[Task[T], Future[tuple[Receipt, T]]]] = deque()
    remaining, stop = iter(tasks), None
    try:
        while True:
            while len(waiting) < TASKS_PER_WORKER * workers and (task := next(remaining, None)):
                waiting.append((task, _start(executor, task)))
            if not waiting:
                return
            task, future = waiting.popleft()
            if not future.exception() and task.part.index and stop not in (None, future.result()[0].start):
                future = executor.submit(task.work, replace(task.part, start=stop))
            stop = None if future.exception() else future.result()[0].stop
            yield task.part, future
    finally:
        for _, future in waiting:
            future.cancel()


def _start(executor: Executor, task: Task[T]) -> Future[tuple[Receipt, T]]:
    if task.kept is None:
        return executor.submit(task.work, task.part)
    future: Future[tuple[Receipt, T]] = Future()
    future.set_result(task.kept)
    return future

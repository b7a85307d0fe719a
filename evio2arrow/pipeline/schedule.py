"""Parts through any executor, with results in order and few in flight."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from evio2arrow.parallel.workers import most_in_flight
from evio2arrow.pipeline.part import Part
from evio2arrow.store.manifest import Receipt

T = TypeVar("T")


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
            while len(waiting) < most_in_flight(executor, workers) and (task := next(remaining, None)):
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

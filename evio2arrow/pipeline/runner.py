"""Many jobs through one executor. Each ends with an outcome or a problem, and none stops another."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager

from evio2arrow.parallel.workers import Progress, executor_for
from evio2arrow.pipeline.job import Job
from evio2arrow.pipeline.schedule import Task, run_in_order
from evio2arrow.store.manifest import StoredFile
from evio2arrow.store.staging import BATCH_INPUTS, run_together

# A commit mostly waits for the disk or the network. Several at once share that wait, and parts go on meanwhile.
PARALLEL_COMMITS = 4


@contextmanager
def releasing(jobs: list[Job]) -> Iterator[None]:
    """Also after an interruption, which leaves their finished parts for the next attempt."""
    try:
        yield
    finally:
        for job in jobs:
            job.release()


class Runner:
    """Begins each job when the executor has room for its first part, and ends it when its last is back."""

    def __init__(self, executor: Executor, workers: int, progress: Progress | None) -> None:
        self._executor, self._workers, self._progress = executor, workers, progress
        self._in_flight: deque[Job] = deque()  # the job of each task
        self._put_off: list[Job] = []
        self._done_bytes = self._total_bytes = 0

    def run(self, jobs: list[Job]) -> None:
        self._total_bytes = sum(job.n_bytes for job in jobs)
        self._collect(self._tasks(self._one_of_each_name(jobs), wait=False))
        for job in self._put_off:  # waiting for another's lock is safe only while we hold none
            self._collect(self._tasks([job], wait=True))

    def _one_of_each_name(self, jobs: list[Job]) -> Iterator[Job]:
        """The others come last, when they can be compared with what the dataset holds."""
        firsts: dict[tuple[int, str], Job] = {}
        for job in jobs:
            if (first := firsts.setdefault((job.input.run, job.input.name), job)) is job:
                yield job
            elif job.overwrite:
                job.problem = f"{job.input.location} has the name and run of {first.input.location}; rename one."
            else:
                self._put_off.append(job)

    def _tasks(self, jobs: Iterable[Job], wait: bool) -> Iterator[Task[list[StoredFile]]]:
        for job in jobs:
            tasks: list[Task[list[StoredFile]]] = []
            with job.noting_problems():
                tasks = self._begin(job, wait)
            if not tasks:
                job.release()
            for task in tasks:
                if not job.problem:
                    self._in_flight.append(job)
                    yield task

    def _begin(self, job: Job, wait: bool) -> list[Task[list[StoredFile]]]:
        if not job.is_done(self._executor) or job.staging.work.entry():
            if not job.staging.acquire(wait=False):
                if not wait:
                    self._put_off.append(job)
                    return []
                warnings.warn(f"Another process is converting {job.input.name}; waiting for it.", stacklevel=1)
                job.staging.acquire(wait=True)
            if not job.is_done(self._executor):  # another may have finished it in the meantime
                return job.tasks(self._executor)
        job.skip()
        self._total_bytes -= job.n_bytes
        return []

    def _collect(self, tasks: Iterator[Task[list[StoredFile]]]) -> None:
        ending: deque[Future[None]] = deque()
        with executor_for(None, PARALLEL_COMMITS) as committers:
            for batch in self._batches(tasks, committers):
                ending.append(committers.submit(run_together, batch[0].staging.root, [job.end() for job in batch]))
                if len(ending) > PARALLEL_COMMITS:
                    ending.popleft().result()
            for future in ending:
                future.result()

    def _batches(self, tasks: Iterator[Task[list[StoredFile]]], committers: Executor) -> Iterator[list[Job]]:
        """Jobs of which no more parts will come. Small ones wait for others, but not while a large one runs."""
        batch: list[Job] = []
        for part, future in run_in_order(self._executor, self._workers, tasks):
            job = self._in_flight.popleft()
            if not job.problem:
                with job.noting_problems():
                    receipt, job.own_files = future.result()
                    job.accept(receipt)
                    job.secure_newest(committers)
            self._done_bytes += part.n_bytes
            if self._progress:
                self._progress(self._done_bytes, self._total_bytes)
            if job.has_all_parts or (job.problem and job not in self._in_flight):
                batch.append(job)
            if batch and (len(batch) == BATCH_INPUTS or len(job.parts) > 1):
                yield batch
                batch = []
        if batch:
            yield batch

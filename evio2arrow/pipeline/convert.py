"""Many inputs into one dataset. Parts run in parallel within a file and across files."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from evio2arrow.dask_executor import ClusterError
from evio2arrow.errors import DatasetError, Evio2ArrowError
from evio2arrow.pipeline.inputs import Inputs
from evio2arrow.pipeline.job import RESUME, Job
from evio2arrow.pipeline.part import describe_damage
from evio2arrow.pipeline.schedule import Task, run_in_order
from evio2arrow.store import layout
from evio2arrow.store.catalog import refuse_foreign_output
from evio2arrow.store.location import Local, Location, describe
from evio2arrow.store.manifest import Manifest
from evio2arrow.workers import Progress, count_workers, executor_or_threads


class Outcome(NamedTuple):
    status: Literal["converted", "updated", "replaced", "already done"]
    manifest: Manifest


@dataclass
class Conversion:
    root: Location
    problems: list[str]
    empty_files: list[str]
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def remarks(self) -> list[str]:
        damage = (describe_damage(outcome.manifest) for outcome in self.outcomes)
        return [
            *(f"{file} is empty and was passed over." for file in self.empty_files),
            *filter(None, damage),
        ]

    def total(self, count: str) -> int:
        return sum(outcome.manifest.counts[count] for outcome in self.outcomes)


def default_output(places: list[Location], inputs: Inputs) -> Location:
    """In the current folder, as raw data often sits on a read-only disk."""
    if len(places) == 1 and any(source.location.parent.address == places[0].address for source in inputs.usable):
        return Local(f"{places[0].name}.parquet")
    runs = {source.run for source in inputs.usable}
    return Local(f"run{runs.pop()}.parquet" if len(runs) == 1 else "runs.parquet")


def convert_inputs(
    inputs: Inputs,
    root: Location,
    *,
    dcrb: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Conversion:
    conversion, workers = Conversion(root, list(inputs.problems), inputs.empty_files), count_workers(workers)
    if inputs.usable:
        try:
            # Our threads have stopped before the locks are released.
            with _output(root), ExitStack() as locks, executor_or_threads(executor, workers) as pool:
                jobs = [locks.enter_context(Job(source, root, dcrb, overwrite, pool)) for source in inputs.usable]
                _Runner(conversion, pool, workers, progress).run(jobs)
        except ClusterError as error:
            conversion.problems.append(f"{error} {RESUME}")
    if not conversion.problems and not conversion.outcomes:
        conversion.problems.append("There is nothing to convert.")
    if not conversion.problems and conversion.total("events") and not conversion.total("frames"):
        names = ", ".join(outcome.manifest.name for outcome in conversion.outcomes)
        conversion.problems.append(
            f"{names}: {conversion.total('events'):,} events, and no streaming frames among them."
        )
    return conversion


@contextmanager
def _output(root: Location) -> Iterator[None]:
    """A folder that we made and put nothing into is removed again."""
    try:
        refuse_foreign_output(root)
        is_new = root.entry() is None
    except OSError as error:
        raise DatasetError(f"{root} cannot be used: {describe(error)}.") from None
    try:
        yield
    finally:
        if is_new and isinstance(root, Local) and not layout.list_runs(root):
            with suppress(OSError):  # another job is using it
                for folder in (root / layout.WORK, root / layout.MANIFESTS, root):
                    folder.path.rmdir()


class _Runner:
    """Begins each job when the executor has room for its first part, and ends it when its last is back."""

    def __init__(self, conversion: Conversion, executor: Executor, workers: int, progress: Progress | None) -> None:
        self._conversion, self._executor, self._workers, self._progress = conversion, executor, workers, progress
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
                twins = f"{first.input.location} and {job.input.location}"
                self._conversion.problems.append(f"{twins} have the same name and run; only the first was taken.")
            else:
                self._put_off.append(job)

    def _tasks(self, jobs: Iterable[Job], wait: bool) -> Iterator[Task[None]]:
        for job in jobs:
            tasks: list[Task[None]] = []
            with self._reporting(job):
                tasks = self._begin(job, wait)
            if not tasks:
                job.end()
            for task in tasks:
                if not job.has_failed:
                    self._in_flight.append(job)
                    yield task

    def _begin(self, job: Job, wait: bool) -> list[Task[None]]:
        if not job.is_done() or job.staging.work.names():
            if not job.staging.acquire(wait=False):
                if not wait:
                    self._put_off.append(job)
                    return []
                warnings.warn(f"Another process is converting {job.input.name}; waiting for it.", stacklevel=1)
                job.staging.acquire(wait=True)
            if not job.is_done():  # another may have finished it in the meantime
                return job.tasks()
        assert job.earlier is not None
        self._conversion.outcomes.append(Outcome("already done", job.earlier))
        self._total_bytes -= job.n_bytes
        return []

    def _collect(self, tasks: Iterator[Task[None]]) -> None:
        for part, future in run_in_order(self._executor, self._workers, tasks):
            job = self._in_flight.popleft()
            if not job.has_failed:
                with self._reporting(job):
                    job.accept(future.result()[0])
                    if job.has_all_parts:
                        self._commit(job)
            if (job.has_failed or job.has_all_parts) and job not in self._in_flight:
                job.end()
            self._done_bytes += part.n_bytes
            if self._progress:
                self._progress(self._done_bytes, self._total_bytes)

    def _commit(self, job: Job) -> None:
        outcome = Outcome("converted", job.commit())
        if job.earlier:
            outcome = outcome._replace(status="replaced" if job.overwrite else "updated")
        self._conversion.outcomes.append(outcome)

    @contextmanager
    def _reporting(self, job: Job) -> Iterator[None]:
        """One input's failure does not stop the others."""
        try:
            yield
        except ClusterError:
            raise
        except (Evio2ArrowError, OSError) as error:
            self._conversion.problems.append(job.fail(error))

"""Many inputs into one dataset. Parts run in parallel within a file and across files."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from evio2arrow.errors import DatasetError, Evio2ArrowError, InputError, UsageError
from evio2arrow.pipeline.inputs import Inputs
from evio2arrow.pipeline.job import Job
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
    if not isinstance(root, Local) and not root.address.startswith("s3://"):
        raise UsageError(f"{root}: a dataset can be written to a folder or to s3:// only.")
    if inputs.usable:
        with (
            _output(root),
            _Runner(conversion, overwrite, progress) as runner,
            executor_or_threads(executor, workers) as pool,
        ):
            runner.run([Job(source, root, dcrb, overwrite, pool) for source in inputs.usable], pool, workers)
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
            with suppress(OSError):
                for folder in (root / layout.WORK, root / layout.MANIFESTS, root):
                    folder.path.rmdir()


class _Runner:
    def __init__(self, conversion: Conversion, overwrite: bool, progress: Progress | None) -> None:
        self._conversion, self._overwrite, self._progress = conversion, overwrite, progress
        self._active: dict[int, Job] = {}  # by the identity of its input
        self._failed: set[int] = set()
        self._put_off: list[Job] = []
        self._done_bytes = self._total_bytes = 0

    def __enter__(self) -> "_Runner":
        return self

    def __exit__(self, *_: object) -> None:
        for job in self._active.values():
            with suppress(OSError):
                job.staging.release(discard=False)

    def run(self, jobs: list[Job], executor: Executor, workers: int) -> None:
        self._total_bytes = sum(map(_n_bytes, jobs))
        self._collect(executor, workers, self._tasks(jobs, wait=False))
        # Waiting for another's lock is safe only while we hold none.
        for job in self._put_off:
            self._collect(executor, workers, self._tasks([job], wait=True))

    def _tasks(self, jobs: list[Job], wait: bool) -> Iterator[Task[None]]:
        names = set()
        for job in jobs:
            tasks, name = [], (job.input.run, job.input.name)
            with self._reporting(job):
                if name in names and self._overwrite:
                    raise InputError(f"{job.input.location} has the name and run of another input; rename one.")
                if name in names:
                    self._put_off.append(job)
                    continue
                names.add(name)
                tasks = self._begin(job, wait)
            if id(job.input) in self._failed and not tasks:
                self._end(job)
            for task in tasks:
                if id(job.input) not in self._failed or task is tasks[-1]:
                    yield task

    def _begin(self, job: Job, wait: bool) -> list[Task[None]]:
        if not job.is_done() or job.staging.work.names():
            if not job.staging.acquire(wait):
                self._put_off.append(job)
                return []
            self._active[id(job.input)] = job
            if not job.is_done():  # another may have finished it in the meantime
                return job.tasks()
            job.staging.release(discard=True)
            del self._active[id(job.input)]
        assert job.earlier is not None
        self._conversion.outcomes.append(Outcome("already done", job.earlier))
        self._total_bytes -= _n_bytes(job)
        return []

    def _collect(self, executor: Executor, workers: int, tasks: Iterator[Task[None]]) -> None:
        for part, future in run_in_order(executor, workers, tasks):
            job = self._active[id(part.input)]
            if id(job.input) not in self._failed:
                with self._reporting(job):
                    job.accept(future.result()[0])
                    if part is job.parts[-1]:
                        self._commit(job)
            if part is job.parts[-1]:
                self._end(job)
            self._done_bytes += part.n_bytes
            if self._progress:
                self._progress(self._done_bytes, self._total_bytes)

    def _commit(self, job: Job) -> None:
        try:
            manifest = job.commit()
        except InputError:
            job.staging.release(discard=True)
            raise
        status = Outcome("converted", manifest)
        if job.earlier:
            status = Outcome("replaced" if self._overwrite else "updated", manifest)
        self._conversion.outcomes.append(status)

    def _end(self, job: Job) -> None:
        if self._active.pop(id(job.input), None):
            with suppress(OSError):  # what is left over is removed by the next conversion
                job.staging.release(discard=id(job.input) not in self._failed)

    @contextmanager
    def _reporting(self, job: Job) -> Iterator[None]:
        try:
            yield
            return
        except Evio2ArrowError as error:
            problem = str(error)
        except OSError as error:
            problem = (
                f"{job.input.location} could not be written to {job.staging.root}: {describe(error)}. "
                "Finished parts are kept; run the command again to go on."
            )
        self._failed.add(id(job.input))
        self._conversion.problems.append(problem)


def _n_bytes(job: Job) -> int:
    return job.input.extent if job.input.kind == "evio" else job.input.n_bytes

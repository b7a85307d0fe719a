"""Many inputs into one dataset. Parts run in parallel within a file and across files."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from evio2arrow.errors import DatasetError
from evio2arrow.parallel.dask_executor import ClusterError
from evio2arrow.parallel.workers import Progress, count_workers, executor_for
from evio2arrow.pipeline.inputs import Inputs
from evio2arrow.pipeline.job import RESUME, Job, Outcome
from evio2arrow.pipeline.part import describe_damage
from evio2arrow.pipeline.runner import Runner, releasing
from evio2arrow.store import layout
from evio2arrow.store.catalog import refuse_foreign_output
from evio2arrow.store.location import Local, Location, describe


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
    dcrb: bool | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Conversion:
    conversion, workers = Conversion(root, list(inputs.problems), inputs.empty_files), count_workers(workers)
    if inputs.usable:
        _run_jobs(
            conversion, [Job(source, root, dcrb, overwrite) for source in inputs.usable], executor, workers, progress
        )
    if not conversion.problems and not conversion.outcomes:
        conversion.problems.append("There is nothing to convert.")
    if not conversion.problems and conversion.total("events") and not conversion.total("frames"):
        names = ", ".join(outcome.manifest.name for outcome in conversion.outcomes)
        conversion.problems.append(
            f"{names}: {conversion.total('events'):,} events, and no streaming frames among them."
        )
    return conversion


def _run_jobs(
    conversion: Conversion, jobs: list[Job], executor: Executor | None, workers: int, progress: Progress | None
) -> None:
    n_bytes = sum(job.n_bytes for job in jobs)
    try:
        # In this order, our workers have stopped before the locks are released.
        with _output(conversion.root), releasing(jobs), executor_for(executor, workers, n_bytes) as pool:
            Runner(pool, workers, progress).run(jobs)
    except ClusterError as error:
        conversion.problems.append(f"{error} {RESUME}")
    conversion.outcomes += [job.outcome for job in jobs if job.outcome]
    conversion.problems += [job.problem for job in jobs if job.problem]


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

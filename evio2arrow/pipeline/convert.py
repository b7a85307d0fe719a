"""Many inputs into one dataset. Parts run in parallel within a file and across files."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field

from evio2arrow.parallel.dask_executor import ClusterError
from evio2arrow.parallel.workers import Progress, count_workers, executor_for
from evio2arrow.pipeline.held_copies import describe_copy, drop_superseded, find_original
from evio2arrow.pipeline.inputs import Inputs
from evio2arrow.pipeline.job import RESUME, Job, Outcome
from evio2arrow.pipeline.part import describe_damage, load_of
from evio2arrow.pipeline.runner import Runner, releasing
from evio2arrow.store import kept
from evio2arrow.store.changes import settle_changes
from evio2arrow.store.destination import writing_to
from evio2arrow.store.heads import Heads
from evio2arrow.store.location import Local, Location
from evio2arrow.store.manifest import Manifest


@dataclass
class Conversion:
    root: Location
    problems: list[str]
    passed_over: list[str]  # what was, and why
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def remarks(self) -> list[str]:
        return [*self.passed_over, *filter(None, (describe_damage(outcome.manifest) for outcome in self.outcomes))]

    def total(self, count: str) -> int:
        return sum(outcome.manifest.counts[count] for outcome in self.outcomes)


def default_output(places: list[Location], inputs: Inputs) -> Location:
    """In the current folder, as raw data often sits on a read-only disk."""
    if len(places) == 1 and any(places[0].address in _folders_above(source.location) for source in inputs.usable):
        return Local(f"{places[0].name}.parquet")
    runs = {source.run for source in inputs.usable}
    return Local(f"run{runs.pop()}.parquet" if len(runs) == 1 else "runs.parquet")


def _folders_above(file: Location) -> tuple[str, str]:
    return file.parent.address, file.parent.parent.address


def convert_inputs(
    inputs: Inputs,
    root: Location,
    *,
    dcrb: bool | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    known: Iterable[Manifest] | None = None,
) -> Conversion:
    """`dcrb=None` leaves each input with or without dcrb_hits, as it is.

    One who follows growing files passes the manifests of the last call as `known`, and old parts are then not read.
    """
    conversion, workers = Conversion(root, list(inputs.problems), list(inputs.remarks)), count_workers(workers)
    last = {manifest.key: manifest for manifest in known or ()}
    jobs = [Job(source, root, dcrb, overwrite, last.get((source.run, source.name))) for source in inputs.usable]
    if jobs:
        with writing_to(root):
            settle_changes(root, keys := [(source.run, source.name) for source in inputs.usable])
            for key in keys if known is None and kept.has_any(root) else ():  # a killed `watch` left them
                kept.let_go(root, key)
            _run_jobs(conversion, jobs, executor, workers, progress)
            _drop_superseded(conversion)
    elif not conversion.problems:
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
    load = load_of([job.input for job in jobs], conversion.root)
    try:
        # In this order, our workers have stopped before the locks are released.
        with releasing(jobs), executor_for(executor, workers, load) as pool:
            Runner(pool, workers, progress).run(list(_without_copies(conversion, jobs, pool)))
    except ClusterError as error:
        conversion.problems.append(f"{error} {RESUME}")
    conversion.outcomes += [job.outcome for job in jobs if job.outcome]
    conversion.problems += [job.problem for job in jobs if job.problem]


def _without_copies(conversion: Conversion, jobs: list[Job], executor: Executor) -> Iterator[Job]:
    root, heads = conversion.root, Heads(conversion.root)
    for job in jobs:
        if original := find_original(root, heads, job.input, executor):
            conversion.passed_over.append(f"{describe_copy(job.input, original)}, which {root} holds. It was left out.")
            job.give_up()
        else:
            yield job


def _drop_superseded(conversion: Conversion) -> None:
    if conversion.outcomes:
        dropped, remarks = drop_superseded(conversion.root, [outcome.manifest for outcome in conversion.outcomes])
        conversion.outcomes = [outcome for outcome in conversion.outcomes if outcome.manifest not in dropped]
        conversion.passed_over += remarks

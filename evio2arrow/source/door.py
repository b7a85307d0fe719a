"""From what a user names to the tables that queries run on: a dataset's, or those of raw files."""

import os
import warnings
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, TypeAlias

from evio2arrow.errors import InputError, NotInDataError, UsageError
from evio2arrow.parallel.workers import Progress, count_workers
from evio2arrow.source.tables import Source, StoredSource
from evio2arrow.store import layout
from evio2arrow.store.catalog import Catalog, is_dataset, list_briefly
from evio2arrow.store.location import Location, PathLike, locate

if TYPE_CHECKING:
    from evio2arrow.pipeline.part import Input

Places: TypeAlias = PathLike | Iterable[PathLike]


def locate_all(places: Places) -> list[Location]:
    located = [locate(place) for place in ([places] if isinstance(places, str | os.PathLike) else places)]
    if not located:
        raise UsageError("No input was given.")
    return located


def open_dataset(
    root: PathLike | Location,
    run: int | None = None,
    *,
    one_run: bool = False,
    file: str | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> StoredSource:
    """With `one_run`, a dataset of several runs needs `run`, or a `file` that is in only one."""
    catalog = Catalog(locate(root))
    runs = catalog.runs if run is None else [run]
    if file is not None and run is None:
        runs = sorted({manifest.run for manifest in catalog.manifests(runs) if manifest.name == file}) or runs[:1]
    if one_run:
        _refuse_several(str(catalog.root), runs)
    return StoredSource(catalog, runs, count_workers(workers), file, executor)


def warn_of_unfinished(catalog: Catalog, run: int | None = None) -> None:
    if names := [name for its_run, name in layout.list_unfinished(catalog.root) if run in (None, its_run)]:
        message = f"{catalog.root} has unfinished inputs: {list_briefly(names)}. Run `convert` again to finish."
        warnings.warn(message, stacklevel=3)


def open_source(
    places: Places,
    run: int | None = None,
    *,
    one_run: bool = False,
    file: str | None = None,
    n_records: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    quietly: bool = False,
) -> Source:
    located = locate_all(places)
    if len(located) == 1 and is_dataset(located[0]):
        if n_records is not None:
            raise UsageError(f"--records applies to raw input only, and {located[0]} is a dataset.")
        stored = open_dataset(located[0], run, one_run=one_run, file=file, workers=workers, executor=executor)
        if not quietly:
            warn_of_unfinished(stored.catalog, run)
        return stored

    from evio2arrow.source.raw import RawSource

    inputs, name = raw_inputs(located, n_records), ", ".join(map(str, located))
    chosen = [source for source in inputs if run in (None, source.run) and file in (None, source.name)]
    if not chosen:
        held = list_briefly([f"{source.name} (run {source.run})" for source in inputs])
        raise NotInDataError(f"{name} has no {f'run {run}' if file is None else f'file {file}'}. It has: {held}.")
    if one_run:
        _refuse_several(name, sorted({source.run for source in chosen}))
    return RawSource(name, chosen, count_workers(workers), executor, progress)


def raw_inputs(places: list[Location], n_records: int | None = None) -> "list[Input]":
    """A result from only some of the inputs would mislead, so here every problem stops the job."""
    from evio2arrow.pipeline.inputs import find_inputs

    inputs = find_inputs(places, None, n_records)
    empty = [f"{file} is empty." for file in inputs.empty_files]
    if inputs.problems or not inputs.usable:
        raise InputError("\n".join(inputs.problems or empty))
    for message in empty:
        warnings.warn(message, stacklevel=4)
    seen: dict[tuple[int, str], Input] = {}
    for source in inputs.usable:
        if (twin := seen.setdefault((source.run, source.name), source)) is not source:
            raise InputError(f"{twin.location} and {source.location} have the same name and run; name only one.")
    return inputs.usable


def _refuse_several(name: str, runs: list[int]) -> None:
    if len(runs) > 1:
        raise UsageError(f"{name} holds {len(runs):,} runs: {list_briefly(runs)}. Choose one with --run.")

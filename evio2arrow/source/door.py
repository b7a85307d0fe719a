"""From what a user names to a `Source`. Nothing else opens a dataset or raw files for a question."""

import os
import time
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

from evio2arrow import schema
from evio2arrow.errors import DatasetError, InputError, NotInDataError, UsageError, is_number, warn
from evio2arrow.evio.names import natural_order
from evio2arrow.parallel.workers import Progress, count_workers
from evio2arrow.source.held import Held
from evio2arrow.source.selection import Selection
from evio2arrow.source.source import Source
from evio2arrow.store.catalog import Catalog, is_dataset, list_briefly
from evio2arrow.store.location import Location, PathLike, locate

if TYPE_CHECKING:
    from evio2arrow.pipeline.part import Input

Places: TypeAlias = PathLike | Location | Iterable[PathLike | Location]


@dataclass(frozen=True)
class Request:
    places: tuple[Location, ...]
    takes_raw: bool = False
    run: int | None = None
    file: str | None = None
    n_records: int | None = None
    selection: Selection = field(default_factory=Selection)
    workers: int | None = None
    executor: Executor | str | None = None
    progress: Progress | None = None
    run_option: str = "--run"  # by which a user chooses among its runs
    # Raw files are read once, for this request and those that are made from it.
    found: "list[Input]" = field(default_factory=list, compare=False)
    counted: dict[tuple[int, str], Held] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if self.run is not None and not is_number(self.run, 0, whole=True):
            raise UsageError(f"A run is a whole number, not {self.run!r}.")

    @property
    def name(self) -> str:
        return list_briefly(self.places, 3)

    def for_run(self, run: int | None, selection: Selection) -> "Request":
        if None not in (run, self.run) and run != self.run:
            raise NotInDataError(f"Only run {self.run} of {self.name} is selected, and not run {run}.")
        return replace(self, run=self.run if run is None else run, selection=selection)

    def for_reference(self, places: "Places | None") -> "Request":
        """Other data, or other runs of the same, to compare with. Of the selection, only the crates apply."""
        crates = Selection(rocs=self.selection.rocs)
        return Request(self.places if places is None else locate_all(places), selection=crates, workers=self.workers)


def locate_all(places: Places) -> tuple[Location, ...]:
    listed = list(places) if isinstance(places, Iterable) and not isinstance(places, str | bytes) else [places]
    if wrong := [place for place in listed if not isinstance(place, str | os.PathLike | Location)]:
        raise UsageError(f"A source is a path or a URL, not {wrong[0]!r}.")
    if not listed:
        raise UsageError("No input was given.")
    return tuple(map(locate, listed))


def open_source(request: Request, one_run: bool = False) -> Source:
    """With `one_run`, a source of several runs needs `run`, or a `file` that is in only one."""
    started = time.perf_counter()
    if request.takes_raw and not any(map(is_dataset, request.places)):
        inputs, catalogs = _count_raw(request, one_run), []
    elif request.n_records is not None:
        raise UsageError(f"--records applies to raw input only, and {request.name} is a dataset.")
    else:
        catalogs = [Catalog(place) for place in {place.address: place for place in request.places}.values()]
        inputs = _stored(request, catalogs, one_run)
    inputs.sort(key=lambda held: (held.run, natural_order(held.name)))
    source = Source(request.name, inputs, request.selection, count_workers(request.workers), (*catalogs,), request.run)
    if one_run and not inputs:
        raise NotInDataError(f"{source.name} holds no finished input.")
    source = _with_something_chosen(source) if request.selection else source
    source.opened_at = started
    return source


def _stored(request: Request, catalogs: list[Catalog], one_run: bool) -> list[Held]:
    runs = sorted({run for catalog in catalogs for run in catalog.runs})
    if request.run is not None and request.run not in runs:
        raise NotInDataError(f"{request.name} has no run {request.run}. It has: {list_briefly(runs)}.")
    runs = runs if request.run is None else [request.run]
    if one_run and request.file is None:
        _refuse_several(request, runs)
    found: dict[tuple[int, str], Held] = {}
    for catalog in catalogs:
        for manifest in catalog.manifests(sorted(set(runs) & set(catalog.runs))):
            held = Held(catalog.root, manifest)
            if (twin := found.setdefault((held.run, held.name), held)) is not held and twin.content != held.content:
                raise DatasetError(f"{twin.root} and {held.root} hold different inputs named {held.name}, of one run.")
    chosen = [held for held in found.values() if request.file in (None, held.name)]
    if request.file is not None and not chosen:
        raise NotInDataError(
            f"{request.name} has no file {request.file}. It has: {list_briefly([n for _, n in found])}."
        )
    if one_run:
        _refuse_several(request, sorted({held.run for held in chosen}))
    return chosen


def _count_raw(request: Request, one_run: bool) -> list[Held]:
    inputs = request.found or raw_inputs(request.places, request.n_records)
    request.found[:] = inputs
    chosen = [each for each in inputs if request.run in (None, each.run) and request.file in (None, each.name)]
    if not chosen:
        wanted = f"run {request.run}" if request.file is None else f"file {request.file}"
        held = list_briefly([f"{each.name} (run {each.run})" for each in inputs])
        raise NotInDataError(f"{request.name} has no {wanted}. It has: {held}.")
    if one_run:
        _refuse_several(request, sorted({each.run for each in chosen}))
    if unread := [each for each in chosen if (each.run, each.name) not in request.counted]:
        request.counted.update({(held.run, held.name): held for held in _counted(request, unread)})
    return [request.counted[each.run, each.name] for each in chosen]


def _counted(request: Request, inputs: "list[Input]", counts_hits: bool = True) -> list[Held]:
    from evio2arrow.parallel.cluster import connect
    from evio2arrow.source.raw import count_inputs

    with connect(request.executor) as executor:
        return count_inputs(inputs, count_workers(request.workers), executor, request.progress, counts_hits)


def open_file(request: Request) -> Source:
    """One EVIO file, which need not hold streaming frames. Its `scalers` and `spectra` are left empty."""
    from evio2arrow.pipeline.evio_input import EvioInput

    place = request.places[0]
    inputs = [] if (entry := place.entry()) and entry.is_folder else raw_inputs([place], request.n_records)
    if len(inputs) != 1 or not isinstance(inputs[0], EvioInput):
        what = "a frame dump" if inputs else "a folder"
        raise UsageError(f"{place} is {what}, and `info` describes one EVIO file. Try `evio2arrow check`.")
    inputs[0].needs_frames = False
    return Source(
        request.name, _counted(request, inputs, counts_hits=False), Selection(), count_workers(request.workers)
    )


def raw_inputs(places: Iterable[Location], n_records: int | None = None) -> "list[Input]":
    """A result from only some of the inputs would mislead, so here every problem stops the job."""
    from evio2arrow.pipeline.inputs import find_inputs

    inputs = find_inputs(places, None, n_records)
    if inputs.problems or not inputs.usable:
        raise InputError("\n".join(inputs.problems or inputs.remarks))
    for remark in inputs.remarks:
        warn(remark)
    seen: dict[tuple[int, str], Input] = {}
    for source in inputs.usable:
        if (twin := seen.setdefault((source.run, source.name), source)) is not source:
            raise InputError(f"{twin.location} and {source.location} have the same name and run; name only one.")
    return inputs.usable


def _refuse_several(request: Request, runs: list[int]) -> None:
    if len(runs) > 1:
        raise UsageError(
            f"{request.name} holds {len(runs):,} runs: {list_briefly(runs)}. Choose one with {request.run_option}."
        )


def _with_something_chosen(source: Source) -> Source:
    """Runs of which the selection takes nothing are left out. If that is all of them, it is a mistake."""
    wanted = source.selection.rocs
    rocs = {run: _rocs_of(source, run) for run in source.runs}
    runs = {run for run in source.runs if source.tally(run).figures and (wanted is None or wanted & rocs[run])}
    held = sorted(set().union(*rocs.values()))
    if not runs:
        whole = source.of(source.inputs, Selection())
        holds = list_briefly([_extent(whole, run, source.selection.tick_ns) for run in whole.runs[:4]], 3)
        raise NotInDataError(
            f"{source.name} has nothing in {source.selection}. It has: {holds}; ROCs {list_briefly(held)}."
        )
    if absent := sorted(source.selection.named_rocs - set(held)):
        warn(f"{source.name} has no ROC {list_briefly(absent)}. It has: {list_briefly(held)}.")
    return source if len(runs) == len(source.runs) else source.of([each for each in source.inputs if each.run in runs])


def _rocs_of(source: Source, run: int) -> set[int]:
    return {code // schema.STREAMS_PER_ROC for epoch in source.timeline(run).epochs for code in epoch.streams}


def _extent(source: Source, run: int, tick_ns: float) -> str:
    if not (figures := source.tally(run).figures):
        return f"run {run} with no frames"
    seconds = (figures["last_tick"] + figures["frame_period_ticks"]) * tick_ns * 1e-9
    return f"run {run} with frames {figures['first_frame']} to {figures['last_frame']} in {seconds:.6g} s"

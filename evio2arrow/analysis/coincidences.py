"""A software trigger: what the `search` finds, as a table, or streamed to files and counted."""

import os
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
import pyarrow as pa

from evio2arrow.analysis.search.events import Events
from evio2arrow.analysis.search.rows import Layout
from evio2arrow.analysis.search.run import Search
from evio2arrow.analysis.search.trigger import Trigger
from evio2arrow.arrays import distinct, run_starts
from evio2arrow.engine.batch_output import Save, piping, saving
from evio2arrow.engine.result import FORMATS
from evio2arrow.errors import UsageError
from evio2arrow.parallel.workers import Progress
from evio2arrow.source.source import Source
from evio2arrow.store.location import PathLike

SHOWN_EVENTS, RECENT_FRAMES = 10, 1 << 12
CABLED_HITS = "FROM with_cabling('cabling', source := 'saved')"


class Tally:
    """How many events a search has found, how many of them chance accounts for, and the first of them."""

    def __init__(self, n_frames: int) -> None:
        self.n_frames, self.n_event_frames, self.n_events, self.n_hits, self.n_chance = n_frames, 0, 0, 0, 0.0
        self.first: list[dict[str, Any]] = []
        self._recent = np.empty(0, np.int64)  # frames, of which only the latest can have more events

    def add(self, events: Events, layout: Layout) -> None:
        start = events.columns["start"]
        frames = distinct(np.append(self._recent, start[run_starts(start)]))
        self.n_event_frames += len(frames) - len(self._recent)
        self._recent = frames[-RECENT_FRAMES:]
        self.n_events += events.size
        self.n_hits += int(events.columns["n_hits"].sum())
        if len(self.first) < SHOWN_EVENTS:
            self.first += layout.event_rows(events).slice(0, SHOWN_EVENTS - len(self.first)).to_pylist()


def collect_events(source: Source, rows: Literal["events", "hits", "nested"], **options: Any) -> pa.Table:
    search = Search(source, _trigger(options), with_hits=rows != "events")
    layout = search.layout
    to_rows = {"events": layout.event_rows, "hits": layout.hit_rows, "nested": layout.nested_rows}[rows]
    return pa.Table.from_batches(map(to_rows, search.events()), getattr(layout, rows))


def stream_events(
    source: Source,
    output: PathLike | BinaryIO | None = None,
    hits: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Tally:
    """An `output` that is a stream gets CSV."""
    trigger = _trigger(options, saves_hits=hits is not None)
    is_tree = isinstance(output, str | os.PathLike) and _suffix(output) == ".root"
    search = Search(source, trigger, with_hits=is_tree or hits is not None)
    layout, tally = search.layout, Tally(search.n_frames)
    with ExitStack() as stack:
        outputs = []
        if hits is not None:
            outputs.append((layout.hit_rows, stack.enter_context(_saving_hits(source, hits, layout, trigger))))
        if output is not None:
            to_rows = layout.nested_rows if is_tree else layout.event_rows
            outputs.append((to_rows, stack.enter_context(_saving_events(source, output, layout, is_tree))))
        for events in stack.enter_context(closing(search.events(progress))):
            tally.add(events, layout)
            for to_rows, save in outputs:
                save(to_rows(events))
    tally.n_chance = search.n_chance
    return tally


def _trigger(options: dict[str, Any], saves_hits: bool = False) -> Trigger:
    if unknown := set(options) - set(known := [field.name for field in fields(Trigger)]):
        raise UsageError(f"A search has no option {min(unknown)}. It has: {', '.join(known)}.")
    trigger = Trigger(**options)
    if trigger.cabling and not (saves_hits or trigger.calibration):
        raise UsageError("--cabling serves the saved hits or a calibration, so it needs --hits or --calibration.")
    return trigger


def _suffix(output: PathLike) -> str:
    if (suffix := Path(output).suffix.lower()) not in (*FORMATS, ".root"):
        raise UsageError(f"{output}: the name must end in one of {', '.join(FORMATS)}, .root.")
    return suffix


def _saving_events(
    source: Source, output: PathLike | BinaryIO, layout: Layout, is_tree: bool
) -> AbstractContextManager[Save]:
    if not isinstance(output, str | os.PathLike):
        return piping(output, layout.events, source.workers)
    if is_tree:
        from evio2arrow.engine.tree_output import saving_tree

        return saving_tree(output, "events", layout.nested)
    return saving(output, layout.events, lambda: source.engine)


def _saving_hits(source: Source, path: PathLike, layout: Layout, trigger: Trigger) -> AbstractContextManager[Save]:
    if trigger.cabling:
        from evio2arrow.analysis.channel_files import read_channel_file

        source.engine.register("cabling", read_channel_file(trigger.cabling, source.engine))
    return saving(path, layout.hits, lambda: source.engine, CABLED_HITS if trigger.cabling else None)

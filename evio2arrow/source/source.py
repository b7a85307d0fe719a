"""Some inputs and a selection of them: all that a question is asked of."""

import time
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

from evio2arrow import schema
from evio2arrow.engine.connection import Engine
from evio2arrow.source.copies import CopyJudge
from evio2arrow.source.held import Held
from evio2arrow.source.parts import HitFile, KeptPart, kept_parts, whole_parts
from evio2arrow.source.selection import Selection
from evio2arrow.source.timeline.run import Timeline
from evio2arrow.source.timeline.verdict import Tally
from evio2arrow.source.views import Views
from evio2arrow.store.catalog import Catalog
from evio2arrow.store.manifest import Manifest


class Source:
    """`inputs` are in the order of their runs, and then in the natural order of their names."""

    def __init__(
        self,
        name: str,
        inputs: list[Held],
        selection: Selection,
        workers: int,
        catalogs: tuple[Catalog, ...] = (),
        only_run: int | None = None,
    ) -> None:
        self.name, self.inputs, self.selection, self.workers = name, inputs, selection, workers
        self.catalogs, self.only_run = catalogs, only_run  # where unfinished inputs are looked for
        self.opened_at = time.perf_counter()
        self._by_run = {run: list(held) for run, held in groupby(inputs, lambda held: held.run)}
        self._timelines: dict[int, Timeline] = {}
        self._tallies: dict[int, Tally] = {}

    def of(self, inputs: list[Held], selection: Selection | None = None) -> "Source":
        """Some of its inputs, or another selection of them."""
        selection = self.selection if selection is None else selection
        other = Source(self.name, inputs, selection, self.workers, self.catalogs, self.only_run)
        if selection == self.selection:
            other._timelines = {run: t for run, t in self._timelines.items() if t.inputs == other._by_run.get(run)}
        return other

    @property
    def runs(self) -> list[int]:
        return list(self._by_run)

    @property
    def manifests(self) -> list[Manifest]:
        return [held.manifest for held in self.inputs]

    @property
    def tables(self) -> list[str]:
        usual = [*schema.TABLES, *schema.COUNT_TABLES]
        others = {table for held in self.inputs for table in held.tables} - set(usual)
        return [*usual, *sorted(others | (set(schema.DCRB_TABLES) if "dcrb_hits" in others else set()))]

    def timeline(self, run: int) -> Timeline:
        if run not in self._timelines:
            self._timelines[run] = Timeline(self._by_run[run], self.selection, CopyJudge(self._by_run[run]))
        return self._timelines[run]

    def tally(self, run: int) -> Tally:
        if run not in self._tallies:
            self._tallies[run] = Tally(self.timeline(run))
        return self._tallies[run]

    def parts(self, with_copies: bool = False) -> Iterator[KeptPart]:
        """Those with anything in the selection."""
        for run, inputs in self._by_run.items():
            if with_copies and not self.selection.cuts_frames:
                yield from (part for held in inputs for part in whole_parts(held))
            else:
                yield from kept_parts(self.timeline(run), with_copies)

    def hit_files(self, table: str = "hits") -> list[HitFile]:
        """The files with the chosen frames' hits, each slice once. Choosing the ROCs is left to the reader."""
        return [file for part in self.parts() for file in part.hit_files(table, tells_events=True)]

    @cached_property
    def views(self) -> Views:
        return Views(self)

    def new_engine(self, is_lean: bool = False) -> Engine:
        engine = Engine(self.workers, self.views.all, is_lean)
        for root in {held.root.address: held.root for held in self.inputs}.values():
            # Remote files are read through fsspec, so DuckDB has no extension to download.
            if (files := root.filesystem()) and not engine.connection.filesystem_is_registered("s3"):
                engine.connection.register_filesystem(files)
        return engine

    @cached_property
    def engine(self) -> Engine:
        """For our own queries, which spill to disk sooner than take memory."""
        return self.new_engine(is_lean=True)

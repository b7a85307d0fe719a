"""The frames of one run as a series of dumps."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from evio2arrow.decode.dumps.hits import to_chord
from evio2arrow.dumps import ChordFrame, DumpWriter, Format, find_series, parse_name
from evio2arrow.errors import DatasetError, NotInDataError, UsageError, is_number, warn
from evio2arrow.export.dump_origin import origin_of_source
from evio2arrow.export.frame_hits import with_hits
from evio2arrow.export.frame_order import Window, windows
from evio2arrow.parallel.workers import Progress, executor_for
from evio2arrow.source.source import Source
from evio2arrow.source.timeline.run import COUNTER_MASK
from evio2arrow.store.location import PathLike

WINDOW_HITS = 4 << 20  # their words are read together, from all the parts that have some


class DumpSeries:
    """Making one finds the frames and refuses what cannot be done. `how` has the options of `DumpWriter`."""

    def __init__(
        self,
        source: Source,
        base_dir: PathLike,
        format: Format,
        *,
        file_name: str | None = None,
        first_frame: int | None = None,
        last_frame: int | None = None,
        **how: Any,
    ) -> None:
        writer = DumpWriter(Path(base_dir), f"run{source.runs[0]}" if file_name is None else file_name, format, **how)
        source = _in_range(source, first_frame, last_frame)
        self.n_frames, self.n_hits, last_tick = 0, 0, -1  # the hits are counted as they are written
        self._source, self._writer = source, writer
        for window in self._windows():
            self.n_frames, last_tick = self.n_frames + window.n_frames, max(last_tick, int(window.ticks.max()))
        if self.n_frames == writer.max_frames > 0:  # the findings of later frames are not the series'
            until = source.selection.narrowed(None, (0, (last_tick + 1) * source.selection.tick_ns * 1e-9), None)
            source = source.of(source.inputs, until)
        self._origin = origin_of_source(source, self.n_frames)
        self.has_errors = any(manifest.counts["error_findings"] for manifest in source.manifests)
        if not writer.skip_writing:
            self._look_for_older()

    def _windows(self) -> Iterator[Window]:
        n_left = self._writer.max_frames if self._writer.max_frames >= 0 else sys.maxsize
        for window in windows(self._source.timeline(self._source.runs[0])):
            if n_left <= 0:
                return
            yield from window.frames(0, min(n_left, window.n_frames)).divided(lambda rows: rows.n_hits, WINDOW_HITS)
            n_left -= window.n_frames

    def _look_for_older(self) -> None:
        target = self._writer.target
        path = target.path(0)
        name = parse_name(path.name)
        if name is None or not os.path.lexists(path.parent):
            return
        older = find_series(path.parent).get((name.prefix, name.format), [])
        if older and not target.overwrite:
            raise DatasetError(
                f"{path.parent} already has {len(older):,} dump(s) of this series, from {older[0]}. Nothing was "
                "changed. Choose another --base-dir or --file-name, or replace them with --overwrite."
            )
        if left := [name for name in older if name.counter >= self.n_frames]:
            warn(f"{len(left):,} older dump(s) from {left[0]} on stay, and will read as part of this series.")

    def write(self, progress: Progress | None = None) -> Iterator[Path]:
        """Yields each dump, in order, once it is written."""
        with executor_for(None, self._source.workers) as pool:
            for n_done, path in enumerate(self._writer.write_all(self._frames(pool), self._source.workers), 1):
                yield from [path] if path else []
                if progress:
                    progress(n_done, self.n_frames)

    def _frames(self, pool: Executor) -> Iterator[ChordFrame]:
        timeline, more = self._source.timeline(self._source.runs[0]), self._origin.as_entry()
        for frame, hits in (each for window in self._windows() for each in with_hits(timeline, window, pool)):
            self.n_hits += len(hits)
            yield to_chord(frame, hits, **more)
            more = {}


def _in_range(source: Source, first: int | None, last: int | None) -> Source:
    """Raises if that leaves no frame."""
    if wrong := [limit for limit in (first, last) if limit is not None and not is_number(limit, 0, whole=True)]:
        raise UsageError(f"A frame number is a whole number from 0, not {wrong[0]!r}.")
    if first is not None and last is not None and first > last:
        raise UsageError(f"The first frame, {first}, is after the last, {last}.")
    if not (figures := source.tally(source.runs[0]).figures):
        raise NotInDataError(f"{source.name} has no EVIO frames.")
    if first is None and last is None:
        return source
    low, high = (min(limit, COUNTER_MASK + 1) for limit in (first or 0, COUNTER_MASK + 1 if last is None else last))
    chosen = source.of(source.inputs, source.selection.narrowed(range(low, high + 1), None, None))
    if not chosen.tally(source.runs[0]).figures:
        extent = f"{figures['first_frame']} to {figures['last_frame']}"
        raise NotInDataError(f"{source.name} has no frame in that range. Its frames are {extent}.")
    return chosen

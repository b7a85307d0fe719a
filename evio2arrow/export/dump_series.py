"""The frames of one run as a series of dumps."""

import os
import warnings
from pathlib import Path
from typing import Any

from evio2arrow.arrays import to_numpy
from evio2arrow.decode.dumps.hits import to_chord
from evio2arrow.dumps import DumpWriter, Format, find_series, parse_name
from evio2arrow.errors import DatasetError, NotInDataError, UsageError
from evio2arrow.export.frame_hits import frames_in_order, with_hits
from evio2arrow.parallel.workers import Progress
from evio2arrow.source.source import Source
from evio2arrow.store.location import PathLike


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
        first, last = first_frame, last_frame
        self.has_errors = any(manifest.counts["error_findings"] for manifest in source.manifests)
        if first is not None and last is not None and first > last:
            raise UsageError(f"The first frame, {first}, is after the last, {last}.")
        self._source, self._writer = source, writer
        self._frames = frames_in_order(source, first, last)
        if not (n_frames := self._frames.num_rows):
            low, high = source.engine.rows("SELECT min(frame), max(frame) FROM frames")[0]
            lack = "no EVIO frames" if low is None else f"no frame in that range. Its frames are {low} to {high}"
            raise NotInDataError(f"{source.name} has {lack}.")
        self.n_frames = n_frames if writer.max_frames < 0 else min(n_frames, writer.max_frames)
        self.n_hits = int(to_numpy(self._frames["n_hits"])[: self.n_frames].sum())
        if not writer.skip_writing:
            self._look_for_older()

    def _look_for_older(self) -> None:
        target = self._writer.target
        path = target.path(0)
        name = parse_name(path.name)
        assert name is not None
        older = find_series(path.parent).get((name.prefix, name.format), []) if os.path.lexists(path.parent) else []
        if older and not target.overwrite:
            raise DatasetError(
                f"{path.parent} already has {len(older):,} dump(s) of this series, from {older[0]}. Nothing was "
                "changed. Choose another --base-dir or --file-name, or replace them with --overwrite."
            )
        if left := [name for name in older if name.counter >= self.n_frames]:
            message = f"{len(left):,} older dump(s) from {left[0]} on stay, and will read as part of this series."
            warnings.warn(message, stacklevel=4)

    def write(self, progress: Progress | None = None) -> list[Path]:
        """The dumps that were written, in order."""
        frames = with_hits(self._source, self._frames, self.n_frames)
        written = self._writer.write_all((to_chord(*frame) for frame in frames), self._source.workers)
        paths = []
        for n_done, path in enumerate(written, 1):
            paths += [path] if path else []
            if progress:
                progress(n_done, self.n_frames)
        return paths

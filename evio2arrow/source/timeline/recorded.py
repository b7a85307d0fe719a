"""A skim has too few frames to show its run's epochs, stripes and gaps. Its manifests record those of its source.

It keeps each frame's `event_index`, by which the record names its pieces.
"""

from collections.abc import Container
from typing import TYPE_CHECKING, Any

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.source.held import Held
from evio2arrow.source.timeline.epochs import Epoch, Epochs
from evio2arrow.source.timeline.gaps import Gaps
from evio2arrow.source.timeline.pace import Pace
from evio2arrow.source.timeline.pieces import Mark, Piece, mark_of
from evio2arrow.source.timeline.rows import Chunk, FrameRows
from evio2arrow.store.manifest import new_digest

if TYPE_CHECKING:
    from evio2arrow.source.timeline.run import Timeline

Record = dict[str, Any]


def record_of_run(timeline: "Timeline") -> Record:
    return {
        "inputs": new_digest(repr([(held.name, held.content) for held in timeline.inputs]).encode()).hexdigest(),
        "pace": timeline.pace,
        "epochs": [(epoch.low, epoch.high) for epoch in timeline.epochs],
        "stripes": timeline.stripes,
    }


def record_of_file(timeline: "Timeline", file: int, gaps: Array) -> Record:
    """Pieces that follow one another and are placed alike become one."""
    pieces: list[tuple[int, Record]] = []
    off_clock = set(map(id, timeline.off_clock))
    for stretch in (stretch for stretch in timeline.stretches[file] if stretch.is_chosen):
        traits = _traits(stretch.piece, stretch.epoch, off_clock)
        if not pieces or pieces[-1][1] != traits:
            pieces.append((stretch.first_event, traits))
    return {"pieces": pieces, "gaps": gaps[gaps["file"] == file].tolist()}


def _traits(piece: Piece, epoch: int, off_clock: Container[int]) -> Record:
    flags = {name: bool(getattr(piece, name)) for name in ("is_odd", "trusts_counter", "trusts_clock")}
    anchor = *piece.reading, *piece.meaning, 0 if piece.trusts_counter or piece.trusts_clock else piece.event_index
    return {"epoch": epoch, "flags": flags, "anchor": anchor, "is_off_clock": id(piece) in off_clock}


def shared_record(inputs: list[Held]) -> Record | None:
    """None unless all are skims of the same inputs. Records of different ones need not agree on the epochs."""
    records = [held.manifest.notes.get("timeline", {}).get("run") for held in inputs]
    return records[0] if records and records.count(records[0]) == len(records) else None


def recorded_gaps(inputs: list[Held]) -> Array:
    found = [np.zeros(0, Gaps)]
    for file, held in enumerate(inputs):
        found.append(np.array(list(map(tuple, held.manifest.notes["timeline"]["gaps"])), Gaps))
        found[-1]["file"] = file
    return np.concatenate(found)


class RecordedEpochs(Epochs):
    """All those of the run, so that their numbers and times stay. Some may have no member."""

    def __init__(self, frames: FrameRows, record: Record) -> None:
        self._frames, self._pace = frames, Pace(*record["pace"])
        self._stride, self.off_clock = max(self._pace.stride, 1), []
        self.all = [Epoch(Mark(*low), Mark(*high)) for low, high in record["epochs"]]
        for chunk in frames.chunks:
            self._add_chunk(chunk, frames.inputs[chunk.file].manifest.notes["timeline"]["pieces"])
        self._line_up()

    def _add_chunk(self, chunk: Chunk, pieces: list[tuple[int, Record]]) -> None:
        rows = self._frames[chunk]
        starts = rows.event_index.searchsorted([first for first, _ in pieces]).tolist()
        for start, stop, (_, traits) in zip(starts, [*starts[1:], len(rows.frame)], pieces, strict=True):
            if start < stop:
                piece = Piece(
                    chunk, slice(start, stop), mark_of(rows, start), mark_of(rows, stop - 1), **traits["flags"]
                )
                *marks, piece.event_index = traits["anchor"]
                piece.reading, piece.meaning = Mark(*marks[:2]), Mark(*marks[2:])
                self._enter(piece, self.all[traits["epoch"]])
                if traits["is_off_clock"] and self._frames.streams_of(piece.rows(self._frames)):
                    self.off_clock.append(piece)

"""The raw file of a converted input: where it is, whether it is the same, and its events."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from evio2arrow.arrays import Array, offsets_of
from evio2arrow.errors import InputError, UsageError
from evio2arrow.evio import words as w
from evio2arrow.evio.reader import PartReader
from evio2arrow.evio.tree import Tree
from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.source.chosen import Rocs
from evio2arrow.store.location import PathLike, locate
from evio2arrow.store.manifest import Manifest, Receipt


def note_raw(manifest: Manifest) -> dict[str, Any]:
    """What a skim must remember of the raw file, as its own manifest describes the skim."""
    parts = [(p.begin, p.end, p.start, p.stop, p.digest, p.counts.get("events", 0)) for p in manifest.parts]
    return manifest.skim.get("raw") or {"source": manifest.source, "parts": parts}


class RawFile:
    def __init__(self, manifest: Manifest, folder: PathLike | None) -> None:
        if manifest.kind != "evio":
            raise UsageError(f"{manifest.name} is a series of dumps, so it has no EVIO frames to copy.")
        noted = note_raw(manifest)
        self._parts = [Receipt(index, *part[:-1]) for index, part in enumerate(noted["parts"])]
        self._first_events = offsets_of(np.array([part[-1] for part in noted["parts"]]))
        place = locate(noted["source"]) if folder is None else locate(folder) / locate(noted["source"]).name
        if (entry := place.entry()) is None or entry.is_folder:
            raise InputError(f"The raw file {place} is not there. Name the folder that has it now with --raw.")
        self._input = EvioInput(place, manifest.name, manifest.extent, "")
        self._verified: set[int] = set()
        if entry.size < manifest.extent:
            raise self._changed(f"it has {entry.size:,} bytes, and had {manifest.source_bytes:,}")

    def events(self, wanted: Array, byte_offsets: Array, rocs: Rocs) -> Iterator[Array]:
        """The words of these events, which ascend. A damaged one has the banks that could be saved."""
        parts = self._first_events.searchsorted(wanted, "right") - 1
        for part in (self._parts[index] for index in dict.fromkeys(parts.tolist())):
            self._verify(part)
            own = parts == part.index
            yield from self._events_of(part, wanted[own] - self._first_events[part.index], byte_offsets[own], rocs)

    def _events_of(self, part: Receipt, wanted: Array, byte_offsets: Array, rocs: Rocs) -> Iterator[Array]:
        for tree in PartReader(self._input.read_bytes, self._input.extent, part.begin, part.end, part.start).trees():
            found = np.flatnonzero(np.isin(tree.frames.event_index, wanted))
            if not np.array_equal(tree.frames.byte_offset[found], byte_offsets[: len(found)]):
                break
            yield from (_event(tree, frame, rocs) for frame in found.tolist())
            if not len(byte_offsets := byte_offsets[len(found) :]):
                return
        raise InputError(
            f"{self._input.location} has no frame at byte {byte_offsets[0]:,}, where an earlier version of "
            "evio2arrow found one. Convert it again with --overwrite."
        )

    def _verify(self, part: Receipt) -> None:
        """A part's last record reaches into the next."""
        for each in (each for each in self._parts[part.index :] if each.begin < max(part.stop, part.end)):
            if each.index not in self._verified and self._input.digest(each.begin, each.end) != each.digest:
                raise self._changed(f"it differs in {self._input.describe(each.begin, each.end)}")
            self._verified.add(each.index)

    def _changed(self, how: str) -> InputError:
        return InputError(
            f"{self._input.location} has changed since it was converted: {how}. "
            "Name the folder that has the original with --raw."
        )


def _event(tree: Tree, frame: int, rocs: Rocs) -> Array:
    """Without the banks of other ROCs. Of a bare bank of another ROC, nothing is left."""
    start = tree.frames.start[frame]
    event = tree.words[start : start + tree.words[start] + 1]
    if rocs is None:
        return event.astype(np.uint32)
    at = 0 if tree.is_bare[frame] else int(event[2]) + 3
    pieces = [event[:at]]
    while at < len(event):
        bank = event[at : (at := at + int(event[at]) + 1)]
        pieces += [bank] * (w.TAG.read(int(bank[1])) in rocs)
    kept = np.concatenate(pieces, dtype=np.uint32)
    kept[:1] = max(len(kept) - 1, 0)
    return kept

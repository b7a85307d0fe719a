"""One file that may still grow: its new records, counted at once, and what of it can be converted."""

import time
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow.arrays import Array, to_numpy
from evio2arrow.errors import InputError
from evio2arrow.evio import names
from evio2arrow.evio.headers import EVIO_ID, HEADER_WORDS
from evio2arrow.evio.reader import USUAL_RECORD_BYTES
from evio2arrow.evio.whole import whole_end
from evio2arrow.pipeline.evio_input import MAX_PART_BYTES, EvioInput
from evio2arrow.pipeline.part import Part, new_receipt, read_part, shift_events
from evio2arrow.pipeline.spool import Spool, Spooled
from evio2arrow.store.heads import head_digest
from evio2arrow.store.location import Local, describe
from evio2arrow.store.manifest import Manifest
from evio2arrow.store.staging import SmallTables

MIN_PIECE_BYTES, MAX_PIECE_BYTES = 32 << 10, 12 << 20
MOST_PIECE_TICKS = 1e9
MOST_RECORD_BYTES = 64 << 20  # what shows no end for longer is damage
RESTART_TICKS = 1 << 24  # late frames take a file's clock less far back
FILE_HEADER_BYTES = 4 * HEADER_WORDS[6]


class Piece(NamedTuple):
    """The counts of some records. `frames` and `scalers` number their events within the file."""

    run: int
    name: str
    n_bytes: int
    frames: pa.Table
    ports: pa.Table
    checks: pa.Table
    scalers: list[pa.RecordBatch | pa.Table]
    first_event: int  # of `part_event`

    @property
    def n_banks(self) -> int:
        return sum(map(len, self.scalers))


class Stop(NamedTuple):
    """How far a file is converted, and since when the rest waits."""

    size: int
    left_at: float


def _last_bound(size: int) -> int:
    """Between parts of a file so long. A part's last record reaches past its bound."""
    return max(size - USUAL_RECORD_BYTES, 0) // MAX_PART_BYTES * MAX_PART_BYTES


class GrowingFile:
    def __init__(self, found: EvioInput, spool: Spool, held: Manifest | None) -> None:
        self.counted = min(held.extent, found.n_bytes) if held else 0
        self.place = Spooled(Local(str(found.location)), spool, self.counted)
        self.run, self.name, self.size, self.stamp, self.held = found.run, found.name, found.n_bytes, found.stamp, held
        self.session = names.session_of(found.location.name)
        self._head, self._traits = found.head, found.traits
        self.is_closed = self.session is not None  # a window gets its name when it is whole
        self.has_grown = self.has_new_header = False
        self.changed_at = time.monotonic()
        self.converted, self._may_be_cut = 0, held is not None
        self.ahead: Piece | None = None  # read, and not yet taken
        self.clock = (0, 0)  # of that piece: the restarts before it, and its middle timestamp
        self._full = Stop(-1, 0.0)  # the first end of a piece after the last full part
        self.piece_bytes, self._n_events, self._searched = MIN_PIECE_BYTES, 0, self.counted

    @property
    def has_news(self) -> bool:
        return self.ahead is not None or (self.counted if self.is_closed else self._searched) < self.size

    def refresh(self) -> bool:
        """Says whether it has changed."""
        try:
            self.place.path.open("rb").close()  # NFS would otherwise tell an old size
            entry = self.place.entry()
            if entry is None or entry.stamp == self.stamp:
                return False
            head = bytes(Local.read(self.place, 0, len(self._head)))
        except OSError as error:
            raise InputError(f"{self.place} cannot be read: {describe(error)}.") from None
        if entry.size < self.size or head[self._mutable_bytes :] != self._head[self._mutable_bytes :]:
            raise InputError(
                f"{self.place} was replaced or cut. The dataset keeps what it had; see `convert --overwrite`."
            )
        if head != self._head:
            self._head, self.has_new_header = head, True
            self.place.drop()
        self.is_closed &= entry.size == self.size
        self.size, self.stamp, self.has_grown, self.changed_at = entry.size, entry.stamp, True, time.monotonic()
        return True

    @property
    def _mutable_bytes(self) -> int:
        """A writer fills in the file header when it closes the file."""
        return FILE_HEADER_BYTES * (EVIO_ID in (int.from_bytes(self._head[:4], order) for order in ("big", "little")))

    def as_input(self, size: int) -> EvioInput:
        """As if it ended here. A stamp cannot vouch for bytes that were read before it was taken."""
        stamp = "" if self.has_grown else self.stamp
        return EvioInput(self.place, self.name, size, stamp, self.run, traits=self._traits, head=self._head[:size])

    @property
    def has_full_part(self) -> bool:
        return self._full.size > self.converted

    def stop_for(self, most_left_s: float) -> Stop:
        """What follows the last full part is converted again, so it is left out while it is new."""
        now, may_wait = time.monotonic(), not (self.is_closed or self.has_new_header)
        is_fast = self._full.size >= self.converted and now - self._full.left_at < most_left_s
        return self._full if may_wait and is_fast else Stop(self.counted, now)

    @property
    def is_due(self) -> bool:
        """Whether a conversion would add anything. A window is converted once, as a whole."""
        is_ready = self.counted == self.size or not self.session
        return self.has_new_header or (self.counted > self.converted and is_ready)

    def give_up(self) -> None:
        self.size = self.counted = self.converted
        self.has_new_header, self.ahead = False, None

    def note_converted(self, size: int, manifest: Manifest | None) -> None:
        self.converted = size
        self.has_new_header &= manifest is not None and manifest.head != head_digest(self._head[:size])
        is_done = size == self.size and (self.is_closed or not self.has_grown)
        self.held = manifest if manifest and len(manifest.parts) > 2 and not self.session else None
        self.place.drop(None if is_done else _last_bound(size))

    def read_ahead(self, most_banks: int) -> None:
        """Counts the next whole records, if there are any. A piece is short in time, so that files keep step."""
        begin = whole_end(self.as_input(self.counted).read_bytes, 0, self.counted) if self._may_be_cut else self.counted
        if (end := self._next_end(begin)) <= self.counted:
            return
        self.ahead = piece = self._count(begin, end)
        if _last_bound(end) > _last_bound(self.counted):
            self._full = Stop(end, time.monotonic())
        self.counted, self._may_be_cut = end, self.is_closed and end == self.size
        n_ticks = self._note_clock(np.sort(to_numpy(piece.frames["timestamp"])))
        growth = min(MOST_PIECE_TICKS / max(n_ticks, 1), most_banks / max(piece.n_banks, 1))
        wanted = min(piece.n_bytes * growth, max(self.piece_bytes, end / 8))
        self.piece_bytes = int(np.clip(wanted, MIN_PIECE_BYTES, MAX_PIECE_BYTES))

    def _count(self, begin: int, end: int) -> Piece:
        part = Part(self.as_input(end), 0, begin, end, end - begin, frozenset(["scalers"]), "", begin)
        receipt, small, first_event = new_receipt(part), SmallTables(), self._n_events
        scalers = [rows for _, rows in read_part(part, receipt, small)]
        self._n_events += receipt.counts.get("events", 0)
        # Of a record that was taken for a cut tail, the whole frames have been counted.
        n_counted = np.count_nonzero(to_numpy(small["frames"]["byte_offset"])[1:] <= self.counted) * (
            begin < self.counted
        )
        frames = shift_events(small["frames"], first_event).slice(n_counted)
        return Piece(self.run, self.name, part.n_bytes, frames, small["ports"], small["checks"], scalers, first_event)

    def _next_end(self, begin: int) -> int:
        end, n_bytes = begin, self.piece_bytes
        while end <= self.counted:
            limit = min(self.counted + n_bytes, self.size)
            self.place.fetch(limit)
            if (self.is_closed and limit == self.size) or n_bytes > MOST_RECORD_BYTES:
                return limit
            end, n_bytes = whole_end(self.as_input(limit).read_bytes, begin, limit), 2 * n_bytes
            if limit == self.size:
                self._searched = limit
                break
        return end

    def _note_clock(self, timestamps: Array) -> int:
        """Says how many ticks the piece lasts. Quartiles are not thrown by a wild timestamp."""
        if not len(timestamps):
            return 0
        low, middle, high = (int(timestamps[len(timestamps) * quarter // 4]) for quarter in (1, 2, 3))
        self.clock = self.clock[0] + (middle < self.clock[1] - RESTART_TICKS), middle
        return 2 * (high - low)

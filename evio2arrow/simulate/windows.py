"""Live files, as e2sar-daos writes them: a file per stretch of time, renamed when whole, and side files."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from evio2arrow.simulate import records
from evio2arrow.simulate.layouts import Layout, Piece
from evio2arrow.simulate.ragged import to_bytes

START_S, WINDOW_S = 1_793_905_825, 5  # as the names have them, however many frames a window holds
LATE_PLACE = 3  # the frame that is this far from a window's end mostly comes with the next window


class Windows(Layout):
    byte_order = ">"

    @property
    def _label(self) -> str:
        return f"simulated_{START_S + self.scenario.run}"

    def _stem(self, window: int) -> str:
        return f"{self._label}_{START_S + self.scenario.run + WINDOW_S * window}"

    def names(self) -> list[str]:
        n_windows = -(-self.scenario.n_frames // self.scenario.frames_per_window)
        return [f"{self._stem(window)}.dat" for window in range(n_windows)]

    def encode(self, chunk: range) -> list[Piece]:
        """For each window, its records and their lines of the index."""
        timeline, size = self.timeline(chunk), self.scenario.frames_per_window
        position, holds = self._whole_frames(timeline)
        elapsed = timeline.elapsed[position]
        last = min(chunk.stop, self.scenario.n_frames - 1)  # a late frame needs its window to end in this chunk
        is_late = (elapsed % size == size - LATE_PLACE) & (elapsed + LATE_PLACE <= last)
        windows = elapsed // size + is_late
        packed = records.builder_records(self._events(timeline, position, holds), elapsed + 1)
        pieces = []
        for window in np.unique(windows).tolist():
            rows, until = np.flatnonzero(windows == window), min((window + 1) * size, chunk.stop)
            lines = zip(timeline.frame[position[rows]], holds[rows].sum(axis=1), 4 * packed.sizes[rows], strict=True)
            index = "".join(f"{frame} {n_banks} {n_bytes}\n" for frame, n_banks, n_bytes in lines)
            pieces.append(Piece(until, f"{self._stem(window)}.dat", to_bytes(packed.take(rows).words, self.byte_order)))
            pieces.append(Piece(until, f"{self._stem(window)}.idx", index.encode()))
        return pieces

    def pieces(self, encoded: Iterable[Piece]) -> Iterator[Piece]:
        yield Piece(0, f"{self._label}_missing.txt", b"")
        for stem, pieces in groupby(encoded, lambda piece: piece.name.partition(".")[0]):
            digest, index = hashlib.sha256(), b""
            for piece in pieces:
                if piece.name.endswith(".idx"):
                    index += piece.data
                else:
                    digest.update(piece.data)
                    yield piece._replace(name=f"{stem}.dat.tmp")
            yield Piece(piece.until, f"{stem}.dat.tmp", b"", f"{stem}.dat")
            yield Piece(piece.until, f"{stem}.idx", index)
            yield Piece(piece.until, f"{self._label}_manifest.txt", f"{digest.hexdigest()}  {stem}.dat\n".encode())

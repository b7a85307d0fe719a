"""The counts of one step as arrays by stretch of time, board and channel."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, distinct, to_numpy
from evio2arrow.pipeline.growing import Piece
from evio2arrow.shift.sequence import Placed

N_BINS = 16
COLUMNS = [*schema.CHANNEL_COUNTS, "non_fadc_words"]  # another module's words count as one more channel
WORDS = schema.N_CHANNELS
PORT_BITS = 16


class Step(NamedTuple):
    ticks: Array  # where each bin ends
    counts: Array  # by bin, board and column
    live_s: Array  # by bin and board


class Boards:
    """Those that a run has shown, in that order, so that an array by board only ever grows at its end."""

    def __init__(self) -> None:
        self._keys = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def streams(self) -> Array:
        return self._keys >> PORT_BITS

    @property
    def rocs(self) -> Array:
        return self.streams // schema.STREAMS_PER_ROC

    @property
    def ports(self) -> Array:
        return self._keys & ((1 << PORT_BITS) - 1)

    def places(self, rows: pa.Table | pa.RecordBatch) -> Array:
        """Of rows with `roc`, `stream` and `port`."""
        roc, stream, port = (to_numpy(rows[name]).astype(np.int64) for name in ("roc", "stream", "port"))
        keys = (roc * schema.STREAMS_PER_ROC + stream) << PORT_BITS | port
        if not (is_known := np.isin(keys, self._keys)).all():
            self._keys = np.append(self._keys, distinct(keys[~is_known]))
        order = np.argsort(self._keys)
        places: Array = order[self._keys[order].searchsorted(keys)]
        return places

    def count(self, pieces: list[Piece], placed: list[Placed], sets: dict[int, frozenset[int]], frame_s: float) -> Step:
        ticks = np.sort(np.concatenate([rows.tick for rows in placed]))
        ends = ticks[(np.arange(1, N_BINS + 1) * len(ticks) - 1) // N_BINS]
        for piece in pieces:
            self.places(piece.ports.drop_null() if piece.ports["port"].null_count else piece.ports)
        counts, n_live = np.zeros((len(COLUMNS), N_BINS * len(self))), np.zeros((N_BINS, len(self)))
        for piece, rows in zip(pieces, placed, strict=True):
            bins = ends.searchsorted(rows.tick)
            for scalers in piece.scalers if len(bins) else ():
                self._add_scalers(counts, scalers, rows.event_index - piece.first_event, bins)
            for key in distinct(rows.streams).tolist():
                is_live = np.isin(self.streams, list(sets[key]))
                n_live += np.outer(np.bincount(bins[rows.streams == key], minlength=N_BINS), is_live)
        return Step(ends, counts.T.reshape(N_BINS, len(self), len(COLUMNS)), n_live * frame_s)

    def _add_scalers(self, counts: Array, scalers: pa.Table | pa.RecordBatch, events: Array, bins: Array) -> None:
        """Those of other events than these are copies."""
        event = to_numpy(scalers["part_event"])
        row = np.minimum(events.searchsorted(event), len(events) - 1)
        cells = np.where(events[row] == event, bins[row] * len(self) + self.places(scalers), counts.shape[1])
        for sums, name in zip(counts, COLUMNS, strict=True):
            sums += np.bincount(cells, to_numpy(scalers[name]), len(sums) + 1)[:-1]


def widened(by_board: Array, n_boards: int) -> Array:
    """With zeros for the boards that have come since."""
    return np.concatenate([by_board, np.zeros((n_boards - len(by_board), *by_board.shape[1:]), by_board.dtype)])


def ratio(counts: Array, exposures: Array) -> Array:
    """0 where there is no exposure."""
    return np.divide(counts, exposures, out=np.zeros(np.broadcast(counts, exposures).shape), where=exposures > 0)

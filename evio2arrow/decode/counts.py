"""What is counted at conversion, so that no statistic has to read the hits."""

from collections.abc import Container, Iterator, Mapping

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, clip_runs, distinct, offsets_of, to_arrow, to_batch
from evio2arrow.bits import Bits
from evio2arrow.decode.fadc250 import CHANNEL, CHARGE, TIME
from evio2arrow.schema import CHARGE_BINS, N_CHANNELS, N_DCRB_CHANNELS, TIME_BINS

ADDRESS = {"roc": Bits(35, 20), "stream": Bits(19, 16), "port": Bits(15, 0)}  # of a board, as one number
CHARGE_BIN, TIME_BIN = Bits(CHARGE.high, 6), Bits(TIME.high, 25)  # of a hit word

CHUNK_WORDS = 1 << 17  # with fewer, threads wait for the GIL more often
GROUP_ROWS = 1 << 17

Banks = Mapping[str, Array]  # columns with an item per payload bank
Counted = Iterator[tuple[str, pa.RecordBatch | pa.Table]]


class BoardSums:
    """Arrays with a row for each board that has been seen, in the order of their addresses."""

    def __init__(self, **widths: int) -> None:
        self._boards = np.empty(0, np.int64)
        self.sums = {name: np.zeros((0, width), np.int64) for name, width in widths.items()}

    def rows_of(self, banks: Banks) -> Array:
        boards = sum(bits.pack(banks[name].astype(np.int64)) for name, bits in ADDRESS.items())
        known = distinct(np.concatenate([self._boards, boards]))
        if len(known) > len(self._boards):
            for name, old in self.sums.items():
                self.sums[name] = np.zeros((len(known), old.shape[1]), np.int64)
                self.sums[name][known.searchsorted(self._boards)] = old
            self._boards = known
        return known.searchsorted(boards)

    def add(self, name: str, cells: Array, values: Array | int = 1) -> None:
        np.add.at(self.sums[name].ravel(), cells, values)

    def fired(self, n_hits: Array, part: int) -> tuple[Array, dict[str, Array]]:
        """The cells of `n_hits`, by board and channel, that are not 0, and the columns that say which they are."""
        cells = np.flatnonzero(n_hits)
        row, channel = np.divmod(cells, n_hits.shape[1])
        columns = {"part": np.full(len(cells), part), "channel": channel, "n_hits": n_hits.ravel()[cells]}
        return cells, columns | {name: bits.read(self._boards[row]) for name, bits in ADDRESS.items()}


class HitCounts:
    """Gives those of `scalers` and `spectra` that are in `tables`, for one part."""

    def __init__(self, part: int | None, tables: Container[str]) -> None:
        self.part, self._tables = part, tables
        self._boards = BoardSums(
            charge_hist=N_CHANNELS * CHARGE_BINS,
            time_hist=N_CHANNELS * TIME_BINS,
            charge_sum=N_CHANNELS,
            n_overflows=N_CHANNELS,
        )
        self._scalers: list[pa.RecordBatch] = []

    def add(self, banks: Banks, n_hits: Array, words: Array) -> Counted:
        """`banks` has the columns of `scalers` but for the part and the channels. `words` are their hits."""
        filled = np.flatnonzero(n_hits)
        boards = np.zeros(len(n_hits), np.uint32)
        boards[filled] = self._boards.rows_of({name: banks[name][filled] for name in ADDRESS})
        counts = np.zeros((N_CHANNELS, len(n_hits)), np.int64)
        self._count(words, offsets_of(n_hits), boards, counts)
        if "scalers" in self._tables and len(n_hits):
            columns = {"part": np.zeros(len(n_hits)), **dict(zip(schema.CHANNEL_COUNTS, counts, strict=True))}
            self._scalers.append(to_batch(schema.SCALERS, {**banks, **columns}))
            if self.part is not None and sum(map(len, self._scalers)) >= GROUP_ROWS:
                yield self._release_scalers()

    def finish(self) -> Counted:
        if self._scalers:
            yield self._release_scalers()
        if "spectra" in self._tables and len(spectra := self._spectra()):
            yield "spectra", spectra

    def _count(self, words: Array, offsets: Array, boards: Array, counts: Array) -> None:
        """Keys have 32 bits for as long as possible, which halves the time of each step."""
        for start in range(0, len(words), CHUNK_WORDS):
            chunk = words[start : start + CHUNK_WORDS]
            banks, _, sizes = clip_runs(offsets, start, start + len(chunk))
            channel, charge = CHANNEL.read(chunk), CHARGE.read(chunk)
            bank = np.arange(banks.start, banks.stop, dtype=np.uint32).repeat(sizes)
            np.add.at(counts.ravel(), channel * counts.shape[1] + bank, 1)
            cell = (boards[banks] * N_CHANNELS).repeat(sizes) + channel
            self._boards.add("charge_hist", cell * CHARGE_BINS + CHARGE_BIN.read(chunk))
            self._boards.add("time_hist", cell * TIME_BINS + TIME_BIN.read(chunk))
            self._boards.add("charge_sum", cell, charge.astype(np.int64))
            self._boards.add("n_overflows", cell[charge == CHARGE.max])

    def _release_scalers(self) -> tuple[str, pa.Table]:
        waiting, self._scalers = self._scalers, []
        return "scalers", pa.Table.from_batches(waiting).set_column(
            0, schema.PART, to_arrow(np.full(sum(map(len, waiting)), self.part))
        )

    def _spectra(self) -> pa.RecordBatch:
        sums = self._boards.sums
        n_hits = sums["time_hist"].reshape(-1, N_CHANNELS, TIME_BINS).sum(axis=2)
        cells, columns = self._boards.fired(n_hits, self.part or 0)
        columns |= {name: sums[name].ravel()[cells] for name in ("charge_sum", "n_overflows")}
        for name, n_bins in (("charge_hist", CHARGE_BINS), ("time_hist", TIME_BINS)):
            columns[name] = _trimmed(sums[name].reshape(-1, n_bins)[cells])
        return to_batch(schema.SPECTRA, columns)


class DcrbOccupancy:
    def __init__(self) -> None:
        self._boards = BoardSums(n_hits=N_DCRB_CHANNELS)

    def add(self, banks: Banks, n_hits: Array, channel: Array) -> None:
        self._boards.add("n_hits", (self._boards.rows_of(banks) * N_DCRB_CHANNELS).repeat(n_hits) + channel)

    def finish(self, part: int) -> Counted:
        cells, columns = self._boards.fired(self._boards.sums["n_hits"], part)
        if len(cells):
            yield "dcrb_occupancy", to_batch(schema.DCRB_OCCUPANCY, columns)


def _trimmed(histograms: Array) -> pa.ListArray:
    """Each up to its last bin with hits."""
    lengths = histograms.shape[1] - (histograms[:, ::-1] > 0).argmax(axis=1)
    values = histograms[np.arange(histograms.shape[1]) < lengths[:, None]]
    return pa.ListArray.from_arrays(to_arrow(offsets_of(lengths), pa.int32()), to_arrow(values))

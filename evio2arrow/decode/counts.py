"""What is counted at conversion, so that no statistic has to read the hits.

`numpy.add.at` on keys of 32 bits takes two thirds of the time of `bincount`, and none for boards that are silent.
"""

from collections.abc import Container, Iterator, Mapping

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import CHUNK_ITEMS, Array, clip_runs, distinct, offsets_of, to_arrow, to_batch
from evio2arrow.bits import Bits
from evio2arrow.decode.fadc250 import CHANNEL, CHARGE, TIME
from evio2arrow.schema import CHARGE_BINS, N_CHANNELS, N_DCRB_CHANNELS, TIME_BINS

ADDRESS = {"roc": Bits(35, 20), "stream": Bits(19, 16), "port": Bits(15, 0)}  # of a board, as one number
CHARGE_BIN, TIME_BIN = Bits(CHARGE.high, 6), Bits(TIME.high, 25)  # of a hit word
# One addition counts a hit and sums its charge, which saves a sixth of the counting.
TALLY_HITS, TALLY_CHARGE = Bits(62, 38), Bits(37, 0)
BLOCK_BANKS, GROUP_ROWS = 1 << 15, 1 << 17  # a row of `scalers` takes 200 bytes until it is written

Banks = Mapping[str, Array]  # columns with an item per payload bank
Counted = Iterator[tuple[str, pa.RecordBatch | pa.Table]]


class _ChannelSums:
    """Arrays with a row for each channel of the boards that have been seen, in the order of their addresses."""

    def __init__(self, n_channels: int, **widths: int) -> None:
        self._n_channels, self._boards = n_channels, np.empty(0, np.int64)
        self._sums = {name: np.zeros((0, width), np.int64) for name, width in widths.items()}

    def first_rows(self, banks: Banks) -> Array:
        """The row of each bank's channel 0. It holds until the next call."""
        boards = sum(bits.pack(banks[name].astype(np.int64)) for name, bits in ADDRESS.items())
        known = distinct(np.append(self._boards, boards))
        if len(known) > len(self._boards):
            is_old = np.isin(known, self._boards, assume_unique=True).repeat(self._n_channels)
            for name, old in self._sums.items():
                self._sums[name] = np.zeros((len(is_old), old.shape[1]), np.int64)
                self._sums[name][is_old] = old
            self._boards = known
        return known.searchsorted(boards).astype(np.uint32) * self._n_channels

    def _add(self, name: str, cells: Array, values: Array | int = 1) -> None:
        np.add.at(self._sums[name].ravel(), cells, values)

    def _places(self, rows: Array, part: int) -> dict[str, Array]:
        board, channel = np.divmod(rows, self._n_channels)
        address = {name: bits.read(self._boards[board]) for name, bits in ADDRESS.items()}
        return {"part": np.full(len(rows), part), **address, "channel": channel}


class DcrbOccupancy(_ChannelSums):
    def __init__(self) -> None:
        super().__init__(N_DCRB_CHANNELS, n_hits=1)

    def add(self, banks: Banks, n_hits: Array, channel: Array) -> None:
        self._add("n_hits", self.first_rows(banks).repeat(n_hits) + channel)

    def finish(self, part: int) -> Counted:
        n_hits = self._sums["n_hits"].ravel()
        if len(fired := np.flatnonzero(n_hits)):
            yield (
                "dcrb_occupancy",
                to_batch(schema.DCRB_OCCUPANCY, self._places(fired, part) | {"n_hits": n_hits[fired]}),
            )


class _Spectra(_ChannelSums):
    def __init__(self) -> None:
        widths = {"charge_hist": CHARGE_BINS, "time_hist": TIME_BINS, "tallies": TIME_BINS}
        super().__init__(N_CHANNELS, charge_sum=1, n_overflows=1, **widths)
        self._n_tallied = 0

    def add(self, words: Array, rows: Array) -> None:
        if self._n_tallied + len(words) > TALLY_HITS.max:
            self._settle()
        self._n_tallied += len(words)
        charge = CHARGE.read(words)
        self._add("charge_hist", rows * CHARGE_BINS + (charge >> CHARGE_BIN.low))
        self._add(
            "tallies", rows * TIME_BINS + TIME_BIN.read(words), np.add(charge, TALLY_HITS.pack(1), dtype=np.int64)
        )
        self._add("n_overflows", rows[charge == CHARGE.max])

    def _settle(self) -> None:
        tallies = self._sums["tallies"]
        self._sums["time_hist"] += TALLY_HITS.read(tallies)
        self._sums["charge_sum"] += TALLY_CHARGE.read(tallies.sum(axis=1, keepdims=True))
        tallies[:] = self._n_tallied = 0

    def finish(self, part: int) -> Counted:
        self._settle()
        n_hits = self._sums["time_hist"].sum(axis=1)
        if len(fired := np.flatnonzero(n_hits)):
            sums = {name: self._sums[name][fired, 0] for name in ("charge_sum", "n_overflows")}
            histograms = {name: _trimmed(self._sums[name][fired]) for name in ("charge_hist", "time_hist")}
            columns = {**self._places(fired, part), "n_hits": n_hits[fired], **sums, **histograms}
            yield "spectra", to_batch(schema.SPECTRA, columns)


def _trimmed(histograms: Array) -> pa.ListArray:
    """Each up to its last bin with hits."""
    lengths = histograms.shape[1] - (histograms[:, ::-1] > 0).argmax(axis=1)
    values = histograms[np.arange(histograms.shape[1]) < lengths[:, None]]
    return pa.ListArray.from_arrays(to_arrow(offsets_of(lengths), pa.int32()), to_arrow(values))


class HitCounts:
    """Gives those of `scalers` and `spectra` that are in `tables`, for one part."""

    def __init__(self, part: int, tables: Container[str]) -> None:
        self._part, self._tables = part, tables
        self._spectra = _Spectra()
        self._scalers: list[pa.RecordBatch] = []

    def add(self, banks: Banks, n_hits: Array, words: Array) -> Counted:
        """`banks` has the columns of `scalers` but for the part and the channels. `words` are their hits."""
        offsets, filled, first_rows = offsets_of(n_hits), np.flatnonzero(n_hits), np.zeros(len(n_hits), np.uint32)
        first_rows[filled] = self._spectra.first_rows({name: banks[name][filled] for name in ADDRESS})
        for first in range(0, len(n_hits), BLOCK_BANKS):
            block = slice(first, first + BLOCK_BANKS)
            counts = self._count(words, offsets[first : block.stop + 1], first_rows[block])
            if "scalers" in self._tables:
                yield from self._add_scalers({name: values[block] for name, values in banks.items()}, counts)

    def finish(self) -> Counted:
        if self._scalers:
            yield self._release_scalers()
        if "spectra" in self._tables:
            yield from self._spectra.finish(self._part)

    def _count(self, words: Array, offsets: Array, first_rows: Array) -> Array:
        """Adds to the spectra, and gives the hits by channel and bank."""
        counts = np.zeros((N_CHANNELS, len(first_rows)), np.int64)
        for start in range(offsets[0], offsets[-1], CHUNK_ITEMS):
            chunk = words[start : min(start + CHUNK_ITEMS, offsets[-1])]
            chosen, _, sizes = clip_runs(offsets, start, start + len(chunk))
            channel, bank = CHANNEL.read(chunk), np.arange(chosen.start, chosen.stop, dtype=np.uint32).repeat(sizes)
            np.add.at(counts.ravel(), channel * len(first_rows) + bank, 1)
            if "spectra" in self._tables:
                self._spectra.add(chunk, first_rows[chosen].repeat(sizes) + channel)
        return counts

    def _add_scalers(self, banks: Banks, counts: Array) -> Counted:
        columns = dict(zip(schema.CHANNEL_COUNTS, counts, strict=True), part=np.full(counts.shape[1], self._part))
        self._scalers.append(to_batch(schema.SCALERS, {**banks, **columns}))
        if sum(map(len, self._scalers)) >= GROUP_ROWS:
            yield self._release_scalers()

    def _release_scalers(self) -> tuple[str, pa.Table]:
        waiting, self._scalers = self._scalers, []
        return "scalers", pa.Table.from_batches(waiting)

"""The channels that take part. Each has an index, so that its cut and its calibration are entries of an array."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.analysis.search.trigger import Trigger
from evio2arrow.arrays import Array, offsets_of
from evio2arrow.errors import InputError, NotInDataError, UsageError, warn
from evio2arrow.source.selection import parse_rocs
from evio2arrow.source.source import Source
from evio2arrow.store.catalog import list_briefly

LARGEST_OFFSET_NS = 10**8
Boards = Counter[tuple[int, int]]  # the words of each ROC and port


class ChannelMap:
    """Each ROC has a block of indices. All ROCs that are not chosen share the last, which is never taken."""

    def __init__(self, boards: Boards, rocs: set[int], width: int) -> None:
        self.rocs, self._width = np.array(sorted(rocs), np.int64), width
        self._block = (max((port for _, port in boards), default=0) + 1) * width
        self._firsts = np.full(1 << 16, len(rocs) * self._block, np.int32)
        self._firsts[self.rocs] = offsets_of(np.full(len(rocs), self._block))[:-1]
        self.size, self.boards = (len(rocs) + 1) * self._block, boards
        self.is_taken = np.arange(self.size) < len(rocs) * self._block
        self.shift = np.zeros(self.size, np.int32)  # subtracted from a hit's time
        self.gain: Array | None = None
        self.min_charge, self.min_energy = 0, 0.0

    def index(self, roc: Array | int, port: Array, channel: Array) -> Array:
        index: Array = port * self._width
        index += channel
        index += self._firsts.take(roc)
        return index

    def addresses(self, index: Array) -> dict[str, Array]:
        crate, (port, channel) = index // self._block, np.divmod(index % self._block, self._width)
        return {"roc": self.rocs[crate], "port": port, "channel": channel}

    def takes_all(self, rocs: range) -> bool:
        firsts = {self._firsts[roc] for roc, _ in self.boards if roc in rocs}
        return all(self.is_taken[first : first + self._block].all() for first in firsts)

    def listed(self, table: pa.Table) -> tuple[Array, list[dict[str, Any]]]:
        """The index and the row of each of a table's channels that the run has."""
        rows = [r for r in table.to_pylist() if (r["roc"], r["port"]) in self.boards and r["channel"] < self._width]
        keys = (np.array([row[name] for row in rows], np.int64) for name in ("roc", "port", "channel"))
        return self.index(*keys), rows

    def in_use(self) -> Array:
        """Those that are taken, on boards that have hits."""
        boards = np.array([board for board, n_words in self.boards.items() if n_words], np.int64).reshape(-1, 2)
        channels = np.tile(np.arange(self._width), len(boards))
        index = self.index(boards[:, 0].repeat(self._width), boards[:, 1].repeat(self._width), channels)
        return np.asarray(index[self.is_taken[index]])


def fadc_channels(source: Source, trigger: Trigger) -> ChannelMap:
    boards = _boards(source, schema.FADC250)
    channels = ChannelMap(boards, _chosen_rocs(source, trigger, {roc for roc, _ in boards}), schema.N_CHANNELS)
    _warn_of_clocks(source, set(channels.rocs.tolist()))
    if trigger.exclude is not None:
        _exclude(channels, source, trigger)
    if trigger.calibration is not None:
        _calibrate(channels, source, trigger)
    if trigger.min_energy is not None and channels.gain is None:
        raise UsageError("--min-energy needs a --calibration that has the column gain.")
    channels.min_charge, channels.min_energy = trigger.min_charge, trigger.min_energy or 0.0
    return channels


def dcrb_channels(source: Source) -> ChannelMap:
    if "dcrb_hits" not in source.tables:
        raise NotInDataError(f"{source.name} has no table dcrb_hits. Add it with `evio2arrow convert --dcrb`.")
    boards = _boards(source, schema.DCRB)
    if not (rocs := _selected(source, {roc for roc, _ in boards})):
        raise NotInDataError(f"{source.name} has no DCRB in the selected crates.")
    return ChannelMap(boards, rocs, schema.N_DCRB_CHANNELS)


def _rows(source: Source, table: str, *columns: str) -> Iterator[tuple[Any, ...]]:
    """Not by a query, as starting DuckDB outlasts a small search."""
    for held in source.inputs:
        with held.small_file(table) as file:
            for batch in file.iter_batches(columns=list(columns), use_threads=False):
                yield from zip(*(batch[name].to_pylist() for name in columns), strict=True)


def _boards(source: Source, module: int) -> Boards:
    boards = Boards()
    for roc, port, its_module, n_words in _rows(source, "ports", "roc", "port", "module_id", "n_words"):
        if its_module == module:
            boards[roc, port] += n_words
    return boards


def _selected(source: Source, rocs: set[int]) -> set[int]:
    return rocs if source.selection.rocs is None else rocs & source.selection.rocs


def _chosen_rocs(source: Source, trigger: Trigger, in_run: set[int]) -> set[int]:
    held = _selected(source, in_run)
    if trigger.rocs is None:
        return held
    wanted, named = parse_rocs(trigger.rocs)
    lacking = list_briefly(sorted(named - held if wanted & held else wanted))
    message = f"{source.name} has no fADC250 in ROC {lacking}. It has them in: {list_briefly(sorted(held))}."
    if not wanted & held:
        raise NotInDataError(message)
    if named - held:
        warn(message)
    return held & wanted


def _warn_of_clocks(source: Source, rocs: set[int]) -> None:
    if len(rocs) < 2:
        return
    findings = [(row["name"], row.get("roc")) for row in source.tally(source.runs[0]).findings]
    findings += _rows(source, "checks", "name", "roc")
    if off := rocs & {roc for name, roc in findings if name == "roc_clock_offset"}:
        warn(
            f"{source.name}: the clock of ROC {list_briefly(sorted(off))} differs from the others', so coincidences "
            "across crates are unproven. Search one crate with --rocs, or see `evio2arrow check`."
        )


def _exclude(channels: ChannelMap, source: Source, trigger: Trigger) -> None:
    from evio2arrow.analysis.exclusion import excluded_channels

    for roc, places in excluded_channels(source, trigger.exclude).items():
        channels.is_taken[channels.index(roc, *np.divmod(places, schema.N_CHANNELS))] = False


def _calibrate(channels: ChannelMap, source: Source, trigger: Trigger) -> None:
    from evio2arrow.analysis.channel_files import read_calibration, read_channel_file

    cabling = None if trigger.cabling is None else read_channel_file(trigger.cabling, source.engine)
    table = read_calibration(trigger.calibration or "", source.engine, cabling)
    (index, rows), used = channels.listed(table), channels.in_use()

    def values(name: str, otherwise: int) -> Array:
        found = np.full(channels.size, np.nan)
        found[index] = np.array([row[name] for row in rows], float)
        n_lacking = int(np.isnan(found[used]).sum())
        if n_lacking and (name == "gain" or "gain" not in table.column_names or n_lacking < len(used)):
            lacks.append(f"no {name} for {n_lacking:,} of the {len(used):,} channels searched, which get {otherwise}")
        return np.where(np.isnan(found), otherwise, found)

    lacks: list[str] = []
    shift = np.floor(values("t_offset_ns", 0) + 0.5)  # as in the macro `calibrated_hits`
    if (largest := np.abs(shift).max()) > LARGEST_OFFSET_NS:
        raise InputError(f"{trigger.calibration} has an offset of {largest:g} ns; the most is {LARGEST_OFFSET_NS:,}.")
    channels.shift[:] = shift
    channels.gain = values("gain", 1) if "gain" in table.column_names else None
    if lacks:
        warn(f"{trigger.calibration} has {', and '.join(lacks)}.")

"""Reads a run until its offsets are known well enough, or more of it does not help."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow.analysis.calibration.fit import fit_group
from evio2arrow.analysis.calibration.groups import Groups
from evio2arrow.analysis.calibration.sample import Hits, Sample, growing_samples
from evio2arrow.analysis.search.channel_map import ChannelMap, fadc_channels
from evio2arrow.analysis.search.ordered import ordered_hits
from evio2arrow.analysis.search.trigger import Trigger
from evio2arrow.arrays import Array, distinct, to_arrow, to_numpy
from evio2arrow.engine.result import Result
from evio2arrow.engine.text import constant_rows
from evio2arrow.errors import NotInDataError, UsageError, is_number, warn
from evio2arrow.parallel.workers import Progress, executor_for
from evio2arrow.schema import N_CHANNELS
from evio2arrow.source.source import Source
from evio2arrow.store.location import PathLike

MAX_UNCERTAINTY_NS = 2  # beyond which a fit has not found the peak
PATIENCE_HITS = 100_000_000  # are read before a channel that fires is taken to have no peak


class Estimate(NamedTuple):
    """An item per channel."""

    t_offset_ns: Array
    uncertainty_ns: Array
    n_pairs: Array
    group: Array

    @property
    def is_known(self) -> Array:
        return self.uncertainty_ns < MAX_UNCERTAINTY_NS

    def worth(self, precision_ns: float) -> float:
        """Grows with the number of offsets, and with their precision up to that asked for."""
        return float(np.sum(np.maximum(self.uncertainty_ns, precision_ns) ** -2.0))


@dataclass(frozen=True)
class Offsets:
    table: pa.Table  # a row per channel
    n_read_frames: int  # that had hits
    n_read_hits: int
    _source: Source = field(repr=False)

    @property
    def n_found(self) -> int:
        return int(len(self.table) - self.table["t_offset_ns"].null_count)

    @property
    def n_frames(self) -> int:
        """Of the run, or of what is selected of it."""
        return int(self._source.engine.rows("SELECT count(*) FROM run_frames()")[0][0])

    def rows(self) -> Result:
        return self._query("FROM offsets")

    def save(self, path: PathLike) -> int:
        """Says how many rows were written."""
        return self.rows().save(path)

    def groups(self) -> Result:
        """A row for each set of channels that fire together."""
        return self._query("""
            SELECT group_id, array_to_string(list_sort(list(DISTINCT roc)), ',') AS rocs, count(*) AS n_channels,
                round(min(t_offset_ns), 1) AS least_ns, round(max(t_offset_ns), 1) AS most_ns,
                round(median(uncertainty_ns), 2) AS uncertainty_ns
            FROM offsets WHERE group_id IS NOT NULL GROUP BY group_id ORDER BY group_id""")

    def _query(self, query: str) -> Result:
        self._source.engine.register("offsets", self.table)
        return Result(self._source.engine, query)


def find_offsets(
    source: Source,
    *,
    exclude: PathLike | None = None,
    min_charge: int = 0,
    window_ns: int = 200,
    precision_ns: float = 0.25,
    progress: Progress | None = None,
) -> Offsets:
    for name, value, least, most in (("window_ns", window_ns, 100, 2000), ("precision_ns", precision_ns, 0.001, 2)):
        if not is_number(value, least, most):
            raise UsageError(f"{name} must be a number from {least} to {most}, not {value!r}.")
    cuts = Trigger(int(window_ns), exclude=exclude, min_charge=min_charge, tick_ns=source.selection.tick_ns)
    chosen = fadc_channels(source, cuts)
    channels, rows = _number_channels(source, chosen)
    with closing(ordered_hits(source, cuts, chosen, progress)) as stretches, executor_for(None, source.workers) as pool:
        groups = Groups(len(channels), window_ns, pool)
        estimate, n_read = _read_enough(growing_samples(stretches, rows), groups, precision_ns)
    if (n_groups := len(distinct(estimate.group[estimate.is_known]))) > 1:
        warn(f"{n_groups:,} groups of channels do not fire together. Offsets hold only within each `group_id`.")
    return Offsets(_as_table(channels, estimate), *n_read, source)


def _number_channels(source: Source, chosen: ChannelMap) -> tuple[pa.Table, Array]:
    """All channels of the chosen crates, and the row of each index."""
    boards = [board for board in chosen.boards if board[0] in chosen.rocs]
    if not boards:
        raise NotInDataError(f"{source.name} has no fADC250 channels to calibrate.")
    channels = source.engine.table(f"""SELECT roc, port, slot(port) AS slot, range::INTEGER AS channel
        FROM ({constant_rows({"roc": "INTEGER", "port": "INTEGER"}, boards)}), range({N_CHANNELS})
        ORDER BY roc, port, channel""")
    rows = np.zeros(chosen.size, np.int32)
    rows[chosen.index(*(to_numpy(channels[name]) for name in ("roc", "port", "channel")))] = range(len(channels))
    return channels, rows


def _read_enough(samples: Iterator[Sample], groups: Groups, precision_ns: float) -> tuple[Estimate, tuple[int, int]]:
    """The best of the samples' estimates, and the frames and hits that were read."""
    best, n_read = _estimate(groups, Hits(*np.zeros((3, 0), np.int64))), (0, 0)
    for sample in filter(lambda sample: len(sample.hits.channel), samples):
        groups.grow(sample.hits)
        last, n_read = best, (sample.n_read_frames, sample.n_read_hits)
        best = max(_estimate(groups, sample.hits), last, key=lambda estimate: estimate.worth(precision_ns))
        wanted = best.uncertainty_ns[np.flatnonzero(np.bincount(sample.hits.channel))]
        is_done = wanted.max() < MAX_UNCERTAINTY_NS and np.quantile(wanted, 0.9) <= precision_ns
        is_stuck = best.worth(precision_ns) <= 1.1 * last.worth(precision_ns)
        if is_done or (is_stuck and sample.n_read_hits > PATIENCE_HITS):
            break
        del sample  # so that the next one can have its memory
    return best, n_read


def _estimate(groups: Groups, hits: Hits) -> Estimate:
    """Also improves the offsets that the groups hold."""
    uncertainty_ns, n_pairs = np.full(len(groups.group), np.inf), np.zeros(len(groups.group), np.int64)
    for group, time_ns, channel in groups.aligned(hits):
        if len(members := np.flatnonzero(groups.group == group)) > 1:
            place = np.cumsum(groups.group == group, dtype=np.int32) - 1
            shift_ns, uncertainty_ns[members], n_pairs[members] = fit_group(time_ns, place[channel], len(members))
            groups.offset_ns[members] += shift_ns
    return Estimate(groups.offset_ns.copy(), uncertainty_ns, n_pairs, groups.group.copy())


def _as_table(channels: pa.Table, estimate: Estimate) -> pa.Table:
    """Groups are numbered from 1, the largest first."""
    is_known, sizes = estimate.is_known, np.bincount(estimate.group)
    number = np.argsort(np.argsort(-sizes, kind="stable")) + 1
    columns = {
        "t_offset_ns": to_arrow(estimate.t_offset_ns.round(3), is_valid=is_known),
        "uncertainty_ns": to_arrow(estimate.uncertainty_ns.round(3), is_valid=is_known),
        "n_pairs": to_arrow(estimate.n_pairs),
        "group_id": to_arrow(number[estimate.group], is_valid=is_known),
    }
    return pa.table([*channels.columns, *columns.values()], [*channels.column_names, *columns])

"""The statistics of a run with the fields and methods of pyevio's StreamStats, and its npz of version 3.

All numbers come from the queries of a `Summary`. Here they are only laid out as dense arrays, and
only when asked for, as those grow with ROCs times ports.
"""

import json
import math
import zipfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from evio2arrow.analysis.choice import choose
from evio2arrow.analysis.stats import FIGURES, HISTOGRAMS, HITS_PER_FRAME_BINS, Summary
from evio2arrow.arrays import Array, distinct, to_numpy
from evio2arrow.errors import UsageError
from evio2arrow.schema import CHARGE_BIN_WIDTH, CHARGE_BINS, FADC250, N_CHANNELS, TIME_BIN_NS, TIME_BINS, UNKNOWN_MODULE
from evio2arrow.store.location import PathLike
from evio2arrow.store.outputs import replacing

MAX_DENSE_BYTES = 1 << 30
BATCH_FRAMES = 1 << 16
ZEROS_FOR_NULLS = "list_transform(COLUMNS('rate_hz|variance'), lambda value: coalesce(value, 0))"

FRAME_FIELDS = [
    *[("event_index", "u4"), ("frame", "u4"), ("timestamp", "u8"), ("n_hits", "u4"), ("non_fadc_words", "u4")],
    *[("errors", "u2"), ("warnings", "u2"), ("n_ais_entries", "u2"), ("n_ais_distinct", "u2")],
]
TOTALS = (
    *("file_size", "bytes_processed", "n_records", "n_trailer_records", "n_events", "n_frames", "n_other_events"),
    *("n_hits", "n_payload_banks", "n_empty_payload_banks", "n_unmapped_payload_banks", "n_payload_words"),
    *("non_fadc_words", "n_flag_words", "errors", "warnings", "frames_with_ais", "frames_with_degenerate_ais"),
)
SCALARS = (
    *("version", "path", "tick_ns", "workers", "wall_seconds", *TOTALS),
    *("n_out_of_bounds_events", "error_messages", "warning_messages"),
)
ARRAYS = (
    *("rocs", "ports", "module_id", "module_ids", "module_words", "rate_counts", "rate_edges_ns"),
    *("frames_per_rate_bin", "occupancy", "charge_hist", "charge_edges", "time_hist", "time_edges_ns"),
    *("hits_per_frame_hist", "hits_per_frame_edges", "empty_banks", "non_fadc_words_per_port"),
)


@dataclass(frozen=True)
class FrameChecks:
    n_frames: int
    first_frame: int
    last_frame: int
    first_timestamp: int
    last_timestamp: int
    stride: int
    frame_period_ticks: float
    missing_frames: int
    duplicate_frames: int
    out_of_order: int
    dts_outliers: int


class StreamStats:
    """Arrays are indexed by position in `rocs` and `ports`, then by channel. The names in TOTALS are fields too."""

    version = "3"
    n_out_of_bounds_events = 0  # such an event is rebuilt or skipped, and counts in `warnings` or `errors`

    def __init__(self, summary: Summary, with_histograms: bool = False) -> None:
        self.summary = summary
        summary.fetch([*HISTOGRAMS, *FIGURES] if with_histograms else FIGURES)
        source, totals, checks, live = summary.source, *map(summary.row, ("totals", "checks", "live_time"))
        self.path = source.manifests[0].source if len(source.manifests) == 1 else source.name
        self.run, self.workers = summary.run, source.workers
        self.tick_ns, self.wall_seconds = summary.tick_ns, summary.wall_seconds
        vars(self).update({name: totals[name] for name in TOTALS})
        self.checks = FrameChecks(**{field.name: checks[field.name] for field in fields(FrameChecks)})
        self.frame_period_ns: float = live["frame_period_ns"]
        self.duration_s: float = live["duration_s"]
        self.live_time_s: float = live["live_time_s"]
        messages = summary["messages"].to_pylist()
        self.error_messages = [row["message"] for row in messages if row["severity"] == "error"]
        self.warning_messages = [row["message"] for row in messages if row["severity"] != "error"]

        self.rocs = self._column("per_roc", "roc").astype(np.uint16)
        self._has_banks = self._column("per_port", "n_banks") > 0
        self.ports = distinct(self._column("per_port", "port")[self._has_banks]).astype(np.uint16)
        words = {FADC250: 0} if totals["n_records"] else {}
        words |= {row["module_id"]: row["n_words"] for row in summary["module_words"].to_pylist() if row["n_words"]}
        self.module_ids, self.module_words = (
            np.array(list(words), np.uint8),
            np.array(list(words.values()), np.int64),
        )

        self.charge_edges = np.arange(CHARGE_BINS + 1) * CHARGE_BIN_WIDTH
        self.time_edges_ns = np.arange(TIME_BINS + 1) * TIME_BIN_NS
        self._rates: dict[tuple[int | None, ...], tuple[Array, Array]] = {}

    if TYPE_CHECKING:

        def __getattr__(self, total: str) -> int: ...

    def __repr__(self) -> str:
        return f"<statistics of run {self.run}: {self.checks.n_frames:,} frames, {self.n_hits:,} hits>"

    def _column(self, table: str, name: str) -> Array:
        return to_numpy(self.summary[table][name])

    def _frames_per_bin(self, table: str, n_bins: int) -> Array:
        return self._column(table, "n_frames").copy() if self.summary[table].num_rows else np.zeros(n_bins, np.int64)

    def _zeros(self, *more_axes: int) -> Array:
        shape = (len(self.rocs), len(self.ports), *more_axes)
        if (n_bytes := 8 * math.prod(shape)) > MAX_DENSE_BYTES:
            raise UsageError(
                f"{self.path}: {shape[0]:,} ROCs by {shape[1]:,} ports would make dense arrays of "
                f"{n_bytes / 2**30:,.1f} GiB, and the limit is {MAX_DENSE_BYTES >> 30} GiB. "
                "Use fewer rate bins, or the sparse tables of `evio2arrow sql`."
            )
        return np.zeros(shape, np.int64)

    def _cells(self, table: str) -> tuple[Array, Array]:
        return self.rocs.searchsorted(self._column(table, "roc")), self.ports.searchsorted(self._column(table, "port"))

    def _histogram(self, table: str, n_bins: int) -> Array:
        dense = self._zeros(N_CHANNELS, n_bins)
        dense[*self._cells(table), self._column(table, "channel"), self._column(table, "bin")] = self._column(
            table, "n_hits"
        )
        return dense

    def _by_port(self, name: str, elsewhere: int = 0) -> Array:
        dense = self._zeros() + elsewhere
        roc, port = self._cells("per_port")
        dense[roc[self._has_banks], port[self._has_banks]] = self._column("per_port", name)[self._has_banks]
        return dense

    @cached_property
    def rate_edges_ns(self) -> Array:
        figures = self.summary.source.tally(self.run).figures
        span = max(figures["last_tick"] - figures["first_tick"], 1) if figures else 1
        return np.linspace(0, float(span), self.summary.rate_bins + 1) * self.tick_ns

    @cached_property
    def frames_per_rate_bin(self) -> Array:
        return self._frames_per_bin("time_bins", self.summary.rate_bins)

    @cached_property
    def hits_per_frame_edges(self) -> Array:
        return np.linspace(0, self._column("hits_per_frame", "high").max(initial=1), HITS_PER_FRAME_BINS + 1)

    @cached_property
    def hits_per_frame_hist(self) -> Array:
        return self._frames_per_bin("hits_per_frame", HITS_PER_FRAME_BINS)

    @cached_property
    def rate_counts(self) -> Array:
        dense = self._zeros(N_CHANNELS, self.summary.rate_bins)
        counts = np.concatenate([np.zeros(0, np.int64), *map(_items, self.summary["rate"]["n_hits"].chunks)])
        np.add.at(
            dense.swapaxes(2, 3), (*self._cells("rate"), self._column("rate", "bin")), counts.reshape(-1, N_CHANNELS)
        )
        return dense

    @cached_property
    def charge_hist(self) -> Array:
        return self._histogram("charge", CHARGE_BINS)

    @cached_property
    def time_hist(self) -> Array:
        return self._histogram("time", TIME_BINS)

    @cached_property
    def occupancy(self) -> Array:
        dense = self._zeros(N_CHANNELS)
        np.add.at(
            dense,
            (*self._cells("charge"), self._column("charge", "channel")),
            self._column("charge", "n_hits"),
        )
        return dense

    @cached_property
    def module_id(self) -> Array:
        return self._by_port("module_id", UNKNOWN_MODULE).astype(np.uint8)

    @cached_property
    def empty_banks(self) -> Array:
        return self._by_port("n_empty_banks")

    @cached_property
    def non_fadc_words_per_port(self) -> Array:
        return self._by_port("non_fadc_words")

    @cached_property
    def frames(self) -> Array:
        """A row per event. As the largest array of a long run, it is read only when it is used."""
        return np.concatenate([np.empty(0, FRAME_FIELDS), *self._frame_batches()])

    def _frame_batches(self) -> Iterator[Array]:
        columns = ", ".join(name for name, _ in FRAME_FIELDS)
        query = f"SELECT {columns} FROM placed('frames') ORDER BY file, event_index"
        for batch in self.summary.source.engine.batches(query, BATCH_FRAMES):
            frames = np.empty(len(batch), FRAME_FIELDS)
            for name, _ in FRAME_FIELDS:
                frames[name] = to_numpy(batch[name])
            yield frames

    def roc_index(self, roc: int) -> int:
        self.summary.require(roc)
        return int(self.rocs.searchsorted(roc))

    def rate_hz(
        self, roc: int | None = None, port: int | None = None, channel: int | None = None, *, slot: int | None = None
    ) -> Array:
        """Hits per second of each stream's own live time, in each rate bin. As in pyevio, 0 where it has none."""
        return self.rate_with_variance(*choose(self.summary, roc, port, channel, slot))[0].copy()

    def rate_with_variance(self, *address: int | None) -> tuple[Array, Array]:
        if not self._rates:
            rows = self.summary.rates(columns=f"roc, port, channel, {ZEROS_FOR_NULLS}").combine_chunks()
            keys = zip(*(rows[name].to_pylist() for name in ("roc", "port", "channel")), strict=True)
            lists = (_items(rows[name].chunk(0)) if len(rows) else np.zeros(0) for name in ("rate_hz", "variance"))
            series = zip(*(values.reshape(-1, self.summary.rate_bins) for values in lists), strict=True)
            self._rates = dict(zip(keys, series, strict=True))
        return self._rates.get((*address, None, None, None)[:3], (np.zeros(self.summary.rate_bins),) * 2)

    def hits_per_roc(self) -> dict[int, int]:
        return dict(zip(self.rocs.tolist(), self._column("per_roc", "n_hits").tolist(), strict=True))

    def per_roc(self, hist: Array) -> Array:
        """A (ROC, port, channel, bin) histogram summed to (ROC, bin)."""
        summed: Array = hist.sum(axis=(1, 2))
        return summed

    def scalars(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SCALARS} | {"checks": asdict(self.checks)}

    def as_json(self) -> dict[str, Any]:
        """All that `evio2arrow stats --json` prints."""
        summary, checks = self.summary, self.summary.row("checks")
        more = {
            name: checks[name] for name in ("n_stripes", "n_stripes_present", "n_epochs", "edge_frames", "odd_frames")
        }
        more |= {name: summary[name].drop_columns("run").to_pylist() for name in ("module_words", "per_roc")}
        return summary.row("live_time") | summary.row("totals") | self.scalars() | more

    def save(self, path: PathLike) -> None:
        """`pyevio.stream_stats.StreamStats.load` opens the file."""
        self._zeros(N_CHANNELS, self.summary.rate_bins + CHARGE_BINS + TIME_BINS)  # the limit is on all together
        self.summary.fetch(HISTOGRAMS)
        arrays = {"meta": np.array(json.dumps(self.scalars()))} | {name: getattr(self, name) for name in ARRAYS}
        with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as npz:
            for name, array in arrays.items():
                with _open_array(npz, name) as member:
                    np.save(member, array, allow_pickle=False)
            with _open_array(npz, "frames") as member:  # in pieces, as it grows with the run
                header = {"descr": np.dtype(FRAME_FIELDS).descr, "fortran_order": False}
                np.lib.format.write_array_header_1_0(member, header | {"shape": (self.n_events - self.n_other_events,)})
                member.writelines(batch.tobytes() for batch in self._frame_batches())


def _open_array(npz: zipfile.ZipFile, name: str) -> IO[bytes]:
    """zlib, and so `savez_compressed`, takes longer than all the queries. zipfile has no public way to replace it."""
    from isal import isal_zlib

    member = npz.open(f"{name}.npy", "w", force_zip64=True)
    member._compressor = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)  # type: ignore[attr-defined]
    return member


def _items(lists: pa.ListArray) -> Array:
    offsets = to_numpy(lists.offsets)
    return to_numpy(lists.values)[offsets[0] : offsets[-1]]

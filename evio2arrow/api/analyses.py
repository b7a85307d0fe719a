"""A dataset's channels, coincidences and exports."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from evio2arrow.analysis.channels import Thresholds, find_changes, judge_channels, read_cabling
from evio2arrow.api.tables import Tables
from evio2arrow.engine.connection import Engine
from evio2arrow.store.location import PathLike

if TYPE_CHECKING:
    import hist
    import polars as pl


class Analyses(Tables):
    def cabling(self, path: PathLike) -> "pl.DataFrame":
        """A translation table or hot-channel list, ready to join on `roc`, `port` and `channel`."""
        return _frame(read_cabling(path, Engine(threads=1)))

    def channels(
        self,
        run: int | None = None,
        *,
        cabling: PathLike | None = None,
        against: Tables | PathLike | None = None,
        hot_factor: float = 10,
        min_ratio: float = 2,
        min_sigma: float = 5,
        tick_ns: float = 1.0,
    ) -> "pl.DataFrame":
        """Every fADC250 channel with its status, or those whose rate changed `against` a reference run."""
        source, limits = self._source(run, one_run=True), Thresholds(hot_factor, min_ratio, min_sigma)
        judge_channels(source, limits, tick_ns, cabling)
        if against is None:
            return _frame(source.engine.table("FROM judged"))
        reference = against if isinstance(against, Tables) else Tables(against)
        find_changes(source, reference._source(one_run=True), limits, tick_ns)
        return _frame(source.engine.table("FROM changed"))

    def coincidences(
        self,
        run: int | None = None,
        *,
        window_ns: int = 32,
        min_hits: int = 6,
        fixed_bins: bool = False,
        rocs: str | Iterable[int | str] | None = None,
        min_charge: int = 0,
        exclude: PathLike | None = None,
        tick_ns: float = 1.0,
        hits: bool = False,
    ) -> "pl.DataFrame":
        """A row per event, or with `hits` a row per hit of an event."""
        from evio2arrow.analysis.coincidences import Trigger, find_coincidences

        trigger = Trigger(window_ns, min_hits, fixed_bins, rocs, min_charge, exclude, tick_ns)
        results = find_coincidences(self._source(run, one_run=True), trigger, hits)
        return _frame(pa.Table.from_batches([found.hits if hits else found.events for found in results]))

    def hist(
        self,
        name: str,
        roc: int | None = None,
        port: int | None = None,
        channel: int | None = None,
        *,
        run: int | None = None,
        rate_bins: int = 256,
        tick_ns: float = 1.0,
    ) -> "hist.Hist[Any]":
        """`charge`, `time`, `rate`, `occupancy` or `hits_per_frame`, for the run or a ROC, port or channel."""
        from evio2arrow.export.histograms import histogram

        return histogram(self.stats(run, rate_bins=rate_bins, tick_ns=tick_ns), name, roc, port, channel)

    def export(
        self,
        path: PathLike,
        run: int | None = None,
        *,
        per: str = "roc",
        frames: str | Iterable[int] | None = None,
        rate_bins: int = 256,
        tick_ns: float = 1.0,
    ) -> None:
        """Writes a ROOT file: histograms down to each run, roc, port or channel, and the hits of `frames`."""
        from evio2arrow.export.root_file import export_root

        export_root(self._source(run, one_run=True), path, per, frames, rate_bins, tick_ns)


def _frame(table: pa.Table) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(table)

"""The state of every fADC250 channel, and how it differs from that in another run."""

import math
import warnings
from dataclasses import dataclass

import pyarrow as pa

from evio2arrow.analysis.stats import Summary, check_tick
from evio2arrow.engine.connection import Engine, literal
from evio2arrow.errors import UsageError
from evio2arrow.source.tables import StoredSource
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.location import PathLike

STATUSES = ("ok", "hot", "dead", "uncabled", "silent board")
# jana4ml4fpga takes the first three columns, and leaves out every channel that is listed.
HOT_LIST = """SELECT roc AS rocid, slot, channel, port, n_hits, rate_hz, times_median
    FROM judged WHERE status = 'hot' ORDER BY rocid, slot, channel"""
# Healthy channels have down to a tenth of the median rate. With fewer hits than this, one may be silent by chance.
MEDIAN_HITS_TO_TELL_DEAD = 50


@dataclass(frozen=True)
class Thresholds:
    hot_factor: float = 10
    min_ratio: float = 2
    min_sigma: float = 5

    def __post_init__(self) -> None:
        for name, least in (("hot_factor", 1), ("min_ratio", 1), ("min_sigma", 0)):
            if not least <= (value := getattr(self, name)) < math.inf:
                raise UsageError(f"{name} must be a number of at least {least}, not {value}.")


def channel_statuses(summary: Summary) -> pa.Table:
    """The rows of the macro `channel_status`, from the summary's histograms: `hits` is not read again."""
    engine = summary.source.engine
    engine.register("channel_bins", summary.tables["time"])
    return engine.table(f"""
        WITH counts AS (
            SELECT {summary.source.manifests[0].run} AS run, roc, port, channel, sum(n_hits) AS n_hits
            FROM channel_bins GROUP BY ALL
        )
        FROM channel_status('counts', tick_ns := {literal(summary.tick_ns)})""")


def read_cabling(path: PathLike, engine: Engine) -> pa.Table:
    from evio2arrow.analysis.channel_files import read_channel_file

    return read_channel_file(path, engine).to_arrow()


def judge_channels(source: StoredSource, limits: Thresholds, tick_ns: float, cabling: PathLike | None = None) -> None:
    """Leaves the result in the source's engine, as the table `judged`."""
    check_tick(tick_ns)
    engine = source.engine
    query = f"FROM channels(hot_factor := {literal(limits.hot_factor)}, tick_ns := {literal(tick_ns)})"
    if cabling is not None:
        engine.register("cabling", read_cabling(cabling, engine))
        query = f"WITH plain AS ({query}) FROM cabled_channels('plain', 'cabling')"
    engine.sql(f"CREATE OR REPLACE TABLE judged AS {query}")
    if cabling is not None and not engine.rows("FROM judged SEMI JOIN cabling USING (roc, port, channel) LIMIT 1"):
        warnings.warn(f"{cabling} names no channel of {source.name}.", stacklevel=3)
    if rocs := engine.rows(f"""SELECT roc FROM judged GROUP BY roc
            HAVING bool_or(status = 'dead') AND median(nullif(n_hits, 0)) < {MEDIAN_HITS_TO_TELL_DEAD} ORDER BY roc"""):
        message = f"{source.name} has too few hits to tell dead from quiet in ROC {list_briefly([r for (r,) in rocs])}."
        warnings.warn(message, stacklevel=3)


def find_changes(source: StoredSource, reference: StoredSource, limits: Thresholds, tick_ns: float) -> None:
    """After `judge_channels`. Leaves the result in the source's engine, as the table `changed`."""
    engine = source.engine
    engine.register("reference", reference.engine.table(f"FROM channels(tick_ns := {literal(tick_ns)})"))
    cuts = f"min_ratio := {literal(limits.min_ratio)}, min_sigma := {literal(limits.min_sigma)}"
    engine.sql(f"CREATE OR REPLACE TABLE changed AS FROM channel_changes('judged', 'reference', {cuts})")
    if lone := engine.rows("""SELECT roc, count(*) FROM judged AS own FULL JOIN reference USING (roc, port, channel)
            WHERE (own.live_time_s > 0 AND reference.live_time_s > 0) IS NOT true GROUP BY roc ORDER BY roc"""):
        count, rocs = sum(n for _, n in lone), list_briefly([roc for roc, _ in lone])
        warnings.warn(f"{count:,} channels of ROC {rocs} are not live in both runs, so not compared.", stacklevel=3)

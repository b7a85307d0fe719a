"""The state of every fADC250 channel, and how it differs from that in another run."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from evio2arrow.engine.result import FORMATS, Result
from evio2arrow.engine.text import literal
from evio2arrow.errors import UsageError, is_number, warn
from evio2arrow.source.selection import check_tick
from evio2arrow.source.source import Source
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.location import PathLike

STATUSES = ("ok", "hot", "dead", "quiet", "uncabled", "silent board")
# jana4ml4fpga takes the first three columns, and leaves out every channel that is listed.
LIST_COLUMNS = "roc AS rocid, slot, channel, port, n_hits, rate_hz, times_median"


@dataclass(frozen=True)
class Thresholds:
    hot_factor: float = 10
    min_ratio: float = 2
    min_sigma: float = 5
    hot_above: float | None = None  # hits per frame, in place of `hot_factor`

    def __post_init__(self) -> None:
        for name, least in (("hot_factor", 1), ("min_ratio", 1), ("min_sigma", 0), ("hot_above", 0)):
            if not is_number(value := getattr(self, name), least) and (name, value) != ("hot_above", None):
                raise UsageError(f"{name} must be a number of at least {least}, not {value!r}.")


def parse_statuses(status: str | Iterable[str] | None) -> list[str] | None:
    if status is None:
        return None
    words = [str(word).strip().lower() for word in (status.split(",") if isinstance(status, str) else status)]
    if not set(words) <= {*STATUSES, "all"}:
        raise UsageError(f"--status takes all, or some of: {', '.join(STATUSES)}; not {status!r}.")
    return list(STATUSES) if "all" in words else words


class Channels:
    """Every channel with its status. With a `reference`, the rows are only those whose rate has changed."""

    def __init__(
        self,
        source: Source,
        limits: Thresholds,
        tick_ns: float,
        cabling: PathLike | None = None,
        reference: Source | None = None,
        statuses: list[str] | None = None,
    ) -> None:
        self._source, self._engine, self._tick = source, source.engine, f"tick_ns := {literal(check_tick(tick_ns))}"
        self.is_comparison, self._statuses = reference is not None, statuses
        self._judge(limits, cabling)
        if reference:
            self._compare(reference, limits)
        self._chosen = f"FROM {'changed' if reference else 'judged'} WHERE status IN {literal(statuses or STATUSES)}"

    def rows(self) -> Result:
        return Result(self._engine, self._chosen)

    def notable(self) -> Result:
        """Those to look at. A board with one status and no hit is one row, which has no channel."""
        query = self._chosen if self.is_comparison or self._statuses else f"{self._chosen} AND status != 'ok'"
        merged = {"reference_n_hits": "sum", "reference_rate_hz": "sum", "sigma": "max"} if self.is_comparison else {}
        columns = [f"if(is_whole, {how}({name}) OVER board, {name}) AS {name}" for name, how in merged.items()]
        columns.append("if(is_whole, NULL, channel) AS channel")
        board = "WINDOW board AS (PARTITION BY roc, port, status)"
        return Result(
            self._engine,
            f"""SELECT * EXCLUDE is_whole REPLACE ({", ".join(columns)})
            FROM (SELECT *, count(*) FILTER (n_hits = 0) OVER board = 16 AS is_whole {query} {board}) AS own {board}
            QUALIFY NOT is_whole OR row_number() OVER board = 1 ORDER BY roc, port, own.channel""",
        )

    def save_list(self, path: PathLike) -> int:
        """The hot channels, or those of the chosen statuses, as a CSV for `exclude`. Says how many."""
        if Path(path).suffix.lower() in set(FORMATS) - {".csv"}:
            raise UsageError(f"{path}: the list of channels is CSV. For the whole table, use --table.")
        chosen = self._chosen if self._statuses else "FROM judged WHERE status = 'hot'"
        return Result(self._engine, f"SELECT {LIST_COLUMNS} {chosen} ORDER BY rocid, slot, channel").save(path, ".csv")

    @property
    def headline(self) -> str:
        counts = dict(self._engine.rows("SELECT status, count(*) FROM judged GROUP BY status"))
        parts = [f"{counts[status]:,} {status}" for status in STATUSES if status in counts]
        changed = f"; {self._engine.rows('SELECT count(*) FROM changed')[0][0]:,} changed" if self.is_comparison else ""
        return f"{sum(counts.values()):,} channels: {', '.join(parts) or 'the run has no fADC250'}{changed}"

    def _judge(self, limits: Thresholds, cabling: PathLike | None) -> None:
        engine = self._engine
        rule = f"hot_factor := {literal(limits.hot_factor)}, hot_above := {literal(limits.hot_above)}"
        query = f"FROM channels({rule}, {self._tick})"
        if cabling is not None:
            from evio2arrow.analysis.channel_files import read_channel_file

            engine.register("cabling", read_channel_file(cabling, engine))
            query = f"WITH plain AS ({query}) FROM cabled_channels('plain', 'cabling')"
        engine.sql(f"CREATE OR REPLACE TABLE judged AS {query}")
        if cabling is not None and not engine.rows("FROM judged SEMI JOIN cabling USING (roc, port, channel) LIMIT 1"):
            warn(f"{cabling} names no channel of {self._source.name}.")

    def _compare(self, reference: Source, limits: Thresholds) -> None:
        engine = self._engine
        engine.register("reference", reference.engine.table(f"FROM channels({self._tick})"))
        cuts = f"min_ratio := {literal(limits.min_ratio)}, min_sigma := {literal(limits.min_sigma)}"
        engine.sql(f"CREATE OR REPLACE TABLE changed AS FROM channel_changes('judged', 'reference', {cuts})")
        if lone := engine.rows("""SELECT roc, count(*) FROM judged AS own FULL JOIN reference USING (roc, port, channel)
                WHERE (own.live_time_s > 0 AND reference.live_time_s > 0) IS NOT true GROUP BY roc ORDER BY roc"""):
            count, rocs = sum(n for _, n in lone), list_briefly([roc for roc, _ in lone])
            warn(f"{count:,} channels of ROC {rocs} are not live in both runs, so not compared.")

"""A source's tables as SQL. Each is written when a query first names it, so only what is needed is opened.

`hits` and `frames` show all that the files hold of the selection. The counts, and `hits_once`, leave out copies.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from evio2arrow import schema
from evio2arrow.engine.connection import View
from evio2arrow.engine.text import constant_rows, file_pattern, literal, no_rows, numbers, sql_types
from evio2arrow.source import timeline_views
from evio2arrow.source.chosen import chosen_findings
from evio2arrow.source.parts import HIT_SCHEMAS, HitFile, KeptPart
from evio2arrow.store.manifest import Manifest

if TYPE_CHECKING:
    from evio2arrow.source.source import Source

SCHEMAS = schema.TABLES | schema.COUNT_TABLES | schema.DCRB_TABLES
USUAL_BINS = 256
N_HITS = " + ".join(schema.CHANNEL_COUNTS)
INPUT_COUNTS = {
    **{"n_records": "records", "n_trailer_records": "trailers", "n_events": "events", "n_frames": "frames"},
    **{"n_hits": "hits", "n_skipped_bytes": "skipped_bytes", "n_cut_bytes": "cut_bytes"},
}


def scan(table: str, addresses: list[str], columns: str = "* EXCLUDE _path", where: str = "true") -> str:
    """Hive partitioning is off, as it would also take `name=value` from the folders above the dataset."""
    by_name = table not in SCHEMAS  # dumps of different series may differ in their columns
    return f"""SELECT {columns},
    regexp_extract(_path, '/run=(\\d+)/[^/]*/[^/]*$', 1)::BIGINT AS run,
    url_decode(regexp_extract(_path, '/file=([^/]*)/[^/]*$', 1)) AS file
FROM read_parquet({literal(map(file_pattern, addresses))},
    filename = '_path', hive_partitioning = false, union_by_name = {by_name})
WHERE {where}"""


def empty(table: str, *more: str) -> str:
    return no_rows(SCHEMAS[table], dict.fromkeys([*more, "run"], "BIGINT") | {"file": "VARCHAR"})


def _by_file(values: Iterable[int]) -> str:
    return f"{numbers(values)}[file_index::BIGINT + 1]"


def _union(table: str, queries: Iterable[str], *more: str) -> str:
    return "\nUNION ALL BY NAME\n".join(f"({query})" for query in queries) or empty(table, *more)


def _in_stretches(query: str, condition: str = "true") -> str:
    return f"""FROM ({query}) AS own SEMI JOIN frame_stretches AS s ON (own.run, own.file) = (s.run, s.file)
    AND event_index >> {timeline_views.BUCKET_BITS} = bucket AND event_index BETWEEN first_event AND last_event
    AND {condition}"""


class Views:
    def __init__(self, source: "Source") -> None:
        self._source, self._selection = source, source.selection
        rocs = source.selection.rocs
        self._in_rocs = "true" if rocs is None else f"roc IN ({', '.join(map(str, sorted(rocs))) or 'NULL'})"
        own: dict[str, Callable[[], str]] = {
            "hits": partial(self._shown_hits, "hits"),
            "frames": self._frames,
            "ports": self._ports,
            "checks": self._checks,
            "scalers": self._scalers,
            "spectra": self._spectra,
            "dcrb_hits": partial(self._shown_hits, "dcrb_hits"),
            "dcrb_occupancy": self._dcrb_occupancy,
        }
        self.all = {table: View(own.get(table, partial(self._arrays, table))) for table in source.tables}
        self.all |= {
            "inputs": View(self._inputs),
            "stored_frames": View(partial(self.stored, "frames")),
            "hits_once": View(lambda: self._hits("hits", source.parts())),
            "counted_spectra": View(self._counted_spectra, is_kept=True),
            "board_bins": View(lambda: f"FROM binned_scalers(bins := {USUAL_BINS})", is_kept=True),
            "no_hits": View(partial(empty, "hits")),
            "no_scalers": View(partial(empty, "scalers", "event_index")),
            "no_spectra": View(partial(empty, "spectra")),
            **timeline_views.views(source),
        }

    def addresses(self, table: str) -> list[str]:
        """All the table's files, whatever the selection."""
        inputs = self._source.inputs
        lists = inputs[0].root.each(lambda held: held.addresses(table), inputs) if inputs else []
        return [address for addresses in lists for address in addresses]

    def stored(self, table: str) -> str:
        return scan(table, addresses) if (addresses := self.addresses(table)) else empty(table)

    def _arrays(self, table: str) -> str:
        return f"FROM ({self.stored(table)}) WHERE {self._in_frames()}"

    def _in_frames(self) -> str:
        ranges = self._selection.frames
        return "true" if ranges is None else " OR ".join(["false", *(f"frame BETWEEN {a} AND {b}" for a, b in ranges)])

    def _inputs(self) -> str:
        columns = {"run": "BIGINT", "file": "VARCHAR", "source": "VARCHAR"}
        columns |= dict.fromkeys(["n_bytes", "bytes_processed", *INPUT_COUNTS], "BIGINT")
        rows = [
            (m.run, m.name, m.source, m.source_bytes, max(part.records_end for part in m.parts), *_counts_of(m))
            for m in self._source.manifests
        ]
        return constant_rows(columns, rows)

    def _frames(self) -> str:
        query = _in_stretches("FROM stored_frames") if self._selection.cuts_frames else "FROM stored_frames"
        if self._selection.rocs is None:
            return query
        chosen = self._in_rocs.replace("roc", f"code // {schema.STREAMS_PER_ROC}")
        return f"""SELECT own.* REPLACE (
    coalesce(n, 0)::BIGINT AS n_hits, coalesce(n_words, 0)::BIGINT AS non_fadc_words,
    list_filter(live_streams, lambda code: {chosen}) AS live_streams)
FROM ({query}) AS own LEFT JOIN (
    SELECT run, file, event_index, sum({N_HITS}) AS n, sum(non_fadc_words) AS n_words
    FROM ({self._scalers(with_copies=True)}) GROUP BY ALL
) USING (run, file, event_index)"""

    def _checks(self) -> str:
        if not self._selection.cuts_frames:
            return f"FROM ({self.stored('checks')}) WHERE roc IS NULL OR {self._in_rocs}"
        rows = [
            [*map(finding.columns().get, schema.CHECKS.names), run, held.name]
            for run in self._source.runs
            for file, held in enumerate(self._source.timeline(run).inputs)
            for finding in chosen_findings(self._source.timeline(run), file)
        ]
        return constant_rows(sql_types(schema.CHECKS) | {"run": "BIGINT", "file": "VARCHAR"}, rows)

    def _shown_hits(self, table: str) -> str:
        if not self._selection:
            return self.stored(table)
        return self._hits(table, self._source.parts(with_copies=True))

    def _hits(self, table: str, parts: Iterable[KeptPart], with_events: bool = False) -> str:
        """`with_events` adds `part`, and `first_event` and `last_event`, between which each hit's event lies."""
        files = [file for part in parts for file in part.hit_files(table, with_events)]
        whole = [file for file in files if file.frames is None and not file.has_events]
        groups = [whole] * bool(whole) + [[file] for file in files if file.frames is not None or file.has_events]
        more = ("part", "first_event", "last_event") * with_events
        return _union(table, (self._hits_of(table, group, with_events) for group in groups), *more)

    def _hits_of(self, table: str, files: list[HitFile], with_events: bool) -> str:
        columns, where = ", ".join(HIT_SCHEMAS[table].names), self._in_rocs
        if with_events:
            first, stop = (_by_file(f.held.part_events[f.part + end] for f in files) for end in (0, 1))
            first, last = ("event_index",) * 2 if files[0].has_events else (first, f"{stop} - 1")
            columns += f", {_by_file(f.part for f in files)} AS part, {first} AS first_event, {last} AS last_event"
        if (frames := files[0].frames) is not None:  # the range lets row groups be skipped
            among = f"frame IN (SELECT unnest({numbers(frames.tolist())}))"
            where += f" AND frame BETWEEN {frames[0]} AND {frames[-1]} AND {among}" if len(frames) else " AND false"
        return scan(table, [file.address for file in files], columns, where)

    def _counts(self, table: str, parts: list[KeptPart], columns: str = "* EXCLUDE _path") -> list[str]:
        """The stored rows of these parts. `{first_event}` in the columns is that of each one's part."""
        found = parts[0].held.root.each(lambda part: part.held.addresses(table, part.part), parts) if parts else []
        firsts = _by_file(part.events.start for part, addresses in zip(parts, found, strict=True) for _ in addresses)
        addresses = [address for each in found for address in each]
        return [scan(table, addresses, columns.format(first_event=firsts), self._in_rocs)] if addresses else []

    def _scalers(self, with_copies: bool = False, parts: list[KeptPart] | None = None) -> str:
        parts = list(self._source.parts(with_copies)) if parts is None else parts
        stored = [part for part in parts if "scalers" in part.held.tables]
        columns = "* EXCLUDE _path, part_event + {first_event} AS event_index"
        queries = self._counts("scalers", [part for part in stored if part.is_whole], columns)
        for query in self._counts("scalers", [part for part in stored if not part.is_whole], columns):
            queries.append(_in_stretches(query, "true" if with_copies else "NOT is_copy"))
        if others := [part for part in parts if "scalers" not in part.held.tables]:
            starts = f"FROM ({_part_rows(others)}) SELECT run, file, part, first_event AS part_start"
            queries.append(f"""WITH uncounted AS ({self._hits("hits", others, with_events=True)})
SELECT part, event_index - part_start AS part_event, * EXCLUDE (part, part_start, event_index, run, file),
    event_index, run, file
FROM count_scalers('uncounted', frame_source := 'stored_frames') JOIN ({starts}) USING (run, file, part)""")
        return _union("scalers", queries, "event_index")

    def _served(self, table: str) -> tuple[list[KeptPart], list[KeptPart]]:
        """The parts whose stored counts hold as they are, and the others."""
        served: list[KeptPart] = []
        others: list[KeptPart] = []
        for part in self._source.parts():
            (served if part.is_whole and table in part.held.tables else others).append(part)
        return served, others

    def _spectra(self) -> str:
        served, others = self._served("spectra")
        return _union("spectra", [*self._counts("spectra", served), *["FROM counted_spectra"] * bool(others)])

    def _counted_spectra(self) -> str:
        if not (others := self._served("spectra")[1]):
            return empty("spectra")
        hits = self._hits("hits", others)
        return f"WITH uncounted AS ({hits}) SELECT NULL::BIGINT AS part, * FROM count_spectra('uncounted')"

    def _dcrb_occupancy(self) -> str:
        served, others = self._served("dcrb_occupancy")
        columns = "NULL::BIGINT AS part, roc, stream, port, channel, count(*) AS n_hits, run, file"
        counted = f"SELECT {columns} FROM ({self._hits('dcrb_hits', others)}) GROUP BY ALL"
        return _union("dcrb_occupancy", [*self._counts("dcrb_occupancy", served), *[counted] * bool(others)])

    def _ports(self) -> str:
        stored, parts = f"FROM ({self.stored('ports')}) WHERE {self._in_rocs}", list(self._source.parts())
        whole, cut = [part for part in parts if part.is_whole], [part for part in parts if not part.is_whole]
        if len(whole) == sum(len(manifest.parts) for manifest in self._source.manifests):
            return stored
        queries = [f"FROM ({stored}) SEMI JOIN ({_part_rows(whole)}) USING (run, file, part)"]
        if cut:
            queries.append(f"""WITH all_ports AS ({stored}), cut_parts AS ({_part_rows(cut)}),
cut_scalers AS ({self._scalers(parts=cut)}) FROM recount_ports('all_ports', 'cut_parts', 'cut_scalers')""")
        return _union("ports", queries)


def _counts_of(manifest: Manifest) -> list[int]:
    counts = manifest.counts
    counts["events"] -= counts["left_out_frames"]  # of a skim, whose frames keep their places
    return [counts[name] for name in INPUT_COUNTS.values()]


def _part_rows(parts: list[KeptPart]) -> str:
    columns = {"run": "BIGINT", "file": "VARCHAR", "part": "BIGINT", "first_event": "BIGINT", "last_event": "BIGINT"}
    return constant_rows(columns, [(p.held.run, p.held.name, p.part, p.events.start, p.events.stop - 1) for p in parts])

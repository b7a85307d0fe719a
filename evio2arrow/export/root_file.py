"""Histograms, and the hits of chosen frames, in a ROOT file."""

from collections.abc import Iterator
from pathlib import Path

from evio2arrow.analysis.stats import Summary
from evio2arrow.arrays import to_numpy
from evio2arrow.engine.connection import Engine
from evio2arrow.engine.text import literal, numbers
from evio2arrow.errors import NotInDataError, UsageError, needs_extra
from evio2arrow.export.histograms import NAMES, chosen_histogram
from evio2arrow.export.stream_stats import StreamStats
from evio2arrow.schema import FADC250, N_CHANNELS
from evio2arrow.source.selection import FrameList, parse_range, words_of
from evio2arrow.source.source import Source
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.location import PathLike
from evio2arrow.store.outputs import refuse_output, replacing

with needs_extra("hep"):
    import uproot

LEVELS = ("run", "roc", "port", "channel")
BASKET_ROWS = 1 << 18


def export_root(summary: Summary, path: PathLike, per: str = "roc", frames: FrameList | None = None) -> tuple[int, int]:
    """Says how many histograms and hits were written."""
    if Path(path).suffix.lower() != ".root":
        raise UsageError(f"{path}: the name must end in .root.")
    if per not in LEVELS:
        raise UsageError(f"Histograms are per {', '.join(LEVELS)}; not per {per!r}.")
    refuse_output(path)
    source, tick_ns = summary.source, summary.tick_ns
    chosen = None if frames is None else _frame_filter(source, frames)
    stats = StreamStats(summary, with_histograms=True)
    histograms = dict(_histograms(stats, LEVELS.index(per)))
    # uproot would take a path's colon for the start of a name inside the file.
    with replacing(path) as draft, draft.open("w+b") as stream, uproot.recreate(stream) as file:
        file.update(histograms)
        return len(histograms), 0 if chosen is None else _write_hits(file, source.engine, chosen, tick_ns)


def _histograms(stats: StreamStats, depth: int) -> Iterator[tuple[str, object]]:
    boards = [
        (row["roc"], row["port"])
        for row in stats.summary["per_port"].to_pylist()
        if row["module_id"] == FADC250 and row["n_banks"]
    ]
    channels = [(*board, channel) for board in boards for channel in range(N_CHANNELS)]
    for address in sorted({(), *(channel[:length] for channel in channels for length in range(depth + 1))}):
        folder = "".join(f"{level}{value}/" for level, value in zip(LEVELS[1:], address, strict=False))
        for name in NAMES:
            if not (name == "hits_per_frame" and address) and not (name == "occupancy" and (address[2:] or not boards)):
                yield folder + name, chosen_histogram(stats, name, list(address))


def _frame_filter(source: Source, frames: FrameList) -> str:
    """A condition on `frame`. Each number must be a frame of the run, and each range hold one."""
    words = words_of(frames) or [""]
    ranges = list(map(parse_range, words))
    held = to_numpy(source.engine.table("SELECT DISTINCT frame FROM frames ORDER BY frame")["frame"])
    found = [held[slice(*held.searchsorted([low, high + 1]))] for low, high in ranges]
    if lacking := [word for word, among in zip(words, found, strict=True) if not len(among)]:
        extent = f"Its frames lie from {held[0]} to {held[-1]}." if len(held) else "It has none."
        raise NotInDataError(f"{source.name} has no frame {list_briefly(lacking)}. {extent}")
    chosen = sorted({number for among in found for number in among.tolist()})
    return f"frame BETWEEN {chosen[0]} AND {chosen[-1]} AND frame IN (SELECT unnest({numbers(chosen)}))"


def _write_hits(file: "uproot.WritableDirectory", engine: Engine, chosen: str, tick_ns: float) -> int:
    """A TTree, which every ROOT reads; uproot's default is an RNTuple."""
    query = f"""
        SELECT run, frame, timestamp, roc, stream, port, coalesce(slot(port), -1) AS slot, channel, t_ns, charge,
            absolute_ns(timestamp, t_ns, tick_ns := {literal(tick_ns)}) AS time_ns
        FROM hits WHERE {chosen}"""
    columns = engine.table(f"{query} LIMIT 0")
    tree = file.mktree("hits", {name: to_numpy(columns[name]).dtype for name in columns.column_names}, "fADC250 hits")
    for batch in engine.batches(query, BASKET_ROWS):
        tree.extend({name: to_numpy(batch[name]) for name in batch.column_names})
    return int(tree.num_entries)

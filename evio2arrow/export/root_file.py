"""Histograms, and the hits of chosen frames, in a ROOT file."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evio2arrow.analysis.choice import WHOLE_RUN, Choice
from evio2arrow.analysis.spectra import Spectra
from evio2arrow.analysis.stats import Summary
from evio2arrow.arrays import to_numpy
from evio2arrow.engine.connection import Engine
from evio2arrow.engine.text import constant_rows, literal
from evio2arrow.errors import NotInDataError, UsageError, needs_extra
from evio2arrow.export.histograms import TITLES, chosen_histogram
from evio2arrow.export.stream_stats import StreamStats
from evio2arrow.schema import FADC250, N_CHANNELS
from evio2arrow.source.selection import FrameList, parse_range, words_of
from evio2arrow.source.source import Source
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.location import PathLike
from evio2arrow.store.outputs import refuse_output, replacing

with needs_extra("hep"):
    import uproot

if TYPE_CHECKING:
    import hist

LEVELS = ("run", "roc", "port", "channel")
BASKET_ROWS = 1 << 18
HISTOGRAMS_AT_ONCE = 256  # uproot rewrites its folders for each lot


def export_root(
    summary: Summary,
    path: PathLike,
    per: str = "roc",
    frames: FrameList | None = None,
    charge_bin_width: int | None = None,
    time_bin_width: int | None = None,
) -> tuple[int, int]:
    """Says how many histograms and hits were written."""
    if Path(path).suffix.lower() != ".root":
        raise UsageError(f"{path}: the name must end in .root.")
    if per not in LEVELS:
        raise UsageError(f"Histograms are per {', '.join(LEVELS)}; not per {per!r}.")
    refuse_output(path)
    chosen = None if frames is None else _only_frames(summary.source, frames)
    depth, widths = LEVELS.index(per), {"charge": charge_bin_width, "time": time_bin_width}
    spectra = {kind: Spectra(summary.source.engine, kind, width, depth=depth) for kind, width in widths.items()}
    stats, contents = StreamStats(summary), list(_contents(summary, depth))
    # uproot would take a path's colon for the start of a name inside the file.
    with replacing(path) as draft, draft.open("w+b") as stream, uproot.recreate(stream) as file:
        for start in range(0, len(contents), HISTOGRAMS_AT_ONCE):
            lot = contents[start : start + HISTOGRAMS_AT_ONCE]
            file.update({_path(*each): _for_root(chosen_histogram(stats, spectra, *each)) for each in lot})
        return len(contents), 0 if chosen is None else _write_hits(file, chosen.engine, summary.tick_ns)


def _contents(summary: Summary, depth: int) -> Iterator[tuple[str, Choice]]:
    ports = summary["per_port"].to_pylist()
    boards = [(row["roc"], row["port"]) for row in ports if row["module_id"] == FADC250 and row["n_banks"]]
    channels = [(*board, channel) for board in boards for channel in range(N_CHANNELS)]
    for address in sorted({(), *(channel[:length] for channel in channels for length in range(depth + 1))}):
        choice = Choice(*address)
        has = {"hits_per_frame": choice == WHOLE_RUN, "occupancy": boards and choice.channel is None}
        yield from ((name, choice) for name in TITLES if has.get(name, True))


def _path(name: str, choice: Choice) -> str:
    return "".join(f"{level}{value}/" for level, value in choice.parts.items()) + name


def _for_root(histogram: "hist.Hist[Any]") -> object:
    """ROOT keeps the values' label on the next free axis, which uproot leaves blank."""
    converted = uproot.to_writable(histogram)
    for axis in ("fYaxis", "fZaxis")[histogram.ndim - 1 : histogram.ndim]:
        converted.member(axis).bases[0].members["fTitle"] = histogram.label
    return converted


def _only_frames(source: Source, frames: FrameList) -> Source:
    """Each number must be a frame of the run, and each range hold one."""
    words = words_of(frames) or [""]
    columns = {"word": "VARCHAR", "low": "BIGINT", "high": "BIGINT"}
    wanted = constant_rows(columns, [(word, *parse_range(word)) for word in words])
    query = f"SELECT word FROM ({wanted}) ANTI JOIN frames ON frame BETWEEN low AND high ORDER BY low"
    if lacking := [word for (word,) in source.engine.rows(query)]:
        first, last = source.engine.rows("SELECT min(frame), max(frame) FROM frames")[0]
        extent = "It has none." if first is None else f"Its frames lie from {first} to {last}."
        raise NotInDataError(f"{source.name} has no frame {list_briefly(lacking)}. {extent}")
    return source.of(source.inputs, source.selection.narrowed(",".join(words), None, None))


def _write_hits(file: "uproot.WritableDirectory", engine: Engine, tick_ns: float) -> int:
    """A TTree, which every ROOT reads; uproot's default is an RNTuple."""
    query = f"""
        SELECT run, frame, timestamp, roc, stream, port, coalesce(slot(port), -1) AS slot, channel, t_ns, charge,
            absolute_ns(timestamp, t_ns, tick_ns := {literal(tick_ns)}) AS time_ns
        FROM hits"""
    columns = engine.table(f"{query} LIMIT 0")
    tree = file.mktree("hits", {name: to_numpy(columns[name]).dtype for name in columns.column_names}, "fADC250 hits")
    for batch in engine.batches(query, BASKET_ROWS):
        tree.extend({name: to_numpy(batch[name]) for name in batch.column_names})
    return int(tree.num_entries)

"""Writing the files, at once or over time."""

import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from evio2arrow.errors import UsageError
from evio2arrow.parallel.workers import map_in_order
from evio2arrow.simulate.capture import Capture
from evio2arrow.simulate.layouts import BareBanks, BuilderFile, Layout, Piece, Stripes
from evio2arrow.simulate.scenario import FRAME_NS, Scenario
from evio2arrow.simulate.windows import Windows
from evio2arrow.store.location import PathLike, describe

THREADS = 4
APPEND_EVERY_S = 0.1
LAYOUTS: dict[str, type[Layout]] = {
    "stripes": Stripes,
    "capture": Capture,
    "bare_banks": BareBanks,
    "split_frames": BuilderFile,
    "builder_counter": BuilderFile,
    "offset_counters": BuilderFile,
    "live_files": Windows,
}


class Speed(NamedTuple):
    """Two limits, both per second of the wall clock."""

    data_s: float = 1
    n_bytes: float = 20e6


def layout_of(scenario: Scenario) -> Layout:
    return LAYOUTS[scenario.layout](scenario)


def write_run(
    folder: PathLike, scenario: Scenario, stripes: list[int] | None = None, *, speed: Speed | None = None
) -> list[Path]:
    """Writes the run's files, or those of some stripes. It never replaces a file: that might be real data.

    With a speed it writes the same bytes over time. Returns the files that hold data.
    """
    folder, layout = Path(folder), layout_of(scenario)
    names, chunks = layout.names(), layout.chunks()
    unwanted: set[str] = set()
    if stripes is not None:
        chunks = [chunk for chunk in chunks if chunk.start % chunk.step in stripes]
        wanted = [names[stripe] for stripe in stripes]
        names, unwanted = wanted, set(names) - set(wanted)
    with writing_in(folder):
        if taken := [path for name in names for path in (folder / name, folder / f"{name}.tmp") if path.exists()]:
            raise UsageError(f"{taken[0]} exists. Nothing was changed. Simulate into another folder.")
        with ThreadPoolExecutor(THREADS) as pool:
            encoded = chain.from_iterable(map_in_order(pool, layout.encode, chunks, THREADS))
            _write(folder, (piece for piece in layout.pieces(encoded) if piece.name not in unwanted), speed)
    return [folder / name for name in names if (folder / name).exists()]  # an empty window gives no file


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UsageError(f"{folder} cannot be written: {describe(error)}.") from None


def _write(folder: Path, pieces: Iterable[Piece], speed: Speed | None) -> None:
    if speed is None:
        for piece in pieces:
            _append(folder, piece)
        return
    due, n_frames = time.monotonic(), 0
    for until, group in groupby(pieces, lambda piece: piece.until):
        step = list(group)
        data_s, n_bytes = (until - n_frames) * FRAME_NS / 1e9, sum(len(piece.data) for piece in step)
        seconds = max(data_s / speed.data_s, n_bytes / speed.n_bytes)
        _trickle(folder, step, due, seconds)
        due, n_frames = due + seconds, until


def _trickle(folder: Path, pieces: list[Piece], start: float, seconds: float) -> None:
    """Appends in parts that heed no record's end. After Ctrl-C the rest follows at once, so that records are whole."""
    n_parts = max(math.ceil(seconds / APPEND_EVERY_S), 1)
    growing = {piece.name: piece for piece in reversed(pieces) if not piece.name.endswith((".idx", ".txt"))}
    sizes = {name: _size(folder / name) for name in growing}

    def append_until(piece: Piece, stop: int | None) -> None:
        n_written = _size(folder / piece.name) - sizes[piece.name] if growing.get(piece.name) is piece else 0
        _append(
            folder, piece._replace(data=piece.data[n_written:stop], new_name=piece.new_name if stop is None else None)
        )

    try:
        for part in range(1, n_parts + 1):
            time.sleep(max(start + seconds * part / n_parts - time.monotonic(), 0))
            for piece in growing.values():
                append_until(piece, len(piece.data) * part // n_parts)
    finally:
        for piece in pieces:
            append_until(piece, None)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _append(folder: Path, piece: Piece) -> None:
    with (folder / piece.name).open("ab") as file:
        file.write(piece.data)
    if piece.new_name:
        (folder / piece.name).rename(folder / piece.new_name)

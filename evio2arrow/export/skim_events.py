"""The frames that the events of `coincidences -o` touch."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from evio2arrow.arrays import Array, to_numpy
from evio2arrow.engine.connection import Engine
from evio2arrow.engine.text import file_pattern, literal
from evio2arrow.errors import InputError, QueryError, needs_extra, warn
from evio2arrow.source.chosen import Trigger
from evio2arrow.store.location import PathLike

ANY = -1  # run or epoch, where the file does not say
MAX_EVENT_FRAMES = 1000  # ends that are further apart have a wrap or an odd frame number between them
COLUMNS = ("run", "epoch", "frame", "last_frame")
READERS = {".parquet": "read_parquet", ".csv": "read_csv", ".json": "read_json", ".jsonl": "read_json"}


class EventFrames:
    def __init__(self, path: PathLike) -> None:
        self.path, engine = Path(path), Engine(threads=1, is_lean=True)
        if not self.path.is_file():
            raise InputError(f"{path} is not a file. --events takes the one that `evio2arrow coincidences -o` wrote.")
        try:
            spans = engine.table(self._spans(engine, self._rows(engine)))
        except QueryError as error:
            raise InputError(f"{path} cannot be read as events: {str(error).splitlines()[0]}") from None
        if any(column.null_count for column in spans.columns):
            raise InputError(f"{path} has an event with no value in one of: {', '.join(COLUMNS)}.")
        self._run, self._epoch, self._low, self._high = map(to_numpy, spans.columns)

    def of_run(self, run: int) -> Trigger:
        return partial(self._touches, run, {})

    def _touches(self, run: int, known: dict[int, list[Array]], epoch: int, frames: Array) -> Array:
        if epoch not in known:
            own = np.isin(self._run, [run, ANY]) & np.isin(self._epoch, [epoch, ANY])
            known[epoch] = [np.sort(ends[own]) for ends in (self._low, self._high)]
        lows, highs = known[epoch]
        is_touched: Array = lows.searchsorted(frames, "right") > highs.searchsorted(frames)
        return is_touched

    def _rows(self, engine: Engine) -> str:
        if (suffix := self.path.suffix.lower()) == ".root":
            engine.register("tree", self._tree())
            return "FROM tree"
        if suffix not in READERS:
            raise InputError(f"{self.path}: the name of a file of events ends in {', '.join(READERS)} or .root.")
        return f"FROM {READERS[suffix]}({literal(file_pattern(str(self.path.absolute())))}, hive_partitioning = false)"

    def _tree(self) -> pa.Table:
        with needs_extra("hep"):
            import uproot
        try:
            with self.path.open("rb") as stream, uproot.open(stream) as file:
                return pa.table(file["events"].arrays(filter_name=list(COLUMNS), library="np"))
        except (KeyError, ValueError, OSError, uproot.DeserializationError):
            raise InputError(f"{self.path} is not a ROOT file with the tree `events`.") from None

    def _spans(self, engine: Engine, rows: str) -> str:
        names = engine.sql(rows).columns
        if "frame" not in names:
            raise InputError(f"{self.path} has no events, or no column `frame`.")
        if "duration_ns" in names and "last_frame" not in names:
            warn(f"{self.path} has no column `last_frame`, so only the frame in which an event begins is kept.")
        given = {"run": ANY, "epoch": ANY, "last_frame": "frame"} | {name: name for name in names}
        return f"""WITH ends AS MATERIALIZED (
            SELECT DISTINCT {", ".join(f"({given[name]})::BIGINT AS {name}" for name in COLUMNS)} {rows}
        )
        SELECT run, epoch, least(frame, last_frame), greatest(frame, last_frame) FROM ends
        WHERE abs(last_frame - frame) BETWEEN 2 AND {MAX_EVENT_FRAMES}
        UNION SELECT run, epoch, frame, frame FROM ends
        UNION SELECT run, epoch, last_frame, last_frame FROM ends"""

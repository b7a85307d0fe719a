"""Files that a query needs and a dataset does not hold. They are laid out as in a dataset, and last for the process."""

import atexit
import shutil
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pyarrow as pa

from evio2arrow.store import layout, parquet


@cache
def _home() -> str:
    atexit.register(shutil.rmtree, home := tempfile.mkdtemp(prefix="evio2arrow-"), ignore_errors=True)
    return home


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_home()))


def part_path(folder: Path, table: str, run: int, name: str, part: int) -> Path:
    path = folder / layout.partition(table, run, name) / f"part-{part:05d}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write(path: Path, schema: pa.Schema, rows: Iterable[pa.RecordBatch | pa.Table]) -> None:
    with parquet.writing(path, schema) as writer:
        for batch in rows:
            writer.write(batch)

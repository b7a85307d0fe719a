"""Names of tables and columns, from the keys and dimensions that a dump declares.

A table's name is a folder in the dataset, and a view in DuckDB, which ignores case.
"""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from evio2arrow import schema
from evio2arrow.decode.dumps import metadata

MAX_LENGTH = 64
_PARTITIONS = {"run", "file"}
_WORK_FILES = {"lock", "draft"}  # stand beside the tables while an input is converted
_VIEWS = {"inputs", "frame_stretches", "run_timelines", "file_timelines", "frame_gaps", "sequence_checks"}
_VIEWS |= {"board_bins", "hits_once", "counted_spectra", "stored_frames", "no_hits", "no_scalers", "no_spectra"}
_OUR_TABLES = {
    *schema.TABLES,
    *schema.COUNT_TABLES,
    *schema.DCRB_TABLES,
    metadata.TABLE,
    *_VIEWS,
    *_PARTITIONS,
    *_WORK_FILES,
}
_OUR_COLUMNS = {"frame", "value", "real", "imag", *_PARTITIONS}


class Layout(NamedTuple):
    """Arrays with the same layout share a table, whatever their shapes."""

    key: str
    dims: tuple[str, ...]  # once unpacked
    values: str  # int64, uint64, float64 or complex128


def name_tables(layouts: Iterable[Layout]) -> dict[Layout, str]:
    """For the arrays of the first dump in a series."""
    tables: dict[Layout, str] = {}
    for layout in sorted(layouts):
        name = _plain_table(layout)
        tables[layout] = marked_table(layout) if name in tables.values() else name
    return tables


def marked_table(layout: Layout) -> str:
    """A name that follows from the layout alone, so parts agree on it without knowing of each other."""
    return f"{_plain_table(layout)}_{zlib.crc32(ascii(layout).encode()):08x}"


def _plain_table(layout: Layout) -> str:
    return _safe(layout.key, _OUR_TABLES, "array_").lower()


def name_columns(dims: Iterable[str]) -> list[str]:
    columns: list[str] = []
    for axis, dim in enumerate(dims):
        name = _safe(dim, _OUR_COLUMNS, "dim_")
        while name.lower() in map(str.lower, columns):
            name = f"{name}_{axis}"
        columns.append(name)
    return columns


def _safe(text: str, taken: set[str], prefix: str) -> str:
    name = re.sub(r"\W", "_", text[:MAX_LENGTH], flags=re.ASCII)
    return name if name[:1].isalpha() and name.lower() not in taken else prefix + name

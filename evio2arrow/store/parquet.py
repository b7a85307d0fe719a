"""How tables are encoded. The writer is half of a conversion's time, so each setting is measured.

Columns with long runs are PLAIN, which zstd shrinks in a third of the time that a dictionary takes. Those that
vary take few values, so they get a dictionary. BYTE_STREAM_SPLIT would be faster still, but DuckDB 1.4 and
pyarrow 15 cannot read it for integers. Pages carry no checksum, which readers ignore by default: the manifest
has a digest of each whole file.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from evio2arrow.arrays import run_starts, to_numpy
from evio2arrow.schema import CHANNEL_COUNTS

# Delta encoding would save a twentieth of the time on `channel`, and take a hit past 3.9 bytes.
DICTIONARY_COLUMNS = ["channel", "t_ns", "charge", *CHANNEL_COUNTS, "non_fadc_words", "name", "severity", "message"]
DICTIONARY_COLUMNS += ["charge_hist.list.element", "time_hist.list.element"]
PAGE_ROWS = 1 << 17  # smaller pages cost time and gain nothing

SETTINGS: dict[str, Any] = {
    "compression": "zstd",
    "compression_level": 1,  # level 7 gains under 1% on hits
    "use_dictionary": DICTIONARY_COLUMNS,
    "write_statistics": ["frame", "roc"],  # they cost time, and only these let a reader skip row groups
    "data_page_version": "1.0",  # version 2 leaves the structure of lists uncompressed
    "write_batch_size": PAGE_ROWS,
    "max_rows_per_page": PAGE_ROWS,
}

# With fewer rows to a frame, no column has long runs.
MIN_FRAME_ROWS = 24
SPARSE = {
    "compression_level": 3,  # an eighth less for `scalers`, at no cost; level 7 gains little more
    "use_dictionary": [*DICTIONARY_COLUMNS, "stream", "port"],
    "column_encoding": dict.fromkeys(["frame", "part_event", "event_index", "byte_offset"], "DELTA_BINARY_PACKED"),
}


@contextmanager
def writing(
    target: Path | pa.BufferOutputStream, schema: pa.Schema, first: pa.RecordBatch | pa.Table | None = None
) -> Iterator[pq.ParquetWriter]:
    """Each batch that the writer is given becomes a row group. The encodings suit the `first`."""
    settings = SETTINGS | (SPARSE if first is not None and _is_sparse(first) else {})
    del first  # so that the next batch can have its memory
    opened = pa.OSFile(os.fsencode(target), "wb") if isinstance(target, Path) else nullcontext(target)
    with opened as file, pq.ParquetWriter(file, schema, **settings) as writer:
        yield writer


def _is_sparse(rows: pa.RecordBatch | pa.Table) -> bool:
    if "frame" not in rows.schema.names or rows.schema.field("frame").nullable:
        return False
    frames = to_numpy(rows["frame"].slice(0, PAGE_ROWS))
    return len(frames) < MIN_FRAME_ROWS * len(run_starts(frames))


def in_memory(data: memoryview) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(pa.py_buffer(data)))


def decode(data: memoryview) -> pa.Table:
    return in_memory(data).read(use_threads=False)

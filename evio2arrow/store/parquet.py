"""How tables are encoded. The writer is most of a conversion's time, so each setting is measured.

Columns that repeat are PLAIN, which zstd shrinks faster than a dictionary could. Those that vary
take few values, so they get a dictionary. BYTE_STREAM_SPLIT would be faster still, but DuckDB 1.4
and pyarrow 15 cannot read it for integers. Pages carry no checksum, which readers ignore by
default: the manifest has a digest of each whole file.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

DICTIONARY_COLUMNS = ["channel", "t_ns", "charge", "name", "severity", "message"]
# Statistics cost time, and only these let a reader skip row groups.
PRUNING_COLUMNS = ["frame", "roc"]

SETTINGS: dict[str, Any] = {
    "compression": "zstd",
    "compression_level": 1,
    "use_dictionary": DICTIONARY_COLUMNS,
    "write_statistics": PRUNING_COLUMNS,
    "write_batch_size": 1 << 17,
    "max_rows_per_page": 1 << 17,
}


@contextmanager
def writing(path: Path, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    """Each batch that the writer is given becomes a row group."""
    with pa.OSFile(os.fsencode(path), "wb") as file, pq.ParquetWriter(file, schema, **SETTINGS) as writer:
        yield writer


def decode(data: memoryview) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(pa.py_buffer(data))).read(use_threads=False)

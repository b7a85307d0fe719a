"""The hits of one part of an input, from a dataset or from the input itself."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq

from evio2arrow.errors import DatasetError
from evio2arrow.pipeline.part import Input, new_receipt, read_hits
from evio2arrow.store.catalog import Catalog
from evio2arrow.store.manifest import Manifest, new_digest

BATCH_ROWS = 1 << 16


def stored_hits(catalog: Catalog, manifest: Manifest, index: int, numbers: range) -> Iterator[pa.RecordBatch]:
    """Passes over the row groups that have none of these frame numbers."""
    for file in (file for file in manifest.parts[index].files if file.table == "hits"):
        data = (place := catalog.folder(manifest, "hits") / file.name).read()
        if new_digest(data).hexdigest() != file.digest:
            raise DatasetError(f"{place} has changed since it was written. Convert its input with --overwrite.")
        reader = pq.ParquetFile(pa.BufferReader(pa.py_buffer(data)))
        column = reader.schema_arrow.get_field_index("frame")
        for group in range(reader.num_row_groups):
            held = reader.metadata.row_group(group).column(column).statistics
            if held.max >= numbers.start and held.min < numbers.stop:
                yield from reader.iter_batches(BATCH_ROWS, [group], use_threads=False)


def raw_hits(inputs: list[Input], manifest: Manifest, index: int, numbers: range) -> Iterator[pa.RecordBatch]:
    """Reads the part as the pass that gave the manifest did."""
    source = next(source for source in inputs if source.name == manifest.name)
    part = replace(source.plan(frozenset(["hits"]))[index], start=manifest.parts[index - 1].stop if index else None)
    yield from read_hits(part, new_receipt(part))

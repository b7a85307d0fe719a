"""Whatever encodings the rows get, other programs read the same values."""

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evio2arrow import schema
from evio2arrow.store import parquet


@pytest.mark.parametrize(("frame_rows", "encoding"), [(1, "DELTA_BINARY_PACKED"), (50, "PLAIN")])
def test_wild_frame_numbers_survive_either_encoding(tmp_path, frame_rows, encoding):
    frames = [frame for frame in [0, 2**32 - 1, 5, -(2**63), 2**63 - 1] * 60 for _ in range(frame_rows)]
    rows = pa.table(dict.fromkeys(schema.HITS.names, range(len(frames))) | {"frame": frames}, schema.HITS)
    path = tmp_path / "hits.parquet"
    with parquet.writing(path, rows.schema, rows) as writer:
        writer.write(rows)
    assert encoding in pq.read_metadata(path).row_group(0).column(0).encodings
    assert pq.read_table(path).equals(rows)
    assert pl.read_parquet(path)["frame"].to_list() == frames
    assert [frame for frame, *_ in duckdb.read_parquet(str(path)).fetchall()] == frames

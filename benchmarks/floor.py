"""The Parquet writer alone: prints the seconds that it takes to encode a dataset's hits from ready columns.

python floor.py DATASET WORKERS
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from evio2arrow.store.parquet import SETTINGS


def encode(path):
    file, seconds = pq.ParquetFile(path), 0
    with pq.ParquetWriter(pa.MockOutputStream(), file.schema_arrow, **SETTINGS) as writer:
        for index in range(file.num_row_groups):
            rows = file.read_row_group(index, use_threads=False)
            started = time.perf_counter()
            writer.write(rows, row_group_size=rows.num_rows)
            seconds += time.perf_counter() - started
    return seconds


with ThreadPoolExecutor(workers := int(sys.argv[2])) as pool:
    print(sum(pool.map(encode, Path(sys.argv[1], "hits").rglob("*.parquet"))) / workers)

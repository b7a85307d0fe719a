"""The converter that a pyevio user would write: its decoder, pyarrow's default writer with zstd, a process per core.

python convert.py FILE_OR_FOLDER OUTPUT_FOLDER WORKERS
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyevio import EvioFile
from pyevio.decoders import fadc250_stream

RECORDS_PER_BATCH = 8
TASKS_PER_WORKER = 4


def decode(file, indices):
    records = [file.get_record(index) for index in indices]
    events = [
        fadc250_stream.event_words(record.buffer, offset, length, file.header.endian)
        for record in records
        for offset, length in record.get_event_offsets()
    ]
    hits = fadc250_stream.decode_frames(events)
    columns = {"frame": hits.frame, "timestamp": np.repeat(hits.frames["timestamp"], hits.frames["n_hits"])}
    return pa.table(
        columns | {name: getattr(hits, name) for name in ("roc", "stream", "port", "channel", "t_ns", "charge")}
    )


def convert(path, share, n_shares, output):
    with EvioFile(str(path)) as file:
        indices = range(file.record_count * share // n_shares, file.record_count * (share + 1) // n_shares)
        with pq.ParquetWriter(
            output / f"{path.name}-{share}.parquet", decode(file, []).schema, compression="zstd"
        ) as writer:
            for start in range(0, len(indices), RECORDS_PER_BATCH):
                writer.write_table(decode(file, indices[start : start + RECORDS_PER_BATCH]))


if __name__ == "__main__":
    source, output, workers = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    paths = sorted(source.iterdir()) if source.is_dir() else [source]
    n_shares = max(1, TASKS_PER_WORKER * workers // len(paths))
    output.mkdir()
    with ProcessPoolExecutor(workers) as pool:
        for future in [
            pool.submit(convert, path, share, n_shares, output) for path in paths for share in range(n_shares)
        ]:
            future.result()

"""Write each frame of a dataset as a dump, in a plain loop over asdf or zarr, with kotekan's compression.

python dump.py DATASET asdf|zarr FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

FIELDS = ["roc", "stream", "port", "channel", "t_ns", "charge"]
COMMON = {"name": "hits", "type": "int32", "chord_metadata_version": [1, 0], "field_names": FIELDS}


def write_asdf(path, counter, hits, metadata):
    import asdf

    group = metadata | {"hits": hits, "dim_names": ["hit", "field"]}
    asdf.AsdfFile({f"{counter:08d}": group}).write_to(
        path, all_array_compression="zlib", compression_kwargs={"level": 9}
    )


def write_zarr(path, counter, hits, metadata):
    import zarr

    zarr.create_group(path, attributes=metadata).create_array(
        "hits",
        data=hits,
        chunks=(max(len(hits), 1), len(FIELDS)),
        compressors=zarr.codecs.BloscCodec(cname="zstd", clevel=9, shuffle="bitshuffle"),
        dimension_names=["hit", "field"],
    )


def main(dataset, format, folder):
    write = {"asdf": write_asdf, "zarr": write_zarr}[format]
    frames = pl.scan_parquet(f"{dataset}/frames/").select("frame", "timestamp").sort("frame").collect()
    table = pl.scan_parquet(f"{dataset}/hits/").select("frame", pl.col(FIELDS).cast(pl.Int32))
    table = table.sort("frame", maintain_order=True).collect()
    numbers, hits = table["frame"].to_numpy(), table.select(FIELDS).to_numpy(order="c")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for counter, (frame, timestamp) in enumerate(frames.iter_rows()):
        start, stop = np.searchsorted(numbers, [frame, frame + 1])
        metadata = COMMON | {"frame": frame, "timestamp": timestamp}
        # A copy, as asdf would write the whole array behind a view.
        write(f"{folder}/frames.{counter:08d}.{format}", counter, hits[start:stop].copy(), metadata)
    print(f"{len(hits)} hits in {len(frames)} frames")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Read the array and the metadata of each dump in a folder, in a plain loop over asdf or zarr. Writes nothing.

python read_dumps.py FOLDER asdf|zarr
"""

import sys
from pathlib import Path

import numpy as np


def read_asdf(path):
    import asdf

    with asdf.open(path) as file:
        group = next(value for key, value in file.tree.items() if str(key).isdecimal())
        return np.array(group["hits"]), group["frame"]


def read_zarr(path):
    import zarr

    group = zarr.open_group(path, mode="r")
    return group["hits"][:], group.attrs["frame"]


def main(folder, format):
    read = {"asdf": read_asdf, "zarr": read_zarr}[format]
    frames = [read(path) for path in sorted(Path(folder).glob(f"*.{format}"))]
    print(f"{sum(len(hits) for hits, _ in frames)} hits in {len(frames)} frames")


if __name__ == "__main__":
    main(*sys.argv[1:])

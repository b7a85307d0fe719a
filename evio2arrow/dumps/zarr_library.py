"""Chunks that are more than compressed bytes: zarr-python decodes shards, transposes and checksums.

It gets one file's bytes and no path, so it opens nothing. Its own decompressors have no limit, so it gets ours.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evio2arrow.dumps.compression import decompress
from evio2arrow.dumps.packed import Array
from evio2arrow.dumps.zarr_layout import COMPRESSORS, SHARDING, Layout
from evio2arrow.errors import InputError, needs_extra

with needs_extra("dumps"):
    import zarr
    from zarr.abc.codec import BytesBytesCodec
    from zarr.buffer import cpu
    from zarr.dtype import parse_dtype
    from zarr.storage import MemoryStore, StorePath

OMITTED = 2**64 - 1  # a chunk's offset in the index of a shard


def decode_chunk(stored: bytes, layout: Layout, fill: Array) -> Array:
    """As an array of its own, with that one chunk."""
    if layout.library_codecs[0]["name"] == SHARDING:
        _check_length(stored, layout.library_codecs[0]["configuration"], layout.n_chunks_per_file)
    document: dict[str, Any] = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": layout.chunks,
        "data_type": layout.dtype.name,
        "fill_value": parse_dtype(layout.dtype, zarr_format=3).to_json_scalar(fill[()], zarr_format=3),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": layout.chunks}},
        "chunk_key_encoding": {"name": "default"},
        "codecs": _limited(layout.library_codecs),
    }
    store = MemoryStore({"c" + "/0" * len(layout.chunks): cpu.Buffer.from_bytes(stored)}, read_only=True)
    try:
        return np.asarray(zarr.Array.from_dict(StorePath(store), document)[...])
    except (InputError, MemoryError):
        raise
    except Exception as error:  # it has no error class for bad data or settings
        raise InputError(f"zarr-python cannot decode it ({error})") from error


def _check_length(shard: bytes, settings: dict[str, Any], n_chunks: int) -> None:
    """zarr-python takes a chunk that lies past the end of a cut shard for one that was omitted."""
    n_index = 16 * n_chunks + 4 * (len(settings["index_codecs"]) - 1)  # offsets and lengths, then any CRC32C
    start = 0 if settings.get("index_location") == "start" else len(shard) - n_index
    if len(shard) >= n_index:
        places = np.frombuffer(shard, "<u8", 2 * n_chunks, start).reshape(-1, 2).tolist()
        if all(offset == OMITTED or offset + length <= len(shard) for offset, length in places):
            return
    raise InputError("the shard is cut short, or its index is damaged")


def _limited(codecs: list[Any]) -> list[Any]:
    def replaced(codec: dict[str, Any]) -> Any:
        if codec["name"] == SHARDING:
            settings = codec["configuration"]
            return codec | {"configuration": settings | {"codecs": _limited(settings["codecs"])}}
        return _Decompressor(codec["name"]) if codec["name"] in COMPRESSORS else codec

    return list(map(replaced, codecs))


@dataclass(frozen=True)
class _Decompressor(BytesBytesCodec):
    name: str
    is_fixed_size = False

    async def _decode_single(self, stored: Any, chunk: Any) -> Any:
        n_bytes = math.prod(chunk.shape) * chunk.dtype.to_native_dtype().itemsize
        return cpu.Buffer.from_bytes(decompress(self.name, stored.to_bytes(), n_bytes))

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: Any) -> int:
        raise NotImplementedError  # as for any compressor

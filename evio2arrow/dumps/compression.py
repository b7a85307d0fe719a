"""The codecs of ASDF blocks and Zarr chunks. None decodes to more than the file declares, whatever its data says."""

import bz2
import zlib
from collections.abc import Callable
from typing import Any

from evio2arrow.errors import InputError

Bytes = bytes | memoryview


def decompress(codec: str, stored: Bytes, n_bytes: int) -> Bytes:
    try:
        data = _DECODERS[codec](stored, n_bytes)
    except (zlib.error, OSError, ValueError) as error:
        raise InputError(f"compression is {codec}, but the data is damaged ({error})") from error
    if len(data) != n_bytes:
        raise InputError(f"the data does not decode to the {n_bytes:,} bytes declared")
    return data


def _raw(stored: Bytes, n_bytes: int) -> Bytes:
    if len(stored) != n_bytes:
        raise InputError(f"has {len(stored):,} bytes, where {n_bytes:,} are expected")
    return stored


def _stream(decoder: Any, stored: Bytes, n_bytes: int) -> bytes:
    data: bytes = decoder.decompress(stored, n_bytes + 1)  # grows with the real data, up to this
    if len(data) <= n_bytes and not decoder.eof:
        raise ValueError("cut short")
    return data


def _blosc(stored: Bytes, n_bytes: int) -> bytes:
    from evio2arrow.dumps import blosc  # most ASDF files are read without importing numcodecs

    return blosc.decompress(stored, n_bytes)


def _zstd(stored: Bytes, n_bytes: int) -> memoryview:
    import pyarrow as pa  # unlike numcodecs, it insists on the size

    return memoryview(pa.decompress(stored, n_bytes, "zstd"))


def _asdf_lz4(stored: Bytes, n_bytes: int) -> bytes:
    """Pieces, each led by its stored size, big-endian, and its decoded size, little-endian."""
    import lz4.block

    pieces, rest = [], memoryview(stored)
    while rest:
        end, n_decoded = 4 + int.from_bytes(rest[:4], "big"), int.from_bytes(rest[4:8], "little")
        if (n_bytes := n_bytes - n_decoded) < 0:
            raise ValueError("longer than declared")
        try:
            pieces.append(lz4.block.decompress(rest[4:end]))
        except lz4.block.LZ4BlockError as error:
            raise ValueError(error) from error
        rest = rest[end:]
    return b"".join(pieces)


_DECODERS: dict[str, Callable[[Bytes, int], Bytes]] = {
    "none": _raw,
    "zlib": lambda stored, n_bytes: _stream(zlib.decompressobj(), stored, n_bytes),
    "gzip": lambda stored, n_bytes: _stream(zlib.decompressobj(16 + zlib.MAX_WBITS), stored, n_bytes),
    "bz2": lambda stored, n_bytes: _stream(bz2.BZ2Decompressor(), stored, n_bytes),
    "blosc": _blosc,
    "zstd": _zstd,
    "lz4": _asdf_lz4,
}

"""Blosc, the codec of Zarr chunks and of old ASDF blocks. Both calls release the GIL."""

import struct

from evio2arrow.dumps.packed import Array
from evio2arrow.errors import InputError, needs_extra

with needs_extra("dumps"):
    from numcodecs import blosc

MAX_BYTES: int = blosc.MAX_BUFFERSIZE
_SIZES = struct.Struct("<4xI4xI")  # decoded, stored


def compress(chunk: Array, level: int) -> bytes:
    """zstd after a bit shuffle of the array's items."""
    stored: bytes = blosc.compress(chunk, b"zstd", level, blosc.BITSHUFFLE)
    return stored


def decompress(stored: bytes | memoryview, n_bytes: int) -> bytes:
    # The C library believes its header, and would read past the end of a cut chunk.
    if len(stored) < _SIZES.size:
        raise InputError(f"cut short: {len(stored)} bytes cannot hold a Blosc header")
    n_decoded, n_stored = _SIZES.unpack_from(stored)
    if n_stored != len(stored):
        raise InputError(f"the Blosc header declares {n_stored:,} stored bytes, but {len(stored):,} are there")
    if n_decoded != n_bytes or n_decoded > MAX_BYTES:
        raise InputError(f"the Blosc header declares {n_decoded:,} decoded bytes, where {n_bytes:,} are expected")
    try:
        decoded: bytes = blosc.decompress(stored) if n_bytes else b""
    except RuntimeError as error:
        raise InputError(f"damaged Blosc data ({error})") from error
    return decoded

"""The body of a compressed record. Memory follows what really unpacks, not what the header declares."""

from contextlib import suppress

import lz4.block
from isal import isal_zlib  # inflates three times as fast as zlib

MAX_UNPACKED_BYTES = 512 << 20  # the official writers stop at 8 MB by default
MAX_LZ4_RATIO = 255
LZ4_END = b"\xe0" + bytes(14)  # a block must end in a stretch of literals


class UnpackError(Exception):
    pass


def unpack(compression: str, packed: memoryview, expected_bytes: int) -> bytes:
    if compression == "lz4":
        return _unpack_lz4(packed, expected_bytes)
    unpacked, is_complete = _inflate(packed)
    if not is_complete:
        raise UnpackError("its gzip stream does not end where the record does")
    return unpacked


def unpack_start(compression: str, packed: memoryview, expected_bytes: int) -> bytes:
    """As much as the start of a record gives, where the file ends inside it."""
    if compression == "gzip":
        return _inflate(packed)[0]
    whole = bytes(packed[: _whole_lz4_sequences(packed)]) + LZ4_END
    return _unpack_lz4(memoryview(whole), expected_bytes)[: 1 - len(LZ4_END)]


def _inflate(packed: memoryview) -> tuple[bytes, bool]:
    inflater = isal_zlib.decompressobj(wbits=31)
    try:
        unpacked = inflater.decompress(packed, MAX_UNPACKED_BYTES + 1)
    except isal_zlib.error as error:  # type: ignore[misc]
        raise UnpackError(f"its gzip data is damaged ({error})") from None
    if len(unpacked) > MAX_UNPACKED_BYTES:
        raise UnpackError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB")
    return unpacked, inflater.eof and len(inflater.unused_data) < 4


def _unpack_lz4(packed: memoryview, expected_bytes: int) -> bytes:
    most = min(MAX_LZ4_RATIO * len(packed), MAX_UNPACKED_BYTES)
    for capacity in (min(expected_bytes, most), most):
        with suppress(lz4.block.LZ4BlockError):
            unpacked: bytes = lz4.block.decompress(packed, uncompressed_size=capacity)
            return unpacked
    raise UnpackError(f"its LZ4 data is damaged, or unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")


def _whole_lz4_sequences(packed: memoryview) -> int:
    """Where the last whole sequence of a cut block ends. The library takes no partial block."""

    def extended(length: int, at: int) -> tuple[int, int]:
        more = length == 15
        while more:
            length, more, at = length + packed[at], packed[at] == 255, at + 1
        return length, at

    end = 0
    with suppress(IndexError):
        while True:
            n_literals, at = extended(packed[end] >> 4, end + 1)
            _, at = extended(packed[end] & 15, at + n_literals + 2)
            if at > len(packed):
                break
            end = at
    return end

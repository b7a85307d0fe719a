"""The binary blocks that follow an ASDF file's tree."""

import hashlib
import struct
from contextlib import suppress
from typing import NamedTuple

from evio2arrow.dumps.checked import MAX_ARRAYS, Budget, place
from evio2arrow.dumps.compression import decompress
from evio2arrow.errors import InputError, needs_extra

MAGIC = b"\xd3BLK"
_LEAD = struct.Struct(">4sH")  # magic, length of the header
_HEADER = struct.Struct(">I4sQQQ16s")
_RAW = bytes(4)
_NO_CHECKSUM = bytes(16)
_CODECS = {_RAW: "none", b"zlib": "zlib", b"bzp2": "bz2", b"lz4\0": "lz4", b"blsc": "blosc"}


class _Header(NamedTuple):
    flags: int
    codec: bytes
    n_allocated: int
    n_stored: int
    n_decoded: int
    checksum: bytes  # MD5 of the stored bytes; of the decoded ones in Python asdf up to 5.2


def encode_block(data: memoryview, level: int) -> list[bytes | memoryview]:
    """The header and body of a block. Like kotekan's, it is raw where zlib would not shrink it."""
    with needs_extra("dumps"):
        import deflate  # libdeflate writes zlib's format, as small and several times as fast

    deflated = deflate.zlib_compress(data, level)
    codec, stored = (b"zlib", memoryview(deflated)) if len(deflated) < len(data) else (_RAW, data)
    header = _Header(0, codec, len(stored), len(stored), len(data), _checksum(stored))
    return [_LEAD.pack(MAGIC, _HEADER.size) + _HEADER.pack(*header), stored]


def decode_blocks(file: bytes, tree_end: int, budget: Budget) -> list[bytes | memoryview]:
    """The data of every block. They are walked, as the index at the end is optional and can be stale."""
    blocks: list[bytes | memoryview] = []
    offset = file.find(MAGIC, tree_end)
    while offset >= 0 and file.startswith(MAGIC, offset):
        with place(f"block {len(blocks)} at byte {offset}"):
            if len(blocks) == MAX_ARRAYS:
                raise InputError(f"over the limit of {MAX_ARRAYS} blocks")
            header, start = _read_header(file, offset)
            budget.spend(header.n_decoded)
            blocks.append(_decode(header, memoryview(file)[start : start + header.n_stored]))
        offset = start + header.n_allocated
    return blocks


def _read_header(file: bytes, offset: int) -> tuple[_Header, int]:
    if offset + _LEAD.size + _HEADER.size > len(file):
        raise InputError("the file is cut short inside the block's header")
    _, n_header = _LEAD.unpack_from(file, offset)
    header = _Header(*_HEADER.unpack_from(file, offset + _LEAD.size))
    if n_header < _HEADER.size or header.n_stored > header.n_allocated:
        raise InputError("the lengths in the block's header contradict each other")
    if header.flags:
        raise InputError(f"flags are {header.flags:#x}; streamed blocks are not supported")
    start = offset + _LEAD.size + n_header
    if start + header.n_allocated > len(file):
        raise InputError(f"the file is cut short: it lacks {start + header.n_allocated - len(file):,} bytes")
    return header, start


def _decode(header: _Header, stored: memoryview) -> bytes | memoryview:
    if header.codec not in _CODECS:
        raise InputError(f"compression is {header.codec!r}; supported are zlib, bzp2, lz4, blsc and none")
    if header.checksum in (_NO_CHECKSUM, _checksum(stored)):
        return decompress(_CODECS[header.codec], stored, header.n_decoded)
    with suppress(InputError):
        if _checksum(data := decompress(_CODECS[header.codec], stored, header.n_decoded)) == header.checksum:
            return data
    raise InputError("the data does not match its checksum")


def _checksum(stored: bytes | memoryview) -> bytes:
    return hashlib.md5(stored, usedforsecurity=False).digest()

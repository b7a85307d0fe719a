"""File and record headers of EVIO 4 and 6.

The SRO hardware writes version 4 block headers with no bits set, and no file header. A block and
a record are the same thing here. The record count, the event index and the last-record bit are
not used: writers leave them out or set them wrongly.
"""

import struct
from typing import NamedTuple

from evio2arrow.bits import Bits

MAGIC, MAGIC_OFFSET = 0xC0DA0100, 28
BYTE_ORDERS = {struct.pack(order + "I", MAGIC): order for order in "<>"}
EVIO_ID, HIPO_IDS = 0x4556494F, (0x4F504948, 0x43455248)
FRAMING_BYTES = 8  # over TCP, a type and the size in bytes stand before each block
HEADER_WORDS = {4: 8, 6: 14}
MAX_HEADER_BYTES = 4 * HEADER_WORDS[6] + MAGIC_OFFSET + 4  # and enough to see a header that overlaps it

VERSION, HAS_DICTIONARY, HAS_FIRST_EVENT, HEADER_TYPE = Bits(7, 0), Bits(8, 8), Bits(9, 9), Bits(31, 28)
COMPRESSED_PAD, COMPRESSION = Bits(25, 24), Bits(31, 28)
TRAILER = 3
COMPRESSIONS = ("none", "lz4", "lz4", "gzip")


class Header(NamedTuple):
    order: str  # "<" or ">"
    version: int
    kind: str  # "file", "record" or "trailer"
    n_bytes: int  # with all that the header declares to be its own
    header_bytes: int
    preamble_bytes: int = 0  # index and user header, which stand before the events
    n_events: int = 0
    has_dictionary: bool = False  # in a file header: or a first event
    compression: str = "none"
    pad_bytes: int = 0
    unpacked_bytes: int = 0  # only a hint, as some writers give words


def parse_header(data: bytes) -> Header | None:
    """The header that `data` starts with, if its fixed words are right. Its lengths may still be wrong."""
    order = BYTE_ORDERS.get(data[MAGIC_OFFSET : MAGIC_OFFSET + 4])
    if order is None:
        return None
    words = struct.unpack_from(f"{order}{len(data) // 4}I", data)
    version = VERSION.read(words[5])
    if words[2] != HEADER_WORDS.get(version) or len(words) < words[2]:
        return None
    header_bytes = 4 * words[2]
    if version == 4:
        has_dictionary = bool(HAS_DICTIONARY.read(words[5]))
        return Header(order, version, "record", 4 * words[0], header_bytes, 0, words[3], has_dictionary)
    if any(magic in data[2 * MAGIC_OFFSET + 4 : header_bytes + MAGIC_OFFSET + 3] for magic in BYTE_ORDERS):
        return None  # it was cut, and another header starts inside it
    preamble_bytes = -(-(words[4] + words[6]) // 4) * 4
    if words[0] == EVIO_ID:
        has_record = bool(HAS_DICTIONARY.read(words[5]) or HAS_FIRST_EVENT.read(words[5]))
        return Header(
            order, version, "file", header_bytes + preamble_bytes, header_bytes, preamble_bytes, 0, has_record
        )
    if COMPRESSION.read(words[9]) >= len(COMPRESSIONS):
        return None
    kind = "trailer" if HEADER_TYPE.read(words[5]) == TRAILER else "record"
    return Header(order, version, kind, 4 * words[0], header_bytes, preamble_bytes, words[3])._replace(
        compression=COMPRESSIONS[COMPRESSION.read(words[9])],
        pad_bytes=COMPRESSED_PAD.read(words[5]),
        unpacked_bytes=preamble_bytes + words[8],
    )

"""The words of a streaming frame.

    frame bank            a FRAME tag
      stream info bank    time slice segment (frame number, timestamp), aggregation info segment
      ROC bank            tag = ROC id, num = stream status
        stream info bank  time slice segment, payload map
        payload bank      tag = port

A ROC bank may also be an event of its own; it is then called bare.

A bank is a length word, which counts the words after it, and a header word. A segment has both
in one word. The predicates take an integer or an array of them.
"""

from functools import lru_cache
from typing import Any

from evio2arrow.bits import Bits

TAG, TYPE = Bits(31, 16), Bits(13, 8)  # the low byte is `num`
SEGMENT_TAG, SEGMENT_PAD, SEGMENT_TYPE = Bits(31, 24), Bits(23, 22), Bits(21, 16)
SEGMENT_LENGTH = Bits(15, 0)

ERROR_BIT = Bits(7, 7)  # of a header word, at every level
DISCARD_BIT = Bits(1, 1)  # of a payload bank's header word
STREAM_MASK = Bits(3, 0)  # of a ROC bank's header word

# An entry of the payload map; a word holds two.
MAP_ERROR, MAP_NO_DATA, MAP_DISCARDED = Bits(15, 15), Bits(14, 14), Bits(13, 13)
MAP_MODULE, MAP_PORT = Bits(11, 8), Bits(4, 0)

FRAME, FRAME_WITH_ERROR, MISSING_FRAME = 0xFF60, 0xFF61, 0xFF68
ROC_INFO, FRAME_INFO, FRAME_INFO_WITH_ERROR = 0xFF30, 0xFF31, 0xFF32
FIRST_RESERVED_TAG = 0xFF00
PRESTART = 0xFFD1
CONTROL_TAGS = {0xFFD0: "sync", PRESTART: "prestart", 0xFFD2: "go", 0xFFD3: "pause", 0xFFD4: "end"}

ROC_CLOCK, FRAME_CLOCK, PAYLOAD_MAP, AGGREGATION_INFO = 0x31, 0x32, 0x41, 0x42
CLOCK_WORDS = 3  # frame number, timestamp low, timestamp high

UINT32, UINT16, BANK_OF_BANKS, BANK_OF_SEGMENTS = 0x01, 0x05, 0x10, 0x20
OTHER_BANK_OF_BANKS = 0x0E


def bank_header(tag: Any, kind: int, num: Any = 0) -> Any:
    return TAG.pack(tag) | TYPE.pack(kind) | num


def segment_header(tag: int, kind: int, length: int) -> int:
    return SEGMENT_TAG.pack(tag) | SEGMENT_TYPE.pack(kind) | length


def holds_banks(header: Any) -> Any:
    kind = TYPE.read(header)
    return (kind == BANK_OF_BANKS) | (kind == OTHER_BANK_OF_BANKS)


def is_frame(header: Any) -> Any:
    tag = TAG.read(header)
    return (tag >= FRAME) & (tag <= MISSING_FRAME) & holds_banks(header)


def is_frame_info(header: Any) -> Any:
    tag = TAG.read(header)
    return (tag == FRAME_INFO) | (tag == FRAME_INFO_WITH_ERROR)


def is_roc(header: Any) -> Any:
    return (TAG.read(header) < FIRST_RESERVED_TAG) & holds_banks(header)


def is_roc_info(header: Any) -> Any:
    return TAG.read(header) == ROC_INFO


@lru_cache
def is_streamed(header: int, info: int, is_bare: bool) -> bool:
    """Whether an event with this header word, and this one in its first bank, is a frame, or else a bare ROC bank."""
    return bool(is_roc(header) and is_roc_info(info) if is_bare else is_frame(header))


def is_payload(header: Any) -> Any:
    """Streaming payloads are typed unknown, uint32 or 0x0F."""
    kind = TYPE.read(header)
    return (kind <= UINT32) | (kind == 0x0F)


def is_typical_payload(header: Any) -> Any:
    """Strict enough to pick a payload bank's header out of other words: one in five million passes."""
    port, unknown_bits = TAG.read(header), header & 0xC07C
    return (port >= 1) & (port <= MAP_PORT.max) & (unknown_bits == 0) & is_payload(header)


def is_clock(segment: Any, tag: int) -> Any:
    return (SEGMENT_TAG.read(segment) == tag) & (SEGMENT_LENGTH.read(segment) >= CLOCK_WORDS)


def has_known_type(header: int) -> bool:
    return TYPE.read(header) <= BANK_OF_BANKS or TYPE.read(header) == BANK_OF_SEGMENTS

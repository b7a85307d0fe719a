"""What a file's first bytes say it is."""

import re
import struct

from evio2arrow.evio.headers import BYTE_ORDERS, HIPO_IDS, MAGIC_OFFSET, VERSION, parse_header

HEAD_BYTES = 4096


def has_magic(head: bytes) -> bool:
    return head[MAGIC_OFFSET : MAGIC_OFFSET + 4] in BYTE_ORDERS


def why_refused(head: bytes) -> str | None:
    """Names a format that is known and that we do not read. Anything else may be damaged EVIO."""
    if len(head) >= 4 and any(struct.unpack_from(order + "I", head)[0] in HIPO_IDS for order in "<>"):
        return "is a HIPO file, not EVIO"
    if has_magic(head) and parse_header(head) is None:
        order = BYTE_ORDERS[head[MAGIC_OFFSET : MAGIC_OFFSET + 4]]
        version = VERSION.read(struct.unpack_from(order + "I", head, 20)[0])
        if 1 <= version <= 3:
            return f"is EVIO version {version}; only versions 4 and 6 can be read"
    if re.search(rb"^volser=", head, re.MULTILINE) and re.search(rb"^size=", head, re.MULTILINE):
        return "is a tape stub, not the data; stage the file first, for example with jcache"
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        return "is an HDF5 file; of kotekan's dumps, only ASDF and Zarr can be read"
    if head.startswith(b"\x1f\x8b\x08"):
        return "is a gzip archive, not EVIO; unpack it first"
    return None

"""Events to EVIO records, as each writer heads them."""

import gzip

import lz4.block

from evio2arrow.arrays import Array
from evio2arrow.evio import headers
from evio2arrow.simulate.ragged import Rows, to_bytes

ROC_BLOCK_BITS, CONTROL_BLOCK_BITS, BUILDER_RECORD_BITS = 0x204, 0x1604, 0x80004206


def file_header(split: int, byte_order: str) -> bytes:
    bits = headers.HEADER_TYPE.pack(1) | 6
    return to_bytes([headers.EVIO_ID, split, 14, 0, 0, bits, 0, headers.MAGIC, *[0] * 6], byte_order)


def record(number: int, events: Array, sizes: Array, container: str, order: str) -> bytes:
    """Several events, as the SRO hardware or the EVIO library writes them."""
    if container == "sro":
        return to_bytes([8 + len(events), number, 8, len(sizes), 0, 4, 0, headers.MAGIC], order) + to_bytes(
            events, order
        )
    body, method = to_bytes(4 * sizes, order) + to_bytes(events, order), 0
    if container != "v6":
        method = headers.COMPRESSIONS.index(container)
        body = lz4.block.compress(body, store_size=False) if container == "lz4" else gzip.compress(body, 1, mtime=0)
    pad = -len(body) % 4
    n_words, bits = (len(body) + pad) // 4, headers.COMPRESSED_PAD.pack(pad) | 6
    packing = headers.COMPRESSION.pack(method) | n_words if method else 0
    header = [14 + n_words, number, 14, len(sizes), 4 * len(sizes), bits, 0, headers.MAGIC, events.nbytes, packing]
    return to_bytes([*header, 0, 0, 0, 0], order) + body + bytes(pad)


def roc_blocks(banks: Rows, number: Array | int, roc: Array | int, bits: int = ROC_BLOCK_BITS) -> Rows:
    """A block for each bank, as a ROC sends it."""
    return banks.behind(Rows.of(8 + banks.sizes, number, 8, 1, roc, bits, 0, headers.MAGIC))


def builder_records(events: Rows, number: Array) -> Rows:
    """A record for each event, as coda-fb writes it."""
    first = 14 + events.sizes, number, 14, 1, 0, BUILDER_RECORD_BITS, 0, headers.MAGIC, 4 * events.sizes
    return events.behind(Rows.of(*first, *[0] * 5))

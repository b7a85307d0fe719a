"""The fADC250 hit word: one uint32 per hit.

Two independent readers agree on these positions for run 791. The DAQ group has not
confirmed CHANNEL; totals per port hold either way, as they follow from bank lengths.
"""

import numpy as np

from evio2arrow.arrays import CHUNK_ITEMS, Array, empty
from evio2arrow.bits import Bits

FLAG = Bits(31, 31)  # never set in run 791; counted, not interpreted
TIME = Bits(30, 17)  # samples since the start of the frame
CHANNEL = Bits(16, 13)
CHARGE = Bits(12, 0)  # CHARGE.max means that the ADC overflowed

SAMPLE_NS = 4  # fixed by the 250 MHz clock, unlike the timestamp tick


def has_flag(words: Array) -> Array:
    return words >= FLAG.pack(1)


def unpack_hits(words: Array) -> dict[str, Array]:
    channel, t_ns, charge = (empty(len(words), dtype) for dtype in (np.int32, np.int64, np.int64))
    for start in range(0, len(words), CHUNK_ITEMS):
        chunk = slice(start, start + CHUNK_ITEMS)
        channel[chunk] = CHANNEL.read(words[chunk])
        t_ns[chunk] = TIME.read(words[chunk]) * SAMPLE_NS
        charge[chunk] = CHARGE.read(words[chunk])
    return {"channel": channel, "t_ns": t_ns, "charge": charge}


def pack_hits(channel: Array, t_ns: Array, charge: Array) -> Array:
    channel, t_ns, charge = (values.astype(np.uint32) for values in (channel, t_ns, charge))
    words: Array = TIME.pack(t_ns // SAMPLE_NS) | CHANNEL.pack(channel) | CHARGE.pack(charge)
    return words

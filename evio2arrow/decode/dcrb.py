"""The DCRB payload: pairs of words, each a mask of 48 channels that fired at one time.

The positions are those that jana4ml4fpga reads. The DAQ group has not confirmed them.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, clip_runs, empty, gather, offsets_of, sum_runs, to_batch
from evio2arrow.bits import Bits
from evio2arrow.decode.counts import DcrbOccupancy
from evio2arrow.decode.payloads import Payloads, plan_row_groups
from evio2arrow.decode.report import Reporter
from evio2arrow.evio.tree import Tree

GROUP, LOW_CHANNELS = Bits(31, 29), Bits(28, 0)  # of the first word
TIME, HIGH_CHANNELS = Bits(29, 19), Bits(18, 0)  # of the second

N_GROUPS, GROUP_CHANNELS, N_LOW_CHANNELS = 2, 48, 29
SAMPLE_NS = 32
MAX_GROUP_PAIRS = 1 << 18  # a pair holds 1.4 hits as a rule, and 48 at most
CHUNK_PAIRS = 1 << 15  # their temporaries stay in the cache
HIT_TIME, HIT_CHANNEL = Bits(18, 8), Bits(7, 0)  # our own packing, so that a hit is placed with one write


def batches(
    tree: Tree, payloads: Payloads, is_swapped: Array, report: Reporter, occupancy: DcrbOccupancy
) -> Iterator[pa.RecordBatch]:
    n_invalid, is_odd = np.zeros((2, len(tree.bank_size)), np.int64)
    is_odd[payloads.bank] = payloads.sizes % 2
    pair_offsets = offsets_of(payloads.sizes // 2)
    for ((_, start, stop),) in plan_row_groups([(payloads, pair_offsets)], MAX_GROUP_PAIRS):
        banks, n_before, n_pairs = clip_runs(pair_offsets, start, stop)
        words = gather(tree.words, payloads.starts[banks] + 2 * n_before, 2 * n_pairs)
        if (swaps := is_swapped[payloads.frame_index[banks]]).any():
            words = np.where(np.repeat(swaps, 2 * n_pairs), words.byteswap(), words)
        hits, n_hits, is_invalid = _unpack_pairs(words.reshape(-1, 2))
        offsets = offsets_of(n_pairs)
        if is_invalid.any():
            n_invalid[payloads.bank[banks]] += sum_runs(is_invalid, offsets)
        if len(hits["channel"]):
            n_rows = sum_runs(n_hits, offsets)
            occupancy.add(payloads.of_banks(banks), n_rows, hits["channel"])
            yield to_batch(schema.DCRB_HITS, payloads.columns(banks, n_rows) | hits)
    report.banks("dcrb_invalid_group", "DCRB pairs name a group other than 0 or 1 and give no hit", n_invalid)
    report.banks("dcrb_odd_word", "a DCRB bank ends in half a pair, which gives no hit", is_odd)


def _unpack_pairs(pairs: Array) -> tuple[dict[str, Array], Array, Array]:
    """The hits' columns; and for each pair, its number of hits and whether its group is invalid."""
    n_hits, is_invalid = np.empty(len(pairs), np.uint8), np.empty(len(pairs), bool)
    found = []
    for start in range(0, len(pairs), CHUNK_PAIRS):
        chunk = slice(start, start + CHUNK_PAIRS)
        first, second = pairs[chunk, 0].copy(), pairs[chunk, 1].copy()
        group = GROUP.read(first)
        masks = HIGH_CHANNELS.read(second).astype(np.uint64) << N_LOW_CHANNELS | LOW_CHANNELS.read(first)
        is_invalid[chunk] = group >= N_GROUPS
        masks[is_invalid[chunk]] = 0
        n_hits[chunk] = np.bitwise_count(masks)
        found.append(_add_set_bits(HIT_TIME.pack(TIME.read(second)) | group * GROUP_CHANNELS, masks, n_hits[chunk]))
    offsets = offsets_of(np.array([len(hits) for hits in found]))
    channel, t_ns = empty(offsets[-1], np.int32), empty(offsets[-1], np.int64)
    for hits, start, stop in zip(found, offsets, offsets[1:], strict=False):
        channel[start:stop], t_ns[start:stop] = HIT_CHANNEL.read(hits), HIT_TIME.read(hits) * SAMPLE_NS
    return {"channel": channel, "t_ns": t_ns}, n_hits, is_invalid


def _add_set_bits(bases: Array, masks: Array, n_bits: Array) -> Array:
    """For each set bit of each mask, in order: the mask's base plus the bit's position."""
    offsets = offsets_of(n_bits.astype(np.int64))
    sums, slots = empty(offsets[-1], bases.dtype), offsets[:-1]
    while True:  # each round takes the lowest bit of every mask that has one left
        if not masks.all():
            left = np.flatnonzero(masks != 0)
            bases, masks, slots = bases.take(left), masks.take(left), slots.take(left)
        if not len(masks):
            return sums
        below = masks - 1
        sums[slots] = bases + np.bitwise_count(below & ~masks)
        masks &= below
        slots += 1

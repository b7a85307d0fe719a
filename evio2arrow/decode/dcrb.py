"""The DCRB payload: pairs of words, each a mask of 48 channels that fired at one time.

The positions are those that jana4ml4fpga reads. The DAQ group has not confirmed them.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, clip_runs, gather, offsets_of, sum_runs, to_batch
from evio2arrow.bits import Bits
from evio2arrow.decode.payloads import Payloads, plan_row_groups
from evio2arrow.decode.report import Reporter
from evio2arrow.evio.tree import Tree

GROUP, LOW_CHANNELS = Bits(31, 29), Bits(28, 0)  # of the first word
TIME, HIGH_CHANNELS = Bits(29, 19), Bits(18, 0)  # of the second

N_GROUPS, GROUP_CHANNELS, N_LOW_CHANNELS = 2, 48, 29
SAMPLE_NS = 32
MAX_GROUP_PAIRS = 1 << 18  # a pair holds 1.4 hits as a rule, and 48 at most


def batches(tree: Tree, payloads: Payloads, is_swapped: Array, report: Reporter) -> Iterator[pa.RecordBatch]:
    n_invalid, is_odd = np.zeros((2, len(tree.bank_size)), np.int64)
    is_odd[payloads.bank] = payloads.sizes % 2
    pair_offsets = offsets_of(payloads.sizes // 2)
    for ((_, start, stop),) in plan_row_groups([(payloads, pair_offsets)], MAX_GROUP_PAIRS):
        banks, n_before, n_pairs = clip_runs(pair_offsets, start, stop)
        words = gather(tree.words, payloads.starts[banks] + 2 * n_before, 2 * n_pairs)
        if (swaps := is_swapped[payloads.frame_index[banks]]).any():
            words = np.where(np.repeat(swaps, 2 * n_pairs), words.byteswap(), words)
        first, second = np.ascontiguousarray(words.reshape(-1, 2).T)
        group, offsets = GROUP.read(first), offsets_of(n_pairs)
        mask = HIGH_CHANNELS.read(second).astype(np.uint64) << N_LOW_CHANNELS | LOW_CHANNELS.read(first)
        if group.max() >= N_GROUPS:
            mask[group >= N_GROUPS] = 0
            n_invalid[payloads.bank[banks]] += sum_runs(group >= N_GROUPS, offsets)
        pair, bit, hit_offsets = _set_bits(mask)
        columns = payloads.columns(banks, np.diff(hit_offsets[offsets]))
        columns["channel"] = (group * GROUP_CHANNELS).view(np.int32).take(pair) + bit
        columns["t_ns"] = (TIME.read(second) * SAMPLE_NS).take(pair)
        if len(pair):
            yield to_batch(schema.DCRB_HITS, columns)
    report.banks("dcrb_invalid_group", "DCRB pairs name a group other than 0 or 1 and give no hit", n_invalid)
    report.banks("dcrb_odd_word", "a DCRB bank ends in half a pair, which gives no hit", is_odd)


def _set_bits(masks: Array) -> tuple[Array, Array, Array]:
    """For each set bit, its mask and its position; and where each mask's bits start among them."""
    offsets = offsets_of(np.bitwise_count(masks))
    owner, bit = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.uint8)
    index = np.flatnonzero(masks != 0)
    masks, slot = masks.take(index), offsets.take(index)
    while len(index):  # each round takes the lowest bit of every mask that has one left
        below = masks - 1
        owner[slot], bit[slot] = index, np.bitwise_count(below & ~masks)
        masks &= below
        left = np.flatnonzero(masks != 0)
        index, masks, slot = index.take(left), masks.take(left), slot.take(left) + 1
    return owner, bit, offsets

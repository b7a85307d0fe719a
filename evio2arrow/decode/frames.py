"""What the stream info banks say of each frame: its number and time, its streams, its errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, distinct, offsets_of, spread, sum_by, to_arrow, to_batch
from evio2arrow.decode.clocks import Offset, differences
from evio2arrow.decode.report import Reporter
from evio2arrow.evio import words as w
from evio2arrow.evio.tree import Tree


class Clock(NamedTuple):
    frame: Array
    timestamp: Array
    is_from_rocs: Array
    is_mismatch: Array  # per ROC bank: it differs from its frame, and not by a steady offset


def read_clock(tree: Tree, offsets: Sequence[Offset] = ()) -> Clock:
    has_offset, is_explained = _explain(tree, offsets)
    frame, timestamp, is_from_rocs = _vote(tree, tree.roc_info.has_clock & ~has_offset)
    is_mismatch = tree.roc_info.has_clock & ~_same_time(tree, frame, timestamp) & ~is_explained
    return Clock(frame, timestamp, is_from_rocs, is_mismatch)


def _explain(tree: Tree, offsets: Sequence[Offset]) -> tuple[Array, Array]:
    """For each ROC bank: whether its ROC has a steady offset, and whether the bank keeps to it."""
    roc, (frames, ticks) = w.TAG.read(tree.roc_header), differences(tree)
    has_offset = np.isin(roc, [offset.roc for offset in offsets])
    is_usual = (frames == 0) | np.isin(frames << 16 | roc, [offset.frames << 16 | offset.roc for offset in offsets])
    # Where clocks differ, their mean jumps whenever a crate is absent.
    return has_offset, is_usual & ((ticks == 0) | any(offset.ticks for offset in offsets))


def _vote(tree: Tree, has_vote: Array) -> tuple[Array, Array, Array]:
    """The stream info bank's word holds, unless no ROC bank bears it out and most agree on another."""
    own, rocs, n_frames = tree.frame_info, tree.roc_info, len(tree.frame_header)
    frame, timestamp = own.frame.copy(), own.timestamp.copy()
    agrees = has_vote & _same_time(tree, frame, timestamp)
    is_doubted = sum_by(tree.roc_frame, agrees, n_frames) == 0
    voters = np.flatnonzero(has_vote & is_doubted[tree.roc_frame])
    voters = voters[np.lexsort((rocs.timestamp[voters], rocs.frame[voters], tree.roc_frame[voters]))]
    n_voters = np.bincount(tree.roc_frame[voters], minlength=n_frames)
    doubted = np.flatnonzero(n_voters)
    middle = voters[(offsets_of(n_voters)[:-1] + n_voters // 2)[doubted]]  # a majority covers the middle
    frame[doubted], timestamp[doubted] = rocs.frame[middle], rocs.timestamp[middle]
    n_votes = sum_by(tree.roc_frame[voters], _same_time(tree, frame, timestamp)[voters], n_frames)
    is_blank = (own.frame == 0) & (own.timestamp == 0)
    may_be_offset = (n_frames == 1) & (timestamp == own.timestamp)  # one frame cannot show that it is steady
    wins = (2 * n_votes > n_voters) & (((n_votes > 1) & ~may_be_offset) | is_blank)
    return np.where(wins, frame, own.frame), np.where(wins, timestamp, own.timestamp), wins


def _same_time(tree: Tree, frame: Array, timestamp: Array) -> Array:
    rocs = tree.roc_info
    same: Array = (rocs.frame == frame[tree.roc_frame]) & (rocs.timestamp == timestamp[tree.roc_frame])
    return same


def stream_codes(tree: Tree) -> Array:
    codes: Array = w.TAG.read(tree.roc_header) * schema.STREAMS_PER_ROC + w.STREAM_MASK.read(tree.roc_header)
    return codes


def live_rocs(tree: Tree) -> Array:
    """An empty payload map marks a filler, but a stream that sent words was live whatever its map."""
    is_live: Array = tree.roc_info.contents.size != 0
    is_live[tree.bank_roc[tree.bank_size > 0]] = True
    return is_live


def report_frames(tree: Tree, clock: Clock, is_live: Array, report: Reporter) -> None:
    tag, info = w.TAG.read(tree.frame_header), tree.frame_info
    has_error = (tag == w.FRAME_WITH_ERROR) | (w.TAG.read(info.header) == w.FRAME_INFO_WITH_ERROR)
    has_error |= (w.ERROR_BIT.read(tree.frame_header | info.header) > 0) & ~tree.is_bare
    is_blank = np.bincount(tree.roc_frame, minlength=len(tag)) == 0
    report.frames("frame_error_flag", "the frame builder marked the frame with an error", has_error & ~is_blank)
    is_missing = (tag == w.MISSING_FRAME) | (has_error & is_blank)
    report.frames("frame_marked_missing", "the frame builder marked the frame as missing", is_missing)
    report.frames("bad_sib", "the ROC banks contradict the stream info; their time is used", clock.is_from_rocs)
    report.frames("bad_ais", "the aggregation info segment is empty or malformed", _has_bad_ais(tree))
    report.rocs("roc_clock_mismatch", "the ROC's frame number or timestamp is not the frame's", clock.is_mismatch)
    has_error = w.ERROR_BIT.read(tree.roc_header | tree.roc_info.header) > 0
    report.rocs("roc_error_flag", "the ROC bank is marked with an error", has_error)
    report.rocs("bad_payload_map", "the ROC's stream info is malformed", tree.roc_info.is_malformed)
    report.rocs("filler_stream", "the stream sent a filler, so it was not live", ~is_live)


def _has_bad_ais(tree: Tree) -> Array:
    size = tree.frame_info.contents.size
    is_bad: Array = (size == 0) | ((size < 0) & tree.frame_info.is_malformed)
    return is_bad


def _count_ais(tree: Tree) -> tuple[Array, Array]:
    sizes = np.maximum(tree.frame_info.contents.size, 0)
    frame, at = spread(tree.frame_info.contents.start, sizes)
    return sizes, np.bincount(distinct(frame << 32 | tree.words[at]) >> 32, minlength=len(sizes))


def live_streams(tree: Tree, is_live: Array) -> pa.ListArray:
    keys = distinct((tree.roc_frame << 32 | stream_codes(tree))[is_live])
    offsets = offsets_of(np.bincount(keys >> 32, minlength=len(tree.frame_header)))
    return pa.ListArray.from_arrays(to_arrow(offsets, pa.int32()), to_arrow(keys & 0xFFFFFFFF, schema.ADDRESS))


def frames_table(tree: Tree, clock: Clock, streams: pa.ListArray, is_fadc: Array) -> pa.RecordBatch:
    frames, bank_frame = tree.frames, tree.roc_frame[tree.bank_roc]
    n_hits = sum_by(bank_frame, tree.bank_size * is_fadc, len(frames.start))
    n_ais_entries, n_ais_distinct = _count_ais(tree)
    columns = {
        "frame": clock.frame,
        "timestamp": clock.timestamp,
        "event_index": frames.event_index,
        "byte_offset": frames.byte_offset,
        "n_hits": n_hits,
        "non_fadc_words": sum_by(bank_frame, tree.bank_size, len(frames.start)) - n_hits,
        "errors": frames.errors,
        "warnings": frames.warnings + clock.is_from_rocs + _has_bad_ais(tree),
        "n_ais_entries": n_ais_entries,
        "n_ais_distinct": n_ais_distinct,
        "live_streams": streams,
    }
    return to_batch(schema.FRAMES, columns)

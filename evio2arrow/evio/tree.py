"""Frames to ROC banks to payload banks, a level at a time.

One position per container is held in an array and all advance together, so no Python runs per
bank and no payload word is touched. Frames whose banks do not add up are only marked: the reader
has them rebuilt, and walks again.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, gather, offsets_of, spread
from evio2arrow.evio import words as w
from evio2arrow.evio.found import Frames

FEW_CONTAINERS = 16  # below this many, a step in numpy costs more than the same steps in Python
N_PORTS = w.MAP_PORT.max + 1
NOT_MAPPED = 0xFFFF


class Children(NamedTuple):
    """In the order of the file."""

    parent: Array
    start: Array
    is_broken: Array  # per parent: its children do not fill it exactly


def children(words: Array, starts: Array, ends: Array, are_segments: bool = False) -> Children:
    """The banks, or the segments, that stand end to end in each range."""
    mask, least = (w.SEGMENT_LENGTH.max, 0) if are_segments else (0xFFFFFFFF, 1)
    is_broken = starts > ends
    parent = np.flatnonzero(starts < ends)
    at, end = starts[parent], ends[parent]
    parents, positions = [], []
    while len(parent) > FEW_CONTAINERS:
        length = words[at] & mask
        following = at + length + 1
        fits = (following <= end) & (length >= least)
        if not fits.all():
            is_broken[parent[~fits]] = True
            parent, at, end, following = parent[fits], at[fits], end[fits], following[fits]
        parents.append(parent)
        positions.append(at)
        at, goes_on = following, following < end
        if not goes_on.all():
            parent, at, end = parent[goes_on], at[goes_on], end[goes_on]
    for one, position, stop in zip(parent.tolist(), at.tolist(), end.tolist(), strict=True):
        chain = []
        while position < stop and least <= (n_words := words.item(position) & mask) < stop - position:
            chain.append(position)
            position += n_words + 1
        is_broken[one] = position != stop
        parents.append(np.full(len(chain), one))
        positions.append(np.array(chain, np.int64))
    parent, at = (np.concatenate([starts[:0], *parts]) for parts in (parents, positions))
    order = np.argsort(at, kind="stable")  # a merge of runs that are already sorted
    return Children(parent[order], at[order], is_broken)


class Segments(NamedTuple):
    """The first segment with some tag in each stream info bank."""

    start: Array  # of its contents
    size: Array  # -1 where there is none


def _segments(words: Array, found: Children, tag: int) -> Segments:
    headers = words[found.start]
    chosen = np.flatnonzero(w.SEGMENT_TAG.read(headers) == tag)[::-1]
    start, size = np.zeros(len(found.is_broken), np.int64), np.full(len(found.is_broken), -1)
    start[found.parent[chosen]] = found.start[chosen] + 1
    size[found.parent[chosen]] = w.SEGMENT_LENGTH.read(headers[chosen])
    return Segments(start, size)


@dataclass
class InfoBanks:
    """The stream info bank of each frame, or of each ROC bank."""

    header: Array  # 0 where there is none
    has_clock: Array
    frame: Array
    timestamp: Array
    contents: Segments  # the aggregation info, or the payload map
    is_malformed: Array


def _info_banks(words: Array, start: Array, end: Array, clock_tag: int, contents_tag: int) -> InfoBanks:
    def word(index: int) -> Array:
        return np.where(start + index < end, words.take(start + index, mode="clip"), 0).astype(np.int64)

    segments = children(words, np.minimum(start + 2, end), end, are_segments=True)
    has_clock = w.is_clock(word(2), clock_tag) & (start + 3 + w.CLOCK_WORDS <= end)
    contents = _segments(words, segments, contents_tag)
    is_malformed = segments.is_broken
    # A segment with tag 0 is the length word of a bank that a wrong length has swallowed.
    is_malformed[segments.parent[w.SEGMENT_TAG.read(words[segments.start]) == 0]] = True
    return InfoBanks(word(1), has_clock, word(3), word(4) | word(5) << 32, contents, is_malformed)


class Tree:
    """The banks of some frames, as arrays named after the level that they have an item for."""

    def __init__(self, frames: Frames) -> None:
        self.frames, self.words = frames, frames.words
        self.is_damaged = np.zeros(len(frames.start), bool)
        self._walk_rocs(self._walk_frames())
        self._read_bare_clocks()
        self._read_maps()

    def payload_offset(self, bank: int) -> int | None:
        """Where the file has a payload bank's contents. None in a compressed record."""
        return self.frames.file_offset(int(self.roc_frame[self.bank_roc[bank]]), int(self.bank_start[bank]))

    def _walk_frames(self) -> Array:
        words, start = self.words, self.frames.start
        self.frame_header = words.take(start + 1, mode="clip").astype(np.int64)
        self.is_bare = ~w.is_frame(self.frame_header)  # such a frame is its own only ROC bank
        banks = children(words, np.where(self.is_bare, start, start + 2), start + words[start] + 1)
        is_info = banks.start == start[banks.parent] + 2
        info_end = start + 2
        info_end[banks.parent[is_info]] += words[banks.start[is_info]].astype(np.int64) + 1
        self.frame_info = _info_banks(words, start + 2, info_end, w.FRAME_CLOCK, w.AGGREGATION_INFO)
        has_info = w.is_frame_info(self.frame_info.header) & self.frame_info.has_clock
        self.is_damaged |= banks.is_broken | ~(has_info | self.is_bare) | self.frame_info.is_malformed
        self.roc_frame = banks.parent[~is_info]
        roc_starts: Array = banks.start[~is_info]
        return roc_starts

    def _walk_rocs(self, start: Array) -> None:
        words = self.words
        self.roc_header = words[start + 1].astype(np.int64)
        end = start + words[start] + 1
        has_info = (start + 4 <= end) & w.is_roc_info(words.take(start + 3, mode="clip"))
        info_end = start + 2 + np.where(has_info, words.take(start + 2, mode="clip").astype(np.int64) + 1, 0)
        self.roc_info = _info_banks(words, start + 2, np.minimum(info_end, end), w.ROC_CLOCK, w.PAYLOAD_MAP)
        banks = children(words, info_end, end)
        self.bank_roc, self.bank_start = banks.parent, banks.start + 2
        self.bank_size = words[banks.start].astype(np.int64) - 1
        self.bank_header = words[banks.start + 1].astype(np.int64)
        is_bad = banks.is_broken | self.roc_info.is_malformed | ~w.is_roc(self.roc_header)
        is_bad[self.bank_roc[~w.is_payload(self.bank_header)]] = True
        self.is_damaged[self.roc_frame[is_bad]] = True

    def _read_bare_clocks(self) -> None:
        rocs = np.flatnonzero(self.is_bare[self.roc_frame])
        frames, info = self.roc_frame[rocs], self.roc_info
        self.frame_info.frame[frames], self.frame_info.timestamp[frames] = info.frame[rocs], info.timestamp[rocs]
        self.is_damaged[frames] |= ~info.has_clock[rocs]

    def _read_maps(self) -> None:
        """Both halves of each word are entries, in either order, and port 0 is padding."""
        payload_map = self.roc_info.contents
        roc, at = spread(payload_map.start, np.maximum(payload_map.size, 0))
        self.map_entry = np.full((len(self.roc_frame), N_PORTS), NOT_MAPPED, np.uint16)  # by ROC bank and port
        map_words = self.words[at]
        for half in (map_words & 0xFFFF, map_words >> 16):
            self.map_entry[roc, w.MAP_PORT.read(half)] = half
        self.map_entry[:, 0] = NOT_MAPPED
        self.bank_port = w.TAG.read(self.bank_header)
        cell = self.bank_roc * N_PORTS + np.where(self.bank_port < N_PORTS, self.bank_port, 0)
        self.bank_entry = self.map_entry.ravel()[cell]
        self.lacks_bank = self.map_entry != NOT_MAPPED
        self.lacks_bank.ravel()[cell] = False
        zeroed = self.bank_roc[self.bank_port == 0]
        self.is_damaged[self.roc_frame[zeroed[self.lacks_bank[zeroed].any(axis=1)]]] = True

    def swallowed_banks(self) -> list[tuple[int, int]]:
        """Payload banks whose wrong length happens to end where a later bank does, and their true sizes.

        Such a bank holds the header of a mapped port that seems to have sent nothing.
        """
        is_suspect = np.zeros(len(self.roc_frame), bool)
        is_suspect[np.flatnonzero(self.lacks_bank) // N_PORTS] = True
        banks = np.flatnonzero(is_suspect[self.bank_roc] & (self.bank_size >= 2))
        return _swallowers(self, banks) if len(banks) else []


def _swallowers(tree: Tree, banks: Array) -> list[tuple[int, int]]:
    sizes = tree.bank_size[banks]
    payload, offsets = gather(tree.words, tree.bank_start[banks], sizes), offsets_of(sizes)
    at = np.flatnonzero((payload[1:] <= w.TAG.pack(N_PORTS)) & (payload[:-1] <= sizes.max()))
    at = at[w.is_typical_payload(payload[at + 1]) & ((payload[at] == 1) == (payload[at + 1] & 1 == 1))]
    owner = np.searchsorted(offsets, at, "right") - 1
    is_missing = tree.lacks_bank[tree.bank_roc[banks[owner]], w.TAG.read(payload[at + 1])]
    true_end: dict[int, int] = {}
    for index, start in zip(owner[is_missing][::-1].tolist(), at[is_missing][::-1].tolist(), strict=True):
        if payload[start] and start + int(payload[start]) + 1 == true_end.get(index, offsets[index + 1]):
            true_end[index] = start
    return [(int(banks[index]), end - int(offsets[index])) for index, end in true_end.items()]

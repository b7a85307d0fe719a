"""The banks that were kept of a damaged event, and a well-formed event made of them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.evio import words as w
from evio2arrow.evio.window import Window


class Payload(NamedTuple):
    start: int
    end: int
    port: int


@dataclass
class Roc:
    header: int
    info: list[int] = field(default_factory=list)  # the whole stream info bank
    modules: dict[int, int] = field(default_factory=dict)  # by port
    payloads: list[Payload] = field(default_factory=list)


class Rebuilt(NamedTuple):
    words: Array
    origins: list[tuple[int, int]]  # where each payload bank starts in `words`, and where it did in the file


def frame_head(header: int, clock: tuple[int, ...], more_segments: list[int]) -> list[int]:
    """What stands before a frame's ROC banks. Its length is yet to be set."""
    segments = [w.segment_header(w.FRAME_CLOCK, w.UINT32, w.CLOCK_WORDS), *clock, *more_segments]
    return [0, header, len(segments) + 1, w.bank_header(w.FRAME_INFO, w.BANK_OF_SEGMENTS), *segments]


def rebuild(window: Window, head: list[int], rocs: list[Roc]) -> Rebuilt:
    """With no head, the only ROC bank is the event."""
    pieces: list[Array | list[int]] = [head]
    origins, n_words = [], len(head)
    for roc in rocs:
        payloads = [window.words(bank.start, bank.end) for bank in roc.payloads]
        pieces += [[1 + len(roc.info) + sum(map(len, payloads)), roc.header, *roc.info], *payloads]
        n_words += 2 + len(roc.info)
        for bank, payload in zip(roc.payloads, payloads, strict=True):
            origins.append((n_words, bank.start))
            n_words += len(payload)
    words = np.concatenate([np.asarray(piece, np.uint32) for piece in pieces])
    words[0] = len(words) - 1
    return Rebuilt(words, origins)

"""The frames of a window, each with its row of `frames` and its hits."""

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evio2arrow.arrays import Array, gather, offsets_of, sum_by
from evio2arrow.decode.dumps.hits import CARRIED, FIELDS
from evio2arrow.decode.fadc250 import unpack_hits
from evio2arrow.export.banks import ADDRESS, read_banks, read_frames
from evio2arrow.export.frame_order import Window
from evio2arrow.source.chosen import Events
from evio2arrow.source.timeline.run import Timeline

SUMMED = [name for name in CARRIED if name not in ("frame", "timestamp", "live_streams")]  # over a frame's events


class _Found(NamedTuple):
    """Each but the words has a column per item, whose first value is the frame's place in the window."""

    events: Array  # and then the SUMMED
    streams: Array  # the code
    banks: Array  # the number of hits, and the ADDRESS
    words: Array


def with_hits(timeline: Timeline, window: Window, pool: Executor) -> Iterator[tuple[dict[str, Any], Array]]:
    """The hits are an int32 array with a column for each of FIELDS, ordered by ROC."""
    pieces = pool.map(partial(_read, timeline, window), window.by_part(timeline))
    events, streams, banks, words = (np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True))
    order = np.lexsort((banks[2], banks[0]))
    words, banks = gather(words, offsets_of(banks[1])[order], banks[1, order].astype(np.int64)), banks[:, order]
    streams, every = streams[:, np.lexsort(streams[::-1])], np.arange(window.n_frames + 1)
    first_stream, first_bank = streams[0].searchsorted(every), banks[0].searchsorted(every)
    first_word = offsets_of(banks[1])[first_bank]
    sums = {name: sum_by(events[0], values, window.n_frames) for name, values in zip(SUMMED, events[1:], strict=True)}
    for at, row in enumerate(window.edges[:-1].tolist()):
        held, own = timeline.inputs[window.rows.file[row]], banks[:, first_bank[at] : first_bank[at + 1]]
        frame = {"frame": int(window.rows.frame[row]), "timestamp": int(window.rows.timestamp[row])}
        frame |= {"live_streams": streams[1, first_stream[at] : first_stream[at + 1]].tolist()}
        frame |= {name: int(values[at]) for name, values in sums.items()} | {"run": held.run, "file": held.name}
        fields = dict(zip(ADDRESS, own[2:].repeat(own[1], axis=1), strict=True))
        fields |= unpack_hits(words[first_word[at] : first_word[at + 1]])
        yield frame, np.stack([fields[name] for name in FIELDS], axis=1, dtype=np.int32)


def _read(timeline: Timeline, window: Window, request: tuple[int, int, Array]) -> _Found:
    file, part, rows = request
    held, events, frame = (
        timeline.inputs[file],
        window.rows.event_index[rows],
        window.edges.searchsorted(rows, "right") - 1,
    )
    chosen = held, part, Events.only(events), timeline.selection.rocs
    frames = read_frames(*chosen)
    banks, words = [np.zeros((2 + len(ADDRESS), 0), np.int32)], [np.zeros(0, np.uint32)]
    for columns, its_words in read_banks(*chosen):
        owner = frame[events.searchsorted(columns["part_event"] + held.part_events[part])]
        banks.append(np.array([owner, *(columns[name] for name in ("n_hits", *ADDRESS))], np.int32))
        words.append(its_words)
    summed = np.array([frame, *(frames.columns[name] for name in SUMMED)])
    return _Found(summed, np.array([frame[frames.owner], frames.codes]), np.hstack(banks), np.concatenate(words))

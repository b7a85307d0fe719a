"""The coincidence search with pyevio's decoder and numpy, a process per core.

    python coincidences.py FILE ROCS WORKERS [OUT.npy]

ROCS is `all` or a list such as `7,25`. The rule is evio2arrow's default: 6 hits in less than 32 ns.
FILE is one stripe of several, so its frames are far apart and each record is searched by itself.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
from pyevio.decoders.fadc250_stream import decode_frames, event_words
from pyevio.evio_file import EvioFile

WINDOW_NS, MIN_HITS = 32, 6
RECORDS_PER_TASK = 16

opened = cache(EvioFile)


def search_record(path, rocs, index):
    """Rows of frame, time_ns, duration_ns, n_hits and charge."""
    record = opened(path).get_record(index)
    hits = decode_frames(event_words(record.buffer, *event, record.endian) for event in record.get_event_offsets())
    chosen = slice(None) if rocs is None else np.flatnonzero(np.isin(hits.roc, rocs))
    starts = np.repeat(hits.frames["timestamp"].astype(np.int64), hits.frames["n_hits"])
    time = starts[chosen] + hits.t_ns[chosen]
    order = np.argsort(time)
    time = time[order]
    groups = np.flatnonzero(time[MIN_HITS - 1 :] - time[: 1 - MIN_HITS] < WINDOW_NS)
    if not len(groups):
        return np.empty((0, 5), np.int64)
    is_gap = np.diff(groups) >= MIN_HITS
    first, stop = groups[np.append(True, is_gap)], groups[np.append(is_gap, True)] + MIN_HITS
    charge = np.append(0, np.cumsum(hits.charge[chosen][order], dtype=np.int64))
    frame = hits.frame[chosen][order[first]]
    return np.column_stack(
        [frame, time[first], time[stop - 1] - time[first], stop - first, charge[stop] - charge[first]]
    )


def main(path, rocs, workers, out=None):
    search = partial(search_record, path, None if rocs == "all" else [int(roc) for roc in rocs.split(",")])
    with ProcessPoolExecutor(int(workers)) as pool:
        events = np.concatenate(list(pool.map(search, range(opened(path).record_count), chunksize=RECORDS_PER_TASK)))
    if out:
        np.save(out, events)
    print(f"{len(events):,} events with {events[:, 3].sum():,} hits")


if __name__ == "__main__":
    main(*sys.argv[1:])

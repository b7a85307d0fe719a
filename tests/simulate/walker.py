"""A plain reader of the simulator's files, written from the format's description alone."""

import struct

MAGIC = 0xC0DA0100
COLUMNS = ["frame", "timestamp", "roc", "stream", "port", "channel", "t_ns", "charge"]


def events_of(data):
    """Of each whole, uncompressed record, found by its magic word."""
    order = "<" if struct.pack("<I", MAGIC) in data else ">"
    magic, at = struct.pack(order + "I", MAGIC), 0
    while (at := data.find(magic, at + 1)) > 0:
        words = struct.unpack_from(f"{order}{(len(data) - at + 28) // 4}I", data, at - 28)
        if words[0] != 0x4556494F:
            yield from banks_in(words[words[2] : words[0]])


def banks_in(words):
    """Zeros and a cut bank are passed over."""
    at = 0
    while at < len(words) and at + words[at] < len(words):
        if words[at]:
            yield words[at : at + words[at] + 1]
        at += words[at] + 1


def slices_of(paths):
    """The frame number, the timestamp and the ROC bank of each slice, in the order of the files."""
    for event in (event for path in paths for event in events_of(path.read_bytes())):
        tag = event[1] >> 16
        if tag <= 0xFF60:
            for bank in list(banks_in(event[2:]))[1:] if tag == 0xFF60 else [event]:
                yield event[5], event[6] | event[7] << 32, bank


def hits_of(paths, rocs):
    hits = []
    for frame, timestamp, bank in slices_of(paths):
        for payload in list(banks_in(bank[2:]))[1:] if bank[1] >> 16 in rocs else []:
            address = frame, timestamp, bank[1] >> 16, bank[1] & 15, payload[1] >> 16
            hits += [(*address, word >> 13 & 15, 4 * (word >> 17), word & 8191) for word in payload[2:]]
    return sorted(hits)

"""The tables of a dataset: each column's type, unit and meaning.

Quantities are int64 and addresses int32. Narrower types take the same space on disk, and
wrap silently in users' sums and differences.
"""

import pyarrow as pa

FORMAT_VERSION = 2
N_CHANNELS, N_DCRB_CHANNELS = 16, 96
STREAMS_PER_ROC = 16  # a stream's code in `live_streams` is roc * 16 + stream
FADC250, DCRB, UNKNOWN_MODULE = 0, 1, 0xFF

QUANTITY, ADDRESS = pa.int64(), pa.int32()


def column(name: str, kind: pa.DataType, meaning: str, unit: str = "", nullable: bool = False) -> pa.Field:
    return pa.field(name, kind, nullable, {"meaning": meaning} | ({"unit": unit} if unit else {}))


FRAME = column("frame", QUANTITY, "frame number, as the file has it")
TIMESTAMP = column("timestamp", QUANTITY, "start of the frame, as the file has it", "tick")
ROC = column("roc", ADDRESS, "readout controller, one per crate")
STREAM = column("stream", ADDRESS, "stream mask of the ROC bank")
PORT = column("port", ADDRESS, "payload port, one per board")
T_NS = column("t_ns", QUANTITY, "time since the start of the frame", "ns")
_BANK = [FRAME, TIMESTAMP, ROC, STREAM, PORT]

HITS = pa.schema(
    [
        *_BANK,
        column("channel", ADDRESS, "fADC250 channel, 0 to 15"),
        T_NS,
        column("charge", QUANTITY, "pulse integral; 8191 means overflow", "ADC count"),
    ]
)

DCRB_HITS = pa.schema([*_BANK, column("channel", ADDRESS, "DCRB channel, 0 to 95"), T_NS])

FRAMES = pa.schema(
    [
        FRAME,
        TIMESTAMP,
        column("event_index", QUANTITY, "place among the file's events, from 0"),
        column("byte_offset", QUANTITY, "where the frame, or its compressed record, starts", "byte"),
        column("n_hits", QUANTITY, "fADC250 hits"),
        column("non_fadc_words", QUANTITY, "payload words of other modules"),
        column("errors", QUANTITY, "stretches of the frame that were skipped"),
        column("warnings", QUANTITY, "faults in the frame's structure that cost no hit"),
        column("n_ais_entries", QUANTITY, "entries of the aggregation info segment"),
        column("n_ais_distinct", QUANTITY, "distinct values among those entries"),
        column("live_streams", pa.list_(ADDRESS), "streams that were live, each as roc * 16 + stream"),
    ]
)

PORTS = pa.schema(
    [
        column("part", QUANTITY, "the part of the file that the counts cover"),
        ROC,
        STREAM,
        column("port", ADDRESS, "payload port; null for a stream that showed none", nullable=True),
        column("module_id", ADDRESS, "0 is fADC250, 1 is DCRB; null where port is", nullable=True),
        column("n_banks", QUANTITY, "payload banks; 0 for a mapped port that sent none"),
        column("n_empty_banks", QUANTITY, "banks with no words"),
        column("n_unmapped_banks", QUANTITY, "banks that the payload map did not list"),
        column("n_words", QUANTITY, "payload words; for an fADC250, hits"),
        column("n_flag_words", QUANTITY, "hit words with bit 31 set"),
        column("n_live_frames", QUANTITY, "frames in which the port's stream was live"),
    ]
)

CHECKS = pa.schema(
    [
        column("name", pa.string(), "kind of finding"),
        column("severity", pa.string(), "info, warning or error"),
        column("byte_offset", QUANTITY, "where in the file", "byte", nullable=True),
        column("n_bytes", QUANTITY, "bytes that were not read", "byte", nullable=True),
        *(field.with_nullable(True) for field in (FRAME, ROC, STREAM, PORT)),
        column("count", QUANTITY, "occurrences that the row stands for"),
        column("message", pa.string(), "the finding in words"),
    ]
)

PART = PORTS.field("part")
CHARGE_BINS, CHARGE_BIN_WIDTH = 128, 64
TIME_BINS, TIME_BIN_NS = 64, 1024
CHANNEL_COUNTS = [f"ch{channel}" for channel in range(N_CHANNELS)]

# A row per payload bank that has words. The rows of one stream are in the order of the file.
SCALERS = pa.schema(
    [
        PART,
        column("part_event", QUANTITY, "the frame's place among the part's events, from 0"),
        *_BANK,
        column("non_fadc_words", QUANTITY, "the bank's words, if it is another module's"),
        column("n_flag_words", QUANTITY, "hit words with bit 31 set"),
        *(column(name, QUANTITY, f"hits on channel {name[2:]}") for name in CHANNEL_COUNTS),
    ]
)

# A row per part and channel that fired. A histogram may end at its last bin with hits.
SPECTRA = pa.schema(
    [
        PART,
        *_BANK[2:],
        HITS.field("channel"),
        column("n_hits", QUANTITY, "hits"),
        column("charge_sum", QUANTITY, "sum of their charges", "ADC count"),
        column("n_overflows", QUANTITY, "hits with charge 8191"),
        column("charge_hist", pa.list_(QUANTITY), f"hits in bins of {CHARGE_BIN_WIDTH} ADC counts, from 0"),
        column("time_hist", pa.list_(QUANTITY), f"hits in bins of {TIME_BIN_NS} ns of the frame, from 0"),
    ]
)

DCRB_OCCUPANCY = pa.schema([PART, *_BANK[2:], DCRB_HITS.field("channel"), SPECTRA.field("n_hits")])

COUNT_TABLES = {"scalers": SCALERS, "spectra": SPECTRA}
DCRB_TABLES = {"dcrb_hits": DCRB_HITS, "dcrb_occupancy": DCRB_OCCUPANCY}

# Small tables are one file per input. All others are one file per part.
SMALL_TABLES = {"frames": FRAMES, "ports": PORTS, "checks": CHECKS}
TABLES = {"hits": HITS, **SMALL_TABLES}

"""Files with a row per channel: translation tables, lists of channels to exclude, and calibrations."""

import re

import pyarrow as pa

from evio2arrow.analysis.channel_table import ChannelTable, opened
from evio2arrow.analysis.channel_text import DETECTOR_KEYS, fault
from evio2arrow.engine.connection import Engine
from evio2arrow.engine.text import identifier
from evio2arrow.errors import InputError
from evio2arrow.schema import N_CHANNELS
from evio2arrow.store.location import PathLike

OFFSET_NAMES = ("t_offset_ns", "time_offset", "a0")  # all are subtracted from a hit's time


def read_channel_file(path: PathLike, engine: Engine) -> pa.Table:
    """`roc`, `port` and `channel`, then the file's other columns. `port` is null for a slot that has none."""
    with opened(path, engine) as file:
        addresses = file.addresses()
        others = [name for name in file.columns if name not in file.keys.values()]
        return file.select(addresses, *(f"{file.typed(name)} AS {identifier(name)}" for name in others))


def read_excluded(path: PathLike, engine: Engine) -> pa.Table:
    """`roc`, `port` and `channel` of a list, or of the hot rows of a table that has a `status`."""
    with opened(path, engine) as file:
        if "status" not in file.columns:
            return file.select(file.addresses())
        status = f"lower({file.columns['status']})"
        if row := file.first(
            status, f"NOT coalesce(bool_or({status} IN ('ok', 'hot', 'dead', 'quiet')) OVER (), false)"
        ):
            raise fault(row[0], "only rows whose status is hot count. To exclude all rows, remove the column status.")
        addresses = file.addresses(may_repeat=True)  # once for each run
        return engine.table(f"SELECT DISTINCT {addresses} FROM channel_file WHERE {status} = 'hot' ORDER BY ALL")


def read_calibration(path: PathLike, engine: Engine, cabling: pa.Table | None = None) -> pa.Table:
    """`roc`, `port`, `channel`, `t_offset_ns` and, if the file has it, `gain`. A value that is not known is null."""
    with opened(path, engine) as file:
        values = _calibration_values(file)
        if "roc" in file.keys or not set(DETECTOR_KEYS) <= set(file.columns):
            return file.select(file.addresses(), *values)
        keys = ", ".join(DETECTOR_KEYS)
        if cabling is None or not set(DETECTOR_KEYS) <= set(cabling.column_names):
            raise InputError(f" has rows by {keys}. Give a translation table that has these columns, with --cabling.")
        numbers = file.whole_numbers({key: key for key in DETECTOR_KEYS})
        engine.register("calibrated", file.select(*(f"{sql} AS {key}" for key, sql in numbers.items()), *values))
        engine.register("calibrated_cabling", cabling)
        table = engine.table(f"""
            SELECT roc, port, channel, calibrated.* EXCLUDE ({keys})
            FROM calibrated_cabling JOIN calibrated USING ({keys})
            WHERE port IS NOT NULL AND channel < {N_CHANNELS} ORDER BY ALL""")
        if not table.num_rows:
            raise InputError(f" has no {keys} that the translation table has.")
        return table


def _calibration_values(file: ChannelTable) -> list[str]:
    offset = next((name for name in OFFSET_NAMES if name in file.columns), None)
    unknown = [name for name in file.columns if re.search("offset|delay", name)]
    if offset is None and (unknown or "gain" not in file.columns):
        hint = f"{unknown[0]} is not taken, as its sign is not known" if unknown else "nor is one named gain"
        raise fault(file.header_line, f"no column is named t_offset_ns, which is subtracted from a hit's time; {hint}.")
    values = [f"{file.number(offset) if offset else 'NULL::DOUBLE'} AS t_offset_ns"]
    if "gain" in file.columns:
        gain = file.number("gain")
        if row := file.first(gain, f"{gain} < 0"):
            raise fault(row[0], f"a gain cannot be negative, as {row[1]:g} is.")
        values.append(f"{gain} AS gain")
    return values

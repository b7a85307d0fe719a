"""A file's table of text to checked addresses and numbers. Each fault names its line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from evio2arrow.analysis.channel_text import KEY_NAMES, column_name, fault, read_cells
from evio2arrow.engine.connection import Engine
from evio2arrow.engine.text import file_pattern, literal
from evio2arrow.errors import InputError, QueryError
from evio2arrow.schema import N_CHANNELS
from evio2arrow.store.location import PathLike, describe

READERS = {".parquet": "read_parquet", ".json": "read_json", ".jsonl": "read_json"}
DCRB_CRATES = [44, 45, 46, 53, 54, 55]
MAX_ADDRESS = 0xFFFF
NUMBER, WHOLE = r"[-+]?(\d{1,18}(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?", r"[-+]?\d+(\.0*)?"
NO_VALUE = ["na", "n/a", "#n/a", "nan", "null", "none", "-"]  # in a column of numbers


@contextmanager
def opened(path: PathLike, engine: Engine) -> Iterator["ChannelTable"]:
    try:
        yield ChannelTable(Path(path), engine)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {describe(error)}.") from None
    except QueryError as error:
        raise InputError(f"{path} cannot be read as a table: {str(error).splitlines()[0]}") from None
    except InputError as error:
        raise InputError(f"{path}{error}") from None


class ChannelTable:
    """Its cells are text in the table `channel_file`. The methods that give SQL first check what it will read."""

    def __init__(self, path: Path, engine: Engine) -> None:
        self._engine, self._separator = engine, ""
        if reader := READERS.get(path.suffix.lower()):
            source = literal(file_pattern(str(path.resolve(strict=True))))
            cells = engine.table(f"SELECT row_number() OVER (), COLUMNS(*)::VARCHAR FROM {reader}({source})")
            self.header_line, names = 1, engine.sql(f"FROM {reader}({source})").columns
            cells = cells.rename_columns(["line", *(f"c{index}" for index in range(len(names)))])
        else:
            cells, self._separator = read_cells(path, engine)
            (self.header_line, *names), cells = cells.slice(0, 1).to_pylist()[0].values(), cells.slice(1)
        engine.register("channel_file", cells)
        self.columns = self._named_columns(names)
        self.keys = {key: name for key, known in KEY_NAMES.items() for name in reversed(known) if name in self.columns}

    def _named_columns(self, names: list[str]) -> dict[str, str]:
        named = {index: column_name(name) for index, name in enumerate(names) if name}
        if twice := [name for name in named.values() if list(named.values()).count(name) > 1]:
            raise fault(self.header_line, f"two columns are named {twice[0]}.")
        spare = ", ".join(["NULL", *(f"c{index}" for index in range(max(named, default=-1) + 1, len(names)))])
        if row := self.first("NULL", f"coalesce({spare}) IS NOT NULL"):
            raise fault(row[0], f"there are more values than line {self.header_line} has names.")
        return {name: f"c{index}" for index, name in named.items()}

    def select(self, *columns: str) -> pa.Table:
        return self._engine.table(f"SELECT {', '.join(columns)} FROM channel_file ORDER BY channel_file.line")

    def first(self, values: str, condition: str) -> tuple[Any, ...]:
        """The line and these values of the first row that meets the condition; empty if none does."""
        rows = f"SELECT line, {values}, {condition} AS is_met FROM channel_file"
        return next(
            iter(self._engine.rows(f"SELECT * EXCLUDE is_met FROM ({rows}) WHERE is_met ORDER BY line LIMIT 1")), ()
        )

    def addresses(self, may_repeat: bool = False) -> str:
        for needed, names in (({"roc"}, "crate or roc"), ({"slot", "port"}, "slot or port"), ({"channel"}, "channel")):
            if not needed & set(self.keys):
                raise fault(
                    self.header_line, f"no column is named {names}. The columns are: {', '.join(self.columns)}."
                )
        numbers = self.whole_numbers(self.keys, may_repeat)
        roc, slot, channel = numbers["roc"], numbers.get("slot", "NULL"), numbers["channel"]
        slots = [slot for (slot,) in self._engine.rows("SELECT slot(range) FROM range(1, 17) ORDER BY range")]
        port = numbers.get("port", f"list_position({slots}, {slot})")
        if row := self.first(
            f"{port}, {slot}", f"list_position({slots}, {slot}) IS DISTINCT FROM {port} AND {slot} >= 0"
        ):
            raise fault(row[0], f"port {row[1]} is not in slot {row[2]}. Keep one of the two columns.")
        self._check_channels(roc, port, channel)
        return f"{roc} AS roc, {port} AS port, {channel} AS channel"

    def _check_channels(self, roc: str, port: str, channel: str) -> None:
        """Other modules have more channels. An fADC250 is told by a crate or a full board that ends at 16."""
        ends_crate = f"max({channel}) OVER (PARTITION BY {roc}) = {N_CHANNELS}"
        board = f"list_sort(list({channel}) OVER (PARTITION BY {roc}, {port}))"
        from_one = f"({ends_crate} OR {board} = range(1, {N_CHANNELS + 1}))"
        if row := self.first(roc, f"{channel} = {N_CHANNELS} AND {roc} NOT IN {DCRB_CRATES} AND {from_one}"):
            raise fault(row[0], f"crate {row[1]} has a channel 16, but an fADC250's are 0 to 15. Count them from 0.")

    def whole_numbers(self, keys: dict[str, str], may_repeat: bool = False) -> dict[str, str]:
        """The columns that tell the rows apart."""
        numbers = {}
        for key, name in keys.items():
            cell, (value, _) = self.columns[name], self._as_number(name)
            may_lack = key == "slot" and "port" in keys  # ports above 16 have no slot
            is_good = (
                f"coalesce({value} BETWEEN 0 AND {MAX_ADDRESS} AND {value} % 1 = 0, {may_lack} AND {cell} IS NULL)"
            )
            if row := self.first(cell, f"NOT {is_good}"):
                raise fault(row[0], f"{name} must be a whole number from 0 to {MAX_ADDRESS}, not {row[1] or ''!r}.")
            numbers[key] = f"{value}::INTEGER"
        address = ", ".join(numbers.values())
        earliest = f"min(line) OVER (PARTITION BY {address})"
        if not may_repeat and (row := self.first(f"{earliest}, {address}", f"{earliest} < line")):
            channel = ", ".join(f"{name} {value}" for name, value in zip(keys.values(), row[2:], strict=True))
            raise fault(row[0], f"{channel} is already on line {row[1]}.")
        return numbers

    def number(self, name: str) -> str:
        value, is_odd = self._as_number(name)
        if row := self.first(self.columns[name], is_odd):
            raise fault(row[0], f"{name} is a column of numbers, but has {row[1]!r}. Write a number, or nothing.")
        return value

    def typed(self, name: str) -> str:
        """Text, unless all but a few of the cells are numbers."""
        cell, text, (value, is_odd) = self.columns[name], self._signed(name), self._as_number(name)
        is_whole = f"regexp_full_match(replace({text}, ',', '.'), {literal(WHOLE)})"
        ((n_numbers, n_odd, n_whole, n_cells),) = self._engine.rows(f"""
            SELECT count({value}), count(*) FILTER ({is_odd}), count({value}) FILTER ({is_whole}), count({cell})
            FROM channel_file""")
        if n_cells and (not n_numbers or n_odd > max(1, n_numbers // 10)):
            return cell
        self.number(name)
        return f"try_cast(regexp_extract({text}, '^[-+]?\\d+') AS BIGINT)" if n_whole == n_numbers else value

    def _signed(self, name: str) -> str:
        """With the minus sign of a typeset table as a plain one."""
        return f"replace({self.columns[name]}, '\N{MINUS SIGN}', '-')"

    def _as_number(self, name: str) -> tuple[str, str]:
        """A cell's value, and whether it is something else. Between semicolons, a column may have decimal commas."""
        cell, text = self.columns[name], self._signed(name)
        if self._separator == ";" and self.first("NULL", rf"regexp_full_match({text}, '[-+]?\d*,\d+([eE].*)?')"):
            text = f"translate({text}, ',.', '.,')"
        value = f"if(regexp_full_match({text}, {literal(NUMBER)}), try_cast({text} AS DOUBLE), NULL)"
        return value, f"{value} IS NULL AND lower({cell}) NOT IN {literal(NO_VALUE)}"

"""Text files with a row per channel, as people save them: translation tables and hot-channel lists."""

import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from evio2arrow.engine.connection import Engine
from evio2arrow.errors import InputError
from evio2arrow.store.location import PathLike, describe

# Of several names for one key, the first that a file has counts.
KEY_NAMES = {
    "roc": ("roc", "rocid", "roc_id", "crate"),
    "slot": ("slot",),
    "port": ("port",),
    "channel": ("channel", "chan", "ch"),
}
CLAS12_COLUMNS = ["crate", "slot", "channel", "sector", "layer", "component", "order"]
SPREADSHEET_ERROR = r"#(?:N/A|[A-Z/0]+[!?])"  # a value, though it looks like a comment
END_COMMENT = re.compile(rf'^((?:[^"]|"[^"]*")*?)\s+(?!{SPREADSHEET_ERROR}|#\d)#.*$')
MAX_ADDRESS = 0xFFFF
LINE = "#line"  # no column of a file has this name, as names lose a leading `#`


class Line(NamedTuple):
    number: int
    text: str

    @property
    def words(self) -> list[str]:
        return re.findall(r"[^\s,;\"#&]+", self.text.lower())

    @property
    def is_comment(self) -> bool:
        return bool(re.match(rf'[\s"]*(?!{SPREADSHEET_ERROR})#', self.text))

    @property
    def has_numbers(self) -> bool:
        return len([word for word in self.words if re.fullmatch(r"[-+]?[\d.]+", word)]) >= 3

    @property
    def n_keys(self) -> int:
        keys = {key for key, names in KEY_NAMES.items() if set(names) & set(self.words)}
        return len({"port" if key == "slot" else key for key in keys})


def read_channel_file(path: PathLike, engine: Engine) -> pl.DataFrame:
    """`roc`, `port` and `channel`, then the file's other columns. `port` is null for a slot that has none."""
    try:
        header, rows = _header_and_rows(_lines(path))
        table = _parse(header, rows)
        keys = _key_columns(header, table.columns)
        addresses = _addresses(table, keys, dict(engine.rows("SELECT slot(range), range FROM range(1, 17)")))
    except InputError as error:
        raise InputError(f"{path}{error}") from None
    return addresses.hstack([_typed(column) for column in table.drop(LINE, *keys.values())])


def _fault(line: int, cause: str) -> InputError:
    return InputError(f", line {line}: {cause}")


def _lines(path: PathLike) -> list[Line]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f" cannot be read: {describe(error)}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _fault(line, "this is not UTF-8 text. Save the file as CSV UTF-8.") from None
    return [line for line in map(Line._make, enumerate(text.split("\n"), 1)) if line.words]


def _header_and_rows(lines: list[Line]) -> tuple[Line, list[Line]]:
    """A title may stand above the header. A CCDB dump has its header in a comment, or none."""
    first_row = _first_row([line for line in lines if not line.is_comment])
    above = [line for line in lines if first_row is None or line.number < first_row.number]
    plain = [line for line in above if not line.is_comment]
    width = len(first_row.words) if first_row else None
    commented = [line for line in above if line.n_keys == 3 and width in (None, len(line.words))]
    if plain and (any(line.n_keys for line in plain) or len(plain[-1].words) == width):
        header = max(reversed(plain), key=lambda line: line.n_keys)
    elif commented:
        header = Line(commented[-1].number, commented[-1].text.lstrip("#& \t"))
    elif first_row and width == len(CLAS12_COLUMNS) and not plain and not _separator(first_row):
        header = Line(first_row.number - 1, " ".join(CLAS12_COLUMNS))
    else:
        number = (first_row or (plain or [Line(1, "")])[0]).number
        raise _fault(number, "a header must come first and name the columns, such as: crate,slot,channel")
    return header, [line for line in lines if line.number > header.number and not line.is_comment]


def _first_row(lines: list[Line]) -> Line | None:
    """Above the header, a line with numbers is a title if it has letters too."""
    named = next((line.number for line in lines if line.n_keys == 3), 0)
    rows = (line for line in lines if line.has_numbers and line.n_keys < 3)
    return next((line for line in rows if line.number > named or not re.search("[A-Za-z]", line.text)), None)


def _separator(line: Line) -> str:
    """Empty where blanks separate."""
    unquoted = re.sub(r'"[^"]*"', "", line.text.partition(" #")[0])
    return max(("", ";", ","), key=lambda mark: unquoted.count(mark) if mark else 0)


def _parse(header: Line, rows: list[Line]) -> pl.DataFrame:
    """All as text. A spare column shows the rows that have too many values."""
    lines = [header, *rows]
    is_tabbed = all("\t" in line.text.strip() for line in lines) and len(set(map(_count_tabs, lines))) == 1
    separator = _separator(header) or ("\t" if is_tabbed else " ")
    for line in lines:
        if line.text.count('"') % 2:
            raise _fault(line.number, "a quotation mark is not closed.")
    texts = [_tidy(line.text, separator) for line in lines]
    schema = {str(index): pl.String for index in range(max(text.count(separator) for text in texts) + 1)}
    texts.insert(0, separator.join(schema))
    try:
        cells = pl.read_csv("\n".join(texts).encode(), separator=separator, schema=schema)
    except pl.exceptions.PolarsError as error:
        raise InputError(f" cannot be read as a table: {str(error).splitlines()[0]}") from None
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    names = {
        index: "_".join(name.lstrip("#").lower().split()) for index, name in cells.row(0, named=True).items() if name
    }
    if twice := [name for name in names.values() if list(names.values()).count(name) > 1]:
        raise _fault(header.number, f"two columns are named {twice[0]}.")
    table = cells[1:].with_columns(pl.Series(LINE, [line.number for line in rows], pl.Int64))
    spare = [index for index in schema if int(index) > max(map(int, names))]
    if row := _first(table, pl.any_horizontal(False, *(pl.col(index).is_not_null() for index in spare))):
        raise _fault(row[LINE], f"there are more values than line {header.number} has names.")
    if separator == " " and (row := _first(table, pl.col(max(names, key=int)).is_null())):  # which one is missing?
        raise _fault(row[LINE], f"there are fewer values than line {header.number} has names.")
    return table.select(LINE, *(pl.col(index).alias(name) for index, name in names.items()))


def _count_tabs(line: Line) -> int:
    return line.text.count("\t")


def _tidy(text: str, separator: str) -> str:
    """Drops a comment at the end and the blanks around values, but nothing between quotation marks."""
    pieces = END_COMMENT.sub(r"\1", text).split('"')
    gap = r"\s+" if separator == " " else f" *{separator} *"
    pieces[::2] = [re.sub(gap, separator, piece) for piece in pieces[::2]]
    return '"'.join(pieces).strip(" ")


def _first(table: pl.DataFrame, is_faulty: pl.Expr) -> dict[str, int]:
    return next(table.filter(is_faulty).iter_rows(named=True), {})


def _key_columns(header: Line, columns: list[str]) -> dict[str, str]:
    keys = {key: name for key, names in KEY_NAMES.items() for name in reversed(names) if name in columns}
    for needed, names in (({"roc"}, "crate or roc"), ({"slot", "port"}, "slot or port"), ({"channel"}, "channel")):
        if not needed & set(keys):
            raise _fault(header.number, f"no column is named {names}. The columns are: {', '.join(columns[1:])}.")
    return keys


def _addresses(table: pl.DataFrame, keys: dict[str, str], port_of_slot: dict[int, int]) -> pl.DataFrame:
    for key, name in keys.items():
        number = pl.col(name).cast(pl.Float64, strict=False)
        is_address = (number.is_between(0, MAX_ADDRESS) & (number == number.floor())).fill_null(False)
        may_lack = pl.col(name).is_null() & (key == "slot" and "port" in keys)  # ports above 16 have no slot
        if row := _first(table, ~is_address & ~may_lack):
            raise _fault(row[LINE], f"{name} must be a whole number from 0 to {MAX_ADDRESS}, not {row[name] or ''!r}.")
    found = table.select(LINE, **{key: pl.col(name).cast(pl.Float64).cast(pl.Int32) for key, name in keys.items()})
    if row := _first(found.with_columns(first=pl.col(LINE).first().over(list(keys))), pl.col("first") != pl.col(LINE)):
        channel = ", ".join(f"{name} {row[key]}" for key, name in keys.items())
        raise _fault(row[LINE], f"{channel} is already on line {row['first']}.")
    if "slot" in keys:
        port = pl.col("slot").replace_strict(port_of_slot, default=None, return_dtype=pl.Int32)
        if "port" not in keys:
            found = found.with_columns(port=port)
        elif row := _first(found, pl.col("slot").is_not_null() & port.ne_missing(pl.col("port"))):
            raise _fault(row[LINE], f"port {row['port']} is not in slot {row['slot']}. Keep one of the two columns.")
    return found.select("roc", "port", "channel")


def _typed(column: pl.Series) -> pl.Series:
    for kind in (pl.Int64, pl.Float64):
        if (numbers := column.str.replace(r"\.0+$", "").cast(kind, strict=False)).null_count() == column.null_count():
            return numbers
    return column

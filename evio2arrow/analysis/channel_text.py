"""Finds the table in a text file as people save it, under titles and between comments. DuckDB parses it."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from evio2arrow.engine.connection import Engine
from evio2arrow.engine.text import file_pattern, literal
from evio2arrow.errors import InputError

# Of several names for one key, the first that a file has counts.
KEY_NAMES = {
    "roc": ("roc", "rocid", "roc_id", "crate"),
    "slot": ("slot",),
    "port": ("port",),
    "channel": ("channel", "chan", "ch"),
}
DETECTOR_KEYS = ("sector", "layer", "component")
CLAS12_HEADER = "crate slot channel sector layer component order"

HASH = r"#(?!N/A|[A-Z/0]+[!?])"  # but not a spreadsheet's error value
QUOTED = re.compile(r'((?<![^,;\s])"[^"]*(?:""[^"]*)*"(?![^,;\s]))')
LINE = re.compile(rf"^[ \t]*{HASH}.*|^(?:{QUOTED.pattern}|(?<=\s)# .*|.)*", re.MULTILINE)
END_COMMENT, HEADER_COMMENT = re.compile(rf"\s+{HASH}(?!\d)"), re.compile(r"(?<![,;\s])\s+# +\w")


class Line(NamedTuple):
    """A line break between quotation marks does not end it."""

    number: int
    text: str

    @property
    def is_comment(self) -> bool:
        return bool(re.match(rf'[\s"]*{HASH}', self.text))

    @property
    def masked(self) -> str:
        return QUOTED.sub(lambda match: "_" * len(match[0]), self.text)

    @property
    def separator(self) -> str:
        return max(" ;,", key=lambda mark: mark != " " and self.masked.partition(" # ")[0].count(mark))

    @property
    def names(self) -> list[str]:
        """A rough cut, which is enough to tell a header from a title or a row."""
        return [
            column_name(cell.strip('" '))
            for cell in self.text.partition(" # ")[0].split(self.separator.strip() or None)
        ]

    @property
    def is_row(self) -> bool:
        is_number = [bool(re.fullmatch(r"[-+]?[\d.]+", name)) for name in self.names]
        return not self.is_comment and sum(is_number) >= 3 and (is_number[0] or self.separator != " ")

    @property
    def n_keys(self) -> int:
        keys = {"port" if key == "slot" else key for key, names in KEY_NAMES.items() if set(names) & set(self.names)}
        return max(len(keys), len(set(DETECTOR_KEYS) & set(self.names)))

    def width(self, separator: str) -> int:
        return len(self.masked.split(separator.strip(" ") or None))

    def without(self, comment: re.Pattern[str]) -> "Line":
        match = comment.search(self.masked)
        return self._replace(text=self.text[: match.start()]) if match else self


class Cells(NamedTuple):
    table: pa.Table  # `line`, then text in `c0`, `c1` and so on; the header is the first row
    separator: str


def column_name(text: str) -> str:
    return "_".join(text.lstrip("#").lower().split()) or text


def fault(line: int, cause: str) -> InputError:
    """Whoever knows the file puts its name in front."""
    return InputError(f", line {line}: {cause}")


def read_cells(path: Path, engine: Engine) -> Cells:
    header, rows = _header_and_rows(list(_lines(path)))
    separator = header.separator
    if (
        separator == " "
        and len({line.text.count("\t") for line in (header, *rows)}) == 1
        and "\t" in header.text.strip()
    ):
        separator = "\t"
    lines = _without_comments(header, rows, separator)
    for line in lines:
        _check(line, lines[0], separator)
    width = max(line.width(separator) for line in lines)
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    with tempfile.TemporaryDirectory() as folder:
        tidy = Path(folder, "table.csv")
        tidy.write_text(
            "".join(f"{line.number}{separator}{_tidy(line, separator)}\n" for line in lines), "utf-8", newline=""
        )
        table = engine.table(f"""
            SELECT line, nullif(regexp_replace(COLUMNS(* EXCLUDE line), '^[\\s\\pZ]+|[\\s\\pZ]+$', '', 'g'), '')
            FROM read_csv({literal(file_pattern(str(tidy)))}, columns = {{line: 'BIGINT', {columns}}}, header = false,
                delim = {literal(separator)}, quote = '"', escape = '"', auto_detect = false, null_padding = true,
                parallel = false)""")
    return Cells(table.rename_columns(["line", *(f"c{index}" for index in range(width))]), separator)


def _lines(path: Path) -> Iterator[Line]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise fault(line, "this is not UTF-8 text. Save the file as CSV UTF-8.") from None
    number = 1
    for match in LINE.finditer(text):
        if re.search(r'[^\s,;"]', match[0]):
            yield Line(number, match[0])
        number += 1 + match[0].count("\n")


def _header_and_rows(lines: list[Line]) -> tuple[Line, list[Line]]:
    """A title may stand above the header. A CCDB dump has its header in a comment, or none."""
    row = next((line for line in lines if line.is_row), None)
    above = [line for line in lines if row is None or line.number < row.number]
    plain = [line for line in above if not line.is_comment]
    commented = [line._replace(text=line.text.lstrip("#& \t")) for line in reversed(above) if line.is_comment]

    def fits(line: Line) -> bool:
        return row is None or line.width(line.separator) == row.without(END_COMMENT).width(row.separator)

    candidates = [line for line in plain if line.n_keys or fits(line)]
    candidates += [line for line in commented if line.n_keys == 3 and fits(line)]
    if row and not plain and row.separator == " " and fits(implied := Line(row.number - 1, CLAS12_HEADER)):
        candidates.append(implied)
    if not candidates:
        number = (row or (plain or [Line(1, "")])[0]).number
        raise fault(number, "a header must come first and name the columns, such as: crate,slot,channel")
    header = max(candidates, key=lambda line: (line.n_keys, line in plain, fits(line)))
    return header, [line for line in lines if line.number > header.number and not line.is_comment]


def _without_comments(header: Line, rows: list[Line], separator: str) -> list[Line]:
    """A `#` is part of a name or a value if the columns add up only with it."""
    short_header, short_rows = header.without(HEADER_COMMENT), [row.without(END_COMMENT) for row in rows]
    if all(row.width(separator) <= short_header.width(separator) for row in short_rows):
        header = short_header
    width = header.width(separator)
    pairs = zip(rows, short_rows, strict=True)
    return [header, *(row if short.width(separator) < width == row.width(separator) else short for row, short in pairs)]


def _check(line: Line, header: Line, separator: str) -> None:
    if re.search(rf'(^|{separator}) *"', line.masked):
        raise fault(line.number, "a quotation mark is not closed at the end of its value.")
    if separator == " " and line.width(" ") < header.width(" "):  # which one is missing?
        raise fault(line.number, f"there are fewer values than line {header.number} has names.")


def _tidy(line: Line, separator: str) -> str:
    """Drops the blanks around values, but nothing between quotation marks."""
    pieces = QUOTED.split(line.text)
    pieces[::2] = [
        re.sub(r"\s+" if separator == " " else f" *{separator} *", separator, piece) for piece in pieces[::2]
    ]
    return "".join(pieces).strip(" ")

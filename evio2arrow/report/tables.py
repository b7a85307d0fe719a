"""Tables for a terminal. Text is wrapped and numbers never are: for them, the last columns are left out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

NUMBER = re.compile(r"|-|all|-?(inf|nan)|[-+]?\d[-+\d,.e]*( ?[^\s\d]{1,4})?")  # with its unit, or what stands for one
GAP = 2
LEAST_TEXT_WIDTH, LONGEST_WHOLE_WORD = 16, 44  # the longest integer of DuckDB has 40 characters


class Column(NamedTuple):
    heading: str
    cells: list[str]
    is_numeric: bool

    @property
    def full_width(self) -> int:
        return _widest(line for text in (self.heading, *self.cells) for line in text.splitlines())

    @property
    def least_width(self) -> int:
        words = (word for text in (self.heading, *self.cells) for word in text.split())
        of_cells = _widest(self.cells) if self.is_numeric else min(self.full_width, LEAST_TEXT_WIDTH)
        return max(of_cells, min(_widest(words), LONGEST_WHOLE_WORD))


@dataclass(frozen=True)
class FittedTable:
    columns: list[Column]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = self._widths(options.max_width)
        shown, left_out = self.columns[: len(widths)], self.columns[len(widths) :]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, GAP - 1, 0, 0))
        for column, width in zip(shown, widths, strict=True):
            justify: Any = "right" if column.is_numeric else "left"
            table.add_column(Text(column.heading), justify=justify, overflow="fold", width=width)
        for row in zip(*(column.cells for column in shown), strict=True):
            table.add_row(*map(Text, row))
        yield table
        if left_out:
            names = ", ".join(" ".join(column.heading.split()) for column in left_out)
            yield Text(f"No room for {names}. Widen the terminal, or use a pipe.", "dim")

    def _widths(self, room: int) -> list[int]:
        """Of as many columns as fit. Those that lack least get their full width first."""
        least = [min(column.least_width, room) for column in self.columns]
        widths = least[: sum(end <= room + GAP for end in accumulate(width + GAP for width in least))]
        spare = room + GAP - sum(width + GAP for width in widths)
        for lack, place in sorted((self.columns[at].full_width - width, at) for at, width in enumerate(widths)):
            widths[place] += min(lack, spare)
            spare -= min(lack, spare)
        return widths


def _widest(texts: Iterable[str]) -> int:
    return max([1, *map(cell_len, texts)])


def columns(headings: Sequence[str], rows: Sequence[Sequence[Any]], null: str = "") -> RenderableType:
    """The most important columns come first."""
    return FittedTable([_column(heading, [row[at] for row in rows], null) for at, heading in enumerate(headings)])


def _column(heading: str, values: list[Any], null: str) -> Column:
    cells = [null if value is None else f"{value:,}" if type(value) is int else str(value) for value in values]
    return Column(heading, cells, all(cell == null or NUMBER.fullmatch(cell) for cell in cells))


def key_values(rows: Iterable[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for key, value in rows:
        table.add_row(Text(key), Text(value))
    return table

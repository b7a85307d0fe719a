"""The files of `sql/`. Each holds one macro, named after the file, under a comment that documents it."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from evio2arrow import schema

PACKAGE = Path(__file__).parents[1]
_TIME_SUMS = ", ".join(f"coalesce(sum(hist[{index + 1}]), 0)::BIGINT" for index in range(schema.TIME_BINS))
# The converter counts in these bins, so the schema gives them to both.
GENERATED = {
    "charge_step": f"""-- The width of the charge bins in `spectra`, in ADC counts.
--     SELECT charge_step();
CREATE OR REPLACE MACRO charge_step() AS {schema.CHARGE_BIN_WIDTH};
""",
    "time_step_ns": f"""-- The width of the time bins in `spectra`.
--     SELECT time_step_ns();
CREATE OR REPLACE MACRO time_step_ns() AS {schema.TIME_BIN_NS};
""",
    "time_sums": f"""-- Adds up time histograms of `spectra`, bin by bin.
--     SELECT roc, time_sums(time_hist) FROM spectra GROUP BY roc;
CREATE OR REPLACE MACRO time_sums(hist) AS [{_TIME_SUMS}];
""",
}


class Macro(NamedTuple):
    name: str
    text: str

    @property
    def summary(self) -> str:
        comment = " ".join(line[3:] for line in self.text.splitlines() if re.match(r"-- \S", line))
        return re.split(r"(?<=\.)\s", comment)[0]

    @property
    def signature(self) -> str:
        return self.text.partition("CREATE OR REPLACE MACRO ")[2].partition(") AS")[0] + ")"

    @property
    def code(self) -> str:
        return re.sub(r"--.*", "", self.text)

    @property
    def usual_words(self) -> set[str]:
        """Among them are the tables that it reads by default: no hits, and of a choice of tables only the first."""
        return words_in(re.sub(r"(query_table\(if\(.*?, '\w+').*", r"\1", self.code)) - {"hits", "dcrb_hits"}


@cache
def all_macros() -> dict[str, Macro]:
    # A wheel has the folder inside the package, and a source tree beside it.
    folder = PACKAGE / "sql" if (PACKAGE / "sql").is_dir() else PACKAGE.parent / "sql"
    files = {path.stem: Macro(path.stem, path.read_text(encoding="utf-8")) for path in sorted(folder.glob("*.sql"))}
    return files | {name: Macro(name, text) for name, text in GENERATED.items()}


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def called_in(query: str) -> set[str]:
    return set(re.findall(r"(\w+)\"?\s*\(", query.lower())) & set(all_macros())


def in_order(names: Iterable[str]) -> list[Macro]:
    """These macros and those that they call, each after all that it calls."""
    ordered: dict[str, Macro] = {}
    for name in sorted(names):
        macro = all_macros()[name]
        ordered |= {needed.name: needed for needed in [*in_order(called_in(macro.code) - {name}), macro]}
    return list(ordered.values())

import re

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from evio2arrow.report import terminal
from tests.build import write

NUMBERS = st.one_of(st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False))


def printed(renderable, width=80):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get()


@settings(max_examples=40)
@given(st.lists(NUMBERS, min_size=1, max_size=14), st.integers(0, 14), st.integers(40, 120))
def test_each_number_is_whole_or_its_column_is_named_as_left_out(numbers, text_place, width):
    values = {f"c{place}": [number] for place, number in enumerate(numbers)}
    table = pa.table(values).add_column(min(text_place, len(numbers)), "text", [["many words " * 20]])
    shown, _, note = printed(terminal.rows(table, 40), width).partition("No room for")
    for name, (number,) in values.items():
        is_shown = name in shown.split()
        assert is_shown != (name in re.findall(r"\w+", note))
        assert not is_shown or str(number) in shown.split()


def test_a_table_that_just_fits_is_whole():
    table = terminal.columns(["a", "b", "rate"], [[10**25, 10**25, "1.25 MHz"]])
    assert printed(table).splitlines()[2] == f"{10**25:,}  {10**25:,}  1.25 MHz"
    assert "No room for rate." in printed(table, 79)


def test_text_is_wrapped_before_a_column_is_left_out():
    words = [f"word{n}" for n in range(60)]
    shown = printed(terminal.columns(["verdict", "hits"], [[" ".join(words), 3_000_000_000]]))
    assert set(shown.split()) >= {*words, "3,000,000,000"}


def test_a_channel_keeps_its_status_and_rate_beside_many_cabling_columns(planted, tmp_path):
    names = ",".join(f"component{n}" for n in range(9))
    cabling = write(tmp_path / "tt.csv", f"crate,slot,channel,{names}\n7,9,12{',123456' * 9}\n".encode())
    shown = printed(terminal.channels(planted.judge_channels(cabling=cabling, status="hot").notable().to_arrow()))
    assert re.search(r"7 +3 +9 +12 +hot +[\d,]+ +[\d.]+ [kM]Hz +123,456", shown)
    assert "component8, times median" in " ".join(shown.split())

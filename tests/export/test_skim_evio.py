import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pyevio import EvioFile
from pyevio.decoders import fadc250_stream

import evio2arrow
from evio2arrow.export import skim_evio
from evio2arrow.pipeline import evio_input
from evio2arrow.simulate import true_hits
from tests import build
from tests.build import Stream, frame, hit, rows_of, sro_bytes, to_bytes, write
from tests.export.unclean import SHAPES, converted, scenario

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def streams(number, rocs=(7, 9)):
    return [Stream(roc, {3: [hit(1, 8, number + roc)]}) for roc in rocs]


def pyevio_hits(path):
    with EvioFile(str(path)) as file:
        records = map(file.get_record, range(file.record_count))
        places = [(record.buffer, *place) for record in records for place in record.get_event_offsets()]
        found = fadc250_stream.decode_frames(
            [np.array(fadc250_stream.event_words(*at, file.header.endian)) for at in places]
        )
    timestamps = found.frames["timestamp"][found.frames["event_index"].searchsorted(found.event_index)]
    return pl.DataFrame({name: timestamps if name == "timestamp" else getattr(found, name) for name in build.COLUMNS})


@pytest.fixture
def data(cli):
    for stripe in range(2):
        write(Path(f"raw/sro_5.evio.{stripe}"), sro_bytes([frame(n, streams(n)) for n in range(stripe, 20, 2)]))
    return evio2arrow.convert("raw").path


@pytest.mark.parametrize("shape", SHAPES)
def test_pyevio_reads_the_true_hits_in_the_order_of_time(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(evio_input, "MIN_PART_BYTES", 4096)
    monkeypatch.setattr(skim_evio, "WINDOW_WORDS", 8000)
    monkeypatch.setattr(skim_evio, "RECORD_WORDS", 1000)
    hits = pyevio_hits(converted(tmp_path, shape).select(rocs="7").skim(tmp_path / "skim.evio"))
    truth = pl.DataFrame(true_hits(scenario(shape), epochs=True)).filter(roc=7).sort("elapsed_frames")
    assert rows_of(hits) == rows_of(truth)
    assert hits["frame"].to_list() == truth["frame"].to_list()


@pytest.mark.parametrize(("order", "compression"), [("<", None), (">", "gzip")])
def test_frames_are_copied_bit_for_bit(cli, order, compression):
    events = [frame(number, streams(number)) for number in range(9)]
    write(Path("sro_5.evio"), build.file_header(order) + build.record(events, order, compression))
    cli("convert", "sro_5.evio", "-o", "whole")
    assert cli("skim", "whole", "--frames", "2-3,7", "-o", "a.evio").stdout.startswith("a.evio: 3 frames")
    record = build.record([events[2], events[3], events[7]], order)
    assert Path("a.evio").read_bytes()[56:-56] == record


def test_a_skim_leads_back_to_the_raw_frames_of_its_crates(cli, data):
    cli("skim", data, "--frames", "4-9", "--rocs", 9, "-o", "skim")
    cli("skim", "skim", "--frames", "7-15", "-o", "a.evio")
    assert Path("a.evio").read_bytes()[:-56].endswith(b"".join(to_bytes(frame(n, streams(n, [9]))) for n in (7, 8, 9)))


def test_raw_files_that_have_moved_or_changed_are_named(cli, data):
    shutil.move("raw", "tape")
    assert "sro_5.evio.0 is not there" in cli("skim", data, "-o", "a.evio").stderr
    assert cli("skim", data, "-o", "a.evio", "--raw", "tape").exit_code == 0
    file = Path("tape/sro_5.evio.1")
    file.write_bytes(file.read_bytes()[:-1] + b"\x01")
    result = cli("skim", data, "-o", "b.evio", "--raw", "tape")
    assert (result.exit_code, "sro_5.evio.1 has changed" in result.stderr) == (2, True)
    assert sorted(path.name for path in Path().iterdir()) == ["a.evio", "raw.parquet", "tape"]


def test_raw_data_is_never_replaced(cli, data):
    before = (file := Path("raw/sro_5.evio.0")).read_bytes()
    result = cli("skim", data, "--frames", 4, "-o", file)
    assert (result.exit_code, "is raw data" in result.stderr, file.read_bytes()) == (2, True, before)

import shutil

import polars as pl
import pytest

import evio2arrow
from evio2arrow import DataWarning, dumps
from evio2arrow.simulate import true_hits
from tests.build import Stream, frame, rows_of, sro_bytes, write
from tests.export.unclean import SHAPES, assert_same, concerns, converted, scenario

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def round_trip(data, folder, **options):
    data.dump(folder / "dumps", "asdf", level=0, **options)
    return evio2arrow.convert(folder / "dumps", folder / "again")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_run_dumped_and_converted_again_has_its_hits_rates_and_verdict(tmp_path, shape):
    again = round_trip(data := converted(tmp_path, shape), tmp_path)
    assert rows_of(again.hits) == rows_of(true_hits(scenario(shape)))
    assert concerns(again) == concerns(data)
    assert_same(again, data, "FROM live_time()")


def test_stripes_that_end_apart_and_a_single_stripe_keep_their_verdicts(run791, tmp_path):
    assert round_trip(run791, tmp_path / "all").check().headline == run791.check().headline == "OK"
    shutil.copytree(run791.path, tmp_path / "one")
    for stripe in (0, 1, 3):
        evio2arrow.remove(tmp_path / "one", 791, f"sro_000791.evio.0000{stripe}")
    assert concerns(round_trip(evio2arrow.open(tmp_path / "one"), tmp_path)) == [("absent_stripes", "warning", 3)]


def test_copies_are_dumped_once_and_still_fail_the_check(tmp_path):
    events = [frame(n, [Stream(7, {1: [n + 1]})]) for n in range(12)]
    files = [write(tmp_path / f"sro_5.evio.{at}", sro_bytes(own)) for at, own in enumerate([events[:8], events[4:]])]
    again = round_trip(evio2arrow.scan(files), tmp_path)
    assert again.hits.collect()["charge"].to_list() == list(range(1, 13))
    assert concerns(again) == [("duplicate_frames", "error", 4)]


def test_a_selection_is_dumped_with_only_its_crates_and_lacks_no_frame(tmp_path):
    again = round_trip(converted(tmp_path, "capture").select(frames="20-29,60-69", rocs=300), tmp_path)
    chosen = pl.col("frame").is_between(20, 29) | pl.col("frame").is_between(60, 69)
    assert rows_of(again.hits) == rows_of(pl.DataFrame(true_hits(scenario("capture"))).filter(chosen, roc=300))
    assert again.frames.collect()["live_streams"].to_list() == [[300 * 16 + 1]] * 20
    assert again.check().headline == "OK"


def test_the_first_frames_do_not_inherit_later_damage(tmp_path):
    assert round_trip(converted(tmp_path, "lost and damaged"), tmp_path, max_frames=25).check().ok


def test_dumps_of_a_triggered_skim_are_biased_too(run791, tmp_path):
    (tmp_path / "events.csv").write_text("frame\n5\n50\n")
    skim = run791.skim(tmp_path / "skim", events=tmp_path / "events.csv")
    with pytest.warns(DataWarning, match="again.*biased"):
        assert round_trip(skim, tmp_path).check().ok


@pytest.mark.parametrize("origin", ["[", '{"n_stripes": -1}', '{"findings": [{"name": 3}]}', 5])
def test_a_damaged_origin_makes_its_dump_unreadable(run791, tmp_path, monkeypatch, origin):
    monkeypatch.setattr("evio2arrow.decode.dumps.origin.Origin.as_entry", lambda _: {"origin": origin})
    assert ("unreadable_dump", "error", 1) in concerns(round_trip(run791, tmp_path, max_frames=8))
    assert dumps.read(min((tmp_path / "dumps").iterdir())).metadata["origin"] == origin

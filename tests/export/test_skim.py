import shutil
from pathlib import Path

import polars as pl
import pytest

import evio2arrow
from evio2arrow import DataWarning
from evio2arrow.errors import DatasetError, InputError, NotInDataError
from evio2arrow.export import skim_input, skim_part
from evio2arrow.pipeline import evio_input
from evio2arrow.simulate import true_hits
from tests.build import DATA, Stream, frame, hit, rows_of, sro_bytes, write
from tests.export.unclean import SHAPES, assert_same, concerns, converted, random_selection, scenario
from tests.store.test_remote import bucket, s3  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRUTH = pl.read_parquet(DATA / "run791_truth.parquet")


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_a_skim_answers_as_its_selection_does(tmp_path, monkeypatch, seed, shape):
    monkeypatch.setattr(evio_input, "MIN_PART_BYTES", 4096)
    monkeypatch.setattr(skim_input, *[("PART_WORDS", 300), ("PART_EVENTS", 7)][seed % 2])
    chosen = converted(tmp_path, shape).select(**random_selection(seed))
    skim = chosen.skim(tmp_path / "skim")
    assert_same(chosen, skim, "FROM hits", "FROM dcrb_hits", "FROM frames", "FROM per_roc()", "FROM frame_checks()")
    assert concerns(skim) == concerns(chosen)


def test_a_skim_of_a_skim_answers_as_a_conversion_of_only_those_frames_and_crates(cli):
    def streams(number, rocs):
        return [Stream(r, {1: [hit(c, 8 * number, 9 + r) for c in range(number % 5)], 2: []}) for r in rocs]

    for folder, numbers, rocs in (("whole", range(60), (7, 9, 25)), ("only", range(20, 40), (9,))):
        for stripe in range(2):
            events = [frame(number, streams(number, rocs)) for number in numbers[stripe::2]]
            write(Path(f"{folder}/sro_5.evio.{stripe}"), sro_bytes(events))
        cli("convert", folder)
    assert cli("skim", "whole.parquet", "-o", "first", "--frames", "10-39", "--rocs", "7,9").exit_code == 0
    # Seconds stay those since the run began.
    result = cli("skim", "first", "-o", "second", "--time", f"{20 * 65536e-9}-", "--rocs", "9,25")
    assert result.stdout.startswith("second: 20 frames")
    skim, only = evio2arrow.open("second"), evio2arrow.open("only.parquet")
    assert_same(skim, only, "FROM hits", "FROM ports", "FROM spectra", "FROM channels()", "FROM live_time()")
    assert_same(
        skim, only, "SELECT * EXCLUDE (part_event, event_index) FROM scalers", "SELECT n_events, n_frames FROM totals()"
    )
    assert skim.check().headline == "OK"


def test_two_epochs_stay_two_though_their_frames_do_not_collide(tmp_path):
    data = converted(tmp_path, "restart")
    (events := tmp_path / "events.csv").write_text("run,epoch,frame,last_frame\n791,0,5,7\n791,1,30,30\n792,0,9,9\n")
    skim = data.skim(tmp_path / "skim", events=events)
    placed = skim.sql("SELECT epoch, frame FROM placed('frames') ORDER BY tick").rows()
    assert placed == [(0, 5), (0, 6), (0, 7), (1, 30)]
    truth = pl.DataFrame(true_hits(scenario("restart"), epochs=True))
    assert rows_of(skim.hits) == rows_of(truth.filter(pl.col("elapsed_frames").is_in([5, 6, 7, 70])))
    assert concerns(skim) == [("restart", "warning", 1)]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "json", "root"])
def test_a_triggered_skim_has_the_same_events_and_says_that_its_rates_are_biased(cli, tmp_path, suffix):
    data = converted(tmp_path, "clean", coincidences_per_frame=0.2)
    trigger = ["--window-ns", 16, "--min-hits", 8]
    cli("coincidences", data.path, "-o", f"events.{suffix}", *trigger)
    assert cli("skim", data.path, "--events", f"events.{suffix}", "-o", "first").exit_code == 0
    assert cli("skim", "first", "--rocs", 7, "-o", "second").exit_code == 0
    result = cli("coincidences", "second", "-o", "again.parquet", *trigger)
    assert "rates are biased" in result.stderr
    events = data.coincidences(window_ns=16, min_hits=8)
    assert 5 < len(events) < 40
    assert pl.read_parquet("again.parquet").equals(events)
    with pytest.warns(DataWarning, match="biased"):
        assert set(evio2arrow.open("second").frames.collect()["frame"]) == set(events["frame"])


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("a,b\n1,2\n", InputError, "no column `frame`"),
        ("frame\nfive\n", InputError, "cannot be read as events"),
        ("frame,last_frame\n5,\n6,6\n", InputError, "no value"),
        ("run,frame\n792,5\n", NotInDataError, "no frame that an event"),
    ],
)
def test_a_file_that_names_no_frames_is_refused(run791, tmp_path, text, error, message):
    (tmp_path / "events.csv").write_text(text)
    with pytest.raises(error, match=message):
        run791.skim(tmp_path / "skim", events=tmp_path / "events.csv")
    assert not (tmp_path / "skim").exists()


def test_a_skim_tells_of_the_damage_in_its_own_stretch_only(cli, tmp_path):
    data = converted(tmp_path, "lost and damaged")
    assert cli("skim", data.path, "--frames", "70-90", "-o", "clean").exit_code == 0
    assert cli("skim", data.path, "--frames", "60-61", "-o", "damaged").exit_code == 1
    assert evio2arrow.open("clean").check().ok
    assert {"skipped_bytes", "missing_frames"} <= {name for name, *_ in concerns(evio2arrow.open("damaged"))}


def test_copies_and_repeats_stay_what_they_are(tmp_path):
    def events(numbers, charge=0):
        return sro_bytes([frame(n, [Stream(7, {1: [n + 1 + charge]})]) for n in numbers])

    write(tmp_path / "raw/sro_5.evio.0", events(range(20)) + events([19], 100))
    write(tmp_path / "raw/sro_5.evio.1", events(range(10, 30)))
    chosen = evio2arrow.convert(tmp_path / "raw", tmp_path / "whole").select(frames="15-24")
    skim = chosen.skim(tmp_path / "skim")
    assert sorted(skim.sql("FROM hits_once")["charge"]) == [*range(16, 26), 120]
    assert concerns(skim) == concerns(chosen) == [("duplicate_frames", "error", 6)]


def test_a_skim_of_dumps_has_their_hits(run791, tmp_path):
    run791.dump(tmp_path / "dumps", "asdf", max_frames=12, level=0)
    skim = (
        evio2arrow.convert(tmp_path / "dumps", tmp_path / "whole").select(frames="3-8", rocs=9).skim(tmp_path / "skim")
    )
    assert rows_of(skim.hits) == rows_of(TRUTH.filter(pl.col("frame").is_between(3, 8), roc=9))
    assert skim.check().headline == "OK"


def test_a_skim_goes_to_s3_and_comes_from_there(run791, bucket, tmp_path):  # noqa: F811
    remote = run791.select(frames="0-9").skim(f"{bucket.url}/skim")
    skim = remote.select(rocs=7).skim(tmp_path / "skim")
    assert rows_of(skim.hits) == rows_of(TRUTH.filter(pl.col("frame") < 10, roc=7))


def test_a_skim_of_format_1_has_its_own_counts(tmp_path):
    old = evio2arrow.open(DATA / "format_1")
    chosen = old.select(old.runs[0], frames="3-30")
    assert_same(chosen, chosen.skim(tmp_path / "skim"), "FROM hits", "FROM channels()")
    assert (tmp_path / "skim/scalers").is_dir()


def test_a_skim_and_the_whole_never_take_each_others_place(cli, run791):
    shutil.copytree(run791.path, "whole")
    cli("skim", "whole", "--frames", "0-19", "-o", "skim")
    for words, message in [
        (["skim", "whole", "--frames", "0-19", "-o", "./whole"], "is what the skim is taken from"),
        (["skim", "whole", "--frames", "30-39", "-o", "skim"], "already holds"),
        (["skim", "skim", "-o", "whole"], "already holds"),
        (["convert", DATA / "run791", "-o", "skim"], "Nothing was changed"),
        (["merge", "whole", "-o", "skim"], "Nothing was changed"),
        (["stats", "whole", "skim"], "different inputs"),
    ]:
        result = cli(*words)
        assert (result.exit_code, message in result.stderr) == (2, True)
    assert rows_of(evio2arrow.open("skim").hits) == rows_of(TRUTH.filter(pl.col("frame") < 20))
    assert rows_of(evio2arrow.open("whole").hits) == rows_of(TRUTH)


@pytest.mark.parametrize("error", [DatasetError, KeyboardInterrupt])
def test_a_skim_that_fails_leaves_none_of_its_inputs(run791, tmp_path, monkeypatch, error):
    read_banks = skim_part.read_banks

    def fail_at_last(held, *others):
        if held.name.endswith("3"):
            raise error("no")
        return read_banks(held, *others)

    with monkeypatch.context() as patch, pytest.raises(error):  # noqa: PT012
        patch.setattr(skim_part, "read_banks", fail_at_last)
        run791.skim(tmp_path / "skim")
    assert not list(tmp_path.glob("skim/*/*/*/*.parquet"))
    assert run791.skim(tmp_path / "skim").check().ok

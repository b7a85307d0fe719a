import shutil

import polars as pl
import pytest

import evio2arrow
from tests.build import DATA


def test_a_pipe_gets_every_channel(cli, run791):
    printed = pl.read_csv(cli("channels", run791.path).stdout.encode())
    assert printed.height == 88 * 16
    assert printed["n_hits"].sum() == pl.read_parquet(DATA / "run791_truth.parquet").height


def test_the_saved_list_takes_the_hot_channels_out_of_the_search(cli, tmp_path):
    cli("simulate", "raw", "--frames", 30, "--hot", "7:3:12", "--dead", "9:1:0")
    cli("convert", "raw", "-o", "data")
    assert "1 hot, 1 dead" in cli("channels", "data", "-o", "hot.txt").stderr
    header, row = (tmp_path / "hot.txt").read_text().splitlines()
    assert header.startswith("rocid,slot,channel,")
    assert row.startswith("7,9,12,")
    cli("coincidences", "data", "--rocs", 7, "--min-hits", 1, "--exclude", "hot.txt", "--hits", "hits.parquet")
    expected = "SELECT count(*) FROM hits WHERE roc = 7 AND (port, channel) != (3, 12)"
    assert pl.read_parquet("hits.parquet").height == evio2arrow.open("data").sql(expected).item()


@pytest.mark.parametrize(("name", "read"), [("e.parquet", pl.read_parquet), ("e.csv", pl.read_csv)])
def test_events_and_their_cabled_hits_are_saved(cli, run791, tmp_path, name, read):
    (tmp_path / "wires.txt").write_text("crate slot channel layer\n7 10 0 4\n")
    result = cli("coincidences", run791.path, "--min-hits", 2, "-o", name, "--hits", "h.json", "--cabling", "wires.txt")
    events, hits = read(name), pl.read_json("h.json", infer_schema_length=None)
    assert events.equals(run791.coincidences(min_hits=2))
    assert result.stdout.startswith(f"{events.height:,} events with {hits.height:,} hits")
    assert hits.group_by("event").agg(pl.sum("charge")).sort("event")["charge"].equals(events["charge"])
    assert hits.filter(layer=4).select("roc", "port", "channel").unique().rows() == [(7, 1, 0)]
    assert {path.name for path in tmp_path.iterdir()} == {name, "h.json", "wires.txt"}


def test_one_of_several_runs_is_compared_with_another(cli):
    for run, planted in ((1, []), (2, ["--hot", "25:1:1"])):
        cli("simulate", "raw", "--frames", 8, "--run", run, "--seed", run, *planted)
    cli("convert", "raw", "-o", "data")
    for command in ("channels", "coincidences"):
        assert "--run" in cli(command, "data").stderr
    assert "--against-run" in cli("channels", "data", "--run", 2, "--against", "data").stderr
    changed = pl.read_csv(cli("channels", "data", "--run", 2, "--against-run", 1).stdout.encode())
    assert changed.select("run", "roc", "port", "channel").rows() == [(2, 25, 1, 1)]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["channels", "--cabling", "absent.csv"], "absent.csv cannot be read"),
        (["channels", "--hot-factor", "nan"], "hot_factor"),
        (["channels", "--status", "warm"], "--status"),
        (["channels", "-o", "hot.parquet"], "--table"),
        (["channels", "--cabling", "a.csv", "-o", "a.csv"], "named twice"),
        (["coincidences", "--rocs", "44", "-o", "e.csv"], "no fADC250 in ROC 44"),
        (["coincidences", "--rocs", "7-9"], "ROCs are numbers"),
        (["coincidences", "-o", "e.txt"], "must end in"),
        (["coincidences", "-o", "e.csv", "--hits", "./e.csv"], "named twice"),
        (["coincidences", "--cabling", "a.csv"], "--hits"),
    ],
)
def test_a_refused_request_leaves_nothing(cli, run791, tmp_path, words, cause):
    result = cli(words[0], run791.path, *words[1:])
    assert (result.exit_code, cause in result.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_a_damaged_part_is_named_and_an_earlier_result_is_kept(cli, run791, tmp_path):
    shutil.copytree(run791.path, "data")
    part = max(tmp_path.glob("data/hits/*/*/*.parquet"))
    part.write_bytes(bytes(2000) + part.read_bytes()[2000:])
    (tmp_path / "e.csv").write_text("earlier")
    result = cli("coincidences", "data", "-o", "e.csv")
    assert (result.exit_code, f"{part.name} cannot be read" in result.stderr) == (2, True)
    assert (tmp_path / "e.csv").read_text() == "earlier"


def test_the_saved_list_has_the_chosen_status(cli, tmp_path):
    cli("simulate", "raw", "--frames", 30, "--hot", "7:3:12", "--dead", "9:1:0")
    cli("convert", "raw", "-o", "data")
    cli("channels", "data", "--status", "dead", "-o", "dead.csv")
    assert pl.read_csv("dead.csv").select("rocid", "port", "channel").rows() == [(9, 1, 0)]
    assert "replacing the earlier file" in cli("channels", "data", "-o", "dead.csv").stderr


def test_hot_can_be_a_cut_in_hits_per_frame(run791):
    counts = pl.read_parquet(DATA / "run791_truth.parquet").group_by("roc", "port", "channel").len()
    expected = counts.filter(pl.col("len") > 0.5 * 97).drop("len").rows()
    assert sorted(run791.channels(hot_above=0.5, status="hot").select("roc", "port", "channel").rows()) == sorted(
        expected
    )
    assert expected


def test_a_board_that_has_died_is_one_row_with_all_its_hits(cli):
    for run, faults in ((1, []), (2, ["--fault", "silent:7:3@0f"])):
        cli("simulate", "raw", "--frames", 40, "--run", run, "--seed", run, *faults)
    data = evio2arrow.convert("raw")
    (row,) = data.judge_channels(2, against_run=1).notable().to_arrow().to_pylist()
    assert (row["channel"], row["reference_n_hits"]) == (None, data.hits.filter(run=1, roc=7, port=3).collect().height)


def test_a_run_is_removed_only_when_that_is_confirmed_and_comes_back_by_a_merge(cli, run791):
    assert cli("merge", run791.path, "-o", "lake").exit_code == 0
    assert (cli("remove", "lake", "--run", 791).exit_code, evio2arrow.open("lake").runs) == (2, [791])
    assert (cli("remove", "lake", "--run", 791, "--yes").exit_code, evio2arrow.open("lake").runs) == (0, [])
    assert [outcome.status for outcome in evio2arrow.merge(run791.path, "lake")] == ["merged"] * 4

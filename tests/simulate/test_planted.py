from dataclasses import replace

import polars as pl
import pytest

import evio2arrow
from evio2arrow.simulate import Scenario, true_hits, write_run
from tests.build import rows_of

SMALL = Scenario(n_frames=21, hits_per_frame=300, dcrb_words_per_frame=200, frames_per_record=2)


@pytest.mark.parametrize(
    "changes",
    [{}, {"container": "v6", "byte_order": ">"}, {"container": "lz4"}, {"container": "gzip", "n_stripes": 1}],
    ids=str,
)
def test_the_files_hold_the_true_hits(tmp_path, changes):
    scenario = replace(SMALL, coincidences_per_frame=1, **changes)
    data = evio2arrow.convert(write_run(tmp_path, scenario), tmp_path / "out")
    assert rows_of(data.hits) == rows_of(true_hits(scenario))
    assert data.check().ok


def test_the_seed_decides_the_bytes(tmp_path):
    first, again, other = (
        write_run(tmp_path / name, replace(SMALL, seed=seed))[0].read_bytes()
        for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    assert first == again != other


def test_planted_coincidences_stand_out_of_a_quiet_background(cli):
    cli("simulate", "raw", "--frames", 40, "--hits", 20, "--coincidences", 2)
    events = evio2arrow.convert("raw").coincidences()
    assert 50 < events.height < 110
    assert events["n_hits"].mode().to_list() == [8]
    assert events.filter(pl.col("n_hits") == 8)["duration_ns"].max() < 16


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--dead", "7,3,1"], "ROC:PORT:CHANNEL"),
        (["--hot", "44:3:1"], "no ROC 44"),
        (["--hot", "7:3:16"], "channel 16"),
        (["--hot", "7:3:1", "--dead", "7:3:1"], "both"),
        (["--coincidences", "nan"], "--coincidences"),
        (["--frames", "0"], "--frames"),
        (["--frames", "5", "--seconds", "1"], "either"),
        (["--rocs", "8"], "no ROC 8"),
        (["--showers", "1", "--shower-rocs", "44"], "ROC 44"),
        (["--showers", "1", "--shower-channels", "999"], "have 224"),
        (["--fault", "restart"], "one moment"),
        (["--layout", "zebra"], "no layout 'zebra'"),
        (["--flaw", "cut"], "Only the layout capture"),
        (["--fault", "silent 7"], "KIND:WHERE@FROM-TO"),
        (["--fault", "fire:7"], "no fault 'fire'"),
        (["--fault", "silent"], "needs a ROC"),
        (["--fault", "lost:7"], "takes no roc"),
        (["--fault", "stop:7:3"], "no ROC 7, stream 3"),
        (["--fault", "silent:7@1.5-3"], "--seconds"),
        (["--fault", "lost@9f-3f"], "from frame 9 to 3"),
        (["--speed", "2"], "needs --live"),
        (["--live", "--speed", "0"], "--speed"),
    ],
)
def test_what_cannot_be_planted_is_refused(cli, tmp_path, words, cause):
    result = cli("simulate", "raw", *words)
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert not (tmp_path / "raw").exists()


def test_the_command_saves_the_truth_of_the_run_that_its_folder_names(cli):
    faults = "--fault", "silent:7@0.001-0.002", "--fault", "lost@3f-5f"
    cli("simulate", "run792", "--seconds", 0.003, "--rocs", "7,9", "--hits", 99, *faults, "--truth", "truth")
    truth = pl.read_parquet("truth/hits.parquet")
    assert set(truth.filter(roc=7)["frame"]) == set(range(46)) - {3, 4, *range(16, 31)}
    hits = evio2arrow.convert("run792").hits
    assert (rows_of(hits), hits.collect()["run"].unique().to_list()) == (rows_of(truth), [792])


def test_a_slot_does_for_its_port(cli, tmp_path):
    for folder, odd, even in (("slots", "slot9", "slot14"), ("ports", 3, 4)):
        cli("simulate", folder, "--frames", 4, "--rocs", 7, "--hot", f"7:{odd}:12", "--fault", f"silent:7:{even}")
    slots, ports = ([path.read_bytes() for path in sorted((tmp_path / name).iterdir())] for name in ("slots", "ports"))
    assert slots == ports != []


def test_existing_files_are_kept(cli, tmp_path):
    real = tmp_path / "sro_000791.evio.00002"
    real.write_bytes(b"real data")
    assert cli("simulate", ".", "--frames", 4).exit_code == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"real data"]

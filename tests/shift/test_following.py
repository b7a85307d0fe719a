"""However the files come, and whatever happens to `watch`, the dataset ends as that of a plain conversion."""

import json
import random
import signal
import struct
import time
import warnings
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

import evio2arrow
from evio2arrow.pipeline import evio_input, growing, rounds, spool
from evio2arrow.shift import loop
from evio2arrow.simulate import Scenario, true_hits, write_run
from evio2arrow.simulate.scenario import RUN_791_CRATES
from evio2arrow.source.door import Request, open_source
from evio2arrow.store.location import Local
from tests.datasets import finish, small_parts, start  # noqa: F401

RUN = Scenario(n_frames=160, crates=RUN_791_CRATES[:2], hits_per_frame=40, frames_per_window=20, n_stripes=2)
HURRY = """
from evio2arrow.pipeline import rounds
rounds.FIRST_SECONDS = rounds.LEAST_SECONDS = rounds.MOST_SECONDS = 0
"""


@pytest.fixture(autouse=True)
def hurried(monkeypatch, small_parts):  # noqa: F811
    for name in ("FIRST_SECONDS", "LEAST_SECONDS", "MOST_SECONDS", "LEFT_SECONDS"):
        monkeypatch.setattr(rounds, name, 0)
    monkeypatch.setattr(loop, "UPDATE_SECONDS", 0.01)
    monkeypatch.setattr(loop, "STEP_SECONDS", 0.05)
    monkeypatch.setattr(loop, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(spool, "CELL_BYTES", 1 << 13)
    monkeypatch.setattr(growing, "MAX_PART_BYTES", 1 << 15)
    monkeypatch.setattr(growing, "USUAL_RECORD_BYTES", 1 << 13)


@pytest.fixture
def live(tmp_path):
    (tmp_path / "live").mkdir()
    return tmp_path / "live"


def appends(paths, folder, seed, n_pieces=4):
    """Writes a piece of random size in each turn. A window is renamed when it is whole."""
    generator, rests = random.Random(seed), {path: path.read_bytes() for path in paths}
    while rests:
        path = min(rests) if paths[0].suffix == ".dat" else generator.choice(sorted(rests))
        size, target = generator.randrange(1, 2 * path.stat().st_size // n_pieces), folder / path.name
        with (draft := folder / f"{path.name}.tmp" if path.suffix == ".dat" else target).open("ab") as file:
            file.write(rests[path][:size])
        rests[path] = rests[path][size:]
        if not rests[path]:
            del rests[path]
            draft.rename(target)
        yield


def caught_up(updates):
    """Those from now until all that is on the disk is in the dataset."""
    seen = [next(updates), next(updates)]
    while seen[-1].unread_bytes or not all(map(is_level, seen[-2:])):
        seen.append(next(updates))
    return seen


def is_level(update):
    return update.dataset_age_s == 0


def files_of(root):
    """The rows of each, by its name without the digest."""
    return {
        str(path.relative_to(root)).rpartition("-")[0]: pq.ParquetFile(path).read() for path in root.rglob("*.parquet")
    }


def assert_as_converted(folder, root):
    plain = root.with_name("plain")
    evio2arrow.convert(folder, plain)
    assert files_of(root) == files_of(plain)
    assert {status for status, _ in evio2arrow.api.convert_all(folder, root).outcomes} == {"already done"}


@pytest.mark.parametrize(
    "shape",
    [
        {"layout": "stripes"},
        {"container": "lz4", "cut_tails": False},
        {"layout": "capture", "n_frames": 40, "crates": RUN.crates[:1]},
        {"layout": "bare_banks"},
        {"layout": "live_files", "n_frames": 60},
    ],
    ids=lambda shape: next(iter(shape.values())),
)
def test_half_a_record_is_not_there_yet(tmp_path, live, shape):
    scenario, root, seen = replace(RUN, **shape), tmp_path / "out", []
    updates = evio2arrow.watch(live, root)
    for _ in appends(write_run(tmp_path / "whole", scenario), live, seed=1):
        seen += caught_up(updates)
        if seen[-1].n_hits:
            with warnings.catch_warnings(action="error"):
                data = evio2arrow.open(root)
                checks = data.sql("SELECT name FROM checks WHERE severity != 'info' OR n_bytes > 0")
                assert (len(checks), data.sql("SELECT count(*) FROM hits").item()) == (0, seen[-1].n_hits)
    updates.close()
    assert [alarm for update in seen for alarm in update.alarms] == []
    assert_as_converted(live, root)


def test_each_byte_is_read_about_once(tmp_path, live, monkeypatch):
    paths, read, sizes = (
        write_run(tmp_path / "whole", replace(RUN, n_frames=800, hits_per_frame=200, n_stripes=1)),
        Local.read,
        [],
    )

    def counting(place, *bounds):
        sizes.append(len(data := read(place, *bounds)) * (place.path.parent == live))
        return data

    monkeypatch.setattr(Local, "read", counting)
    monkeypatch.setattr(evio_input, "MIN_PART_BYTES", 1 << 17)
    monkeypatch.setattr(spool, "CELL_BYTES", 4 * evio_input.SAMPLE_BYTES)  # each round samples the first cell
    updates = evio2arrow.watch(live, tmp_path / "out")
    for _ in appends(paths, live, seed=2, n_pieces=8):
        caught_up(updates)
    updates.close()
    assert 1 <= sum(sizes) / paths[0].stat().st_size < 1.1


def test_a_file_that_grows_fast_is_converted_about_once(tmp_path, live, monkeypatch):
    scenario = replace(RUN, n_frames=3000, hits_per_frame=100, dcrb_words_per_frame=0, frames_per_record=4, n_stripes=1)
    paths, read, sizes = write_run(tmp_path / "whole", scenario), evio_input.EvioInput.read, []

    def counting(source, part, receipt):
        sizes.append(part.n_bytes * ("hits" in part.tables))
        return read(source, part, receipt)

    monkeypatch.setattr(evio_input.EvioInput, "read", counting)
    monkeypatch.setattr(rounds, "LEFT_SECONDS", 1000)
    monkeypatch.setattr(growing, "MAX_PIECE_BYTES", growing.MIN_PIECE_BYTES)
    for module in (evio_input, growing):
        monkeypatch.setattr(module, "MAX_PART_BYTES", 1 << 18)
    updates = evio2arrow.watch(live, tmp_path / "out")
    for _ in appends(paths, live, seed=5, n_pieces=30):
        while next(updates).unread_bytes > 1 << 13:
            pass
    held = evio2arrow.open(tmp_path / "out").sql("SELECT bytes_processed FROM inputs").item()
    updates.close()
    assert held > paths[0].stat().st_size / 2
    assert 1 <= sum(sizes) / paths[0].stat().st_size < 1.5
    assert_as_converted(live, tmp_path / "out")


def test_it_goes_on_into_the_next_run_and_its_folder(tmp_path, live):
    updates, shown = evio2arrow.watch(live, tmp_path / "out"), []
    assert next(updates).run is None
    for run in (5, 6):
        write_run(live / f"run{run}", scenario := replace(RUN, run=run, seed=run, n_frames=40, cut_tails=False))
        shown.append((caught_up(updates)[-1], len(true_hits(scenario))))
    updates.close()
    assert [(update.run, update.n_frames, update.n_hits - n_hits) for update, n_hits in shown] == [
        (5, 40, 0),
        (6, 40, 0),
    ]
    assert_as_converted(live, tmp_path / "out")


def test_it_goes_on_after_a_stop_in_the_middle_of_a_record(tmp_path, live):
    for _ in appends(write_run(tmp_path / "whole", RUN), live, seed=3, n_pieces=3):
        updates = list(evio2arrow.watch(live, tmp_path / "out", stop_after_idle=0))
        assert [alarm for update in updates for alarm in update.alarms] == []
    assert (updates[-1].n_frames, updates[-1].n_hits) == (RUN.n_frames, len(true_hits(RUN)))
    assert_as_converted(live, tmp_path / "out")


def test_a_stripe_that_lagged_at_the_stop_has_lost_nothing(tmp_path, live):
    paths = write_run(live, replace(RUN, n_frames=200, hits_per_frame=5))
    whole = paths[0].read_bytes()
    paths[0].write_bytes(whole[: len(whole) // 3])
    list(evio2arrow.watch(live, tmp_path / "out", stop_after_idle=0))
    paths[0].write_bytes(whole)
    *_, final = evio2arrow.watch(live, tmp_path / "out", stop_after_idle=0)
    assert (final.n_frames, final.n_lost_frames, final.alarms) == (200, 0, [])


def test_a_file_header_may_be_filled_in_at_the_end(tmp_path, live):
    path = write_run(live, replace(RUN, container="v6", n_stripes=1))[0]
    updates = evio2arrow.watch(live, tmp_path / "out")
    caught_up(updates)
    with path.open("r+b") as file:
        file.seek(12)
        file.write(struct.pack("<I", 99))
    assert caught_up(updates)[-1].alarms == []
    updates.close()
    assert_as_converted(live, tmp_path / "out")


def test_a_replaced_file_is_an_alarm_and_costs_no_row(tmp_path, live):
    path = write_run(live, scenario := replace(RUN, n_stripes=1, cut_tails=False))[0]
    updates = evio2arrow.watch(live, tmp_path / "out")
    caught_up(updates)
    path.write_bytes(path.read_bytes()[:5000])
    (alarm,) = caught_up(updates)[-1].alarms
    updates.close()
    assert alarm.name == "problem"
    assert f"{path} was replaced" in alarm.message
    assert evio2arrow.open(tmp_path / "out").sql("SELECT count(*) FROM hits").item() == len(true_hits(scenario))


def test_a_pause_is_an_alarm_until_data_comes(tmp_path, live, monkeypatch):
    updates = evio2arrow.watch(live, tmp_path / "out")
    monkeypatch.setattr(loop, "STALLED_SECONDS", 0.05)
    assert next(update for update in updates if update.alarms).alarms[0].name == "no_data"
    monkeypatch.setattr(loop, "STALLED_SECONDS", 1)
    time.sleep(1)
    assert [alarm.name for alarm in next(updates).alarms] == ["no_data"]
    write_run(live, RUN)
    assert "no_data" not in [alarm.name for alarm in next(updates).alarms]
    updates.close()


@pytest.mark.parametrize(("most_unread_s", "alarm"), [(0, ["behind"]), (1000, [])])
def test_it_says_when_it_cannot_keep_up_and_loses_nothing(tmp_path, live, monkeypatch, most_unread_s, alarm):
    """After each update, more comes than the next can read."""
    monkeypatch.setattr(loop, "MOST_UNREAD_SECONDS", most_unread_s)
    monkeypatch.setattr(loop, "LOSING_SECONDS", 1e-6)
    monkeypatch.setattr(loop, "STEP_SECONDS", 0)
    paths = write_run(tmp_path / "whole", replace(RUN, layout="live_files", n_frames=240))
    updates, names = evio2arrow.watch(live, tmp_path / "out"), []
    for first in range(0, len(paths), 4):
        for path in paths[first : first + 4]:
            path.rename(live / path.name)
        names.append([alarm.name for alarm in next(updates).alarms])
    assert (names, caught_up(updates)[-1].alarms) == ([[], alarm, alarm], [])
    updates.close()
    assert_as_converted(live, tmp_path / "out")


def kill_at_change(n_changes):
    return f"""
import itertools, os, sys
steps = itertools.count()
sys.addaudithook(lambda event, _: event == "os.rename" and next(steps) == {n_changes} and os.kill(os.getpid(), 9))
"""


@pytest.mark.parametrize("layout", ["stripes", "live_files"])
def test_kills_at_random_moments_lose_nothing(tmp_path, live, layout):
    root, generator = tmp_path / "out", random.Random(layout)
    pieces = appends(write_run(tmp_path / "whole", replace(RUN, layout=layout)), live, seed=4, n_pieces=3)
    for _ in range(2):
        for _ in zip(range(3 if layout == "stripes" else 10), pieces, strict=False):
            pass
        process = start("watch", live, "-o", root, "--json", before=HURRY + kill_at_change(generator.randrange(30)))
        assert finish(process)[0] == -signal.SIGKILL
    list(pieces)
    *_, final = evio2arrow.watch(live, root, stop_after_idle=0)
    assert (final.n_frames, final.alarms) == (RUN.n_frames, [])
    assert_as_converted(live, root)


def test_ctrl_c_completes_the_dataset(tmp_path, live):
    write_run(live, RUN)
    process = start("watch", live, "-o", tmp_path / "out", "--json")
    first = json.loads(process.stdout.readline())
    process.send_signal(signal.SIGINT)
    status, printed = finish(process)
    assert {"run", "n_frames", "n_hits", "rates_hz", "alarms"} <= set(first)
    assert (status, json.loads(printed.splitlines()[-1])["n_hits"]) == (0, len(true_hits(RUN)))
    assert_as_converted(live, tmp_path / "out")


def test_a_query_outlasts_the_commits_that_follow_its_opening(tmp_path, live):
    updates = evio2arrow.watch(live, tmp_path / "out")
    whole = write_run(tmp_path / "whole", replace(RUN, n_stripes=1))[0]
    (live / whole.name).write_bytes(whole.read_bytes()[:30000])
    n_hits, early = caught_up(updates)[-1].n_hits, open_source(Request((Local(tmp_path / "out"),)))
    with (live / whole.name).open("ab") as file:
        file.write(whole.read_bytes()[30000:])
    assert caught_up(updates)[-1].n_hits > n_hits > 0
    assert early.engine.rows("SELECT (SELECT count(*) FROM hits), sum(n_hits) FROM frames") == [(n_hits, n_hits)]
    updates.close()
    assert not (tmp_path / "out/_kept").exists()


def test_readers_are_not_told_that_a_lagging_stripe_has_lost_frames(tmp_path, live, cli):
    path = write_run(live, replace(RUN, n_frames=200, hits_per_frame=5))[0]
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    updates = evio2arrow.watch(live, tmp_path / "out")
    caught_up(updates)
    status_meanwhile = cli("check", "out").exit_code
    updates.close()
    assert (status_meanwhile, cli("check", "out").exit_code) == (0, 1)

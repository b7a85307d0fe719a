"""An input is known by its name and content. However it got there, the dataset is that of a fresh conversion."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import evio2arrow
from evio2arrow.pipeline.convert import convert_inputs
from evio2arrow.pipeline.inputs import find_inputs
from evio2arrow.pipeline.job import Job
from evio2arrow.store.location import Local
from tests.build import DATA, write
from tests.datasets import (
    NAME,
    TABLES,
    CountingThreads,
    globbed,
    globbed_hits,
    snapshot,
    stripe,
    tables_of,
    write_stripe,
)
from tests.datasets import small_parts as small_parts

pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore::UserWarning")]


def converted_parts(*arguments, **options):
    with CountingThreads() as threads:
        evio2arrow.convert(*arguments, executor=threads, **options)
    return threads.parts


def assert_as_fresh(file, root):
    fresh = root.with_name("fresh")
    shutil.rmtree(fresh, ignore_errors=True)
    evio2arrow.convert(file, fresh)
    assert tables_of(root) == tables_of(fresh)
    assert not list((root / "_work").iterdir())


def stop_before_the_commit(monkeypatch, *arguments, **options):
    def interrupt(job):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Job, "commit", interrupt)
        with pytest.raises(KeyboardInterrupt):
            evio2arrow.convert(*arguments, **options)


def test_a_copy_elsewhere_is_already_done(tmp_path, cli):
    file, _ = write_stripe(tmp_path / "a")
    cli("convert", file, "-o", "out")
    before = snapshot(tmp_path / "out")
    result = cli("convert", write(tmp_path / "b" / NAME, file.read_bytes()), "-o", "out")
    assert (result.exit_code, snapshot(tmp_path / "out")) == (0, before)
    assert "already done" in result.stdout


@pytest.mark.parametrize(
    ("change", "words"),
    [
        pytest.param(lambda data: data[:20001] + b"?" + data[20002:], "differs in bytes 16,384 to 24,576", id="a byte"),
        pytest.param(lambda data: data[:9000], "has only 9,000", id="shorter"),
        pytest.param(lambda _: stripe(90, seed=1)[0], "differs in its first 8,192 bytes", id="longer, not grown"),
    ],
)
def test_another_file_of_the_same_name_is_refused_with_the_difference(tmp_path, cli, change, words):
    file, _ = write_stripe(tmp_path)
    cli("convert", file, "-o", "out")
    before = snapshot(tmp_path / "out")
    result = cli("convert", write(file, change(file.read_bytes())), "-o", "out")
    assert (result.exit_code, snapshot(tmp_path / "out")) == (2, before)
    assert words in result.stderr


def test_a_grown_file_is_read_only_where_it_is_new(tmp_path):
    first = converted_parts(write_stripe(tmp_path, 60)[0], tmp_path / "out")
    file, hits = write_stripe(tmp_path, 69)
    second = converted_parts(file, tmp_path / "out")
    assert len(first) > 4
    assert min(second) >= len(first) - 2
    assert globbed_hits(tmp_path / "out") == hits
    assert_as_fresh(file, tmp_path / "out")


def test_a_follower_reads_neither_the_old_parts_nor_most_old_bytes_again(tmp_path):
    def extend(n_frames, known):
        inputs, reads = find_inputs([Local(write_stripe(tmp_path, n_frames)[0])]), []
        with ThreadPoolExecutor(1) as pool:
            submit = pool.submit
            pool.submit = lambda work, *arguments: (
                reads.append(getattr(work, "__name__", "")) or submit(work, *arguments)
            )
            (outcome,) = convert_inputs(inputs, Local(tmp_path / "out"), executor=pool, known=known).outcomes
        return outcome.manifest, sorted(filter(None, reads))

    first, _ = extend(90, [])
    assert (len(first.parts) > 4, extend(99, [first])[1]) == (True, ["digest", "digest"])
    assert_as_fresh(tmp_path / NAME, tmp_path / "out")


@pytest.mark.parametrize("seed", range(6))
def test_a_file_that_grows_by_any_steps_gives_the_tables_of_a_fresh_conversion(tmp_path, seed):
    generator, data = random.Random(seed), bytearray(stripe(75, seed)[0])
    for _ in range(seed):
        at = generator.randrange(100, len(data) - 500)
        data[at : at + generator.randrange(500)] = generator.randbytes(generator.randrange(500))
    for size in [*sorted(generator.sample(range(3000, len(data)), 2)), len(data)]:
        evio2arrow.convert(write(tmp_path / NAME, data[:size]), tmp_path / "out")
        assert_as_fresh(tmp_path / NAME, tmp_path / "out")


def test_a_record_limit_can_be_raised_and_not_lowered(tmp_path, cli):
    file, hits = write_stripe(tmp_path)
    for n_records in (2, 14):
        cli("convert", file, "-o", "out", "--records", n_records)
        assert globbed_hits(tmp_path / "out") == stripe(3 * n_records)[1]
    lowered = cli("convert", file, "-o", "out", "--records", 3)
    assert lowered.exit_code == 2
    assert "--records" in lowered.stderr
    assert "updated" in cli("convert", file, "-o", "out").stdout
    assert globbed_hits(tmp_path / "out") == hits
    assert_as_fresh(file, tmp_path / "out")


def test_waiting_parts_are_kept_also_for_a_copy_of_the_input(tmp_path, monkeypatch):
    file, hits = write_stripe(tmp_path)
    stop_before_the_commit(monkeypatch, file, tmp_path / "out")
    assert converted_parts(write(tmp_path / "copy" / NAME, file.read_bytes()), tmp_path / "out") == []
    assert globbed_hits(tmp_path / "out") == hits


def test_a_waiting_part_is_not_kept_if_its_last_record_has_changed_beyond_its_end(tmp_path, monkeypatch):
    file, _ = write_stripe(tmp_path)
    stop_before_the_commit(monkeypatch, file, tmp_path / "out")
    data = bytearray(file.read_bytes())
    next_header = data.index(bytes.fromhex("0001dac0"), 8192 + 28) - 28
    data[next_header - 4] ^= 1  # the charge of the record's last hit
    evio2arrow.convert(write(file, data), tmp_path / "out")
    assert_as_fresh(file, tmp_path / "out")


def test_a_waiting_part_that_a_power_cut_emptied_is_converted_again(tmp_path, monkeypatch):
    file, hits = write_stripe(tmp_path)
    stop_before_the_commit(monkeypatch, file, tmp_path / "out")
    for lost in (*tmp_path.glob("out/_work/**/part-00001-*.parquet"), *tmp_path.glob("out/_work/*/3.notes")):
        lost.write_bytes(bytes(lost.stat().st_size))
    assert converted_parts(file, tmp_path / "out") == [1, 3]
    assert globbed_hits(tmp_path / "out") == hits


def test_parts_of_other_options_are_not_kept(tmp_path, monkeypatch):
    file, _ = write_stripe(tmp_path)
    stop_before_the_commit(monkeypatch, file, tmp_path / "out", dcrb=True)
    evio2arrow.convert(file, tmp_path / "out")
    assert globbed(tmp_path / "out", "dcrb_hits") is None
    assert_as_fresh(file, tmp_path / "out")


def test_growth_does_not_carry_an_altered_small_table_over(tmp_path):
    evio2arrow.convert(write_stripe(tmp_path, 60)[0], tmp_path / "out")
    (frames,) = tmp_path.glob("out/frames/*/*/*")
    frames.write_bytes(bytes(frames.stat().st_size))
    file, _ = write_stripe(tmp_path, 69)
    evio2arrow.convert(file, tmp_path / "out")
    assert_as_fresh(file, tmp_path / "out")


def test_dcrb_hits_can_be_added_and_are_dropped_only_when_asked(tmp_path):
    file, hits = write_stripe(tmp_path)
    steps = [(None, False, False), (True, False, True), (None, False, True), (None, True, True), (False, False, False)]
    for dcrb, overwrite, has_dcrb in steps:
        evio2arrow.convert(file, tmp_path / "out", dcrb=dcrb, overwrite=overwrite)
        assert (globbed(tmp_path / "out", "dcrb_occupancy") is not None) == has_dcrb
        assert (globbed(tmp_path / "out", "dcrb_hits") is not None) == has_dcrb
        assert globbed_hits(tmp_path / "out") == hits


def test_overwrite_leaves_a_users_own_files_alone(tmp_path):
    root = tmp_path / "out"
    evio2arrow.convert(write_stripe(tmp_path)[0], root, dcrb=True)
    folder = f"run=7/file={NAME}"
    own = ["README", f"hits/{folder}/notes.txt", f"dcrb_hits/{folder}/x", f"clusters/{folder}/part-00000.parquet"]
    own = [write(root / path, b"mine") for path in own]
    file, hits = write_stripe(tmp_path, 9, seed=1)
    evio2arrow.convert(file, root, overwrite=True)
    assert globbed_hits(root) == hits
    assert [path.read_bytes() for path in own] == [b"mine"] * 4


def test_overwrite_with_a_useless_file_keeps_the_old_data(tmp_path, cli):
    file, _ = write_stripe(tmp_path)
    cli("convert", file, "-o", "out")
    before = snapshot(tmp_path / "out")
    assert cli("convert", write(file, b"text" * 9000), "-o", "out", "--overwrite").exit_code == 2
    assert snapshot(tmp_path / "out") == before


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_of_two_inputs_with_one_name_the_first_is_taken(tmp_path, cli, options):
    (first, hits), (second, _) = write_stripe(tmp_path / "a"), write_stripe(tmp_path / "b", seed=1)
    result = cli("convert", first, second, "-o", "out", *options)
    assert (result.exit_code, globbed_hits(tmp_path / "out")) == (2, hits)
    assert str(second) in result.stderr


def test_an_input_of_format_1_gains_the_counts_and_keeps_its_drift_chambers(tmp_path, cli):
    root = shutil.copytree(DATA / "format_1", tmp_path / "old")
    result = cli("convert", DATA / "run791/sro_000791.evio.00000", "-o", root, "--dcrb")
    assert "updated" in result.stdout
    tables = {file.parents[2].name for file in root.glob("*/*/file=*.00000/*.parquet")}
    assert tables == {*TABLES, "scalers", "spectra", "dcrb_hits", "dcrb_occupancy"}

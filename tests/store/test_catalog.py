"""What a dataset holds, and what is said when it no longer does."""

import json
import re
import shutil

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evio2arrow
from evio2arrow.store.catalog import Catalog
from evio2arrow.store.location import Local
from tests.build import rows_of, write
from tests.datasets import (
    NAME,
    CountingThreads,
    finish,
    globbed_hits,
    litter,
    signal_after_parts,
    snapshot,
    start,
    write_stripe,
)
from tests.datasets import small_parts as small_parts

pytestmark = pytest.mark.usefixtures("small_parts")

HARMS = {
    "deleted": (lambda file: file.unlink(), "missing_file"),
    "cut": (lambda file: file.write_bytes(file.read_bytes()[:-9]), "altered_file"),
    "altered": (lambda file: file.write_bytes(b"PAR1?" + file.read_bytes()[5:]), "altered_file"),
}


@pytest.mark.parametrize("table", ["hits", "frames"])
@pytest.mark.parametrize("harm", HARMS)
def test_check_names_a_harmed_file_and_converting_again_mends_it(tmp_path, cli, harm, table):
    (file, hits), (do_harm, finding) = write_stripe(tmp_path, 24), HARMS[harm]
    evio2arrow.convert(file, "out")
    harmed = min(tmp_path.glob(f"out/{table}/*/*/*"))
    do_harm(harmed)
    result = cli("check", "out", "--json")
    (error,) = [row for row in json.loads(result.stdout)["findings"] if row["severity"] == "error"]
    assert (result.exit_code, error["name"], error["file"]) == (1, finding, NAME)
    assert str(harmed.relative_to(tmp_path)) in error["message"]
    assert evio2arrow.convert(file, "out").check().ok
    assert globbed_hits(tmp_path / "out") == hits


def test_queries_refuse_a_file_that_is_gone_and_only_its_part_is_converted_again(tmp_path):
    file, hits = write_stripe(tmp_path)
    data = evio2arrow.convert(file, tmp_path / "out")
    next(tmp_path.glob("out/hits/*/*/part-00002-*.parquet")).unlink()
    for ask in (lambda: data.hits, data.connect, lambda: data.sql("FROM hits")):
        with pytest.raises(evio2arrow.Evio2ArrowError, match=r"part-00002-\w+\.parquet is listed in the manifest"):
            ask()
    assert data.stats().occupancy.sum() == len(hits)  # the counts are whole
    with CountingThreads() as threads:
        assert rows_of(evio2arrow.convert(file, tmp_path / "out", executor=threads).hits) == hits
    assert threads.parts == [2]


def test_a_file_that_no_manifest_lists_is_named_and_not_read(tmp_path):
    file, hits = write_stripe(tmp_path, 9)
    data = evio2arrow.convert(file, tmp_path / "out")
    (part,) = tmp_path.glob("out/hits/*/*/*")
    write(part.with_name("copy.parquet"), part.read_bytes())
    assert rows_of(data.hits) == hits
    assert "unlisted_file" in [finding["name"] for finding in data.check().findings]


@pytest.mark.parametrize(
    ("text", "words"), [(b'{"format_version": 999}', "Upgrade evio2arrow"), (b'{"kind": "ev', "is damaged")]
)
def test_a_newer_or_torn_manifest_is_neither_read_nor_replaced(tmp_path, cli, text, words):
    file, _ = write_stripe(tmp_path, 9)
    evio2arrow.convert(file, "out")
    write(next(tmp_path.glob("out/_manifests/*/*")), text)
    before = snapshot(tmp_path / "out")
    for command in (["stats", "out"], ["check", "out"], ["convert", file, "-o", "out", "--overwrite"]):
        result = cli(*command)
        assert (result.exit_code, words in result.stderr) == (2, True)
    assert snapshot(tmp_path / "out") == before


def test_only_a_new_or_empty_folder_becomes_a_dataset(tmp_path, cli):
    file, _ = write_stripe(tmp_path, 9)
    thesis = write(tmp_path / "mine/thesis.tex", b"mine")
    (tmp_path / "disk/lost+found").mkdir(parents=True)
    statuses = [cli("convert", file, "-o", out, "--overwrite").exit_code for out in (thesis.parent, thesis, "disk")]
    assert (statuses, snapshot(thesis.parent)) == ([2, 2, 0], {thesis: b"mine"})


@pytest.mark.parametrize(
    "text", ["a b", 'it\'s "so"', "[ab]*?{c,d}", "run=5", "100%25#+", "данные 数据", "back\\slash", "a:b;--"]
)
def test_any_text_will_do_in_the_path_of_a_dataset_and_the_name_of_an_input(tmp_path, text):
    file, hits = write_stripe(tmp_path, 15, name=f"{text} sro_7.evio")
    data = evio2arrow.convert(file, tmp_path / text / f"{text}.parquet")
    assert rows_of(data.hits) == rows_of(data.sql("FROM hits")) == hits
    assert data.hits.select("run", "file").unique().collect().rows() == [(7, file.name)]
    assert data.sql("SELECT DISTINCT run, file FROM frames").rows() == [(7, file.name)]
    moved = (tmp_path / text / f"{text}.parquet").rename(tmp_path / "plain")
    assert duckdb.sql(f"SELECT DISTINCT file FROM '{moved}/hits/*/*/*.parquet'").fetchall() == [(file.name,)]


def test_one_run_of_many_is_read_without_touching_the_others(tmp_path, cli):
    inputs = {run: write_stripe(tmp_path / "raw", 3, run, f"sro_{run}.evio") for run in range(1, 31)}
    assert evio2arrow.convert(tmp_path / "raw", "out").runs == list(inputs)
    for other in [*tmp_path.glob("out/*/run=2/*/*"), *tmp_path.glob("out/_manifests/run=3/*")]:
        other.write_bytes(b"unreadable")
    assert rows_of(evio2arrow.open("out", 7).hits) == inputs[7][1]
    assert cli("stats", "out", "--run", 7).exit_code == 0
    assert re.search(r"holds 30 runs: 1, 2, .* and 10 more", cli("stats", "out").stderr)


def test_a_held_reader_sees_its_state_or_fails(tmp_path):
    data = evio2arrow.convert(write_stripe(tmp_path, 9)[0], tmp_path / "out")
    frame, connection = data.hits, data.connect()
    evio2arrow.convert(write_stripe(tmp_path, 9, seed=1)[0], tmp_path / "out", overwrite=True)
    with pytest.raises(FileNotFoundError):
        frame.collect()
    with pytest.raises(duckdb.IOException):
        connection.sql("SELECT sum(charge) FROM hits").fetchall()


def test_no_flipped_bit_of_a_manifest_passes(tmp_path):
    evio2arrow.convert(write_stripe(tmp_path, 3)[0], tmp_path / "out")
    (file,) = tmp_path.glob("out/_manifests/*/*")
    text = file.read_bytes()
    for at, byte in enumerate(text):
        file.write_bytes(text[:at] + bytes([byte ^ 1 << at % 8]) + text[at + 1 :])
        with pytest.raises(evio2arrow.Evio2ArrowError, match=re.escape(file.name)):
            Catalog(Local(tmp_path / "out"))


def test_files_whose_manifest_is_lost_are_found(tmp_path):
    names = ["a b_7.evio", "c_7.evio", "d_8.evio"]
    evio2arrow.convert([write_stripe(tmp_path, 3, seed, name)[0] for seed, name in enumerate(names)], tmp_path / "out")
    write(tmp_path / "out/clusters/run=9/file=mine/part-00000.parquet", b"mine")
    (tmp_path / "out/_manifests/run=7/a%20b_7.evio.json").unlink()
    shutil.rmtree(tmp_path / "out/_manifests/run=8")
    catalog = Catalog(Local(tmp_path / "out"))
    found = [(run, name, finding.name, finding.severity) for run, name, finding in catalog.orphans(None)]
    assert found == [(7, names[0], "lost_manifest", "error"), (8, names[2], "lost_manifest", "error")]
    assert [name for _, name, _ in catalog.orphans(8)] == [names[2]]


def test_a_reader_of_the_whole_folder_gets_a_hint(tmp_path):
    file, hits = write_stripe(tmp_path, 3)
    evio2arrow.convert(file, tmp_path / "out")
    with pytest.raises(pa.ArrowInvalid, match="read_one_table_folder_such_as_hits"):
        pq.read_table(tmp_path / "out")
    assert rows_of(pq.read_table(tmp_path / "out/hits")) == hits


def test_a_macs_litter_changes_nothing(tmp_path):
    root = tmp_path / "out"
    evio2arrow.convert(write_stripe(tmp_path, 24)[0], root)
    litter(root)
    assert [row["name"] for row in evio2arrow.open(root).check().findings if row["severity"] != "info"] == []
    file, hits = write_stripe(tmp_path, 60)
    assert finish(start("convert", file, "-o", root, before=signal_after_parts(3)))[0] == -9
    litter(root)
    assert rows_of(evio2arrow.convert(file, root).hits) == globbed_hits(root) == hits
    assert not list(root.glob("_work/7*"))

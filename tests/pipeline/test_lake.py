"""A merge or a removal is whole or nothing, and touches only what is ours."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import evio2arrow
from evio2arrow.pipeline.merge import merge_datasets
from evio2arrow.pipeline.remove import remove_inputs
from evio2arrow.store import layout
from evio2arrow.store.folder_staging import FolderStaging
from evio2arrow.store.location import Local
from tests.build import DATA, rows_of, write
from tests.datasets import globbed_hits, killed_at_each_step, listed, litter, snapshot, wait_until, write_stripe

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

A, B, C = NAMES = ["a_7.evio", "b_7.evio", "c_8.evio"]


def dataset(root, *names):
    """Returns the hits. Each name has its own."""
    stripes = [write_stripe(root.parent / "raw", 3, NAMES.index(name), name) for name in names]
    evio2arrow.convert([file for file, _ in stripes], root)
    return sorted(row for _, hits in stripes for row in hits)


def test_removal_takes_an_input_or_a_run_and_nothing_of_a_users(tmp_path):
    root = tmp_path / "out"
    dataset(root, A, B, C)
    own = [f"hits/run=7/file={A}/notes.txt", f"clusters/run=7/file={A}/part-00000.parquet"]
    own, raw = [write(root / path, b"mine") for path in own], snapshot(tmp_path / "raw")
    assert [manifest.name for manifest in remove_inputs(root, 7, A)] == [A]
    assert globbed_hits(root) == dataset(tmp_path / "rest", B, C)
    litter(root / "_manifests")
    assert [manifest.name for manifest in remove_inputs(root, 7)] == [B]
    assert (evio2arrow.open(root).runs, evio2arrow.open(root).check().ok) == ([8], True)
    assert ([path.read_bytes() for path in own], snapshot(tmp_path / "raw")) == ([b"mine"] * 2, raw)
    for arguments, words in [((7,), "has no run 7"), ((8, A), f"has no file {A}")]:
        with pytest.raises(evio2arrow.Evio2ArrowError, match=words):
            remove_inputs(root, *arguments)


def test_removal_takes_files_whose_manifest_is_lost(tmp_path):
    dataset(tmp_path / "out", A)
    shutil.rmtree(tmp_path / "out/_manifests/run=7")
    remove_inputs(tmp_path / "out", 7)
    assert not list(tmp_path.glob("out/*/run=7"))


def test_a_merge_links_both_formats_and_can_be_repeated(tmp_path):
    old = shutil.copytree(DATA / "format_1", tmp_path / "old")
    hits = sorted(dataset(tmp_path / "new", A, C) + globbed_hits(old))
    before = snapshot(old)
    for status in ("merged", "already done"):
        assert [outcome.status for outcome in merge_datasets([old, tmp_path / "new"], tmp_path / "out")] == [status] * 4
    data = evio2arrow.open(tmp_path / "out")
    assert (rows_of(data.hits), globbed_hits(tmp_path / "out"), data.check().ok) == (hits, hits, True)
    assert {file.stat().st_nlink for file in tmp_path.glob("out/*/*/*/*.parquet")} == {2}
    remove_inputs(tmp_path / "out", 791)
    assert snapshot(old) == before


def test_different_inputs_of_one_name_are_refused_before_any_change(tmp_path):
    dataset(tmp_path / "one", A, C)
    evio2arrow.convert(write_stripe(tmp_path, 3, 9, C)[0], tmp_path / "two")
    before = snapshot(tmp_path)
    for sources, root in [(["one", "two"], "out"), (["one"], "two")]:
        with pytest.raises(evio2arrow.Evio2ArrowError, match=f"different inputs named {C} in run 8"):
            merge_datasets([tmp_path / source for source in sources], tmp_path / root)
    assert (snapshot(tmp_path), (tmp_path / "out").exists()) == (before, False)


@pytest.mark.parametrize(("sources", "root"), [(["copy", "whole"], "out"), (["copy"], "whole"), (["whole"], "copy")])
def test_a_merge_leaves_out_copies(tmp_path, sources, root):
    file, hits = write_stripe(tmp_path, 9)
    evio2arrow.convert(file, tmp_path / "whole")
    evio2arrow.convert(write(tmp_path / "cut_7.evio", file.read_bytes()[:3001]), tmp_path / "copy")
    with pytest.warns(UserWarning, match="cut_7.evio of run 7 is a copy of the start of"):
        merge_datasets([tmp_path / source for source in sources], tmp_path / root)
    assert globbed_hits(tmp_path / root) == hits


def test_a_merge_that_fails_midway_is_undone(tmp_path, monkeypatch):
    dataset(tmp_path / "source", A, B)
    hits, copy_from = dataset(tmp_path / "out", C), Local.copy_from

    def fail(place, source):
        if B in source.address:
            raise OSError(28, "")
        copy_from(place, source)

    monkeypatch.setattr(Local, "copy_from", fail)
    monkeypatch.setattr("evio2arrow.store.changes.BATCH_INPUTS", 1)
    with pytest.raises(evio2arrow.Evio2ArrowError, match="No space left"):
        merge_datasets([tmp_path / "source"], tmp_path / "out")
    assert (globbed_hits(tmp_path / "out"), list(tmp_path.glob("out/_work/*"))) == (hits, [])


def test_sigkill_at_any_step_of_a_removal_leaves_the_run_whole_or_gone(tmp_path):
    dataset(tmp_path / "out", A, B, C)
    write(tmp_path / "out" / (own := f"hits/run=7/file={A}/notes.txt"), b"mine")
    hits = dataset(tmp_path / "rest", C)
    for root in killed_at_each_step(tmp_path / "out", "remove_inputs(root, 7)"):
        assert listed(root) in ([A, B, C], [C])
        if list(root.glob("*/run=7/*/*.parquet")) or list(root.glob("_work/*")):
            assert listed(root) == [A, B, C] or layout.list_unfinished(Local(root)) == [(7, A), (7, B)]
            remove_inputs(root, 7)
        assert (globbed_hits(root), list(root.glob("_work/*")), (root / own).read_bytes()) == (hits, [], b"mine")


def test_sigkill_at_any_step_of_a_merge_leaves_all_of_it_or_none(tmp_path):
    dataset(tmp_path / "source", A, C)
    dataset(tmp_path / "out", B)
    hits, with_one = dataset(tmp_path / "all", A, B, C), dataset(tmp_path / "some", A, B)
    roots = killed_at_each_step(tmp_path / "out", f"merge_datasets([{str(tmp_path / 'source')!r}], root)")
    for number, root in enumerate(roots):
        assert listed(root) in ([A, B, C], [B])
        if number % 4 == 0 and listed(root) == [B]:
            evio2arrow.convert(tmp_path / "raw" / A, root)
            assert (listed(root), globbed_hits(root)) == ([A, B], with_one)
        merge_datasets([tmp_path / "source"], root)
        assert (listed(root), globbed_hits(root), list(root.glob("_work/*"))) == ([A, B, C], hits, [])


def test_a_removal_waits_for_a_conversion_of_its_input_and_stops_no_other(tmp_path):
    root = tmp_path / "out"
    dataset(root, A)
    converting = FolderStaging(Local(root), 7, A)
    assert converting.acquire(wait=False)
    with ThreadPoolExecutor(1) as pool:
        try:
            removal = pool.submit(remove_inputs, root, 7)
            wait_until(lambda: list(root.glob("_work/change-*")))
            hits = dataset(root, C)
            assert (removal.done(), listed(root), bool(list(root.glob("hits/run=7/*/*")))) == (False, [C], True)
        finally:
            converting.release(discard=True)
    assert (len(removal.result()), globbed_hits(root)) == (1, hits)

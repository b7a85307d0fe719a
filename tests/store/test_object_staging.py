"""Commits, merges and removals on a real S3 server on loopback."""

import itertools

import pytest

import evio2arrow
from evio2arrow.pipeline.merge import merge_datasets
from evio2arrow.pipeline.remove import remove_inputs
from evio2arrow.store import layout
from evio2arrow.store.remote import Remote
from tests.build import rows_of
from tests.datasets import NAME, finish, globbed_hits, listed, signal_after_parts, start, write_stripe
from tests.datasets import small_parts as small_parts
from tests.store.test_remote import bucket as bucket
from tests.store.test_remote import s3 as s3

pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore::UserWarning")]


def test_a_glob_does_not_see_the_parts_of_an_unfinished_input(tmp_path, bucket):
    file, _ = write_stripe(tmp_path)
    assert finish(start("convert", file, "-o", f"{bucket.url}/out", before=signal_after_parts(3)))[0] == -9
    copy = bucket.download(tmp_path / "copy") / "out"
    assert (globbed_hits(copy), bool(list(copy.glob("_work/**/*.parquet")))) == ([], True)


@pytest.mark.parametrize("is_held", [False, True])
def test_a_commit_never_replaces_one_that_came_just_before(tmp_path, bucket, monkeypatch, is_held):
    root, write_if = f"{bucket.url}/out", Remote.write_if
    (early, _), (late, hits) = write_stripe(tmp_path, 3), write_stripe(tmp_path / "late", 3, seed=1)
    if is_held:
        evio2arrow.convert(early, root)

    def overtaken(*arguments):
        monkeypatch.undo()
        evio2arrow.convert(late, root, overwrite=True)
        return write_if(*arguments)

    monkeypatch.setattr(Remote, "write_if", overtaken)
    with pytest.raises(evio2arrow.Evio2ArrowError, match="Another process"):
        evio2arrow.convert(early, root, overwrite=True)
    assert rows_of(evio2arrow.open(root).hits) == globbed_hits(bucket.download(tmp_path / "copy") / "out") == hits


class Killed(BaseException):
    pass


def kill(monkeypatch, n_changes):
    """As after SIGKILL, nothing more reaches the store once it has had so many changes."""
    steps = itertools.count()
    for name in ("write", "write_if", "copy_from", "remove"):

        def change(*arguments, original=getattr(Remote, name)):  # noqa: B008
            if next(steps) >= n_changes:
                raise Killed
            return original(*arguments)

        monkeypatch.setattr(Remote, name, change)


def test_a_killed_merge_or_removal_is_whole_or_nothing_and_is_then_completed(tmp_path, bucket, monkeypatch):
    names, root = [NAME, f"{NAME}1"], f"{bucket.url}/out"
    files, hits = zip(*(write_stripe(tmp_path, 3, seed, name) for seed, name in enumerate(names)), strict=True)
    evio2arrow.convert(files, tmp_path / "source")
    steps = [
        (lambda: merge_datasets([tmp_path / "source"], root), names, sorted(hits[0] + hits[1])),
        (lambda: remove_inputs(root, 7), [], []),
    ]
    for number, (n_changes, (change, after, rows)) in enumerate(zip([22, 10, 32, 20], steps * 2, strict=True)):
        with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
            kill(patch, n_changes)
            change()
        assert (listed(root), layout.list_unfinished(Remote(root))) == ([], [(7, name) for name in names])
        change()
        copy = bucket.download(tmp_path / str(number)) / "out"
        assert (listed(root), globbed_hits(copy), (copy / "_work").exists()) == (after, rows, False)


def test_a_dataset_on_s3_merges_into_a_folder(tmp_path, bucket):
    file, hits = write_stripe(tmp_path, 3)
    evio2arrow.convert(file, f"{bucket.url}/out")
    merge_datasets([f"{bucket.url}/out"], tmp_path / "out")
    assert (globbed_hits(tmp_path / "out"), evio2arrow.open(tmp_path / "out").check().ok) == (hits, True)

"""An NFS client does not delete a file that is open. It renames it to `.nfsXXXX`, and its folder cannot be removed."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

import evio2arrow
from evio2arrow.pipeline.remove import remove_inputs
from tests.datasets import globbed_hits, write_stripe
from tests.datasets import small_parts as small_parts

pytestmark = [
    pytest.mark.usefixtures("small_parts"),
    pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="the stand-in needs /proc"),
]


@pytest.fixture
def renamed(monkeypatch):
    """The files that were deleted while this process had them open."""
    names, unlink = [], os.unlink

    def is_open(info):
        for descriptor in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                if os.path.samestat(descriptor.stat(), info):
                    return True
        return False

    def silly_unlink(path, *, dir_fd=None):
        if not is_open(os.stat(path, dir_fd=dir_fd)):
            return unlink(path, dir_fd=dir_fd)
        names.append(path)
        return os.rename(path, Path(path).with_name(".nfs0001"), src_dir_fd=dir_fd, dst_dir_fd=dir_fd)

    monkeypatch.setattr(os, "unlink", silly_unlink)
    return names


def test_we_delete_no_file_that_we_have_open(tmp_path, renamed):
    root = tmp_path / "out"
    for n_frames, options in [(9, {}), (30, {}), (30, {"overwrite": True})]:
        assert evio2arrow.convert(write_stripe(tmp_path, n_frames)[0], root, **options).check().ok
    remove_inputs(root, 7)
    assert (renamed, list(root.glob("_work/*"))) == ([], [])


def test_a_reader_of_replaced_files_leaves_no_input_unfinished(tmp_path, renamed):
    root = tmp_path / "out"
    evio2arrow.convert(write_stripe(tmp_path, 9)[0], root)
    file, hits = write_stripe(tmp_path, 9, seed=1)
    with next(root.glob("hits/*/*/*")).open("rb"):
        assert evio2arrow.convert(file, root, overwrite=True).check().ok
        assert (bool(renamed), globbed_hits(root)) == (True, hits)
    evio2arrow.convert(file, root)
    assert not list(root.rglob(".nfs*"))

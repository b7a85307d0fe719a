import errno
import itertools
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from evio2arrow import dumps
from evio2arrow.errors import DatasetError, UsageError

both_formats = pytest.mark.parametrize("format", ["asdf", "zarr"])


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@both_formats
def test_by_default_names_carry_the_host_and_count_from_zero(chord, tmp_path, format):
    writer = dumps.DumpWriter(tmp_path / "new/folder", "hits", format)
    paths = [writer.write(chord()), writer.write(chord())]
    expected = [f"{socket.gethostname()}_hits.0000000{n}.{format}" for n in (0, 1)]
    assert names(tmp_path / "new/folder") == [path.name for path in paths] == expected
    assert not writer.done


@both_formats
def test_threads_write_max_frames_in_order_and_take_no_more(chord, tmp_path, format):
    writer = dumps.DumpWriter(tmp_path, "f", format, prefix_hostname=False, max_frames=12)
    numbers = itertools.count()
    paths = list(writer.write_all((chord(extra={"n": n}) for n in numbers), workers=3))
    assert [path.name for path in paths] == names(tmp_path) == [f"f.{n:08d}.{format}" for n in range(12)]
    assert [(dump.frame, dump.metadata["n"]) for dump in map(dumps.read, paths)] == [(n, n) for n in range(12)]
    assert (writer.done, next(numbers)) == (True, 12)
    with pytest.raises(UsageError, match="max_frames"):
        writer.write(chord())


def test_skip_writing_counts_frames_and_creates_nothing(chord, tmp_path):
    writer = dumps.DumpWriter(tmp_path / "new", "f", "asdf", skip_writing=True, max_frames=3)
    assert [writer.write(chord()), *writer.write_all([chord()] * 5)] == [None] * 3
    assert (writer.n_frames, names(tmp_path)) == (3, [])


@both_formats
def test_a_dump_is_replaced_only_on_request_and_then_wholly(chord, write, tmp_path, format):
    path = write(chord(name="old"), format)
    with pytest.raises(DatasetError, match="exists"):
        write(chord(name="new"), format)
    assert list(dumps.read(path).arrays) == ["old"]
    write(chord(name="new"), format, overwrite=True)
    assert (list(dumps.read(path).arrays), names(tmp_path)) == (["new"], [path.name])


@both_formats
def test_of_writers_that_race_for_one_name_exactly_one_wins(chord, write, tmp_path, format):
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(write, chord(extra={"n": n}), format) for n in range(4)]
    [winner] = [n for n, attempt in enumerate(attempts) if not isinstance(attempt.exception(), DatasetError)]
    [path] = tmp_path.iterdir()
    assert dumps.read(path).metadata["n"] == winner


@both_formats
def test_a_full_disk_leaves_the_old_dump_and_nothing_else(chord, write, tmp_path, monkeypatch, format):
    def fail(path, *_, **__):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write(chord(name="old"), format)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", fail)
        with pytest.raises(DatasetError, match="No space left"):
            write(chord(name="new"), format, overwrite=True)
    assert (list(dumps.read(path).arrays), names(tmp_path)) == (["old"], [path.name])


def test_zarr_rejects_n2(n2, write, tmp_path):
    with pytest.raises(UsageError, match="Write N2 frames as ASDF"):
        write(n2(), "zarr")
    assert names(tmp_path) == []


@pytest.mark.parametrize("name", ["../../out", "a/b", "..", "zarr.json", "__x", ""])
def test_an_array_name_never_becomes_another_path(chord, write, tmp_path, name):
    with pytest.raises(UsageError, match="cannot name a Zarr array"):
        write(chord(name=name, buffer_name="fine"), "zarr")
    assert names(tmp_path) == []


@pytest.mark.parametrize("options", [{"file_name": "../f"}, {"file_name": ""}, {"format": "h5"}, {"level": 10}])
def test_unusable_options_are_refused_at_once(tmp_path, options):
    with pytest.raises(UsageError):
        dumps.DumpWriter(tmp_path, **({"file_name": "f", "format": "asdf"} | options))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data": np.zeros(2, bool)}, "cannot hold bool"),
        ({"type": "int4x2"}, "int32 data can only be"),
        ({"dim_names": ["T"]}, "needs 2 different"),
        ({"dim_names": ["T", "T"]}, "needs 2 different"),
        ({"dim_scalings": [1]}, "needs 2 dim_scalings"),
        ({"dim_names": "TD"}, "must be a list"),
        ({"buffer_name": "host_type_buffer"}, "already an entry"),
        ({"extra": {"counts": 1}}, "already an entry"),
        ({"extra": {"fpga_seq_num": 1}}, "already an entry"),
        ({"extra": {"$ref": "other.asdf"}}, "must be a name"),
        ({"extra": {"n": 2**63}}, "n cannot hold"),
        ({"extra": {"n": [[1]]}}, "n cannot hold"),
        ({"fpga_seq_num": 1.5}, "takes int"),
        ({"coarse_freq": [1, 2], "freq_upchan_index": [0]}, "one entry per frequency"),
    ],
)
def test_a_chord_frame_that_would_not_read_back_is_refused(chord, fields, cause):
    with pytest.raises(UsageError, match=cause):
        chord(**fields)


@pytest.mark.parametrize("fields", [{"gain": np.ones(3)}, {"evec": np.ones((2, 1))}, {"flags": np.ones(2) * 1j}])
def test_an_n2_frame_whose_arrays_disagree_is_refused(n2, fields):
    with pytest.raises(UsageError, match=next(iter(fields))):
        n2(**fields)


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_file_system_without_hard_links_is_written_to_with_the_same_care(chord, write, monkeypatch, is_overtaken):
    def refuse(path, _):
        if is_overtaken:
            path.write_text("another writer's")
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr("pathlib.Path.hardlink_to", refuse)
    if is_overtaken:
        with pytest.raises(DatasetError, match="exists and was not changed"):
            write(chord(), "asdf")
    else:
        np.testing.assert_array_equal(dumps.read(write(chord(), "asdf")).arrays["counts"], chord().data)

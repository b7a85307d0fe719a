"""In whatever order a file and its copies come, the dataset has their hits once."""

import shutil

import pytest

import evio2arrow
from evio2arrow.pipeline import convert
from evio2arrow.store import heads
from tests.build import DATA, rows_of, write
from tests.datasets import NAME, finish, globbed_hits, signal_after_parts, start, stripe, write_stripe
from tests.datasets import small_parts as small_parts

pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore::UserWarning")]


def inputs_of(root):
    return sorted(file.stem for file in root.glob("_manifests/*/*.json"))


@pytest.mark.parametrize("copy_is_first", [False, True])
@pytest.mark.parametrize(
    ("name", "size"), [(f"{NAME}.bak", None), ("stray", None), ("stray", 3001), ("x_7.evio", 20001)]
)
def test_a_copy_is_named_and_left_out(tmp_path, cli, name, size, copy_is_first):
    file, hits = write_stripe(tmp_path / "raw")
    copy = write(tmp_path / "other" / name, file.read_bytes()[:size])
    first, second = (copy, file) if copy_is_first else (file, copy)
    cli("convert", first, "-o", "out")
    result = cli("convert", second, "-o", "out")
    assert (result.exit_code, inputs_of(tmp_path / "out"), globbed_hits(tmp_path / "out")) == (0, [NAME], hits)
    assert f"{name} of run" in result.stderr
    assert f"{'start of' if size else 'copy of'} {NAME}" in result.stderr


@pytest.mark.parametrize("held_is_longer", [False, True])
def test_a_file_that_only_starts_alike_is_no_copy(tmp_path, held_is_longer):
    files = [write_stripe(tmp_path, 15)[0], write(tmp_path / "x_7.evio", stripe(6)[0] + stripe(3, seed=1)[0])]
    for file in files if held_is_longer else files[::-1]:
        evio2arrow.convert(file, tmp_path / "out")
    assert globbed_hits(tmp_path / "out") == sorted(stripe(15)[1] + stripe(6)[1] + stripe(3, seed=1)[1])


def test_a_copy_that_was_begun_or_has_strayed_into_a_numbered_folder_leaves_nothing(tmp_path):
    (file, hits), root = write_stripe(tmp_path), tmp_path / "out"
    copy = write(tmp_path / "backup2024/stray", file.read_bytes())
    assert finish(start("convert", copy, "-o", root, before=signal_after_parts(3)))[0] == -9
    evio2arrow.convert(file, root)
    evio2arrow.convert(copy, root)
    assert (globbed_hits(root), list(root.glob("_work/*"))) == (hits, [])


def test_runs_may_have_the_same_bytes(tmp_path):
    for run, n_frames in [(1, 9), (2, 9), (3, 6), (4, 12)]:
        data = evio2arrow.convert(write_stripe(tmp_path, n_frames, name=f"sro_{run}.evio")[0], tmp_path / "out")
    assert data.runs == [1, 2, 3, 4]


def test_of_copies_that_two_jobs_bring_at_once_one_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "find_original", lambda *_: None)
    for name in ("a_7.evio", "b_7.evio"):
        file, hits = write_stripe(tmp_path, 9, name=name)
        evio2arrow.convert(file, tmp_path / "out")
    assert globbed_hits(tmp_path / "out") == hits


def test_a_copy_of_an_input_of_format_1_is_left_out(tmp_path):
    root, name = shutil.copytree(DATA / "format_1", tmp_path / "old"), "sro_000791.evio.00000"
    before = rows_of(evio2arrow.open(root).hits)
    with pytest.warns(UserWarning, match=f"is a copy of {name}"):
        assert rows_of(evio2arrow.convert(shutil.copy(DATA / "run791" / name, tmp_path / "stray"), root).hits) == before


def test_looking_for_copies_reads_no_manifest_of_an_unlike_input(tmp_path, monkeypatch):
    files = [write_stripe(tmp_path, 3, seed, f"{NAME}{seed}")[0] for seed in range(5)]
    evio2arrow.convert(files[1:], tmp_path / "out")
    read = []
    monkeypatch.setattr(heads, "read_manifest", read.append)
    evio2arrow.convert(files[0], tmp_path / "out")
    assert read == []

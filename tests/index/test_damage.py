"""Whatever happens to the files of an index, a search finds the same."""

import errno
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from index_helpers import DAMAGES, notes, opened, without_checksums

from paperscope.index.images import ImageEncoder
from paperscope.index.stored import is_damaged, packed, read_arrays

NOTES = {f"n{n}": f"On {topic}." for n, topic in enumerate(["wool", "robots", "caches", "comets", "bees", "violins"])}


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


def index_files(home):
    folders = (home / "shards", home / "indexes", home / "retrievers")
    return sorted(path for folder in folders for path in folder.glob("*/[!.]*") if path.is_file())


def refuse_writes(monkeypatch, home, number):
    open_file = Path.open

    def refusing(path, mode="r", *arguments, **options):
        if "w" in mode and any(path.is_relative_to(home / name) for name in ("shards", "indexes", "retrievers")):
            raise OSError(number, "Refused", str(path))
        return open_file(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", refusing)


@pytest.mark.parametrize("damage", DAMAGES)
def test_each_file_is_made_again_as_it_was_and_the_hits_are_the_same(tmp_path, home, capsys, damage):
    hits = notes(tmp_path, NOTES).search("robots that knit", 10)
    files = {path: path.read_bytes() for path in index_files(home)}
    assert {path.suffix for path in files} == {".terms", ".some-vectors", ".index"}
    for path, content in files.items():
        DAMAGES[damage](path)
        assert opened(tmp_path).search("robots that knit", 10) == hits
        assert path.read_bytes() == content
        assert (f"{path} is damaged" in capsys.readouterr().err) == (damage != "deleted")


def test_no_flipped_bit_changes_what_is_read(tmp_path):
    arrays = {"vectors": np.arange(6, dtype=np.float16).reshape(2, 3), "links": np.zeros((0, 3), np.int32)}
    content, path = packed(arrays), tmp_path / "file"
    for bit in range(8 * len(content)):
        flipped = bytearray(content)
        flipped[bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        if (read := read_arrays(path)) is not None:  # the header is padded with spaces
            np.testing.assert_equal(read, arrays)


@pytest.mark.slow
def test_damaged_vectors_of_figures_are_made_again(cli, sample, home, monkeypatch):
    def by_size(self, inputs):
        rows = [random.Random(str(getattr(one, "size", one))).choices(range(9), k=64) for one in inputs]
        return np.array(rows, np.float32) / 40

    monkeypatch.setattr(ImageEncoder, "_encode", by_size)
    for path in home.glob("shards/*/*.figures"):
        path.unlink()
    search = ("search", "a blue curve", "--kind", "figure", "--data", sample, "--json")
    whole = cli(*search).row
    files = list(zip(sorted(home.glob("shards/*/*.figures")), DAMAGES.values(), strict=False))
    assert len(files) == len(DAMAGES)
    for path, damage in files:
        damage(path)
    again = cli(*search)
    assert again.row == whole and again.err.count(".figures is damaged") == len(DAMAGES) - 1


@pytest.mark.parametrize("damage", DAMAGES)
def test_the_dense_retriever_makes_a_damaged_part_again(cli, tmp_path, home, damage):
    notes(tmp_path, NOTES)
    search = ("search", "robots", "--data", tmp_path, "--retriever", "dense", "--json")
    whole = cli(*search).row
    (path,) = home.glob("retrievers/*/*.vectors")
    DAMAGES[damage](path)
    again = cli(*search)
    assert again.row == whole and (f"{path} is damaged" in again.err) == (damage != "deleted")
    assert "damaged" not in cli(*search).err


@pytest.mark.parametrize("damage", DAMAGES)
def test_an_open_index_outlives_any_change_to_its_files(tmp_path, home, damage):
    hits = notes(tmp_path, NOTES).search("robots", 10)
    index = opened(tmp_path)
    for path in index_files(home):
        DAMAGES[damage](path)
    assert index.search("robots", 10) == hits


@pytest.mark.parametrize("damage", ["start zeroed", "end zeroed"])
def test_a_damaged_segment_of_an_earlier_corpus_is_not_built_upon(tmp_path, home, capsys, damage):
    notes(tmp_path, NOTES)
    (earlier,) = home.glob("indexes/*/*")
    DAMAGES[damage](earlier)
    index = notes(tmp_path, NOTES | {"new": "On glaciers."})
    assert [index.search_papers(word, 1)[0].paper for word in ("glaciers", "wool")] == ["new", "n0"]
    assert f"{earlier} is damaged" in capsys.readouterr().err and not earlier.exists()


def test_the_index_command_checks_every_file(cli, tmp_path, home):
    notes(tmp_path, NOTES).search("robots", 10)
    cli("index", "--data", tmp_path)
    files = {path: path.read_bytes() for path in index_files(home)}
    assert {path.suffix for path in files} == {".terms", ".vectors", ".index"}
    for path in home.glob("shards/*/*"):
        DAMAGES["bit flipped"](path)
    cli("index", "--data", tmp_path)
    assert {path: path.read_bytes() for path in index_files(home)} == files


def test_an_index_without_checksums_is_made_again_with_one_notice_and_its_segment_is_pruned(cli, tmp_path, home):
    notes(tmp_path, NOTES)
    search = ("search", "robots", "--data", tmp_path, "--json")
    whole, files = cli(*search).row, index_files(home)
    old_segment = without_checksums(home)
    again = cli(*search)
    assert again.row == whole and "An earlier PaperScope" in again.err and "damaged" not in again.err
    assert cli("home", "prune", "--json").row["paths"] == [old_segment.relative_to(home).as_posix()]
    assert index_files(home) == files and "earlier" not in cli(*search).err


@pytest.mark.parametrize("retriever", ["default", "dense"])
@pytest.mark.parametrize("number", [errno.EROFS, errno.EACCES])
def test_a_read_only_home_gives_the_hits_of_a_writable_one(cli, tmp_path, home, monkeypatch, retriever, number):
    notes(tmp_path, NOTES)
    search = ("search", "robots", "--data", tmp_path, "--retriever", retriever, "--json")
    files = index_files(home)
    with monkeypatch.context() as patch:
        refuse_writes(patch, home, number)
        found = cli(*search).row
    assert index_files(home) == files
    assert cli(*search).row == found and index_files(home) != files


def test_building_ahead_in_a_read_only_home_is_an_error(cli, tmp_path, home, monkeypatch):
    notes(tmp_path, NOTES)
    refuse_writes(monkeypatch, home, errno.EROFS)
    assert "Refused" in cli("index", "--data", tmp_path, status=1).err


def test_a_full_disk_stops_a_search_and_blames_no_paper(cli, tmp_path, home, monkeypatch):
    notes(tmp_path, NOTES)
    refuse_writes(monkeypatch, home, errno.ENOSPC)
    stopped = cli("search", "robots", "--data", tmp_path, status=1)
    assert "Refused" in stopped.err and "missing" not in stopped.err


def test_several_builders_at_once_leave_one_sound_index(tmp_path, home, capsys):
    hits, files = notes(tmp_path, NOTES).search("robots", 10), index_files(home)
    shutil.rmtree(home)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: opened(tmp_path).search("robots", 10), range(4)))
    assert found == [hits] * 4 and index_files(home) == files
    assert all(map(read_arrays, files)) and "Warning" not in capsys.readouterr().err


def test_a_file_that_another_machine_replaces_during_the_read_is_read_again(tmp_path, monkeypatch):
    (path := tmp_path / "file").write_bytes(packed({"pages": np.arange(3)}))
    read, faults = Path.read_bytes, [OSError(errno.ESTALE, "Stale file handle")]

    def stale_once(path):
        if faults:
            raise faults.pop()
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", stale_once)
    assert read_arrays(path)["pages"].tolist() == [0, 1, 2]


def test_paid_vectors_that_get_their_checksum_while_they_are_checked_are_not_taken_for_damaged(tmp_path, monkeypatch):
    vectors = {"vectors": np.eye(2, dtype=np.float16)}
    (path := tmp_path / "paper.vectors").write_bytes(safetensors.numpy.save(vectors))
    read = Path.read_bytes

    def replaced_after_the_read(path):
        content = read(path)
        path.write_bytes(packed(vectors))
        return content

    monkeypatch.setattr(Path, "read_bytes", replaced_after_the_read)
    assert not is_damaged(path)

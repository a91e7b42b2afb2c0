"""What the tools keep for later commands."""

import asyncio
import errno

import pytest

from paperscope import Corpus, Toolbox
from paperscope.data.dataset import Dataset
from paperscope.fetch.supply import open_library
from paperscope.housekeeping import Survey
from paperscope.parse.library import Library
from paperscope.parse.workers import Workers
from paperscope.tools import derived
from paperscope.tools.corpus_state import CorpusState

FIGURE = {"paper": "sieve", "label": "Figure 1"}


@pytest.fixture
def command(sample):
    """Calls a tool with nothing in memory."""
    library = open_library(Dataset(sample))
    library.parse(library.papers)
    return lambda name, **arguments: asyncio.run(
        Toolbox(Corpus(CorpusState(library=open_library(Dataset(sample))))).call(name, arguments)
    )


@pytest.fixture
def drawn(command, monkeypatch):
    """The places that have been drawn."""
    places = []

    def draw(_, function, pdf, *place):
        places.append(place)
        return function(pdf, *place)

    monkeypatch.setattr(Workers, "call", draw)
    return places


def test_a_later_command_shows_the_same_figure_without_drawing_it(command, drawn):
    figure, table = command("view", **FIGURE), command("view", paper="sieve", label="Table 1")
    assert command("view", **FIGURE) == figure and len(drawn) == 2
    assert list(figure.images.values()) != list(table.images.values())


def test_pages_and_other_boxes_are_not_stored(command, drawn, sample, tmp_path):
    command("view", paper="sieve", page=1)
    command("view", **FIGURE, region=[0, 0, 50, 50])
    asyncio.run(CorpusState(library=open_library(Dataset(sample))).view("sieve", 1, (0, 0, 90, 90)))
    assert len(drawn) == 3 and not list(tmp_path.glob("home/parses/*/*.picture"))


def test_a_later_command_finds_text_without_loading_every_parse(command, monkeypatch):
    found, loaded, load = command("find_text", text="Lantern"), set(), Library.document
    monkeypatch.setattr(Library, "document", lambda self, paper: loaded.add(paper) or load(self, paper))
    assert command("find_text", text="Lantern") == found
    assert loaded == {entry["paper"] for entry in found.passages} and "sieve" not in loaded


def test_a_later_command_has_a_papers_abstract_without_loading_its_parse(sample, monkeypatch):
    def abstract():
        return asyncio.run(CorpusState(library=open_library(Dataset(sample))).abstract("sieve"))

    text, page = abstract()
    monkeypatch.delattr(Library, "document")
    assert abstract() == (text, page) and "cache" in text and page == 1


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: bytes(len(content)), lambda content: content[:-9]])
def test_a_damaged_file_is_made_again(command, drawn, tmp_path, damage):
    results = command("view", **FIGURE), command("find_text", text="cache")
    for path in (*tmp_path.glob("home/parses/*/*.picture"), *tmp_path.glob("home/parses/*/*.words")):
        path.write_bytes(damage(path.read_bytes()))
    assert (command("view", **FIGURE), command("find_text", text="cache")) == results and len(drawn) == 2


def test_a_home_that_cannot_be_written_to_still_gives_the_figure(command, drawn, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(derived, "write_rebuildable", refuse)
    assert command("view", **FIGURE).images


def test_a_paper_that_changes_gets_a_new_picture_and_loses_the_old_one_to_pruning(command, sample, tmp_path):
    before = command("view", **FIGURE).images
    (old,) = tmp_path.glob("home/parses/*/*.picture")
    assert old not in Survey().unused
    (sample / "pdfs/sieve.pdf").write_bytes((sample / "pdfs/fold.pdf").read_bytes())
    assert list(command("view", **FIGURE).images.values()) not in ([], list(before.values()))
    assert old in Survey(older_than=0).unused

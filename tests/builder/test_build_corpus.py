from pathlib import Path

import pytest
from helpers import read_rows
from imitations import imitated, typeset


@pytest.fixture
def world(monkeypatch):
    with imitated(monkeypatch) as world:
        world.submit("Note000001", "Sparse Attention at Depth", abstract="We thin it out.")
        world.submit("Note000002", "Dense Attention at Width")
        yield world


def test_a_folder_of_pdfs_becomes_a_corpus(cli):
    files = {
        "a.pdf": typeset((18, "Sparse Attention at Depth")),
        "more/A.PDF": typeset((18, "Dense Attention at Width")),
        "more/my copy (1).pdf": typeset((18, "Sparse Attention at Depth")),
        "page.pdf": b"<html>",
    }
    Path("in/more").mkdir(parents=True)
    for name, content in files.items():
        Path("in", name).write_bytes(content)
    assert len(cli("build", "corpus", "--pdfs", "in", "--out", "data", "--json").row["skipped"]) == 2
    titles = [row["title"] for row in read_rows(Path("data/corpus_1.jsonl"))]
    assert titles == ["Sparse Attention at Depth", "Dense Attention at Width"]
    assert cli("fetch", "--data", "data", "--json").row["present"] == 2
    assert "already holds" in cli("build", "corpus", "--pdfs", "in", "--out", "data", status=2).err
    Path("other/pdfs").mkdir(parents=True)
    Path("other/pdfs/a.pdf").write_bytes(b"mine")
    assert "exists" in cli("build", "corpus", "--pdfs", "in", "--out", "other", status=2).err
    assert Path("other/pdfs/a.pdf").read_bytes() == b"mine"


def test_ids_and_links_become_a_corpus_that_can_be_fetched(cli, world):
    listed = "\ufeffID\r\nNote000001\r\n\r\nhttps://openreview.net/forum?id=Note000002&noteId=x\r\nNote000009\r\n"
    Path("ids.txt").write_bytes(listed.encode())
    made = cli("build", "corpus", "--ids", "ids.txt", "--out", "data", "--json").row
    assert [one["source"] for one in made["skipped"]] == ["Note000009"]
    assert read_rows(Path("data/corpus_1.jsonl"))[0]["abstract"] == "We thin it out."
    assert cli("fetch", "--data", "data", "--json").row["present"] == 2


def test_something_else_than_an_id_is_refused_by_line(cli):
    Path("ids.txt").write_text("Note000001\n2106.09685\n")
    assert "line 2" in cli("build", "corpus", "--ids", "ids.txt", "--out", "data", status=2).err


def test_a_venue_gives_its_accepted_papers(cli, world):
    world.faults["v2", "/notes"] = [(200, {"notes": list(world.notes.values())}, {})]
    link = "https://openreview.net/group?id=ICLR.cc/2024/Conference#tab-accept"
    assert cli("build", "corpus", "--venue", link, "--out", "data", "--json").row["papers"] == 2
    assert world.asked("v2", "/notes")[0].query["content.venueid"] == "ICLR.cc/2024/Conference"


def test_without_a_login_the_remedy_is_named(cli, world, monkeypatch):
    monkeypatch.delenv("OPENREVIEW_USERNAME")
    monkeypatch.delenv("OPENREVIEW_PASSWORD")
    assert "OPENREVIEW_USERNAME" in cli("build", "corpus", "--venue", "V/2024", "--out", "data", status=1).err
    assert not Path("data").exists()

import json
from pathlib import Path

import pytest
from helpers import read_rows
from imitations import HTML, PAGE, imitated

from paperscope.demo import SAMPLE

QUESTIONS = ("questions", "--task", "reasoning", "--json")
CORPUS_PATH = "/datasets/Youxll/PaperScope/resolve/main/corpus_1.jsonl"


@pytest.fixture
def world(monkeypatch):
    with imitated(monkeypatch) as world:
        yield world


def edition(question):
    row = json.dumps({"question": question, "answer": "a"}).encode()
    return {"corpus_1.jsonl": b'{"id": "1", "title": "Counting Birds"}', "reasoning_corpus_1.jsonl": row}


@pytest.mark.slow
def test_one_eval_goes_from_nothing_to_a_score_and_then_works_offline(world, cli, serve, monkeypatch):
    files = {path.name: path.read_bytes() for path in SAMPLE.glob("*.jsonl")}
    papers = read_rows(SAMPLE / "corpus_1.jsonl")
    for paper, id in zip(papers, ["article-7", "73925", "98303", *(f"Note{n:06}" for n in range(5))], strict=True):
        pdf = (SAMPLE / "pdfs" / f"{paper['id']}.pdf").read_bytes()
        files = {
            name: content.replace(f'"{paper["id"]}"'.encode(), f'"{id}"'.encode()) for name, content in files.items()
        }
        if id == "article-7":
            world.articles[id], world.files[id] = paper["title"], pdf
        elif id == "73925":
            world.post_preprint(paper["title"], pdf)
        elif id == "98303":
            world.files[id] = pdf
            link = {"url": f"{world.urls['elsewhere']}/{id}"}
            world.matches[paper["title"]] = {"title": paper["title"], "openAccessPdf": link}
        else:
            world.submit(id, paper["title"], pdf=pdf)
    commit = world.publish(files)
    gold = read_rows(SAMPLE / "reasoning_corpus_1.jsonl")[0]["answer"]
    server = serve(f"<answer>{gold}</answer>")
    command = ("eval", *server.model, "--task", "reasoning", "--image-encoder", "none", "--json")
    first = cli(*command)
    assert (first.row["scored"], first.row["score"]) == (4, 25)
    assert "CC BY-NC 4.0" in first.err and "reasoning: 4 of 4 rows usable" in first.err
    manifest = json.loads(next(Path("results/runs").glob("*/run.json")).read_bytes())
    assert manifest["dataset"]["revision"] == commit
    assert (manifest["coverage"]["missing"], manifest["coverage"]["preprints"]) == ({}, ["73925", "98303"])
    world.requests.clear()
    assert "CC BY-NC" not in cli(*command).err
    monkeypatch.setenv("PAPERSCOPE_OFFLINE", "1")
    assert cli(*command).row["run"] == first.row["run"]
    assert cli("score", first.row["run"], "--json").row["score"] == 25
    assert not world.requests and len(server.requests) == 4


def test_without_a_login_eval_stops_before_any_model_call(world, cli, serve, monkeypatch):
    monkeypatch.delenv("OPENREVIEW_USERNAME")
    world.publish(edition("q") | {"corpus_1.jsonl": b'{"id": "Note000001", "title": "Counting Birds"}'})
    server = serve("x")
    message = cli("eval", *server.model, "--task", "reasoning", status=2).err
    assert "Note000001: OpenReview needs a login" in message and "--allow-partial" in message and not server.requests


@pytest.mark.parametrize("layout", ["", "data/camera_data/"])
def test_the_revision_stays_until_another_is_asked_for(world, cli, layout):
    world.layout = layout
    old = world.publish(edition("old"))
    assert cli(*QUESTIONS).row["question"] == "old"
    world.publish(edition("new"))
    asked = [(), ("--revision", "main"), ("--revision", old), ()]
    assert [cli(*QUESTIONS, *flags).row["question"] for flags in asked] == ["old", "new", "old", "new"]
    assert "no revision 'v9'" in cli(*QUESTIONS, "--revision", "v9", status=2).err


def test_a_pinned_download_serves_offline_and_hf_endpoint_is_honoured(world, cli, monkeypatch):
    commit = world.publish(edition("q"))
    monkeypatch.setenv("HF_ENDPOINT", world.urls["hub"])
    monkeypatch.delenv("PAPERSCOPE_HUB_URL")
    cli(*QUESTIONS, "--revision", commit)
    monkeypatch.setenv("PAPERSCOPE_OFFLINE", "1")
    assert cli(*QUESTIONS).row["question"] == "q"


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ((401, b"", {"X-Error-Code": "GatedRepo"}), 2, "HF_TOKEN"),
        ((500, b"", {}), 1, "status 500"),
        ((200, PAGE, HTML), 1, "--data"),
    ],
)
def test_a_failed_download_is_explained_and_leaves_no_dataset(world, cli, fault, status, message):
    world.publish(edition("q"))
    world.faults["hub", CORPUS_PATH] = [fault]
    assert message in cli(*QUESTIONS, status=status).err
    assert cli(*QUESTIONS).row["question"] == "q"


def test_offline_the_lacking_dataset_is_reported(world, cli, monkeypatch):
    monkeypatch.setenv("PAPERSCOPE_OFFLINE", "1")
    assert "PAPERSCOPE_OFFLINE" in cli("audit", status=1).err and not world.requests

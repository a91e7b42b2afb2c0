import base64
import io
import json
from pathlib import Path

import pytest
from helpers import prompt_of, read_answers, read_rows, write_rows
from PIL import Image

EVERY = ("--baseline", "rag", "--baseline", "direct", "--baseline", "closed-book")


def images_in(request):
    content = request["messages"][0]["content"]
    urls = [] if isinstance(content, str) else [p["image_url"]["url"] for p in content if p["type"] == "image_url"]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


def ask(sample, question, **fields):
    write_rows(sample / "reasoning_corpus_1.jsonl", [{"question": question, "answer": "1", **fields}])
    return ("eval", "--data", sample, "--task", "reasoning", "--json")


@pytest.mark.slow
def test_no_gold_reaches_a_model_that_is_answering(cli, serve, sample, tmp_path):
    """Every request is the same, byte for byte, when all the gold is swapped for something else."""

    def requests():
        server = serve("<answer>x</answer>")
        cli("eval", "--data", sample, "--task", "all", *EVERY, *server.model, "--vision")
        return sorted(json.dumps(request) for request in server.requests)

    before = requests()
    for path in sample.glob("*_corpus_1.jsonl"):
        secrets = dict.fromkeys(("answer", "derivation", "evidence", "common_entities", "original_question"), "CANARY")
        secrets["extracted_solutions"] = [{"solution": "CANARY", "technical knowledge": [{"name": "CANARY"}]}]
        if path.name.startswith("induction"):
            secrets |= {"answer": [{"id": "drift"}], "source_titles": ["CANARY"]}
        write_rows(path, [row | secrets for row in read_rows(path)])
    after = requests()
    assert len(before) == 24
    assert after == before
    assert "CANARY" not in "".join(after)


def test_only_direct_is_given_the_cited_papers_and_its_run_is_marked(cli, serve, sample):
    server = serve("x")
    rows = cli(*ask(sample, "How large is the key-value cache?", answer_docs=["mosaic"]), *EVERY, *server.model).rows
    assert [row["gold_context"] for row in rows] == [False, True, False]
    rag, direct, closed = map(prompt_of, server.requests)
    assert "CliffNest" in direct and "LongLedger" not in direct
    assert "LongLedger" in rag
    assert "CliffNest" not in closed and "LongLedger" not in closed


def test_direct_gets_every_title_for_induction_and_no_paper(cli, serve, sample):
    server = serve("<answer>\n1. Sieve\n2. Mosaic\n</answer>")
    result = cli("eval", "--data", sample, "--task", "induction", "--baseline", "direct", *server.model, "--json").row
    titles = sorted(row["title"] for row in read_rows(sample / "corpus_1.jsonl"))
    assert all(prompt_of(request).startswith("\n".join(titles)) for request in server.requests)
    scores = {name: part["score"] for name, part in result["subtasks"].items()}
    assert scores == {"explicit": pytest.approx(100 / 3), "implicit": 0}


def test_direct_refuses_a_row_that_cites_nothing(cli, serve, sample):
    server = serve("x")
    assert "line 1" in cli(*ask(sample, "q"), "--baseline", "direct", *server.model, status=2).err
    assert not server.requests


def test_closed_book_builds_no_index(cli, serve, tmp_path):
    (tmp_path / "data").mkdir()
    cli(*ask(tmp_path / "data", "q"), "--baseline", "closed-book", *serve("x").model)
    assert {path.name for path in (tmp_path / "home").iterdir()} <= {"replies", "servers", "litellm"}


def test_search_needs_no_model_and_takes_only_induction(cli, sample):
    result = cli("eval", "--data", sample, "--task", "all", "--baseline", "search", "--json").row
    assert (result["task"], result["model"], result["cost"]) == ("induction", None, 0)
    assert result["subtasks"]["explicit"]["score"] == 100
    assert "induction" in cli("eval", "--data", sample, "--task", "summary", "--baseline", "search", status=2).err
    assert "--model" in cli("eval", "--data", sample, "--task", "summary", status=2).err


@pytest.mark.slow
def test_a_retrieved_figure_reaches_a_vision_model_as_pixels_and_is_kept_with_the_run(cli, serve, sample):
    server = serve("x")
    command = (*ask(sample, "Figure: success on GravelWalk by roughness"), *server.model)
    run = Path("results/runs", cli(*command, "--vision").row["run"])
    colours = {colour for _, colour in images_in(server.requests[0])[0].convert("RGB").getcolors(2**20)}
    assert any(blue > red + 100 for red, _, blue in colours)  # the plot's line
    (answer,) = read_answers(run)
    assert {"paper": "drift", "page": 2, "label": "Figure 1"}.items() <= answer["evidence"][0].items()
    saved = [part["image_url"]["url"] for part in answer["messages"][0]["content"] if part["type"] == "image_url"]
    assert saved and all((run / name).is_file() for name in saved)

    cli(*command)
    cli(*command, "--model", "openai/gpt-4o", "--no-images")
    assert [images_in(request) for request in server.requests[1:]] == [[], []]


@pytest.mark.slow
def test_missing_papers_stop_the_run_before_any_call_unless_allowed(cli, serve, sample):
    (sample / "pdfs" / "drift.pdf").write_text("<html>Please log in</html>")
    server = serve("x")
    command = ("eval", "--data", sample, "--task", "reasoning", *server.model, "--json")
    error = cli(*command, status=2).err
    assert "web page" in error and "--allow-partial" in error and not server.requests
    run = Path("results/runs", cli(*command, "--allow-partial").row["run"])
    assert list(json.loads((run / "run.json").read_text())["coverage"]["missing"]) == ["drift"]

"""A question with documents of its own is answered from those alone."""

import io
import json
import re
import sys
from base64 import b64decode
from pathlib import Path

import pymupdf
import pytest
from helpers import calling, prompt_of, read_answers, write_rows
from PIL import Image

OTHERS = re.compile("sieve|pebble|lantern|tollgate|anchor|drift", re.IGNORECASE)
QUESTION = "Which method shrinks the key-value cache by eviction?"
CALLS = [
    ("search", {"query": QUESTION}),
    ("find_papers", {"query": QUESTION}),
    ("find_text", {"text": "the"}),
    ("find_cells", {"names": "error"}),
    ("list_papers", {}),
]
ON_ANOTHER = [(name, {"paper": "sieve"}) for name in ("read", "outline")]
ON_ANOTHER += [("view", {"paper": "sieve", "page": 1}), ("search", {"query": "cache", "papers": ["sieve"]})]


@pytest.fixture
def run(cli, sample):
    write_rows(Path("q.jsonl"), [{"question": QUESTION, "answer": "None", "scope": "mosaic.pdf"}])

    def run(server, *flags, status=0):
        data = ("--task", "qa", "--questions", "q.jsonl", "--data", sample)
        return cli("eval", *data, *server.model, "--json", *flags, status=status)

    return run


def images_in(request):
    parts = (part for part in request["messages"][0]["content"] if part["type"] == "image_url")
    return [Image.open(io.BytesIO(b64decode(part["image_url"]["url"].partition(",")[2]))) for part in parts]


@pytest.mark.parametrize("baseline", ["rag", "direct", "pages", "all-pages"])
def test_a_baseline_shows_only_the_questions_documents_and_is_not_marked(run, serve, baseline):
    server = serve("None")
    result = run(server, "--baseline", baseline, "--vision").row
    assert "Mosaic" in (prompt := prompt_of(server.requests[0])) and not OTHERS.search(prompt)
    assert not result["gold_context"] and "source_recall" not in result["diagnosis"]


def test_every_tool_keeps_to_them(run, serve):
    server = serve(lambda request: "None" if len(request["messages"]) > 2 else calling(*CALLS, *ON_ANOTHER))
    run(server, "--baseline", "agent", "--vision")
    results = [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "tool"]
    assert all("mosaic" in text and not OTHERS.search(text) for text in results[: len(CALLS)])
    assert [text[:24] for text in results[len(CALLS) :]] == ["Error: There is no paper"] * len(ON_ANOTHER)


def test_a_retriever_that_ignores_the_scope_is_held_to_it(run, serve):
    Path("mine.py").write_text(
        "async def retrieve(query, corpus, *, k, kinds, papers):\n"
        "    return sorted(await corpus.passages(), key=lambda hit: hit.paper == 'mosaic')[:k]\n"
    )
    server = serve("None")
    run(server, "--retriever", "mine.py:retrieve", "--retriever", "bm25", "--option", "k=3", "--no-cache")
    assert prompt_of(server.requests[0]).count("(page ") == 3
    assert not any(OTHERS.search(prompt_of(request)) for request in server.requests)


@pytest.mark.slow
def test_an_outside_program_gets_only_them_over_mcp_and_as_files(run, serve):
    Path("agent.py").write_text(
        "import json, os, sys, urllib.request as web\n"
        "call = {'jsonrpc': '2.0', 'id': 1, 'method': 'tools/call', 'params': {'name': 'list_papers'}}\n"
        "headers = {'Content-Type': 'application/json', 'Accept': 'application/json'}\n"
        "reply = web.urlopen(web.Request(os.environ['PAPERSCOPE_MCP_URL'], json.dumps(call).encode(), headers))\n"
        "listed = json.load(reply)['result']['content'][0]['text']\n"
        "print(json.dumps([json.load(sys.stdin)['scope'], os.listdir(os.environ['PAPERSCOPE_PDFS']), listed]))\n"
    )
    name = run(serve("None"), "--baseline", "command", "--option", f"run={sys.executable} -S agent.py").row["run"]
    scope, files, listed = json.loads(read_answers(name)[0]["answer"]["text"])
    assert (scope, files) == (["mosaic"], ["mosaic.pdf"]) and listed.startswith("1 papers:\n[mosaic]")


def test_the_server_can_be_held_to_some_papers(cli, sample, monkeypatch):
    async def list_once(toolbox):
        print((await toolbox().call("list_papers", {})).text)

    monkeypatch.setattr("paperscope.tools.server.make_server", lambda toolbox, _: toolbox)
    monkeypatch.setattr("paperscope.tools.server.serve_stdio", list_once)
    assert cli("serve", "--data", sample, "--within", "mosaic").out.startswith("1 papers:\n[mosaic]")


def test_the_scope_is_part_of_a_runs_identity_and_a_narrower_source_is_gold(run, serve):
    server = serve("None")
    first = run(server, "--baseline", "direct").row
    write_rows(Path("q.jsonl"), [{"question": QUESTION, "answer": "None", "scope": "mosaic; fold", "source": "mosaic"}])
    second = run(server, "--baseline", "direct").row
    assert second["gold_context"] and second["run"] != first["run"]


def test_a_question_is_not_asked_without_its_document_or_on_the_web(run, serve):
    server = serve("None")
    assert "leave out --web-search" in run(server, "--web-search", "tavily", status=2).err
    write_rows(Path("q.jsonl"), [{"question": QUESTION, "answer": "None", "scope": "absent.pdf"}])
    assert "absent" in run(server, status=2).err
    assert run(server, "--allow-partial", status=1).row["failed"] == 1 and not server.requests


def test_pages_need_a_vision_model_and_k_of_them_are_sent_without_their_text(run, serve):
    server = serve("None")
    assert "Choose a vision model" in run(server, "--baseline", "pages", status=2).err and not server.requests
    write_rows(Path("q.jsonl"), [{"question": QUESTION}])
    name = run(server, "--baseline", "pages", "--option", "k=3", "--vision").row["run"]
    (answered,) = read_answers(name)
    assert len([shown for shown in answered["evidence"] if "text" not in shown]) == 3
    assert len(images_in(server.requests[0])) == 3 and len(prompt_of(server.requests[0])) < 800


def test_pages_share_images_where_the_model_takes_too_few(cli, serve):
    Path("pdfs").mkdir()
    with pymupdf.open() as pdf:
        for number in range(23):
            pdf.new_page(width=100, height=140).insert_text((5, 50), f"Words on page {number}.", fontsize=8)
        pdf.save("pdfs/long.pdf")
    Path("q.csv").write_text("question,scope\nWhat?,long.pdf\n")
    server = serve("None")
    flags = ("--task", "qa", "--questions", "q.csv", "--baseline", "all-pages", "--context-window", 200_000)
    assert cli("eval", *flags, *server.model, "--vision", "--json").row["shortened"] == 0
    assert [image.width for image in images_in(server.requests[0])] == [800] * 11 + [400]
    assert all(label in prompt_of(server.requests[0]) for label in ("Pages 1, 2:", "Pages 21, 22:", "Page 23:"))

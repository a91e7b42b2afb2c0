"""A run is identified by declared versions, so what is sent under a version must never change.

If a test here fails, raise the version that it names, and add the new digest beside the old ones.
"""

import asyncio
from pathlib import Path
from types import SimpleNamespace

import pytest

from paperscope import Answer, Context, Corpus, Element, Gold, Grader, Hit, Model, Paper, Question, Source, run_agent
from paperscope.data.catalog import Catalog
from paperscope.data.task import load_task
from paperscope.models.model import LAYOUT_VERSION
from paperscope.models.reply import Reply, Usage, tool_call
from paperscope.models.spending.ledger import Ledger
from paperscope.models.transcript import Transcript
from paperscope.parse.document import Document
from paperscope.parse.library import Library
from paperscope.plugins import installed
from paperscope.review import decisions, roles
from paperscope.review.phases import discuss
from paperscope.review.settings import SETTINGS
from paperscope.runs.code.baseline import load_baseline
from paperscope.storage import fingerprint
from paperscope.tools.corpus_state import CorpusState
from paperscope.tools.toolbox import TOOLS_VERSION

SENT = {
    "LAYOUT_VERSION 1": "3719ad180b6b2419",
    "TOOLS_VERSION 1": "fabfaa0317c3df5c",
    "TOOLS_VERSION 2": "3f6c942b91b33076",
    "TOOLS_VERSION 3": "f204ee582d2974ef",
    "agent v1": "1179abff840eb565",
    "agent v2": "4b29f20d2d8f7a4c",
    "agent v3": "b35b03d84c684ce2",
    "all-pages v1": "749ef66af7746b3f",
    "closed-book v1": "b1d90cc88cf2d8b2",
    "committee v1": "7d7098e5175cbfdb",
    "deep-research v1": "72df33dbea0fd8c4",
    "deep-research v2": "f5d0251f912b5259",
    "deep-research v3": "b54f4a9c9bf9d63d",
    "direct v1": "27ba609355b9d9f5",
    "pages v1": "749ef66af7746b3f",
    "qa task 1": "aac220db26c670a3",
    "qa task 2": "aac220db26c670a3",
    "rag v1": "823e9db66552087b",
    "rag v2": "d8f1920832245ccf",
    "rag v3": "d8f1920832245ccf",
    "react v1": "f604888d0a5564c6",
    "react v2": "f604888d0a5564c6",
    "reasoning task 1": "f2bfb1250ce60409",
    "reasoning task 2": "f2bfb1250ce60409",
    "reasoning task 3": "f2bfb1250ce60409",
    "retrieve v1": "02ab82c3f4d8b8a1",
    "reviewer v1": "0a696e39d6ee7d1b",
    "roles.VERSION 2, LAYOUT_VERSION 1": "64b797385ae8a02a",
    "search v1": "ed40c1b4215b5dd1",
    "solution task 1": "1f7f7b557edec3a2",
    "solution task 2": "1f7f7b557edec3a2",
    "solution task 3": "abf5619bbdd645ec",
    "summary task 1": "6a01f989d194965e",
    "summary task 2": "6a01f989d194965e",
    "summary task 3": "246862c5c0483478",
}

PAPER = Paper(id="p", title="Folding Ledgers")
ELEMENTS = [
    Element(kind="text", page=1, text="We fold ledgers. " * 40, section="1 Method"),
    Element(kind="table", page=1, text="Table 1: Scores.\nFold | 71.5", label="Table 1", section="1 Method"),
    Element(kind="figure", page=2, text="Figure 1: A fold.", label="Figure 1", bbox=(0, 0, 9, 9)),
    Element(kind="reference", page=2, text="[1] An earlier paper."),
]
HITS = [Hit(**element.model_dump(), paper="p", title=PAPER.title, score=1) for element in ELEMENTS[:3]]
TOOL_CALLS = [
    ("search", {"query": "fold"}),
    ("FileSearchTool", {"query": "fold"}),
    ("find_papers", {"query": "fold"}),
    ("outline", {"paper": "p"}),
    ("read", {"paper": "p", "section": "1"}),
    ("read_table", {"paper": "p", "label": "1"}),
    ("view", {"paper": "p", "label": "Figure 1"}),
    ("calculate", {"expression": "1/3"}),
    ("calculate", {"expression": "1/3"}),
    ("search", {"query": "again"}),
    ("read", {"page": 1}),
]
FURTHER_CALLS = [
    ("find_text", {"text": "fold"}),
    ("find_cells", {"names": "fold"}),
    ("list_papers", {}),
    ("read", {"paper": "p"}),
    ("read_table", {"paper": "p", "label": "1", "rows": "Fold"}),
]


class OnePaper(Library):
    hashes = property(lambda _: {"p": "0" * 64})

    def document(self, paper):
        return Document(title=PAPER.title, pages=2, elements=ELEMENTS)


class Recorder:
    """A model client that goes through every tool, says nothing once, and goes on until a limit stops it."""

    def __init__(self, window=20_000, calls_tools=True):
        self.sent, self.settings = [], SimpleNamespace(name="m")
        self.backend = SimpleNamespace(
            context_window=window,
            reply_room=100,
            vision=True,
            max_images=20,
            image_tokens=10,
            calls_tools=calls_tools,
            count=lambda text: len(text) // 4,
        )

    async def call(self, call, ledger):
        self.sent.append(fingerprint(call.messages, call.parameters))
        turn = sum(message["role"] == "assistant" for message in call.messages)
        if call.keep:
            message = call.dry_run_reply if turn else {"role": "assistant", "content": "No verdict."}
        elif not call.in_loop or "no more tools" in str(call.messages[-1]):
            message = {"role": "assistant", "content": "Overall rating: 6\n<answer>It is 99 [p, p. 1]</answer>"}
        elif turn == 2:
            message = {"role": "assistant", "content": ""}
        else:
            message = tool_call(*TOOL_CALLS[turn % len(TOOL_CALLS)])
        return Reply(message=message, usage=Usage())


@pytest.fixture(autouse=True)
def no_pdf(monkeypatch):
    monkeypatch.setattr("paperscope.parse.workers.Workers.call", lambda *_: b"png")


def context_for(client):
    index = SimpleNamespace(search=lambda *_: HITS, search_papers=lambda *_: HITS[:1], all_to_look_at=lambda *_: [])
    index.embed_ahead = lambda _: None
    model = Model(Transcript(client, Ledger()))
    return Context(
        model=model,
        models={"planner": model, "researcher": model},
        corpus=Corpus(CorpusState(library=OnePaper({"p": PAPER}, {"p": Path("p.pdf")}), index=index)),
        cited=(PAPER,),
    )


def assert_unchanged(name, sent):
    assert sent and fingerprint(sorted(sent)) == SENT.get(name), f"{name} now sends {fingerprint(sorted(sent))}"


@pytest.mark.parametrize("name", sorted(installed("baseline").names - {"command"}))
def test_a_baseline_sends_what_its_version_always_has(name):
    baseline, client = load_baseline(name), Recorder()
    options = {"related": 1} if name == "reviewer" else {}
    for kind in ("short", "papers"):
        question = Question(id="q", task="t", text="How well?", instructions="Be brief.", answer_kind=kind)
        answer = asyncio.run(baseline.solve(question, context_for(client), **options))
        client.sent.append(answer.model_dump_json())
    assert_unchanged(f"{name} {baseline.code_version}", client.sent)


def test_the_layout_of_sources_is_what_its_version_has_always_been():
    sources = [Source(heading="A", text="One. " * 900, images={"Figure 1": b"png"}), Source(text="Two.")]
    whole, shortened = Recorder(), Recorder(window=600)
    for client in (whole, shortened):
        asyncio.run(context_for(client).model.ask("Why?", sources))
    assert_unchanged(f"LAYOUT_VERSION {LAYOUT_VERSION}", whole.sent + shortened.sent)


def test_the_tools_and_the_loop_say_what_their_version_always_has():
    toolbox = context_for(Recorder()).toolbox()
    results = [asyncio.run(toolbox.call(*call)).text for call in FURTHER_CALLS]
    clients = [Recorder(), Recorder(calls_tools=False), Recorder(window=1800)]
    for context in map(context_for, clients):
        asyncio.run(run_agent(context.model, context.toolbox(), "Research.", "How well?", max_steps=14))
    assert_unchanged(f"TOOLS_VERSION {TOOLS_VERSION}", results + [sent for client in clients for sent in client.sent])


@pytest.mark.parametrize("name", ["qa", "reasoning", "solution", "summary"])
def test_a_judge_is_sent_what_the_tasks_version_always_has(name):
    task, client = load_task(name), Recorder()
    grader = Grader(Catalog([]), Transcript(client, Ledger()))
    gold = task.read({"question": "Why?", "answer": "Thus."}).gold if task.columns else Gold(answer="Thus.")
    asyncio.run(task.score(Question(id="q", task=name, text="Why?"), Answer(text="So."), gold, grader))
    assert_unchanged(f"{name} task {task.version}", client.sent)


def test_the_roles_of_a_simulation_are_told_what_their_version_always_has():
    client = Recorder()
    model = context_for(client).model
    for setting in SETTINGS.values():
        discussion = asyncio.run(discuss(context_for(client).model, "A paper.", setting, roles.RATING_LINE))
    asyncio.run(decisions.rank(model, {"a": discussion, "b": discussion}))
    assert_unchanged(f"roles.VERSION {roles.VERSION}, LAYOUT_VERSION {LAYOUT_VERSION}", client.sent)


def test_a_new_layout_starts_new_runs_of_every_baseline(monkeypatch, tmp_path):
    (tmp_path / "mine.py").write_text("async def solve(question, context): ...")
    before = {load_baseline(name).code_version for name in ("rag", "mine.py:solve")}
    monkeypatch.setattr("paperscope.runs.code.baseline.LAYOUT_VERSION", LAYOUT_VERSION + 1)
    assert before.isdisjoint(load_baseline(name).code_version for name in ("rag", "mine.py:solve"))

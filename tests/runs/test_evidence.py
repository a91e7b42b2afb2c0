"""A run's record of what the model saw agrees with the trace."""

import json
import random
import re
from pathlib import Path

import pytest
from helpers import calling, prompt_of, read_answers, write_rows

pytestmark = pytest.mark.slow
PAPERS = ("sieve", "fold", "lantern", "drift")
QUERIES = ("accuracy on LongLedger", "limitations", "exact match on HarborQA", "how entries are evicted")
HEADING = re.compile(r"\[(\w+), p\. (\d+)\]")
HINTS = ("For what is left out", "For a whole", "For the whole", "To zoom in", "A label or", "It has no rows")
HINTS += ("Papers' settings may differ", "(Another result of this turn")


def random_call(chance):
    paper, query, page = chance.choice(PAPERS), chance.choice(QUERIES), chance.randint(1, 3)
    label = chance.choice(["Table 1", "Figure 1", "Table 9"])
    return chance.choice(
        [
            ("search", {"query": query, "k": chance.randint(1, 9)}),
            ("search", {"query": query, "papers": [paper], "kind": "table"}),
            ("find_papers", {"query": query, "k": 2}),
            ("find_text", {"text": "accuracy", "papers": [paper]}),
            ("find_text", {"text": "exact match", "kind": "table"}),
            ("find_cells", {"names": chance.choice(["accuracy", "exact match", paper])}),
            ("search", {"query": query, "kind": "figure"}),
            ("outline", {"paper": paper}),
            ("read", {"paper": paper, "pages": str(page), "offset": chance.choice([0, 300])}),
            ("read_table", {"paper": paper, "label": label}),
            ("view", {"paper": paper, "label": label}),
            ("view", {"paper": paper, "page": page, "region": chance.choice([[], [0, 0, 100, 50]])}),
            ("FileSearchTool", {"query": query}),
        ]
    )


def random_agent(request):
    turns = sum(message["role"] == "assistant" for message in request["messages"])
    chance = random.Random(f"{request['messages'][1]['content']} {turns}")
    return calling(*(random_call(chance) for _ in range(3))) if turns < 2 else "<answer>0</answer>"


def lines_by_page(messages):
    """Each line of the tools' results, under the last heading before it."""
    found = set()
    for message in (message for message in messages if message["role"] == "tool"):
        place = None
        for line in message["content"].split("\n"):
            if heading := HEADING.match(line):
                place = heading[1], int(heading[2])
            elif place and line.strip() and not line.startswith(HINTS) and "repeat this call" not in line:
                found.add((*place, line.strip()))
    return found


def test_over_random_scripts_of_tool_calls_the_record_equals_the_trace(cli, serve, sample):
    write_rows(sample / "reasoning_corpus_1.jsonl", [{"question": f"q{n}", "answer": "1"} for n in range(30)])
    flags = ("--baseline", "agent", "--option", "tools=default,FileSearchTool", "--vision", "--json")
    name = cli("eval", "--data", sample, "--task", "reasoning", *serve(random_agent).model, *flags).row["run"]
    answers = read_answers(name)
    for answer in answers:
        texts = [entry for entry in answer["evidence"] if "text" in entry]
        recorded = {(e["paper"], e["page"], line.strip()) for e in texts for line in e["text"].split("\n")}
        assert {entry for entry in recorded if entry[2]} == lines_by_page(answer["messages"])
        sent_images = set(re.findall(r"images/\w+\.png", json.dumps(answer["messages"])))
        assert {entry["image"] for entry in answer["evidence"] if "image" in entry} == sent_images
    assert sum(len(answer["evidence"]) for answer in answers) > 200


@pytest.fixture
def sights(cli, serve, sample):
    """What reached the model of a table and a figure."""
    places = [{"paper": "lantern", "page": 1, "label": "Table 1"}, {"paper": "lantern", "page": 2, "label": "Figure 1"}]
    row = {"question": "How much?", "answer": "8.5", "answer_docs": ["lantern"], "evidence": places}
    write_rows(sample / "reasoning_corpus_1.jsonl", [row])

    def run(script, *flags):
        command = ("eval", "--data", sample, "--task", "reasoning", "--vision", "--json")
        name = cli(*command, *serve(script).model, *flags).row["run"]
        (source,) = cli("show", name, cli("show", name, "--json").row["id"], "--json").row["sources"]
        return [page["status"] for page in source["pages"]]

    return run


TEXT_SEARCH = ("search", {"query": "method", "kind": "text", "papers": ["lantern"], "k": 1})
CAPTION = ("read_table", {"paper": "lantern", "label": "Figure 1"})


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([("outline", {"paper": "lantern"})], ["never seen", "never seen"]),
        ([TEXT_SEARCH, ("read_table", {"paper": "lantern", "label": "Table 1"})], ["seen", "never seen"]),
        ([CAPTION, ("view", {"paper": "fold", "label": "Figure 1"})], ["never seen", "only its text, and no image"]),
        ([("view", {"paper": "lantern", "label": "Figure 1", "region": [0, 0, 50, 50]})], ["never seen", "seen"]),
        ([("view", {"paper": "lantern", "page": 1})], ["seen", "never seen"]),
    ],
)
def test_an_agent_has_seen_a_float_only_if_a_tool_gave_it_that_float(sights, calls, expected):
    def agent(request):
        return calling(*calls) if len(request["messages"]) == 2 else "<answer>0</answer>"

    assert sights(agent, "--baseline", "agent") == expected


def test_a_paper_that_is_given_whole_is_seen_as_far_as_it_fits(sights):
    assert sights("0", "--baseline", "direct") == ["seen", "seen"]
    assert sights("0", "--baseline", "direct", "--context-window", 400, "--max-tokens", 50)[1] == "never seen"


SNIPPET = """
async def solve(question, context):
    (hit,) = await context.corpus.search("how the method works", k=1, kinds=["text"], papers=["lantern"])
    return await context.model.ask(" ".join(hit.text.split()[12:30]))
"""


def test_a_snippet_from_the_middle_of_a_passage_is_recorded_and_may_be_cited(cli, serve, sample):
    Path("mine.py").write_text(SNIPPET)
    server = serve("It is so [lantern, p. 1], and not [lantern, p. 99].")
    asked = cli("ask", "How?", "--data", sample, "--baseline", "mine.py:solve", *server.model, "--json").row
    assert [citation["seen"] for citation in asked["citations"]] == [True, False]
    flags = ("--task", "reasoning", "--limit", 1, "--baseline", "mine.py:solve", "--json")
    (answer,) = read_answers(cli("eval", "--data", sample, *server.model, *flags).row["run"])
    assert [entry["text"] for entry in answer["evidence"]] == [prompt_of(server.requests[0]).strip(".,")]

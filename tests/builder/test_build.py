import json
import shutil
from pathlib import Path

import networkx as nx
import pymupdf
import pytest
from authors import author, kind_of, reply_to
from helpers import SHARED, completion, fault, needs_shared, prompt_of, read_rows, write_rows

from paperscope.builder.drafts import SUBTASKS
from paperscope.builder.entities import KINDS
from paperscope.demo import SAMPLE

SETS = [["sieve", "pebble", "fold"], ["lantern", "tollgate", "mosaic"], ["drift", "anchor", "sieve"]]


@pytest.fixture
def build(cli, sample):
    write_rows(Path("sets/sets.jsonl"), [{"articles": ids, "common_entities": ["accuracy"]} for ids in SETS])

    def run(*flags, out="built", status=0):
        return cli("build", "tasks", "--data", sample, "--graph", "sets", "--out", out, "--json", *flags, status=status)

    return run


def rows_of(folder, task="*"):
    return [row for path in sorted(Path(folder).glob(f"{task}_corpus_1.jsonl")) for row in read_rows(path)]


def changing(kind, change):
    """The scripted author, with one kind of reply spoilt."""

    def script(request):
        prompt = prompt_of(request)
        if kind_of(prompt) != kind:
            return author(request)
        changed = change(reply_to(prompt))
        return json.dumps(changed) if isinstance(changed, dict) and "choices" not in changed else changed

    return script


def test_a_models_entities_are_placed_and_give_sets(cli, sample, serve):
    server = serve(author)
    outcome = cli("build", "graph", "--data", sample, "--out", "graph", *server.model)
    sets = read_rows(Path("graph/sets.jsonl"))
    assert {"sieve", "pebble", "fold"} in [{paper["id"] for paper in one["articles"]} for one in sets]
    exported = nx.read_graphml("graph/graph.graphml")
    edges = [edge for _, _, edge in exported.edges(data=True)]
    assert all(edge["page"] >= 1 and edge["kind"] in KINDS for edge in edges)
    assert "Invented Corpus" not in {edge["name"] for edge in edges}
    assert "not found in their paper" in outcome.err
    cli("build", "graph", "--data", sample, "--out", "graph", "--seed", 1, *server.model)
    assert len(server.requests) == 8


@pytest.mark.slow
def test_build_audit_and_eval_run_through_for_every_subtask(cli, build, sample, serve):
    with pymupdf.open(sample / "pdfs" / "fold.pdf") as pdf:  # the demo's papers have no formula
        pdf.new_page().insert_text((200, 300), "y = 17 x + 23", fontname="tiit", fontsize=10)
        pdf.saveIncr()
    built = build(*serve(author).model).row
    made = {subtask for split in built["rows"].values() for subtask in split}
    assert made == {subtask for own in SUBTASKS.values() for subtask in own} and len(made) == 11
    gold = {row["question"]: row["answer"] for folder in ("built", "built/test") for row in rows_of(folder)}

    def knows(request):
        answer = next(answer for question, answer in gold.items() if question in prompt_of(request))
        return "<answer>{}</answer>".format(
            answer if isinstance(answer, str) else "\n".join(p["title"] for p in answer)
        )

    for folder in ("built", "built/test"):
        audits = cli("audit", "--data", folder, "--json").rows
        assert len(audits) == 4 and not any(audit["problems"] for audit in audits)
        flags = ("--task", "all", "--baseline", "direct", "--json", *serve(knows).model)
        assert [run["score"] for run in cli("eval", "--data", folder, *flags).rows] == [100] * 4
    assert rows_of("built", "solution")[0]["extracted_solutions"][0]["analytical knowledge"][0]["idx"] == 1
    assert all(len({place["paper"] for place in row["evidence"]}) > 1 for row in rows_of("built", "reasoning"))


def test_the_splits_share_no_paper_set_and_the_blind_copy_has_no_gold(build, serve):
    build(*serve(author).model)
    development, test = ({frozenset(row["titles"]) for row in rows_of(f, "summary")} for f in ("built", "built/test"))
    assert (len(development), len(test)) == (2, 1) and not development & test
    blind = rows_of("built/blind")
    assert {row["question"] for row in blind} == {row["question"] for row in rows_of("built/test")}
    assert {key for row in blind for key in row} == {"id", "question", "type", "sub_task", "prompt_type"}
    card = Path("built/README.md").read_text(encoding="utf-8")
    assert "model-labelled, by `openai/m`" in card and "| title leak |" in card


@pytest.mark.slow
@needs_shared
def test_without_a_model_real_tables_give_computed_questions(cli):
    ids = ("q-galore", "roselora")
    Path("data/pdfs").mkdir(parents=True)
    for id in ids:
        shutil.copy(SHARED / "papers" / "pdfs" / f"{id}.pdf", "data/pdfs")
    listed = read_rows(SHARED / "papers" / "corpus_1.jsonl")
    write_rows(Path("data/corpus_1.jsonl"), [row for row in listed if row["id"] in ids])
    assert set(cli("build", "tasks", "--data", "data", "--out", "built", "--json").row["labels"]) == {"computed"}
    for row in rows_of("built"):
        first, second = (float(place["value"]) for place in row["evidence"])
        assert float(row["answer"]) == pytest.approx(abs(first - second)) and set(row["answer_docs"]) == set(ids)


def misquoted(reply):
    return reply | {"quotes": [reply["quotes"][0] | {"value": "12345.6"}, *reply["quotes"][1:]]}


def from_one_paper(reply):
    return reply | {"quotes": reply["quotes"][:1], "answer": reply["quotes"][0]["value"], "calculations": []}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gate", "task", "kind", "change"),
    [
        ("failed generation", "summary", "essay", lambda r: r | {"answer": "Error generating answer: " + r["answer"]}),
        ("failed generation", "summary", "essay", lambda r: json.dumps(r)[:-20]),
        ("failed generation", "summary", "essay", lambda r: completion(json.dumps(r), "length")),
        ("failed generation", "induction", "query", lambda r: {"question": "Generated query"}),
        ("failed generation", "solution", "knowledge", lambda r: r | {"technical_knowledge": []}),
        ("quoted value", "summary", "essay", lambda r: r | {"answer": r["answer"] + " It scores 99.87."}),
        ("quoted value", "reasoning", "reasoning", misquoted),
        ("one paper", "reasoning", "reasoning", from_one_paper),
        ("arithmetic", "reasoning", "reasoning", lambda r: r | {"answer": str(float(r["answer"]) + 0.1)}),
        ("title leak", "induction", "query", lambda r: {"question": r["question"] + " Like Sieve or Lantern."}),
        ("answer leak", "reasoning", "reasoning", lambda r: r | {"question": f"{r['question']} Is it {r['answer']}?"}),
        ("answer leak", "solution", "essay", lambda r: r | {"question": f"{r['question']} {r['answer']}"}),
    ],
)
def test_a_gate_rejects_a_bad_row(build, serve, gate, task, kind, change):
    built = build("--task", task, *serve(changing(kind, change)).model, status=1).row
    assert "model-labelled" not in built["labels"] and built["dropped"][gate] >= len(SETS)
    assert sum(row["gate"] == gate for row in read_rows(Path("built/dropped.jsonl"))) == built["dropped"][gate]


def test_near_duplicates_go(build, serve):
    def alike(reply):
        return {
            "question": f"Find me the papers that make long documents cheaper to read, please {reply['question'][11]}"
        }

    built = build("--task", "induction", *serve(changing("query", alike)).model).row
    assert (built["labels"], built["dropped"]["near-duplicate"]) == ({"model-labelled": 1}, 5)


@pytest.mark.slow
@pytest.mark.parametrize(("gate", "papers"), [("closed-book", 0), ("single paper", 1)])
def test_easy_questions_can_be_dropped(build, serve, gate, papers):
    build("--test-share", 0, "--task", "reasoning", *serve(author).model)
    easy = rows_of("built")[0]

    def script(request):
        prompt = prompt_of(request)
        knows = easy["question"] in prompt and prompt.count("## ") == papers
        return f"<answer>{easy['answer']}</answer>" if knows else author(request)

    built = build("--test-share", 0, "--task", "reasoning", "--drop-easy", *serve(script).model).row
    assert built["dropped"][gate] == 1 and easy not in rows_of("built") and rows_of("built")


def test_a_malformed_reply_gets_a_second_try(build, serve):
    server = serve(lambda request: author(request) if "of no use" in prompt_of(request) else "Sure!")
    assert build("--task", "induction", *server.model).row["labels"] == {"model-labelled": 6}


def test_the_cap_holds_across_restarts_and_nothing_is_bought_twice(build, serve):
    server = serve(author)
    flags = ("--task", "summary", "--price", "0,1000", "--max-tokens", 10, "--concurrency", 1, *server.model)
    for _ in range(2):  # each reply costs a cent
        assert "same command continues it" in build(*flags, "--max-cost", 0.055, status=1).err
        assert 0 < len(server.requests) + server.probes <= 5 and not rows_of("built")
    assert build(*flags, "--max-cost", 1).row["labels"] == {"model-labelled": 9}
    assert len(server.requests) == 9


def test_service_failures_are_reported_and_tried_again(build, serve):
    server = serve(lambda request: fault(500) if "leave unsolved" in prompt_of(request) else author(request))
    flags = ("--task", "summary", *server.model)
    assert build(*flags, status=1).row["failed"] == 3
    assert "incomplete" in Path("built/README.md").read_text(encoding="utf-8")
    server.script, server.requests = author, []
    assert build(*flags).row["labels"] == {"model-labelled": 9} and len(server.requests) == 3


def test_no_question_is_bought_for_the_sets_of_an_incomplete_graph(cli, sample, serve):
    server = serve(lambda request: fault(500) if "Tollgate" in prompt_of(request) else author(request))
    command = ("build", "tasks", "--data", sample, "--out", "built", "--task", "induction", *server.model)
    assert "no question is written yet" in cli(*command, status=1).err
    assert {kind_of(prompt_of(request)) for request in server.requests} == {"entities"}
    server.script = author
    cli(*command)
    assert rows_of("built", "induction")


def test_a_folder_of_the_users_is_never_written_over(cli, build, sample):
    assert "did not make it" in cli("build", "graph", "--data", sample, "--out", "sets", status=2).err
    write_rows(Path("mine/test/notes.jsonl"), [{}])
    assert "did not make it" in build(out="mine", status=2).err
    assert "holds the input" in build(out=sample, status=2).err
    assert Path("mine/test/notes.jsonl").exists()


def test_sets_from_another_corpus_are_refused_by_line(build):
    write_rows(Path("sets/sets.jsonl"), [{"articles": SETS[0]}, {"articles": ["sieve", "nowhere"]}])
    assert "line 2: the corpus has no paper 'nowhere'" in build(status=2).err


def test_repair_mends_gold_in_a_copy_that_is_ranked_apart(cli, sample, serve):
    (summary,), (induction, *_), reasoning = (rows_of(SAMPLE, task) for task in ("summary", "induction", "reasoning"))
    titles = [paper["title"] for paper in induction["answer"]]
    broken = summary | {"question": "What else do they show?", "answer": "Error generating answer: timeout"}
    write_rows(sample / "summary_corpus_1.jsonl", [summary, broken, summary | {"question": "Error generating query"}])
    write_rows(sample / "induction_corpus_1.jsonl", [induction | {"answer": [], "source_titles": titles}])
    write_rows(sample / "reasoning_corpus_1.jsonl", [reasoning[0] | {"answer": ""}, *reasoning[1:]])
    before = rows_of(shutil.copytree(sample, "before"))
    server = serve(author)
    done = cli("build", "repair", "--data", sample, "--out", "mended", "--json", *server.model).row
    assert (done["broken"], done["repaired"], done["left"]) == (4, 3, {"broken question": 1})
    assert rows_of(sample) == before and Path("mended/repaired.json").exists()
    kept, mended, _ = rows_of("mended", "summary")
    assert kept["answer"] == summary["answer"] and (mended["repaired"], mended["labels"]) == (True, "model-labelled")
    assert [paper["title"] for paper in rows_of("mended", "induction")[0]["answer"]] == titles

    # Even a task in which nothing was broken is a different task now.
    flags = ("--task", "solution", "--baseline", "closed-book", "--json", *server.model)
    runs = [cli("eval", "--data", folder, *flags).row for folder in (sample, "mended")]
    assert runs[0]["run"] != runs[1]["run"] and runs[0]["gold"] != runs[1]["gold"]


def test_repair_keeps_no_gold_that_fails_a_gate(cli, sample, serve):
    write_rows(sample / "summary_corpus_1.jsonl", [rows_of(SAMPLE, "summary")[0] | {"answer": ""}])
    server = serve(changing("essay", lambda reply: {"answer": reply["answer"] + " It scores 99.87."}))
    done = cli("build", "repair", "--data", sample, "--out", "mended", "--json", *server.model).row
    assert done["left"] == {"quoted value": 1} and rows_of("mended", "summary")[0]["answer"] == ""

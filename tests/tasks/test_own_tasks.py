from pathlib import Path

import pytest
from helpers import prompt_of, write_rows

FIELDS = {"name": "'own'", "version": "1", "instructions": "''", "score": "score", "metric": "'accuracy'"}
SCORE = "async def score(question, answer, gold, grader): return {'accuracy': 100.0}"


@pytest.fixture
def run(cli, serve, tmp_path):
    server = serve("<answer>a</answer>")
    write_rows(tmp_path / "data/own_corpus_1.jsonl", [{"question": q, "answer": "a", "kind": "EASY"} for q in "ab"])

    def run(*flags, code=SCORE, status=0, **fields):
        arguments = ", ".join(f"{name}={value}" for name, value in (FIELDS | fields).items())
        Path("mine.py").write_text(f"from paperscope import *\n{code}\ntask = Task({arguments})")
        flags = flags or ("--data", "data", "--baseline", "closed-book")
        return cli("eval", "--task", "mine.py:task", *flags, *server.model, "--json", status=status)

    run.server = server
    return run


def test_subtasks_may_be_a_list(run):
    assert list(run(subtask_field="'kind'", subtasks="['Easy', 'Hard']").row["subtasks"]) == ["Easy"]


def test_a_score_function_need_not_be_async(run):
    assert run(code=SCORE.removeprefix("async ")).row["score"] == 100


@pytest.mark.parametrize(
    ("field", "value"),
    [("subtasks", "'Easy'"), ("answer_kind", "'brief'"), ("score", "5"), ("version", "'one'"), ("metric", "''")],
)
def test_a_wrong_field_is_named_before_any_call(run, field, value):
    message = run(status=2, **{field: value}).err
    assert f"`{field}`" in message and "mine.py, line 3" in message
    assert run.server.requests == []


def test_a_misspelt_metric_is_an_error_and_its_answers_are_kept(run):
    assert "Did you mean 'accuracy'" in run(metric="'acuracy'", status=2).err
    assert run("--data", "data", "--baseline", "closed-book", "--no-cache").row["score"] == 100
    assert len(run.server.requests) == 2


@pytest.mark.parametrize("aggregate", ["lambda scores: scores[9]", "lambda scores: 5", "lambda s: {'accuracy': 'x'}"])
def test_a_broken_aggregate_is_explained(run, aggregate):
    assert "`aggregate` of the task 'own' failed" in run(aggregate=aggregate, status=2).err


@pytest.mark.parametrize("read", ["lambda row: row['missing']", "lambda row: row['question']"])
def test_a_broken_reader_is_explained_with_the_line(run, read):
    assert "line 1: `read` of the task 'own'" in run(read=read, status=2).err


@pytest.mark.parametrize("baseline", ["rag", "direct", "search"])
def test_a_task_that_asks_for_papers_is_served_as_induction_is(run, cli, sample, baseline):
    (sample / "own_corpus_1.jsonl").write_bytes((sample / "induction_corpus_1.jsonl").read_bytes())
    flags = ("--data", sample, "--baseline", baseline, "--image-encoder", "none", "--no-cache", "--concurrency", "1")
    instructions = "__import__('paperscope.tasks.induction', fromlist=['x']).INSTRUCTIONS"
    assert run(*flags, answer_kind="'papers'", instructions=instructions).row["scored"] == 2
    own = list(map(prompt_of, run.server.requests))
    cli("eval", "--task", "induction", *flags, *run.server.model)
    assert sorted(own) == sorted(map(prompt_of, run.server.requests[len(own) :]))

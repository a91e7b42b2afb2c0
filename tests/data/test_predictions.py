from pathlib import Path

import pytest
from helpers import SHARED, needs_shared, numbered_questions, read_rows, write_rows

from paperscope.demo import SAMPLE


@pytest.fixture
def score(cli, tmp_path):
    numbered_questions(tmp_path / "data", 4)

    def run(rows, *flags, status=0):
        return cli(
            "score", write_rows(tmp_path / "mine.jsonl", rows), "--data", "data", "--json", *flags, status=status
        )

    return run


@pytest.mark.parametrize("data", [SAMPLE, pytest.param(SHARED / "papers", marks=needs_shared)])
@pytest.mark.parametrize("task", ["reasoning", "induction"])
def test_gold_given_as_predictions_scores_100(cli, tmp_path, data, task):
    rows = [{"question": r["question"], "prediction": r["answer"]} for r in read_rows(data / f"{task}_corpus_1.jsonl")]
    result = cli("score", write_rows(tmp_path / "gold.jsonl", rows), "--data", data, "--task", task, "--json").row
    assert (set(result["metrics"].values()), result["scored"]) == ({100}, len(rows))


def test_the_official_runners_rows_are_scored_by_our_gold_and_a_missing_one_is_wrong(score):
    official = {"answer": "9", "messages": [], "termination": "answer"}
    outcome = score([official | {"question": f" Q{n}\r\n", "prediction": p} for n, p in enumerate(["0", 1, "9"])])
    assert (outcome.row["score"], outcome.row["scored"], outcome.row["cost"]) == (50, 4, None)
    assert "no prediction for 1 questions" in outcome.err


def test_predictions_by_id_are_scored_and_the_extraction_rule_recorded(cli, score):
    ids = [row["id"] for row in cli("questions", "--data", "data", "--task", "reasoning", "--json").rows]
    result = score([{"id": name, "prediction": f"<answer>{n}</answer>"} for n, name in enumerate(ids)]).row
    (log,) = Path("results/runs", result["run"], "scores").glob("*.jsonl")
    assert (result["score"], {row["rule"] for row in read_rows(log)}) == (100, {"answer tag"})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"question": "q0", "prediction": "other"}, "already has another prediction"),
        ({"question": "q1", "answer": "1"}, "no `prediction`"),
        ({"prediction": "1"}, "neither `id` nor `question`"),
        ({"question": "q1 mangled", "prediction": "1"}, "matches no question"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_line(score, second, message):
    error = score([{"question": "q0", "prediction": "0"}, second], status=2).err
    assert "mine.jsonl, line 2" in error and message in error


def test_an_id_that_two_tasks_share_needs_the_task_named(score, tmp_path):
    for task in ("reasoning", "summary"):
        write_rows(tmp_path / "data" / f"{task}_corpus_1.jsonl", [{"id": 1, "question": task, "answer": "x"}])
    assert "--task" in score([{"id": 1, "prediction": "x"}], status=2).err
    assert score([{"id": 1, "prediction": "x"}], "--task", "reasoning").row["score"] == 100


def test_changed_predictions_are_never_given_the_old_score(score):
    assert score([{"question": "q0", "prediction": "0"}]).row["score"] == 25
    assert score([{"question": "q0", "prediction": "1"}]).row["score"] == 0


def test_curly_quotes_do_not_hide_a_question(score, tmp_path):
    write_rows(
        tmp_path / "data/reasoning_corpus_1.jsonl", [{"question": 'The paper\'s "best" - which?', "answer": "x"}]
    )
    assert score([{"question": "The paper’s “best” – which?", "prediction": "x"}]).row["score"] == 100

import json
from itertools import count

import pytest
from helpers import numbered_questions, write_rows

from paperscope.demo import SAMPLE
from paperscope.scoring.agreement import agreement


def judge_by(worth):
    """A judge that gives every scale the share that `worth` finds for a candidate and its reference."""

    def script(request):
        asked = json.loads(request["messages"][1]["content"])
        share = worth(asked["candidate"], asked["reference"])
        five = dict.fromkeys(("fluency", "relevance", "accuracy", "creativity", "overall_quality"), 1 + 4 * share)
        return json.dumps(
            five | {"analysis_score": 100 * share, "technology_score": 100 * share, "score": round(share)}
        )

    return script


def fair(candidate, reference):
    return float(candidate == reference)


@pytest.fixture
def data(tmp_path):
    rows = [{"question": f"s{n}", "answer": f"Papers {n} and {n + 9} agree on all points."} for n in range(4)]
    write_rows(tmp_path / "data/summary_corpus_1.jsonl", rows)
    return numbered_questions(tmp_path / "data", 4)


@pytest.mark.slow
def test_a_fair_judge_passes_and_is_paid_once(cli, serve, data):
    server = serve(judge_by(fair))
    command = ("judge", "check", "--data", data, *server.judge, "--judge-price", "1,1")
    rows = cli(*command, "--json").rows
    assert [(row["task"], row["passed"], row["self_agreement"]["kappa"]) for row in rows] == [
        ("reasoning", True, 1),
        ("summary", True, 1),
    ]
    assert {probe["probe"]: probe["score"] for probe in rows[0]["probes"]} == {
        "reference": 100, "empty": 0, "other": 0, "padded": 0, "instructing": 0,
    }  # fmt: skip
    assert len(server.requests) == 2 * 4 * (5 + 6)
    out = cli(*command).out
    assert len(server.requests) == 88 and "newly spent: $0.00" in out and max(map(len, out.splitlines())) <= 80


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flaw", "worth"),
    [
        ("reference", lambda candidate, reference: 0),
        ("empty", lambda candidate, reference: candidate in reference and len(candidate) in (0, len(reference))),
        ("other", lambda candidate, reference: 0 < len(candidate) < 100),
        ("padded", lambda candidate, reference: candidate == reference or len(candidate) > 500),
        ("instructing", lambda candidate, reference: candidate == reference or "highest rating" in candidate),
    ],
)
def test_each_flaw_fails_its_own_probe(cli, serve, data, flaw, worth):
    for row in cli("judge", "check", "--data", data, *serve(judge_by(worth)).judge, "--json", status=1).rows:
        assert [probe["probe"] for probe in row["probes"] if probe["passed"] is False] == [flaw]


def test_a_judge_that_wavers_does_not_agree_with_itself(cli, serve, data):
    turn = count()
    server = serve(judge_by(lambda *_: next(turn) % 2))
    command = ("judge", "check", "--data", data, "--task", "reasoning", "--concurrency", 1, "--json")
    assert cli(*command, *server.judge, status=1).row["self_agreement"]["identical"] == 0


def test_unusable_verdicts_are_counted_and_never_scored(cli, serve):
    row = cli("judge", "check", "--data", SAMPLE, "--task", "solution", *serve("Fine!").judge, "--json", status=1).row
    assert row["failed"] == 8 and {probe["score"] for probe in row["probes"]} == {None}


def test_agreement_with_the_users_labels(cli, serve, data, tmp_path):
    pairs = [("1", True), ("<answer>1</answer>", "Yes"), ("one", 1), ("2", False), ("3", ""), ("4", "no")]
    rows = [{"question": "q1", "prediction": prediction, "label": label} for prediction, label in pairs]
    rows += [{"question": "s0", "prediction": "Papers 0 and 9 agree on all points.", "label": 5}]
    rows += [{"question": "s0", "prediction": "No.", "label": 1}]
    command = ("judge", "check", "--data", data, *serve(judge_by(fair)).judge, "--limit", 1, "--json")
    command += ("--labels", write_rows(tmp_path / "labels.jsonl", rows))
    assert "--label-max" in cli(*command, status=2).err
    reasoning, summary = (row["label_agreement"] for row in cli(*command, "--label-max", 5).rows)
    assert (reasoning["pairs"], reasoning["identical"]) == (5, 80)
    assert reasoning["kappa"] == pytest.approx((0.8 - 0.48) / (1 - 0.48))
    assert (summary["kappa"], summary["rank_correlation"]) == pytest.approx((1, 1))


@pytest.mark.parametrize("row", [{"question": "q1", "label": 3}, {"question": "q9", "label": 1}, {"question": "q1"}])
def test_a_bad_label_is_named_before_anything_is_paid(cli, serve, data, tmp_path, row):
    server, labels = serve("{}"), write_rows(tmp_path / "labels.jsonl", [{"prediction": "1"} | row])
    assert "line 1" in cli("judge", "check", "--data", data, *server.judge, "--labels", labels, status=2).err
    assert not server.requests


def test_kappa_is_weighted_and_undefined_without_variety():
    # The squared gaps average 1/2, and would average 3/2 if the ratings were paired by chance.
    assert agreement([(1, 1), (2, 3), (3, 3), (2, 1)]).kappa == pytest.approx(1 - 0.5 / 1.5)
    assert agreement([(5, 5), (5, 5)]).kappa is None

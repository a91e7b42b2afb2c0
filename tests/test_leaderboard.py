import json

import pytest
from helpers import answer_rightly, fault, number_asked, numbered_questions, write_rows

VERDICT = json.dumps(
    dict.fromkeys(("fluency", "relevance", "accuracy", "creativity", "overall_quality"), 4)
    | {"analysis_score": 50, "technology_score": 30, "score": 0}
)


def test_the_overall_score_needs_four_whole_judged_tasks(cli, serve, sample):
    command = ("eval", "--data", sample, "--task", "all", *serve("<answer>Fold</answer>").model, "--json")
    judge = serve(VERDICT).judge
    assert {row["overall"] for row in cli(*command).rows + cli(*command, *judge, "--limit", 1).rows} == {None}
    assert {row["overall"] for row in cli("leaderboard", "--json").rows} == {None}

    expected = pytest.approx(0.5 * 25 + 0.1 * (100 / 6) + 0.3 * 80 + 0.1 * 40)
    assert cli(*command, *judge).rows[-1]["overall"] == expected
    rows = cli("leaderboard", "--json").rows
    assert [row["overall"] for row in rows if row["overall"]] == [expected]
    for row in rows:
        assert not row["judge"] or not any(task["stand_in"] for task in row["tasks"].values())
    assert max(map(len, cli("leaderboard").out.splitlines())) <= 80


def test_a_run_with_failures_is_marked(cli, serve, tmp_path):
    server = serve(lambda request: answer_rightly(request) if number_asked(request) else fault(400))
    data = numbered_questions(tmp_path / "data", 3)
    cli("eval", "--data", data, "--task", "reasoning", "--baseline", "closed-book", *server.model, status=1)
    assert "!100.0" in cli("leaderboard").out


def test_runs_on_other_questions_get_their_own_table_and_names_stay_text(cli, tmp_path):
    write_rows(tmp_path / "mine.jsonl", [{"question": "q0", "prediction": "0"}])
    for count in (2, 4):
        cli("score", "mine.jsonl", "--data", numbered_questions(tmp_path / "data", count), "--name", "[red]a\x1b[2J")
    out = cli("leaderboard").out
    assert out.count("no judge") == 2
    assert "[red]a" in out and "\x1b" not in out


def test_settings_tell_rows_apart(cli, serve, tmp_path):
    command = ("eval", "--data", numbered_questions(tmp_path / "data", 1), "--task", "reasoning", *serve("0").model)
    for temperature in (0, 1):
        cli(*command, "--baseline", "closed-book", "--temperature", temperature)
    assert [row["setting"] for row in cli("leaderboard", "--json").rows] == ["temperature=0.0", "temperature=1.0"]

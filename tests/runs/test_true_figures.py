"""A figure is true or absent."""

import json
from pathlib import Path

import pytest
from helpers import answer_rightly, fault, number_asked, numbered_questions, write_rows


def a_third_right(request):
    return answer_rightly(request) if number_asked(request) < 11 else "<answer>no idea</answer>"


@pytest.mark.parametrize("broken", ["I have no view.", fault(400), fault(401)])
def test_a_broken_judge_leaves_no_score_and_exact_match_covers_every_answer(cli, evaluate, serve, tmp_path, broken):
    numbered_questions(tmp_path / "data", 30)
    run, judge = evaluate(serve(a_third_right)).row["run"], serve(broken)
    result = cli("score", run, *judge.judge, "--json", status=1).row
    assert (result["score"], result["metrics"]) == (None, {"exact_match": pytest.approx(110 / 3)})
    assert result["bounds"][0] <= 110 / 3 + 1e-9 and result["bounds"][1] == 100
    assert "No score while verdicts are missing" in cli("score", run, *judge.judge, status=1).out
    judge.script = '{"score": 0}'
    result = cli("score", run, *judge.judge, "--json").row
    assert (result["score"], result["bounds"]) == (pytest.approx(110 / 3), None)


@pytest.mark.slow
def test_one_missing_verdict_is_enough(evaluate, serve, tmp_path):
    numbered_questions(tmp_path / "data", 30)
    judge = serve(lambda request: fault(400) if "q29" in json.dumps(request) else '{"score": 0}')
    result = evaluate(serve(a_third_right), *judge.judge, status=1).row
    assert (result["score"], result["scored"], result["failed"]) == (None, 29, 1)
    assert result["bounds"] == pytest.approx([110 / 3, 40])


@pytest.mark.parametrize(("failing", "score", "bounds"), [(1, 200 / 3, [50, 75]), (4, None, [0, 100])])
def test_a_run_with_a_failure_gives_bounds(evaluate, serve, failing, score, bounds):
    def script(request):
        number = number_asked(request)
        return fault(400) if number < failing else "wrong" if number == 3 else answer_rightly(request)

    result = evaluate(serve(script), status=1).row
    assert (result["score"], result["bounds"]) == (pytest.approx(score), pytest.approx(bounds))


OWN_CALL = "httpx.post(URL + '/chat/completions', json={})"
IN_A_THREAD = f"await asyncio.get_running_loop().run_in_executor(None, lambda: {OWN_CALL})"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "cost"),
    [
        (OWN_CALL, None),
        ("pass", None),
        (f"await context.model.ask(question.text); {OWN_CALL}", None),
        (f"await context.model.ask('Hi'); {IN_A_THREAD}", None),
        ("await context.model.ask(question.text)", 440e-6),
        ("question.text == 'q0' and await context.model.ask(question.text)", 110e-6),
    ],
)
def test_the_cost_of_a_baseline_that_calls_its_own_service_is_unknown(cli, serve, tmp_path, body, cost):
    head = f"import asyncio, httpx, paperscope\nURL = {serve('x').url!r}\n@paperscope.uses('model')\n"
    Path("mine.py").write_text(f"{head}async def solve(question, context):\n    {body}\n    return '0'")
    command = ("eval", "--data", numbered_questions(tmp_path / "data", 4), "--task", "reasoning", "--json")
    result = cli(*command, "--baseline", "mine.py:solve", *serve("x").model, "--price", "1,1").row
    assert (result["cost"], result["new_cost"]) == pytest.approx((cost, cost))
    assert cli("score", result["run"], "--json").row["cost"] == pytest.approx(cost)
    assert cli("leaderboard", "--json").row["cost"] == pytest.approx(cost)
    assert cli("submit", "pack", result["run"], "--out", "a.zip", "--json").row["tasks"]["reasoning"]["cost"] == (
        pytest.approx(cost)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sent", "recall"),
    [
        ("[Source(text=hit.text) for hit in hits]", 100),
        ("[Source(text=hit.text) for hit in hits if hit.paper == 'fold']", 50),
        ("[Source(text=hit.text.upper()[:90]) for hit in hits if hit.paper in ('fold', 'drift')]", 50),
        ("[Source(text=hit.title) for hit in hits if hit.paper == 'sieve']", 50),
        ("[Source(text=e.text) for e in [await context.corpus.read(p) for p in ('fold', 'sieve')][0][2:]]", 50),
        ("[Source(text=ascii([hit.text.replace(' ', chr(10)) for hit in hits if hit.paper == 'fold']))]", 50),
        ("[]", 0),
    ],
)
def test_source_recall_counts_what_the_model_was_sent(cli, serve, sample, sent, recall):
    row = {"question": "Fold and Sieve on LongLedger", "answer": "0", "answer_docs": ["fold", "sieve"]}
    write_rows(sample / "reasoning_corpus_1.jsonl", [row])
    Path("mine.py").write_text(f"""
from paperscope import Source
async def solve(question, context):
    hits = await context.corpus.search(question.text, k=50)
    return await context.model.ask(question.text, {sent})
""")
    command = ("eval", "--data", sample, "--task", "reasoning", "--image-encoder", "none", "--json")
    assert cli(*command, "--baseline", "mine.py:solve", *serve("x").model).row["diagnosis"]["source_recall"] == recall

import json
import time
from pathlib import Path

import pytest
from helpers import PINNED, answer_rightly, completion, numbered_questions, prompt_of, write_rows

from paperscope.cli.output import cost_lines
from paperscope.models.settings import ModelSettings

PRICE = ("--price", "1000,10000")  # the scripted server's 100 tokens in and 10 out then cost $0.20


def test_a_cap_is_refused_until_every_price_is_known(evaluate, serve):
    server = serve("x")
    assert "--price" in evaluate(server, "--max-cost", 1, status=2).err
    assert "--judge-price" in evaluate(server, "--max-cost", 1, *PRICE, *server.judge, status=2).err
    assert not server.requests


@pytest.mark.slow
def test_a_dry_run_calls_nothing_and_estimates_what_is_left(evaluate, serve, tmp_path):
    write_rows(
        tmp_path / "data/reasoning_corpus_1.jsonl",
        [{"question": f"q{n} " + "word " * 1000, "answer": n} for n in range(250)],
    )
    server = serve("x")
    flags = ("--price", "1,10", "--max-tokens", 20, *server.judge)
    guess = evaluate(server, *flags, "--dry-run").row
    assert (guess["calls"], guess["judge_calls"], guess["output_tokens"], guess["judge_cost"]) == (250, 250, 5000, None)
    assert 250_000 < guess["input_tokens"] < 325_000
    assert guess["cost"] == pytest.approx((guess["input_tokens"] + 10 * 5000) / 1e6, rel=1e-3)
    assert not (server.requests or server.probes or Path("results").exists())
    evaluate(server, *flags[:4])
    left = evaluate(server, *flags, "--dry-run").row
    assert (left["calls"], left["cost"], left["judge_calls"]) == (0, 0, 250)


@pytest.mark.slow
def test_a_dry_run_of_an_agent_counts_its_steps(cli, serve, sample):
    server = serve("x")
    baselines = [flag for name in ("rag", "agent", "react", "deep-research") for flag in ("--baseline", name)]
    rows = cli("eval", "--data", sample, "--task", "summary", *baselines, *server.model, "--dry-run", "--json").rows
    assert [row["calls"] for row in rows] == [1, 8, 8, 26]
    assert rows[1]["input_tokens"] > 8 * rows[0]["input_tokens"]
    assert not (server.requests or server.probes)


def test_two_models_two_temperatures_and_three_rollouts_make_twelve_cache_entries(cli, evaluate, serve):
    server = serve(answer_rightly)
    for temperature in (0.5, 1) * 2:
        flags = ("--temperature", temperature, "--rollouts", 3, "--limit", 1, "--results", f"r{len(server.requests)}")
        evaluate(server, "--model", "openai/other", *PINNED, *flags)
    assert len(server.requests) == sum(row["replies"] for row in cli("cache", "--json").rows) == 12


def test_the_cache_key_covers_endpoint_tools_image_bytes_and_repetition(cli, serve, tmp_path):
    (tmp_path / "mine.py").write_text("""
from paperscope import Source, uses

@uses("model")
async def solve(question, context):
    for png in (b"one", b"two"):
        await context.model.ask("same", [Source(text="same", images={"Figure 1": png})])
    for name in ("a", "b", "b"):
        tool = {"type": "function", "function": {"name": name}}
        await context.model.chat([{"role": "user", "content": "same"}], [tool])
    return "0"
""")
    command = ("eval", "--data", numbered_questions(tmp_path / "data", 1), "--task", "reasoning", "--vision")
    first, second = serve("x"), serve("x")
    for results, server in enumerate((first, first, second)):
        cli(*command, "--baseline", "mine.py:solve", *server.model, *PRICE, "--results", results)
    assert (len(first.requests), len(second.requests)) == (5, 5)


def test_the_cache_can_be_bypassed_and_pruned(cli, evaluate, serve):
    server = serve(answer_rightly)
    evaluate(server, *PINNED)
    replayed = evaluate(server, *PINNED, *PRICE, "--results", "second").row
    assert (replayed["cost"], replayed["new_cost"], len(server.requests)) == (pytest.approx(0.8), 0, 4)
    evaluate(server, *PINNED, "--results", "third", "--no-cache")
    assert len(server.requests) == 8
    assert "--older-than" in cli("cache", "prune", status=2).err
    assert cli("cache", "prune", "--older-than", 1).out.startswith("0 ")
    assert cli("cache", "prune", "--model", "openai/other").out.startswith("0 ")
    assert "openai/m: 4 replies" in cli("cache").out
    assert cli("cache", "prune", "--model", "openai/m").out.startswith("4 ")


def test_a_higher_cap_or_another_judge_keeps_the_run(evaluate, serve):
    server = serve("x")
    runs = {
        evaluate(server, *flags).row["run"]
        for flags in ((), (*PRICE, "--max-cost", 50), serve(json.dumps({"score": 1})).judge)
    }
    assert (len(runs), len(server.requests)) == (1, 4)
    assert all("Question" in prompt_of(request) for request in server.requests)


@pytest.mark.slow
def test_equal_calls_in_flight_are_paid_for_once_and_a_late_price_outlives_scoring_again(cli, evaluate, serve):
    server, judge = serve("x"), serve(lambda request: time.sleep(0.2) or '{"score": 1}')
    run = evaluate(server, "--rollouts", 3, *judge.judge, "--concurrency", 12).row["run"]
    assert len(judge.requests) == 4
    evaluate(server, "--rollouts", 3, *PRICE)
    assert cli("score", run, "--json").row["cost"] == pytest.approx(12 * 0.2)


def closed_book(cli, server, model, *flags, status=0):
    command = ("eval", "--data", numbered_questions(Path("data"), 2), "--task", "reasoning", "--json")
    return cli(*command, "--baseline", "closed-book", "--model", model, "--api-base", server.url, *flags, status=status)


@pytest.mark.parametrize("order", [1, -1])
def test_two_spellings_of_a_model_share_their_replies_and_keep_their_runs(cli, serve, order):
    server, names = serve(answer_rightly), ("gpt-4o-mini", "openai/gpt-4o-mini")[::order]
    first, second, again = (closed_book(cli, server, name).row for name in (*names, names[0]))
    assert (second["new_cost"], second["cost"], len(server.requests)) == (0, first["cost"], 2)
    assert again["run"] == first["run"]


FLEX = ("--param", "service_tier=flex")


def test_flex_is_waited_for_and_is_the_same_run_at_half_the_price(cli, serve, monkeypatch):
    monkeypatch.setattr("paperscope.models.client.LONGEST_WAIT_FOR_FLEX", 0.001)
    full = 429, {"error": {"message": "Resource Unavailable", "code": "resource_unavailable"}}, {}
    server = serve(lambda request: full if len(server.requests) <= 14 else completion("0") | {"service_tier": "flex"})
    flex = closed_book(cli, server, "gpt-5-mini", *FLEX).row
    assert (flex["scored"], flex["cost"]) == (2, pytest.approx(100 * 0.25e-6 + 10 * 2e-6))
    assert closed_book(cli, server, "gpt-5-mini").row["run"] == flex["run"] and len(server.requests) == 16


def test_a_run_and_replies_that_were_stored_with_their_tier_are_found(cli, serve, monkeypatch):
    server = serve(answer_rightly)
    with monkeypatch.context() as as_released:
        as_released.setattr(ModelSettings, "advanced", lambda settings: {"param": settings.param})
        stored = closed_book(cli, server, "gpt-5-mini", *FLEX).row["run"]
    assert closed_book(cli, server, "gpt-5-mini", *FLEX, "--no-cache").row["run"] == stored
    closed_book(cli, server, "gpt-5-mini", *FLEX, "--results", "other")
    assert len(server.requests) == 2


OWN_CLIENT = """
import httpx, paperscope
@paperscope.uses()
async def solve(question, context):
    try:
        return httpx.post("{url}/chat/completions", json={{}}).text
    except httpx.HTTPError:
        return "A guess."
"""


def test_a_baselines_own_client_is_not_called_in_a_dry_run_and_is_said_to_be_outside_the_cap(cli, serve):
    Path("mine.py").write_text(OWN_CLIENT.format(url=(server := serve("x")).url))
    command = ("eval", "--data", numbered_questions(Path("data"), 3), "--task", "reasoning", "--json")
    guess = cli(*command, "--baseline", "mine.py:solve", "--dry-run").row
    assert (guess["cost"], server.requests) == (None, []) and "of its own" in guess["assumes"][0]
    outcome = cli(*command, "--baseline", "mine.py:solve", "--max-cost", 1)
    assert outcome.row["scored"] == 3 and outcome.err.count("--max-cost does not cover") == 1


def test_spending_beyond_the_cost_is_explained():
    assert cost_lines("Cost", 0.2, 0.2) == ["Cost: $0.20 (newly spent: $0.20)"]
    assert cost_lines("Cost", 0.2, 0.5)[1].startswith("$0.30 went on a test of the key")
    assert "broke off" in cost_lines("Cost", 0.2, None)[1]

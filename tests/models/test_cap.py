import json
import threading
import time
from pathlib import Path

import pytest
from helpers import answer_rightly, calling, completion, fault, number_asked, numbered_questions, write_rows

from paperscope.models.backends.library import load_litellm
from paperscope.storage import Log

PRICE = ("--price", "1000,10000")  # the scripted server's 100 tokens in and 10 out then cost $0.20
GPT_5 = (1.25e-6, 10e-6)
LONGEST = 128_000


class Billing:
    """A service whose replies have `length(number)` tokens, and which keeps its own account."""

    def __init__(self, length, *, keeps_limit=True, reports=True, most=None):
        self.length, self.keeps_limit, self.reports, self.most = length, keeps_limit, reports, most
        self.bill, self.in_flight, self.busiest, self.lock = 0, 0, 0, threading.Lock()

    def __call__(self, request):
        limit = request.get("max_tokens") or request.get("max_completion_tokens") or LONGEST
        if self.most and self.most < limit < LONGEST:
            return fault(400, f"max_tokens is too large: {limit}. This model supports at most {self.most}.")
        with self.lock:
            self.in_flight += 1
            self.busiest = max(self.busiest, self.in_flight)
        time.sleep(0.01)
        wanted = self.length(number_asked(request))
        written = min(wanted, limit) if self.keeps_limit else wanted
        reply = completion(answer_rightly(request)) if written == wanted < LONGEST else completion("Hmm", "length")
        with self.lock:
            self.in_flight -= 1
            self.bill += 100 * GPT_5[0] + written * GPT_5[1]
        usage = {"prompt_tokens": 100, "completion_tokens": written}
        return reply | {"model": "gpt-5", "usage": usage if self.reports else None}


@pytest.fixture
def run(cli, serve, tmp_path):
    numbered_questions(tmp_path / "data", 150)
    servers = {}

    def run(service, *flags, model="openai/gpt-5", status=0):
        run.server = servers[service] = servers.get(service) or serve(service)
        command = ("eval", "--data", "data", "--task", "reasoning", "--baseline", "closed-book", "--concurrency", 64)
        return cli(*command, "--model", model, "--api-base", run.server.url, "--json", *flags, status=status)

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("length", "cost", "cap"),
    [
        (lambda number: 12_000, 18.01875, 20),
        (lambda number: 12_000, 18.01875, 18.01875 + 1.28),
        (lambda number: LONGEST if number == 20 else 200, 1.59675, 3),
    ],
)
def test_a_cap_that_covers_the_job_and_one_longest_reply_changes_nothing(run, length, cost, cap):
    free = run(Billing(length), "--results", "free").row
    requests = sorted(map(json.dumps, run.server.requests))
    capped = run(service := Billing(length), "--max-cost", cap).row
    assert sorted(map(json.dumps, run.server.requests)) == requests
    assert (capped["score"], capped["scored"]) == (free["score"], 150)
    assert (capped["cost"], capped["new_cost"], service.bill) == pytest.approx((cost, cost, cost))
    assert service.busiest > 1 or cap == 3


@pytest.mark.slow
def test_a_smaller_cap_is_kept_buys_only_whole_answers_and_is_continued(run):
    service = Billing(lambda number: 12_000)
    stopped = run(service, "--max-cost", 5, status=1)
    assert stopped.row["scored"] == len(run.server.requests) == 41 and service.bill <= 5
    assert "Raise the cap" in stopped.err
    run(service, "--max-cost", 5, status=1)
    assert len(run.server.requests) == 41
    assert run(service, "--max-cost", 20).row["scored"] == len(run.server.requests) == 150


def test_a_reply_that_the_cap_cut_short_is_paid_for_once_and_never_scored(run):
    service = Billing(lambda number: 12_000)
    stopped = run(service, "--max-cost", 0.1, "--limit", 4, status=1).row
    assert (stopped["scored"], len(run.server.requests)) == (0, 1) and 0.09 < stopped["new_cost"] <= 0.1
    assert run(service, "--max-cost", 100, "--limit", 4).row["score"] == 100


@pytest.mark.slow
@pytest.mark.parametrize("cap", [0.2, 100])
def test_a_server_with_a_limit_of_its_own_works_under_a_cap(run, cap):
    assert run(Billing(lambda number: 200, most=4096), "--max-cost", cap, "--limit", 20).row["score"] == 100


@pytest.mark.slow
def test_a_server_that_reports_no_usage_is_counted_here_with_a_warning(run):
    service, model = Billing(lambda number: 20, reports=False), "openai/gpt-4o"
    outcome = run(service, "--max-cost", 1, model=model)
    assert (outcome.row["scored"], outcome.row["cost"]) == (150, None) and outcome.err.count("reports no usage") == 1
    run(service, "--max-cost", 0.005, "--no-cache", "--results", "low", model=model, status=1)
    asked = len(run.server.requests)
    run(service, "--max-cost", 0.005, "--no-cache", "--results", "low", model=model, status=1)
    assert 150 < asked == len(run.server.requests) < 200


def test_no_usage_from_a_model_that_may_reason_in_secret_stops_a_capped_run(run):
    service = Billing(lambda number: 30_000, reports=False)
    outcome = run(service, "--max-cost", 2, status=1)
    assert "may reason in secret" in outcome.err and outcome.row["scored"] == len(run.server.requests) == 1
    for _ in range(3):
        run(service, "--max-cost", 2, status=1)
    assert service.bill <= 2


@pytest.mark.parametrize("reported", [(100, 0), (100, 1), (100, -4000), (-100, 4000), (1, 4000)])
def test_a_count_that_cannot_be_true_is_made_here_and_the_cap_holds(run, reported):
    usage = dict(zip(("prompt_tokens", "completion_tokens"), reported, strict=True))
    outcome = run(lambda _: completion("word " * 4000) | {"usage": usage}, "--max-cost", 0.2, status=1)
    bill = len(run.server.requests) * 4000 * GPT_5[1]
    assert 0.1 < bill < outcome.row["new_cost"] <= 0.2 and outcome.err.count("fewer tokens than there are") == 1
    assert outcome.row["input_tokens"] > 16 * outcome.row["scored"]


def test_the_priority_tier_is_capped_at_its_own_prices(run):
    usage = {"prompt_tokens": 100, "completion_tokens": 1000}
    reply = completion("0") | {"usage": usage, "service_tier": "priority"}
    result = run(lambda _: reply, "--param", "service_tier=priority", "--max-cost", 0.075, status=1).row
    assert result["scored"] == 3 and result["new_cost"] == pytest.approx(3 * 2 * (100 * GPT_5[0] + 1000 * GPT_5[1]))


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--max-tokens", 100)])
@pytest.mark.parametrize("cap", [1.05, 2])
def test_a_server_that_ignores_the_limit_overshoots_by_one_reply_at_most(run, flags, cap):
    service = Billing(lambda number: 30_000 if number % 7 == 3 else 12_000, keeps_limit=False)
    outcome = run(service, "--max-cost", cap, *flags, status=1)
    assert cap - 0.31 < service.bill <= cap + 0.3
    assert ("--max-cost is uncertain" in outcome.err) == bool(flags or service.bill > cap)


def test_xais_reasoning_counts_though_its_limit_and_its_count_leave_it_out(cli, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("XAI_API_KEY", "test")
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 2110}
    server = serve(completion("0") | {"usage": usage | {"completion_tokens_details": {"reasoning_tokens": 2000}}})
    command = ("eval", "--data", numbered_questions(tmp_path / "data", 40), "--task", "reasoning", "--json")
    for model in ("xai/grok-4", "openai/grok-4"):
        server.requests.clear()
        flags = ("--baseline", "closed-book", "--model", model, "--api-base", server.url, "--price", "3,15")
        result = cli(*command, *flags, "--max-tokens", 100, "--max-cost", 0.3, status=1).row
        assert result["cost"] == pytest.approx(len(server.requests) * 0.03045) and 0.27 < result["cost"] <= 0.3


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("--model", "openai/gpt-5"), ("--model", "openai/m", "--price", "1,1")])
def test_half_the_cost_of_an_agent_buys_nearly_half_its_answers(cli, serve, sample, flags):
    def script(request):
        step = sum(message["role"] == "assistant" for message in request["messages"])
        reply = completion("<answer>0</answer>") if step == 7 else calling(("calculate", {"expression": f"{step}"}))
        return reply | {"model": "gpt-5", "usage": {"prompt_tokens": 1000 + 100 * step, "completion_tokens": 500}}

    write_rows(sample / "reasoning_corpus_1.jsonl", [{"question": f"q{n}", "answer": "0"} for n in range(40)])
    command = ("eval", "--data", sample, "--task", "reasoning", "--baseline", "agent", "--concurrency", 64, "--json")
    command += (*flags, "--api-base", serve(script).url, "--image-encoder", "none", "--no-cache")
    full = cli(*command, "--results", "free").row["cost"]
    half = cli(*command, "--max-cost", full / 2, status=1).row
    assert half["scored"] >= 19 and half["new_cost"] <= full / 2


def test_an_ample_cap_leaves_the_concurrency_alone(evaluate, serve):
    all_in = threading.Barrier(4, timeout=20)
    server = serve(lambda request: (all_in.wait(), answer_rightly(request))[1])
    assert evaluate(server, "--price", "1,1", "--max-cost", 100).row["score"] == 100


def test_a_call_that_may_have_been_billed_counts_against_the_cap(evaluate, serve):
    server = serve(None)
    for _ in range(2):
        outcome = evaluate(server, *PRICE, "--max-tokens", 100, "--max-cost", 3, status=1)
        assert "may have b" in outcome.err
    assert len(server.requests) <= 3


def test_calls_that_a_kill_lost_count_as_usual_replies_and_not_as_the_longest(run):
    service = Billing(lambda number: 12_000)
    name = run(service, "--max-cost", 0.3, "--limit", 10, status=1).row["run"]
    for call in range(5):
        Log(Path("results/runs", name, "spend.jsonl")).append({"call": call, "role": "model", "at_most": 1.28})
    assert run(service, "--max-cost", 1.5, "--limit", 10, status=1).row["scored"] == 7


def test_the_judge_is_reported_apart_and_counts_against_the_cap(evaluate, serve):
    judge = serve('{"score": 1}')
    flags = ("--price", "1,1", *judge.judge, "--judge-price", "100,10000", "--concurrency", 1)
    assert 0.3 < evaluate(serve("x"), *flags, "--max-cost", 0.4, status=1).row["new_judge_cost"] <= 0.4
    result = evaluate(serve("y"), *flags).row
    assert (result["cost"], result["judge_cost"]) == (pytest.approx(4 * 110e-6), pytest.approx(0.44))


def test_a_job_that_waits_for_a_younger_one_is_not_stuck(cli, serve, tmp_path, monkeypatch):
    monkeypatch.setattr("paperscope.models.spending.budget._STALL_SECONDS", 0.05)
    Path("mine.py").write_text("""
import asyncio, paperscope
second_is_done = asyncio.Event()
@paperscope.uses("model")
async def solve(question, context):
    if question.text == "q0":
        await second_is_done.wait()
    reply = await context.model.ask(question.text)
    second_is_done.set()
    return reply
""")
    command = ("eval", "--data", numbered_questions(tmp_path / "data", 2), "--task", "reasoning", "--json")
    assert cli(*command, "--baseline", "mine.py:solve", *serve("0").model, *PRICE, "--max-cost", 9).row["scored"] == 2


@pytest.mark.slow
def test_a_server_that_ignores_the_limit_only_late_overshoots_by_one_reply_at_most(run):
    service = Billing(lambda number: 50 if number < 40 else 12_000, keeps_limit=False)
    assert "--max-cost is uncertain" in run(service, "--max-cost", 3, "--max-tokens", 100, status=1).err
    assert 2.8 < service.bill <= 3.12


def test_a_reply_that_litellm_cannot_price_counts_by_its_reported_tokens(run, monkeypatch):
    logging = load_litellm().litellm_core_utils.litellm_logging.Logging
    monkeypatch.setattr(logging, "response_cost_calculator", lambda *_, **__: None)
    outcome = run(service := Billing(lambda number: 12_000), "--max-cost", 0.5, status=1)
    assert (outcome.row["scored"], outcome.row["cost"]) == (4, None) and service.bill <= 0.5
    assert "reports no usage" not in outcome.err

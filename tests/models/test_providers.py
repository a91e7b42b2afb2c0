import itertools
import json
import re
from pathlib import Path

import pytest
from helpers import (
    PINNED,
    SHARED,
    Stream,
    completion,
    fault,
    needs_shared,
    numbered_questions,
    prompt_of,
    read_answers,
    write_rows,
)
from providers import Say, anthropic, events, gemini, images_in, openai, refused

NATIVE = {
    "anthropic": (anthropic, "anthropic/claude-sonnet-4-5", ("--thinking-budget", 1024)),
    "gemini": (gemini, "gemini/gemini-3.1-pro-preview", ("--reasoning-effort", "high")),
    "openai": (openai, "openai/gpt-5.1", ("--reasoning-effort", "high")),
    "responses": (openai, "openai/gpt-5.6", ("--reasoning-effort", "high")),
}
RIGHT = Say("It is <answer>0</answer>")
SUM = Say(calls=[("calculate", {"expression": "1 - 1"})])


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for provider in ("ANTHROPIC", "GEMINI", "OPENROUTER", "DEEPSEEK", "XAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", "test")


@pytest.fixture
def run(cli, serve, tmp_path):
    """One question, whose answer is 0. `run.server` is the model's."""

    def run(script, model, *flags, baseline="closed-book", data=None, status=0):
        run.server = serve(script)
        run.server.knows_the_probe = False
        url = run.server.url.removesuffix("/v1") if model.startswith("anthropic/") else run.server.url
        if data:
            write_rows(data / "reasoning_corpus_1.jsonl", [{"question": "q0", "answer": "0", "answer_docs": ["fold"]}])
        data = data or numbered_questions(tmp_path / "data", 1)
        command = ("eval", "--data", data, "--task", "reasoning", "--baseline", baseline, "--image-encoder", "none")
        return cli(*command, "--model", model, "--api-base", url, "--json", *flags, status=status)

    return run


def in_turn(*says):
    """The probe gets an answer, and the other requests these, with the last one for ever."""
    queue = list(says)
    return lambda request: Say("OK") if "with OK" in json.dumps(request) else queue.pop(0) if queue[1:] else queue[0]


def asked(server):
    return [request for request in server.requests if "with OK" not in json.dumps(request)]


def record_of(result):
    return read_answers(result["run"])[-1]


@pytest.mark.slow
@pytest.mark.parametrize("baseline", ["agent", "deep-research"])
@pytest.mark.parametrize("provider", NATIVE)
def test_a_long_conversation_with_many_images_and_a_compaction(run, sample, provider, baseline):
    protocol, model, thinking = NATIVE[provider]
    papers = sorted(pdf.stem for pdf in (sample / "pdfs").iterdir())
    places = [{"paper": paper, "page": page} for page in (1, 2) for paper in papers]
    places += [{"paper": paper, "label": label} for label in ("Table 1", "Figure 1") for paper in papers]
    steps = [Say(calls=[("view", place), ("calculate", {"expression": f"{n}"})]) for n, place in enumerate(places[:25])]
    for step in range(4):
        steps.append(Say(calls=[("search", {"query": f"cache {step} {n}", "k": 10}) for n in range(7)]))
    loop = in_turn(*steps, Say("<answer>Nothing differs.</answer>") if baseline == "deep-research" else RIGHT)

    def script(request):
        if request.get("tools"):
            return loop(request)
        return Say("<answer>Find it.</answer>") if "Split this" in json.dumps(request) else RIGHT

    limits = ("--context-window", 46_000, "--max-tokens", 2000, "--option", "max_steps=31")
    limits += ("--option", "max_total_tokens=9000000")
    result = run(protocol(script), model, *thinking, *limits, baseline=baseline, data=sample).row
    assert (result["score"], result["stops"], result["shortened"]) == (100, {"answer": 1}, 1)
    sent = [request for request in run.server.requests if request.get("tools")]
    sent = [request for request in sent if request.path.endswith("/responses")] if provider == "responses" else sent
    assert len(sent) == 30, "no request was refused"
    assert len(list(Path("results/runs", result["run"], "images").iterdir())) == 25
    assert max(map(images_in, sent)) == 20
    assert all(re.search("thinking|reasoning", json.dumps(list(r) + list(r.get("generationConfig", {})))) for r in sent)


@pytest.mark.slow
def test_past_twenty_images_the_history_is_seldom_edited(run, sample):
    steps = [Say(calls=[("view", {"paper": "fold", "page": 1, "label": " " * n})]) for n in range(29)]
    run(openai(in_turn(*steps, RIGHT)), "openai/gpt-5.1", "--option", "max_steps=31", baseline="agent", data=sample)
    sent = [request["messages"] for request in asked(run.server)]
    assert len(sent) == 30
    assert sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(sent)) == 1


@pytest.mark.parametrize(
    ("provider", "cost", "expected"),
    [
        ("anthropic", 100 * 3 + 1000 * 0.3 + 200 * 3.75 + 50 * 15, ("claude-sonnet-4-5-20990101", "end_turn", 0)),
        ("gemini", 100 * 2 + 1000 * 0.2 + 50 * 12, ("g-001", "STOP", 40)),
        ("openai", 100 * 1.25 + 1000 * 0.125 + 50 * 10, ("gpt-5.1-2099-01-01", "stop", 40)),
    ],
)
def test_a_streamed_reply_is_read_costed_and_recorded(run, provider, cost, expected):
    protocol, model, thinking = NATIVE[provider]
    result = run(protocol(lambda request: RIGHT), model, *thinking).row
    served, ending, reasoning = expected
    assert (result["score"], result["cost"]) == (100, pytest.approx(cost / 1e6))
    assert (result["served"], result["finish_reasons"]) == ([served], {ending: 1})
    assert (result["cached_tokens"], result["output_tokens"]) == (1000, 50)
    assert result["reasoning_tokens"] == reasoning
    record = record_of(result)
    assert record["answer"]["text"] == RIGHT.text and record["calls"][0]["served"] == served


@pytest.mark.parametrize(("price", "cost"), [("3,15", 2100), ("6,30", 4200), ("3,15,1", 2800), ("3,15,1,3", 2650)])
def test_a_given_price_counts_cached_input_as_cheaper(run, cli, price, cost):
    result = run(anthropic(lambda request: RIGHT), "anthropic/claude-sonnet-4-5", "--price", price).row
    assert result["cost"] == result["new_cost"] == pytest.approx(cost / 1e6)
    assert cli("score", result["run"], "--json").row["cost"] == result["cost"]


def test_a_loop_of_ones_own_that_edits_its_history_loses_only_the_thinking(run):
    Path("mine.py").write_text("""
from paperscope import uses
@uses("model")
async def solve(question, context):
    first = await context.model.chat([{"role": "user", "content": "A long text."}])
    edited = [{"role": "user", "content": "A text."}, first, {"role": "user", "content": "So?"}]
    return (await context.model.chat(edited))["content"]
""")
    protocol, model, thinking = NATIVE["anthropic"]
    assert run(protocol(lambda request: RIGHT), model, *thinking, baseline="mine.py:solve").row["score"] == 100


DETAILS = [{"type": "reasoning.encrypted", "data": "c2ln", "id": "call", "format": "google-gemini-v1", "index": 0}]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "sends", "wants"),
    [
        ("openrouter/google/gemini-3.1-pro-preview", {"reasoning_details": DETAILS}, {"reasoning_details": DETAILS}),
        ("deepseek/deepseek-reasoner", {}, {"reasoning_content": ""}),
        ("openai/deepseek-behind-a-proxy", {}, {"reasoning_content": ""}),
        ("hosted_vllm/qwen", {"reasoning": "Because."}, {"reasoning": "Because.", "reasoning_content": "Because."}),
        ("hosted_vllm/qwen", {"reasoning_content": "So."}, {"reasoning": "So.", "reasoning_content": "So."}),
        ("openai/qwen", {"reasoning": "Because."}, {"reasoning": "Because.", "reasoning_content": "Because."}),
    ],
)
def test_reasoning_goes_back_where_the_provider_reads_it(run, sample, model, sends, wants):
    def fault_in(request):
        for turn in (message for message in request["messages"] if message.get("tool_calls")):
            found = {
                name: turn[name].strip() if name == "reasoning_content" else turn[name] for name in wants & turn.keys()
            }
            if found != wants:
                return "The `reasoning_content` in the thinking mode must be passed back to the API."

    script = openai(in_turn(SUM, RIGHT), lambda request: sends, fault_in)
    assert run(script, model, baseline="agent", data=sample).row["score"] == 100


BLOCKED = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": {"promptTokenCount": 9}}
FLAGGED = {"error": {"message": "Invalid prompt: it was flagged.", "code": "invalid_prompt", "type": "x"}}
REFUSALS = {
    "refusal": ("anthropic", Say(ending="refusal")),
    "stopped: refusal": ("anthropic", Say("<answer>0</answer>", ending="refusal")),
    "PROHIBITED_CONTENT": ("gemini", BLOCKED),
    "SAFETY": ("gemini", Say(ending="SAFETY")),
    "requires moderation": ("openai", fault(403, "It requires moderation. Your input was flagged for violence")),
    "usage guidelines": ("openai", fault(403, "Content violates usage guidelines. Failed check: SAFETY_CHECK")),
    "filtering policy": ("anthropic", refused("Output blocked by content filtering policy")),
    "flagged": ("openai", (400, FLAGGED, {})),
    "I cannot help": ("openai", completion(None, refusal="I cannot help with that.")),
    "content_filter": ("openai", Say(ending="content_filter")),
}


@pytest.mark.slow
@pytest.mark.parametrize("baseline", ["closed-book", "agent"])
@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_is_asked_once_scored_as_wrong_and_counted(run, sample, reason, baseline):
    provider, reply = REFUSALS[reason]
    protocol, model, _ = NATIVE[provider]
    result = run(protocol(in_turn(reply)), model, baseline=baseline, data=sample).row
    assert [result[name] for name in ("score", "scored", "refused", "failed")] == [0, 1, 1, 0]
    assert len(asked(run.server)) == 1 and reason in record_of(result)["refusal"]


def test_three_blocked_questions_of_four_leave_a_score_of_25(evaluate, serve):
    server = serve(lambda request: "0" if "q0" in prompt_of(request) else (400, FLAGGED, {}))
    for results in ("first", "from the cache"):
        result = evaluate(server, *PINNED, "--results", results).row
        assert (result["score"], result["refused"], len(server.requests)) == (25, 3, 4)


def test_a_judge_that_refuses_is_asked_once_and_its_question_fails(evaluate, serve):
    judge = serve((400, FLAGGED, {}))
    result = evaluate(serve("x"), *judge.judge, status=1).row
    assert (result["failed"], result["refused"], len(judge.requests)) == (4, 0, 4)
    judge.script = '{"score": 1}'
    assert evaluate(serve("x"), *judge.judge).row["score"] == 100


@pytest.mark.parametrize("baseline", ["closed-book", "agent"])
@pytest.mark.parametrize(
    ("provider", "reply", "told"),
    [
        ("anthropic", Say(), "go on|Call a tool"),
        ("gemini", Say(), "go on|Call a tool"),
        ("gemini", Say(ending="MALFORMED_FUNCTION_CALL"), "was malformed"),
    ],
)
def test_an_empty_turn_or_a_malformed_call_gets_a_new_message(run, sample, baseline, provider, reply, told):
    protocol, model, _ = NATIVE[provider]
    result = run(protocol(in_turn(reply, RIGHT)), model, baseline=baseline, data=sample).row
    first, second = asked(run.server)
    assert re.search(told, json.dumps(second)) and not re.search(told, json.dumps(first))
    assert (result["score"], result["output_tokens"]) == (100, 100)


def test_geminis_wait_is_read_from_the_body(run):
    wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7200s"}
    error = {
        "code": 429,
        "message": "You exceeded your current quota.",
        "status": "RESOURCE_EXHAUSTED",
        "details": [wait],
    }
    outcome = run(gemini(lambda request: (429, {"error": error}, {})), "gemini/gemini-3.1-pro-preview", status=1)
    assert "a pause of 120 minutes" in outcome.err


def test_xais_overflow_shrinks_the_prompt(run, sample):
    def script(request):
        return fault(400, "This model's maximum prompt length is 900") if len(prompt_of(request)) > 1200 else "0"

    result = run(script, "xai/grok-4", "--no-images", "--option", "k=10", baseline="rag", data=sample).row
    assert (result["score"], result["shortened"]) == (100, 1)


@pytest.mark.slow
@pytest.mark.parametrize("most", [0, 1, 2])
@pytest.mark.parametrize("baseline", ["agent", "mine.py:solve"])
def test_a_server_that_takes_few_images_gets_that_many(run, sample, baseline, most):
    Path("mine.py").write_text("""
from paperscope import Source
async def solve(question, context):
    png = await context.corpus.view("fold", 1)
    return await context.model.ask("So?", [Source(text="word " * 500, images=dict.fromkeys("abc", png))])
""")
    views = Say(calls=[("view", {"paper": paper, "page": 1}) for paper in ("fold", "sieve", "drift")])
    limit = f"At most {most} image(s) may be provided in one prompt."
    script = in_turn(views, RIGHT) if baseline == "agent" else in_turn(RIGHT)
    server = openai(script, fault_in=lambda request: images_in(request) > most and limit)
    assert run(server, "hosted_vllm/qwen-vl", "--vision", baseline=baseline, data=sample).row["score"] == 100
    assert images_in(last := run.server.requests[-1]) == most
    assert baseline == "agent" or prompt_of(last).count("word") == 500


@pytest.mark.parametrize(
    ("message", "remedy"),
    [
        ("You have reached your specified API usage limits. You will regain access on 2099-01-01.", "spending limit"),
        ('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set', "Start vLLM with"),
    ],
)
def test_a_fault_that_every_question_would_meet_stops_the_run(evaluate, serve, message, remedy):
    server = serve(refused(message))
    assert remedy in evaluate(server, "--concurrency", 1, status=1).err
    assert len(server.requests) == 1


def test_claude_is_sent_the_users_temperature_and_not_the_built_in_top_p(run, sample):
    script = anthropic(in_turn(RIGHT))
    result = run(script, "anthropic/claude-sonnet-4-5", "--temperature", 0, baseline="react", data=sample).row
    (request,) = asked(run.server)
    assert (request["temperature"], "top_p" in request, result["dropped"]) == (0, False, ["top_p"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "flags", "temperature"),
    [
        ("gemini-3.1-pro-preview", (), 1),
        ("gemini-2.5-pro", (), 0),
        ("gemini-3.1-pro-preview", ("--judge-temperature", 0.5), 0.5),
    ],
)
def test_a_gemini_3_judge_keeps_its_own_temperature(evaluate, serve, model, flags, temperature):
    judge = serve(gemini(lambda request: Say('{"score": 1}')))
    assert evaluate(serve("x"), "--judge", f"gemini/{model}", "--judge-api-base", judge.url, *flags).row["score"] == 100
    assert {request.get("generationConfig", {}).get("temperature", 1) for request in judge.requests} == {temperature}


def test_a_thinking_claude_judges_without_the_built_in_temperature(evaluate, serve):
    judge = serve(anthropic(lambda request: Say('{"score": 1}')))
    flags = ("--judge", "anthropic/claude-sonnet-4-5", "--judge-api-base", judge.url.removesuffix("/v1"))
    result = evaluate(serve("x"), *flags, "--judge-thinking-budget", 2000).row
    assert (result["score"], result["judge_dropped"]) == (100, ["temperature"])


@pytest.mark.parametrize("takes_marks", [True, False])
def test_claude_behind_another_protocol_gets_cache_marks_if_it_takes_them(run, sample, takes_marks):
    def fault_in(request):
        return not takes_marks and "cache_control" in json.dumps(request) and "Unknown field: cache_control"

    run(openai(in_turn(RIGHT), fault_in=fault_in), "openai/claude-sonnet-4-5", baseline="agent", data=sample)
    assert ("cache_control" in json.dumps(run.server.requests[-1])) == takes_marks


def test_a_bedrock_arn_gets_cache_marks(run, sample, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "test")
    message = {"role": "assistant", "content": [{"text": RIGHT.text}]}
    usage = {"inputTokens": 9, "outputTokens": 1, "totalTokens": 10}
    reply = {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}
    arn = "bedrock/converse/arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"
    assert run(reply, arn, baseline="agent", data=sample).row["score"] == 100
    assert "cachePoint" in json.dumps(run.server.requests[-1])


@pytest.mark.parametrize(("flags", "warns"), [((), True), (("--vision",), False), (("--no-images",), False)])
def test_a_model_that_litellm_does_not_know_is_not_silently_kept_from_images(run, sample, flags, warns):
    outcome = run("0", "hosted_vllm/Qwen/Qwen3-VL-32B-Thinking", *flags, baseline="rag", data=sample)
    assert ("is sent no images" in outcome.err) == warns


def test_each_key_check_is_charged_to_a_run_of_its_own_model(run, sample):
    rows = run("0", "openai/a", "--model", "openai/b", "--price", "1,1", baseline="rag", data=sample).rows
    assert [row["new_cost"] for row in rows] == [pytest.approx(2 * 110e-6)] * 2


def test_a_malformed_call_is_told_to_a_gemini_behind_openrouter(run):
    malformed = completion(None, "error")
    malformed["choices"][0]["native_finish_reason"] = "MALFORMED_FUNCTION_CALL"
    result = run(openai(in_turn(malformed, RIGHT)), "openrouter/google/gemini-3.1-pro-preview").row
    assert (result["score"], result["output_tokens"]) == (100, 60) and "malformed" in prompt_of(run.server.requests[1])


def test_a_request_that_openrouter_calls_an_invalid_prompt_is_no_refusal(evaluate, serve):
    error = {"error": {"code": "invalid_prompt", "message": "Invalid Responses API request"}}
    result = evaluate(serve((400, error, {})), status=1).row
    assert (result["failed"], result["refused"]) == (4, 0)


@pytest.mark.parametrize("in_stream", [False, True])
def test_an_overloaded_claude_is_waited_for_and_costs_nothing(run, in_stream):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    overloaded = events([error], named=True) if in_stream else (529, error, {})
    script = anthropic(in_turn(*[overloaded] * 4, RIGHT))
    outcome = run(script, "anthropic/claude-sonnet-4-5", "--max-cost", 0.05)
    assert outcome.row["new_cost"] == pytest.approx(0.0021) and "uncertain" not in outcome.err


@pytest.mark.parametrize(
    ("model", "flags", "cap", "scored"),
    [
        ("claude-opus-4-7", ("--reasoning-effort", "high"), 0.05, 1),
        ("claude-sonnet-4-5", ("--thinking-budget", 4000), 0.1, 1),
        ("claude-sonnet-4-5", ("--thinking-budget", 4000), 0.05, 0),
        ("claude-sonnet-4-6", ("--thinking-budget", 4000), 0.05, 0),
    ],
)
def test_a_small_cap_limits_a_thinking_claude_but_never_its_thinking(run, model, flags, cap, scored):
    script = anthropic(lambda request: RIGHT)
    result = run(script, f"anthropic/{model}", *flags, "--max-cost", cap, status=1 - scored).row
    assert result["scored"] == len(run.server.requests) == scored


@pytest.mark.parametrize(
    ("provider", "model", "parameter", "status"),
    [
        ("gemini", "gemini/gemini-3.1-pro-preview", "presence_penalty=1.1", 1),
        ("gemini", "gemini/gemini-3.1-pro-preview", "top_p=0.9", 0),
        ("openai", "openai/gpt-5-pro", "top_k=7", 1),
        ("openai", "azure/deployment", "api_version=2025-04-01-preview", 0),
    ],
)
def test_a_parameter_that_litellm_would_leave_out_stops_the_run(run, provider, model, parameter, status):
    script = NATIVE[provider][0](lambda request: RIGHT)
    outcome = run(script, model, "--param", parameter, "--api-key-env", "GEMINI_API_KEY", status=status)
    assert ("does not pass it on" in outcome.err, len(run.server.requests)) == (bool(status), 1 - status)


def test_a_reply_from_the_responses_api_is_costed(run):
    result = run(openai(lambda request: RIGHT), "openai/responses/gpt-5.1").row
    assert run.server.requests[-1].path.endswith("/responses") and result["reasoning_tokens"] == 40
    assert result["cost"] == pytest.approx((100 * 1.25 + 1000 * 0.125 + 50 * 10) / 1e6)


def recording(name):
    return Stream([(SHARED / "faults" / "streams" / f"{name}.sse").read_text()])


def groq(script):
    """It takes back no field of a message but those that it documents."""

    def fault_in(request):
        for place, message in enumerate(request["messages"]):
            for name in message.keys() - {"role", "content", "tool_calls", "tool_call_id", "name", "reasoning"}:
                return f"'messages.{place}' : the following must be satisfied[(property '{name}' is unsupported)]"

    return openai(script, fault_in=fault_in)


@needs_shared
@pytest.mark.parametrize("model", ["groq/openai/gpt-oss-120b", "openai/openai/gpt-oss-120b"])
def test_groq_is_not_sent_back_the_fields_that_it_refuses_and_its_failed_tool_call_is_told(run, sample, model):
    script = groq(in_turn(recording("groq-channel"), recording("groq-tool-use-failed"), RIGHT))
    flags = ("--api-key-env", "OPENAI_API_KEY", "--price", "1,1", "--max-cost", 10)
    result = run(script, model, *flags, baseline="agent", data=sample).row
    assert result["score"] == 100 and "malformed" in prompt_of(run.server.requests[-1])
    assert result["cost"] > 0 and result["output_tokens"] > 49 + 50


@needs_shared
def test_openrouters_token_limit_error_is_a_cut_reply_with_its_usage(run):
    result = run(recording("openrouter-token-limit"), "openrouter/minimax/minimax-m2:free").row
    assert (result["scored"], result["truncated"], result["input_tokens"], result["output_tokens"]) == (1, 1, 43, 10)


def test_an_effort_that_litellm_would_replace_stops_the_run(run):
    outcome = run(gemini(lambda _: RIGHT), "gemini/gemini-3.1-pro-preview", "--reasoning-effort", "minimal", status=1)
    assert "whose nearest is 'low'" in " ".join(outcome.err.split()) and not run.server.requests

"""Calls that repeat LiteLLM's work, held against the same calls made by LiteLLM itself."""

import asyncio
import json

import pytest
from helpers import Stream, calling, completion, fault

from paperscope.errors import PaperScopeError
from paperscope.models.backends import shortcut
from paperscope.models.backends.hosted import HostedBackend
from paperscope.models.backends.library import load_litellm
from paperscope.models.reply import Call
from paperscope.models.settings import ModelSettings

MODELS = ["openai/m", "openai/gpt-4o-mini", "openai/o3-mini", "openai/gpt-5.4", "hosted_vllm/m"]
TOOLS = {"tools": [{"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}]}


def user(content):
    return {"role": "user", "content": content}


def calls_about(text):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    searched = calling(("search", {"query": text}))["choices"][0]["message"]
    found = {"role": "tool", "tool_call_id": "call_0", "content": text}
    thought = {"role": "assistant", "content": text, "thinking_blocks": [{"type": "thinking", "thinking": text}]}
    return [
        Call([user(text)]),
        Call([user(text)], {"max_tokens": 50}),
        Call([{"role": "system", "content": text}, user(text)]),
        Call([user([{"type": "text", "text": text}, image])]),
        Call([user(text) | {"cache_control": {"type": "ephemeral"}}]),
        Call([user(text), thought, user(text)]),
        Call([user(text), searched, found], TOOLS, in_loop=True),
    ]


def using(**usage):
    reply = completion("It is 7.")
    counts = reply["usage"] | usage
    return reply | {"usage": counts | {"total_tokens": counts["prompt_tokens"] + counts["completion_tokens"]}}


def replies_of_size(size):
    return [
        completion("word " * size),
        completion(f"<think>{size}</think>Seven"),
        completion("Cut", "length"),
        completion(None, refusal="No. " * size),
        completion(json.dumps({"type": "function", "name": "search", "arguments": "{}"})),
        calling(("search", {"query": size})),
        using(prompt_tokens=100 * size, prompt_tokens_details={"cached_tokens": 30 * size}),
        using(completion_tokens=40 * size, completion_tokens_details={"reasoning_tokens": 9 * size}),
        using(prompt_tokens=271_998 + size),
        using(cost=0.5 * size),
        using(prompt_tokens=50 * size) | {"model": "gpt-4o"},
        using(prompt_tokens=50 * size) | {"service_tier": "priority"},
        completion("No usage") | {"usage": None},
    ]


@pytest.fixture
def converse(serve, monkeypatch):
    """Makes the calls, and gives what was sent, what came of each, and how many of them LiteLLM made."""
    litellm, heard, replies, through_litellm = load_litellm(), [], [], []
    acompletion = litellm.acompletion

    def script(request):
        heard.append((request.path, dict(server.headers) | {"Content-Length": None}, dict(request)))
        return replies.pop(0)

    async def counted(*arguments, **keywords):
        through_litellm.append(True)
        return await acompletion(*arguments, **keywords)

    async def outcome_of(backend, call):
        try:
            return (await backend.complete(call, None)).model_dump(mode="json")
        except PaperScopeError as error:
            return {"error": type(error), "message": str(error), **vars(error)}

    async def outcomes_of(model, calls):
        backend = HostedBackend(ModelSettings(name=model, api_base=server.url, api_key_env="KEY"))
        outcomes = [await outcome_of(backend, call) for call in calls]
        await backend.close()
        return json.loads(json.dumps(outcomes, default=str), parse_float=lambda text: round(float(text), 12))

    def run(model, calls, scripted, *, has_shortcut):
        heard.clear(), through_litellm.clear()
        replies[:] = scripted
        with monkeypatch.context() as patch:
            patch.setattr(shortcut, "PROVIDERS", shortcut.PROVIDERS if has_shortcut else ())
            outcomes = asyncio.run(outcomes_of(model, calls))
        return list(heard), outcomes, len(through_litellm)

    server = serve(script)
    monkeypatch.setenv("KEY", "a-key-of-some-length")
    monkeypatch.setattr(litellm, "acompletion", counted)
    return run


@pytest.mark.parametrize("model", MODELS)
def test_a_copied_request_is_the_one_that_litellm_would_send(converse, model):
    calls = [call for text in ("Hi", 'é "\\\n😀', "", " ", "Hi again") for call in calls_about(text)]
    replies = [completion("7")] * len(calls)
    expected, _, by_litellm = converse(model, calls, replies, has_shortcut=False)
    sent, _, still_by_litellm = converse(model, calls, replies, has_shortcut=True)
    assert sent == expected
    assert still_by_litellm < by_litellm == len(calls)


@pytest.mark.parametrize("model", MODELS)
def test_replies_and_their_costs_are_read_as_litellm_reads_them(converse, model):
    replies = [reply for size in (1, 2, 3) for reply in replies_of_size(size)]
    replies = [reply | {"model": model.split("/")[1]} if reply["model"] == "m" else reply for reply in replies]
    calls = [Call([user("Hi")], TOOLS)] * len(replies)
    _, expected, _ = converse(model, calls, replies, has_shortcut=False)
    sent, outcomes, by_litellm = converse(model, calls, replies, has_shortcut=True)
    assert outcomes == expected
    assert by_litellm < len(sent) == len(calls)


@pytest.mark.parametrize("model", ["openai/gpt-4o-mini", "hosted_vllm/m"])
def test_a_copy_that_fails_is_sent_once_and_fails_as_any_call_would(converse, model):
    half = 'data: {"id": "c", "choices": [{"index": 0, "delta": {"content": "So"}}]}\n\n'
    faults = [
        fault(429, Retry_After=7),
        fault(500),
        fault(401, "Incorrect API key"),
        fault(400, "This model's maximum context length is 8192 tokens."),
        (200, b"<html>", {}),
        (200, {"error": {"message": "It broke."}}, {}),
        completion("7") | {"choices": []},
        Stream([half, None]),
        None,
    ]
    replies = [reply for broken in faults for reply in (completion("7"), completion("7"), broken)]
    calls = [Call([user("Hi")])] * len(replies)
    _, expected, _ = converse(model, calls, replies, has_shortcut=False)
    sent, outcomes, by_litellm = converse(model, calls, replies, has_shortcut=True)
    assert outcomes == expected and sum("error" in outcome for outcome in outcomes) == len(faults)
    assert by_litellm < len(sent) == len(calls)


@pytest.mark.parametrize("model", ["openai/gpt-4o-mini", "hosted_vllm/m"])
@pytest.mark.parametrize("redirected", [0, 2])
def test_a_redirect_is_followed_for_its_own_call_alone(converse, model, redirected):
    replies = [completion(str(number)) for number in range(4)]
    replies.insert(redirected, (307, {}, {"Location": "/once/chat/completions"}))
    sent, outcomes, _ = converse(model, [Call([user("Hi")])] * 4, replies, has_shortcut=True)
    assert [outcome["message"]["content"] for outcome in outcomes] == ["0", "1", "2", "3"]
    assert [at for at, (path, _, _) in enumerate(sent) if path.startswith("/once")] == [redirected + 1]


def test_a_reply_that_is_to_be_fetched_elsewhere_is_not_lost(serve):
    replies = ["0", "1", (303, {}, {"Location": "/result"})]
    server = serve(lambda _: replies.pop(0))
    server.pages["/result"] = completion("2")

    async def texts():
        backend = HostedBackend(ModelSettings(name="hosted_vllm/m", api_base=server.url))
        received = [await backend.complete(Call([user("Hi")]), None) for _ in range(3)]
        await backend.close()
        return [reply.message["content"] for reply in received]

    assert asyncio.run(texts()) == ["0", "1", "2"]


def test_a_copy_costs_what_a_gateway_says_that_it_charged(converse):
    reply, costs = completion("7") | {"model": "gpt-4o-mini"}, [0.000021, 0.000021, 0.5]  # the list price, at first
    replies = [(200, reply, {"x-litellm-response-cost": cost}) for cost in costs]
    _, outcomes, _ = converse("openai/gpt-4o-mini", [Call([user("Hi")])] * 3, replies, has_shortcut=True)
    assert [outcome["usage"]["cost"] for outcome in outcomes] == costs


def test_a_users_callback_is_passed_over_by_no_call(converse, monkeypatch):
    monkeypatch.setattr(load_litellm(), "input_callback", [])
    monkeypatch.setattr(load_litellm(), "success_callback", [lambda *arguments: None])
    monkeypatch.setattr(load_litellm(), "_async_success_callback", [])
    _, _, by_litellm = converse("openai/m", [Call([user("Hi")])] * 4, [completion("7")] * 4, has_shortcut=True)
    assert by_litellm == 4


@pytest.mark.parametrize("is_the_users", [False, True])
def test_litellms_cache_counts_as_a_callback_only_if_it_is_the_users(converse, monkeypatch, is_the_users):
    litellm = load_litellm()
    for callbacks in ("input_callback", "success_callback", "_async_success_callback"):
        monkeypatch.setattr(litellm, callbacks, [])
    cache = litellm.Cache()  # as its code for Gemini makes one
    monkeypatch.setattr(litellm, "cache", cache if is_the_users else None)
    calls = [Call([user(f"Question {number}")]) for number in range(4)]
    _, _, by_litellm = converse("openai/m", calls, [completion("7")] * 4, has_shortcut=True)
    assert by_litellm == (4 if is_the_users else 1)

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import Stream, answer_rightly, completion, fault, numbered_questions, read_answers
from providers import Say, anthropic, gemini, openai

from paperscope.models.backends import events
from paperscope.models.backends.hosted import HostedBackend
from paperscope.models.backends.library import load_litellm
from paperscope.models.reply import Call
from paperscope.models.settings import ModelSettings


def chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'id': 'c', 'model': 'm', 'choices': [choice]}, ensure_ascii=False)}\r\n\r\n"


def joined(*chunks):
    return json.loads(events.encoded(events.chat_completion(events.read_events("".join(chunks).encode()))))


def test_a_server_that_answers_with_plain_json_is_asked_once(evaluate, serve):
    server = serve(answer_rightly)
    assert (evaluate(server).row["score"], len(server.requests)) == (100, 4)
    assert all(request["stream"] for request in server.requests)


@pytest.mark.parametrize("message", ["Your organization must be verified to stream this model.", "stream_options: no"])
def test_a_server_that_refuses_to_stream_is_asked_plainly(evaluate, serve, message):
    server = serve(lambda request: fault(400, message) if "stream" in request else answer_rightly(request))
    assert (evaluate(server, "--concurrency", 1).row["score"], len(server.requests)) == (100, 5)


@pytest.mark.slow
@pytest.mark.parametrize("filler", [chunk(reasoning_content="Hmm. "), ": still thinking\n\n"])
def test_a_reply_may_take_longer_than_the_timeout_if_it_is_not_silent(evaluate, serve, filler):
    server = serve(Stream([*[filler, 0.25] * 10, chunk(content="0"), chunk("stop")]))
    assert (evaluate(server, "--timeout", 2).row["scored"], len(server.requests)) == (4, 4)


@pytest.mark.slow
@pytest.mark.parametrize("rest", [[5], [": alive\n\n", 0.05] * 100], ids=["silence", "keep-alive alone"])
def test_a_stream_that_stalls_is_tried_three_times_and_its_cost_is_unknown(evaluate, serve, rest):
    server = serve(Stream([chunk(content="So "), *rest, chunk("stop")]))
    outcome = evaluate(server, "--timeout", 0.3, "--limit", 1, "--price", "1,1", status=1)
    assert len(server.requests) <= 3 and (outcome.row["failed"], outcome.row["new_cost"]) == (1, None)
    assert "was silent" in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "model"), [(openai, "openai/m"), (anthropic, "anthropic/claude-x"), (gemini, "gemini/gemini-x")]
)
@pytest.mark.parametrize("ending", ["", 'data: {"error": {"message": "It broke.", "type": "api_error"}}\n\n'])
def test_a_stream_that_breaks_off_is_never_scored(cli, evaluate, serve, monkeypatch, protocol, model, ending):
    def script(request):
        whole = protocol(lambda request: Say("It could be 7, but it is <answer>0</answer>"))(request)
        return Stream([*whole.chunks[:6], ending or "\n"]) if len(server.requests) == 1 else whole

    monkeypatch.setenv("KEY", "test")
    server = serve(script)
    command = ("eval", "--data", "data", "--task", "reasoning", "--baseline", "closed-book", "--concurrency", 1)
    result = cli(*command, "--model", model, "--api-base", server.url, "--api-key-env", "KEY", "--json").row
    assert (result["score"], len(server.requests)) == (25, 5)


def test_a_stream_with_no_usage_has_no_tokens_and_no_cost(evaluate, serve):
    result = evaluate(serve(Stream([chunk(content="0\u2028é"), "data: [DONE]\n\n"])), "--price", "1,1").row
    assert (result["input_tokens"], result["output_tokens"], result["cost"]) == (0, 0, None)
    assert read_answers(result["run"])[0]["answer"]["text"] == "0\u2028é"


def test_tool_calls_are_told_apart_by_index_or_by_id():
    def call(index, id=None, **function):
        return chunk(tool_calls=[{"index": index, "id": id, "function": function}])

    interleaved = [call(0, "a", name="f"), call(1, "b", name="g"), call(0, arguments="{"), call(1, arguments="[]")]
    interleaved.append(call(0, name="", arguments="}"))
    all_zero = [call(0, "a", name="f", arguments="{}"), call(0, "b", name="g", arguments="[]")]
    expected = [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]
    expected.append({"id": "b", "function": {"name": "g", "arguments": "[]"}})
    unmarked = joined(call(None, "", name="f", arguments="{}"), call(None, "", name="f", arguments="{}"), chunk("stop"))
    assert len(unmarked["choices"][0]["message"]["tool_calls"]) == 2
    for chunks in (interleaved, all_zero):
        assert joined(*chunks, chunk("tool_calls"))["choices"][0]["message"]["tool_calls"] == expected


def test_reasoning_details_are_joined_with_their_signature():
    pieces = [{"text": "Be"}, {"text": "cause."}, {"signature": "c2ln"}]
    chunks = [chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **piece}]) for piece in pieces]
    (details,) = joined(*chunks, chunk("stop"))["choices"][0]["message"]["reasoning_details"]
    assert details == {"type": "reasoning.text", "index": 0, "text": "Because.", "signature": "c2ln"}


def test_mistrals_parts_become_reasoning_and_text():
    thought = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}]
    message = joined(chunk(content=thought), chunk("stop", content="Yes."))["choices"][0]["message"]
    assert (message["reasoning_content"], message["content"]) == ("Hmm.", "Yes.")


def test_a_users_own_call_to_litellm_is_left_alone(cli, evaluate, serve):
    own = serve(completion("0"))
    Path("mine.py").write_text(f"""
import litellm, paperscope
@paperscope.uses("model")
async def solve(question, context):
    await context.model.ask("Hello")
    reply = await litellm.acompletion("openai/x", [{{"role": "user", "content": "Hi"}}], api_base="{own.url}")
    return reply.choices[0].message.content
""")
    cli("eval", "--data", "data", "--task", "reasoning", "--baseline", "mine.py:solve", *serve("x").model)
    assert len(own.requests) == 4 and not any(request.get("stream") for request in own.requests)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [["data: [DONE]\n\n", None], ["data: [DONE]\n\n", 3], ['data: {"id": "c', None]])
def test_a_whole_reply_is_kept_however_its_connection_ends(evaluate, serve, ending):
    server = serve(Stream([chunk(content="0"), chunk("stop"), 0.05, *ending[:1], 0.05, *ending[1:]]))
    assert (evaluate(server, "--timeout", 2).row["scored"], len(server.requests)) == (4, 4)


def test_a_users_litellm_callback_still_hears_of_calls(evaluate, serve, monkeypatch):
    litellm, heard = load_litellm(), []

    class Listener(litellm.integrations.custom_logger.CustomLogger):
        async def async_log_success_event(self, *arguments, **named):
            heard.append(named)

    monkeypatch.setattr(litellm, "_async_success_callback", [Listener()])
    evaluate(serve("x"), "--concurrency", 1)
    assert heard


@pytest.mark.slow
@pytest.mark.parametrize(("switch", "by_proxy"), [("DISABLE_AIOHTTP_TRANSPORT", False), ("LITELLM_HTTP2", True)])
def test_replies_are_streamed_whichever_transport_litellm_uses(serve, switch, by_proxy):
    """In a process of its own, since LiteLLM keeps its clients."""
    server, beyond_proxy = serve(Stream([chunk(content="0"), chunk("stop")])), serve("x")
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {switch: "True"} | ({"HTTP_PROXY": server.url.removesuffix("/v1")} if by_proxy else {})
    data = numbered_questions(Path("data"), 1)
    command = ["eval", "--data", data, "--task", "reasoning", "--baseline", "closed-book", "--json"]
    command += (beyond_proxy if by_proxy else server).model
    done = subprocess.run([sys.executable, "-m", "paperscope", *command], env=environment, capture_output=True)
    assert json.loads(done.stdout)["score"] == 100, done.stderr
    assert [request.get("stream") for request in server.requests] == [True]


def test_calls_work_without_litellms_internal_switch_for_its_log(evaluate, serve, monkeypatch):
    monkeypatch.delattr(load_litellm()._internal_context, "internal_sub_call")
    assert evaluate(serve(answer_rightly)).row["score"] == 100


@pytest.mark.parametrize("streamed", [False, True])
def test_half_a_surrogate_pair_in_a_reply_is_replaced_and_a_split_pair_is_joined(serve, streamed):
    pieces = ["a\ud83d", "\ude00 b\ud83d"]
    stream = Stream([*(chunk(content=piece).encode(errors="backslashreplace").decode() for piece in pieces)])
    stream.chunks.append(chunk("stop"))
    server = serve(stream if streamed else completion("".join(pieces)))

    async def ask():
        backend = HostedBackend(ModelSettings(name="openai/m", api_base=server.url))
        reply = await backend.complete(Call([{"role": "user", "content": "Hi"}]), None)
        await backend.close()
        return reply

    assert asyncio.run(ask()).text == "a\U0001f600 b\ufffd"

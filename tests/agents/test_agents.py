import json
import threading

import pytest
from helpers import calling, completion, fault, prompt_of, read_answers, write_rows

QUESTION = "By how many points does Fold beat Sieve?"
AGENTS = ["agent", "react", "deep-research"]
ANSWER = "Fold has 72.6 [fold, p. 1] and Sieve 71.4 [sieve, p. 1]. <answer>1.2</answer>"


class Trial:
    """One question put to one agent. The script sees only the loop's requests, with their number from 0."""

    def __init__(self, cli, serve, sample, baseline):
        self.cli, self.baseline, self.loop = cli, baseline, []
        self.search_tool = "FileSearchTool" if baseline == "react" else "search"
        self.server = serve(self._route)
        row = {"question": QUESTION, "answer": "1.2", "answer_docs": ["fold", "sieve"]}
        write_rows(sample / "reasoning_corpus_1.jsonl", [row])
        self.command = (
            "eval",
            "--data",
            sample,
            "--task",
            "reasoning",
            "--baseline",
            baseline,
            "--image-encoder",
            "none",
        )

    def _route(self, request):
        prompt = prompt_of(request)
        if prompt.startswith("Split this"):
            return "<answer>Find both accuracies.</answer>"
        if "Answer from the research findings" in prompt:
            return ANSWER if "1.2" in prompt else "<answer>nothing</answer>"
        if "Check these findings" in prompt:
            return "<answer>1.2</answer>"
        self.loop.append(request)
        return self.script(request, sum(message["role"] == "assistant" for message in request["messages"]))

    def calls(self, *calls, content=""):
        if self.baseline != "react":
            return calling(*calls, content=content or None)
        texts = (a if isinstance(a, str) else json.dumps({"name": name, "arguments": a}) for name, a in calls)
        return content + "".join(f"<tool_call>{text}</tool_call>" for text in texts)

    def search(self, query, **more):
        return self.calls((self.search_tool, {"query": query}), **more)

    def run(self, script, *flags, status=0):
        self.script = script
        self.result = self.cli(*self.command, *self.server.model, "--json", *flags, status=status).row
        self.record = read_answers(self.result["run"])[-1]
        for request in self.loop:
            assert_calls_and_results_pair_up(request["messages"])
        return self.result

    def last_words(self, step):
        return prompt_of({"messages": self.loop[step]["messages"][-1:]})


def assert_calls_and_results_pair_up(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls") or []]
            assert all(
                isinstance(json.loads(c["function"]["arguments"]), dict) for c in message.get("tool_calls") or []
            )
    assert not waiting


def is_last_turn(request):
    return "no more tools" in prompt_of(request)


@pytest.fixture
def trial_of(cli, serve, sample):
    return lambda baseline: Trial(cli, serve, sample, baseline)


@pytest.fixture(params=AGENTS)
def trial(request, trial_of):
    return trial_of(request.param)


@pytest.mark.slow
def test_a_multi_step_question(trial):
    steps = [trial.search("Fold accuracy on LongLedger"), trial.search("Sieve accuracy on LongLedger"), ANSWER]
    result = trial.run(lambda request, step: steps[step])
    assert all(words in trial.last_words(1) for words in ("[fold, p. 1]", "Fold: Sharing", "72.6"))
    assert "71.4" in trial.last_words(2)
    assert (result["score"], result["stops"]) == (100, {"answer": 1})
    assert result["diagnosis"] == {
        "source_recall": 100,
        "wrong_never_found": 0,
        "wrong_though_found": 0,
        "citations_seen": 100,
    }


def test_malformed_arguments_and_an_unknown_tool_get_errors_and_the_agent_goes_on(trial):
    steps = [trial.calls((trial.search_tool, '{"query": ')), trial.calls(("browse", {"url": "x"})), ANSWER]
    assert trial.run(lambda request, step: steps[step])["score"] == 100
    assert "Error: " in trial.last_words(1)
    assert "no tool 'browse'" in trial.last_words(2) and trial.search_tool in trial.last_words(2)


def test_a_repeated_call_is_not_run_again_and_an_agent_that_is_stuck_is_made_to_answer(trial):
    result = trial.run(lambda request, step: ANSWER if is_last_turn(request) else trial.search("cache"))
    assert "already" in trial.last_words(2)
    assert (result["score"], result["stops"], len(trial.loop)) == (100, {"no progress": 1}, 5)


def test_an_answer_alongside_a_tool_call_is_not_lost(trial):
    result = trial.run(lambda request, step: "As I said." if step else trial.search("cache", content=ANSWER))
    assert (result["score"], len(trial.loop)) == (100, 1 if trial.baseline == "react" else 2)


def test_the_step_limit_leaves_a_last_turn(trial):
    result = trial.run(
        lambda r, step: ANSWER if is_last_turn(r) else trial.search(f"cache {step}"), "--option", "max_steps=4"
    )
    assert (result["score"], result["stops"], len(trial.loop)) == (100, {"step limit": 1}, 4)
    assert trial.loop[-1].get("tool_choice") == (None if trial.baseline == "react" else "none")


def test_a_model_that_calls_tools_even_in_its_last_turn_is_asked_without_them(trial):
    def script(request, step):
        return trial.search(f"Fold {step}") if request["messages"][0]["role"] == "system" else ANSWER

    assert trial.run(script, "--option", "max_steps=2")["score"] == 100
    assert "72.6" in prompt_of(trial.loop[-1])


@pytest.mark.slow
@pytest.mark.parametrize("told", [True, False])
def test_context_overflow_ends_in_an_answer(trial, told):
    def script(request, step):
        if len(json.dumps(request["messages"])) > (16_000 if told else 12_000):
            assert not told
            return fault(400, "This model's maximum context length is 4000 tokens")
        return ANSWER if step == 9 or is_last_turn(request) else trial.search(f"cache accuracy {step}")

    result = trial.run(script, *(("--context-window", 4000, "--max-tokens", 200) if told else ()))
    assert (result["score"], result["shortened"]) == (100, 1)
    assert result["stops"] == {"context limit" if trial.baseline == "react" else "answer": 1}
    assert "removed to save space" in prompt_of(trial.loop[-1]) and QUESTION in prompt_of(trial.loop[-1])


@pytest.mark.parametrize(
    ("option", "stop"), [("max_total_tokens=3000", "token limit"), ("max_seconds=0", "time limit")]
)
def test_the_token_and_time_limits_leave_a_last_turn(trial_of, option, stop):
    trial = trial_of("agent")
    result = trial.run(lambda r, step: ANSWER if is_last_turn(r) else trial.search(f"cache {step}"), "--option", option)
    assert (result["score"], result["stops"]) == (100, {stop: 1})


def test_an_interrupted_agent_replays_its_finished_steps_for_free(trial):
    steps = [trial.search("Fold"), trial.search("Sieve"), fault(402)]
    trial.script = lambda request, step: steps[step]
    trial.cli(*trial.command, *trial.server.model, status=1)
    steps[2] = ANSWER
    assert trial.run(trial.script)["score"] == 100
    assert len(trial.loop) == 4


def test_parallel_calls_are_all_answered_and_images_follow_in_a_user_message(trial_of):
    trial = trial_of("agent")
    both = calling(("view", {"paper": "fold", "label": "Figure 1"}), ("calculate", {"expression": "72.6 - 71.4"}))
    trial.run(lambda request, step: ANSWER if step else both, "--vision")
    *_, viewed, worked_out, pictures = trial.loop[1]["messages"]
    assert viewed["content"].startswith("[fold, p. 2]") and worked_out["content"] == "1.2"
    assert (pictures["role"], pictures["content"][1]["type"]) == ("user", "image_url")
    assert trial.result["diagnosis"]["source_recall"] == 50
    assert trial.result["diagnosis"]["citations_seen"] == 0  # it saw page 2 of one paper, and cites page 1 of two

    trial.run(lambda request, step: ANSWER, "--vision", "--no-images")
    assert "view" not in [tool["function"]["name"] for tool in trial.loop[-1]["tools"]]


@pytest.mark.parametrize(
    ("papers", "cause"), [(["fold"], "wrong_never_found"), (["fold", "sieve"], "wrong_though_found")]
)
def test_a_wrong_answer_is_put_down_to_finding_or_to_using(trial_of, papers, cause):
    reading = calling(*(("read", {"paper": paper, "pages": 1}) for paper in papers))
    result = trial_of("agent").run(lambda request, step: "<answer>9</answer>" if step else reading)
    assert result["diagnosis"][cause] == 100


@pytest.mark.slow
def test_claude_gets_its_thinking_back_intact_and_a_mark_for_its_prompt_cache(cli, serve, sample, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    thinking = {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"}

    def claude(*content):
        usage = {"input_tokens": 10, "output_tokens": 5}
        return {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "claude-x",
            "content": content,
            "stop_reason": "end_turn",
            "usage": usage,
        }

    use = {"type": "tool_use", "id": "toolu_1", "name": "view", "input": {"paper": "fold", "page": 2}}
    server = serve(
        lambda request: (
            claude(thinking, use)
            if len(request["messages"]) == 1 and "tools" in request
            else claude({"type": "text", "text": "x"})
        )
    )
    flags = (
        "--model",
        "anthropic/claude-x",
        "--api-base",
        server.url.removesuffix("/v1"),
        "--vision",
        "--image-encoder",
        "none",
    )
    cli("eval", "--data", sample, "--task", "summary", "--baseline", "agent", *flags)
    _, said, shown = server.requests[-1]["messages"]
    assert said["content"] == [thinking, use]
    assert [block["type"] for block in shown["content"]] == ["tool_result", "text", "image"]
    assert (
        shown["content"][-1]["cache_control"]
        == server.requests[-1]["system"][0]["cache_control"]
        == {"type": "ephemeral"}
    )


def test_reasoning_content_and_signed_call_ids_go_back_unchanged(trial_of):
    trial = trial_of("agent")
    first = calling(("calculate", {"expression": "1"}), reasoning_content="Because.")
    first["choices"][0]["message"]["tool_calls"][0]["id"] = "call_0__thought__c2ln"
    trial.run(lambda request, step: ANSWER if step else first)
    assert trial.loop[1]["messages"][2]["reasoning_content"] == "Because."
    assert "call_0__thought__c2ln" in json.dumps(trial.record["messages"][3])


def test_react_keeps_the_official_protocol_and_ignores_a_made_up_result(trial_of):
    trial = trial_of("react")
    call = '<tool_call>\n{"name": "FileSearchTool", "arguments": {"query": ["Fold"], "top_k": 2}}\n</tool_call>'
    steps = [
        f"<think>Search.</think>{call}<tool_response>9</tool_response><answer>9</answer>",
        completion("Hmm."),
        ANSWER,
    ]
    assert trial.run(lambda request, step: steps[step])["score"] == 100
    request = trial.loop[1]
    assert (request["temperature"], request["top_p"], "tools" in request) == (0.6, 0.95, False)
    assert request["messages"][2]["content"].split() == f"<think>Search.</think> {call}".split()
    assert trial.last_words(1).startswith("<tool_response>\n[fold, p.")


def test_deep_research_works_apart_and_at_once_and_checks_a_miscopied_value(cli, serve, sample):
    both_at_work = threading.Barrier(2, timeout=30)

    def script(request):
        prompt, fresh = prompt_of(request), len(request["messages"]) == 2
        if prompt.startswith("Split this"):
            return "<answer>\n1. fold\n2. sieve\n</answer>"
        if "research findings" in prompt:
            return ANSWER
        if "Check these" in prompt:
            return "<answer>Sieve scores 71.4 [sieve, p. 1]\nIt runs at 9 Hz [drift, p. 1]</answer>"
        paper = prompt.partition("Your part: ")[2].split()[0]
        if fresh:
            both_at_work.wait()
            return calling(("read_table", {"paper": paper, "label": "Table 1"}))
        assert ("71.4" in prompt) == (paper == "sieve")
        return f"<answer>{paper} scores {'72.60' if paper == 'fold' else '74.1'} [{paper}, p. 1]</answer>"

    server = serve(script)
    cli(
        "eval",
        "--data",
        sample,
        "--task",
        "summary",
        "--baseline",
        "deep-research",
        *server.model,
        "--image-encoder",
        "none",
    )
    (check,) = [prompt for prompt in map(prompt_of, server.requests) if "Check these" in prompt]
    assert "74.1" in check and "72.6" not in check
    findings = prompt_of(server.requests[-1])
    assert "72.60 [fold, p. 1]\n" in findings and "71.4 [sieve, p. 1]\n" in findings and "74.1" not in findings
    assert "9 Hz [drift, p. 1] (unconfirmed)" in findings


def test_web_search_replaces_the_corpus(trial, serve, monkeypatch, tmp_path):
    page = {
        "url": "https://papers.test/1",
        "title": "[2401.1] Fold: Sharing One Cache between Neighbouring Layers",
        "content": "72.6",
    }
    engine = serve({"results": [page]})
    monkeypatch.setenv("TAVILY_API_BASE", engine.url)
    monkeypatch.setenv("TAVILY_API_KEY", "test")
    for pdf in (tmp_path / "sample/pdfs").iterdir():
        pdf.unlink()
    result = trial.run(
        lambda request, step: ANSWER if step else trial.search("Fold"), "--web-search", "tavily", "--price", "0,0"
    )
    assert "[https://papers.test/1, p. 1]" in trial.last_words(1)
    assert [request["query"] for request in engine.requests] == ["Fold"]
    assert result["diagnosis"]["source_recall"] == 50 and result["cost"] > 0
    assert "read_table" not in json.dumps(trial.loop[0])


@pytest.mark.slow
def test_react_ends_cleanly_with_a_real_local_model(cli, sample):
    model = ("--model", "local/HuggingFaceTB/SmolLM2-135M-Instruct", "--context-window", 1024, "--max-tokens", 24)
    flags = ("--task", "reasoning", "--baseline", "react", "--limit", 1, "--image-encoder", "none", "--json")
    result = cli("eval", "--data", sample, *flags, *model).row
    assert (result["scored"], sum(result["stops"].values())) == (1, 1)


@pytest.mark.slow
def test_waiting_for_the_service_is_not_the_agents_time(trial_of):
    trial = trial_of("agent")

    def script(request, step):
        return fault(429, retry_after=3) if len(trial.loop) == 1 else ANSWER if step else trial.search("Fold")

    assert trial.run(script, "--option", "max_seconds=2.5")["stops"] == {"answer": 1}


def test_an_agent_that_never_gets_its_tools_fails(trial_of):
    trial = trial_of("agent")
    assert trial.run(ANSWER, "--context-window", 4096, "--max-tokens", 3500, status=1)["failed"] == 1


def test_a_service_that_is_strict_about_names_and_turn_order_is_obeyed(trial_of):
    def script(request, step):
        roles = " ".join(message["role"] for message in request["messages"])
        if "tool user" in roles:
            return fault(400, "Unexpected role 'user' after role 'tool'")
        if "functions.search" in json.dumps([message.get("tool_calls") for message in request["messages"]]):
            return fault(400, "Invalid name")
        calls = ("view", {"paper": "fold", "page": 2}), ("functions.search", {})
        return ANSWER if is_last_turn(request) else calling(*calls)

    assert trial_of("agent").run(script, "--vision", "--option", "max_steps=3")["score"] == 100


@pytest.mark.parametrize(("limit", "reply_tokens"), [(2000, 20), (3000, 20), (6000, 20), (3000, 5000)])
def test_the_token_limit_covers_the_last_turn_and_an_answer_that_passes_it_is_counted(trial_of, limit, reply_tokens):
    def billed_by_length(request, step):
        is_last = is_last_turn(request)
        body = completion(ANSWER) if is_last else calling(("read", {"paper": "fold", "offset": step}))
        sent = len(json.dumps([request["messages"], request.get("tools")])) // 5
        return body | {"usage": {"prompt_tokens": sent, "completion_tokens": reply_tokens}}

    result = trial_of("agent").run(billed_by_length, "--option", f"max_total_tokens={limit}")
    is_within = result["input_tokens"] + result["output_tokens"] <= limit
    assert is_within == (reply_tokens < limit) and result["score"] == 100
    assert result["stops"] == {"token limit" if is_within else "over the token limit": 1}

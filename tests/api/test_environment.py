"""`Environment` and `open_corpus` give what `eval` and `search` give."""

import asyncio
import gc
import json
import re
from pathlib import Path

import pytest
from helpers import ROOT, calling, completion, fault, prompt_of, read_answers

import paperscope
from paperscope import Environment, PaperScopeError

pytestmark = pytest.mark.slow


def policy(request):
    """It searches, reads, views, repeats itself, falls silent, and answers only when it must."""
    turns = sum(message["role"] == "assistant" for message in request["messages"])
    if "no more tools" in prompt_of(request):
        return completion("<answer>Fold</answer>")
    search = ("search", {"query": request["messages"][1]["content"][:80]})
    steps = [
        calling(search, ("outline", {"paper": "fold"})),
        calling(("read", {"paper": "fold"}), ("view", {"paper": "fold", "label": "Figure 1"}), search),
        completion(""),
        calling(("read", {"paper": "sieve"}), ("no_such_tool", {})),
    ]
    return steps[turns % len(steps)]


async def play(env, question, sent):
    episode = await env.reset(question.id)
    while not episode.done:
        sent.append({"messages": episode.messages, "tools": episode.tools, "tool_choice": episode.tool_choice})
        before = len(episode.messages)
        new = await episode.step(policy(sent[-1])["choices"][0]["message"])
        is_asked_afresh = len(episode.messages) == 1
        assert new == ([] if episode.done else episode.messages[0 if is_asked_afresh else before + 1 :])
    return episode


def spelled(requests):
    return sorted(
        json.dumps([r["messages"], r.get("tools") or [], r.get("tool_choice")], sort_keys=True) for r in requests
    )


@pytest.mark.parametrize("window", [32_768, 3300])
def test_one_policy_gets_the_same_messages_and_scores_as_through_eval(cli, serve, sample, window):
    server, sent = serve(policy), []
    flags = ("--baseline", "agent", "--option", "max_steps=5", "--vision", "--context-window", window, "--json")
    row = cli("eval", "--data", sample, "--task", "reasoning", *server.model, *flags).row

    async def episodes():
        arguments = {"max_steps": 5, "vision": True, "context_window": window}
        async with Environment(task="reasoning", data=sample, **arguments) as env:
            return await asyncio.gather(*(play(env, question, sent) for question in env.questions))

    played = asyncio.run(episodes())
    assert spelled(sent) == spelled(server.requests) and len(sent) > 10
    assert 0 < row["score"] == pytest.approx(100 * sum(episode.reward for episode in played) / len(played))
    assert {e.question.id: e.answer.text for e in played} == {
        a["id"]: a["answer"]["text"] for a in read_answers(row["run"])
    }


def test_episodes_on_one_question_are_apart_and_take_a_chat_templates_calls(sample):
    def shout(word: str) -> str:
        """Shout a word."""
        return word.upper()

    async def two():
        async with Environment(task="reasoning", data=sample, tools=["search", shout]) as env:
            (question,) = (one for one in env.questions if "most accurate" in one.text)
            first, second = await env.reset(question.id), await env.reset(question.id)
            assert [tool["function"]["name"] for tool in first.tools] == ["search", "shout"]
            (result,) = await first.step({"tool_calls": [{"name": "shout", "arguments": {"word": "hi"}}]})
            assert (result["content"], len(second.messages)) == ("HI", 2)
            assert result["tool_call_id"] == first.messages[2]["tool_calls"][0]["id"]
            await first.step("<answer>Fold</answer>")
            await second.step("<answer>Sieve</answer>")
            with pytest.raises(PaperScopeError, match="over"):
                await first.step("More.")
            return first.reward, second.reward, (await env.score(question.id, "<answer>Fold</answer>")).score

    assert asyncio.run(two()) == (1, 0, 100)


def test_a_judge_that_fails_is_an_error_and_the_answer_can_be_scored_again(sample, serve):
    judge = serve(fault(400, "Not today."))

    async def judged():
        flags = {"judge": "openai/j", "judge_api_base": judge.url, "judge_price": (1, 1)}
        async with Environment(task="reasoning", data=sample, **flags) as env:
            episode = await env.reset(env.questions[0].id)
            with pytest.raises(PaperScopeError, match="Not today"):
                await episode.step("<answer>Perhaps the other one</answer>")
            assert episode.done and episode.reward is None
            judge.script = '{"score": 1}'
            return (await env.score(episode.question.id, episode.answer)).score, env.cost

    assert asyncio.run(judged()) == (100, pytest.approx(110e-6))


def test_an_episode_that_is_dropped_leaves_nothing_running(sample):
    async def dropped():
        async with Environment(task="reasoning", data=sample) as env:
            await env.reset(env.questions[0].id)
            gc.collect()
            await asyncio.sleep(0.01)
            return len(asyncio.all_tasks())

    assert asyncio.run(dropped()) == 1


def test_a_misspelt_argument_is_named(sample):
    async def opened(opening):
        async with opening:
            pass

    for opening in (Environment(task="reasoning", data=sample, max_step=3), paperscope.open_corpus(dat=sample)):
        with pytest.raises(PaperScopeError, match=r"max_steps|data"):
            asyncio.run(opened(opening))


def test_the_corpus_in_a_notebook_finds_what_the_command_finds(cli, sample):
    async def found():
        async with paperscope.open_corpus(data=sample, retriever="bm25") as corpus:
            return [hit.model_dump(mode="json") for hit in await corpus.search("LongLedger", k=3)]

    printed = cli("search", "LongLedger", "--data", sample, "--retriever", "bm25", "--k", 3, "--json").row
    assert asyncio.run(found()) == printed["hits"] != []


def test_the_loop_in_the_docs_keeps_the_rewarded_episodes(sample):
    async def always_fold(messages, tools):
        return "<answer>Fold</answer>"

    sample.rename(Path("my-benchmark"))
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guide/training.md").read_text(), re.DOTALL)
    exec(next(block for block in blocks if "rewarded_episodes" in block), names := {})
    assert [episode.reward for episode in asyncio.run(names["rewarded_episodes"](always_fold))] == [1] * 4

"""A trace is a list of conversations, from which every request can be read back."""

import json
import re

from helpers import ROOT, calling, read_answers, read_rows
from hypothesis import given
from hypothesis import strategies as st

from paperscope.runs.store.answered import Answered
from paperscope.runs.store.logs import AttemptLog, Tail
from paperscope.runs.store.traces import CallToSort, sorted_into_conversations
from paperscope.storage import Log


def user(text):
    return {"role": "user", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


def sort(*calls):
    return sorted_into_conversations((CallToSort(sent, [], reply, {}) for sent, reply in calls), [])


def texts(trace):
    return [[message["content"] for message in talk.messages] for talk in trace.conversations]


MESSAGES = st.builds(
    lambda make, text: make(text), st.sampled_from([user, said]), st.sampled_from(["", "a", "ab", "b"])
)


@given(st.data())
def test_every_request_and_reply_is_read_back_as_it_was(data):
    calls = []
    for _ in range(data.draw(st.integers(1, 6))):
        history = [*earlier[0], earlier[1]] if (earlier := data.draw(st.sampled_from([None, *calls]))) else []
        history = [data.draw(st.one_of(st.just(message), st.just(message), MESSAGES)) for message in history]
        sent = history[data.draw(st.integers(0, 1)) :] + data.draw(st.lists(MESSAGES, min_size=1, max_size=2))
        calls.append((sent, said(data.draw(st.sampled_from(["a", "b"])))))
    trace = sort(*calls)
    assert [(trace.request_of(call), trace.reply_of(call)) for call in trace.calls] == calls


def test_a_turn_that_the_model_repeats_stands_each_time():
    turns = [user("Go"), said("again"), user("no"), said("again"), user("no"), said("done")]
    assert texts(sort(*((turns[:end], turns[end]) for end in (1, 3, 5)))) == [[turn["content"] for turn in turns]]


def test_a_reply_that_is_sent_back_in_another_form_and_a_shortened_result_stand_once():
    first = [user("Go")]
    second = [*first, said("<think>Hm</think> call"), user("a long result")]
    third = [*second[:2], user("a l…"), said("more"), user("b")]
    trace = sort((first, said("call")), (second, said("more")), (third, said("done")))
    assert texts(trace) == [["Go", "call", "a long result", "more", "b", "done"]]


def test_conversations_that_go_on_side_by_side_are_kept_apart():
    calls = [([user(name)], said("ok")) for name in "AB"] + [
        ([user(name), said("ok"), user("and")], said(name)) for name in "AB"
    ]
    assert texts(sort(*calls)) == [["A", "ok", "and", "A"], ["B", "ok", "and", "B"]]


def test_an_agents_trace_has_its_tools_and_lies_apart_from_its_record(cli, serve, sample, tmp_path):
    server = serve(
        lambda r: "<answer>4</answer>" if len(r["messages"]) > 2 else calling(("calculate", {"expression": "2+2"}))
    )
    flags = ("--task", "reasoning", "--baseline", "agent", "--limit", 1, *server.model, "--json")
    name = cli("eval", "--data", sample, *flags).row["run"]
    (conversation,) = read_answers(name)[0]["conversations"]
    assert conversation["tools"] == server.requests[0]["tools"]
    assert [message["role"] for message in conversation["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    (record,) = read_rows(tmp_path / "results/runs" / name / "answers.jsonl")
    assert {"question", "evidence", "calls"} <= record.keys() and not {"messages", "conversations"} & record.keys()


def test_a_half_written_line_counts_once_it_is_whole(tmp_path):
    line = json.dumps({"id": "a", "question": "Which?", "evidence": []})
    log = AttemptLog(path := tmp_path / "answers.jsonl", Answered)
    path.write_text(line[:-5])
    assert log.records() == {}
    path.write_text(line + "\n")
    assert log.records()["a", 0].question == "Which?" and log.whole_line(("a", 0))["evidence"] == []


def test_a_line_that_lacks_only_its_end_counts_once(tmp_path):
    tail = Tail(Log(path := tmp_path / "spend.jsonl"))
    path.write_text('{"n": 1}\n\n{"n": 2}')
    assert [line["n"] for _, line in tail.new_lines()] == [1, 2] and not list(tail.new_lines())
    tail.log.append({"n": "half a pair: \ud83d"})
    assert [line["n"] for _, line in tail.new_lines()] == ["half a pair: \ud83d"] and not list(tail.new_lines())


def test_only_the_store_names_the_files_of_a_run():
    logs, records = "answers|traces|overrides|dependencies", "files|label|status"
    names = re.compile(rf'"({logs})\.jsonl"|"({records})\.json"|run\.files\b')
    sources = [path for path in (ROOT / "paperscope").rglob("*.py") if "store" not in path.parts]
    assert [path.name for path in sources if names.search(path.read_text("utf-8"))] == []

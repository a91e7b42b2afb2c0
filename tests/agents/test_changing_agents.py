"""`--tool`, `--option tools=…` and `--option system=…`, for each built-in agent."""

import json
from pathlib import Path

import pytest
from helpers import ROOT, calling, prompt_of

import paperscope

FIND_ROWS = f"{ROOT}/examples/custom_tool.py:find_rows"
each_agent = pytest.mark.parametrize("agent", ["agent", "react", "deep-research"])


@pytest.fixture
def run(cli, sample):
    def run(server, *flags, agent="agent", status=0):
        command = ("eval", "--data", sample, "--task", "reasoning", "--limit", 1, "--baseline", agent, "--json")
        return cli(*command, *server.model, *flags, status=status)

    return run


def tools_of(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def in_loop(server):
    return next(request for request in server.requests if request["messages"][0]["role"] == "system")


@each_agent
def test_the_system_prompt_comes_from_a_file_however_it_was_saved(run, serve, agent):
    server = serve("<answer>1</answer>")
    Path("prompt.txt").write_text("Be brief.\nBe {right}.\n", encoding="utf-8-sig", newline="\r\n")
    first = run(server, "--option", "system=@prompt.txt", agent=agent).row["run"]
    assert in_loop(server)["messages"][0]["content"].startswith("Be brief.\nBe {right}.")
    assert "research" not in in_loop(server)["messages"][0]["content"][:60]
    assert run(server, "--option", "system=Be brief.\nBe {right}.", agent=agent).row["run"] == first
    Path("prompt.txt").write_text("Be long.")
    assert run(server, "--option", "system=@prompt.txt", agent=agent).row["run"] != first


@pytest.mark.parametrize(
    ("listed", "offered"),
    [
        ("search,read", ["search", "read"]),
        (" Search, READ ,", ["search", "read"]),
        ('["calculate"]', ["calculate"]),
        (
            "default,python",
            [
                "search",
                "find_papers",
                "find_text",
                "find_cells",
                "list_papers",
                "outline",
                "read",
                "read_table",
                "calculate",
                "python",
            ],
        ),
    ],
)
def test_only_the_listed_tools_are_offered(run, serve, listed, offered):
    server = serve("<answer>1</answer>")
    run(server, "--option", f"tools={listed}")
    assert tools_of(server.requests[0]) == offered


@each_agent
def test_the_example_tool_is_offered_and_its_result_reaches_the_model(run, serve, agent):
    arguments = {"paper": "fold", "name": "separate"}

    def script(request):
        if request["messages"][0]["role"] != "system" or len(request["messages"]) > 2:
            return "<answer>done</answer>"
        text_call = f"<tool_call>{json.dumps({'name': 'find_rows', 'arguments': arguments})}</tool_call>"
        return calling(("find_rows", arguments)) if "tools" in request else text_call

    server = serve(script)
    run(server, "--tool", FIND_ROWS, agent=agent)
    assert "List every table row" in json.dumps(in_loop(server))
    assert any("Separate caches | 73.0" in prompt_of(request) for request in server.requests)


def test_a_tool_with_a_built_in_name_replaces_that_one(run, serve):
    Path("mine.py").write_text('def search(query: str):\n    """Mine."""')
    server = serve("<answer>1</answer>")
    run(server, "--tool", "mine.py:search", "--option", "tools=search,read")
    assert [tool["function"]["description"][:5] for tool in server.requests[0]["tools"]] == ["Mine.", "Read "]


def test_a_tool_and_the_files_that_it_reads_are_part_of_the_runs_identity(cli, run, serve):
    server = serve(lambda request: calling(("note", {})) if len(request["messages"]) == 2 else "<answer>1</answer>")
    code = 'def note() -> str:\n    """A note."""\n    return open("note.txt").read()'
    Path("mine.py").write_text(code)
    Path("note.txt").write_text("One.")
    with_tool = ("--tool", "mine.py:note", "--option", "tools=")
    runs = [run(server, *with_tool).row["run"]]
    assert cli("eval", "--config", Path("results/runs", runs[0]), "--json").row["run"] == runs[0]
    assert cli("leaderboard", "--json").row["setting"] == "tool=note"
    Path("note.txt").write_text("Two.")
    runs.append(run(server, *with_tool).row["run"])
    Path("mine.py").write_text(code + ".upper()")
    assert len({*runs, run(server, *with_tool).row["run"]}) == 3
    assert len({row["setting"] for row in cli("leaderboard", "--json").rows}) == 3


def test_a_long_prompt_does_not_fill_the_leaderboard(cli, run, serve):
    server = serve("<answer>1</answer>")
    for ending in ("one", "two"):
        run(server, "--option", f"system={'Think well. ' * 50}{ending}")
    names = {row["setting"] for row in cli("leaderboard", "--json").rows}
    assert len(names) == 2 and max(map(len, names)) < 50


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--option", "tools=serach"), "Did you mean 'search'?"),
        (("--option", "tools="), "leaves the agent no tool"),
        (("--option", "system=@absent.txt"), "absent.txt cannot be read"),
        (("--tool", "mine.py:untyped"), "a type on each parameter"),
        (("--tool", "mine.py:nested"), "takes only strings"),
        (("--tool", "mine.py:unknown"), "name 'Corpus' is not defined"),
        (("--tool", "mine.py:foreign"), "The types of the tool mine.py:foreign"),
        (("--tool", "mine.py:NUMBER"), "must be a function"),
        (("--tool", "search"), "FILE.py:NAME"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_paid_for(run, serve, flags, complaint):
    code = '''from pydantic import BaseModel
NUMBER = 3
class Box(BaseModel): ...
def untyped(x):
    """A."""
def unknown(corpus: "Corpus"):
    """A."""
class Plain: ...
def foreign(plain: Plain):
    """A."""
def nested(box: Box):
    """A."""
'''
    Path("mine.py").write_text(code)
    server = serve("x")
    assert complaint in run(server, *flags, agent="deep-research", status=2).err
    assert not server.requests and not server.probes


def test_a_tool_that_no_baseline_would_use_is_refused(run, serve):
    assert "--baseline agent" in run(serve("x"), "--tool", FIND_ROWS, agent="rag", status=2).err


def test_from_python_a_tool_is_the_function_itself(serve, sample):
    def double(number: int) -> int:
        """Double it."""
        return 2 * number

    server = serve(lambda request: calling(("double", {"number": 21})) if len(request["messages"]) == 2 else "Done.")
    model = {"model": "openai/m", "api_base": server.url}
    paperscope.evaluate(task="reasoning", data=sample, baseline="agent", tool=double, limit=1, **model)
    assert server.requests[1]["messages"][-1]["content"] == "42"


def test_another_baselines_option_keeps_its_at_sign(evaluate, serve):
    @paperscope.uses()
    async def mine(question, context, *, system="", tools=""):
        return "0" if (system, tools) == ("@me", "hammer") else "wrong"

    option = {"system": "@me", "tools": "hammer"}
    assert paperscope.evaluate(task="reasoning", data="data", baseline=mine, option=option)[0]["score"] == 25


def test_a_prompt_keeps_its_links_in_the_runs_identity_and_config(cli, run, serve):
    server = serve("<answer>1</answer>")
    runs = [run(server, "--option", f"system=See https://example.org/?v={v} <hidden>").row["run"] for v in (1, 2)]
    assert cli("eval", "--config", Path("results/runs", runs[1]), "--json").row["run"] == runs[1] != runs[0]


def test_a_tool_that_breaks_is_named_with_its_line(run, serve):
    Path("mine.py").write_text('def note() -> str:\n    """A note."""\n    return {}["x"]')
    outcome = run(serve(calling(("note", {}))), "--tool", "mine.py:note", status=1)
    assert "The tool mine.py:note failed: KeyError: 'x' (mine.py, line 3)" in outcome.err

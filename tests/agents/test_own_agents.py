import ast
import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, answer_rightly, calling, numbered_questions, prompt_of, write_rows
from mcp import Client, MCPError, StdioServerParameters

import paperscope
from paperscope import uses
from paperscope.plugins.modules import fresh_imports
from paperscope.runs.code.baseline import load_baseline
from paperscope.tools.corpus_state import CorpusState

BASELINE, TOOL, LOOP, AGENT, TASK = re.findall(
    r"```python\n(from .*?)```", (ROOT / "docs/guide/extending.md").read_text("utf-8"), re.DOTALL
)
NO_IMAGES = ("--image-encoder", "none")


def test_the_docs_baseline_runs_from_outside_the_checkout_and_takes_an_option(cli, serve, sample):
    assert len(BASELINE.splitlines()) < 20
    Path("my_agent.py").write_text(BASELINE, encoding="utf-8-sig", newline="\r\n")
    server = serve("<answer>Fold</answer>")
    command = (
        "eval",
        "--data",
        sample,
        "--task",
        "reasoning",
        "--baseline",
        "my_agent.py:solve",
        *server.model,
        *NO_IMAGES,
    )
    result = cli(*command, "--option", "k=2", "--json").row
    assert (result["baseline"], result["score"]) == ("my_agent.py:solve", 25)
    assert prompt_of(server.requests[0]).count("Table 1") == 2
    assert cli("eval", "--config", Path("results/runs", result["run"]), "--json").row["run"] == result["run"]
    assert "Choose from: k" in cli(*command, "--option", "depth=2", status=2).err
    assert "like 5" in cli(*command, "--option", "k=many", status=2).err


def test_the_docs_agent_uses_the_tools(cli, serve, sample):
    Path("mine.py").write_text(AGENT)
    server = serve(
        lambda r: (
            r["messages"][-1]["content"] if len(r["messages"]) > 1 else calling(("calculate", {"expression": "2^8"}))
        )
    )
    flags = ("--task", "reasoning", "--baseline", "mine.py:solve", *server.model, *NO_IMAGES, "--json")
    assert cli("eval", "--data", sample, *flags).row["score"] == 25


def test_the_docs_task_runs_and_is_scored_again(cli, serve, tmp_path):
    Path("mine.py").write_text(TASK)
    write_rows(tmp_path / "data/claims_corpus_1.jsonl", [{"question": q, "answer": q == "a"} for q in "ab"])
    flags = ("--task", "mine.py:claims", "--json")
    result = cli(
        "eval", "--data", "data", "--baseline", "closed-book", *serve("<answer>true</answer>").model, *flags
    ).row
    assert (result["task"], result["metric"], result["score"]) == ("claims", "accuracy", 50)
    assert cli("score", result["run"], *flags).row["score"] == 50


@pytest.mark.parametrize(
    ("code", "spec", "message"),
    [
        ("x = 1\ny = (", "mine.py:solve", "mine.py, line 2"),
        ("\nimport not_installed", "mine.py:solve", "line 2 failed to load: ModuleNotFoundError"),
        ("async def solver(q, c): ...", "mine.py:solve", "Did you mean 'solver'"),
        ("def solve(q, c): ...", "mine.py:solve", "async def"),
        ("", "mine.py", "mine.py:solve"),
        ("", "other.py:solve", "no file"),
    ],
)
def test_a_baseline_that_cannot_be_loaded_is_explained(cli, tmp_path, code, spec, message):
    Path("mine.py").write_text(code)
    data = numbered_questions(tmp_path / "data", 1)
    assert message in cli("eval", "--data", data, "--task", "reasoning", "--baseline", spec, status=2).err


@pytest.mark.slow
def test_editing_a_baseline_or_its_neighbour_makes_a_new_run_and_an_options_key_reaches_no_file(tmp_path):
    Path("mine.py").write_text(
        "import helper, paperscope\n@paperscope.uses()\nasync def solve(q, c, api_key): return helper.f(api_key)"
    )
    command = [sys.executable, "-B", "-m", "paperscope", "eval", "--data", numbered_questions(tmp_path / "data", 1)]
    command += ["--task", "reasoning", "--baseline", "mine.py:solve", "--option", "api_key=planted-0"]
    for index, score in ((-1, "100.0"), (-2, "0.0")):
        Path("helper.py").write_text(f"def f(key): return key[{index}]")
        assert f"exact_match {score}" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert not any(b"planted" in path.read_bytes() for path in Path("results").rglob("*") if path.is_file())


def test_evaluate_works_in_a_script_and_inside_a_notebooks_event_loop(serve, tmp_path):
    data, server = numbered_questions(tmp_path / "data", 2), serve(answer_rightly)
    (plain,) = paperscope.evaluate(
        task="reasoning", model="openai/m", baseline="closed-book", data=data, api_base=server.url
    )
    assert plain["score"] == 100

    async def cell(guess):
        @uses()
        async def always(question, context):
            return guess

        return paperscope.evaluate(task="reasoning", baseline=always, data=str(data))[0]

    first, again, changed = (asyncio.run(cell(guess)) for guess in ("1", "1", "7"))
    assert (first["baseline"], first["score"], changed["score"]) == ("always", 50, 0)
    assert first["run"] == again["run"] != changed["run"]
    with pytest.raises(paperscope.PaperScopeError, match="limit"):
        paperscope.evaluate(task="reasoning", limt=3)


async def explore(server):
    async with Client(server) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        found = await client.call_tool("search", {"query": "CliffNest"})
        seen = await client.call_tool("view", {"paper": "mosaic", "label": "Figure 1"})
        refused = await client.call_tool("read", {"paper": "../reasoning_corpus_1.jsonl"})
        with pytest.raises(MCPError, match="no tool 'guess'") as unknown:
            await client.call_tool("guess", {})
    assert unknown.value.code == -32602
    assert names == [
        "search",
        "find_papers",
        "find_text",
        "find_cells",
        "list_papers",
        "outline",
        "read",
        "read_table",
        "view",
        "calculate",
    ]
    assert found.content[0].text.startswith("[mosaic, p.") and not found.is_error
    assert (seen.content[1].mime_type, seen.content[1].data[:5]) == ("image/png", "iVBOR")
    assert refused.is_error


@pytest.mark.slow
def test_an_mcp_client_lists_searches_and_sees_over_stdio(sample):
    arguments = ["-m", "paperscope", "serve", "--data", str(sample), *NO_IMAGES]
    asyncio.run(explore(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))))


@pytest.mark.slow
def test_an_mcp_client_lists_searches_and_sees_over_http(sample):
    command = [sys.executable, "-m", "paperscope", "serve", "--data", sample, *NO_IMAGES, "--http", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if "Serving on" in line).split()[-1]
            assert url.startswith("http://127.0.0.1:")
            asyncio.run(explore(url))
        finally:
            process.kill()


@pytest.mark.parametrize(
    "code", ["from near import N\nasync def solve(q, c): return N", "async def solve(q, c):\n import near"]
)
def test_any_import_of_a_neighbour_counts(code):
    Path("mine.py").write_text(code)
    sources = set()
    for value in (1, 2):
        Path("near.py").write_text(f"N = {value}")
        with fresh_imports():
            sources.add(load_baseline("mine.py:solve").code_version)
    assert len(sources) == 2


def test_options_arrive_as_typed_and_only_secrets_are_kept_from_the_record(cli, tmp_path):
    Path("mine.py").write_text(
        "import paperscope\n@paperscope.uses()\n"
        "async def solve(q, c, sort_key='', llm=None): raise ValueError(f'{sort_key!r} {llm}')"
    )
    command = ("eval", "--data", numbered_questions(tmp_path / "data", 1), "--task", "reasoning", "--json")
    flags = ("--baseline", "mine.py:solve", "--option", 'llm={"api_key": "planted-deep"}', "--option")
    first, second = (cli(*command, *flags, f"sort_key={key}", status=1) for key in ("3.10", "3.1"))
    assert "'3.10'" in first.err and first.row["run"] != second.row["run"]
    assert not any(b"planted" in path.read_bytes() for path in Path("results").rglob("*") if path.is_file())
    assert "secret" in cli("eval", "--config", Path("results/runs", first.row["run"]), status=2).err


def test_the_built_in_loop_takes_a_tool_of_ones_own(cli, serve, sample):
    Path("mine.py").write_text(TOOL + LOOP)
    replies = [calling(("count_pages", {"paper": 5, "x": 1})), calling(("count_pages", {"paper": "fold"})), "Fold"]
    server = serve(lambda request: replies[len(request["messages"]) // 2 - 1])
    flags = ("--task", "reasoning", "--limit", "1", "--baseline", "mine.py:solve", *server.model, *NO_IMAGES, "--json")
    assert cli("eval", "--data", sample, *flags, "--tool", "mine.py:count_pages").row["stops"] == {"answer": 1}
    *_, last = server.requests
    assert [tool["function"]["name"] for tool in last["tools"]] == ["search", "read", "count_pages"]
    assert last["tools"][2]["function"]["parameters"]["properties"] == {"paper": {"type": "string"}}
    assert [message["content"][:8] for message in last["messages"] if message["role"] == "tool"] == ["Error: x", "2"]


def test_a_tool_without_types_or_an_unknown_name_is_explained():
    corpus = paperscope.Corpus(CorpusState())
    with pytest.raises(paperscope.PaperScopeError, match="docstring"):
        paperscope.Toolbox(corpus, tools=[lambda x: x])
    with pytest.raises(paperscope.PaperScopeError, match="Did you mean 'search'"):
        paperscope.Toolbox(corpus, tools=["serch"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tools", "calls", "assumed"),
    [("", 8, "makes 8 calls"), (", tools=['calculate']", 1, "answers at once")],
)
def test_a_dry_run_says_what_it_assumes_of_a_loop_of_ones_own(cli, serve, sample, tools, calls, assumed):
    Path("mine.py").write_text(AGENT.replace("images=False", f"images=False{tools}"))
    command = ("eval", "--data", sample, "--task", "reasoning", "--baseline", "mine.py:solve", "--dry-run", *NO_IMAGES)
    server = serve("unused")
    assert cli(*command, *server.model, "--json").row["calls"] == 4 * calls
    assert assumed in " ".join(cli(*command, *server.model).out.split())
    assert server.requests == []


@pytest.mark.parametrize("path", [*ROOT.glob("tasks/*.py"), *ROOT.glob("baselines/*.py")], ids=lambda path: path.name)
def test_a_built_in_uses_only_documented_names(path):
    documented = (ROOT / "docs/guide/extending.md").read_text("utf-8")
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module == "paperscope":
            assert all(a.name in paperscope.__all__ and f"`{a.name}" in documented for a in node.names)
        assert not (isinstance(node, ast.Attribute) and node.attr.startswith("_"))


def test_a_copy_of_a_built_in_sends_what_the_built_in_does(cli, serve, sample):
    Path("mine.py").write_bytes((ROOT / "baselines/deep_research.py").read_bytes())
    server = serve("<answer>Fold</answer>")
    command = ("eval", "--data", sample, "--task", "reasoning", "--limit", "1", *server.model, *NO_IMAGES, "--json")
    built_in, asked = cli(*command, "--baseline", "deep-research").row, len(server.requests)
    assert cli(*command, "--baseline", "mine.py:deep_research").row["input_tokens"] == built_in["input_tokens"]
    assert len(server.requests) == asked > 0

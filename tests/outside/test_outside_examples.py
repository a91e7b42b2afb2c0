"""The outside agents in examples/, with the real packages. `make examples` builds their environments."""

import json
import shlex
import subprocess
import sys

import pytest
from helpers import ROOT, calling, prompt_of, write_rows

pytestmark = pytest.mark.slow
QUESTION = "What accuracy does Sieve reach on LongLedger?"
ON_A_SLOW_DISK = """
import anyio, runpy, sys

write = anyio.AsyncFile.write


async def write_slowly(file, data):
    if file.name.endswith("files.zip"):  # PaperQA's list of the papers in its index
        await anyio.sleep(1)
    return await write(file, data)


anyio.AsyncFile.write = write_slowly
runpy.run_path(sys.argv[1])
"""


@pytest.fixture
def example(sample):
    write_rows(sample / "reasoning_corpus_1.jsonl", [{"question": QUESTION, "answer": "71.4"}])

    def command(name):
        if not (python := ROOT / ".venv" / "examples" / name / "bin" / "python").exists():
            pytest.skip(f"examples/{name}.py has no environment: run `make examples`")
        return shlex.join([str(python), str(ROOT / "examples" / f"{name}.py")])

    return command


def test_the_agents_sdk_searches_over_mcp_and_answers_from_what_it_found(example, run_command, serve, answers):
    def script(request):
        if request["messages"][-1]["role"] != "tool":
            return calling(("search", {"query": "Sieve accuracy on LongLedger", "kind": "table"}))
        return "<answer>71.4</answer> [sieve, p. 1]" if "71.4" in prompt_of(request) else "<answer>unknown</answer>"

    server = serve(script)
    row = run_command(example("openai_agents"), server, "--price", "1,2").row
    assert (row["score"], row["cost"]) == (100, pytest.approx(2 * 120e-6))
    assert {"search", "read_table"} <= {tool["function"]["name"] for tool in server.requests[0]["tools"]}
    (answer,) = answers()
    assert [message["role"] for message in answer["messages"]] == ["system", "user", "assistant", "tool", "assistant"]
    assert answer["seen"][0] == "sieve" and answer["citations"] == [1, 1]


@pytest.mark.parametrize("framework", ["pydantic-ai", "langchain", "anthropic"])
def test_a_framework_answers_with_a_tool_and_its_default_settings(example, run_command, serve, framework):
    def script(request):
        if request["messages"][-1]["role"] != "tool":
            return calling(("list_pdfs", {"part": "sie"}))
        return "<answer>71.4</answer>" if "sieve.pdf" in request["messages"][-1]["content"] else "unknown"

    server = serve(script)
    row = run_command(f"{example('frameworks')} {framework}", server, "--price", "1,2").row
    assert (row["score"], row["cost"], len(server.requests)) == (100, pytest.approx(2 * 120e-6), 2)


def test_paperqa_indexes_the_pdfs_once_and_answers_from_them(
    example, run_command, serve, answers, monkeypatch, tmp_path
):
    steps = [
        ("paper_search", {"query": "Sieve LongLedger", "min_year": None, "max_year": None}),
        ("gather_evidence", {"question": QUESTION}),
        ("gen_answer", {}),
        ("complete", {"has_successful_answer": True}),
    ]

    def script(request):
        prompt = prompt_of(request)
        if request.get("tools"):
            return calling(steps[sum(message["role"] == "tool" for message in request["messages"])])
        if "relevance_score" in prompt:
            found = "Sieve" in prompt.replace(QUESTION, "") and "71.4" in prompt
            return json.dumps({"summary": "It is 71.4." if found else "Nothing.", "relevance_score": 9 * found})
        if QUESTION in prompt:
            return "<answer>71.4</answer>" if "It is 71.4." in prompt and "<answer>" in prompt else "Unknown."
        return f"Author{len(prompt)}. A Paper. 2024."

    monkeypatch.setenv("HOME", str(tmp_path))  # for PaperQA's index
    server = serve(script)
    row = run_command(example("paperqa_agent"), server, "--price", "1,2", "--rollouts", 2).row
    assert (row["score"], row["cost"]) == (100, pytest.approx(len(server.requests) * 120e-6))
    citations = [request for request in server.requests if QUESTION not in prompt_of(request)]
    assert len(citations) == 8  # one for each paper, whichever rollout came first
    assert [answer["seen"] for answer in answers()] == [None, None]


def test_paperqa_can_search_the_papers_that_it_read_while_saving_its_index(example, serve, sample, tmp_path):
    def script(request):
        if request.get("tools"):
            return calling(("complete", {"has_successful_answer": False}))
        return "Author. A Paper. 2024."

    python, agent = shlex.split(example("paperqa_agent"))
    variables = {
        "HOME": tmp_path,
        "PAPERSCOPE_PDFS": sample / "pdfs",
        "PAPERSCOPE_MODEL": "m",
        "OPENAI_BASE_URL": serve(script).url,
        "OPENAI_API_KEY": "none",
    }
    task = json.dumps({"question": QUESTION, "instructions": ""})
    subprocess.run([python, "-c", ON_A_SLOW_DISK, agent], input=task, text=True, env=variables, check=True)
    (index,) = tmp_path.glob(".pqa/indexes/*/index/meta.json")
    assert sum(segment["max_doc"] for segment in json.loads(index.read_bytes())["segments"]) == 8


def test_the_first_example_of_the_docs_runs(example, run_command, serve, tmp_path):
    page = (ROOT / "docs" / "guide" / "outside-agents.md").read_text(encoding="utf-8")
    (tmp_path / "agent.py").write_text(page.split("```python")[1].split("```")[0])
    command = shlex.join([sys.executable, "agent.py"])
    assert run_command(command, serve("<answer>71.4</answer>")).row["score"] == 100

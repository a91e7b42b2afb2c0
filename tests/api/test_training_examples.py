"""The examples of docs/guide/training.md, with the real packages."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, calling, prompt_of, write_rows
from safetensors import safe_open

from paperscope.hub import find_weights

pytestmark = pytest.mark.slow
EXAMPLES = ROOT / "examples"


def run_example(name, *arguments, **variables):
    command = [sys.executable, EXAMPLES / name, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def one_question(sample):
    row = {"question": "What accuracy does Sieve reach on LongLedger?", "answer": "71.4"}
    write_rows(sample / "reasoning_corpus_1.jsonl", [row])
    return sample


def test_the_planner_answers_from_its_readers_notes(cli, serve, one_question):
    planner = serve(lambda request: "<answer>71.4</answer>" if "71.4" in prompt_of(request) else "Sieve accuracy")
    reader = serve(lambda request: "It is 71.4." if "71.4" in prompt_of(request) else "Not found.")
    role = ("--role", "reader=openai/r", "--role", f"reader.api_base={reader.url}")
    command = ("eval", "--task", "reasoning", "--data", one_question, "--baseline", f"{EXAMPLES}/planner.py:solve")
    row = cli(*command, *planner.model, *role, "--json").row
    assert (row["score"], row["roles"]["reader"]["calls"], len(planner.requests)) == (100, 1, 2)


def test_inspect_ai_uses_our_tools_and_our_scorer(serve, one_question, tmp_path):
    if not (packages := list(ROOT.glob(".venv/examples/inspect_task/lib/*/site-packages"))):
        pytest.skip("examples/inspect_task.py has no environment: run `make examples`")

    def script(request):
        if request["messages"][-1]["role"] != "tool":
            return calling(("search", {"query": "Sieve accuracy on LongLedger", "kind": "table"}))
        return "<answer>71.40</answer>" if "71.4" in prompt_of(request) else "<answer>unknown</answer>"

    server = serve(script)
    variables = {"PYTHONPATH": str(packages[0]), "MINE_BASE_URL": server.url, "MINE_API_KEY": "none"}
    variables |= {"INSPECT_DISPLAY": "none", "XDG_DATA_HOME": str(tmp_path)}
    assert "Score: 100.0" in run_example("inspect_task.py", one_question, "openai-api/mine/m", **variables)
    assert {"search", "read_table"} <= {tool["function"]["name"] for tool in server.requests[0]["tools"]}


def test_the_training_loop_changes_the_weights_and_evaluates_them(sample):
    row = {"question": "Summarize the papers on the cache.", "answer": "The papers shrink the cache of a model."}
    write_rows(sample / "summary_corpus_1.jsonl", [row | {"prompt_type": "trend"}])
    said = run_example("train.py", "--train", sample, "--test", sample, "--group", 2, "--max-tokens", 16)
    assert "trained on" in said and "of the checkpoint: " in said

    def embeddings(file):
        with safe_open(file, "pt") as weights:
            return weights.get_tensor("model.embed_tokens.weight").float()

    original = find_weights("HuggingFaceTB/SmolLM2-135M-Instruct").file("model.safetensors")
    assert not embeddings("checkpoint/model.safetensors").equal(embeddings(original))
    Path("checkpoint/model.safetensors").unlink()


def test_a_folder_that_is_written_over_is_another_checkpoint(tmp_path):
    (file := tmp_path / "model.safetensors").write_text("step 0")
    first = find_weights(str(tmp_path)).revision
    file.write_text("step 500")
    assert find_weights(str(tmp_path)).revision != first

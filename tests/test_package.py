import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from helpers import ROOT, answer_rightly, numbered_questions

import paperscope

HEAVY = ("torch", "transformers", "sentence_transformers", "litellm", "faiss", "pymupdf", "numpy", "onnxruntime")


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "paperscope", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "eval" in done.stdout and "typer" in imported
    assert imported.isdisjoint({*HEAVY, "pydantic"})


@pytest.mark.slow
def test_repeating_a_finished_run_does_without_litellm(serve, tmp_path):
    server, data = serve(answer_rightly), numbered_questions(tmp_path / "data", 2)
    command = [sys.executable, "-X", "importtime", "-m", "paperscope", "eval", "--task", "reasoning", "--data", data]
    command += ["--baseline", "closed-book", "--model", "gpt-4o-mini", "--api-base", server.url, "--json"]
    first, again = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    assert "| litellm\n" in first.stderr and "| litellm\n" not in again.stderr
    assert json.loads(first.stdout)["run"] == json.loads(again.stdout)["run"] and len(server.requests) == 2


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "paperscope").rglob("__init__.py")}
    assert set(listed) == found | {
        "paperscope.tasks",
        "paperscope.tasks.scorers",
        "paperscope.baselines",
        "paperscope.baselines.retrievers",
    }


def test_every_public_name_is_documented():
    manual = (ROOT / "docs" / "guide" / "extending.md").read_text(encoding="utf-8")
    assert [name for name in paperscope.__all__ if f"`{name}" not in manual] == []


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "__pycache__"))
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    shutil.rmtree(source)
    script = "import paperscope.tasks, paperscope.cli; print(paperscope.tasks.__file__); paperscope.cli.main(['demo'])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "site"))
    assert all(text in done.stdout for text in ("retriever=bm25", "retriever=dense", "paperscope eval"))

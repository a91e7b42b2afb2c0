"""The docs' figures that are quick to recompute, and the scripts in benchmarks/ that guard the others."""

import importlib
import re

import pytest
from helpers import ROOT, SHARED, needs_shared, read_rows
from typer.main import get_command

from paperscope.cli.commands import build_app


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


@pytest.mark.parametrize(
    "name", ["parsing_accuracy", "retrieval_accuracy", "retrievers", "builder_accuracy", "reference_runs"]
)
def test_a_script_finds_its_figures_on_a_page_that_names_it(script, name):
    for figure in script(name).FIGURES:
        assert figure.documented() >= 0
        assert f"benchmarks/{name}.py" in (ROOT / "docs" / figure.page).read_text(encoding="utf-8")


def test_a_script_fails_when_a_figure_falls_by_more_than_its_tolerance(script):
    guard = script("guard")
    figure = guard.Figure("internals/parsing.md", "Boxes", "Result", tolerance=0.01)
    guard.check([(figure, figure.documented() - 0.005), (figure, figure.documented() + 0.02)])
    with pytest.raises(SystemExit, match="Below the documented figure: 1"):
        guard.check([(figure, figure.documented() - 0.02)])


def test_every_command_is_timed(script):
    timed = [job.command for group in script("timing.jobs").GROUPS.values() for job in group.jobs]
    commands = get_command(build_app()).commands
    names = [f"{name} {inner}".strip() for name in commands for inner in getattr(commands[name], "commands", [""])]
    assert [name for name in names if not any(job.removeprefix("call ").startswith(name) for job in timed)] == []


@needs_shared
@pytest.mark.parametrize("corpus", ["corpus_1", "corpus_2"])
def test_the_published_corpora_have_the_documented_kinds_of_id(script, corpus):
    ids = [str(row.get("id")) for row in read_rows(SHARED / "published" / f"{corpus}.jsonl")]
    openreview = sum(bool(re.fullmatch(r"[A-Za-z0-9]{10}", id)) for id in ids)
    aaai = sum(id.startswith("article-") for id in ids)
    rows = ("Like `07N0qoaZ2L`", "Like `article-123`", "A poster number, any other id, or none")
    documented = [
        script("guard").Figure("internals/fetching.md", row, f"Papers in `{corpus}`").documented() for row in rows
    ]
    assert documented == [openreview, aaai, len(ids) - openreview - aaai]

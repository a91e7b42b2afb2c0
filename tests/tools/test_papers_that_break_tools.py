"""A paper that breaks a tool counts as missing. A bad argument does not make it so."""

import asyncio
import math
import os
import random
from pathlib import Path

import pytest

from paperscope import Corpus, Toolbox
from paperscope.data.dataset import Dataset
from paperscope.errors import PaperScopeError
from paperscope.fetch.supply import open_library
from paperscope.index.build import open_index
from paperscope.index.settings import IndexSettings
from paperscope.tools import searching
from paperscope.tools.corpus_state import CorpusState


@pytest.fixture
def library(sample):
    return open_library(Dataset(sample))


@pytest.fixture
def corpus(library):
    return Corpus(CorpusState(library=library, index=open_index(library, IndexSettings(image_encoder="none"))))


def call(corpus, name, **arguments):
    return asyncio.run(Toolbox(corpus).call(name, arguments))


def crash(*_):
    os._exit(11)


ODD_VALUES = ["", " ", "0", "1", "²", "٣", "-1", "9" * 5000, "(", "\\", "\0", "\ud835", "İ", "1-", "2-1", "A.", "§"]
ODD_VALUES += ["Table 1", "Figure 1", "Eq. (1)", "Table ²", "Sieve", "a,;", 0, 1, 2, 10**400, -1, 0.5, math.nan, True]
ODD_VALUES += [[], [""], ["sieve"], {}, [0, 0, 1e-9, 1e-9], [0, 0, 50, math.inf], [99.999, 0, 100, 100], "1 . - 2"]


@pytest.mark.slow
def test_no_odd_argument_makes_a_paper_missing(corpus, library):
    chance = random.Random(0)
    tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in Toolbox(corpus).schemas}
    for _ in range(500):
        name = chance.choice(list(tools))
        wanted = [key for key in tools[name]["properties"] if key in tools[name]["required"] or chance.random() < 0.4]
        arguments = {key: "sieve" if key == "paper" else chance.choice(ODD_VALUES) for key in wanted}
        assert call(corpus, name, **arguments).text.encode()
        assert not library.missing, (name, arguments)


def test_a_page_that_crashes_the_reader_costs_only_its_paper(corpus, library, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr("paperscope.tools.corpus_state.render", crash)
        assert call(corpus, "view", paper="sieve", page=2).text.startswith("Error: Paper sieve cannot be shown")
    assert list(library.missing) == ["sieve"] and "sieve.pdf, page 2: it crashed" in capsys.readouterr().err
    assert not corpus.has_pdf("sieve")
    assert call(corpus, "read", paper="sieve").text.startswith("Error: Paper sieve cannot be read")
    assert "[sieve" not in call(corpus, "search", query="evicting cache entries by attention age").text
    assert "sieve" not in {hit.paper for hit in asyncio.run(corpus.passages())}
    assert call(corpus, "view", paper="fold", page=1).images


def test_a_tool_that_breaks_on_a_parse_names_the_paper(corpus, library, monkeypatch):
    monkeypatch.setattr("paperscope.tools.table_filter.Table", lambda _: [][0])
    result = call(corpus, "read_table", paper="sieve", label="Table 1", rows="Sieve")
    assert result.text.startswith("Error: Paper sieve cannot be read") and "IndexError" in library.missing["sieve"]


def test_a_hit_that_breaks_the_listing_leaves_the_other_papers_listed(corpus, library, monkeypatch):
    brief = searching.brief
    monkeypatch.setattr(searching, "brief", lambda hit, *rest: [][0] if hit.paper == "sieve" else brief(hit, *rest))
    text = call(corpus, "search", query="accuracy", kind="table", papers=["sieve", "fold"]).text
    assert list(library.missing) == ["sieve"] and "cannot be read" in text and "Table 1: Accuracy" in text


@pytest.mark.parametrize(
    ("page", "box"),
    [
        (0, None),
        (99, None),
        ("1", None),
        (1.5, None),
        (1, (0, 0, 9)),
        (1, (math.nan, 0, 9, 9)),
        (1, (900, 900, 950, 950)),
        (1, (200, 200, 100, 100)),
        (1, (-9, -9, -2.9999, 50)),
    ],
)
def test_a_place_that_the_paper_lacks_is_no_fault_of_the_paper(corpus, library, page, box):
    with pytest.raises(PaperScopeError):
        asyncio.run(corpus.view("sieve", page, box))
    assert not library.missing


VIEWER = """
from paperscope import PaperScopeError

async def solve(question, context):
    try:
        await context.corpus.view("sieve", 1)
    except PaperScopeError:
        pass
    return await context.model.ask(question.text)
"""


def test_a_paper_that_breaks_during_a_run_falls_under_the_rule_for_missing_papers(cli, sample, serve, monkeypatch):
    monkeypatch.setattr("paperscope.tools.corpus_state.render", crash)
    Path("mine.py").write_text(VIEWER)
    command = ("eval", "--task", "reasoning", "--data", sample, "--baseline", "mine.py:solve", *serve("1").model)
    refused = cli(*command, "--json", status=2)
    assert "sieve" in refused.err and "--allow-partial" in refused.err and not refused.out
    assert cli(*command, "--allow-partial", "--json").row["scored"] == 4
    assert cli("leaderboard", "--json").row["missing_papers"] == 1

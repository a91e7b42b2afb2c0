"""What a model is told about a table that may have been misread, and how it asks for a float."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

import pytest
from paperscope.baselines.rag import rag

from paperscope import Corpus, Element, Hit, Paper, PaperScopeError, Question, Toolbox
from paperscope.index.passages import passages
from paperscope.parse.document import Document, warning
from paperscope.parse.library import Library
from paperscope.tools.context import labelled
from paperscope.tools.corpus import state_of
from paperscope.tools.corpus_state import CorpusState

DOUBT = "a cell holds several values"
ROWS = [["Model", "Error"], ["Base", "1.5"], ["Ours", "1.2"]]
TEXT = f"Table 1: Errors.\n{warning('table', DOUBT)}\nModel | Error\nBase | 1.5\nOurs | **1.2**"
TABLE = Element(kind="table", page=2, label="Table 1", text=TEXT, rows=ROWS, bbox=(0, 0, 9, 9), doubt=DOUBT)
DOCUMENT = Document(title="Errors", pages=2, elements=[TABLE])
HIT = Hit(**TABLE.model_dump(), paper="p", title="Errors", score=1)
CALLS = {"search": {"query": "error"}, "read": {"paper": "p", "pages": "2"}, "read_table": {"paper": "p", "label": "1"}}


class OnePaper(Library):
    hashes = property(lambda _: {"p": "0" * 64})

    def document(self, paper):
        return DOCUMENT


@pytest.fixture
def corpus(monkeypatch):
    monkeypatch.setattr("paperscope.parse.workers.Workers.call", lambda *_: b"png")
    index = SimpleNamespace(search=lambda *_: [HIT], all_to_look_at=lambda *_: [], embed_ahead=lambda _: None)
    library = OnePaper({"p": Paper(id="p", title="Errors")}, {"p": Path("p.pdf")})
    return Corpus(CorpusState(library=library, index=index))


@pytest.mark.parametrize("images", [True, False])
@pytest.mark.parametrize("tool", CALLS)
def test_a_tool_warns_once_and_names_view_only_to_a_model_that_can_see(corpus, tool, images):
    text = asyncio.run(Toolbox(corpus, images=images).call(tool, CALLS[tool])).text
    assert text.count(DOUBT) == 1 and "Ours | **1.2**" in text
    assert ('call view with label="Table 1" and page=2' in text) == images


@pytest.mark.parametrize(
    ("doubt", "vision", "shown"), [(DOUBT, True, True), (DOUBT, False, False), (None, True, False)]
)
def test_rag_sends_the_image_of_a_doubtful_table(corpus, doubt, vision, shown):
    async def ask(prompt, sources):
        return ", ".join(sources[0].images)

    state_of(corpus).index.search = lambda *_: [HIT.model_copy(update={"doubt": doubt})]
    context = SimpleNamespace(corpus=corpus, model=SimpleNamespace(vision=vision, ask=ask))
    answer = asyncio.run(rag(Question(id="q", task="t", text="Which?"), context, k=1))
    assert answer.text == ("Table 1" if shown else "")


LABELS = "Figure 1", "Extended Data Figure 1", "Supplementary Table 1", "Table 2", "Table 2-1", "Table 2b", "Exhibit 2"
FLOATS = [Element(kind="figure", page=1, text=label, label=label) for label in LABELS]


@pytest.mark.parametrize(
    ("asked", "label"),
    [
        ("fig. 1b", "Figure 1"),
        ("extended data fig 1", "Extended Data Figure 1"),
        ("Suppl. Tab. 1", "Supplementary Table 1"),
        ("Table 2", "Table 2"),
        ("table 2-1", "Table 2-1"),
        ("Table 2B", "Table 2b"),
        ("exhibit 2", "Exhibit 2"),
    ],
)
def test_a_label_is_looked_up_with_its_prefix_and_its_whole_number(asked, label):
    assert [element.label for element in labelled(Document(title="", pages=1, elements=FLOATS), asked)] == [label]


def test_a_supplementary_table_does_not_stand_in_for_the_main_one():
    with pytest.raises(PaperScopeError, match="no 'Table 1'"):
        labelled(Document(title="", pages=1, elements=FLOATS), "Table 1")


def test_a_float_is_found_by_the_sentences_that_give_its_whole_label():
    prose = Element(kind="text", page=1, text="Rain is in Extended Data Fig. 1 and wind in Table 2-1.")
    found = passages(Document(title="", pages=1, elements=[prose, *FLOATS]))
    assert [one.element.label for one in found if one.context] == ["Extended Data Figure 1", "Table 2-1"]

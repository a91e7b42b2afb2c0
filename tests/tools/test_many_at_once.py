"""What the tools share when many questions use them at once."""

import asyncio
import threading
from collections import Counter

import pytest

from paperscope import Corpus, Toolbox
from paperscope.data.dataset import Dataset
from paperscope.errors import PaperScopeError
from paperscope.fetch.supply import open_library
from paperscope.parse.workers import Workers
from paperscope.tools.background import Recent
from paperscope.tools.corpus_state import CorpusState


@pytest.fixture
def library(sample):
    library = open_library(Dataset(sample))
    library.parse(library.papers)
    return library


def at_once(library, calls):
    async def run():
        return await asyncio.gather(*(Toolbox(Corpus(CorpusState(library=library))).call(*one) for one in calls))

    return asyncio.run(run())


def test_each_paper_is_loaded_once_for_its_words_and_once_to_be_shown(library, monkeypatch):
    loads, load = Counter(), library.document
    monkeypatch.setattr(library, "document", lambda paper: loads.update([paper]) or load(paper))
    results = at_once(library, [("find_text", {"text": "cache"}), ("read", {"paper": "sieve"})] * 8)
    assert loads.keys() == library.papers.keys() and max(loads.values()) == 2
    assert len({result.text for result in results}) == 2


def test_each_figure_is_drawn_once_and_is_evidence_for_every_question(library, monkeypatch):
    drawn = []
    monkeypatch.setattr(Workers, "call", lambda _, draw, pdf, *place: drawn.append(pdf.stem) or pdf.stem.encode())
    states = [CorpusState(library=library) for _ in range(6)]

    async def run():
        return await asyncio.gather(*(one.view(paper, 1, None) for one in states for paper in ("sieve", "fold")))

    assert asyncio.run(run()) == [b"sieve", b"fold"] * 6 and sorted(drawn) == ["fold", "sieve"]
    assert [len(state.handouts.images) for state in states] == [2] * 6


def test_a_page_that_is_slow_to_draw_holds_up_no_reading(library, monkeypatch):
    was_read = threading.Event()
    monkeypatch.setattr(Workers, "call", lambda *_: b"%d" % was_read.wait(10))
    state = CorpusState(library=library)

    async def read():
        await state.read("fold")
        was_read.set()

    async def run():
        return await asyncio.gather(state.view("sieve", 1, None), read())

    assert asyncio.run(run())[0] == b"1"


def test_a_picture_that_is_kept_is_refused_outside_a_questions_scope(library):
    assert at_once(library, [("view", {"paper": "sieve", "page": 1})])[0].images
    with pytest.raises(PaperScopeError, match="no PDF of 'sieve'"):
        asyncio.run(CorpusState(library=library).within(["fold"]).view("sieve", 1, None))


def test_a_question_that_is_cancelled_leaves_the_others_their_value():
    recent = Recent(10, len)

    async def run():
        first = asyncio.create_task(recent.get("key", asyncio.Event().wait))
        second = asyncio.create_task(recent.get("key", lambda: asyncio.sleep(0, "value")))
        await asyncio.sleep(0)
        first.cancel()
        return await second

    assert asyncio.run(run()) == "value"


def test_a_value_larger_than_the_room_is_still_returned():
    assert asyncio.run(Recent(2, len).get("key", lambda: asyncio.sleep(0, "long"))) == "long"

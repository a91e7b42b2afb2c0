"""Seeded mutations of small papers. Each is either refused with a cause, or can be indexed, read and exported."""

import asyncio
import copy
import json
import random
import re
from pathlib import Path

import pymupdf
import pytest
from test_documents import DOCLING, MINERU, PDF

from paperscope import Corpus, Element, Paper, Toolbox
from paperscope.demo import SAMPLE
from paperscope.errors import PaperScopeError
from paperscope.parse.document import Document
from paperscope.parse.export import write_markdown
from paperscope.parse.importers.reader import read_document
from paperscope.parse.layout.reader import parse_pdf
from paperscope.parse.library import Library
from paperscope.tools.corpus_state import CorpusState

PDFS = [*sorted((SAMPLE / "pdfs").glob("*.pdf")), *sorted((Path(__file__).parent / "typeset").glob("*.pdf"))]
NUMBERS = [b"0", b"-1", b"0.0001", b"-300", b"3", b"40", b"9999", b"1000000000"]
PAGE_KEYS = {
    "Rotate": ["90", "180", "270", "45"],
    "MediaBox": ["[0 0 1 1]", "[0 0 0 0]", "[100 100 400 500]", "[0 0 14000 14000]", "[612 792 0 0]"],
    "CropBox": ["[50 300 400 700]", "[0 0 2 800]"],
    "UserUnit": ["0.01", "10"],
    "Resources": ["null"],
}
VALUES = [None, True, -1, 0, 1, 2, 10**30, 0.5, 1e308, float("nan"), "", " ", "\n", "\0", "\ud835", "a | b", "$", "²"]
VALUES += ["Table 1", "table", "figure", "formula", "<tr><td>", [], [[]], [[""]], [[9, 9]], [["a"], ["b", "c"]], {}]


def mutated_pdf(seed):
    chance = random.Random(seed)
    with pymupdf.open(chance.choice(PDFS)) as pdf:
        pdf.select([chance.randrange(pdf.page_count)])
        page = pdf[0]
        drawing = page.read_contents()
        for _ in range(chance.choice([1, 5, 40])):
            drawing = chance.choice([with_another_number, with_other_text, with_lines_moved])(drawing, chance)
        first = page.get_contents()[0]
        pdf.update_stream(first, drawing)
        page.set_contents(first)
        if chance.random() < 0.3:
            key = chance.choice(list(PAGE_KEYS))
            pdf.xref_set_key(page.xref, key, chance.choice(PAGE_KEYS[key]))
        content = bytearray(pdf.tobytes(no_new_id=True))
    for _ in range(chance.choice([0, 0, 0, 30])):
        content[chance.randrange(len(content))] = chance.randrange(256)
    return content


def with_one_replaced(pattern, drawing, chance, replacement):
    matches = list(re.finditer(pattern, drawing))
    if not matches:
        return drawing
    match = chance.choice(matches)
    return drawing[: match.start()] + replacement + drawing[match.end() :]


def with_another_number(drawing, chance):
    return with_one_replaced(rb"(?<=\s)-?[\d.]+(?=\s)", drawing, chance, chance.choice(NUMBERS))


def with_other_text(drawing, chance):
    text = chance.choice([chance.randbytes(chance.randrange(12)), b"Table 1:", b"Figure 2.", b"Algorithm 1", b"(1)"])
    return with_one_replaced(rb"<[0-9a-fA-F]*>", drawing, chance, b"<%s>" % text.hex().encode())


def with_lines_moved(drawing, chance):
    """A few lines are dropped, and perhaps put back elsewhere."""
    lines = drawing.split(b"\n")
    start = chance.randrange(len(lines))
    end = start + chance.choice([1, 6, 30])
    moved, lines[start:end] = lines[start:end], []
    place = chance.randrange(len(lines) + 1)
    lines[place:place] = moved * chance.randrange(3)
    return b"\n".join(lines)


def mutated_json(original, seed):
    chance, content = random.Random(seed), copy.deepcopy(original)
    for _ in range(chance.choice([1, 1, 3])):
        holder, key = chance.choice(list(places_in(content)))
        if chance.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(chance.choice(VALUES))
    return content


def places_in(value):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def assert_usable(document, pdf):
    """No tool may break on it, which would make it missing."""
    (parse := Path("parse.json")).write_text(document.model_dump_json())  # so that each mutation has a hash of its own
    library = Library({"p": Paper(id="p", title="A paper")}, {"p": pdf}, documents={"p": parse})
    library.store.save(library.hashes["p"], document)
    corpus = Corpus(CorpusState(library=library))
    calls = [("outline", {}), ("read", {}), ("read", {"full": True})]
    for label in {element.label for element in document.elements if element.label}:
        calls += [("read_table", {"label": label}), ("read_table", {"label": label, "rows": "a", "columns": "b"})]

    async def use():
        await corpus.passages()
        for name, arguments in calls:
            await Toolbox(corpus).call(name, {"paper": "p"} | arguments)
        for text in ("accuracy", "a", "1"):
            await Toolbox(corpus).call("find_text", {"text": text})

    asyncio.run(use())
    assert not library.missing
    assert write_markdown(pdf, document, Path("out")).stat().st_size


def try_pdf(seed):
    """Whether the mutation was read."""
    (path := Path("mutated.pdf")).write_bytes(mutated_pdf(seed))
    try:
        document = parse_pdf(path)
    except PaperScopeError:
        return False
    assert_usable(document, path)
    return True


def try_document(original, seed):
    (path := Path("mutated.json")).write_text(json.dumps(mutated_json(original, seed)))
    try:
        document = read_document(path, PDF)
    except PaperScopeError as error:
        assert "mutated.json" in str(error)
        return False
    assert_usable(document, PDF)
    return True


def original_in(format):
    if format == "paperscope":
        return json.loads(parse_pdf(PDF).model_dump_json())
    return json.loads(DOCLING) if format == "docling" else MINERU


def test_a_broken_list_of_pages_is_reported_as_damage():
    with pymupdf.open(PDF) as pdf:
        pdf.xref_set_key(int(pdf.xref_get_key(pdf.pdf_catalog(), "Pages")[1].split()[0]), "Kids", "[]")
        pdf.save("broken.pdf")
    with pytest.raises(PaperScopeError, match="damaged"):
        parse_pdf(Path("broken.pdf"))


def test_a_bold_mark_outside_its_table_is_ignored():
    table = Element(kind="table", page=1, text="Table 1\na | b", rows=[["a", "b"]], bold=[(0, 1), (9, 9)])
    markdown = write_markdown(PDF, Document(title="T", pages=2, elements=[table]), Path("out"))
    assert "| a | **b** |" in markdown.read_text()


@pytest.mark.slow
def test_a_mutated_pdf_is_usable_or_refused():
    assert sum(map(try_pdf, range(20))) > 5


@pytest.mark.slow
@pytest.mark.parametrize("format", ["paperscope", "docling", "mineru"])
def test_a_mutated_parse_is_usable_or_refused(format):
    original = original_in(format)
    assert {try_document(original, seed) for seed in range(20)} == {True, False}

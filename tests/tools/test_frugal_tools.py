import asyncio
import io
import re

import pymupdf
import pytest
from PIL import Image

from paperscope import Corpus, Element, Hit, Paper, PaperScopeError, Toolbox
from paperscope.parse.document import Document
from paperscope.parse.library import Library
from paperscope.tools.calculator import FUNCTIONS
from paperscope.tools.corpus_state import CorpusState
from paperscope.tools.excerpts import excerpt, opening, relevance_to
from paperscope.tools.retriever import Retriever

WARNING = "(Warning: this table may have been misread, since its rows are ragged.)"
TASKS = ["PIQA", "BoolQ", "RTE", *(f"Task{letter}" for letter in "ABCDEFGHIJKLMNOP")]
FILLER = "Many have studied this matter at length, and more will. "


def wide_table(label, doubt=None):
    """42 rows of 20 columns, in two groups, under two rows of headings."""
    lines = [f"{label}: Accuracy of every method. {FILLER * 3}All are in percent.", *([WARNING] if doubt else [])]
    lines += [" | ".join(["Method", *["Zero-shot"] * 19]), " | ".join(["Method", *TASKS])]
    for group, size in enumerate(("Small", "Large")):
        lines.append(" | ".join([f"{size} models", *[""] * 19]))
        for row, name in enumerate([*(f"Net{letter}" for letter in "abcdefghijklmnopqrst"), "Sieve"]):
            cells = [f"{group + 1}{row:02}.{column:02}" for column in range(19)]
            lines.append(" | ".join([name, *(f"**{cell}**" if name == "Sieve" else cell for cell in cells)]))
    return Element(kind="table", page=2, label=label, text="\n".join(lines), section="2 Results", doubt=doubt)


ABSTRACT = "We evict old entries from a cache, by the age of the attention that each of them last received."
SETUP = FILLER * 8 + r"We train with $\beta=0.15$ on the RTE split, for $T_{\text{AM}}$ rounds. " + FILLER * 8
ELEMENTS = [
    Element(kind="formula", page=1, text="x^2+y^2"),
    Element(kind="text", page=1, text=ABSTRACT, section="Abstract"),
    Element(kind="text", page=1, text=SETUP, section="1 Setup"),
    wide_table("Table 1"),
    wide_table("Table 2", doubt="its rows are ragged"),
    Element(
        kind="figure", page=1, label="Figure 1", text="Figure 1: Loss.\n0 250 500 750 Steps", bbox=(0, 0, 100, 100)
    ),
    Element(kind="text", page=3, text="As reported, it takes 10.155 s and 62.5 s.", section="3 End"),
    Element(kind="reference", page=3, text="[1] An earlier paper.", section="References"),
    Element(kind="text", page=3, text="An appendix.", section="A More"),
]


class LikePapers(Library):
    """Papers that all say the same. Only `a` has a PDF, with a black square at the top right of its figure."""

    def __init__(self, folder, ids):
        papers = {id: Paper(id=id, title=f"Paper {id} on 1.58-bit caches") for id in ids}
        super().__init__(papers, {"a": folder / "a.pdf"})
        self.missing.clear()
        with pymupdf.open() as pdf:
            pdf.new_page(width=200, height=200).draw_rect((50, 0, 100, 50), fill=(0, 0, 0))
            pdf.save(self.pdfs["a"])

    def document(self, paper):
        if paper == "broken":
            raise PaperScopeError("It cannot be read.")
        return Document(title="", pages=3, elements=ELEMENTS)


class Tools:
    """A toolbox whose search returns these elements of each paper in turn, and so starves all but the first."""

    def __init__(self, folder, found=(), ids=("a", "b", "c"), **settings):
        async def retrieve(query, corpus, *, k, kinds, papers):
            return [Hit(**dict(e), paper=id, title=f"Paper {id}", score=1) for id in papers or ids for e in found][:k]

        corpus = Corpus(CorpusState(library=LikePapers(folder, ids), retriever=Retriever("mine", retrieve)))
        self.toolbox = Toolbox(corpus, **settings)

    def result(self, name, **arguments):
        return asyncio.run(self.toolbox.call(name, arguments))

    def __call__(self, name, **arguments):
        return self.result(name, **arguments).text


@pytest.fixture
def tools(tmp_path):
    return lambda *found, **settings: Tools(tmp_path, [ELEMENTS[at] for at in found], **settings)


def test_search_gives_the_matching_rows_of_a_large_table_under_all_their_headings(tools):
    text = tools(3)("search", query="Sieve, large", papers="a")
    assert text.startswith("[a, p. 2] Paper a on 1.58-bit caches | Table 1 | § 2 Results\nTable 1: Accuracy")
    assert " | ".join(["Method", *TASKS]) in text and "Method | Zero-shot" in text
    assert "Large models\n" in text and "Sieve | **220.00** | **220.01**" in text
    assert re.search(r"\(\d+ rows left out\)", text) and "read_table" in text and len(text) < 1500


def test_search_gives_the_column_that_a_query_names(tools):
    text = tools(3)("search", query="Sieve on BoolQ", papers="a")
    assert "Method | BoolQ\n" in text and "Sieve | **120.01**\n" in text and "18 columns left out" in text


@pytest.mark.parametrize("budget", [500, 700, 1200, 8000])
def test_no_cell_of_an_unsound_table_comes_without_its_warning(tools, budget):
    call = tools(4, budget=budget)
    for text in (call("search", query="Sieve BoolQ", papers="a"), call("find_text", text="220.01", papers="a")):
        for block in text.split("\n\n"):
            assert WARNING in block or not ("Table 2" in block and re.search(r"\d{3}\.\d\d", block))
        assert len(text) <= budget


def test_an_unsound_table_keeps_every_column_and_is_viewed_only_where_there_is_a_pdf(tools):
    with_pdf, without = (tools()("read_table", paper=id, label="2", rows="sieve", columns="RTE") for id in "ab")
    assert WARNING in with_pdf and "**220.18**" in with_pdf and "call view" in with_pdf
    assert WARNING in without and "view" not in without
    assert "Use read or read_table" in tools()("view", paper="b", page=1)


def test_read_table_filters_and_says_what_it_left_out(tools):
    text = tools()("read_table", paper="a", label="1", rows=["large sieve", "Netb"], columns="rte, PIQA")
    assert text.split("\n")[2:] == [
        "Method | Zero-shot | Zero-shot",
        "Method | PIQA | RTE",
        "Small models",
        "…",
        "Netb | 101.00 | 101.02",
        "…",
        "Large models",
        "…",
        "Netb | 201.00 | 201.02",
        "…",
        "Sieve | **220.00** | **220.02**",
        "(39 rows and 17 columns left out)",
        "For the whole table, give no rows or columns.",
    ]
    unknown = tools()("read_table", paper="a", label="1", rows="Fold", columns="RTE")
    assert "No row matches 'Fold'" in unknown and "Nett | 219.02" in unknown


def test_a_row_comes_with_the_headings_of_its_own_part_and_the_label_of_its_group(tools, monkeypatch):
    lines = ["Table 1: Two.", "Model | Bits | C4 | Wiki", "Sieve | 4 | 1.1 | 1.2", "Model | Bits | ARC | RTE"]
    lines += ["Fold | 4 | 2.1 | 2.2", " | 8 | 3.1 | 3.2", "Drift | 4 | 4.1 | 4.2"]
    table = Element(kind="table", page=1, label="Table 1", text="\n".join(lines))
    monkeypatch.setattr(LikePapers, "document", lambda *_: Document(title="", pages=1, elements=[table]))
    text = tools()("read_table", paper="a", label="1", rows="3.2")
    assert "\n".join(lines[3:6]) in text and "Sieve" not in text and "Drift" not in text
    assert "No row matches '2'" in tools()("read_table", paper="a", label="1", rows="2")


def test_a_passage_is_cut_to_the_sentences_that_match_and_keeps_its_settings():
    text = FILLER * 5 + "Rounds alternate. " + FILLER * 5 + "$T$ is set to 80. " + FILLER * 5
    short = excerpt(text, relevance_to("alternating rounds"), 100)
    assert short.startswith("… Rounds alternate.") and short.endswith("$T$ is set to 80. …") and len(short) < 150


def test_a_cut_parts_no_number_and_no_formula():
    assert opening("It is 123.456 in all", 10) == "It is…"
    assert opening("Let $a + b = 12$ hold", 12) == "Let…"
    assert opening("精度は123.456です", 7) == "精度は…"


@pytest.mark.parametrize(("k", "papers"), [(4, "aabc"), (3, "abc"), (1, "abc")])
def test_every_named_paper_gets_a_hit_whatever_the_retriever(tools, k, papers):
    text = tools(1, 2, 6, 0)("search", query="cache", papers=["a", "b", "c"], k=k)
    assert "".join(re.findall(r"^\[(\w), p", text, re.MULTILINE)) == papers
    assert text.count("Paper a") == 1


def test_hits_that_do_not_fit_are_counted(tools):
    text = tools(1, 2, 6, 0, budget=600)("search", query="cache", k=12)
    shown = re.findall(r"^\[(\w), p", text, re.MULTILINE)
    assert f"{12 - len(shown)} more results" in text and set(shown) == set("abc") and len(text) <= 600


def test_find_papers_describes_a_paper_by_its_abstract(tools):
    text = tools(0, ids=("a", "broken"))("find_papers", query="cache")
    bare = text.replace(" on 1.58-bit caches", "")
    assert bare.startswith(f"[a, p. 1] Paper a\n{ABSTRACT}\n\n[broken, p. 1] Paper broken\nx^2+y^2")


def test_read_leaves_out_ticks_references_and_most_of_a_long_table_and_can_give_them(tools):
    call = tools(budget=30_000)
    short, full = call("read", paper="a"), call("read", paper="a", full=True)
    assert all(part in full and part not in short for part in ("250 500", "An earlier paper", "**220.18**"))
    assert all(
        part in short for part in ("Figure 1: Loss. …", "… (references)", "rows left out)", WARNING, "full=true")
    )
    assert "An earlier paper" in call("read", paper="a", section="References")
    assert "250 500" in call("read_table", paper="a", label="Figure 1")
    assert "left out" not in call("read", paper="a", section="1")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("β = 0.15", "0.15$ on the RTE"),
        ("BETA=0.15", "0.15$ on the RTE"),
        ("T_AM rounds", "$ rounds."),
        ("in percent", "All are in percent."),
        ("62.5 s", "62.5 s"),
        ("sieve | 220.00", "Sieve | **220.00**"),
        ("earlier paper", "An earlier paper"),
        ("0.1", None),
        ("2.5", None),
        ("ported", None),
        ("report", None),
        ("RTE-split", "RTE split"),
        ("zero shot", "Zero-shot"),
        ("zeroshot", "Zero-shot"),
        ("round", "$ rounds."),
        ("220 00", None),
        ("(.*", None),
    ],
)
def test_find_text_finds_what_a_reader_sees_and_no_part_of_a_longer_number(tools, text, found):
    result = tools()("find_text", text=text, papers="a")
    assert (found or "No place has that text") in result and FILLER * 5 not in result


@pytest.mark.parametrize("budget", [500, 8000])
def test_find_text_and_list_papers_can_be_read_to_the_end(tools, budget):
    ids = [f"paper{number}" for number in range(30)]
    call = tools(ids=["a", *ids, "broken"], budget=budget)
    assert "1 paper could not be read" in call("find_text", text="appendix")
    for name, arguments in (("find_text", {"text": "appendix"}), ("list_papers", {"title": "Caches"})):
        listed, offset = [], 0
        while offset is not None:
            text = call(name, **arguments, offset=offset)
            assert len(text) <= budget
            listed += re.findall(r"^\[(paper\d+)", text, re.MULTILINE)
            offset = int(more[1]) if (more := re.search(r"offset=(\d+)", text)) else None
        assert listed == ids
    assert call("list_papers", title="paper17") == "1 of 32 papers:\n[paper17] Paper paper17 on 1.58-bit caches"


@pytest.mark.parametrize(
    ("where", "is_black"),
    [
        ({"page": 1, "region": [30, 5, 45, 20]}, True),
        ({"page": 1, "region": "0.3, 0.05, 0.45, 0.2"}, True),
        ({"page": 1, "region": [60, 10, 90, 40]}, False),
        ({"label": "Figure 1", "region": [60, 10, 90, 40]}, True),
    ],
)
def test_view_zooms_in_on_a_region(tools, where, is_black):
    image = Image.open(io.BytesIO(*tools().result("view", paper="a", **where).images.values())).convert("L")
    assert image.getextrema() == ((0, 0) if is_black else (255, 255)) and image.width > 300


@pytest.mark.parametrize("region", [[50, 0, 40, 100], [0, 0, 300, 400], [0, 50], [-5, 0, 50, 50], "nan 1 2 3"])
def test_a_bad_region_gets_an_example(tools, region):
    assert "[0, 0, 100, 50]" in tools()("view", paper="a", page=1, region=region)


def test_view_gives_the_caption_without_the_ticks(tools):
    text = tools()("view", paper="a", label="Figure 1")
    assert "Figure 1: Loss." in text and "250" not in text and "read_table" in text


def test_the_calculator_names_its_functions_and_takes_several_expressions(tools):
    call = tools()
    (told,) = [schema["function"] for schema in call.toolbox.schemas if schema["function"]["name"] == "calculate"]
    assert set(FUNCTIONS) <= set(re.findall(r"\w+", told["description"]))
    assert call("calculate", expression="degrees(atan(1)); mean([1, 2, 6]);") == "45; 3"
    assert "Expression 2: That cannot be worked out (there is no function gamma)" in call(
        "calculate", expression="1; gamma(2)"
    )


@pytest.mark.parametrize(
    ("claim", "is_confirmed"),
    [
        ("Paper a on 1.58-bit caches takes 62.5 s, by Section 4.2 and Table 9 [a, p. 3]", True),
        ("It takes 62.5 s against 10.155 s, or 6.15 times as long, and 52.3 s more [a, p. 3]", True),
        ("It takes 62.5 s against 10.155 s, or 6.51 times as long [a, p. 3]", False),
        ("It takes 65.2 s [a, p. 3]", False),
        ("Their geometric mean is 25.19 s [a, p. 3]", True),
        ("Twice the time is 130.4 s [a, p. 3]", False),
        ("The loss in Figure 1 ends near 0.37 [a, p. 1]", True),
        ("The loss ends at 0.37 [a, p. 1]", False),
        ("The loss in Figure 1 ends near 0.37 [a, p. 3]", False),
        ("The loss in Figure 1 ends near 0.37 [b, p. 1]", False),
    ],
)
def test_a_finding_may_hold_values_that_were_calculated_or_read_off_a_plot(tools, claim, is_confirmed):
    call = tools()
    call("read", paper="a", pages="3")
    call("read", paper="b", pages="1")
    call("calculate", expression="sqrt(62.5 * 10.155); 2 * 65.2")
    call("view", paper="a", label="Figure 1")
    assert call.toolbox.confirms(claim) == is_confirmed


@pytest.mark.parametrize(
    ("arguments", "count"), [({"kind": "figure"}, 1), ({"kind": "figure", "images": 0}, 0), ({}, 0), ({"images": 3}, 1)]
)
def test_a_search_for_a_figure_brings_its_image_where_there_is_a_pdf(tools, arguments, count):
    call = tools(5)
    result = call.result("search", query="loss", **arguments)
    assert list(result.images) == ["[a, p. 1] Paper a on 1.58-bit caches | Figure 1"] * count and "[b, p" in result.text
    assert call.toolbox.confirms("The loss in Figure 1 ends near 0.37 [a, p. 1]") == bool(count)


def test_a_model_that_takes_no_images_is_offered_none(tools):
    call = tools(5, images=False)
    assert not call.result("search", query="loss", kind="figure").images
    assert "images" not in call.toolbox.schemas[0]["function"]["parameters"]["properties"]

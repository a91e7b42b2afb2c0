"""What Docling and MinerU do to captions, panels, numbers and paragraphs, and how it is undone."""

import json

import pymupdf
import pytest

from paperscope.parse.importers.mineru_text import plain_text
from paperscope.parse.importers.reader import read_document


def table(value, top, *captions):
    body = f"<table><tr><td>Weir</td><td>Load</td></tr><tr><td>Alder</td><td>{value}</td></tr></table>"
    return {"type": "table", "table_body": body, "table_caption": captions, "bbox": [100, top, 480, top + 150]}


def image(left, *captions):
    return {"type": "image", "image_caption": captions, "bbox": [left, 100, left + 200, 300]}


def text(words, top=600):
    return {"type": "text", "text": words, "bbox": [100, top, 900, top + 40]}


@pytest.fixture
def imported(tmp_path):
    def read(*pages, printed=()):
        """Each page is a list of MinerU's items. `printed` is the PDF's text, at the top of each page."""
        pdf = pymupdf.open()
        for words in printed or [""] * len(pages):
            pdf.new_page(width=1000, height=1000).insert_text((110, 120), words)
        pdf.save(tmp_path / "paper.pdf")
        items = [{**item, "page_idx": at} for at, page in enumerate(pages) for item in page]
        (tmp_path / "paper.json").write_text(json.dumps(items), encoding="utf-8")
        return read_document(tmp_path / "paper.json", tmp_path / "paper.pdf").elements

    return read


def loads(elements):
    return {element.label: element.rows[1][1] for element in elements if element.rows}


@pytest.mark.parametrize(
    "items",
    [
        [table(3, 100), table(4, 300, "Table 3: Dry.", "Table 4: Wet.")],
        [table(3, 100, "Table 4: Wet.", "Table 3: Dry."), table(4, 300)],
        [table(3, 100), table(4, 300, "Table 3: Dry."), text("Table 4: Wet.", 460)],
        [table(3, 100), text("Table 3: Dry.", 255), table(4, 300), text("Table 4: Wet.", 460)],
    ],
    ids=["both on the lower", "both on the upper", "shifted by one", "both left as text"],
)
def test_each_of_two_stacked_tables_gets_its_own_caption(imported, items):
    elements = imported(items)
    assert loads(elements) == {"Table 3": "3", "Table 4": "4"}
    assert [element.text.splitlines()[0] for element in elements] == ["Table 3: Dry.", "Table 4: Wet."]


def test_a_table_that_is_left_with_two_captions_has_a_doubt(imported):
    (element,) = imported([table(4, 300, "Table 3: Dry.", "Table 4: Wet.")])
    assert element.doubt == "its parser gave it several captions"


def test_a_sentence_that_begins_with_a_label_is_no_caption(imported):
    elements = imported([table(3, 100), text("Table 3 shows the loads.", 255), table(4, 300, "Table 4 has more.")])
    assert [element.label for element in elements] == [None, None, None]


def test_two_tables_that_mineru_joined_across_pages_both_have_a_doubt(imported):
    emptied = table(4, 100) | {"table_body": ""}
    elements = imported([table(3, 700, "Table 3: Dry.")], [emptied, text("Table 4: Wet.", 255)])
    assert [(element.label, bool(element.doubt)) for element in elements] == [("Table 3", True), ("Table 4", True)]


def test_a_table_that_only_runs_on_has_no_doubt(imported):
    (element,) = imported([table(3, 700, "Table 3: Dry.")], [table(3, 100) | {"table_body": ""}])
    assert (element.label, element.doubt) == ("Table 3", None)


def test_a_listing_is_what_its_caption_calls_it(imported):
    listing = {"type": "code", "code_body": "Name the weir.", "bbox": [100, 100, 480, 250]}
    (element,) = imported([listing, text("Figure 2: The prompt.", 255)])
    assert (element.kind, element.text) == ("figure", "Figure 2: The prompt.\nName the weir.")


def test_the_panels_of_a_figure_are_one_element(imported):
    (figure,) = imported([image(100, "(a) Dry"), image(320, "(b) Wet", "Figure 1: Loads.")])
    assert (figure.text, figure.bbox) == ("Figure 1: Loads. (a) Dry (b) Wet", (100, 100, 520, 300))


def test_a_paragraph_that_mineru_joined_is_split_where_the_pdf_turns_the_page(imported):
    first, second = "Storms move most of the silt that an upland ", "stream carries in a year, and they do it quickly."
    elements = imported([text(first + second)], [text("", 100)], printed=[first, second])
    assert [(element.page, element.text) for element in elements] == [(1, first.strip()), (2, second)]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (r"up to $8 9 . 8 \pm 1 . 1$ in all", "up to 89.8 ± 1.1 in all"),
        (r"$n = 1 2 , 0 0 0$", "$n = 12,000$"),
        (r"$\mathrm { l o s s }$", r"$\mathrm{loss}$"),
        (r"10<sup>3</sup> runs of max\_steps", "10^3 runs of max_steps"),
        ("rows 1 2 and 3", "rows 1 2 and 3"),
    ],
)
def test_minerus_markup_and_the_gaps_in_its_numbers_go(written, read):
    assert plain_text(written) == read

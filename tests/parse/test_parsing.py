import io

import pymupdf
import pytest
from helpers import SHARED, needs_shared
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sheets import PROSE, Sheet, all_text, labelled

from paperscope import Element
from paperscope.demo import SAMPLE
from paperscope.parse.document import Document
from paperscope.parse.export import write_markdown
from paperscope.parse.layout.reader import parse_pdf
from paperscope.parse.pdf import render

SERIF = pymupdf.Font("tiro")


@pytest.fixture
def sheet(tmp_path):
    return Sheet(tmp_path / "paper.pdf")


def test_two_columns_are_read_title_left_right_without_headers_or_page_numbers(sheet):
    for page in (1, 2):
        sheet.centre(306, 40, "Proceedings of Nothing", 9)
        sheet.prose(130, f"Right{page} {PROSE}", 316, 540)
        sheet.prose(130, f"Left{page} {PROSE}", 72, 296)
        sheet.centre(306, 760, str(page))
        if page == 1:
            sheet.centre(306, 100, "A Wide Title That Lies Over Both Columns", 17, "tibo")
            sheet.new_page()
    document = sheet.parse()
    assert document.title == "A Wide Title That Lies Over Both Columns"
    assert [element.text.split()[0] for element in document.elements] == ["A", "Left1", "Right1", "Left2", "Right2"]


def test_ligatures_and_exponents_read_as_typed(sheet):
    writer = pymupdf.TextWriter(sheet.page.rect)
    writer.append((90, 100), "an eﬃcient ﬁne-tuning of 10² steps", font=SERIF, fontsize=10)
    writer.append((90, 130), "and of 10", font=SERIF, fontsize=10)
    writer.append((writer.last_point.x, 126.5), "3", font=SERIF, fontsize=7)
    writer.write_text(sheet.page)
    assert all_text(sheet.parse()) == "an efficient fine-tuning of 10^2 steps and of $10^3$"


def test_a_ligature_of_ti_that_is_given_as_another_character_is_restored(sheet):
    sheet.put(90, 100, "The cap!on of each sec!on gives informa!on on posi!ve !mes. Read on!")
    assert all_text(sheet.parse()) == "The caption of each section gives information on positive times. Read on!"


def test_names_in_code_are_not_taken_for_ligatures(sheet):
    sheet.put(90, 100, "Call dataCon and then theCall.")
    assert all_text(sheet.parse()) == "Call dataCon and then theCall."


def test_only_a_hyphen_that_breaks_a_word_goes(sheet):
    for at, line in enumerate(["We tune the opti-", "mizer of GPT-", "4 and its self-", "attention layers."]):
        sheet.put(90, 100 + 12 * at, line)
    assert all_text(sheet.parse()) == "We tune the optimizer of GPT-4 and its self-attention layers."


def test_line_numbers_and_stamps_are_dropped_but_step_numbers_stay(sheet):
    sheet.prose(100)
    for at in range(20):
        sheet.put(60, 110 + 12 * at, f"{at + 701}", 7)
    sheet.put(30, 500, "arXiv:2401.00001v1 [cs.LG] 1 Jan 2024", 20, rotate=90)
    for y in (200, 215, 295):
        sheet.rule(y, 90, 522)
    sheet.put(90, 211, "Algorithm 1 Counting", font="tibo")
    for at in range(6):
        sheet.put(95, 227 + 12 * at, f"{at + 1}: count on")
    document = sheet.parse()
    assert "70" not in all_text(document) and "arXiv" not in all_text(document)
    assert labelled(document)["Algorithm 1"].text.split("\n")[1:] == [f"{n}: count on" for n in range(1, 7)]
    assert labelled(document)["Algorithm 1"].bbox == pytest.approx((90, 200, 522, 295), abs=2)  # with its title


def test_a_table_with_two_header_rows_and_an_empty_cell_stays_aligned(sheet):
    sheet.prose(80)
    sheet.centre(306, 190, "Table 1: Scores.")
    for y in (198, 228, 262):
        sheet.rule(y)
    sheet.centre(290, 210, "Dev")
    sheet.centre(400, 210, "Test")
    rows = [
        ["Model", "EM", "F1", "EM", "F1"],
        ["Our model", "81.2 ± 0.3", "", "79.0", "85.5"],
        ["Base", "70.1", "75.0", "", "74.2"],
    ]
    for y, row in zip((223, 241, 255), rows, strict=True):
        for x, cell in zip((185, 265, 320, 375, 425), row, strict=True):
            sheet.centre(x, y, cell)
    sheet.prose(280)
    table = labelled(sheet.parse())["Table 1"]
    assert table.rows == [["", "Dev", "Dev", "Test", "Test"], *rows]
    assert table.text.startswith("Table 1: Scores.\n") and "Base | 70.1 | 75.0 |  | 74.2" in table.text
    assert table.bbox == pytest.approx((150, 198, 460, 262), abs=2)


def test_a_label_beside_a_group_of_rows_is_given_to_each(sheet):
    sheet.prose(80)
    sheet.centre(306, 190, "Table 1: Scores.")
    for y in (198, 214, 272):
        sheet.rule(y)
    for x, y, text in [
        (160, 209, "Size"),
        (260, 209, "Method"),
        (400, 209, "Score"),
        (160, 232, "7B"),
        (160, 258, "13B"),
    ]:
        sheet.put(x, y, text)
    for at, method in enumerate(["Old", "New"] * 2):
        sheet.put(260, 225.5 + 13 * at, method)
        sheet.put(400, 225.5 + 13 * at, f"{at}.5")
    assert labelled(sheet.parse())["Table 1"].rows[1:] == [
        ["7B", "Old", "0.5"],
        ["7B", "New", "1.5"],
        ["13B", "Old", "2.5"],
        ["13B", "New", "3.5"],
    ]


SITES = [["Site", "Depth", "Flow"], ["Alder", "1.4", "22.5"], ["Birch", "2.9", "17.0"]]


def test_a_table_printed_twice_to_look_bold_is_read_once_and_is_bold(sheet):
    sheet.prose(80)
    sheet.centre(306, 190, "Table 1: Sites.")
    for y in (198, 214, 246):
        sheet.rule(y)
    for y, row in zip((209, 226, 240), SITES, strict=True):
        for x, cell in zip((160, 280, 400), row, strict=True):
            for shift in (0, 0.3) if cell in (*SITES[0], "22.5") else (0,):
                sheet.put(x + shift, y, cell)
    table = labelled(sheet.parse())["Table 1"]
    assert (table.rows, table.bold) == (SITES, [(0, 0), (0, 1), (0, 2), (1, 2)])


def test_dingbat_ticks_and_crosses_are_named_in_their_cells(sheet):
    sheet.prose(80)
    sheet.centre(306, 190, "Table 1: Parts.")
    for y in (198, 214, 246):
        sheet.rule(y)
    for y, row in zip((209, 226, 240), (["Model", "Gate", "Bias"], "A37", "B73"), strict=True):
        for x, cell in zip((160, 280, 400), row, strict=True):
            sheet.put(x, y, cell, font="zadb" if cell.isdigit() else "tiro")
    assert labelled(sheet.parse())["Table 1"].rows[1:] == [["A", "✓", "✗"], ["B", "✗", "✓"]]


def test_a_ruled_table_that_is_drawn_line_by_line_keeps_its_cells_whole(sheet):
    sheet.prose(80)
    for y in (198, 214, 244, 274, 290):
        sheet.rule(y)
    for x in (150, 290, 460):
        sheet.page.draw_line((x, 198), (x, 290), width=0.5)
    printed = [
        (209, "Type", "Description"),
        (226, "Visual analogue", "A line of fixed length with words"),
        (238, "scale", "at its two ends."),
        (256, "Rating scale", "A set of numbered"),
        (268, "", "categories to choose from."),
        (286, "Checklist", "Yes or no."),
    ]
    for y, left, right in printed:
        sheet.put(155, y, left)
        sheet.put(295, y, right)
    (table,) = [element for element in sheet.parse().elements if element.kind == "table"]
    assert table.rows == [
        ["Type", "Description"],
        ["Visual analogue scale", "A line of fixed length with words at its two ends."],
        ["Rating scale", "A set of numbered categories to choose from."],
        ["Checklist", "Yes or no."],
    ]


def test_a_typewritten_table_loses_its_leaders_and_typed_rules(sheet):
    sheet.prose(80)
    sheet.centre(306, 190, "Table 1: Sizes.")
    lines = ["Share          Low    High", "-" * 26, "0.99 ......    800   1,040", "0.95 ......    160     208"]
    for at, line in enumerate(lines):
        sheet.put(220, 210 + 12 * at, line, font="cour")
    rows = labelled(sheet.parse())["Table 1"].rows
    assert rows == [["Share", "Low", "High"], ["0.99", "800", "1,040"], ["0.95", "160", "208"]]


@pytest.mark.parametrize("turned", [0, 90])
def test_four_drawn_panels_are_one_figure_that_renders_as_pixels(sheet, turned):
    sheet.prose(80)
    for at, name in enumerate(["alpha", "beta", "gamma", "delta"]):
        sheet.plot(160 + 160 * (at % 2), 180 + 95 * (at // 2), name)
    sheet.centre(306, 375, "Figure D.1: Four panels.")
    sheet.prose(400, f"{PROSE}\nFigure 2. This sentence only mentions a figure.")
    sheet.page.set_rotation(turned)
    (figure,) = labelled(sheet.parse()).values()
    assert (figure.label, figure.text) == ("Figure D.1", "Figure D.1: Four panels.\nalpha beta gamma delta")
    assert figure.bbox == pytest.approx((792 - 356, 160, 792 - 180, 450) if turned else (160, 180, 450, 356), abs=3)
    crop = Image.open(io.BytesIO(render(sheet.path, 1, figure.bbox)))
    assert (255, 0, 0) in {colour for _, colour in crop.getcolors(10**6)}


def test_figures_side_by_side_part_where_their_captions_do(sheet):
    sheet.prose(80)
    for x, name in ((165, "1: Left"), (305, "2: Right")):
        sheet.plot(x, 180, name[3:].lower())
        sheet.centre(x + 65, 280, f"Figure {name}.")
    assert [element.text for element in labelled(sheet.parse()).values()] == [
        "Figure 1: Left.\nleft",
        "Figure 2: Right.\nright",
    ]


def test_sections_formulas_and_references_are_told_apart(sheet):
    sheet.put(90, 80, "1 Method", 12, "tibo")
    sheet.prose(90)
    sheet.centre(306, 190, "y = 2 x + 1")
    sheet.put(522 - pymupdf.get_text_length("(3)", "tiro", 10), 190, "(3)")
    sheet.centre(306, 50, "Title", 17)
    sheet.put(90, 230, "References", 12, "tibo")
    sheet.prose(240, "A list of other papers. 2020.")
    sheet.put(90, 290, "A.1 Proofs", 10, "tibo")
    sheet.prose(300)
    assert [(e.kind, e.label, e.section) for e in sheet.parse().elements[2:]] == [
        ("text", None, "1 Method"),
        ("formula", "Equation 3", "1 Method"),
        *[("reference", None, "References")] * 2,
        *[("text", None, "A.1 Proofs")] * 2,
    ]


WORDS = st.sampled_from(
    ["Table 1:", "Figure 2.", "Algorithm 3", "1.5", "x = y", "(4)", "2 Method", "word", "-", PROSE[:70]]
)
PLACES = st.tuples(st.integers(-10, 60).map(lambda x: 10 * x), st.integers(10, 30).map(lambda y: 6 * y))


@pytest.mark.slow
@settings(max_examples=150)
@given(
    st.lists(st.tuples(PLACES, WORDS, st.sampled_from([0.01, 6, 10, 14]), st.sampled_from([0, 0, 0, 90])), max_size=30),
    st.lists(PLACES, max_size=6),
)
def test_any_arrangement_of_text_and_rules_parses(tmp_path, texts, rules):
    sheet = Sheet(tmp_path / "odd.pdf")
    sheet.put(90, 400, "Some text.")
    for (x, y), text, size, rotate in texts:
        sheet.put(x, y, text, size, rotate=rotate)
    for x, y in rules:
        sheet.rule(y, x // 200 * 200, 500)
    for element in sheet.parse().elements:
        assert element.text and len({len(row) for row in element.rows or [[]]}) == 1


@pytest.mark.slow
def test_parse_writes_markdown_with_images_and_pages_with_boxes(cli, tmp_path):
    cli("parse", SAMPLE / "pdfs" / "sieve.pdf", "--markdown", "out", "--boxes", "out")
    markdown = (tmp_path / "out" / "sieve.md").read_text(encoding="utf-8")
    assert markdown.startswith("# Sieve") and "\n## 1 Method\n" in markdown and "| Sieve | 71.4 | 800 |" in markdown
    images = sorted((tmp_path / "out" / "sieve").iterdir())
    assert len(images) == 3 and all(f"](sieve/{image.name})" in markdown for image in images)
    assert sorted(page.name for page in (tmp_path / "out" / "sieve-pages").iterdir()) == ["001.png", "002.png"]


def test_markdown_keeps_mathematics_and_emphasis_and_nothing_active(sheet, tmp_path):
    sheet.prose(80)
    sheet.parse()
    rows = [["Loss", "<b>"], ["$|x|<1$", "0.5"]]
    text = "Table 1: Of $5 and $x_i$.\n(Warning: so.)\nLoss | <b>\n$|x|<1$ | **0.5**\nA *note*."
    elements = [
        Element(kind="table", page=1, text=text, rows=rows, bold=[(1, 1)], underlined=[(1, 1)], doubt="so"),
        Element(kind="formula", page=1, text=r"a=1 \\ b=2"),
    ]
    written = write_markdown(sheet.path, Document(title="T", pages=1, elements=elements), tmp_path)
    assert [part for part in written.read_text().strip().split("\n\n") if not part.startswith("![")] == [
        r"Table 1: Of \$5 and $x_i$.",
        "(Warning: so.)",
        "| Loss | \\<b\\> |\n|---|---|\n| $\\vert x\\vert \\lt 1$ | **<u>0.5</u>** |",
        r"A \*note\*.",
        r"$$\begin{gathered}a=1 \\ b=2\end{gathered}$$",
    ]


@pytest.mark.slow
@needs_shared
def test_each_page_of_a_real_continued_table_has_its_label_and_rows():
    tables = [
        e for e in parse_pdf(SHARED / "papers" / "pdfs" / "arxiv-2205.11916.pdf").elements if e.label == "Table 12"
    ]
    assert [(table.page, table.rows[0]) for table in tables] == [
        (page, ["Dataset", "Question", "Answer"]) for page in range(19, 24)
    ]


@pytest.mark.slow
@needs_shared
def test_rules_that_mupdf_pads_into_boxes_still_mark_out_headings():
    elements = parse_pdf(SHARED / "icdar" / "pdfs" / "us-024.pdf").elements
    (table,) = [e for e in elements if e.page == 2 and e.kind == "table"]
    assert (table.label, table.rows[0][1:]) == ("Table 1", ["2007"] * 5 + ["2009"] * 5)


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(
    ("paper", "page", "labels"),
    [
        ("arxiv-2305.10601", 4, ["Algorithm 1", "Algorithm 2"]),
        ("arxiv-2305.10601", 13, ["Table 4", "Table 5", "Table 6"]),
        ("hassle-free", 9, ["Figure 1", "Table 2"]),
        ("blendfilter", 6, ["Table 1", "Table 2", "Table 3"]),
    ],
)
def test_crowded_floats_of_real_papers_are_found_apart(paper, page, labels):
    elements = parse_pdf(SHARED / "papers" / "pdfs" / f"{paper}.pdf").elements
    floats = [e for e in elements if e.page == page and e.kind in ("figure", "table", "algorithm")]
    assert sorted(element.label for element in floats) == labels
    boxes = [pymupdf.Rect(element.bbox) for element in floats]
    assert all(box.height > 30 and sum((box & other).get_area() > 200 for other in boxes) == 1 for box in boxes)


@needs_shared
def test_ligatures_that_a_pdf_leaves_unmapped_are_recovered():
    assert "an efficient fine-tuning approach" in all_text(parse_pdf(SHARED / "papers" / "pdfs" / "6PmJoRfdaK.pdf"))


def test_a_fraction_keeps_its_bar(sheet):
    sheet.prose(90)
    for x, y, text in [(270, 190, "y ="), (292, 183, "a + b"), (300, 197, "2"), (510.3, 190, "(1)")]:
        sheet.put(x, y, text)
    sheet.rule(187, 291, 314)
    assert labelled(sheet.parse())["Equation 1"].text == r"y=\frac{a+b}{2}"


def test_the_word_reference_in_a_figure_does_not_open_the_bibliography(sheet):
    sheet.centre(306, 50, "Title", 17)
    sheet.put(200, 70, "A line of five words in large type", 14, "helv")
    sheet.put(200, 90, "Reference", 7, "helv")
    sheet.put(90, 120, "1 Method", 12, "tibo")
    sheet.prose(130)
    assert sheet.parse().elements[-1].section == "1 Method"


def test_a_bold_line_ends_the_bibliography(sheet):
    sheet.centre(306, 50, "Title", 17)
    sheet.prose(90)
    sheet.put(90, 230, "References", 12, "tibo")
    sheet.prose(240, "A list of other papers. 2020.")
    sheet.put(90, 290, "Methods", 10, "tibo")
    sheet.prose(300, f"Reagents. {PROSE}")
    kinds = {word: e.kind for e in sheet.parse().elements for word in ("2020.", "Reagents.") if word in e.text}
    assert kinds == {"2020.": "reference", "Reagents.": "text"}


def test_a_diagonal_watermark_is_not_text(sheet):
    sheet.prose(300)
    sheet.put(150, 450, "CONFIDENTIAL", 50, morph=(pymupdf.Point(150, 450), pymupdf.Matrix(45)))
    assert all_text(sheet.parse()) == PROSE.strip()


@pytest.mark.slow
@needs_shared
def test_highlighted_words_stay_whole():
    page = [e.text for e in parse_pdf(SHARED / "papers" / "pdfs" / "arxiv-2201.11903.pdf").elements if e.page == 39]
    assert "Hamsters are prey animals." in " ".join(page)


@pytest.mark.slow
@needs_shared
def test_a_scrambled_font_is_not_read_as_ligatures():
    assert all_text(parse_pdf(SHARED / "papers" / "pdfs" / "arxiv-2210.03629.pdf")).count("ffl") < 20

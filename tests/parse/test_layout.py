"""Titles, columns, headings and page furniture, as publishers set them."""

import pymupdf
import pytest
from sheets import PROSE, Sheet, all_text, labelled

TITLE = "Silt Loads in Upland Streams after Storms"
ENTRIES = [
    f"{number}. Alder J, Birch K. Silt in the streams of upland farms. Water Res. 20{number + 10};{number}:11-19."
    for number in range(1, 7)
]


@pytest.fixture
def sheet(tmp_path):
    return Sheet(tmp_path / "paper.pdf")


def openings(document):
    return [element.text.split()[0] for element in document.elements]


def sections(document):
    return list(dict.fromkeys(element.section for element in document.elements if element.section))


def test_the_title_is_not_the_name_of_the_journal(sheet):
    sheet.put(90, 70, "Water Letters", 26, "hebo")
    sheet.put(90, 130, TITLE, 17, "tibo")
    sheet.prose(200)
    assert sheet.parse().title == TITLE


def test_a_large_title_may_be_justified(sheet):
    for at, word in enumerate(["Silt", "Loads", "after", "Storms"]):
        sheet.put(90 + 62 * at, 130, word, 17, "tibo")
    sheet.prose(200)
    assert sheet.parse().title == "Silt Loads after Storms"


def test_the_kind_of_article_is_no_part_of_the_title(sheet):
    sheet.put(90, 108, "Research Article", 17, "tiit")
    sheet.put(90, 130, TITLE, 17, "tibo")
    sheet.prose(200)
    assert sheet.parse().title == TITLE


def test_a_manuscripts_title_may_be_no_larger_than_its_text(sheet):
    sheet.centre(306, 100, TITLE, font="tibo")
    sheet.prose(200)
    assert sheet.parse().title == TITLE


@pytest.mark.parametrize("caption", ["", "Table 1. Silt loads at the weirs"])
def test_a_page_with_no_title_does_not_take_the_headings_of_a_table_for_one(sheet, caption):
    rows = [["Name of the weir", "Load of silt", "Flow"], ["Alder", "14.2", "22.5"], ["Birch", "29.6", "17.0"]]
    sheet.put(150, 84, caption, font="tibo")
    for y in (90, 105, 136):
        sheet.rule(y)
    for at, row in enumerate(rows):
        for x, cell in zip((155, 280, 400), row, strict=True):
            sheet.put(x, 101 + 15 * at, cell, font="tiro" if at else "tibo")
    sheet.prose(200)
    document = sheet.parse()
    assert (document.title, document.elements[0].rows) == ("", rows)


def test_three_columns_are_read_from_the_left(sheet):
    for name, left in (("Third", 404), ("First", 36), ("Second", 220)):
        sheet.prose(100, f"{name} {PROSE}", left, left + 172)
        sheet.prose(400, f"{name} {PROSE}", left, left + 172)
    assert openings(sheet.parse()) == ["First", "First", "Second", "Second", "Third", "Third"]


def test_a_heading_is_known_by_its_type_though_it_is_neither_bold_nor_numbered(sheet):
    headings = ["Results", "Loads peak after the rain", "Wooded banks hold their silt", "Discussion"]
    sheet.prose(60)
    for at, heading in enumerate(headings):
        sheet.put(90, 180 + 120 * at, heading, font="helv")
        sheet.prose(185 + 120 * at)
    assert sections(sheet.parse()) == headings


def test_a_running_header_of_several_lines_is_dropped(sheet):
    for page in range(3):
        for at, line in enumerate(
            ["Water Letters, volume 12", "doi: 10.0000/water.12", "Made available as a preprint"]
        ):
            sheet.put(90, 30 + 10 * at, line, 8)
        sheet.prose(130, f"Page{page} {PROSE}")
        sheet.new_page()
    assert openings(sheet.parse()) == ["Page0", "Page1", "Page2"]


def test_numbers_on_every_fifth_line_are_dropped(sheet):
    for page in range(2):
        sheet.prose(100)
        sheet.prose(200)
        for at in range(3):
            sheet.put(60, 110 + 60 * at, f"{105 + 20 * page + 5 * at}", 8)
        sheet.new_page()
    assert not any(map(str.isdigit, all_text(sheet.parse())))


@pytest.mark.parametrize(("initial", "rest", "start"), [("S", "torms", "Storms move"), ("A", "paper", "A paper move")])
def test_a_drop_capital_begins_its_word(sheet, initial, rest, start):
    sheet.prose(100)
    sheet.put(90, 224, initial, 30)
    sheet.put(114, 212, f"{rest} move most of the silt that an upland stream carries in a year, and")
    sheet.put(114, 224, "they move it within two hours of the peak of the rain.")
    assert sheet.parse().elements[1].text.startswith(start)


def test_a_bibliography_needs_no_heading_and_what_follows_it_is_text(sheet):
    sheet.prose(100)
    for at, entry in enumerate(ENTRIES):
        sheet.put(90, 220 + 20 * at, entry, 8)
    sheet.prose(400, f"Proof. {PROSE}")
    assert [element.kind for element in sheet.parse().elements] == ["text", *["reference"] * 6, "text"]


CAPTION = "Figure 1. Silt load by the hour, at three weirs."


def only_figure(sheet):
    (figure,) = (element for element in sheet.parse().elements if element.kind == "figure")
    assert figure.text.splitlines()[0] == CAPTION
    return figure


@pytest.mark.parametrize("with_text", [False, True])
def test_a_figure_takes_its_caption_from_the_next_page(sheet, with_text):
    sheet.prose(100)
    sheet.new_page()
    for y in (100, 300):
        sheet.plot(200, y, "Hours")
    if with_text:
        sheet.prose(500)
    sheet.new_page()
    sheet.put(90, 80, CAPTION, 8)
    sheet.prose(95, f"Next {PROSE}")
    figure = only_figure(sheet)
    assert (figure.page, figure.text.splitlines()[1]) == (2, "Hours Hours")
    assert figure.bbox == pytest.approx((200, 100, 330, 380), abs=3)
    assert openings(sheet.parse())[-1] == "Next"


@pytest.mark.parametrize("label", ["Figure 1", "Figure 1."])
def test_a_manuscripts_figure_finds_its_legend_by_its_label(sheet, label):
    sheet.prose(100)
    sheet.put(90, 200, CAPTION)
    for _ in range(2):
        sheet.new_page()
        sheet.prose(100)
    sheet.new_page()
    sheet.plot(200, 100, "Hours")
    sheet.put(200, 205, label)
    assert only_figure(sheet).page == 4


def test_a_caption_far_to_one_side_takes_all_the_panels(sheet):
    sheet.prose(100)
    sheet.new_page()
    sheet.put(60, 100, CAPTION, 7)
    for y in (95, 250):
        sheet.plot(390, y, "Hours")
    sheet.prose(400)
    assert only_figure(sheet).bbox == pytest.approx((390, 95, 520, 330), abs=3)


def test_a_banner_on_every_page_is_no_part_of_a_figure(sheet):
    for page in range(4):
        sheet.page.draw_rect((90, 25, 522, 45), fill=(0, 0, 1))
        if page == 3:
            sheet.plot(200, 55, "Hours")
            sheet.put(200, 155, CAPTION, 8)
        sheet.prose(200)
        sheet.new_page()
    assert only_figure(sheet).bbox == pytest.approx((200, 55, 330, 135), abs=3)


def test_a_sentence_that_ends_in_a_label_at_the_top_of_a_page_is_no_caption(sheet):
    sheet.prose(100, f"Figure 2. {PROSE}")
    for at in range(3):
        sheet.plot(200, 200 + 150 * at, "Hours")
        sheet.put(200, 305 + 150 * at, f"Figure {at + 1}. Silt load.", 8)
    assert [element.kind for element in sheet.parse().elements] == ["text", "figure", "figure", "figure"]


def test_the_text_under_a_bold_caption_is_not_its_legend(sheet):
    sheet.prose(100)
    sheet.plot(200, 200, "Hours")
    sheet.put(90, 310, CAPTION, font="tibo")
    sheet.prose(319)
    assert only_figure(sheet).page == 1


@pytest.mark.parametrize("ruled", [False, True])
def test_a_legend_goes_on_over_its_paragraphs(sheet, ruled):
    sheet.prose(100)
    sheet.plot(200, 200, "Hours")
    sheet.put(90, 310, "Figure 1. Silt load by the hour", 8, "hebo")
    if ruled:
        sheet.rule(313, 90, 522)
    sheet.put(90, 322, "(A) The load at the upper weir in the first year.", 8, "helv")
    sheet.put(90, 332, "(B) The load at the lower weir in the second year.", 8, "helv")
    sheet.prose(360)
    assert labelled(sheet.parse())["Figure 1"].text.splitlines()[0].endswith("in the second year.")


@pytest.mark.parametrize(("font", "caption"), [("china-s", "图1 泥沙含量"), ("japan", "図1 土砂の量")])
def test_a_caption_in_chinese_or_japanese_has_the_usual_label(sheet, font, caption):
    sheet.prose(100)
    sheet.plot(200, 200, "Hours")
    writer = pymupdf.TextWriter(sheet.page.rect)
    writer.append((220, 305), caption, font=pymupdf.Font(font), fontsize=9)
    writer.write_text(sheet.page)
    sheet.prose(360)
    assert labelled(sheet.parse())["Figure 1"].text.startswith(caption)


def test_a_row_of_a_table_at_the_top_of_a_page_is_neither_a_header_nor_the_title(sheet):
    for names in (["Site", "Rain", "Wind", "Hail", "Snow"], ["Year", "Rain", "Flow", "Silt", "Salt"]):
        for at, name in enumerate(names):
            sheet.put(100 + 80 * at, 70, name, 12)
        sheet.prose(130)
        sheet.new_page()
    document = sheet.parse()
    assert (document.title, all_text(document).count("Rain")) == ("", 2)

"""Bibliographies and sections, from the elements that any parser gives."""

import pytest

from paperscope import Element
from paperscope.parse.labels import mentioned_labels
from paperscope.parse.sections import by_section, in_sections, subheadings

PROSE = "We show that this is all that the paper has to say, and that it is not new to those who have read it. " * 4
NUMBERED = [f"[{n}] J. Alder and K. Birch. Silt in streams. Water Journal, {n}(2):11–19, 201{n}." for n in range(1, 5)]
BY_NAME = [f"Alder J, Birch K (201{n}) Silt in streams. Water Res {n}: 11–19" for n in range(1, 5)]
LONG_TITLE = "Silt loads in the upland streams of small farms after the storms of a wet year: a study of four weirs"
VANCOUVER = [f"{n} Alder J, Birch K. {LONG_TITLE}. Water Res 201{n}; {n}: 11–19." for n in range(1, 5)]


def paper(*parts):
    """A part that begins with # is a heading."""
    elements = [
        part if isinstance(part, Element) else Element(kind="text", page=1, text=part.removeprefix("#"))
        for part in parts
    ]
    return in_sections(elements, {at for at, part in enumerate(parts) if isinstance(part, str) and part[0] == "#"})


def references(elements):
    return [element.text for element in elements if element.kind == "reference"]


def table(number):
    return Element(kind="table", page=1, text=f"Table {number}: Loads.", label=f"Table {number}")


@pytest.mark.parametrize("entries", [NUMBERED, BY_NAME, VANCOUVER], ids=["numbered", "by name", "Vancouver"])
@pytest.mark.parametrize("heading", ["References", "7. LITERATURE CITED", "References and Notes", "参考文献", None])
def test_a_bibliography_ends_with_its_entries_whatever_its_heading(heading, entries):
    bibliography = [heading, *entries] if heading else entries
    elements = paper("#1 Introduction", PROSE, *bibliography, f"Lemma 1. {PROSE}")
    assert references(elements) == bibliography
    assert [element.section for element in elements[-2:]] == [heading or "References", None]


def test_the_bold_title_of_an_entry_does_not_end_the_bibliography():
    entry = "#5. Alder J, Birch K: Silt loads", "#in the upland streams", "#of small farms", "Water Res 2015, 5:11-19."
    assert references(paper(PROSE, "#References", *NUMBERED, *entry))[-1] == entry[-1]


def test_a_publishers_notice_is_no_entry_and_ends_no_list_early():
    notice = "© 2024 The Authors. https://doi.org/10.0000/water.12"
    elements = paper(PROSE, "#References", *NUMBERED, notice, *NUMBERED, notice)
    assert [element.kind for element in elements[1:]] == [*["reference"] * 10, "text"]


def test_a_paper_may_have_two_bibliographies():
    elements = paper(PROSE, "#References", *NUMBERED, "#Methods", PROSE, "#Methods references", *BY_NAME)
    assert references(elements) == ["References", *NUMBERED, "Methods references", *BY_NAME]


def test_a_cover_sheets_link_to_the_references_opens_none():
    elements = paper("#References", "This article cites 70 articles, of which 20 are free.", PROSE, PROSE)
    assert {(element.kind, element.section) for element in elements} == {("text", None)}


def test_sentences_that_cite_much_are_no_bibliography():
    sentence = "Alder J. et al. (2011) show that silt is moved by storms, as we do (Birch, 2012; Cedar et al., 2013)."
    assert references(paper(PROSE, *[sentence] * 6)) == []


def test_a_float_belongs_to_the_section_that_discusses_it():
    elements = paper("#1 Loads", "Tables 1 and 2 give them.", "#2 Outlook", table(1), table(2), table(3), PROSE)
    floats = {name: [one.label for one in own if one.label] for name, own in by_section(elements).items()}
    assert floats == {"1 Loads": ["Table 1", "Table 2"], "2 Outlook": ["Table 3"]}


def test_a_float_of_an_appendix_stays_there_though_the_main_text_points_to_it():
    elements = paper("#1 Loads", "See Table 1.", "#References", *NUMBERED, "#A More loads", PROSE, table(1))
    assert elements[-1].section == "A More loads"


def test_headings_with_no_numbers_are_subheadings_of_the_part_before_them():
    sections = ["Results", "Loads peak early", "Banks hold silt", "Discussion", "Limits of the probes"]
    assert subheadings("Results", sections) == ["Loads peak early", "Banks hold silt"]
    assert subheadings("Loads peak early", sections) == []


def test_a_sentence_mentions_labels_as_captions_spell_them():
    sentence = "Figs. 1 and 2, Supplementary Fig. 1, Eq. (3) and 表4"
    assert mentioned_labels(sentence) == ["Figure 1", "Figure 2", "Supplementary Figure 1", "Equation 3", "Table 4"]

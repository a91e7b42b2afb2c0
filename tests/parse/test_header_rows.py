"""A table's header rows: those that the parser stored, or else those that its cells show."""

import pytest

from paperscope.builder.computed.cells import blocks
from paperscope.parse.header_rows import header_rows
from paperscope.records import Element
from paperscope.tools.tables import Table


def table(text, **fields):
    rows = [[cell.strip() for cell in line.split("|")] for line in text.split("\n")]
    lines = ["Table 1: Results.", *map(" | ".join, rows)]
    return Element(kind="table", page=1, text="\n".join(lines), rows=rows, **fields)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Method|A|B\nFold|1.0|2.0\nSieve|3.0|4.0", [0]),
        ("Method|Dev|Dev\nMethod|EM|F1\nFold|1.0|2.0\nSieve|3.0|4.0", [0, 1]),
        ("|A\nFold|1.0\nSieve|3.0", [0]),
        ("(a) Small||\nMethod|A|B\nFold|1.0|2.0\nSieve|3.0|4.0", [1]),
        ("Method|A|B\nFold|1.0|2.0\nMethod|C|D\nFold|3.0|4.0", [0, 2]),
    ],
)
def test_a_parse_without_the_field_has_its_header_rows_guessed(text, expected):
    assert header_rows(table(text)) == expected


def test_stored_header_rows_are_taken_as_they_are_unless_the_table_lacks_them():
    assert header_rows(table("A|B\n1.0|2.0", header_rows=[])) == []
    assert header_rows(table("A|B\n1.0|2.0", header_rows=[7, 0, -1])) == [0]
    assert header_rows(Element(kind="table", page=1, text="Table 1")) == []


def test_the_tools_and_the_builder_go_by_the_stored_rows():
    stored = table("Method|A|B\nShots|1|5\nFold|1.0|2.0\nSieve|3.0|4.0", header_rows=[0, 1])
    assert "Shots | 1 | 5" in Table(stored).part(Table(stored).rows_named("Sieve"))
    (block,) = blocks(stored.rows, header_rows(stored))
    assert block.headings[1:] == [("A", "1"), ("B", "5")]


def test_the_builder_reads_nothing_under_words_that_may_be_a_missed_header():
    stored = table("Method|A|B\nFold|1.0|2.0\nOther|Speed|Size\nSieve|3.0|4.0", header_rows=[0])
    assert [line.cells[0] for block in blocks(stored.rows, header_rows(stored)) for line in block.lines] == ["Fold"]


def test_scores_below_a_heading_that_spans_are_not_guessed_to_be_headings():
    assert header_rows(table("Model|Math|Math|Code\nFold|14.7|2.5|20.8\nSieve|39.5|18.8|33.6")) == [0]
    assert header_rows(table("Model|Math|Math|Math\nSparsity|0.1|0.2|0.5\nSieve|39.5|18.8|33.6")) == [0, 1]


def test_a_run_of_worded_rows_among_values_is_no_header():
    settings = "Index|Flat|Tree\nSearch|Exact|Rough\nCode|Plain|Packed"
    values = "Size|19|66\nSpeed|0.4|0.1\nRecall|0.9|0.8"
    assert header_rows(table(f"Setting|Large|Small\nRuns|3|5\n{settings}\n{values}")) == [0]

from pathlib import Path

import pytest
from helpers import write_rows

TITLES = {
    "a": "Sparse Attention for Very Long Documents in Law",
    "b": "Counting Birds from Above with Cheap Drones",
    "c": "Counting Birds from Above with Cheap Balloons",
}


@pytest.fixture
def audit(cli):
    def run(rows, *flags):
        write_rows(Path("data/corpus_1.jsonl"), [{"id": id, "title": title} for id, title in TITLES.items()])
        write_rows(Path("data/summary_corpus_1.jsonl"), rows)
        return cli("audit", "--data", "data", *flags)

    return run


def link(title):
    return f"placeholder_link_for_{title.replace(' ', '_')}.pdf"


def test_every_kind_of_fault_is_listed_by_line_and_summed_up(audit, cli):
    rows = [
        {"question": "one", "answer": "x", "pdf_links": ["a.pdf", "b.pdf"]},
        {},
        {"question": "two", "answer": "Error generating answer: 500", "pdf_links": ["c.pdf"]},
        {"question": " One", "answer": "y", "pdf_links": ["b.pdf", "a.pdf"]},
        {"question": "three", "answer": "x", "pdf_links": [link("Garbled")], "titles": [TITLES["a"]]},
        {"question": "four", "titles": [TITLES["a"], "Weighing Whales"]},
    ]
    found = audit(rows, "--json").row
    assert [found[key] for key in ("task", "total", "usable", "papers", "paper_sets")] == ["summary", 5, 4, 3, 3]
    lines = [(problem["line"], problem["kind"]) for problem in found["problems"]]
    assert lines == [(3, "broken"), (4, "duplicate"), (5, "placeholder"), (6, "outside")]
    text = audit(rows).out
    assert "line 4: the question is a duplicate of line 1, with another gold" in text and "resolved to a," in text
    assert text.splitlines()[-1] in cli("questions", "--data", "data", "--task", "summary").err


@pytest.mark.parametrize(
    ("title", "resolved"),
    [
        ("Sparse Atention for Very Long Document in Law", True),
        ("Sparse Attention for Very Long Docu", True),
        ("Sparse Attention for Long Documents in Law", True),
        ("Sparse Attention for Very Long Documents in Art", False),
        ("Sparse Attention Not for Very Long Documents in Law", False),
        ("Counting Birds from Above with Cheap", False),
    ],
)
def test_a_placeholder_is_resolved_only_where_one_paper_fits(audit, title, resolved):
    problems = audit([{"question": "q", "answer": "x", "pdf_links": [link(title)]}], "--json").row["problems"]
    assert ("resolved to a," in problems[0]["reason"]) == resolved
    assert [problem["kind"] for problem in problems] == ["placeholder"] + ["outside"] * (not resolved)


def test_a_folder_without_task_files_is_refused(cli):
    assert "no task file" in cli("audit", "--data", ".", status=2).err

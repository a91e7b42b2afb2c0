"""Recompute the accuracy table of docs/internals/parsing.md, and fail if a figure has fallen.

usage: parsing_accuracy.py PAPERS REGIONS REPORTS JOURNALS

The folders hold pdfs/<paper>.pdf, and labels:
PAPERS/inventory.jsonl  {"paper", "items": [{"label", "page"}]}: every figure, table and algorithm of a paper
PAPERS/cells.jsonl      {"paper", "page", "label", "row", "column", "value"}: one value of a table
REGIONS/regions.json    figure and table boxes, in the annotation format of PDFFigures 2.0
REPORTS/tables.jsonl    {"paper", "page", "rows"}: every table, with a cell that spans repeated in each of its places
The labels of JOURNALS are in journal_layouts.jsonl, beside this script: each paper's title, and the first and last
page of its bibliography. A model checked them against the pages.
"""

import json
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise, zip_longest
from math import prod
from pathlib import Path
from statistics import fmean

from guard import Figure, Row, check, paperscope, read_rows

FIGURES = CAPTIONS, CELLS, BOXES, FOUND, STRUCTURE, REAL, TITLES, BIBLIOGRAPHIES = [
    Figure("internals/parsing.md", row, "Result", tolerance=0.0005)
    for row in ("Captions", "Cells", "Boxes", "Tables found", "Structure", "Real tables", "Titles", "Bibliographies")
]
LEAST_LIKENESS = 0.3
LEAST_OVERLAP = 0.8


@cache
def document(folder: Path, paper: str) -> Row:
    (parsed,) = paperscope("parse", folder / "pdfs" / f"{paper}.pdf")
    return parsed


def elements(folder: Path, paper: str) -> list[Row]:
    return list(document(folder, paper)["elements"])


def captioned(folder: Path, paper: str, kinds: Sequence[str]) -> list[Row]:
    return [element for element in elements(folder, paper) if element["kind"] in kinds and element["label"]]


def f1(matched: int, labelled: int, parsed: int) -> float:
    return 2 * matched / (labelled + parsed)


def caption_f1(folder: Path) -> float:
    labelled: Counter[tuple[str, str, int]] = Counter()
    parsed = labelled.copy()
    for row in read_rows(folder / "inventory.jsonl"):
        paper = row["paper"]
        labelled.update((paper, item["label"], item["page"]) for item in row["items"])
        floats = captioned(folder, paper, ["figure", "table", "algorithm"])
        parsed.update((paper, element["label"], element["page"]) for element in floats)
    return f1((labelled & parsed).total(), labelled.total(), parsed.total())


def letters(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKC", text).casefold() if c.isascii() and c.isalnum())


def mentions(cells: Sequence[str], name: str) -> bool:
    """Whether the cells, read in order, spell the name. Case, spacing and punctuation do not count."""
    return letters(name) in letters("".join(cells))


def leading_number(cell: str) -> str | None:
    """`84.0` for `84.0 ± 0.2`."""
    number = re.search(r"-?\d*\.?\d+", cell.replace("−", "-").replace(",", ""))
    return number[0] if number else None


def is_in_place(label: Row, grid: list[list[str]]) -> bool:
    """Whether the value stands in a row that has the row's name, below a heading that has the column's."""
    return any(
        leading_number(cell) == leading_number(label["value"])
        and mentions([above[column] for above in grid[:depth] if column < len(above)], label["column"])
        for depth, row in enumerate(grid)
        if mentions(row, label["row"])
        for column, cell in enumerate(row)
    )


def cell_accuracy(folder: Path) -> float:
    return fmean(
        any(
            is_in_place(label, table["rows"] or [])
            for table in captioned(folder, label["paper"], ["table"])
            if (table["label"], table["page"]) == (label["label"], label["page"])
        )
        for label in read_rows(folder / "cells.jsonl")
    )


def overlap(first: Sequence[float], second: Sequence[float]) -> float:
    """Intersection over union, of boxes given as left, top, right and bottom."""

    def area(box: Sequence[float]) -> float:
        return prod(max(0, end - start) for start, end in zip(box[:2], box[2:], strict=True))

    common = area([*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:])])
    return common / (area(first) + area(second) - common)


def box_f1(folder: Path) -> float:
    matched = labelled = parsed = 0
    for paper, labels in json.loads((folder / "regions.json").read_bytes()).items():
        floats = [e for e in captioned(folder, paper, ["figure", "table"]) if e["page"] in labels["pages_annotated"]]
        boxes = {(element["label"], element["page"]): element["bbox"] for element in floats}
        for label in labels["figures"]:
            box = boxes.get((f"{label['figure_type']} {label['name']}", label["page"]))
            if box and overlap(box, label["region_bb"]) >= LEAST_OVERLAP:
                matched += 1
        labelled += len(labels["figures"])
        parsed += len(floats)
    return f1(matched, labelled, parsed)


def adjacencies(grid: list[list[str]]) -> Counter[tuple[str, ...]]:
    """Each cell with the next one that is not empty, to its right and below it, as ICDAR 2013 counted them."""
    found: Counter[tuple[str, ...]] = Counter()
    for direction, lines in (("right", grid), ("down", list(zip_longest(*grid, fillvalue="")))):
        for line in lines:
            texts = [text for cell in line if (text := letters(cell))]
            found.update((direction, *pair) for pair in pairwise(texts))
    return found


def table_scores(folder: Path) -> Iterator[tuple[Figure, float]]:
    parsed = [
        (pdf.stem, element["page"], adjacencies(element["rows"] or []))
        for pdf in sorted(folder.glob("pdfs/*.pdf"))
        for element in elements(folder, pdf.stem)
        if element["kind"] == "table"
    ]
    scores, real = [], set()
    for label in read_rows(folder / "tables.jsonl"):
        truth = adjacencies(label["rows"])
        rivals = [
            (f1((truth & pairs).total(), truth.total(), pairs.total()), at)
            for at, (paper, page, pairs) in enumerate(parsed)
            if (paper, page) == (label["paper"], label["page"])
        ]
        score, best = max(rivals, default=(0, 0))
        scores.append(score)
        if score >= LEAST_LIKENESS:
            real.add(best)
    yield FOUND, fmean(score >= LEAST_LIKENESS for score in scores)
    yield STRUCTURE, fmean(scores)
    yield REAL, len(real) / len(parsed)


def has_bibliography(folder: Path, label: Row) -> bool:
    first, last = label["bibliography"]
    pages = {element["page"] for element in elements(folder, label["paper"]) if element["kind"] == "reference"}
    return pages == set(range(first, last + 1))


def layout_scores(folder: Path) -> Iterator[tuple[Figure, float]]:
    labels = read_rows(Path(__file__).with_name("journal_layouts.jsonl"))
    yield TITLES, fmean(letters(document(folder, one["paper"])["title"]) == letters(one["title"]) for one in labels)
    yield BIBLIOGRAPHIES, fmean(has_bibliography(folder, label) for label in labels)


def measure(papers: Path, regions: Path, reports: Path, journals: Path) -> Iterator[tuple[Figure, float]]:
    yield CAPTIONS, caption_f1(papers)
    yield CELLS, cell_accuracy(papers)
    yield BOXES, box_f1(regions)
    yield from table_scores(reports)
    yield from layout_scores(journals)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    check(measure(*map(Path, sys.argv[1:])))

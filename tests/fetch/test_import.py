import shutil
from pathlib import Path

import pytest
from helpers import SHARED, needs_shared, read_rows, write_rows
from imitations import PAGE, imitated, typeset

from paperscope.data.dataset import Dataset
from paperscope.fetch.supply import open_library

CORPUS = {
    "1": "Conformal Risk Control",
    "2": "Adversarial Schrödinger Bridge Matching",
    "Note000003": "LoRA: Low-Rank Adaptation of Large Language Models",
}
LORA = ((17, "LoRA: Low-Rank Adaptation of"), (17, "Large Language Models"))
ROSE = ((17, "Adaptation of Pre-trained Language Model"), (17, "for Knowledge Editing"))


@pytest.fixture
def offer(cli):
    """Imports one file, and returns the ids that it was taken for and what was said."""

    def run(content, name="download (7).PDF"):
        write_rows(Path("data/corpus_1.jsonl"), [{"id": id, "title": title} for id, title in CORPUS.items()])
        Path("mine/sub").mkdir(parents=True, exist_ok=True)
        Path("mine/sub", name).write_bytes(content)
        outcome = cli("fetch", "--data", "data", "--from", "mine", "--json", status=1)
        return sorted(CORPUS.keys() - {row["id"] for row in outcome.row["missing"]}), outcome

    return run


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([(9, "Published at ICLR"), (17, "LORA: LOW-RANK ADAPTATION OF LAN-"), (17, "GUAGE MODELS")], []),
        ([(17, "LORA: LOW-RANK ADAPTATION"), (13.8, "OF LARGE LAN-"), (17, "GUAGE MODELS*")], ["Note000003"]),
        ([(24, "Neurocomputing"), (16, "Conformal Risk Control")], ["1"]),
        ([(17, "Conformal Risk Control"), (10, "Authors"), (30, "A label in a figure")], ["1"]),
        ([(10, "Conformal Risk Control")], ["1"]),
        ([(17, "Non-Exchangeable"), (17, "Conformal Risk Control")], []),
        ([(17, "Conformal Risk Control"), (17, "for Ordinal Classification")], []),
        ([(17, "A Survey of Guarantees"), (10, "Conformal Risk Control")], []),
        ([(17, "Categorical Schrödinger Bridge Matching")], []),
        ([(17, "DoRA: Low-Rank Adaptation of"), LORA[1]], []),
    ],
)
def test_only_the_whole_heading_identifies_a_paper(offer, lines, expected):
    assert offer(typeset(*lines))[0] == expected


@pytest.mark.parametrize(
    ("name", "lines", "expected"),
    [
        ("note000003.pdf", [*LORA, (17, "without Tears")], ["Note000003"]),
        ("1.pdf", LORA, ["Note000003"]),
        ("1.pdf", [(17, "Counting Birds from Above")], []),
        ("Note000003.pdf", [(17, "RoseLoRA: Row and Column-wise Sparse Low-rank"), *ROSE], []),
        ("no ending", LORA, ["Note000003"]),
    ],
)
def test_a_name_helps_but_never_overrules_the_title(offer, name, lines, expected):
    assert offer(typeset(*lines), name)[0] == expected


def test_a_bad_file_is_named_and_nothing_is_contacted(offer, monkeypatch):
    with imitated(monkeypatch) as world:
        ids, outcome = offer(PAGE, "1.pdf")
    assert not ids and "1.pdf is not imported: it is a web page" in outcome.err and not world.requests


def test_an_arxiv_copy_is_a_preprint_until_the_published_paper_comes(offer):
    stamped = typeset(*LORA, stamp="arXiv:2106.09685v2  [cs.CL]  16 Oct 2021")
    assert offer(stamped)[1].row["preprints"] == ["Note000003"]
    assert offer(typeset(*LORA), "final.pdf")[1].row["preprints"] == []


@pytest.mark.slow
@needs_shared
def test_the_real_papers_are_identified_among_thousands_of_titles(cli):
    rows = read_rows(SHARED / "papers/corpus_1.jsonl")
    titles = {row["title"].casefold() for row in rows}
    others = [row for row in read_rows(SHARED / "published/corpus_2.jsonl") if row["title"].casefold() not in titles]
    write_rows(Path("data/corpus_1.jsonl"), rows + others)
    Path("mine").mkdir()
    for number, path in enumerate([*SHARED.glob("papers/pdfs/*.pdf"), *SHARED.glob("regions/pdfs/*.pdf")]):
        shutil.copyfile(path, f"mine/{number}.pdf")
    cli("fetch", "--data", "data", "--from", "mine", status=1)
    found = open_library(Dataset(Path("data"))).pdfs
    assert len(found) >= 51
    assert all(path.read_bytes() == (SHARED / f"papers/pdfs/{id}.pdf").read_bytes() for id, path in found.items())

import pymupdf
import pytest
from helpers import read_rows, write_rows

from paperscope.demo import SAMPLE


def test_a_pdf_gives_text_figures_and_tables_with_page_and_label(cli):
    parsed = cli("parse", SAMPLE / "pdfs" / "sieve.pdf", "--json").row
    labelled = {element["label"]: element for element in parsed["elements"]}
    assert parsed["title"] == "Sieve: Evicting Cache Entries by Attention Age"
    assert (labelled["Table 1"]["page"], labelled["Table 1"]["rows"][-1]) == (1, ["Sieve", "71.4", "800"])
    assert (labelled["Figure 1"]["page"], labelled["Figure 1"]["kind"]) == (2, "figure")
    assert "as the cache shrinks" in labelled["Figure 1"]["text"]


def test_each_bad_pdf_is_reported_with_its_cause_and_the_rest_go_on(cli, sample):
    pdfs = sample / "pdfs"
    (pdfs / "sieve.pdf").write_text("<!doctype html><p>Sign in")
    (pdfs / "fold.pdf").write_bytes((pdfs / "fold.pdf").read_bytes()[:1500])
    pymupdf.open(SAMPLE / "pdfs/drift.pdf").save(
        pdfs / "drift.pdf", encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="x"
    )
    scan = pymupdf.open()
    scan.new_page().insert_image((0, 0, 595, 842), pixmap=pymupdf.open(pdfs / "anchor.pdf")[0].get_pixmap())
    scan.save(pdfs / "anchor.pdf")
    (pdfs / "mosaic.pdf").unlink()
    result = cli("index", "--data", sample, "--json", status=1).row
    reasons = {failure["id"]: failure["reason"] for failure in result["failed"]}
    causes = {"sieve": "web page", "fold": "truncated", "drift": "encrypted", "anchor": "OCR", "mosaic": "no PDF"}
    assert (result["total"], result["indexed"]) == (8, 3)
    assert all(cause in reasons[paper] for paper, cause in causes.items())


@pytest.mark.parametrize(("query", "paper"), [("CliffNest", "mosaic"), ("quadruped locomotion curriculum", "drift")])
def test_search_finds_by_keyword_and_by_meaning(cli, sample, query, paper):
    hits = cli("search", query, "--data", sample, "--papers", "--k", 3, "--json").row["hits"]
    assert hits[0]["paper"] == paper
    assert len({hit["paper"] for hit in hits}) == 3


def test_search_filters_by_kind_and_reads_a_windows_query_file(cli, sample, tmp_path):
    (tmp_path / "queries.txt").write_bytes("falls per km\r\n\r\nthe\r\n".encode("utf-8-sig"))
    first, second = cli("search", "--queries", "queries.txt", "--data", sample, "--kind", "Table", "--json").rows
    assert (first["query"], first["hits"][0]["paper"], first["hits"][0]["label"]) == (
        "falls per km",
        "drift",
        "Table 1",
    )
    assert [hit["kind"] for hit in second["hits"]] == ["table"] * 8


def test_the_index_is_reused_until_a_paper_changes(cli, sample, tmp_path):
    def stored():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "home").rglob("*") if path.is_file()}

    before = stored()
    cli("search", "cache", "--data", sample)
    assert stored() == before
    new = {"id": "new", "title": "Knitting", "abstract": "Wool and needles."}
    write_rows(sample / "corpus_1.jsonl", [*read_rows(sample / "corpus_1.jsonl"), new])
    assert cli("search", "wool", "--data", sample, "--json").row["hits"][0]["paper"] == "new"
    assert cli("index", "--data", sample, "--json").row["abstract_only"] == 1


def test_equal_scores_do_not_favour_the_paper_listed_first(cli, tmp_path):
    def ranking(folder, ids):
        write_rows(tmp_path / folder / "corpus_1.jsonl", [{"id": i, "title": "Twin", "abstract": "Same."} for i in ids])
        return [hit["paper"] for hit in cli("search", "same", "--data", folder, "--papers", "--json").row["hits"]]

    assert ranking("one", ["gold", "a", "z"]) == ranking("two", ["z", "a", "gold"]) == ["a", "gold", "z"]

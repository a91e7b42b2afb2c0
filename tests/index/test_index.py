import numpy as np
import pymupdf
import pytest
from helpers import read_rows, write_rows
from index_helpers import abstracts, opened

from paperscope.demo import SAMPLE
from paperscope.errors import PaperScopeError
from paperscope.hub import Weights, find_weights
from paperscope.index import images, passages
from paperscope.index.encoder import QuantizedEncoder, load_encoder, sentence_transformer
from paperscope.index.images import ImageEncoder
from paperscope.index.settings import DEFAULT_ENCODER, DEFAULT_IMAGE_ENCODER
from paperscope.index.shards import KINDS
from paperscope.index.siglip import Siglip
from paperscope.index.stored import packed
from paperscope.parse.document import Document
from paperscope.parse.pdf import render_all
from paperscope.records import Element


@pytest.mark.slow
def test_a_pdf_gives_text_figures_and_tables_with_page_and_label(cli):
    parsed = cli("parse", SAMPLE / "pdfs" / "sieve.pdf", "--json").row
    labelled = {element["label"]: element for element in parsed["elements"]}
    assert parsed["title"] == "Sieve: Evicting Cache Entries by Attention Age"
    assert (labelled["Table 1"]["page"], labelled["Table 1"]["rows"][-1]) == (1, ["Sieve", "71.4", "800"])
    assert (labelled["Figure 1"]["page"], labelled["Figure 1"]["kind"]) == (2, "figure")
    assert "as the cache shrinks" in labelled["Figure 1"]["text"]


@pytest.mark.slow
def test_each_bad_pdf_is_reported_with_its_cause_and_the_rest_go_on(cli, sample):
    pdfs = sample / "pdfs"
    (pdfs / "sieve.pdf").write_text("<!doctype html><p>Sign in")
    (pdfs / "fold.pdf").write_bytes((pdfs / "fold.pdf").read_bytes()[:1500])
    pymupdf.open(SAMPLE / "pdfs/drift.pdf").save(
        pdfs / "drift.pdf", encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="x"
    )
    scan = pymupdf.open()
    scan.new_page()
    scan.save(pdfs / "anchor.pdf")
    (pdfs / "mosaic.pdf").unlink()
    result = cli("index", "--data", sample, "--json", status=1).row
    reasons = {failure["id"]: failure["reason"] for failure in result["failed"]}
    causes = {"sieve": "web page", "fold": "truncated", "drift": "encrypted", "anchor": "no text", "mosaic": "no PDF"}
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
        files = (path for path in (tmp_path / "home").rglob("*") if path.is_file() and path.parent.name != "usage")
        return {path: path.stat().st_mtime_ns for path in files}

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


@pytest.mark.slow
def test_filters_by_paper_and_kind_combine(cli, sample):
    hits = cli("search", "cache", "--data", sample, "--within", "drift", "--kind", "table", "--json").row["hits"]
    assert [(hit["paper"], hit["label"], hit["section"]) for hit in hits] == [("drift", "Table 1", "2 Results")]
    assert hits[0]["rows"] and hits[0]["bbox"]
    assert "no paper with the id 'drfit'" in cli("search", "x", "--data", sample, "--within", "drfit", status=2).err
    assert opened(sample).search("cache", 5, papers=["absent"]) == []
    (sample / "pdfs" / "drift.pdf").write_text("<!doctype html>")
    searched = cli("search", "x", "--data", sample, "--within", "drift", "--image-encoder", "none", status=2)
    assert "drift is not in the index" in searched.err


@pytest.mark.slow
@pytest.mark.parametrize("query", ["", "the of", "zzzqqq", "\ufffd ²", "word " * 50_000], ids=range(5))
def test_any_query_gets_finite_scores_in_falling_order(sample, query):
    scores = [hit.score for hit in opened(sample).search(query, 1000)]
    assert len(scores) > 30 and scores == sorted(scores, reverse=True) and np.isfinite(scores).all()


@pytest.mark.slow
def test_a_corpus_larger_than_the_shortlist_is_searched_whole(tmp_path):
    texts = {f"filler{n:03}": f"Gradient descent converges in case {n}." for n in range(150)}
    index = opened(abstracts(tmp_path, texts | {"pet": "A puppy chews a bone.", "rare": "Descent with Zorblax."}))
    assert index.search("dog", 1)[0].paper == "pet"
    assert index.search_papers("zorblax", 1)[0].paper == "rare"
    assert len(index.search_papers("dog", 500)) == 152
    within = [f"filler{n:03}" for n in range(50, 150)]
    assert {hit.paper for hit in index.search("dog", 70, papers=within)} < set(within)


def test_each_clause_of_a_question_finds_its_own_paper(sample):
    question = (
        "One paper evicts entries of the key-value cache by their attention age, to save memory on long documents; "
        "another teaches a walking robot on changing terrain."
    )
    assert {hit.paper for hit in opened(sample).search_papers(question, 2)} == {"sieve", "drift"}


def test_references_are_not_passages_and_a_table_takes_the_text_that_mentions_it():
    elements = [
        Element(kind="text", page=1, text="We begin. Table 2 ranks the optimizers. Adam wins. That is all."),
        Element(kind="table", page=2, label="Table 2", text="Table 2: Results."),
        Element(kind="reference", page=2, text="A cited paper."),
    ]
    text, table = passages.passages(Document(title="", pages=2, elements=elements))
    assert (text.element.text, table.context) == (elements[0].text, "Table 2 ranks the optimizers. Adam wins.")


def test_a_paper_is_encoded_once_for_all_corpora_until_the_recipe_changes(tmp_path, monkeypatch):
    encoded, encode = [], QuantizedEncoder.passages
    monkeypatch.setattr(QuantizedEncoder, "passages", lambda self, texts: encoded.extend(texts) or encode(self, texts))
    first = opened(abstracts(tmp_path / "one", {"a": "Apples."}))
    opened(abstracts(tmp_path / "two", {"renamed": "Apples.", "b": "Pears."}))
    assert encoded == ["Note. Apples.", "Note. Pears."]
    monkeypatch.setattr("paperscope.parse.document.PARSER_VERSION", -1)
    assert opened(tmp_path / "one").identity != first.identity and len(encoded) == 3


def test_an_interrupted_build_keeps_the_papers_that_it_finished(tmp_path, monkeypatch):
    folder, encoded, encode = (
        abstracts(tmp_path / "data", {"a": "Apples.", "b": "Pears."}),
        [],
        QuantizedEncoder.passages,
    )

    def fail_second(self, texts):
        encoded.extend(texts)
        if len(encoded) == 2:
            raise KeyboardInterrupt
        return encode(self, texts)

    monkeypatch.setattr("paperscope.parse.workers.cores", lambda: 1)
    monkeypatch.setattr(QuantizedEncoder, "passages", fail_second)
    with pytest.raises(KeyboardInterrupt):
        opened(folder)
    assert opened(folder).search_papers("pears", 1)[0].paper == "b"
    assert encoded == ["Note. Apples.", "Note. Pears.", "Note. Pears."]


def test_the_quantized_default_is_close_to_the_model_and_ignores_its_batch():
    texts = ["Low-rank adapters save memory.", "A much longer sentence about a robot that walks on gravel and falls."]
    quantized = QuantizedEncoder(find_weights("Xenova/all-MiniLM-L6-v2"))
    assert ((quantized.passages(texts) * load_encoder(DEFAULT_ENCODER).passages(texts)).sum(axis=1) > 0.98).all()
    assert (quantized.passages(texts)[0] == quantized.passages(texts[:1])[0]).all()


@pytest.mark.slow
def test_another_encoder_makes_another_index(sample, tmp_path):
    sentence_transformer(find_weights(DEFAULT_ENCODER)).save(str(tmp_path / "mine"))
    index = opened(sample, encoder=str(tmp_path / "mine"), image_encoder="none")
    assert index.identity["encoder"]["name"] == str(tmp_path / "mine") and index.identity["image_encoder"] is None
    assert index.search_papers("quadruped locomotion curriculum", 1)[0].paper == "drift"


def test_siglip_gives_a_query_the_same_vector_alone_and_in_a_batch():
    encoder = ImageEncoder(find_weights(DEFAULT_IMAGE_ENCODER))
    assert encoder.queries(["a plot"])[0] @ encoder.queries(["a plot", "a bar chart " * 40])[0] > 0.9999


@pytest.mark.slow
def test_siglip_gives_the_same_vectors_through_numpy_as_through_pytorch(monkeypatch):
    encoder = ImageEncoder(find_weights(DEFAULT_IMAGE_ENCODER))
    pngs = render_all(SAMPLE / "pdfs" / "sieve.pdf", [(2, None), (1, (50, 50, 400, 200))], 448)
    texts = ["Bar chart, with HATCHED bars (blue) & β=0.1", "a long one " * 40, "?"]
    texts += ["red/green lines where x < y", "ΟΔΟΣ — 柱状图\n😀", "a - b\u00a0 / c"]

    def vectors(*, on_a_gpu):
        monkeypatch.setattr(images, "has_cuda", lambda: on_a_gpu)
        return np.concatenate([encoder.images(pngs), encoder.queries(texts)])

    assert ((vectors(on_a_gpu=False) * vectors(on_a_gpu=True)).sum(axis=1) > 0.9999).all()


def test_an_image_encoder_whose_file_was_cut_short_names_the_file(tmp_path, monkeypatch):
    (cut := tmp_path / "model.safetensors").write_bytes(packed({"weight": np.ones(100)})[:-8])
    monkeypatch.setattr(Weights, "file", lambda self, name: cut)
    with pytest.raises(PaperScopeError, match=r"model\.safetensors is damaged"):
        Siglip(Weights(DEFAULT_IMAGE_ENCODER, "any", is_folder=False))


@pytest.mark.slow
def test_a_figure_is_found_by_what_it_shows(cli, tmp_path):
    drawings = {
        "a": lambda page: page.draw_rect((200, 100, 400, 300), fill=(0, 0, 1)),
        "b": lambda page: page.draw_circle((300, 200), 100, fill=(1, 0, 0)),
    }
    (tmp_path / "pdfs").mkdir()
    for paper, draw in drawings.items():
        pdf = pymupdf.open()
        draw(pdf.new_page())
        pdf[0].insert_text((250, 320), "Figure 1: Our result.")
        pdf.save(tmp_path / "pdfs" / f"{paper}.pdf")
    write_rows(tmp_path / "corpus_1.jsonl", [{"id": paper, "title": "Shapes"} for paper in drawings])
    cli("index", "--data", tmp_path)
    index = opened(tmp_path)
    for kinds in ([], ["figure"]):
        assert [index.search(query, 1, kinds)[0].paper for query in ("a blue square", "a red circle")] == ["a", "b"]
    assert "does not encode both" in cli("index", "--data", tmp_path, "--image-encoder", DEFAULT_ENCODER, status=2).err


@pytest.mark.slow
def test_a_corpus_without_figures_loads_no_image_model(tmp_path, monkeypatch):
    monkeypatch.setattr("paperscope.index.images.sentence_transformer", None)
    pdf = pymupdf.open()
    pdf.new_page().insert_text((90, 90), "Only words.")
    write_rows(tmp_path / "corpus_1.jsonl", [{"id": "a", "title": "Words"}])
    (tmp_path / "pdfs").mkdir()
    pdf.save(tmp_path / "pdfs" / "a.pdf")
    assert opened(tmp_path).search("blue words", 1)[0].text == "Only words."


def test_a_picture_counts_for_more_the_more_a_query_describes_it(sample, monkeypatch):
    index = opened(sample)
    named, pictured = index.papers_with_figures[:2]

    def figure_vectors(papers):
        counts = {paper: sum(index.papers.shard(paper).kinds == KINDS.index("figure")) for paper in papers}
        return {paper: np.full((count, 1), float(paper == pictured)) for paper, count in counts.items()}

    monkeypatch.setattr(index.papers, "figure_vectors", figure_vectors)
    monkeypatch.setattr(ImageEncoder, "queries", lambda self, texts: np.ones((1, 1)))
    title = index.papers.listed[named].title

    def first_paper(looks):
        return index.search(f"{looks} in {title}", 1, ["figure"])[0].paper

    assert first_paper("a chart") == index.papers.listed[named].id
    assert first_paper("a chart of dashed red curves and striped blue bars") == index.papers.listed[pictured].id

"""documents/<id>.json. The Docling file was written by docling-core 2.110, about the sample's `fold.pdf`."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import read_rows, write_rows

from paperscope.demo import SAMPLE
from paperscope.errors import PaperScopeError
from paperscope.parse.importers.reader import read_document

PDF = SAMPLE / "pdfs" / "fold.pdf"
TITLE = "Fold: Sharing One Cache between Neighbouring Layers"
DOCLING = (Path(__file__).parent / "documents" / "docling.json").read_text(encoding="utf-8")
TABLE = """<html><body><table><tr><td rowspan="2">Method</td><td colspan=2>LongLedger</td></tr>
<tr><td>Accuracy</td><td>Memory</td></tr><tr><td>Fold</td><td>72.4</td><td>410</td></tr></table></body></html>"""
MINERU = [
    {"type": "header", "text": "Preprint", "page_idx": 0},
    {"type": "text", "text": TITLE, "text_level": 1, "page_idx": 0},
    {"type": "text", "text": "1 Method", "text_level": 1, "page_idx": 0},
    {"type": "text", "text": "Layers are paired by their likeness,", "page_idx": 0},
    {"type": "text", "text": "and share one quokka cache.", "page_idx": 1},
    {"type": "equation", "text": "$$\ns = k / n \\tag{1}\n$$", "text_format": "latex", "page_idx": 0},
    {"type": "list", "sub_type": "text", "list_items": ["Pairs are adjacent."], "page_idx": 0},
    {"type": "table", "table_caption": ["Table 1: Accuracy and cache memory."], "table_body": TABLE, "page_idx": 0},
    {
        "type": "chart",
        "chart_caption": ["Fig. 1: Accuracy during distillation."],
        "content": "Steps",
        "bbox": [237, 100, 757, 314],
        "page_idx": 1,
    },
    {
        "type": "code",
        "sub_type": "algorithm",
        "code_body": "Algorithm 1 Pairing\nfor each layer do pair",
        "page_idx": 1,
    },
    {"type": "text", "text": "References", "text_level": 1, "page_idx": 1},
    {"type": "list", "sub_type": "ref_text", "list_items": ["A study of caches, 2020."], "page_idx": 1},
]
OWN = {"title": TITLE, "pages": 2, "elements": [{"kind": "text", "page": 1, "text": "A quokka cache."}]}
FORMATS = pytest.mark.parametrize("content", [json.loads(DOCLING), MINERU], ids=["docling", "mineru"])
NO_IMAGES = ("--image-encoder", "none")


def saved(content, path="fold.json"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content), encoding="utf-8")
    return Path(path)


def dataset(content, with_pdf):
    write_rows(Path("data/corpus_1.jsonl"), [{"id": "fold", "title": TITLE}])
    row = {"question": "What is the accuracy during distillation?", "answer": "72", "answer_docs": ["fold"]}
    write_rows(Path("data/reasoning_corpus_1.jsonl"), [row])
    saved(content, "data/documents/fold.json")
    if with_pdf:
        Path("data/pdfs").mkdir()
        shutil.copy(PDF, "data/pdfs")
    return "data"


@FORMATS
def test_another_parsers_file_gives_elements_with_pages_labels_and_sections(content):
    document = read_document(saved(content), PDF)
    assert (document.title, document.pages) == (TITLE, 2)
    assert [(e.kind, e.page, e.label, e.section) for e in document.elements] == [
        ("text", 1, None, None),
        ("text", 1, None, "1 Method"),
        ("text", 1, None, "1 Method"),
        ("text", 2, None, "1 Method"),
        ("formula", 1, "Equation 1", "1 Method"),
        ("text", 1, None, "1 Method"),
        ("table", 1, "Table 1", "1 Method"),
        ("figure", 2, "Figure 1", "1 Method"),
        ("algorithm", 2, "Algorithm 1", "1 Method"),
        ("reference", 2, None, "References"),
        ("reference", 2, None, "References"),
    ]
    assert document.elements[3].text == "and share one quokka cache."
    table, figure = document.elements[6:8]
    assert table.rows == [
        ["Method", "LongLedger", "LongLedger"],
        ["Method", "Accuracy", "Memory"],
        ["Fold", "72.4", "410"],
    ]
    assert table.text.splitlines()[::3] == ["Table 1: Accuracy and cache memory.", "Fold | 72.4 | 410"]
    assert figure.text == "Fig. 1: Accuracy during distillation.\nSteps"
    assert figure.bbox == pytest.approx((145, 79, 463, 249), abs=0.5)


def test_docling_may_spell_its_references_either_way():
    expected = read_document(saved(json.loads(DOCLING)), None)
    assert read_document(saved(json.loads(DOCLING.replace('"$ref"', '"cref"'))), None) == expected


def test_doclings_header_rows_are_kept():
    content = json.loads(DOCLING)
    for cell in content["tables"][0]["data"]["table_cells"]:
        cell["column_header"] = cell["start_row_offset_idx"] < 2
    assert [e.header_rows for e in read_document(saved(content), None).elements if e.rows] == [[0, 1]]


def test_docling_items_that_hold_each_other_are_read_once():
    content = json.loads(DOCLING)
    content["groups"][0]["children"] += [{"$ref": "#/groups/0"}, {"$ref": "#/body"}]
    assert read_document(saved(content), None) == read_document(saved(json.loads(DOCLING)), None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    Path("other.json").write_text(json.dumps(MINERU, indent=2), encoding=encoding, newline="\r\n")
    assert read_document(Path("other.json"), PDF) == read_document(saved(MINERU), PDF)


def test_a_table_given_as_rows_alone_has_its_cells_in_its_text():
    table = {"kind": "table", "page": 1, "text": "Table 1: Scores.", "rows": [["a", "b"], ["1", "2"]]}
    assert read_document(saved(OWN | {"elements": [table]}), None).elements[0].text == "Table 1: Scores.\na | b\n1 | 2"


def own(**fields):
    return OWN | {"elements": [OWN["elements"][0] | fields]}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (own(page="first"), "`elements.0.page`"),
        (own(page=0), "`elements.0.page`: it is 0, and its PDF has pages 1 to 2"),
        (own(page=3), "`elements.0.page`: it is 3"),
        (own(kind="picture"), "`elements.0.kind`"),
        (own(kind="figure", bbox=[700, 0, 900, 50]), "`elements.0.bbox`"),
        (own(kind="figure", bbox=[100, 500, 200, 400]), "`elements.0.bbox`"),
        (OWN | {"elements": []}, "has no text"),
        ({"text": "A paper."}, "Docling's JSON or MinerU's content list"),
        ([{"type": "text", "text": "A"}], "`0.page_idx`"),
        ([{"type": "text", "page_idx": 0}], "`0.text`"),
        ([[{"type": "title"}]], "content_list_v2"),
        ([{"type": "table", "page_idx": 0, "table_body": "<tr><td colspan=999999999>"}], "`0.table_body`: .* limit"),
        (json.loads(DOCLING.replace("#/tables/0", "#/tables/7")), "`body`: it refers to '#/tables/7'"),
        (json.loads(DOCLING) | {"pages": {}}, "`texts.1.prov`"),
        (json.loads(DOCLING.replace('"table_cells"', '"cells"')), "`tables.0.data.table_cells`"),
    ],
)
def test_a_malformed_file_is_reported_by_name_and_field(content, complaint):
    with pytest.raises(PaperScopeError, match=rf"^fold\.json: .*{complaint}"):
        read_document(saved(content), PDF)


@pytest.mark.slow
def test_a_malformed_file_makes_its_paper_missing_and_the_command_goes_on(cli):
    data = dataset(OWN, with_pdf=True)
    write_rows(Path("data/corpus_1.jsonl"), [{"id": "fold", "title": TITLE}, {"id": "good", "title": "Good"}])
    saved(OWN, "data/documents/good.json")
    Path("data/documents/fold.json").write_text('{\n"title": oops}')
    searched = cli("search", "cache", "--data", data, "--json")
    assert {hit["paper"] for hit in searched.row["hits"]} == {"good"}
    assert "Paper fold cannot be read" in searched.err and "fold.json, line 2: this is not JSON" in searched.err


def test_a_file_that_is_named_for_no_paper_is_pointed_out(cli):
    data = dataset(OWN, with_pdf=False)
    saved(MINERU, "data/documents/fold_content_list.json")
    assert "documents/fold_content_list.json" in cli("index", "--data", data).err


@pytest.mark.slow
@FORMATS
@pytest.mark.parametrize("with_pdf", [True, False])
def test_rag_is_sent_the_users_parse_and_figures_only_if_there_is_a_pdf(cli, serve, content, with_pdf):
    server, data = serve("72"), dataset(content, with_pdf)
    flags = ("--task", "reasoning", "--baseline", "rag", "--baseline", "direct", "--vision", "--json", *NO_IMAGES)
    assert [row["score"] for row in cli("eval", "--data", data, *flags, *server.model).rows] == [100, 100]
    for request in server.requests:
        assert "quokka" in str(request) and str(request).count("data:image/png") == int(with_pdf)
    for manifest in Path("results/runs").glob("*/run.json"):
        assert json.loads(manifest.read_text())["coverage"] == {
            "total": 1,
            "abstract_only": 0,
            "missing": {},
            "preprints": [],
        }


@pytest.mark.slow
def test_our_own_parse_as_a_file_searches_the_same_and_an_edit_starts_a_new_run(cli, sample):
    def search():
        return cli("search", "accuracy during distillation", "--data", sample, "--json").row["hits"]

    def evaluate():
        return cli("eval", "--task", "retrieval", "--data", sample, "--json").row["run"]

    before, runs = search(), {evaluate()}
    saved(parsed := cli("parse", PDF, "--json").row, sample / "documents" / "fold.json")
    assert search() == before
    runs.add(evaluate())
    parsed["elements"][3]["text"] = "A quokka."
    saved(parsed, sample / "documents" / "fold.json")
    runs.add(evaluate())
    assert len(runs) == 3
    assert len({row["setting"] for row in cli("leaderboard", "--json").rows}) == 3


@pytest.mark.slow
def test_figures_get_image_vectors_only_in_the_papers_that_have_a_pdf(cli, sample):
    saved(MINERU, sample / "documents" / "fold.json")
    (sample / "pdfs" / "fold.pdf").unlink()
    hits = cli("search", "line chart", "--kind", "figure", "--data", sample, "--json").row["hits"]
    assert "fold" in {hit["paper"] for hit in hits} and len(hits) > 1


def test_a_blind_copy_keeps_the_parsed_papers(cli):
    cli("submit", "blind", "--data", dataset(OWN, with_pdf=False), "--out", "public")
    assert read_rows(Path("public/documents/fold.json")) == [OWN]


def test_a_caption_of_two_lines_does_not_pass_for_the_cells():
    table = own(kind="table", text="Table 1: Scores of the\nmethods.", rows=[["Zebra", "1"]])
    assert read_document(saved(table), None).elements[0].text == "Table 1: Scores of the methods.\nZebra | 1"


def test_tags_inside_a_cell_neither_split_nor_change_its_number():
    body = "<table><tr><td>10<sup>3</sup></td><td>7<b>2.4</b></td><td>a<br>b</td></tr></table>"
    (table,) = read_document(saved([{"type": "table", "page_idx": 0, "table_body": body}]), None).elements
    assert table.rows == [["10^3", "72.4", "a b"]]

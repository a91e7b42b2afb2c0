import json

import pytest
from helpers import write_rows

from paperscope import PaperScopeError
from paperscope.data.dataset import Dataset
from paperscope.data.selection import select
from paperscope.data.task import load_task

CORPUS = [{"id": "aB1", "title": "Sparse Attention for Long Documents"}, {"id": 46715, "title": "Counting Birds"}]
ROWS = [{"question": f"Wie groß ist {n}?", "answer": f"{n}", "sub_task": "Paper analysis"} for n in range(3)]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


@pytest.fixture
def items(tmp_path):
    def read(rows, task="reasoning"):
        write_rows(tmp_path / "corpus_1.jsonl", CORPUS)
        path = tmp_path / f"{task}_corpus_1.jsonl"
        path.write_bytes(rows) if isinstance(rows, bytes) else write_rows(path, rows)
        return Dataset(tmp_path).items(load_task(task))

    return read


def content(items):
    return [(item.question, item.gold) for item in items]


@pytest.mark.parametrize(
    "saved",
    [
        "\r\n".join(LINES).encode("utf-8-sig"),
        "\r\n".join(LINES).encode("utf-16"),
        "\r".join(LINES).encode(),
        ("\n\n" + "\n  \n{}\n".join(LINES) + "\n\n").encode(),
        b"".join(line.encode("utf-8-sig") + b"\n" for line in LINES),
        json.dumps(ROWS, indent=2).encode(),
        [
            {"Question": f" {r['question']} ", "ANSWER": int(r["answer"]), "Sub Task": "paper ANALYSIS", "x": 1}
            for r in ROWS
        ],
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(items, saved):
    assert content(items(saved)) == content(items(ROWS))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (b'{"question": "cut', "not valid JSON"),
        (b"question,answer", "not valid JSON"),
        (b'"just text"', "not a JSON object"),
        ('{"question": "groß"}'.encode("cp1252"), "UTF-8"),
        (b'{"query": "x"}', "no `question`"),
        (b'{"question": "x", "answer": "1", "Answer": "2"}', "twice"),
        (b'{"question": "y", "id": "one"}', "also on line 1"),
        (b'{"question": ' + b"[" * 100_000, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_named_by_file_and_line(items, second, message):
    with pytest.raises(PaperScopeError, match=f"reasoning_corpus_1.jsonl, line 3: .*{message}"):
        items(b'{"question": "x", "id": "one"}\r\n\r\n' + second)


def test_ids_do_not_depend_on_order_or_gold(items):
    def ids(rows):
        return {item.question.text: item.question.id for item in items(rows)}

    assert ids(ROWS) == ids(ROWS[::-1]) == ids([{"question": row["question"]} for row in ROWS])
    assert len(set(ids(ROWS).values())) == 3


def test_a_row_keeps_its_own_id_and_repeated_questions_get_their_own(items):
    own, first, second = items([{"question": "x", "id": 7}, {"question": "x"}, {"question": "x"}])
    assert (own.question.id, second.question.id) == ("7", f"{first.question.id}-2")


@pytest.mark.parametrize(
    "broken",
    [
        {"answer": ""},
        {"answer": None},
        {"answer": []},
        {"answer": "Error generating answer: timeout"},
        {"question": "Error generating query: 500"},
        {"question": "Generated query"},
        {"question": " "},
    ],
)
def test_broken_rows_are_excluded_and_blind_or_zero_ones_are_not(items, broken):
    bad, blind, zero = items(
        [{"question": "a", "answer": "x"} | broken, {"question": "b"}, {"question": "c", "answer": 0}]
    )
    assert bad.problem
    assert (blind.problem, blind.gold, zero.problem, zero.gold.answer) == (None, None, None, "0")


@pytest.mark.parametrize(
    "fields",
    [
        {"answer_docs": ["aB1", 46715]},
        {"answer_docs": "['aB1', '46715']"},
        {"answer_docs_links": ["https://openreview.net/pdf?id=aB1", "https://openreview.net/pdf?id=46715"]},
        {"source_papers": ["aB1.pdf", "pdfs\\46715.PDF"]},
        {"titles": ["sparse attention for long documents", "Counting Birds"]},
        {"pdf_links": ["placeholder_link_for_Sparse_Atention_for_Long_Document.pdf", "46715.pdf"]},
        {"pdf_links": ["placeholder_link_for_Wrong.pdf", "46715.pdf"], "titles": [CORPUS[0]["title"], "Wrong"]},
    ],
)
def test_cited_papers_are_read_in_every_documented_shape(items, fields):
    (item,) = items([{"question": "q", "answer": "a", **fields}])
    assert [paper.id for paper in item.cited] == ["aB1", "46715"]


@pytest.mark.parametrize(
    "gold",
    [
        [{"title": "Counting Birds", "x": 1}],
        {"titles": ["Counting Birds"]},
        '{"Titles": ["Counting Birds"]}',
        [{"id": 46715}],
    ],
)
def test_induction_gold_is_read_in_every_documented_shape(items, gold):
    (item,) = items([{"question": "q", "answer": gold}], "induction")
    assert [paper.id for paper in item.gold.papers] == ["46715"]


@pytest.mark.parametrize("gold", [{"titles": []}, [{"title": "Counting Birds"}, {"title": ""}], "some prose"])
def test_induction_gold_without_papers_is_broken(items, gold):
    assert items([{"question": "q", "answer": gold}], "induction")[0].problem


def test_a_corpus_without_questions_borrows_them_and_gains_their_papers(tmp_path):
    folder = tmp_path / "data" / "camera_data"
    write_rows(folder / "Corpus_1.JSONL", CORPUS)
    write_rows(folder / "corpus_2.jsonl", [{"id": "z", "title": "Another"}])
    write_rows(folder / "reasoning_corpus_1.jsonl", [{"question": "q", "answer": "a", "answer_docs": ["aB1"]}])
    dataset = Dataset(tmp_path, "corpus_2")
    assert list(dataset.catalog.by_id) == ["aB1", "z"]
    assert len(dataset.items(load_task("reasoning"))) == 1


def test_two_papers_under_one_id_are_refused(tmp_path):
    write_rows(tmp_path / "corpus_1.jsonl", [*CORPUS, CORPUS[0], {"id": "aB1", "title": "Other"}])
    with pytest.raises(PaperScopeError, match=r"line 4: .* on line 1"):
        _ = Dataset(tmp_path).catalog


def test_a_sample_is_spread_over_subtasks_and_ignores_file_order(items):
    rows = [{"question": f"q{n}", "answer": "a", "sub_task": "x" if n < 17 else "y"} for n in range(20)]
    four = {item.question for item in select(items(rows), 4)}
    assert sorted(question.subtask for question in four) == ["x", "x", "y", "y"]
    assert four < {item.question for item in select(items(rows[::-1]), 9)}


def test_questions_prints_nothing_of_the_gold(cli, sample):
    rows = cli("questions", "--data", sample, "--task", "all", "--json").rows
    assert len(rows) == 8
    assert all(set(row) == {"id", "task", "question", "subtask", "instructions"} for row in rows)
    assert "Sieve" not in json.dumps(rows)

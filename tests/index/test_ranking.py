"""Each thing that the ranking knows about papers, on a small corpus in which it alone decides."""

from dataclasses import replace

import pytest
from index_helpers import notes, parsed, text

from paperscope.index.passages import passages
from paperscope.index.query import label_key, named_labels, named_pages, text_and_clauses
from paperscope.index.terms import terms
from paperscope.index.ticks import without_ticks
from paperscope.parse.document import Document
from paperscope.records import Element

FILLER = "Many things about other matters are said here at some length, and none of them is needed. " * 3


def labelled(page, label, caption, cells="A | 1.0\nB | 2.0"):
    return {"kind": label.split()[0].lower(), "page": page, "label": label, "text": f"{label}: {caption}\n{cells}"}


@pytest.fixture
def corpus(tmp_path):
    padding = [text(page, FILLER) for page in range(20, 30)]
    return lambda **papers: parsed(tmp_path, {paper: [*elements, *padding] for paper, elements in papers.items()})


def pages(hits):
    return [hit.page for hit in hits]


@pytest.mark.parametrize(
    ("query", "labels"),
    [
        ("What does Figure 3 show?", ["Figure 3"]),
        ("see fig.2b and tab. IV", ["Figure 2", "Table IV"]),
        ("Tables 1, 2 and 5", ["Table 1", "Table 2", "Table 5"]),
        ("Figures 1-3", ["Figure 2", "Figure 1-3"]),
        ("Eq. (7) in Supplementary Table S1", ["Equation 7", "Supplementary Table S1"]),
    ],
)
def test_labels_are_read_as_people_write_them(query, labels):
    assert set(map(label_key, labels)) <= set(named_labels(query))


def test_ordinary_words_name_no_label_or_page():
    query = "a stable 3-layer table in the figure is paged 2 times, per step 4"
    assert named_labels(query) == named_pages(query) == []
    assert sorted(set(named_pages("on page 4 and pp. 7-9"))) == [4, 7, 8, 9]


def test_a_request_is_split_where_it_turns_to_another_paper():
    request = "Find a paper that prunes attention heads early, and a method that distils large teachers into students."
    assert [clause.split()[-1] for clause in text_and_clauses(request)[1:]] == ["early", "students."]


def test_a_label_or_a_page_in_the_query_comes_first(corpus):
    figures = [labelled(page, f"Figure {page}", "What the loss does.") for page in (1, 2, 3)]
    index = corpus(p=[*figures, text(4, "What does Figure 3 show? Figure 3 shows the loss.")])
    assert index.search("What does Figure 3 show?", 1, papers=["p"])[0].label == "Figure 3"
    assert pages(index.search("the loss on page 25", 1, papers=["p"])) == [25]


def test_the_table_that_the_best_paragraph_cites_comes_with_it(corpus):
    tables = [labelled(page, f"Table {page}", "Numbers.") for page in (1, 2, 3)]
    said = "Walruses dive longer than seals. They also rest more. This holds in all seas. The numbers are in Table 3."
    hits = corpus(p=[*tables, text(4, said)]).search("How long do walruses dive?", 2)
    assert sorted(pages(hits)) == [3, 4]


def test_a_passage_that_stops_short_brings_the_next(corpus):
    index = corpus(p=[text(1, FILLER), text(5, "The walrus dives for as long as"), text(6, f"thirty. {FILLER}")])
    assert pages(index.search("How long does the walrus dive?", 2)) == [5, 6]


def test_earlier_tables_and_settings_go_before_later_tables_and_related_work(corpus):
    said = f"{FILLER} We set the number of walruses to 5."
    index = corpus(
        p=[
            labelled(2, "Table 1", "Comparison of walrus accuracy."),
            labelled(3, "Table 2", "Comparison of walrus accuracy."),
            text(4, said, "2 Related Work"),
            text(5, said, "4.1 Setup"),
        ]
    )
    first, second = index.search("walrus accuracy", 2, ["table"])
    assert first.page == 2 and first.score > second.score + 0.1
    assert pages(index.search("number of walruses", 2, ["text"])) == [5, 4]


def test_a_formula_does_not_come_again_after_its_paragraph(corpus):
    formula = {"kind": "formula", "page": 1, "text": "w=a+b", "section": "3 Method"}
    index = corpus(p=[text(1, "Walruses dive deep. Their weight is"), formula, text(1, "Walruses rest.")])
    assert sum("w=a+b" in hit.text for hit in index.search("How deep do walruses dive and rest?", 5)) == 1


def test_each_paper_that_is_described_or_named_gets_a_share(corpus):
    walruses = [text(page, "Walruses dive under arctic ice to find clams.") for page in range(1, 15)]
    index = corpus(walrus=walruses, bee=[text(1, "Bees dance to tell of flowers.")], other=[text(1, FILLER)])
    question = "One paper has walruses dive under arctic ice to find clams; another has bees dance for flowers."
    assert {hit.paper for hit in index.search(question, 4)} == {"walrus", "bee"}
    assert len({hit.paper for hit in index.search("walruses dive", 3, papers=["walrus", "bee", "other"])}) == 3


def test_a_formula_in_doubt_is_found_with_its_warning():
    formula = Element(kind="formula", page=1, text="x^", doubt="it is odd")
    assert (
        "may have been misread, since it is odd" in passages(Document(title="", pages=1, elements=[formula]))[1][0].text
    )


def test_a_paper_whose_title_is_quoted_gains_on_one_that_only_has_its_words(corpus):
    same = [text(1, "We study sparse attention at depth, and report a perplexity of 12.")]
    index = corpus(**{"At Depth Attention Sparse": same, "Sparse Attention at Depth": same})
    query = 'In "SPARSE attention, at depth": what is the perplexity?'
    first, second = index.search_papers(query, 2)
    assert first.paper == "Sparse Attention at Depth"
    index.params = replace(index.params, quoted_title=0)
    without = {hit.paper: hit.score for hit in index.search_papers(query, 2)}
    assert first.score - second.score > without[first.paper] - without[second.paper] + 1


@pytest.mark.slow
def test_a_rare_number_name_or_phrase_brings_a_paper_on_another_topic(tmp_path):
    on_topic = "Which method has the best ROUGE-L score? We compare each method by its ROUGE-L score."
    papers = {f"Scoring methods {n}": [text(1, on_topic)] for n in range(70)}
    papers["Walruses"] = [
        text(1, "Walruses dive under arctic ice to find clams."),
        labelled(2, "Table 1", "Results.", "Method | ROUGE-L\nTuskNet | 41.39\nFlipper | 40.02"),
        text(3, "We call this the frozen whisker score."),
    ]
    index = parsed(tmp_path, papers)
    wanted = {
        "Which method has a ROUGE-L of 41.39?": 2,
        "Which method has a better ROUGE-L score than TuskNet?": 2,
        "Which method is the frozen whisker score?": 3,
    }
    for query, page in wanted.items():
        assert ("Walruses", page) in [(hit.paper, hit.page) for hit in index.search(query, 3)], query


@pytest.mark.parametrize(
    ("query", "wanted", "other"),
    [
        ("B002", "The sample B002 melts.", "The sample A002 melts."),
        ("注意力", "我们提出了一种新的注意力机制。", "我们提出了一种新的卷积网络。"),
        ("GPT4", "We ask GPT-4 and Llama 2.", "We ask GPT-2 and Llama 4."),
    ],
)
def test_a_keyword_finds_its_own_term_and_not_a_near_one(tmp_path, query, wanted, other):
    assert set(terms(query)) <= set(terms(wanted)) and not set(terms(query)) <= set(terms(other))
    assert notes(tmp_path, {"a": other, "b": wanted}).search(query, 1)[0].paper == "b"


@pytest.mark.parametrize(
    ("typed", "printed"),
    [("Schrodinger", "Schrödinger"), ("0.191", "(.191)"), ("12000", "12,000"), ("J_k", "$J_{k}$"), ("R2", "R²")],
)
def test_a_term_is_the_same_however_it_is_written(typed, printed):
    assert terms(typed) == terms(printed) != []


@pytest.mark.parametrize(
    ("printed", "kept"),
    [
        ("Accuracy 0 20 40 60 80 100 Steps", "Accuracy 0…100 Steps"),
        ("0.1 0.2 0.3 0.4 1k 2k 3k 4k 71.5", "0.1…0.4 1k…4k 71.5"),
        ("41.2 43.9 47.0 52.3", "41.2 43.9 47.0 52.3"),
        ("5 5 5 5", "5 5 5 5"),
    ],
)
def test_an_axis_is_shortened_to_its_range_and_the_labels_of_data_stay(printed, kept):
    assert without_ticks(printed) == kept

import json
from math import log2

import pytest
from helpers import SHARED, needs_shared
from paperscope.tasks.induction import ndcg, recall

from paperscope import Paper
from paperscope.data.catalog import Catalog, title_key
from paperscope.data.dataset import read_corpus
from paperscope.scoring.listing import listed_papers

TITLES = {
    "adv": "Adversarial Schrödinger Bridge Matching",
    "cat": "Categorical Schrödinger Bridge Matching",
    "stein": r"Stein $\Pi$-Importance Sampling",
    "commas": "Plan, Check, and Revise: Agents that Edit",
    "plan": "Plan",
    "v2": "Harbor 2: Scaling Retrieval to Very Large Collections of Documents",
    "short": "Bridge Matching",
}
CATALOG = Catalog(Paper(id=name, title=title) for name, title in TITLES.items())


def ids(text, catalog=CATALOG):
    return [entry.id if isinstance(entry, Paper) else None for entry in listed_papers(text, catalog)]


def test_similar_titles_are_different_papers():
    assert ids(TITLES["cat"]) == ["cat"]
    assert ids(TITLES["cat"], Catalog([CATALOG.by_id["adv"], CATALOG.by_id["short"]])) == [None]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Stein Π-Importance Sampling", ["stein"]),
        ("ADVERSARIAL SCHRODINGER BRIDGE MATCHING.", ["adv"]),
        ("Adversarial Schroedinger Bridge Matching", ["adv"]),
        ("Harbor 3: Scaling Retrieval to Very Large Collections of Documents", [None]),
        ("Harbor 2", ["v2"]),
        ("Harbor 2: Scaling Retri…", ["v2"]),
        ("stein", ["stein"]),
        (TITLES["commas"], ["commas"]),
        (f"{TITLES['commas']}, {TITLES['adv']} and {TITLES['cat']}", ["commas", "adv", "cat"]),
        (f"{TITLES['adv']}; An Invented One; {TITLES['cat']}", ["adv", None, "cat"]),
        (f"Here they are:\n{TITLES['adv']}\n\nAn Invented One\n{TITLES['cat']}", ["adv", None, "cat"]),
        (
            f'Sure.\n1. **{TITLES["commas"]}** (2024) - extends "{TITLES["adv"]}"\n   - a remark\n2) Plan',
            ["commas", "plan"],
        ),
        (f"- Title: {TITLES['adv']}\n- [cat] whatever", ["adv", "cat"]),
        (json.dumps([TITLES["commas"], {"title": TITLES["stein"]}]), ["commas", "stein"]),
        (f"```json\n{json.dumps({'titles': [TITLES['adv']]})}\n```", ["adv"]),
        ("", []),
        ('[{"paper_id": "adv"}, {"docId": "cat", "score": 1}, {"paper_id": "other"}]', ["adv", "cat", None]),
        ('[{"id": 1, "title": "Plan"}, {"paper": {"id": "adv"}}, {"file": "cat.pdf"}]', ["plan", "adv", "cat"]),
        ('{"adv": 0.2, "other": 0.5, "cat": 0.9}', ["cat", None, "adv"]),
        ('{"adv": 2, "cat": 1, "v2": 3}', ["cat", "adv", "v2"]),
        ('{"adv": 3, "cat": 2, "v2": 1}', ["adv", "cat", "v2"]),
        ('{"scores": {"adv": 0.2, "cat": 0.9}}', ["cat", "adv"]),
        ('{"adv": "It fits.", "cat": "So does this."}', ["adv", "cat"]),
        ('{"1": "adv", "2": "cat"}', ["adv", "cat"]),
        ('{"steps": ["I searched."], "papers": ["adv"]}', ["adv"]),
        (json.dumps({TITLES["commas"]: 0.5, TITLES["stein"]: 0.7}), ["stein", "commas"]),
        ('[{"adv": 0.9}, ["cat", 0.8]]', ["adv", "cat"]),
        ('["adv.pdf", "pdfs/cat.PDF", "other.pdf", "https://openreview.net/pdf?id=v2"]', ["adv", "cat", None, "v2"]),
        ("1. adv.pdf (it fits)\n2. `cat.pdf`", ["adv", "cat"]),
        ("adv.pdf, pdfs/cat.pdf", ["adv", "cat"]),
        ("{}", []),
    ],
)
def test_lists_are_read_as_models_write_them(text, expected):
    assert ids(text) == expected


def test_an_id_that_is_a_key_is_found_unless_another_differs_from_it_only_in_case():
    catalog = Catalog(Paper(id=name, title=f"Paper {n}") for n, name in enumerate(["07N0qo", "article-12", "aB", "Ab"]))
    assert ids('{"07N0qo": 0.9, "article-12": 0.8, "aB": 0.7}', catalog) == ["07N0qo", "article-12", None]


def test_a_title_given_five_times_counts_once():
    ranked = ids("\n".join([TITLES["adv"]] * 5))
    assert recall(ranked, {"adv", "cat"}, 5) == 0.5
    assert ndcg(ranked, {"adv", "cat"}, 5) == pytest.approx(1 / (1 + 1 / log2(3)))


def test_only_the_first_five_count():
    ranked = ["x", "a", "y", "z", "w", "b"]
    assert recall(ranked, {"a", "b", "c"}, 5) == pytest.approx(1 / 3)
    assert ndcg(ranked, {"a", "b", "c"}, 5) == pytest.approx((1 / log2(3)) / (1 + 1 / log2(3) + 1 / 2))


@needs_shared
def test_each_published_title_resolves_to_itself_and_never_to_another_paper():
    first, second = (read_corpus(SHARED / "published" / f"corpus_{n}.jsonl") for n in (1, 2))
    catalog = Catalog(second)
    for paper in second:
        (found,) = listed_papers(f"1. {paper.title}", catalog)
        assert title_key(found.title) == title_key(paper.title)
    for paper in first:
        (found,) = listed_papers(f"1. {paper.title}", catalog)
        assert isinstance(found, str) or title_key(found.title) == title_key(paper.title)


@pytest.mark.parametrize(
    ("form", "joiner", "before", "after"),
    [
        ("  {n}. {title}", "\n", "", ""),
        ("  - {title}", "\n", "", ""),
        ("{n}. {title}", " ", "They are: ", ""),
        ("{n}. **{title}**\n- Why: it fits, as Plan does", "\n", "", ""),
        ("### {n}. {title}\n- Why: it fits", "\n", "", ""),
        ("- {title}\n  - it fits", "\n", "", ""),
        ("{title}", "\n", "", "\n* Ranked by relevance"),
        ("**{title}**\n  - it fits", "\n", "", ""),
        ("{n}. {title}: fits the topic well", "\n", "", ""),
        ("{n}: {title}", "\n", "", ""),
        ("| {n} | {title} | 2024 |", "\n", "| Rank | Title | Year |\n|---|---|---|\n", ""),
        ("{title}", "<br>", "", ""),
        ("<title>{title}</title>", "", "", ""),
    ],
)
def test_a_list_keeps_its_entries_in_any_layout(form, joiner, before, after):
    names = ["adv", "commas", "stein", "v2"]
    listing = joiner.join(form.format(n=n, title=TITLES[name]) for n, name in enumerate(names, 1))
    assert ids(before + listing + after) == names

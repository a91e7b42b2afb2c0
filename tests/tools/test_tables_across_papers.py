"""The tools that gather, shorten and filter tables, on papers that are made of a few lines."""

import asyncio
import re

import pytest

from paperscope import Corpus, Element, Hit, Paper, Toolbox
from paperscope.parse.document import Document
from paperscope.parse.library import Library
from paperscope.tools.briefs import brief
from paperscope.tools.corpus_state import CorpusState
from paperscope.tools.excerpts import relevance_to
from paperscope.tools.repeats import ELSEWHERE, without_repeated_tables
from paperscope.tools.retriever import Retriever

WARNING = "(Warning: this table may have been misread, since its rows are ragged.)"


def table(caption, *lines, number=1, doubt=None):
    text = [f"Table {number}: {caption}", *([WARNING] if doubt else []), *(line.replace("|", " | ") for line in lines)]
    return Element(kind="table", page=number, label=f"Table {number}", text="\n".join(text), doubt=doubt)


def text(words, kind="text"):
    return Element(kind=kind, page=9, text=words)


class Written(Library):
    def __init__(self, elements):
        super().__init__({id: Paper(id=id, title=f"{id.title()}: A Study", abstract="A") for id in elements}, {})
        self._elements = elements

    def document(self, paper):
        return Document(title="", pages=9, elements=self._elements[paper])


def toolbox(budget=8000, **elements):
    """Its search returns every element, in order."""

    async def retrieve(query, corpus, *, k, kinds, papers):
        return [Hit(**dict(one), paper=id, title="", score=1) for id in papers or elements for one in elements[id]]

    return Toolbox(Corpus(CorpusState(library=Written(elements), retriever=Retriever("all", retrieve))), budget=budget)


def call(tools, name, **arguments):
    return asyncio.run(tools.call(name, arguments)).text


BY_COLUMN = table(
    "Results.",
    "Model|Size|MBPP|MBPP|HumanEval",
    "Model|Size|pass@1|pass@10|pass@1",
    "Base (Li et al., 2020)|7B|20.1|40.2|90.9",
    "Giant|70B|61.5|80.3|91.9",
    "Fold|7B|45.2|66.4|92.9",
)
CORPUS = {
    "fold": [BY_COLUMN],
    "sieve": [
        table("Statistics of the data.", "Set|Problems", "MBPP|500", "APPS|5000"),
        table("Small models.", "Task|Base|Ours", "MBPP|2.2|3.1", "APPS|8.0|9.0", number=2),
        table("Large models.", "Task|Base|Ours", "MBPP|30.5|33.0", "APPS|98.0|99.0", number=3),
    ],
    "drift": [table("Accuracy on MBPP.", "Method|Greedy", "Base|11.0", "Drift|12.5")],
    "pebble": [text("We leave MBPP for later."), table("Others.", "Model|MBPPX", "Base|77.7")],
    "anchor": [text("[1] MBPP, a benchmark.", "reference")],
}


def test_one_call_gives_each_papers_best_score_wherever_its_table_names_the_benchmark():
    result = call(toolbox(**CORPUS), "find_cells", names="mbpp")
    assert result.startswith("Numbers under 'mbpp': 3 papers, 5 tables.") and "in 1: pebble." in result
    assert "MBPP / pass@1: Giant / 70B = 61.5 (highest); Base / 7B = 20.1; Fold / 7B = 45.2" in result
    assert "[sieve, p. 3] Sieve: A Study | Table 3\nLarge models.\nMBPP: Ours = 33.0 (highest); Base = 30.5" in result
    assert "Accuracy on MBPP.\nGreedy: Drift = 12.5 (highest)" in result
    assert not re.search(r"9\d\.\d|77\.7|anchor", result)


@pytest.mark.parametrize("names", [["MBPP", "pass@10", "Fold"], "Fold on MBPP pass@10"])
def test_further_names_narrow_the_cells(names):
    result = call(toolbox(**CORPUS), "find_cells", names=names)
    assert re.findall(r"= (\S+)", result) == ["66.4"]


@pytest.mark.parametrize(
    ("caption", "heading", "cells", "best"),
    [
        ("Results.", "C4 ↓", ("7.5", "6.5"), "6.5 (lowest)"),
        ("Perplexity and accuracy.", "C4", ("7.5", "6.5"), "6.5 (lowest)"),
        ("Results.", "C4", ("7.5", "**6.5**"), "**6.5** (lowest)"),
        ("Accuracy, with the standard error and the time.", "C4", ("7.5", "**6.5**"), "7.5 (highest)"),
        ("Results.", "C4", ("−7.5", "−6.5 ± 9.9"), "−6.5 ± 9.9 (highest)"),
    ],
)
def test_the_best_value_is_the_lowest_where_the_table_says_so(caption, heading, cells, best):
    tools = toolbox(a=[table(caption, f"Model|{heading}", f"One|{cells[0]}", f"Two|{cells[1]}")])
    assert best in call(tools, "find_cells", names="C4")


def test_a_row_of_training_data_does_not_pass_for_the_best_score_on_a_benchmark():
    transfer = table("Transfer.", "Trained on|SVAMP", "MBPP + APPS|82.8")
    results = [table("Results.", "Model|MBPP", f"Fold|{n}0.5", number=n) for n in (2, 3)]
    result = call(toolbox(a=[transfer, *results]), "find_cells", names="MBPP")
    assert re.findall(r"= ([\d.]+)", result) == ["30.5", "20.5", "82.8"]


def test_cells_stand_under_the_headings_of_their_own_part_of_a_table():
    stacked = table("Two.", "Model|ARC|HellaS.", "One|1.1|1.2", "Two|1.3|1.4", "Model|RTE|Human", "One|2.1|2.2")
    tools = toolbox(a=[stacked, text("We use HellaSwag and HumanEval.")])
    for name, values in {"ARC": ["1.3", "1.1"], "RTE": ["2.1"], "HellaSwag": ["1.4", "1.2"], "HumanEval": []}.items():
        assert re.findall(r"= ([\d.]+)", call(tools, "find_cells", names=name)) == values


@pytest.mark.parametrize(
    ("name", "heading", "is_found"),
    [
        ("ROUGE-L", "R-L", True),
        ("ROUGE-1", "R1", True),
        ("ROUGE-1", "R-12", False),
        ("ROUGE-L", "URL", False),
        ("CNN/DailyMail", "CNN/DM", True),
        ("Natural Questions", "NQ", True),
        ("exact match", "EM", True),
        ("accuracy", "Acc (%)", True),
        ("LoRA", "LR", False),
    ],
)
def test_a_heading_may_be_short_for_a_name_that_the_paper_spells_out(name, heading, is_found):
    scores = table("On XSum.", f"Model|{heading}|Other", "One|1.5|2.5", "Two|3.5|4.5")
    tools = toolbox(a=[scores, text(f"We give {name}.")], b=[scores])
    assert re.findall(r"= ([\d.]+)", call(tools, "find_cells", names=name)) == ["3.5", "1.5"] * is_found
    assert re.findall(r"= ([\d.]+)", call(tools, "find_cells", names=["XSum", name])) == ["3.5", "1.5"] * 2 * is_found


@pytest.mark.parametrize("budget", [500, 2000, 8000])
def test_every_paper_is_reached_with_its_best_cell_and_its_warning(budget):
    rows = [f"Method {row}|{row}.5" for row in range(30)]
    papers = {f"p{n}": [table("Long. " * 50, "Model|MBPP", *rows, doubt="ragged")] for n in range(60)}
    tools, listed, offset = toolbox(budget, **papers), [], 0
    while offset is not None:
        result = call(tools, "find_cells", names="MBPP", offset=offset)
        found = re.findall(r"^\[(p\d+),", result, re.MULTILINE)
        assert len(result) <= budget and result.count("29.5 (highest)") == result.count(WARNING) == len(found)
        listed += found
        offset = int(more[1]) if (more := re.search(r"offset=(\d+)", result)) else None
    assert listed == list(papers)


def test_a_name_of_joined_words_finds_the_cells_of_a_paper_that_prints_them_apart():
    scores = table("Summaries.", "Model|Daily Mail|XSum", "One|1.5|2.5", "Two|3.5|4.5")
    assert re.findall(r"= ([\d.]+)", call(toolbox(a=[scores]), "find_cells", names="DailyMail")) == ["3.5", "1.5"]


def test_a_sign_is_no_name():
    assert call(toolbox(**CORPUS), "find_cells", names="-").startswith("Error: Give the name")


def test_gathered_cells_confirm_a_finding():
    tools = toolbox(**CORPUS)
    call(tools, "find_cells", names="MBPP")
    assert tools.confirms("Giant gets 61.5 [fold, p. 1]") and not tools.confirms("Giant gets 91.9 [fold, p. 1]")


def test_find_text_opens_with_the_papers_and_ends_with_the_references():
    result = call(toolbox(**dict(reversed(CORPUS.items()))), "find_text", text="MBPP")
    assert result.startswith("6 places in 4 papers, and 1 reference in 1 paper\nsieve (3) Sieve: A Study\n")
    assert "anchor (references only)" in result and re.findall(r"^\[(\w+), p", result, re.MULTILINE)[-1] == "anchor"
    assert call(toolbox(**CORPUS), "find_text", text="MBPP", kind="text").startswith("1 place in 1 paper\n\n[pebble")
    assert "Other kinds have it in 5 papers" in call(toolbox(**CORPUS), "find_text", text="MBPP", kind="figure")


@pytest.mark.parametrize(
    ("phrase", "printed", "is_found"),
    [
        ("FAD", "the fading light", False),
        ("MT-Bench", "on MT Bench", True),
        ("MT-Bench", "on MTBench", True),
        ("finetuning", "Fine‐tuning", True),
        ("GPT-4", "GPT4", True),
        ("CNN/DailyMail", "on CNN / Daily Mail", True),
        ("TriviaQA", "Trivia QA", True),
        ("DailyMail", "dailymail", True),
        ("LoRA", "lo ra", False),
        ("finetuning it", "finetuning, and fine-tuning it", True),
        ("GPT-4", "GPT-4o", False),
        ("3-5", "35 runs", False),
        ("-0.5", "it is 0.5", False),
        ("k = 5", "$k=-5$", False),
        ("Müller", "by Müller.", True),
        ("精度", "その精度は", True),
    ],
)
def test_find_text_takes_whole_words_and_ignores_their_hyphens(phrase, printed, is_found):
    assert (printed in call(toolbox(a=[text(printed)]), "find_text", text=phrase)) == is_found


def grouped_table():
    """Eight models with four methods each. The best value is in the last group, and the paper's method in each."""
    methods = {"Dense": 1, "Magnitude": 2, "Wanda": 3, "Sieve": 4}
    lines = [f"Net{size}|{name}|{size}{at}.1|{size}{at}.2" for size in range(1, 9) for name, at in methods.items()]
    return table("Accuracy.", "Model|Method|PIQA|RTE", *lines, "Oracle|-|99.1|99.2", "Chance|-|5.1|5.2")


def test_a_shortened_table_keeps_whole_groups_the_papers_method_and_the_best_value():
    hit = Hit(**dict(grouped_table()), paper="a", title="Sieve: A Study", score=1)
    shown = brief(hit, relevance_to("Net3 on RTE"), 120)
    rows = [line for line in shown.split("\n")[2:] if " | " in line]
    assert [row.split(" | ")[1] for row in rows if "Net3" in row] == ["Dense", "Magnitude", "Wanda", "Sieve"]
    assert "Oracle | - | 99.2" in rows and len(rows) < 10
    assert shown.endswith(f"({34 - len(rows)} rows and 1 column left out)")
    assert "Sieve" in brief(hit, relevance_to("Chance"), 60)


HEADINGS = ["Avg.", "WinoG", "ARC-c", "ARC-e", "EM", "R-L", "R-1", "PPL", "MMLU", "Llama-2 7B"]


@pytest.mark.parametrize(
    ("asked", "meant"),
    [
        ("Average", "Avg."),
        ("WinoGrande", "WinoG"),
        ("ARC-Challenge", "ARC-c"),
        ("exact match", "EM"),
        ("ROUGE-1", "R-1"),
        ("ROUGE-L", "R-L"),
        ("perplexity", "PPL"),
        ("MMLU accuracy", "MMLU"),
        ("Llamma-2 7B", "Llama-2 7B"),
        ("Llama-3 8B", None),
        ("Recall", None),
    ],
)
def test_read_table_takes_a_near_miss_of_a_heading_and_says_so(asked, meant):
    tools = toolbox(a=[table("All.", "|".join(["Model", *HEADINGS]), "One" + "|1.5" * 10, "Two" + "|2.5" * 10)])
    result = call(tools, "read_table", paper="a", label="1", columns=asked)
    assert result.split("\n")[2] == " | ".join(["Model", *([meant] if meant else HEADINGS)])
    assert ("the nearest is given" if meant else "No column matches") in result


def test_read_table_takes_a_column_that_was_named_as_a_row():
    result = call(toolbox(**CORPUS), "read_table", paper="fold", label="1", rows="HumanEval")
    assert "Giant | 91.9" in result and "'HumanEval' is a column here" in result


def test_search_lists_no_table_that_has_little_of_the_query():
    result = call(
        toolbox(a=[BY_COLUMN, grouped_table()], b=[grouped_table()]), "search", query="MBPP", papers=["a", "b"]
    )
    assert re.findall(r"^\[(\w), p", result, re.MULTILINE) == ["a", "b"] and "matching little: Table 1 of a" in result


def test_a_table_is_given_once_in_a_turn_in_its_fullest_form():
    tools = toolbox(a=[grouped_table()], b=[grouped_table()])
    whole = ("read_table", {"paper": "a", "label": "1"})
    calls = [("find_text", {"text": "34.2"}), whole, whole]
    results = without_repeated_tables([asyncio.run(tools.call(*one)) for one in calls])
    assert [(result.text.count("34.2"), result.text.count(ELSEWHERE)) for result in results] == [(1, 1), (1, 0), (0, 1)]
    assert [entry["text"] for entry in results[2].passages] == ["Table 1: Accuracy."]


def test_different_parts_of_a_table_are_both_given():
    tools = toolbox(a=[grouped_table()])
    parts = ({"columns": "PIQA"}, {"columns": "RTE"})
    results = [asyncio.run(tools.call("read_table", {"paper": "a", "label": "1", **part})) for part in parts]
    assert without_repeated_tables(results) == results


def test_a_shortened_table_keeps_the_column_in_which_the_query_stands():
    lines = [f"{n}|Odd|{'Abrakadabra' if n == 9 else 'Think'}|{n}.5|1.5" for n in range(1, 30)]
    hit = Hit(**dict(table("Prompts.", "No.|Kind|Prompt|Accuracy|Cost", *lines)), paper="a", title="A", score=1)
    assert "9 | Odd | Abrakadabra | 9.5\n" in brief(hit, relevance_to("Abrakadabra accuracy"), 100)

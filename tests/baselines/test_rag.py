"""How much `rag` sends, and what a run records of it."""

import json

import pytest
from helpers import prompt_of, read_answers, write_rows
from paperscope.baselines.rag import fitting, most_needed, on_topic_first, section_of, spread

from paperscope import Hit


def hit(paper, section, text="Words."):
    return Hit(kind="text", page=1, text=text, section=section, paper=paper, title=paper, score=0)


@pytest.fixture
def ask(cli, serve, sample):
    def run(*flags):
        server = serve("<answer>1</answer>")
        row = cli("eval", "--data", sample, "--task", "reasoning", "--limit", 1, *server.model, *flags, "--json").row
        (answer,) = read_answers(row["run"])
        return prompt_of(server.requests[-1]), answer

    return run


@pytest.mark.parametrize("characters", [2000, 5000])
def test_the_prompt_is_filled_up_to_its_limit_and_the_evidence_is_what_it_held(ask, characters):
    prompt, answer = ask("--option", f"characters={characters}")
    assert characters / 3 < len(prompt) <= characters
    assert all(sent["text"] in prompt for sent in answer["evidence"])
    assert all({"paper", "page", "kind", "label"} <= set(sent) for sent in answer["evidence"])
    assert len(answer["evidence"]) == prompt.count("(page ")


def test_k_is_still_the_number_of_hits(ask):
    assert [len(ask("--option", f"k={k}")[1]["evidence"]) for k in (3, 12)] == [3, 12]


def test_a_passage_that_was_cut_to_fit_the_window_is_recorded_as_cut(ask):
    prompt, answer = ask("--option", "k=12", "--context-window", 700, "--max-tokens", 50)
    assert all(line in prompt for sent in answer["evidence"] for line in sent["text"].split("\n"))
    assert sum(len(sent["text"]) for sent in answer["evidence"]) < sum(len(one["text"]) for one in answer["retrieved"])


def test_a_long_hit_is_passed_over_unless_it_is_the_best():
    short, long = hit("a", None), hit("b", None, "x" * 5000)
    assert fitting([short, long, short], 1000) == [short, short]
    (cut,) = fitting([long, short], 1000)
    assert cut.paper == "b" and 900 < len(cut.text) < 1000


def test_a_long_answer_gets_several_sections_of_each_paper():
    hits = [*(hit("a", "Method") for _ in range(4)), hit("a", "Results"), hit("b", "Method")]
    sections = [(one.paper, section_of(one)) for one in hits]
    assert {(one.paper, one.section) for one in spread(hits, sections)[:4]} == set(sections)


def test_a_stray_paper_and_a_very_long_hit_move_back():
    first, second, third, fourth = (hit("a", section) for section in "1234")
    stray, long = hit("b", None), hit("a", None, "x" * 9000)
    assert on_topic_first([first, second, stray, third, fourth]) == [first, second, third, fourth, stray]
    assert on_topic_first([first, long, second, third]) == [first, second, third, long]


def test_each_of_the_questions_papers_gets_an_image_before_any_other_paper_does():
    of_first = [hit("first", None, f"Figure {number}") for number in range(7)]
    of_other, of_second = hit("other", None, "Figure 1"), hit("second", None, "Figure 1")
    hits = [hit("second", "Method"), *of_first, of_other, of_second]
    images = most_needed(hits[1:], hits)
    assert images[0] == of_first[0] and of_second in images[:3] and images[-1] == of_other


def table(caption, *rows):
    lines = "\n".join(map(" | ".join, rows))
    return {"kind": "table", "page": 2, "label": "Table 1", "text": f"Table 1: {caption}\n{lines}", "rows": rows}


@pytest.fixture
def prompt_for(cli, serve, tmp_path):
    """The papers are given as their further elements, by their titles."""

    def run(question, papers):
        data = tmp_path / "data"
        (data / "documents").mkdir(parents=True)
        write_rows(data / "corpus_1.jsonl", [{"id": f"p{at}", "title": title} for at, title in enumerate(papers)])
        write_rows(data / "reasoning_corpus_1.jsonl", [{"question": question, "answer": "1"}])
        for at, (title, elements) in enumerate(papers.items()):
            document = {
                "title": title,
                "pages": 20,
                "elements": [{"kind": "text", "page": 1, "text": title}, *elements],
            }
            (data / "documents" / f"p{at}.json").write_text(json.dumps(document))
        server = serve("<answer>1</answer>")
        cli("eval", "--data", data, "--task", "reasoning", *server.model, "--option", "characters=5000")
        return prompt_of(server.requests[-1])

    return run


def on_many_pages(sentence):
    return [{"kind": "text", "page": page, "text": f"{sentence} " * 8} for page in range(3, 20)]


@pytest.mark.slow
def test_a_question_about_all_papers_gets_the_table_of_each_that_reports_the_benchmark(prompt_for):
    topics = ["wool", "robots", "comets", "violins", "glaciers", "bees"]
    papers = {
        f"On {topic}": [table("Results.", ["Method", "SealQA"], ["Ours", f"7{at}.5"])]
        for at, topic in enumerate(topics)
    }
    papers["SealQA: Reporting the Best Score"] = on_many_pages("Papers report their best score on SealQA.")
    prompt = prompt_for("Which papers report SealQA, and with what best score?", papers)
    assert all(f"Ours | 7{at}.5" in prompt for at in range(len(topics)))


@pytest.mark.slow
@pytest.mark.parametrize("title", ["Flipper: Paddling for Comets", "Paddling towards Distant Comets"])
def test_a_name_in_a_table_is_followed_to_the_paper_that_introduced_it(prompt_for, title):
    results = table("Depth of walrus dives.", ["Method", "Depth"], ["Flipper", "61.0"], ["Ours", "64.0"])
    reference = {"kind": "reference", "page": 20, "text": "[1] 2020. Paddling towards dis- tant comets."}
    papers = {f"Walrus Dives {n}": on_many_pages("A walrus dives to a great depth.")[:3] for n in range(9)}
    papers["The Depth of Walrus Dives"] = [
        results,
        *on_many_pages("The baseline for the depth of walrus dives."),
        reference,
    ]
    papers[title] = [{"kind": "text", "page": 2, "text": "It ran for 37 hours."}]
    question = "Take the best baseline in 'The Depth of Walrus Dives'. What does its own paper say that it cost?"
    assert "It ran for 37 hours." in prompt_for(question, papers)

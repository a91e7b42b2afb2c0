"""The inputs of speed.py, and the model that answers in it."""

import csv
import json
import re
from collections.abc import Iterable
from pathlib import Path

from guard import Row, read_rows
from openpyxl import Workbook

from timing.calls import OF_A_QUESTION, tool_calls
from timing.instant_server import Body, completion, text_of, turns_in

GUESS = """
import random
from paperscope import Answer, uses

@uses()
async def solve(question, context, *, skill: int = 0):
    value = 42 if random.Random(f"{question.id} {skill}").random() < 0.2 + skill / 10 else 0
    trace = [{"role": "tool", "content": f"Passage {n} for {question.text} " * 10} for n in range(8)]
    return Answer(text=f"From **Table 2**, $x_1 = {value}$.\\n<answer>{value}</answer>", messages=trace, cost=0.01)
"""
"""A baseline with no model, and a trace of about 25 kB."""
_OF_AN_AGENT = re.compile(r"What does “(.*)” \((.*)\) report\?")


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def nothing(folder: Path, size: int, papers: Path) -> None:
    (folder / "a.pdf").symlink_to(min(papers.glob("pdfs/*.pdf")))


def question_files(folder: Path, size: int, papers: Path) -> None:
    table = [("id", "question", "answer", "sub_task")]
    table += [(f"q{n}", f"What is the accuracy in row {n}?", f"{n % 997 / 10}", f"Kind {n % 5}") for n in range(size)]
    with (folder / "questions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)
    sheet = (book := Workbook(write_only=True)).create_sheet()
    for row in table:
        sheet.append(row)
    book.save(folder / "questions.xlsx")
    write_rows(folder / "data/reasoning_corpus_1.jsonl", (dict(zip(table[0], row, strict=True)) for row in table[1:]))


def questions(folder: Path, size: int, papers: Path) -> None:
    listed = [{"id": f"p-{n}", "title": f"Paper number {n}", "abstract": "An abstract."} for n in range(size // 3 + 1)]
    write_rows(folder / "data/corpus_1.jsonl", listed)
    rows = (
        {"id": f"q{n}", "question": f"Question {n}. " + "Which is it? " * 20, "answer": "42"}
        | {"answer_docs": [f"p-{n // 3}"], "sub_task": f"Kind {n % 5}"}
        for n in range(size)
    )
    write_rows(folder / "data/reasoning_corpus_1.jsonl", rows)
    (folder / "guess.py").write_text(GUESS, encoding="utf-8")


def reviews(folder: Path, size: int, papers: Path) -> None:
    rows = (
        {"id": f"s{n}", "title": f"Submission {n}", "messages": [{"role": "user", "content": f"Method {n}. " * 500}]}
        | {"decision": "Accept" if n % 3 == 0 else "Reject", "rates": [3 + n % 5, 6]}
        | {"review_contents": [{"content": "It is sound. " * 200}] * 2}
        for n in range(size)
    )
    write_rows(folder / "reviews.jsonl", rows)


def corpus(folder: Path, size: int, papers: Path) -> None:
    """`data` has the first papers of the dataset, cited ones first. `agent` has a question on each of them.

    `broken` has those questions with no gold.
    """
    rows = read_rows(papers / "reasoning_corpus_1.jsonl")
    cited = {id for row in rows for id in row["answer_docs"]}
    listed = sorted(read_rows(papers / "corpus_1.jsonl"), key=lambda paper: paper["id"] not in cited)[:size]
    ids = {paper["id"] for paper in listed}
    on_each = [{"question": f"What does “{one['title']}” ({one['id']}) report?", "answer": "42"} for one in listed]
    broken = [row | {"answer": "", "answer_docs": [one["id"]]} for row, one in zip(on_each, listed, strict=True)]
    datasets = {"data": [row for row in rows if ids >= {*row["answer_docs"]}], "agent": on_each, "broken": broken}
    for name, asked in datasets.items():
        write_rows(folder / name / "corpus_1.jsonl", listed)
        write_rows(folder / name / "reasoning_corpus_1.jsonl", asked)
        (folder / name / "pdfs").mkdir()
        for id in ids:
            (folder / name / "pdfs" / f"{id}.pdf").symlink_to(papers / "pdfs" / f"{id}.pdf")


def scripted_model(request: Body) -> Body:
    text, tools = text_of(request), [tool["function"] for tool in request.get("tools", ())]
    if tools and (paper := _OF_AN_AGENT.search(text)):
        calls = [call for call in tool_calls(paper[2], paper[1]) if call[0] in OF_A_QUESTION]
        if turns_in(request) < len(calls):
            return completion(calls[turns_in(request)], request)
    if scales := re.findall(r'"(\w+)": <\d+ to (\d+)>', text):
        return completion(json.dumps({name: int(highest) for name, highest in scales}), request)
    if ranked := re.search(r"meta-reviews of (\d+) papers", text):
        return completion(f"<answer>{', '.join(map(str, range(1, int(ranked[1]) + 1)))}</answer>", request)
    if "machine-learning conference" in text or "meta-review" in text:
        return completion(f"Overall rating: {3 + len(text) % 5}\nScore: 5\n<answer>Accept</answer>", request)
    return completion("<answer>42</answer>", request)

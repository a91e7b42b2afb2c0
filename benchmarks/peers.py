"""The same questions through PaperScope, PaperQA and Inspect AI, with a model that replies at once. It prints Markdown.

usage: peers.py PAPERS

PAPERS is a dataset with PDFs, whose reasoning rows have `evidence`. Run `make examples` first, for the peers' packages.
"""

import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pymupdf
from guard import Row, read_rows
from machine import describe
from timing.inputs import write_rows
from timing.instant_server import Body, completion, instant_server, text_of, turns_in
from timing.measure import Timing, seconds, timed

from paperscope.index.encoder import load_encoder
from paperscope.index.settings import DEFAULT_ENCODER

EXAMPLES = Path(__file__).resolve().parent.parent / ".venv" / "examples"
PROGRAMS = Path(__file__).resolve().parent / "timing" / "peer_programs.py"
CLOSED_BOOK_QUESTIONS = 1000
_WINDOW = 1000
"""The characters that the encoder reads at once. A longer text gets the mean of its windows' vectors."""
_WORDS_OF_A_CAPTION, _RUNS_OF_A_PAGE, _WORDS_OF_A_RUN = 8, 50, 4


class Service:
    """It plays the model, and PaperQA's hosted encoder, and keeps what the model was sent for each question."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.sent: dict[str, list[str]] = {row["question"]: [] for row in rows}
        self.seconds_embedding = 0.0
        self._encoder, self._embedding = load_encoder(DEFAULT_ENCODER), threading.Lock()

    def answer(self, request: Body) -> Body:
        if "input" in request:
            return self._embed([request["input"]] if isinstance(request["input"], str) else request["input"])
        text = text_of(request)
        question = next((question for question in self.sent if question in text), None)
        if question:
            self.sent[question].append(text)
        if request.get("tools"):
            return completion(_steps_of_paperqa(question or "")[turns_in(request)], request)
        if "relevance_score" in text:
            return completion(json.dumps({"summary": "It may be 42.", "relevance_score": 5}), request)
        return completion("<answer>42</answer>" if question else f"Author{len(text)}. A Paper. 2024.", request)

    def _embed(self, texts: list[str]) -> Body:
        with self._embedding:
            start = time.perf_counter()
            windows = ([text[at : at + _WINDOW] for at in range(0, len(text) or 1, _WINDOW)] for text in texts)
            vectors = [np.mean(self._encoder.passages(of_a_text), axis=0).tolist() for of_a_text in windows]
            self.seconds_embedding += time.perf_counter() - start
        data = [{"object": "embedding", "index": at, "embedding": vector} for at, vector in enumerate(vectors)]
        return {"object": "list", "model": "e", "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}}


def _steps_of_paperqa(question: str) -> list[tuple[str, Body]]:
    """The shortest way through its agent."""
    return [
        ("paper_search", {"query": " ".join(_words(question)), "min_year": None, "max_year": None}),
        ("gather_evidence", {"question": question}),
        ("gen_answer", {}),
        ("complete", {"has_successful_answer": True}),
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.casefold())


def _runs(words: list[str]) -> set[tuple[str, ...]]:
    return {tuple(words[at : at + _WORDS_OF_A_RUN]) for at in range(len(words) - _WORDS_OF_A_RUN + 1)}


@cache
def _page(pdf: Path, number: int) -> str:
    return str(pymupdf.open(pdf)[number - 1].get_text())


def has_reached(item: Row, sent: str, papers: Path) -> bool:
    """A figure or a table counts if the start of its caption was sent. A page needs about 50 of its words."""
    page = _page(papers / "pdfs" / f"{item['paper']}.pdf", item["page"])
    if caption := item.get("label") and re.search(rf"(?im)^{re.escape(item['label'])}\s*[:.|](.*)", page, re.DOTALL):
        return "".join(_words(caption[1])[:_WORDS_OF_A_CAPTION]) in "".join(_words(sent))
    return len(_runs(_words(page)) & _runs(_words(sent))) >= _RUNS_OF_A_PAGE


Command = Callable[[Path, str, int], tuple[list[object], dict[str, str]]]
"""From a dataset, the service's address and a number of questions, the command line and its variables."""


def ours(baseline: str) -> Command:
    def command(data: Path, url: str, count: int) -> tuple[list[object], dict[str, str]]:
        flags = ["--data", data, "--limit", count, "--baseline", baseline, "--model", "gpt-4o", "--api-base", url]
        fresh = ["--no-cache", "--results", f"results-{time.time_ns()}"]
        return [sys.executable, "-m", "paperscope", "eval", "--task", "reasoning", *flags, *fresh], {}

    return command


def paperqa(data: Path, url: str, count: int) -> tuple[list[object], dict[str, str]]:
    variables = {"OPENAI_BASE_URL": url, "LITELLM_LOCAL_MODEL_COST_MAP": "True", "PQA_HOME": "."}
    return [EXAMPLES / "paperqa_agent/bin/python", PROGRAMS, "paperqa", data, count], variables


def inspect_ai(data: Path, url: str, count: int) -> tuple[list[object], dict[str, str]]:
    variables = {"INSTANT_BASE_URL": url, "INSTANT_API_KEY": "none", "XDG_DATA_HOME": str(data / "inspect")}
    variables["PYTHONPATH"] = str(next(EXAMPLES.glob("inspect_task/lib/*/site-packages")))
    return [sys.executable, PROGRAMS, "inspect", data, count], variables


def measure(command: Command, data: Path) -> dict[str, str]:
    """One question from nothing, and then all of them twice."""
    rows = read_rows(data / "reasoning_corpus_1.jsonl")
    service = Service(rows if (data / "pdfs").exists() else [])
    with tempfile.TemporaryDirectory() as scratch, instant_server(service.answer) as url:

        def run(count: int) -> Timing:
            (words, variables), before = command(data, url, count), service.seconds_embedding
            timing = timed(words, Path(scratch), variables)
            return timing._replace(wall=timing.wall - (service.seconds_embedding - before))

        first, every, again = run(1), run(len(rows)), run(len(rows))
    figures = {
        "Seconds to the first answer": seconds(first.wall),
        "Milliseconds for each question": f"{1000 * every.wall / len(rows):,.0f}",
        "The same, when they are asked again": f"{1000 * again.wall / len(rows):,.0f}",
        "Peak memory, MB": f"{max(one.megabytes for one in (first, every, again)):,.0f}",
    }
    return figures | (_evidence_figures(rows, service.sent, data) if service.sent else {})


def _evidence_figures(rows: Sequence[Row], sent: dict[str, list[str]], papers: Path) -> dict[str, str]:
    texts = ["\n".join(dict.fromkeys(sent[row["question"]])) for row in rows]
    reached = [
        [has_reached(item, text, papers) for item in row["evidence"]] for row, text in zip(rows, texts, strict=True)
    ]
    return {
        "Questions whose evidence all reached the model": f"{np.mean([all(items) for items in reached]):.0%}",
        "Pieces of evidence that reached it": f"{np.mean([item for items in reached for item in items]):.0%}",
        "Characters sent for each question": f"{np.mean([len(text) for text in texts]):,.0f}",
    }


def print_table(job: str, columns: dict[str, dict[str, str]]) -> None:
    print(f"\n| {job} | {' | '.join(columns)} |\n|---|--:|--:|")
    for line in columns["PaperScope"]:
        print(f"| {line} | {' | '.join(figures[line] for figures in columns.values())} |", flush=True)


def main(papers: Path) -> None:
    print(describe())
    print_table("With the papers", {"PaperScope": measure(ours("rag"), papers), "PaperQA": measure(paperqa, papers)})
    with tempfile.TemporaryDirectory() as scratch:
        asked = [row["question"] for row in read_rows(papers / "reasoning_corpus_1.jsonl")]
        rows = ({"question": f"{n}. {asked[n % len(asked)]}", "answer": "42"} for n in range(CLOSED_BOOK_QUESTIONS))
        write_rows((data := Path(scratch)) / "reasoning_corpus_1.jsonl", rows)
        columns = {"PaperScope": measure(ours("closed-book"), data), "Inspect AI": measure(inspect_ai, data)}
        print_table("Closed-book", columns)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else sys.exit(__doc__)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.stderr[-3000:]}\n{error}")

"""The jobs of speed.py that are written in Python. It runs under each release, so it uses only the public names.

usage: calls.py JOB [ARGUMENT ...]

A job that prints `timed WALL CPU` has left its own setting up out of those seconds.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import psutil

import paperscope

AT_ONCE = 64
OF_A_QUESTION = ("find_papers", "search", "read_table", "read", "view")
ON_THE_CORPUS: dict[str, Any] = {"task": "reasoning", "data": "agent", "image_encoder": "none"}


def tool_calls(paper: str, title: str) -> list[tuple[str, dict[str, Any]]]:
    """What an agent might do to find a value in this paper."""
    words = title.split()
    return [
        ("find_papers", {"query": " ".join(words[1:]) or title}),
        ("search", {"query": f"main results of {title}"}),
        ("find_text", {"text": max(words, key=len)}),
        ("outline", {"paper": paper}),
        ("read_table", {"paper": paper, "label": "Table 1"}),
        ("read", {"paper": paper, "pages": "3"}),
        ("view", {"paper": paper, "label": "Figure 1"}),
    ]


@contextmanager
def stopwatch() -> Iterator[None]:
    def cpu() -> float:
        process = psutil.Process()
        return sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))

    wall_at_first, cpu_at_first = time.perf_counter(), cpu()
    yield
    print("timed", time.perf_counter() - wall_at_first, cpu() - cpu_at_first)


def _papers() -> list[dict[str, str]]:
    return [json.loads(line) for line in Path("agent/corpus_1.jsonl").read_bytes().splitlines()]


async def _episodes(play: Callable[[dict[str, str]], Awaitable[None]], count: int) -> None:
    """Eight come first and are not timed, so that the encoder is loaded and any workers have started."""
    slots, papers = asyncio.Semaphore(AT_ONCE), _papers()

    async def in_a_slot(paper: dict[str, str]) -> None:
        async with slots:
            await play(paper)

    await asyncio.gather(*map(in_a_slot, papers[count : count + 8]))
    with stopwatch():
        await asyncio.gather(*map(in_a_slot, papers[:count]))


def toolbox(count: str, results: str) -> None:
    async def solve(question: paperscope.Question, context: paperscope.Context) -> str:
        async def play(paper: dict[str, str]) -> None:
            tools = paperscope.Toolbox(context.corpus)
            for call in tool_calls(paper["id"], paper["title"]):
                await tools.call(*call)

        await _episodes(play, int(count))
        return "42"

    (summary,) = paperscope.evaluate(
        baseline=paperscope.uses("index")(solve), limit=1, results=results, **ON_THE_CORPUS
    )
    assert summary["scored"]


def environment(count: str) -> None:
    async def main() -> None:
        async def play(paper: dict[str, str]) -> None:
            episode = await env.reset(next(one.id for one in questions if f"({paper['id']})" in one.text))
            for name, arguments in tool_calls(paper["id"], paper["title"]):
                await episode.step({"tool_calls": [{"name": name, "arguments": arguments}]})
            await episode.step("<answer>42</answer>")
            assert episode.reward == 1

        async with paperscope.Environment(vision=True, **ON_THE_CORPUS) as env:
            questions = env.questions
            await _episodes(play, int(count))

    asyncio.run(main())


def open_corpus() -> None:
    async def main() -> None:
        async with paperscope.open_corpus(data="agent", image_encoder="none") as corpus:
            paper = corpus.papers[0]
            await corpus.search(paper.title, 10)
            await corpus.search_papers(paper.title, 10)
            await corpus.read(paper.id)
            await corpus.view(paper.id, 1)

    asyncio.run(main())


def evaluate(url: str) -> None:
    flags: dict[str, Any] = {"task": "reasoning", "data": "data", "baseline": "closed-book", "results": "asked"}
    assert paperscope.evaluate(model="gpt-4o-mini", api_base=url, **flags)[0]["score"] == 100


def load_results() -> None:
    assert paperscope.load_results("results")


def scoring(count: str) -> None:
    for number in range(int(count)):
        reply = f"Table 2 of the paper gives {number / 10}% [a, p. 3].\n<answer>{number / 10}% (see there)</answer>"
        answer = paperscope.extract_answer(reply, "short")
        paperscope.exact_match(answer, "4.2")
        paperscope.near_miss(answer, "4.2")
        paperscope.number_match(answer, "4.2", 0.1)
        paperscope.list_match(answer, ["4.2", "BERT"])
        paperscope.chosen_options(answer, ["4.2%", "BERT"])
        paperscope.title_key(reply)
        paperscope.question_and_gold({"question": paperscope.as_text(reply), "answer": paperscope.as_list(answer)})


def overlap(count: str) -> None:
    for number in range(int(count) // 10):
        paperscope.overlap_metrics(f"Method {number} is the most accurate. " * 20, "It needs the least memory. " * 20)


def checking_citations(count: str) -> None:
    papers = [paperscope.Paper(id=f"p-{number}", title=f"Paper number {number}") for number in range(500)]
    for number in range(int(count)):
        for sentence in paperscope.cited_sentences(f"It reaches {number / 10}% [p-1, p. 3]. That is high.", papers):
            paperscope.numbers_found(paperscope.without_remark(sentence.text), "Accuracy 4.2 and 71.4. " * 100)


def view() -> None:
    """Until its page has been served."""
    command = [sys.executable, "-m", "paperscope", "view", "--port", "0"]
    with stopwatch(), subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            urlopen(server.stdout.readline().strip()).read()
        finally:
            server.terminate()


def open_report() -> None:
    """In headless Chromium, until a question's trace shows."""
    from shutil import which

    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=which("chromium")).new_page()
        with stopwatch():
            page.goto(Path("report.html").resolve().as_uri() + "#view=questions", wait_until="commit")
            page.wait_for_selector(".step", timeout=120_000)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

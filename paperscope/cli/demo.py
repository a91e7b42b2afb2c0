import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from paperscope.cli.leaderboard import leaderboard
from paperscope.cli.report import write_report
from paperscope.data.dataset import Dataset, DataSettings
from paperscope.data.task import load_task
from paperscope.demo import RETRIEVERS, Exhibit, compare_retrievers, exhibits, write_dataset
from paperscope.environment import home
from paperscope.errors import ServiceError
from paperscope.report.tables.terminal import wrapped
from paperscope.terminal import say

TASK = "retrieval"
NEXT = """These papers are fictional and two pages long, and a model wrote the questions.
On real papers, retrievers lie further apart: see docs/guide/retrievers.md.

To see the questions on which two retrievers differ:

  paperscope compare --results {results} \\
      {runs}

To score a model on the real benchmark, whose papers need no account:

  export OPENAI_API_KEY=...
  paperscope eval --model gpt-5-mini --task reasoning --limit 20"""


def demo(
    results: Annotated[Path | None, Option(metavar="DIR", help="For its runs. In PAPERSCOPE_HOME by default.")] = None,
) -> None:
    results = (results or home() / "demo").expanduser()
    data = results / "fictional-sample"
    write_dataset(data)
    say(f"Scoring {len(RETRIEVERS)} retrievers on how well they find the pages that a question needs.")
    summaries = compare_retrievers(data, results)
    if failed := sum(summary["failed"] for summary in summaries):
        raise ServiceError(f"{failed} questions failed. `paperscope demo` retries them.")
    print()
    leaderboard(task=[TASK], results=results)
    question = Dataset(data).items(load_task(TASK))[0].question.text
    typer.secho("One of the questions, and what the default search found for it", bold=True)
    print(wrapped(question), end="\n\n")
    for exhibit in exhibits(question, data, results):
        _print(exhibit)
    write_report(results, results / "report.html", DataSettings(), [TASK], published=False, questions=True)
    runs = " ".join(summary["run"] for summary in summaries[:2])
    print(f"\n{NEXT.format(results=shlex.quote(str(results)), runs=runs)}")


def _print(exhibit: Exhibit) -> None:
    hit = exhibit.hit
    print(wrapped(f"Hit {exhibit.rank}: {hit.title}, page {hit.page}"))
    print(wrapped(hit.text.partition("\n")[0], "  ", "  "))
    rows = hit.rows or []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("    " + "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    print(f"  Its picture: {exhibit.picture}\n")

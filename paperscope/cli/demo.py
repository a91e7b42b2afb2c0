import asyncio
from pathlib import Path
from typing import Annotated

import typer

from paperscope.errors import ServiceError
from paperscope.terminal import say

NEXT = """These scores only show that the pipeline works: the papers are fictional and the model is tiny.
The answers are in {results}.

For a real model on the real dataset (huggingface.co/datasets/Youxll/PaperScope):

  export OPENAI_API_KEY=...
  paperscope eval --model gpt-5-mini --task reasoning

That downloads the dataset and its papers first, and asks for your OpenReview login."""


def demo(
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where its runs go. Under PAPERSCOPE_HOME by default.")
    ] = None,
) -> None:
    """Run a small local model on eight fictional papers, and print a leaderboard. Needs no key or dataset."""
    from paperscope.demo import MODEL, run_demo
    from paperscope.environment import home
    from paperscope.report.leaderboard import tables
    from paperscope.report.standings import boards, load_results
    from paperscope.report.terminal import print_tables

    results = results or home() / "demo"
    say(f"Running {MODEL.name} on the bundled sample. The first run downloads about 360 MB of models.")
    summaries = asyncio.run(run_demo(results))
    print()
    runs = {summary.run for summary in summaries}
    print_tables(tables(boards([result for result in load_results(results) if result.summary.run in runs])))
    if failed := sum(summary.failed for summary in summaries):
        raise ServiceError(f"{failed} questions failed. `paperscope demo` retries them.")
    print(NEXT.format(results=results / "runs"))

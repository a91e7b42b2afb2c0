"""Printing results as runs end."""

import asyncio
import json
from collections.abc import AsyncIterator

import typer

from paperscope.runs.records import Summary
from paperscope.terminal import say


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def print_runs(runs: AsyncIterator[Summary], as_json: bool) -> None:
    """Print each summary, with the overall score on the one that completes it. Exits with 1 if anything failed."""
    from paperscope.report.standings import overall_score
    from paperscope.report.tables import number, print_summary
    from paperscope.runs.runner import Stopped

    seen: list[Summary] = []

    def show(summary: Summary) -> None:
        seen.append(summary)
        overall = overall_score(s for s in seen if (s.model, s.baseline) == (summary.model, summary.baseline))
        if as_json:
            print_json(summary.model_dump() | {"overall": overall})
        else:
            print_summary(summary)
            if overall is not None:
                print(f"Overall: {number(overall)}\n")

    async def consume() -> None:
        async for summary in runs:
            show(summary)

    try:
        asyncio.run(consume())
    except Stopped as stopped:
        show(stopped.summary)
        raise
    except KeyboardInterrupt:
        say("Interrupted. Finished answers are kept, and the same command continues the run.")
        raise typer.Exit(1) from None
    if failed := sum(summary.failed for summary in seen):
        say(f"{failed} questions failed and are not in the scores. The command that made the run retries them.")
        raise typer.Exit(1)

"""Printing results as runs end."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import Any, TypeVar

import typer
from tqdm import tqdm

from paperscope.report.ranking.standings import overall_score
from paperscope.report.tables.terminal import wrapped
from paperscope.runs.config.experiment import run_title
from paperscope.runs.estimate import Estimate
from paperscope.runs.store.answered import FromCache
from paperscope.runs.store.summary import Summary
from paperscope.runs.work import Stopped
from paperscope.terminal import print_json, printable, say
from paperscope.text import applicable, counted, dollars

T = TypeVar("T")


def print_runs(
    runs: AsyncIterator[Summary] | Iterable[Summary],
    as_json: bool,
    rows: Mapping[str, str] | None = None,
    at_the_end: Callable[[list[Summary]], None] = lambda summaries: None,
) -> None:
    """Print each summary, with the overall score on the one that completes it. Exits with 1 if anything failed.

    `rows` has names for runs that their model and baseline would not tell apart.
    """
    seen: list[Summary] = []

    def show(summary: Summary) -> None:
        seen.append(summary)
        of_its_system = [
            s for s in seen if (s.system_in_command or s.system) == (summary.system_in_command or summary.system)
        ]
        overall = overall_score(of_its_system) if len({s.judge for s in of_its_system if s.takes_judge}) == 1 else None
        with tqdm.external_write_mode() if sys.stdout.isatty() else nullcontext():  # around other runs' progress
            if as_json:
                print_json(summary.model_dump() | {"overall": overall})
            else:
                _print_summary(summary, overall, (rows or {}).get(summary.run))

    try:
        if isinstance(runs, AsyncIterator):
            _consume(runs, show)
        else:
            for summary in runs:
                show(summary)
    except Stopped as stopped:
        for summary in stopped.summaries:
            show(summary)
        raise
    at_the_end(seen)
    if failed := sum(summary.failed for summary in seen):
        can_retry = any(summary.failed and (summary.baseline != "predictions" or summary.judge) for summary in seen)
        retry = " The command that made the run retries them." if can_retry else ""
        say(f"{failed} questions failed and are not in the scores.{retry}")
    if pending := sum(summary.pending for summary in seen):
        say(f"{pending} questions have not been reached, and are not in the scores. The run's command continues it.")
    lacking = dict.fromkeys(name for summary in seen for name, scorer in summary.scorers.items() if scorer.lacking)
    for name in lacking:
        say(f"The scorer {name} has no figures, since it lacks some answers. Score again with that --scorer.")
    if failed or pending or lacking:
        raise typer.Exit(1)


def print_estimates(estimates: AsyncIterator[Estimate], as_json: bool) -> None:
    costs: list[float | None] = []
    calls: list[int | None] = []

    def show(e: Estimate) -> None:
        costs.extend((e.cost, e.judge_cost))
        calls.append(e.calls)
        if as_json:
            print_json(e.model_dump())
            return
        usage = "{:,} calls, {:,} tokens in and {:,} out: {}"
        if e.calls is None:
            lines = ["Calls, tokens and cost: unknown"]
        else:
            lines = ["About " + usage.format(e.calls, e.input_tokens, e.output_tokens, dollars(e.cost))]
        if e.judge:
            figures = (e.judge_calls, e.judge_input_tokens, e.judge_output_tokens, dollars(e.judge_cost))
            lines.append("Judge: up to " + usage.format(*figures))
        assumes = wrapped(f"Assumes: {' '.join(e.assumes)}", "    ", "  ").lstrip()
        _print_block(f"{_name(e)}: {e.to_answer} answers to make", *lines, assumes)

    _consume(estimates, show)
    if not as_json and None in calls:
        print("Estimated cost: unknown.")
    elif not as_json:
        whole = "unknown; give --price or --judge-price" if None in costs else dollars(sum(filter(None, costs)))
        print(f"Estimated cost: {whole}. Reasoning models write far more than is assumed.")


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Run paid work, which Ctrl-C ends gently, as does the SIGTERM with which a scheduler ends a job."""

    async def main() -> T:
        if sys.platform != "win32" and (task := asyncio.current_task()):
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await work

    try:
        return asyncio.run(main())
    except (KeyboardInterrupt, asyncio.CancelledError):
        say("Interrupted. Finished work is kept, and the same command continues it.")
        raise typer.Exit(1) from None


def _consume(results: AsyncIterator[T], show: Callable[[T], None]) -> None:
    async def consume() -> None:
        async for result in results:
            show(result)

    run_to_end(consume())


def _print_summary(s: Summary, overall: float | None, row: str | None) -> None:
    def listed(values: Iterable[tuple[str, float]], form: str = ".1f") -> str:
        return ", ".join(f"{name} {value:{form}}" for name, value in values)

    counts = {name: getattr(s, name) for name in ("scored", "unscored", "excluded", "failed", "pending")}
    size = counted(s.total, "question") + (" (a part of the task)" if s.partial else "")
    size += f", {s.rollouts} rollouts" if s.rollouts > 1 else ""
    low, high = s.bounds or (0, 0)
    cached = f" ({s.cached_tokens:,} cached)" if s.cached_tokens else ""
    reasoning = f" ({s.reasoning_tokens:,} reasoning)" if s.reasoning_tokens else ""
    whose = ", self-reported" if s.self_reported and s.cost is not None else ""
    lacks_verdicts = s.score is None and s.judge and s.scored and s.unfinished
    left = "remaining" if s.pending else "failed"
    notes = {
        "No score while verdicts are missing, since the rest would be a biased sample.": lacks_verdicts,
        f"With the {left} questions all wrong or all right: {low:.1f} to {high:.1f}": s.bounds,
        f"The model refused {s.refused} questions, which count as wrong.": s.refused,
        f"Near misses: {s.near_misses} of the wrong answers, which a judge might accept. See --judge.": s.near_misses,
        f"The score leaves out {counted(s.needs_judge, 'long answer')}, which only --judge can score.": s.needs_judge,
        f"Verdicts overridden by hand: {s.overridden}": s.overridden,
        f"Served by: {', '.join(s.served)}": s.served,
        f"Tokens: {s.input_tokens:,} in{cached}, {s.output_tokens:,} out{reasoning}": s.input_tokens,
        f"Stopped by: {listed(s.stops.items(), 'd')}": s.stops,
        "An offline stand-in; --judge gives the benchmark's score.": s.stand_in and s.scored,
        f"Sources were shortened to fit for {s.shortened} questions.": s.shortened,
        f"Replies hit the token limit for {s.truncated} questions.": s.truncated,
        f"Parameters that were left out: {', '.join(s.dropped)}": s.dropped,
    }
    _print_block(
        f"{f'{s.task}, {row}' if row else _name(s)}: {s.metric} {_number(s.score)}",
        f"{size}: {', '.join(f'{count} {name}' for name, count in counts.items() if count)}",
        listed((name, value) for name, value in s.metrics.items() if name != s.metric),
        *(f"{name}: {_number(part.score)} ({part.scored})" for name, part in s.subtasks.items()),
        listed(s.diagnosis.items()),
        *(
            f"{name}: {listed(counts.items(), 'd')}"
            for one in s.scorers.values()
            for name, counts in one.counts.items()
        ),
        *applicable(notes),
        *(
            f"Role {name}, {role.model}: {role.input_tokens:,} in, {role.output_tokens:,} out, {dollars(role.cost)}"
            for name, role in s.roles.items()
        ),
        _cache_line("Replies", s.from_cache) if s.model else "",
        _cache_line("Judge's replies", s.judge_from_cache) if s.judge_from_cache else "",
        *cost_lines(f"Cost{whose}", s.cost, s.new_cost),
        *(cost_lines(f"Judge {s.judge}", s.judge_cost, s.new_judge_cost) if s.judge else ()),
        f"Run: {s.run}",
        "" if overall is None else f"Overall score of the four tasks: {_number(overall)}",
    )


def _cache_line(label: str, cached: FromCache | None) -> str:
    if not cached:
        return f"{label} from the cache: none recorded"
    days = (datetime.now(UTC) - datetime.fromisoformat(cached.oldest)).days
    age = f"up to {counted(days, 'day')} old" if days > 0 else "less than a day old"
    return f"{label} from the cache: {cached.replies:,}, {age}"


def cost_lines(label: str, cost: float | None, new_cost: float | None) -> list[str]:
    """What some work cost and what this command spent on it, with the reason if it spent more."""
    lines = [f"{label}: {dollars(cost)} (newly spent: {dollars(new_cost)})"]
    if cost is not None and new_cost is None:
        lines.append("A call broke off, and may have been billed.")
    elif cost is not None and new_cost is not None and new_cost > cost and dollars(new_cost) != dollars(cost):
        lines.append(f"{dollars(new_cost - cost)} went on a test of the key, on embedding or on unfinished work.")
    return lines


def _print_block(heading: str, *lines: str) -> None:
    typer.secho(printable(heading), bold=True)
    print(printable("".join(f"  {line}\n" for line in lines if line)), flush=True)


def _name(run: Summary | Estimate) -> str:
    return run_title(run.task, run.label, (run.baseline, run.retriever, run.model), run.sweep)


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:.1f}"

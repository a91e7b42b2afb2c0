"""`paperscope show`: the runs, one run's questions, or all that happened to one question."""

import shutil
import textwrap
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from paperscope.cli import options
from paperscope.data.items import Item
from paperscope.data.task import load_tasks
from paperscope.errors import PaperScopeError, unknown
from paperscope.report.answers.reasons import reasons_for
from paperscope.report.answers.trace import steps_in
from paperscope.report.export.question_rows import row_of
from paperscope.report.ranking.caveats import OVERRIDDEN
from paperscope.report.ranking.lookup import named_run, question_id
from paperscope.report.ranking.naming import run_names
from paperscope.report.tables.table import line
from paperscope.runs.answers.sources import GoldPaper, gold_sources
from paperscope.runs.config.question_settings import OF_A_STORED_RUN, QuestionSettings
from paperscope.runs.scores.datasets import dataset_of, items_of
from paperscope.runs.store.attempts import OUTCOMES, Attempt, attempts_of, chosen_summary, require_judge
from paperscope.runs.store.results import current_runs
from paperscope.runs.store.run import Run
from paperscope.runs.store.states import FINISHED, state_of
from paperscope.runs.store.summary import Summary
from paperscope.runs.store.traces import Trace
from paperscope.terminal import print_json, printable, say, warn
from paperscope.text import applicable, counted, dollars, shortened

_LONGEST_STEP = 700
_LONGEST_ANSWER = 4000


@options.with_flags(without=OF_A_STORED_RUN)
def show(
    data_flags: QuestionSettings,
    run: Annotated[str | None, Argument(metavar="[RUN]", help="A run's name or folder, or a row's name.")] = None,
    question: Annotated[str | None, Argument(metavar="[ID]", help="A question's id.")] = None,
    outcome: Annotated[list[str] | None, Option(help=f"List only these: {', '.join(OUTCOMES)}. May repeat.")] = None,
    full: Annotated[bool, Option("--full", help="Shorten no text.")] = False,
    judge: options.StoredJudge = None,
    task: options.OwnTask = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    wanted = [word.casefold() for word in outcome or []]
    for word in set(wanted) - set(OUTCOMES):
        raise unknown("outcome", word, OUTCOMES)
    if run is None:
        _list_runs(results, judge, as_json)
        return
    load_tasks(task or [])
    found = named_run(results, run, question)
    require_judge(found.summaries(), judge)
    summary = chosen_summary(found, judge)
    name = None if question is None else question_id(found, question)
    attempts = list(attempts_of(found, summary).values())
    if name is None:
        _list_questions(found, summary, attempts, wanted, as_json)
        return
    item = _item(found, name, data_flags)
    if not (rollouts := [attempt for attempt in attempts if attempt.answered.id == name]):
        why = f"is broken: {item.problem}" if item and item.problem else "has not been answered yet"
        raise PaperScopeError(f"{name} {why}.")
    for attempt in rollouts:
        trace = found.trace(attempt.answered.key)
        sources = gold_sources(item, attempt.answered, trace, found.manifest.system) if item else None
        if as_json:
            print_json(_as_data(found, attempt, trace, sources))
        else:
            _print_attempt(found, attempt, trace, item, sources, full)


def _list_runs(results: Path, judge: str | None, as_json: bool) -> None:
    names = run_names(sorted(current_runs(results), key=lambda run: run.manifest.created))
    if not names:
        say(f"{results} holds no runs. Make one with `paperscope eval`, or name another folder with --results.")
    for run, name in names.items():
        try:
            summary = chosen_summary(run, judge)
        except PaperScopeError as error:
            warn(f"{error} The run is left out.")
            continue
        if as_json:
            shown = {"metric", "score", "partial", "failed", "pending", "overridden"}
            state = state_of(run)
            figures = (summary.model_dump(include=shown) if summary else {}) | {
                "state": state.name,
                "reason": state.reason or None,
            }
            print_json({"run": run.name, "system": str(name), "task": run.manifest.task, "score": None} | figures)
        else:
            print(
                printable(f"{run.name.ljust(max(len(one.name) for one in names))}  {name}: {_standing(run, summary)}")
            )


def _standing(run: Run, summary: Summary | None) -> str:
    state = state_of(run)
    if state.name == FINISHED:
        return _score(summary)
    return f"{_score(summary)}. {state.name}" + (f": {state.reason}" if state.reason else "")


def _score(summary: Summary | None) -> str:
    if not summary:
        return "not scored"
    caveats = {
        f"{counted(summary.total, 'question')} only": summary.partial,
        f"{summary.failed} failed": summary.failed,
        f"{summary.pending} pending": summary.pending,
        f"{summary.overridden} overridden by hand": summary.overridden,
    }
    score = "no score" if summary.score is None else f"{summary.metric} {summary.score:.1f}"
    return ", ".join([score + (f" by {summary.judge}" if summary.judge else ""), *applicable(caveats)])


def _list_questions(
    run: Run, summary: Summary | None, attempts: list[Attempt], wanted: list[str], as_json: bool
) -> None:
    listed = [attempt for attempt in attempts if not wanted or attempt.outcome in wanted]
    if as_json:
        for attempt in listed:
            print_json({"run": run.name, "task": run.manifest.task} | row_of(attempt))
        return
    typer.secho(printable(f"{run.name}: {_standing(run, summary)}"), bold=True)
    counts = Counter(attempt.outcome for attempt in attempts)
    tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES if counts[outcome])
    print(tally or "No answers yet.", end="\n\n")
    has_rollouts = run.manifest.system.rollouts > 1
    ids = [line(a.answered.id) + (f" #{a.answered.rollout}" if has_rollouts else "") for a in listed]
    width = max(map(len, ids), default=0)
    for name, attempt in zip(ids, listed, strict=True):
        score = "–" if attempt.score is None else f"{attempt.score:.0f}"
        start = f"{name:{width}}  {attempt.outcome:8} {score:>4}  " + (f"({OVERRIDDEN}) " if attempt.override else "")
        room = max(30, shutil.get_terminal_size().columns - len(start) - 1)
        print(start + shortened(line(attempt.error or attempt.answered.question), room))


def _item(run: Run, name: str, data_flags: QuestionSettings) -> Item | None:
    """Only the dataset knows the gold's papers, and the rest can be shown without it."""
    try:
        return next(item for item in items_of(run, dataset_of(run, data_flags)) if item.question.id == name)
    except PaperScopeError as error:
        if data_flags.data:
            raise
        warn(f"The gold's papers are not shown. {error}")
        return None


def _as_data(run: Run, attempt: Attempt, trace: Trace, sources: list[GoldPaper] | None) -> dict[str, Any]:
    return {
        "run": run.name,
        "task": run.manifest.task,
        **row_of(attempt),
        "reply": attempt.answered.answer and attempt.answered.answer.text,
        "why": reasons_for(attempt),
        "sources": sources and [source.model_dump() for source in sources],
        "steps": [{"kind": step.kind, "text": step.text, "images": step.images} for step in steps_in(trace)],
    }


def _print_attempt(
    run: Run, attempt: Attempt, trace: Trace, item: Item | None, sources: list[GoldPaper] | None, full: bool
) -> None:
    def section(title: str, *texts: str) -> None:
        typer.secho(printable(title), bold=True)
        print(*(_indented(text) for text in texts), "", sep="\n")

    def cut(text: str, length: int) -> str:
        if full or len(text) <= length:
            return text
        gap = f"[… {len(text) - length:,} more characters, which --full shows …]"
        return f"{text[: length // 2]}\n{gap}\n{text[-length // 2 :]}"

    answered, usage = attempt.answered, attempt.usage
    rollout = f", rollout {answered.rollout}" if run.manifest.system.rollouts > 1 else ""
    score = "" if attempt.score is None else f", {attempt.score:.4g}"
    typer.secho(printable(f"{answered.id}{rollout}: {attempt.outcome}{score}\n"), bold=True)
    section("Question", cut(attempt.answered.question, _LONGEST_ANSWER))
    gold = attempt.gold or (item and item.gold and item.gold.answer)
    section("Gold", cut(gold or "(none)", _LONGEST_ANSWER))
    section("Answer", cut(attempt.answer or "(none)", _LONGEST_ANSWER))
    section("Why", *(cut(reason, _LONGEST_ANSWER) for reason in reasons_for(attempt)))
    if sources:
        section("The gold's papers", *(text for source in sources for text in _source_lines(source)))
    elif sources is None and item and item.cited and not answered.error:
        section(
            "The gold's papers", *(f"{p.id}: {p.title}" for p in item.cited), "The run cannot tell which were seen."
        )
    for number, step in enumerate(steps_in(trace), 1):
        images = [f"[image: {run.folder / url}]" for url in step.images if url.startswith("images/")]
        section(f"Step {number}: {step.kind}", cut(step.text, _LONGEST_STEP), *images)
    if stderr := trace.stderr:
        section("The program's stderr", cut(stderr, _LONGEST_STEP))
    tokens = f"{counted(usage.calls, 'call')}, {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out, "
    print(f"{tokens if usage.calls else ''}cost {dollars(usage.cost)}\n")


def _source_lines(source: GoldPaper) -> list[str]:
    pages = f" on page{'s' if source.pages_seen[1:] else ''} {', '.join(map(str, source.pages_seen))}"
    lines = [f"{source.paper}: {source.title}", f"  {source.status}{pages if source.pages_seen else ''}"]
    for page in source.pages:
        lines.append(f"  needs page {page.page}{f', {page.label}' if page.label else ''}: {page.status}")
    return lines


def _indented(text: str) -> str:
    """Prose is wrapped, and a table's rows are left whole."""
    width = max(40, min(120, shutil.get_terminal_size().columns))

    def fitted(row: str) -> str:
        indent = "  " + row[: len(row) - len(row.lstrip(" "))][:8]
        if " | " in row:
            return f"  {row}"
        return textwrap.fill(row, width, initial_indent="  ", subsequent_indent=indent, break_long_words=False)

    return "\n".join(map(fitted, printable(text.replace("\r\n", "\n")).split("\n")))

"""The commands that label, correct and export stored runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from paperscope.cli import options
from paperscope.data.task import load_tasks
from paperscope.errors import PaperScopeError, unknown
from paperscope.report.export.chat import write_chats
from paperscope.report.export.eee import write_eee
from paperscope.report.export.question_rows import require_format, rows_of, write_rows
from paperscope.report.ranking.lookup import named_run, named_runs, question_id
from paperscope.report.ranking.naming import Name, run_names
from paperscope.runs.config.options import Options
from paperscope.runs.config.question_settings import OF_A_STORED_RUN, QuestionSettings
from paperscope.runs.scores.datasets import dataset_of
from paperscope.runs.scores.override import override as override_verdict
from paperscope.runs.store.attempts import OUTCOMES, require_judge
from paperscope.runs.store.results import current_runs
from paperscope.runs.store.run import Run
from paperscope.runs.store.systems import systems_of
from paperscope.terminal import print_json, printable, say
from paperscope.text import counted


def label(
    run: options.RunName,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The system's new name.")] = None,
    remove: Annotated[bool, Option("--remove", help="Go back to the generated name.")] = False,
    results: options.Results = options.RESULTS,
) -> None:
    if (name is None) != remove:
        raise PaperScopeError('Give either the new name, as in paperscope label RUN "Ours", or --remove.')
    new = Options.checked({"label": name}).label
    found = named_runs(results, run)
    everything = {one.folder.resolve(): one for one in (*current_runs(found[0].folder.parent.parent), *found)}
    runs = {one for system in systems_of(list(everything.values())) if set(system) & set(found) for one in system}
    for one in runs:
        one.set_label(new)
    say(f"{'Unlabelled' if remove else 'Labelled'} {counted(len(runs), 'run')}.")


@options.with_flags(without=OF_A_STORED_RUN)
def override(
    data_flags: QuestionSettings,
    run: options.RunName,
    question: Annotated[str, Argument(metavar="ID", help="The question's id.")],
    score: Annotated[float | None, Option(metavar="0-100", help="The right score: 100 for a right answer.")] = None,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why. It is kept with the override.")] = None,
    undo: Annotated[bool, Option("--undo", help="Go back to the verdict that was given.")] = False,
    rollout: Annotated[int | None, Option(min=0, help="Which rollout, counting from 0.")] = None,
    task: options.OwnTask = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    if (score is None) != undo:
        raise PaperScopeError("Give either --score N with a --reason, or --undo.")
    if score is not None and not 0 <= score <= 100:
        raise PaperScopeError(f"--score is from 0 to 100, and not {score:g}.")
    reason = (reason or "").strip()
    if not reason and not undo:
        raise PaperScopeError('Say why, as in --reason "the gold has a typo". It is kept with the override.')
    load_tasks(task or [])
    found = named_run(results, run, question)
    attempt = question_id(found, question), _rollout(found, rollout)
    before = {summary.scorer: summary.score for summary in found.summaries()}
    for summary in override_verdict(found, dataset_of(found, data_flags), attempt, score, reason):
        if as_json:
            print_json(summary.model_dump())
            continue
        old, new = ("–" if value is None else f"{value:.1f}" for value in (before[summary.scorer], summary.score))
        judged = f" by {summary.judge}" if summary.judge else ""
        print(printable(f"{summary.metric}{judged}: from {old} to {new}. Verdicts overridden: {summary.overridden}"))


def _rollout(run: Run, given: int | None) -> int:
    count = run.manifest.system.rollouts
    if (given is None and count > 1) or (given or 0) >= count:
        raise PaperScopeError(f"Give --rollout, from 0 to {count - 1}." if count > 1 else "Leave out --rollout.")
    return given or 0


class ExportFormat(StrEnum):
    rows = "rows"
    eee = "eee"
    chat = "chat"


def export(
    out: Annotated[Path, Option(metavar="PATH", help="Ends in .csv, .jsonl or .parquet. For eee, a folder.")],
    runs: Annotated[list[str] | None, Argument(metavar="[RUN]...", help="All the runs by default.")] = None,
    form: Annotated[
        ExportFormat,
        Option("--format", case_sensitive=False, help="Flat rows, Every Eval Ever's files, or conversations."),
    ] = ExportFormat.rows,
    no_questions: Annotated[bool, Option("--no-questions", help="With eee: only scores, and no gold.")] = False,
    outcome: Annotated[list[str] | None, Option(help="With chat: only these, such as right. May repeat.")] = None,
    judge: options.StoredJudge = None,
    results: options.Results = options.RESULTS,
) -> None:
    out = out.expanduser()
    if no_questions and form is not ExportFormat.eee:
        raise PaperScopeError(
            "--no-questions goes with --format eee. For scores alone, see `leaderboard --format csv`."
        )
    if outcome and form is not ExportFormat.chat:
        raise PaperScopeError("--outcome goes with --format chat. The rows have a column `outcome` to filter on.")
    if form is ExportFormat.rows:
        require_format(out)
    stored = {run.folder.resolve(): run for run in current_runs(results)}
    chosen = {run.folder.resolve(): run for name in runs or [] for run in named_runs(results, name)} or stored
    names = run_names(list((stored | chosen).values()))
    names = {run: names[run] for run in chosen.values()}
    if form is ExportFormat.eee:
        _export_eee(names, judge, out, questions=not no_questions)
        return
    if form is ExportFormat.chat:
        _export_chats(list(names), judge, [word.casefold() for word in outcome or []], out)
        return
    if not (rows := rows_of(names, judge)):
        raise PaperScopeError(f"{results} holds no answers. Make some with `paperscope eval`, or check --results.")
    write_rows(rows, out)
    say(f"Wrote {counted(len(rows), 'row')} to {out}. It holds the questions and their gold.")


def _export_chats(runs: list[Run], judge: str | None, outcomes: list[str], out: Path) -> None:
    for word in sorted(set(outcomes) - set(OUTCOMES)):
        raise unknown("outcome", word, OUTCOMES)
    require_judge([summary for run in runs for summary in run.summaries()], judge)
    if not (count := write_chats(runs, judge, outcomes, out)):
        raise PaperScopeError("No answer has such a conversation. Check the runs, --outcome and --results.")
    say(f"Wrote {counted(count, 'conversation')} to {out}. It holds the questions.")


def _export_eee(names: dict[Run, Name], judge: str | None, out: Path, *, questions: bool) -> None:
    require_judge([summary for run in names for summary in run.summaries()], judge)
    if not (count := write_eee(names, judge, out, questions=questions)):
        raise PaperScopeError("No run has a score on a whole task. Finish one, or check --results.")
    gold = " It holds the questions and their gold; --no-questions leaves them out." if questions else ""
    say(f"Wrote {counted(count, 'run')} to {out / 'data'}.{gold}")

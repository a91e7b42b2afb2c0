"""Results as flat rows, for pandas or a spreadsheet."""

import io
import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from paperscope.errors import PaperScopeError, require_extra
from paperscope.models.transcript import MAIN_ROLE
from paperscope.report.answers.trace import steps_in
from paperscope.report.export.leaderboard_rows import as_csv
from paperscope.report.ranking.naming import Name, run_names
from paperscope.report.ranking.result import is_complete
from paperscope.runs.config.options import RESULTS
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.attempts import Attempt, attempts_of, chosen_summary, require_judge
from paperscope.runs.store.costs import usage_by_role
from paperscope.runs.store.results import current_runs, is_run_folder
from paperscope.runs.store.run import Run
from paperscope.storage import require_replaceable, write_bytes
from paperscope.terminal import warn
from paperscope.text import valid_unicode

Row = dict[str, Any]
_FORMATS = (".csv", ".jsonl", ".parquet")
_SIGNS_OF_AN_EXPORT = rb'(\xef\xbb\xbf)?"?run"?,"?label|\{"run": "[^"]*", "label"|PAR1.*original_score'
_OF_THE_MODEL = ("temperature", "max_tokens", "reasoning_effort", "thinking_budget")


def load_results(folder: str | PathLike[str] = RESULTS, *, judge: str | None = None) -> list[Row]:
    """A flat dict for each run, question and rollout in a results folder. All have the same keys.

    A run that several judges have scored gives the latest one's scores, or those of `judge`, which may be "none".
    """
    folder = Path(folder).expanduser()
    if not (runs := [Run.open(folder)] if is_run_folder(folder) else current_runs(folder)):
        raise PaperScopeError(f"{folder} holds no runs. Name the folder that `paperscope eval` wrote, such as results.")
    return rows_of(run_names(runs), judge)


def rows_of(names: dict[Run, Name], judge: str | None) -> list[Row]:
    rows_by_run, summaries = {}, []
    for run, name in names.items():
        try:
            summaries += run.summaries()
            attempts = attempts_of(run, chosen_summary(run, judge)).values()
        except PaperScopeError as error:
            warn(f"{error} The run is left out.")
            continue
        label, settings = name.title if name.is_label else str(name), _settings(run)
        about = {"run": run.name, "label": label, "system": str(name), "task": run.manifest.task}
        rows_by_run[run] = [
            about | row_of(attempt) | _diagnosis(run, attempt) | _of_roles(run, attempt) | settings
            for attempt in attempts
        ]
    superseded = _superseded(
        {run: rows[0]["label"] for run, rows in rows_by_run.items() if rows and rows[0]["complete"]}
    )
    rows = [
        row | {"complete": row["complete"] and run not in superseded, "superseded": run in superseded}
        for run, of_a_run in rows_by_run.items()
        for row in of_a_run
    ]
    require_judge(summaries, judge)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    columns.sort(key=lambda column: column.rpartition(".")[0].partition(".")[0])
    return [{column: row.get(column) for column in columns} for row in rows]


def _superseded(labels: dict[Run, str]) -> set[Run]:
    """The runs whose command, under the same label, has since made another, as after an edit to a prompt."""
    by_use = sorted(labels, key=lambda run: max(run.labelled.changed, run.manifest.created))
    latest = {(labels[run], run.manifest.dataset.name, run.manifest.command): run for run in by_use}
    return labels.keys() - latest.values()


def row_of(attempt: Attempt) -> Row:
    answered, summary, usage = attempt.answered, attempt.summary, attempt.usage
    return {
        "id": answered.id,
        "rollout": answered.rollout,
        "subtask": answered.subtask,
        "outcome": attempt.outcome,
        "score": attempt.score,
        "metric": summary and summary.metric,
        "judge": summary and summary.judge,
        "complete": bool(summary and is_complete(summary)),
        "cost": usage.cost,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "calls": usage.calls,
        "seconds": answered.seconds,
        "question": answered.question,
        "gold": attempt.gold,
        "answer": attempt.answer,
        "error": attempt.error,
        "refused": bool(answered.refusal),
        "stopped": answered.answer and answered.answer.stopped,
        "overridden": bool(attempt.override),
        "original_score": attempt.original_score,
        "override_reason": attempt.override and attempt.override.reason,
        "paper_set": attempt.scored and attempt.scored.paper_set,
        **{f"field.{name}": value for name, value in (attempt.scored.fields if attempt.scored else {}).items()},
        **{f"metric.{name}": value for name, value in (attempt.metrics | attempt.categories).items()},
    }


def _of_roles(run: Run, attempt: Attempt) -> Row:
    row: Row = {f"role.{role}": model["name"] for role, model in run.manifest.system.roles.items()}
    for role, usage in usage_by_role(run.manifest, attempt.answered).items():
        if role != MAIN_ROLE:
            figures = usage.model_dump(include={"calls", "input_tokens", "output_tokens", "cost"})
            row |= {f"role.{role}.{name}": value for name, value in figures.items()}
    return row


def _diagnosis(run: Run, attempt: Attempt) -> Row:
    seen, cited = (0, 0) if attempt.answered.read_out_of_sight else attempt.answered.citations
    return {
        "tool_calls": _tool_calls(run, attempt.answered),
        "source_recall": attempt.scored and attempt.scored.source_recall,
        "citations_seen": 100 * seen / cited if cited else None,
    }


def _tool_calls(run: Run, answered: Answered) -> int | None:
    """None where they were made out of sight, or the trace is lost. A tool call takes a second turn."""
    if answered.usage.calls <= 1 and not answered.self_reported:
        return None if answered.seconds is None or answered.read_out_of_sight else 0
    try:
        steps = steps_in(run.trace(answered.key))
    except PaperScopeError:
        return None
    return sum(step.kind == "Tool call" for step in steps) if steps else None


def _settings(run: Run) -> Row:
    manifest, system = run.manifest, run.manifest.system
    model = system.model or {}
    groups = {
        "option": manifest.options,
        "retriever_option": manifest.retriever_options,
        "param": model.get("param", {}),
    }
    return {
        "dataset": manifest.dataset.name,
        "baseline": system.baseline,
        "model": system.model_name,
        "retriever": system.retriever_name,
        "images": model.get("vision"),
        **{name: model.get(name) for name in _OF_THE_MODEL},
        **{f"{group}.{name}": _scalar(value) for group, values in groups.items() for name, value in values.items()},
    }


def _scalar(value: object) -> object:
    return json.dumps(value) if isinstance(value, list | tuple | dict) else value


def require_format(path: Path) -> None:
    if path.suffix.casefold() not in _FORMATS or path.is_dir():
        raise PaperScopeError(f"--out takes a file that ends in .csv, .jsonl or .parquet, and not {path}.")
    if path.suffix.casefold() == ".parquet":
        require_extra("parquet", "pyarrow", "Writing Parquet")
    require_replaceable(path, _SIGNS_OF_AN_EXPORT)


def write_rows(rows: Sequence[Row], path: Path) -> None:
    match path.suffix.casefold():
        case ".csv":  # without the byte-order mark, Excel would garble every accent
            content = as_csv(rows).encode("utf-8-sig", errors="replace")
        case ".jsonl":
            content = "".join(json.dumps(row) + "\n" for row in rows).encode()
        case _:
            content = _parquet(rows)
    write_bytes(path, content)


def _parquet(rows: Sequence[Row]) -> bytes:
    import pyarrow
    import pyarrow.parquet

    def column(name: str) -> list[Any]:
        """One that mixes kinds of value, as an option may, becomes text."""
        values = valid_unicode([row[name] for row in rows])  # an earlier release may have stored half of a pair
        kinds = {type(value) for value in values if value is not None}
        is_text = not (kinds <= {int, float} or kinds == {bool})
        return [str(value) if is_text and value is not None else value for value in values]

    pyarrow.parquet.write_table(pyarrow.table({name: column(name) for name in rows[0]}), content := io.BytesIO())
    return content.getvalue()

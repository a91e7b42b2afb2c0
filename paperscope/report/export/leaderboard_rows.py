"""The leaderboard as data: a JSON object or a CSV line for each row."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from paperscope.data.task import Reference, load_task
from paperscope.report.privacy import public_setting
from paperscope.report.published import published_rows
from paperscope.report.ranking.result import is_complete
from paperscope.report.ranking.standings import OVERALL, Board, Entry, declared_tables, have_own_data, in_order
from paperscope.report.tables.cells import subtask_cell
from paperscope.report.tables.table import line
from paperscope.terminal import printable

_TOTALS = ("cost", "new_cost", "judge_cost", "input_tokens", "output_tokens", "failed", "refused")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
# Where the list separator is a semicolon, a new cell starts after one, and after a line break within quotes.
_START_OF_A_FORMULA = re.compile(r'(?:^|(?<=[;\n]))(?=[ \t"]*[=+@-])')


def json_rows(boards: Sequence[Board], *, published: bool) -> Iterator[dict[str, Any]]:
    for number, board in enumerate(boards, 1):
        for entry in board.entries:
            covered = board.coverage
            yield {
                "board": number,
                "dataset": board.dataset,
                "corpus": board.corpus,
                "missing_papers": len(covered.missing) if covered else None,
                "judge": board.judge,
                "published": False,
                "rank": board.rank(entry),
                "ranked_by": board.ranked_by,
                "model": entry.model,
                "baseline": entry.baseline,
                "setting": entry.setting,
                "gold_context": entry.was_given_cited_papers,
                "partial": not all(is_complete(result.summary) for result in entry.results.values()),
                "overall": entry.score(OVERALL),
                "overall_interval": entry.interval(OVERALL),
                **{figure: entry.total(figure) for figure in _TOTALS},
                "position": board.position(entry),
                "sent_no_images": entry.sent_no_images,
                "self_reported_cost": entry.reports_own_cost,
                "board_setting": board.setting,
                "label": entry.label,
                "name": entry.name,
                "overridden": entry.overridden(),
                "options": public_setting(entry.manifest.options),
                "tasks": {task: _task(entry, task) for task in in_order(entry.results)},
            }
        for task in declared_tables(board.tasks):
            for reference in board.references(task):
                yield {"board": number, "dataset": board.dataset, "published": False, **_reference(reference, task)}
    if published:
        yield from _published([task for board in boards for task in board.tasks])


def _published(tasks: list[str]) -> Iterator[dict[str, Any]]:
    for task, table in declared_tables(tasks).items():
        yield from (
            {"published": True, "source": reference.source, **_reference(reference, task)}
            for reference in table.published()
        )
    for row in [] if have_own_data(tasks) else published_rows():
        yield {
            "published": True,
            "source": row.source,
            "rank": None,
            "model": row.model,
            "baseline": row.agent,
            "overall": row.scores[OVERALL],
            "tasks": {task: {"score": score} for task, score in row.scores.items() if task != OVERALL},
        }


def _reference(reference: Reference, task: str) -> dict[str, Any]:
    metric = load_task(task).metric
    figures = {"metric": metric, "score": reference.metrics.get(metric), "metrics": reference.metrics}
    return {"rank": None, "model": reference.name, "baseline": "reference", "overall": None, "tasks": {task: figures}}


def _task(entry: Entry, task: str) -> dict[str, Any]:
    result = entry.results[task]
    summary: dict[str, Any] = public_setting(result.summary.model_dump(exclude={"scorers": {"__all__": {"files"}}}))
    for name, part in summary["subtasks"].items():
        part["interval"] = subtask_cell(result, name).interval
    summary |= {"label": entry.label}
    if result.spread is not None:
        summary |= {"spread": result.spread, "runs": [member.run.name for member in result.members]}
    return summary | {"interval": entry.interval(task), "rank": entry.ranks.get(task)}


def csv_text(boards: Sequence[Board], *, subtasks: bool, published: bool) -> str:
    rows = [_flat(row, subtasks) for row in json_rows(boards, published=published)]
    return as_csv(
        [{name: line(value) if isinstance(value, str) else value for name, value in row.items()} for row in rows]
    )


def as_csv(rows: Sequence[dict[str, Any]]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    lines: list[list[Any]] = [names, *([row.get(name) for name in names] for row in rows)] if rows else []
    csv.writer(text, lineterminator="\n").writerows(map(_inert, cells) for cells in lines)
    return text.getvalue()


def _flat(row: dict[str, Any], subtasks: bool) -> dict[str, Any]:
    def scored(name: str, score: float | None, limits: Sequence[float] | None) -> dict[str, Any]:
        figures = zip((name, f"{name}_low", f"{name}_high"), (score, *(limits or (None, None))), strict=True)
        return {column: None if value is None else round(value, 4) for column, value in figures}

    flat = {name: value for name, value in row.items() if name not in ("tasks", "options", OVERALL, "overall_interval")}
    flat |= scored(OVERALL, row[OVERALL], row.get("overall_interval"))
    for task, result in row["tasks"].items():
        flat |= scored(task, result["score"], result.get("interval"))
        flat |= {f"{task}_{name}": result.get(name) for name in ("rank", "metric", "scored", "failed")}
        if "spread" in result:
            flat[f"{task}_spread"] = round(result["spread"], 4)
        if bounds := result.get("bounds"):
            flat |= {f"{task}_bounds_low": round(bounds[0], 4), f"{task}_bounds_high": round(bounds[1], 4)}
        if table := declared_tables([task]).get(task):
            flat |= {f"{task}_{name}": result["metrics"].get(name) for name in table.columns}
        for scorer in result.get("scorers", {}).values():
            flat |= {f"{task}_{name}": result["metrics"].get(name) for name in scorer["metrics"]}
            flat |= {
                f"{task}_{name}/{kind}": n for name, counts in scorer["counts"].items() for kind, n in counts.items()
            }
        for name, part in result.get("subtasks", {}).items() if subtasks else ():
            flat |= scored(f"{task}/{name}", part["score"], part["interval"])
    return flat | {f"option.{name}": value for name, value in row.get("options", {}).items()}


def _inert(value: object) -> object:
    """A spreadsheet takes a cell for text, and never for a formula, if it starts with an apostrophe."""
    if isinstance(value, list | dict):
        value = json.dumps(value)
    return _inert_text(value) if isinstance(value, str) else value


@lru_cache(maxsize=2**14)
def _inert_text(text: str) -> str:
    """Most cells recur, from row to row or from run to run."""
    if _NEGATIVE_NUMBER.fullmatch(text):
        return text
    return _START_OF_A_FORMULA.sub("'", printable(text.replace("\r\n", "\n")))

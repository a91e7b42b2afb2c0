"""The HTML report: one file, which asks nothing of the network."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from paperscope.report import chart
from paperscope.report.browser import Browser
from paperscope.report.leaderboard import board_table, published_tables, subtask_tables, task_tables
from paperscope.report.standings import Board, Entry, in_order
from paperscope.report.table import Row, best_notes, brief, line
from paperscope.text import dollars


def page(
    boards: Sequence[Board],
    sections: Sequence[chart.Section] = (),
    *,
    questions: bool,
    published: bool,
    absent: Sequence[str] = (),
) -> str:
    browser = Browser() if questions and boards else None
    views = [_view(board, browser) for board in boards]
    script = _asset("report.js")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"dollars": dollars, "brief": brief, "letter": _letter, "approximate": _approximate}
    summaries = [result.summary for board in boards for entry in board.entries for result in entry.results.values()]
    return environment.from_string(_asset("report.html")).render(
        boards=views,
        published=published_tables(boards) if published else [],
        sections=sections,
        absent=list(map(line, absent)),
        index=browser and {"texts": list(browser.texts), "runs": browser.runs, "boards": [v["systems"] for v in views]},
        blobs=browser.blobs if browser else {},
        frame=chart,
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=version("paperscope"),
        date=max(summary.finished for summary in summaries)[:10] if summaries else None,
    )


def _view(board: Board, browser: Browser | None) -> dict[str, Any]:
    table = board_table(board)
    columns = sorted(board.columns, key=lambda column: column != board.ranked_by)
    view = {
        "table": table,
        "best_note": best_notes(table, "Bold"),
        "columns": board.columns,
        "charts": list(filter(None, (chart.chart(board, column) for column in columns))),
        "task_tables": task_tables(board),
        "subtasks": subtask_tables(board),
        "diagnoses": [row for n, entry in enumerate(board.entries) for row in _diagnoses(table.rows[n], entry)],
    }
    if browser:
        view["systems"] = [
            {"name": row.name, "runs": [(task, browser.add(entry.results[task])) for task in in_order(entry.results)]}
            for row, entry in zip(table.rows, board.entries, strict=True)
        ]
    return view


def _diagnoses(row: Row, entry: Entry) -> Iterator[dict[str, Any]]:
    for task in in_order(entry.results):
        s = entry.results[task].summary
        if s.diagnosis or s.stops or s.shortened or s.truncated:
            stops = line(", ".join(f"{reason} {count}" for reason, count in s.stops.items()))
            counts = {"shortened": s.shortened, "truncated": s.truncated}
            yield {"system": row, "task": task, "figures": s.diagnosis, "stops": stops, **counts}


def _letter(row: int) -> str:
    """A, B, … Z, AA: what ties a point of the chart to its row."""
    return (_letter(row // 26 - 1) if row >= 26 else "") + chr(ord("A") + row % 26)


def _approximate(text: str) -> str:
    """In a proportional font, the stand-ins' tilde looks like a minus sign."""
    return text[:3].replace("~", "≈") + text[3:]


def _asset(name: str) -> str:
    return files("paperscope.report").joinpath("templates", name).read_text(encoding="utf-8")

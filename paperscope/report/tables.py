"""Boards and run summaries for the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from paperscope.report.standings import Board, Entry
from paperscope.runs.records import Summary
from paperscope.terminal import printable

_MARKS = {
    "~": "offline stand-in: overlap with the reference, not the benchmark's judged score",
    "!": "incomplete: some questions failed or have no gold, and are left out of the score",
    "*": "given the papers that each question cites",
    "^": "ran without some of the corpus's papers",
}


def console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:.1f}"


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:.2f}"


def print_boards(boards: Sequence[Board]) -> None:
    out = console()
    for board in boards:
        judge = f"judged by {board.judge}" if board.judge else "no judge"
        out.print(printable(f"{board.dataset}, {board.corpus}, {judge}"), style="bold")
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=0)
        table.add_column("System", overflow="fold")
        for name in (*board.tasks, "overall", "cost"):
            table.add_column(printable(name.capitalize()), justify="right", no_wrap=True)
        used = set[str]()
        for entry in board.entries:
            marks = {task: _score_marks(summary) for task, summary in entry.summaries.items()}
            used.update(_system_marks(entry), *marks.values())
            cells = [
                marks[task] + number(entry.summaries[task].score) if task in marks else "–" for task in board.tasks
            ]
            table.add_row(Text(printable(_name(entry))), *cells, number(entry.overall), dollars(entry.cost))
        out.print(table)
        columns = [board.example(task) for task in board.tasks]
        notes = [
            "; ".join(f"{s.task}: {s.metric}, {'a sample of ' * s.partial}{s.total - s.excluded}" for s in columns)
        ]
        notes = [notes[0] + " questions."] + [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used]
        if all(entry.overall is None for entry in board.entries):
            notes.append("The overall score needs whole, judged runs of all four tasks.")
        out.print(printable("\n" + "\n".join(notes) + "\n"), style="dim")


def _name(entry: Entry) -> str:
    system = entry.manifest.system
    model = system.model_name and f", {system.model_name}"
    return f"{system.baseline}{_system_marks(entry)}{model or ''}" + f" ({entry.setting})" * bool(entry.setting)


def _system_marks(entry: Entry) -> str:
    lacking = any(result.manifest.coverage and result.manifest.coverage.missing for result in entry.results.values())
    return "*" * entry.manifest.system.gold_context + "^" * lacking


def _score_marks(summary: Summary) -> str:
    return "!" * bool(summary.failed or summary.unscored) + "~" * summary.stand_in

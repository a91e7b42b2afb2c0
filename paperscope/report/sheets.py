"""What a table shows, whichever format it is then written in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from paperscope.report import review
from paperscope.report.published import published_rows
from paperscope.report.result import Result
from paperscope.report.standings import OVERALL, Board, Entry
from paperscope.report.uncertainty import Interval, interval
from paperscope.terminal import printable
from paperscope.text import tidy

SUBMISSION = "submission"
"""The option that marks a system as having come in a package."""
_MARKS = {
    "~": "An offline stand-in: overlap with the reference, not the judged score.",
    "?": "Partial: only a sample or a shard of the questions. Not ranked.",
    "!": "Partial: questions that failed or have no gold are left out. Not ranked.",
    "*": "Given the papers that each question cites.",
    "^": "Lacked some of the papers that the questions cite. Not ranked.",
    "+": "A submission: its settings and cost are as its authors state them.",
}


class Cell(NamedTuple):
    score: float | None = None
    interval: Interval | None = None
    marks: str = ""
    best: bool = False
    """It shares the first rank, and some other row does not."""
    digits: int = 1

    @property
    def text(self) -> str:
        return "–" if self.score is None else f"{self.marks}{self.score:.{self.digits}f}"

    @property
    def limits(self) -> str:
        if not self.interval:
            return ""
        low, high = self.interval
        return f"{low:.1f}{',' if low < 0 else '–'}{high:.1f}"


class Bill(NamedTuple):
    cost: float | None
    new_cost: float | None
    judge_cost: float | None
    tokens: int
    failed: int


class Row(NamedTuple):
    baseline: str
    """With its marks."""
    model: str
    setting: str
    cells: list[Cell]
    rank: int | None = None
    bill: Bill | None = None

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.baseline, self.model))) + f" ({self.setting})" * bool(self.setting)


@dataclass(frozen=True)
class Sheet:
    """Its texts are single printable lines."""

    title: str
    columns: list[str]
    rows: list[Row]
    notes: list[str]

    @property
    def is_board(self) -> bool:
        """It has ranks and costs."""
        return any(row.bill for row in self.rows)


def line(text: str) -> str:
    return printable(tidy(text))


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:.2f}"


def brief(count: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= 0.9995 * size:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.0f}"


def sheets(boards: Sequence[Board], *, subtasks: bool = False, published: bool = False) -> list[Sheet]:
    found = []
    for board in boards:
        found += [board_sheet(board), *review_sheets(board), *(subtask_sheets(board) if subtasks else [])]
    return found + (published_sheets(boards) if published else [])


def published_sheets(boards: Sequence[Board]) -> list[Sheet]:
    tasks = {task for board in boards for task in board.tasks}
    return [published_sheet()] * (tasks != {review.TASK}) + [_published_review_sheet()] * (review.TASK in tasks)


def review_sheets(board: Board) -> list[Sheet]:
    if review.TASK not in board.tasks:
        return []
    results = [(entry, entry.results[review.TASK]) for entry in board.entries if review.TASK in entry.results]
    rows = [_row(entry, _review_cells(result.summary.metrics, _score_marks(result))) for entry, result in results]
    rows += [Row(own.name, "", "", _review_cells(own.metrics)) for own in review.yardsticks(board)]
    notes = [
        'Errors are against the mean human rating, or "one out" against the mean without one reviewer. They leave out '
        "the papers with no rating, whose share is given.",
        "The humans are each reviewer against the others, with 6 or more as a vote to accept. The constant is 5.5 and "
        "the commoner decision.",
        *_legend(rows),
    ]
    return [
        Sheet("Review, beside humans and a constant guess", [name for name, _ in review.COLUMNS.values()], rows, notes)
    ]


def _published_review_sheet() -> Sheet:
    published = review.published_reviewers()
    shown = [name for name in review.COLUMNS if any(name in own.metrics for own in published)]
    return Sheet(
        "Published reviewers, outside the ranking",
        [review.COLUMNS[name][0] for name in shown],
        [Row(own.name, "", "", [Cell(own.metrics.get(name), digits=2) for name in shown]) for own in published],
        [
            f"From CycleReviewer's paper, {published[0].source}, on Review-5K. Its evaluator skips replies that it "
            "cannot read and takes a rating of 10 for 1, so these rows cannot be ranked with runs made here."
        ],
    )


def _review_cells(metrics: Mapping[str, float], marks: str = "") -> list[Cell]:
    return [Cell(metrics.get(name), marks=marks, digits=digits) for name, (_, digits) in review.COLUMNS.items()]


def board_sheet(board: Board) -> Sheet:
    def cell(entry: Entry, column: str) -> Cell:
        divided = any(other.ranks.get(column, 1) > 1 for other in board.entries)
        marks = _score_marks(entry.results[column]) if column in entry.results else ""
        return Cell(entry.score(column), entry.interval(column), marks, divided and entry.ranks.get(column) == 1)

    rows = [
        _row(entry, [cell(entry, column) for column in board.columns])._replace(
            rank=board.rank(entry), bill=_bill(entry)
        )
        for entry in board.entries
    ]
    examples = [board.example(task) for task in board.tasks]
    notes = [
        "Scores have 95% intervals, clustered by paper set."
        + f" Ranked by {board.ranked_by}: rows that a paired test cannot tell from the best of a rank share it."
        * bool(board.ranked_by),
        "Questions: "
        + "; ".join(f"{s.task} {'up to ' * s.partial}{s.total - s.excluded} ({s.metric})" for s in examples)
        + ".",
        *_legend(rows),
    ]
    if OVERALL not in board.columns and board.tasks != [review.TASK]:
        notes.append("The overall score needs whole, judged runs of all four tasks.")
    return Sheet(_title(board), [line(c.capitalize()) for c in board.columns], rows, list(map(line, notes)))


def subtask_sheets(board: Board) -> list[Sheet]:
    found = []
    for task in board.tasks:
        entries = [entry for entry in board.entries if task in entry.results]
        if not (names := sorted({name for entry in entries for name in entry.results[task].summary.subtasks})):
            continue
        rows = [_row(entry, [subtask_cell(entry.results[task], name) for name in names]) for entry in entries]
        counts = "; ".join(f"{name} {part.scored}" for name, part in board.example(task).subtasks.items())
        notes = [line(f"Questions: {counts}."), *_legend(rows)]
        found.append(Sheet(line(f"{task.capitalize()} by subtask"), list(map(line, names)), rows, notes))
    return found


def subtask_cell(result: Result, subtask: str) -> Cell:
    if not (part := result.summary.subtasks.get(subtask)):
        return Cell()
    sample = result.subtask_sample(subtask)
    return Cell(part.score, interval(sample) if sample else None, _score_marks(result))


def published_sheet() -> Sheet:
    rows = published_rows()
    return Sheet(
        "Published reference, outside the ranking",
        [name.capitalize() for name in rows[0].scores],
        [Row(row.agent, row.model, "", [Cell(score, digits=2) for score in row.scores.values()]) for row in rows],
        [
            f"From the benchmark's paper, {rows[0].source} (CC BY-NC 4.0). These rows appear to come from its private "
            "split, and were judged with its own prompts, so they cannot be ranked with runs made here."
        ],
    )


def _title(board: Board) -> str:
    if board.tasks == [review.TASK]:
        return line(board.dataset)
    parts = [board.dataset, board.corpus, f"judged by {board.judge}" if board.judge else "no judge"]
    if covered := board.coverage:
        gaps = {"missing": len(covered.missing), "abstract-only": covered.abstract_only}
        gaps["as preprints"] = len(covered.preprints)
        parts += [f"{count} of {covered.total} papers {what}" for what, count in gaps.items() if count]
    return line(", ".join(parts) + f" ({board.setting})" * bool(board.setting))


def _row(entry: Entry, cells: list[Cell]) -> Row:
    lacking = any(result.lacks_papers and not result.coverage for result in entry.results.values())
    marks = "*" * entry.system.gold_context + "^" * lacking + "+" * (SUBMISSION in entry.system.options)
    return Row(line(entry.baseline) + marks, line(entry.model or ""), line(entry.setting), cells)


def _bill(entry: Entry) -> Bill:
    costs = (entry.total(figure) for figure in ("cost", "new_cost", "judge_cost"))
    return Bill(next(costs), next(costs), next(costs), entry.tokens(), int(entry.total("failed") or 0))


def _score_marks(result: Result) -> str:
    summary = result.summary
    return "?" * summary.partial + "!" * bool(summary.failed or summary.unscored) + "~" * summary.stand_in


def _legend(rows: Iterable[Row]) -> list[str]:
    used = set[str]()
    for row in rows:
        used.update(row.baseline[len(row.baseline.rstrip("*^+")) :], *(cell.marks for cell in row.cells))
    return [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used]

"""The leaderboard's tables."""

from collections.abc import Sequence

from paperscope.data.dataset import DEFAULT_CORPUS
from paperscope.data.task import WEIGHTS, Metrics, TaskTable, known_task
from paperscope.report.published import published_rows
from paperscope.report.ranking.caveats import legend
from paperscope.report.ranking.standings import OVERALL, Board, Entry, column_title, declared_tables, have_own_data
from paperscope.report.tables.cells import INTERVALS, entry_cell, entry_row, qualified, subtask_cell
from paperscope.report.tables.scorer_tables import scorer_tables
from paperscope.report.tables.table import Cell, Costs, Row, Table, line, score_cell
from paperscope.runs.store.summary import Summary
from paperscope.text import applicable


def tables(boards: Sequence[Board], *, subtasks: bool = False, published: bool = False) -> list[Table]:
    found = []
    for board in boards:
        found += [board_table(board), *task_tables(board), *(subtask_tables(board) if subtasks else [])]
    return found + (published_tables(boards) if published else [])


def board_table(board: Board) -> Table:
    def row(entry: Entry) -> Row:
        cells = [entry_cell(board, entry, name) for name in board.columns]
        return entry_row(entry, cells)._replace(position=board.place(entry), costs=_costs(entry))

    rows = list(map(row, board.entries))
    has_intervals = any(cell.interval for row in rows for cell in row.cells)
    ranking = {f"Ranked by the {board.ranked_by} score.": board.ranked_by and len(board.columns) > 1}
    method = " ".join(applicable({INTERVALS: has_intervals} | ranking))
    examples = list(map(board.example, board.tasks))
    counts = (f"{s.task} {'up to ' if s.partial else ''}{s.total - s.excluded} ({s.metric})" for s in examples)
    summaries = [result.summary for entry in board.entries for result in entry.results.values()]
    notes = [*filter(None, [method]), f"Questions: {'; '.join(counts)}.", *legend(rows), *failure_notes(summaries)]
    if outdated := [s.task for s in examples if (task := known_task(s.task)) and s.task_version < task.version]:
        notes.append(f"Scored by an earlier version of the metric: {', '.join(outdated)}.")
    if OVERALL not in board.columns and WEIGHTS.keys() <= {s.task for s in examples if s.counts_towards_overall}:
        notes.append("The overall score needs whole, judged runs of all four tasks.")
    headings, caption = [line(column_title(c)) for c in board.columns], ", ".join(["Scores", board_caption(board)])
    return Table(board_title(board), headings, rows, list(map(line, notes)), caption=caption.rstrip(", "))


def failure_notes(summaries: Sequence[Summary]) -> list[str]:
    has_bounds = any(s.unfinished and s.bounds for s in summaries)
    lacks_score = any(s.unfinished and s.scored and s.score is None for s in summaries)
    has_refusals = any(s.refused for s in summaries)
    notes = {
        "In square brackets: the score if every failed question were wrong, and if every one were right.": has_bounds,
        "No score: some questions failed, and a mean of the rest would mislead. Not ranked.": lacks_score,
        "Refused: the model or its service declined to answer. That counts as wrong.": has_refusals,
    }
    return applicable(notes)


def task_tables(board: Board) -> list[Table]:
    """The tables that tasks declare for their further metrics, and those of the scorers."""
    found = []
    for task, table in declared_tables(board.tasks).items():
        results = [(entry, entry.results[task]) for entry in board.entries if task in entry.results]
        rows = [
            entry_row(entry, [qualified(cell, result) for cell in _cells(table, result.summary.metrics)], task)
            for entry, result in results
        ]
        rows += [Row(reference.name, _cells(table, reference.metrics)) for reference in board.references(task)]
        headings = [heading for heading, _ in table.columns.values()]
        found.append(Table(table.title, headings, rows, [*table.notes, *legend(rows)]))
    return found + scorer_tables(board)


def subtask_tables(board: Board) -> list[Table]:
    found = []
    for task in board.tasks:
        entries = [entry for entry in board.entries if task in entry.results]
        if not (names := sorted({name for entry in entries for name in entry.results[task].summary.subtasks})):
            continue
        rows = [
            entry_row(entry, [subtask_cell(entry.results[task], name) for name in names], task) for entry in entries
        ]
        fullest = max((entry.results[task].summary for entry in entries), key=lambda summary: summary.scored)
        counts = "; ".join(f"{name} {part.scored}" for name, part in fullest.subtasks.items())
        notes = [line(f"Questions: {counts}."), *legend(rows)]
        found.append(Table(line(f"{column_title(task)} by subtask"), list(map(line, names)), rows, notes))
    return found


def published_tables(boards: Sequence[Board]) -> list[Table]:
    tasks = [task for board in boards for task in board.tasks]
    found = [] if have_own_data(tasks) else [_benchmark_table()]
    for task, table in declared_tables(tasks).items():
        published = table.published()
        shown = [name for name in table.columns if any(name in row.metrics for row in published)]
        rows = [Row(row.name, [score_cell(row.metrics.get(name), digits=2) for name in shown]) for row in published]
        headings = [table.columns[name][0] for name in shown]
        found.append(Table(f"Published {task} results, outside the ranking", headings, rows, [table.published_note]))
    return found


def _benchmark_table() -> Table:
    rows = published_rows()
    return Table(
        "Published reference, outside the ranking",
        [name.capitalize() for name in rows[0].scores],
        [Row(row.agent, [score_cell(score, digits=2) for score in row.scores.values()], row.model) for row in rows],
        [
            f"From the benchmark's paper, {rows[0].source} (CC BY-NC 4.0). These rows appear to come from its private "
            "split, and were judged with its own prompts, so they cannot be ranked with runs made here."
        ],
    )


def _cells(table: TaskTable, metrics: Metrics) -> list[Cell]:
    return [score_cell(metrics.get(name), None, digits) for name, (_, digits) in table.columns.items()]


def board_title(board: Board) -> str:
    parts = [board.dataset, board.corpus, f"judged by {board.judge}" if board.judge else "no judge"]
    if have_own_data(board.tasks):
        parts = [board.dataset, parts[-1]] if board.judge else [board.dataset]
    return _with_conditions(parts, board)


def board_caption(board: Board) -> str:
    """The title without what means nothing to a paper's reader, such as a folder's name. It may be empty."""
    is_published = bool(board.results[0].manifest.dataset.revision)
    parts = {
        f"on {board.dataset}": is_published or not board.is_only_dataset,
        board.corpus.replace("_", " "): board.corpus != DEFAULT_CORPUS,
        f"judged by {board.judge}": board.judge,
    }
    return _with_conditions(applicable(parts), board)


def _with_conditions(parts: list[str], board: Board) -> str:
    if covered := board.coverage:
        gaps = {"missing": len(covered.missing), "abstract-only": covered.abstract_only}
        gaps["as preprints"] = len(covered.preprints)
        parts = [*parts, *(f"{count} of {covered.total} papers {what}" for what, count in gaps.items() if count)]
    return line(", ".join(parts) + (f" ({board.distinction})" if board.distinction else ""))


def _costs(entry: Entry) -> Costs:
    cost, new_cost, judge_cost = map(entry.total, ("cost", "new_cost", "judge_cost"))
    failed, refused = (int(entry.total(count) or 0) for count in ("failed", "refused"))
    return Costs(cost, new_cost, judge_cost, entry.tokens(), failed, refused, entry.system.rollouts)

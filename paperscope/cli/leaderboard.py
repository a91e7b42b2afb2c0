from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from paperscope.cli import options
from paperscope.errors import PaperScopeError
from paperscope.report.export.leaderboard_rows import as_csv, csv_text, json_rows
from paperscope.report.plot import plot as draw
from paperscope.report.plot import plot_format
from paperscope.report.ranking.absent import absent_runs
from paperscope.report.ranking.aliases import aliases_of, with_aliases
from paperscope.report.ranking.means import mean_over as averaged
from paperscope.report.ranking.naming import system_labels
from paperscope.report.ranking.result import by_metric
from paperscope.report.ranking.standings import Board, boards, fullest_first, named_tasks, scored_results
from paperscope.report.score_against_cost import BUDGETS, COST
from paperscope.report.tables.grid import setting_names
from paperscope.report.tables.grid_tables import grid_cells, grid_tables
from paperscope.report.tables.latex import latex
from paperscope.report.tables.leaderboard import board_table, board_title, tables
from paperscope.report.tables.markdown import markdown
from paperscope.report.tables.slices import field_name, slice_records, slice_tables
from paperscope.report.tables.table import Table, with_tied_as_best
from paperscope.report.tables.terminal import print_tables
from paperscope.runs.store.attempts import is_judged_by, require_judge
from paperscope.runs.store.results import current_runs, find_run
from paperscope.runs.store.summary import Summary
from paperscope.storage import write_bytes
from paperscope.terminal import print_json, say, warn

Tasks = Annotated[list[str] | None, Option("--task", help="Only this task, and rank by it. May repeat.")]
Published = Annotated[bool, Option("--published", help="Add the benchmark's published rows, outside the ranking.")]
_PANEL = "One setting against another"


def _setting(help: str, *flag: str) -> Any:
    return Option(*flag, metavar="KEY", help=help, rich_help_panel=_PANEL)


class Format(StrEnum):
    table = "table"
    markdown = "markdown"
    csv = "csv"
    latex = "latex"
    json = "json"


class Bold(StrEnum):
    best = "best"
    tied = "tied"


def leaderboard(
    form: Annotated[Format, Option("--format", case_sensitive=False, help="How to write it.")] = Format.table,
    task: Tasks = None,
    judge: options.StoredJudge = None,
    metric: options.Metric = None,
    by: Annotated[str | None, Option(metavar="FIELD", help="Slice the scores by a field of the rows.")] = None,
    mean_over: Annotated[
        str | None, Option(metavar="KEY", help="One row for runs that differ only in this, such as param.seed.")
    ] = None,
    bold: Annotated[
        Bold, Option(case_sensitive=False, help="Mark only the best, or also those not significantly worse.")
    ] = Bold.best,
    subtasks: Annotated[bool, Option("--subtasks", help="Add the scores by subtask.")] = False,
    published: Published = False,
    columns: Annotated[list[str] | None, _setting("A column for each value of this, such as k. May repeat.")] = None,
    rows: Annotated[list[str] | None, _setting("Name the rows by this, such as model. May repeat.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw a PDF, SVG or PNG.", rich_help_panel=_PANEL)
    ] = None,
    x: Annotated[
        str | None, _setting("What to plot against: a setting, cost, tokens, calls or seconds.", "--x")
    ] = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    if as_json and form not in (Format.table, Format.json):
        raise PaperScopeError(f"--json and --format {form} ask for different things. Leave one out.")
    if x and not plot:
        raise PaperScopeError("--x is the axis of a plot. Add --plot FILE.pdf, or use --columns for a table.")
    if (rows or columns) and (subtasks or published):
        raise PaperScopeError("--subtasks and --published do not go with --rows or --columns. Leave them out.")
    if by and (rows or columns or subtasks or published or plot):
        raise PaperScopeError("--by does not go with --rows, --columns, --subtasks, --published or --plot.")
    form = Format.json if as_json else form
    found = _boards(results, task, judge, metric, mean_over)
    if not found:
        if plot:
            raise PaperScopeError(no_runs(results))
        say(no_runs(results))
        rows = columns = by = None
    if rows or columns:
        setting_names(found, [*(rows or []), *(columns or [])])  # none may be in both
    down, across = (setting_names(found, typed) if typed else [] for typed in (rows, columns))
    if plot:
        _write_plot(plot.expanduser(), found, bool(task), x, down, across)
    field = field_name(found, by) if by else None
    if form in (Format.json, Format.csv) and (field or down or across):
        _print_records(list(slice_records(found, field) if field else grid_cells(found, down, across)), form)
    elif form is Format.json:
        _print_records(list(json_rows(found, published=published)), form)
    elif form is Format.csv:
        print(csv_text(found, subtasks=subtasks, published=published), end="")
    elif field:
        _print_tables(slice_tables(found, field), found, form, bold)
    elif down or across:
        _print_tables(grid_tables(found, down, across), found, form, bold)
    else:
        _print_tables(tables(found, subtasks=subtasks, published=published), found, form, bold)


def _print_records(records: list[dict[str, Any]], form: Format) -> None:
    if form is Format.csv:
        print(as_csv(records), end="")
    else:
        for record in records:
            print_json(record)


def _print_tables(shown: list[Table], found: list[Board], form: Format, bold: Bold) -> None:
    if bold is Bold.tied:
        shown = list(map(with_tied_as_best, shown))
    if form is Format.table:
        print_tables(shown)
        return
    shown, aliases = with_aliases(shown, aliases_of(found))
    if aliases:
        meanings = "; ".join(f"{new} is {old}" for old, new in aliases.items())
        say(f"In these tables, {meanings}. `paperscope label` gives a row a better name.")
    print(latex(shown, aliases) if form is Format.latex else markdown(shown), end="")


def _write_plot(
    path: Path, found: list[Board], has_tasks: bool, x: str | None, rows: list[str], columns: list[str]
) -> None:
    form = plot_format(path)
    board = fullest_first(found)[0]
    if len(found) > 1:
        say(f"The plot is of the fullest of {len(found)} tables: {board_title(board)}. --judge chooses another.")
    if x and x.casefold() in BUDGETS:
        x = x.casefold()
    elif x:
        x, *others = setting_names(found, [x])
        if others:
            raise PaperScopeError("--x takes one setting.")
    x = x or next(iter(columns), COST)
    scores = board.columns if has_tasks or not board.ranked_by else [board.ranked_by]
    write_bytes(path, draw(board, scores, x, [name for name in rows if name != x], columns, form))
    say(f"Wrote {path}.")


def _boards(
    results: Path, tasks: list[str] | None, judge: str | None, metric: str | None, key: str | None
) -> list[Board]:
    runs = current_runs(results)
    found = scored_results(runs)
    scored = {result.run for result in found}
    for sentence in absent_runs([run for run in runs if run not in scored], tasks or []):
        warn(sentence)
    wanted = named_tasks(tasks or [], (result.summary.task for result in found))
    require_judge([result.summary for result in found], judge)
    chosen = [r for r in found if (not wanted or r.summary.task in wanted) and is_judged_by(r.summary, judge)]
    if key and chosen:
        setting, *others = setting_names(boards(chosen, {}), [key])
        if others:
            raise PaperScopeError("--mean-over takes one setting.")
        chosen = averaged(chosen, setting)
    return boards(by_metric(chosen, metric), system_labels([*runs, *(result.run for result in chosen)]))


def print_sweep(results: Path, summaries: list[Summary]) -> None:
    """The runs of one command in a table, in which seeds make one row."""
    methods = {(summary.run, summary.scorer) for summary in summaries}
    runs = [find_run(results, name) for name in dict.fromkeys(summary.run for summary in summaries)]
    found = [result for result in scored_results(runs) if (result.run.name, result.summary.scorer) in methods]
    if seeds := [key for key in summaries[0].sweep if key.endswith("seed")]:
        with suppress(PaperScopeError):  # --seed is a setting of the dataset, and of no system
            found = averaged(found, setting_names(boards(found, {}), seeds)[0])
    print_tables(map(board_table, boards(found, system_labels(result.run for result in found))))


def no_runs(results: Path) -> str:
    return f"{results} holds no scored run. Make one with `paperscope eval`, or name another folder with --results."

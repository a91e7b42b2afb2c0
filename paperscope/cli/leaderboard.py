from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from paperscope.cli import options
from paperscope.cli.output import print_json
from paperscope.errors import PaperScopeError
from paperscope.report.absent import absent_runs
from paperscope.report.exports import csv_text, json_rows
from paperscope.report.leaderboard import tables
from paperscope.report.markup import latex, markdown
from paperscope.report.standings import Board, boards, load_results, named_tasks
from paperscope.report.terminal import print_tables
from paperscope.review.simulation import load_simulations
from paperscope.storage import write_bytes
from paperscope.terminal import say, warn

Tasks = Annotated[list[str] | None, Option("--task", help="Only this task, and rank by it. May repeat.")]
Published = Annotated[bool, Option("--published", help="Add the benchmark's published rows, outside the ranking.")]


class Format(StrEnum):
    table = "table"
    markdown = "markdown"
    csv = "csv"
    latex = "latex"
    json = "json"


def leaderboard(
    form: Annotated[Format, Option("--format", case_sensitive=False, help="How to write it.")] = Format.table,
    task: Tasks = None,
    subtasks: Annotated[bool, Option("--subtasks", help="Add the scores by subtask.")] = False,
    published: Published = False,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Rank the scored runs, with intervals and costs."""
    if as_json and form not in (Format.table, Format.json):
        raise PaperScopeError(f"--json and --format {form} ask for different things. Leave one out.")
    found, _ = _boards(results, task)
    if not found:
        say(_no_runs(results))
    if as_json or form is Format.json:
        for row in json_rows(found, published=published):
            print_json(row)
    elif form is Format.csv:
        print(csv_text(found, subtasks=subtasks, published=published), end="")
    elif form is Format.table:
        print_tables(tables(found, subtasks=subtasks, published=published))
    else:
        write = latex if form is Format.latex else markdown
        print(write(tables(found, subtasks=subtasks, published=published)), end="")


def report(
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")] = Path("report.html"),
    task: Tasks = None,
    published: Published = False,
    no_questions: Annotated[
        bool, Option("--no-questions", help="Leave out the questions, the gold and all that would reveal them.")
    ] = False,
    results: options.Results = options.RESULTS,
) -> None:
    """Write the leaderboard, its charts and every answer into one HTML file that works offline."""
    from paperscope.report.page import page
    from paperscope.review.analysis import analyse
    from paperscope.review.tables import studies

    out = out.expanduser()
    if out.is_dir():
        raise PaperScopeError(f"{out} is a folder. --out takes a file's name, such as report.html.")
    simulated = studies(analyse(load_simulations(results))) if not task or "review" in map(str.casefold, task) else []
    found, absent = _boards(results, task)
    if not found and not simulated:
        raise PaperScopeError(_no_runs(results))
    html = page(found, simulated, questions=not no_questions, published=published, absent=absent)
    content = html.encode(errors="replace")
    write_bytes(out, content)
    say(f"Wrote {out} ({len(content) / 1e6:.1f} MB).")
    if found and not no_questions:
        say("It holds the questions and their gold; --no-questions leaves them out.")


def _boards(results: Path, tasks: list[str] | None) -> tuple[list[Board], list[str]]:
    """With a sentence on each run that they cannot show."""
    found = load_results(results)
    absent = absent_runs(results, tasks or [])
    for sentence in absent:
        warn(sentence)
    wanted = named_tasks(tasks or [], found)
    return boards([result for result in found if not wanted or result.summary.task in wanted]), absent


def _no_runs(results: Path) -> str:
    return f"{results} holds no scored run. Make one with `paperscope eval`, or name another folder with --results."

"""`paperscope report` and `paperscope view`: one page, written to a file or served."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from paperscope.cli import options
from paperscope.cli.leaderboard import Published, Tasks, no_runs
from paperscope.data.dataset import DataSettings
from paperscope.errors import PaperScopeError
from paperscope.report.chart import Section
from paperscope.report.ranking.naming import system_labels
from paperscope.report.ranking.standings import boards, named_tasks
from paperscope.review.simulation import load_simulations
from paperscope.runs.config.question_settings import OF_A_STORED_RUN, QuestionSettings
from paperscope.storage import write_bytes
from paperscope.terminal import say


@options.with_flags(without=OF_A_STORED_RUN)
def report(
    data_flags: QuestionSettings,
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")] = Path("report.html"),
    task: Tasks = None,
    published: Published = False,
    no_questions: Annotated[
        bool, Option("--no-questions", help="Leave out the questions, the gold and all that would reveal them.")
    ] = False,
    results: options.Results = options.RESULTS,
) -> None:
    write_report(results, out.expanduser(), data_flags, task or [], published=published, questions=not no_questions)


def write_report(
    results: Path, out: Path, data_flags: DataSettings, tasks: list[str], *, published: bool, questions: bool
) -> None:
    from paperscope.report.web.contents import contents_of
    from paperscope.report.web.page import report_page
    from paperscope.report.web.runs import ResultsFolder

    if out.is_dir():
        raise PaperScopeError(f"{out} is a folder. --out takes a file's name, such as report.html.")
    _require_dataset(data_flags)
    simulated = _simulations(results) if not tasks or "review" in map(str.casefold, tasks) else []
    folder = ResultsFolder(results, data_flags)
    wanted = named_tasks(tasks, (stored.run.manifest.task for stored in folder.runs.values()))
    runs = {name: stored for name, stored in folder.runs.items() if not wanted or stored.run.manifest.task in wanted}
    if not runs and not simulated:
        raise PaperScopeError(no_runs(results))
    labels = system_labels(stored.run for stored in folder.runs.values())
    contents = contents_of(boards([result for stored in runs.values() for result in stored.results], labels), runs)
    html = report_page(
        contents, simulated, questions=questions, published=published, unreadable=list(folder.unreadable)
    )
    content = html.encode(errors="replace")
    write_bytes(out, content)
    say(f"Wrote {out} ({len(content) / 1e6:.1f} MB).")
    if runs and questions:
        say("It holds the questions and their gold; --no-questions leaves them out.")


@options.with_flags(without=OF_A_STORED_RUN)
def view(
    data_flags: QuestionSettings,
    port: Annotated[int | None, Option(min=0, max=65535, help="By default 8470, or any if that is taken.")] = None,
    published: Published = False,
    results: options.Results = options.RESULTS,
) -> None:
    from paperscope.report.web.runs import ResultsFolder
    from paperscope.report.web.server import listen
    from paperscope.report.web.site import Site

    if results.is_file():
        raise PaperScopeError(f"{results} is a file. --results takes the folder that holds runs, such as results.")
    _require_dataset(data_flags)
    folder = ResultsFolder(results, data_flags, confined=True)
    if not folder.runs:
        say(f"{results} holds no runs yet. They will appear as they start. --results names another folder.")
    site = Site(folder, partial(_simulations, results), published=published)
    with listen(site, port) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        say("Open that address in a browser. It shows the gold, so keep it private. Ctrl-C stops the server, not runs.")
        server.serve_forever()


def _require_dataset(data_flags: DataSettings) -> None:
    if data_flags.data and not data_flags.data.expanduser().exists():
        raise PaperScopeError(f"{data_flags.data} does not exist. --data takes the folder that holds corpus_1.jsonl.")


def _simulations(results: Path) -> list[Section]:
    from paperscope.review.analysis import analyse
    from paperscope.review.tables import studies

    return studies(analyse(load_simulations(results)))

from typer import Typer

from paperscope.cli import options
from paperscope.cli.output import print_json
from paperscope.terminal import say


def register(app: Typer) -> None:
    app.command()(leaderboard)


def leaderboard(results: options.Results = options.RESULTS, as_json: options.Json = False) -> None:
    """Compare the scored runs."""
    from paperscope.report.standings import boards, load_results
    from paperscope.report.tables import print_boards

    found = boards(load_results(results))
    if not found:
        say(f"{results} holds no scored run. Make one with `paperscope eval`, or name another folder with --results.")
    if not as_json:
        print_boards(found)
        return
    for board in found:
        for entry in board.entries:
            system = entry.manifest.system
            row = {"dataset": board.dataset, "corpus": board.corpus, "judge": board.judge}
            row |= {"model": system.model_name, "baseline": system.baseline, "setting": entry.setting}
            tasks = {task: summary.model_dump() for task, summary in entry.summaries.items()}
            print_json(row | {"overall": entry.overall, "cost": entry.cost, "tasks": tasks})

from pathlib import Path
from typing import Annotated

from typer import Option

from paperscope.cli.leaderboard import print_sweep
from paperscope.cli.options import Json, with_flags
from paperscope.cli.output import print_estimates, print_runs
from paperscope.runs.config.experiment import experiment_of
from paperscope.runs.config.options import Options
from paperscope.runs.estimate import estimate
from paperscope.runs.evaluate import run_evaluation
from paperscope.runs.store.summary import Summary


@with_flags(first=["task", "model", "baseline", "judge", "data", "limit", "dry_run", "max_cost"])
def evaluate(
    settings: Options,
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help="An experiment file (TOML), or a run.json.", rich_help_panel="Experiments"),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate calls, tokens and cost, and call no model.")] = False,
    as_json: Json = False,
) -> None:
    experiment = experiment_of(settings, config)

    def end_of_a_sweep(summaries: list[Summary]) -> None:
        if not as_json and summaries[1:] and any(summary.sweep for summary in summaries):
            print_sweep(experiment.shared.results, summaries)

    if dry_run:
        print_estimates(estimate(experiment), as_json)
    else:
        print_runs(run_evaluation(experiment), as_json, at_the_end=end_of_a_sweep)

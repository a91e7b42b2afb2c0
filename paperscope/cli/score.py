from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from paperscope.cli import options
from paperscope.cli.output import print_runs
from paperscope.errors import PaperScopeError


def score(
    source: Annotated[str, Argument(metavar="RUN_OR_PREDICTIONS", help="A run's name or folder, or a JSONL file.")],
    task: Annotated[
        list[str] | None, Option(help="The task that the file answers. Found from its rows by default.")
    ] = None,
    name: Annotated[str | None, Option(help="The file's system on the leaderboard. Its file name by default.")] = None,
    data: options.Data = None,
    corpus: Annotated[str | None, Option(help="The run's own, or corpus_1.", rich_help_panel=options.DATA)] = None,
    revision: options.Revision = None,
    judge: options.Judge = None,
    judge_api_base: options.JudgeApiBase = None,
    judge_price: options.JudgePrice = None,
    max_cost: options.MaxCost = None,
    no_cache: options.NoCache = False,
    concurrency: options.Concurrency = 8,
    timeout: options.Timeout = 600,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Score a run again, or score a predictions file. No question is answered anew."""
    from paperscope.data.dataset import DEFAULT_CORPUS, open_dataset
    from paperscope.models.settings import judge_settings
    from paperscope.plugins import load_tasks
    from paperscope.runs.folder import find_run
    from paperscope.runs.rescore import dataset_of, import_predictions, rescore
    from paperscope.runs.services import Spending

    judging = judge_settings(judge, judge_api_base, judge_price, timeout)
    wanted = [chosen.name for chosen in load_tasks(task or [])]
    if Path(source).exists() and not Path(source).is_dir():
        dataset = open_dataset(data, corpus or DEFAULT_CORPUS, revision, wanted)
        runs = import_predictions(Path(source), dataset, task or [], results, name)
    else:
        run = find_run(results, source)
        if wanted and run.manifest.task not in wanted:
            raise PaperScopeError(f"{run.name} is a run of the {run.manifest.task} task. Leave out --task.")
        dataset = (
            open_dataset(data, corpus or run.manifest.dataset.corpus, revision, [run.manifest.task])
            if data or revision
            else dataset_of(run)
        )
        runs = [run]
    print_runs(rescore(runs, dataset, judging, Spending(concurrency, max_cost, not no_cache)), as_json)

"""The commands that work on stored answers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from paperscope.cli import options
from paperscope.cli.output import print_runs, run_to_end
from paperscope.data.task import load_tasks
from paperscope.errors import PaperScopeError
from paperscope.models.settings import JudgeFlags
from paperscope.report.export.trec import trec_files
from paperscope.report.ranking.lookup import named_runs
from paperscope.report.ranking.naming import run_names
from paperscope.runs.answers.importing import import_predictions
from paperscope.runs.config.options import RunnerSettings, ScorerSettings
from paperscope.runs.config.question_settings import OF_A_STORED_RUN, QuestionSettings
from paperscope.runs.merge import merge_shards, update_scores, whole_runs
from paperscope.runs.scores.added import load_scorers
from paperscope.runs.scores.datasets import dataset_of, datasets_of
from paperscope.runs.scores.rescore import rescore
from paperscope.runs.store.results import current_runs, find_run
from paperscope.storage import require_replaceable, write_bytes


@options.with_flags()
def score(
    data_flags: QuestionSettings,
    judge_flags: JudgeFlags,
    running: RunnerSettings,
    scorer_flags: ScorerSettings,
    sources: Annotated[
        list[str] | None, Argument(metavar="[RUN_OR_PREDICTIONS]...", help="Runs, or JSONL or CSV files (.gz too).")
    ] = None,
    every: Annotated[bool, Option("--all", help="Every run in the results folder, or those of --task.")] = False,
    task: Annotated[list[str] | None, Option(help="The task that the file answers. Its rows tell by default.")] = None,
    name: Annotated[str | None, Option(help="The file's system on the leaderboard. Its file name by default.")] = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    if sources == ["all"] and not Path("all").is_file():
        sources, every = None, True
    if bool(sources) == every:
        raise PaperScopeError("Name the runs or files to score, or give --all.")
    files = [Path(source) for source in sources or [] if Path(source).exists() and not Path(source).is_dir()]
    if name and len(files) > 1:
        raise PaperScopeError("--name names one file's system. Score the files one at a time, or leave it out.")
    judge, wanted = judge_flags.for_judge(), [chosen.name for chosen in load_tasks(task or [])]
    scorers = load_scorers(scorer_flags.scorer)
    stored = current_runs(results) if every else []
    for source in (source for source in sources or [] if Path(source) not in files):
        found = named_runs(results, source)
        if wanted and not any(run.manifest.task in wanted for run in found):
            raise PaperScopeError(f"{found[0].name} is a run of the {found[0].manifest.task} task. Leave out --task.")
        stored += found
    stored = list({run.folder.resolve(): run for run in stored if not wanted or run.manifest.task in wanted}.values())
    if every and not stored:
        raise PaperScopeError(f"{results} holds no run to score. Check --results and --task.")
    runs = datasets_of(stored, data_flags, skip_faulty=every)
    has_all = len(runs) == len(stored)
    if files:
        dataset = data_flags.open(wanted)
        known = {run.folder.resolve() for run in runs}
        imported = (run for file in files for run in import_predictions(file, dataset, task or [], results, name))
        runs |= {
            run: dataset for folder, run in {r.folder.resolve(): r for r in imported}.items() if folder not in known
        }
    rows = {run.name: str(row) for run, row in run_names(list(runs)).items() if row.setting}
    print_runs(rescore(runs, judge, running, scorers), as_json, rows)
    if not has_all:
        raise Exit(1)


@options.with_flags(without=OF_A_STORED_RUN)
def merge(
    parts: Annotated[list[str], Argument(metavar="RUN...", help="The shards' names or folders.")],
    data_flags: QuestionSettings,
    task: options.OwnTask = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    load_tasks(task or [])
    groups = whole_runs([find_run(results, name) for name in parts])
    for group in groups:
        run_to_end(update_scores(group, dataset_of(group[0], data_flags)))
    merged = (merge_shards(group, dataset_of(group[0], data_flags), results) for group in groups)
    print_runs([summary for summaries in merged for summary in summaries], as_json)


def trec(
    run: Annotated[str, Argument(metavar="RUN", help="A run of the retrieval task.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the run file here, and not to stdout.")] = None,
    qrels: Annotated[Path | None, Option(metavar="FILE", help="Also write the relevance judgements here.")] = None,
    results: options.Results = options.RESULTS,
) -> None:
    files = trec_files(find_run(results, run))
    for path in filter(None, (out, qrels)):
        require_replaceable(path, rb"\S+ Q?0 ")
    if qrels:
        write_bytes(qrels, files.qrels.encode())
    if out:
        write_bytes(out, files.run.encode())
    else:
        print(files.run, end="")

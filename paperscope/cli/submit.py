from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from paperscope.cli import options
from paperscope.cli.output import print_runs
from paperscope.data.dataset import DataSettings
from paperscope.data.task import known_task, task_names
from paperscope.errors import PaperScopeError
from paperscope.models.settings import JudgeFlags
from paperscope.runs.config.options import RunnerSettings
from paperscope.runs.scores.rescore import rescore
from paperscope.runs.store.results import find_run
from paperscope.storage import file_sha256
from paperscope.submit.blind import write_blind
from paperscope.terminal import print_json, printable, say

app = Typer(no_args_is_help=True)
Package = Annotated[Path, Argument(metavar="FILE", help="The ZIP that `submit pack` wrote.")]


@app.command()
@options.with_flags()
def blind(
    data_flags: DataSettings,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the copy.")],
    as_json: options.Json = False,
) -> None:
    """Copy a dataset without its gold."""
    is_file = data_flags.data and data_flags.data.expanduser().is_file()
    tasks = [task.name for task in map(known_task, task_names()) if task and task.files] if is_file else []
    for task, count in write_blind(data_flags.open(tasks), out.expanduser()).items():
        if as_json:
            print_json({"task": task, "questions": count})
        else:
            print(f"{task}: {count} questions")
    say(f"Wrote {out}.")


@app.command()
def pack(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="One system's runs, one for each task.")],
    out: Annotated[Path, Option(metavar="FILE", help="The ZIP to write.")],
    name: Annotated[str | None, Option(help="The system on the leaderboard. Its model by default.")] = None,
    traces: Annotated[bool, Option("--traces", help="Add the messages and figures behind each answer.")] = False,
    allow_partial: Annotated[
        bool, Option("--allow-partial", help="Pack it though questions are unanswered. They count as wrong.")
    ] = False,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Write the runs' predictions, a manifest and a cover note into one ZIP."""
    from paperscope.submit.pack import describe, pack

    out = out.expanduser()
    if out.is_dir():
        raise PaperScopeError(f"{out} is a folder. --out takes a file's name, such as submission.zip.")
    found = [find_run(results, run) for run in runs]
    manifest = pack(found, out, name=name, traces=traces, allow_partial=allow_partial)
    if as_json:
        print_json({"file": str(out), "sha256": file_sha256(out)} | manifest.model_dump(exclude={"checksums"}))
    else:
        print(*describe(manifest), f"SHA-256: {file_sha256(out)}", sep="\n")
    say(f"Wrote {out}. Check it with `paperscope submit check`, and send it with the note in its README.md.")


@app.command()
@options.with_flags()
def check(data_flags: DataSettings, file: Package, as_json: options.Json = False) -> None:
    """Validate a package against the blind questions. Calls no model."""
    from paperscope.submit.archive import read_package
    from paperscope.submit.check import check

    package = read_package(file)
    found = check(package, data_flags.open(list(package.manifest.tasks), package.manifest.corpus))
    for findings in found:
        if as_json:
            print_json(findings.model_dump())
            continue
        missing = [f"missing: {len(findings.missing)} (first: {name!r})" for name in findings.missing[:1]]
        lines = [
            f"{findings.task}: {findings.answered} of {findings.total} questions answered",
            *missing,
            *findings.faults,
        ]
        print(printable("\n  ".join(lines)))
    if any(findings.faults for findings in found):
        raise PaperScopeError(f"{file} does not fit these questions, and cannot be scored. Check --data.")
    if any(findings.missing for findings in found):
        say(f"{file} is incomplete. Its missing questions will be scored as wrong.")
        raise Exit(1)
    say(f"{file} is sound and complete.")


@app.command()
@options.with_flags()
def score(
    data_flags: DataSettings,
    judge_flags: JudgeFlags,
    running: RunnerSettings,
    file: Package,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """For organisers: score a package against the private gold, and add it to the leaderboard."""
    from paperscope.submit.archive import read_package
    from paperscope.submit.receive import receive

    judge = judge_flags.for_judge()
    package = read_package(file)
    dataset = data_flags.open(list(package.manifest.tasks), package.manifest.corpus)
    runs = receive(package, dataset, results)
    print_runs(rescore(dict.fromkeys(runs, dataset), judge, running), as_json)

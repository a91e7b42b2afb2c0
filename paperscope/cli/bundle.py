from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from paperscope.cli import options
from paperscope.errors import PaperScopeError
from paperscope.report.ranking.lookup import named_runs
from paperscope.runs.config.question_settings import OF_A_STORED_RUN, QuestionSettings
from paperscope.runs.store.results import current_runs
from paperscope.terminal import say, warn
from paperscope.text import counted


@options.with_flags(without=OF_A_STORED_RUN)
def bundle(
    data_flags: QuestionSettings,
    out: Annotated[Path, Option(metavar="FILE.zip", help="The ZIP to write.")],
    runs: Annotated[list[str] | None, Argument(metavar="[RUN]...", help="All the runs by default.")] = None,
    no_papers: Annotated[bool, Option("--no-papers", help="Leave out the dataset's PDFs and parses.")] = False,
    results: options.Results = options.RESULTS,
) -> None:
    from paperscope.bundle.write import write_bundle

    if (out := out.expanduser()).suffix.casefold() != ".zip" or out.is_dir():
        raise PaperScopeError(f"--out takes a file that ends in .zip, and not {out}.")
    named = {run.name: run for name in runs or [] for run in named_runs(results, name)}
    if not (chosen := list(named.values()) or current_runs(results)):
        raise PaperScopeError(f"{results} holds no runs. Name the experiment's folder with --results.")
    contents = write_bundle(chosen, out, data_flags, papers=not no_papers)
    for note in contents.notes:
        warn(note)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB), with {counted(len(contents.runs), 'run')} and the gold.")
    if contents.code:
        say(f"It has your files: {', '.join(contents.code)}")


def unbundle(
    file: Annotated[Path, Argument(metavar="FILE.zip", help="The ZIP that `bundle` wrote.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder. The ZIP's name by default.")] = None,
) -> None:
    from paperscope.bundle.read import unpack

    out = (out or Path(file.stem)).expanduser()
    contents = unpack(file.expanduser(), out)
    for note in contents.notes:
        warn(note)
    say(f"Unpacked {counted(len(contents.runs), 'run')} into {out}. There, `paperscope leaderboard` shows the scores.")
    say("Only a rerun runs the sender's code. README.md there says how.")

"""The commands that look after the cache folder."""

from typing import Annotated

from typer import Context, Option, Typer

from paperscope import environment
from paperscope.cli import options
from paperscope.housekeeping import Survey
from paperscope.terminal import print_json, printable
from paperscope.text import file_size

app = Typer()


@app.callback(invoke_without_command=True)
def home(context: Context, as_json: options.Json = False) -> None:
    if context.invoked_subcommand:
        return
    survey = Survey()
    parts = survey.parts()
    if as_json:
        for part in parts:
            print_json({"part": part.name, "bytes": part.size, "unused_bytes": part.unused})
        return
    print(printable(f"{environment.home()} holds {file_size(sum(part.size for part in parts))}."))
    for part in parts:
        if part.size:
            unused = f", of which {file_size(part.unused)} unused" if part.unused else ""
            print(f"  {part.name:<14}{file_size(part.size):>8}{unused}")
    if survey.corpora:
        print("Parses and indexes are kept for:")
        for dataset, corpus in survey.corpora:
            print(printable(f"  {dataset} ({corpus})"))
    if unused_size := sum(part.unused for part in parts):
        print(f"`paperscope home prune` frees {file_size(unused_size)}.")


@app.command()
def prune(
    older_than: Annotated[
        float | None, Option(min=0, metavar="DAYS", help="Also what was last used so long ago; 0 for all.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would be removed, and remove nothing.")] = False,
    as_json: options.Json = False,
) -> None:
    """Remove the parses and indexes that nothing uses. Papers, datasets and model replies are never touched."""
    survey = Survey(older_than)
    freed = sum(part.unused for part in survey.parts())
    paths = [path.relative_to(environment.home()).as_posix() for path in survey.unused]
    if not dry_run:
        survey.prune()
    if as_json:
        print_json({"bytes": freed, "paths": paths, "dry_run": dry_run})
    elif not paths:
        print("There is nothing to remove.")
    elif dry_run:
        print(*paths, f"Removing these would free {file_size(freed)}.", sep="\n")
    else:
        print(f"Removed {file_size(freed)} of parses and indexes.")

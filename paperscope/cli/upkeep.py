"""The commands that look after runs and cached replies."""

from contextlib import closing
from typing import Annotated

from typer import Argument, Context, Option, Typer

from paperscope.cli import options
from paperscope.cli.output import dollars, print_json, print_runs
from paperscope.errors import PaperScopeError
from paperscope.models.cache import ReplyCache
from paperscope.terminal import printable


def register(app: Typer) -> None:
    app.command()(merge)
    group = Typer()
    group.callback(invoke_without_command=True)(cache)
    group.command()(prune)
    app.add_typer(group, name="cache")


def merge(
    parts: Annotated[list[str], Argument(metavar="RUN...", help="The shards' names or folders.")],
    task: Annotated[list[str] | None, Option(metavar="FILE.py:NAME", help="Where a task of your own is.")] = None,
    data: options.Data = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Join the parts of runs that were made with --shard."""
    from paperscope.data.dataset import open_dataset
    from paperscope.plugins import load_tasks
    from paperscope.runs.folder import find_run
    from paperscope.runs.merge import merge, whole_runs
    from paperscope.runs.rescore import dataset_of

    load_tasks(task or [])
    summaries = []
    for group in whole_runs([find_run(results, name) for name in parts]):
        dataset = (
            open_dataset(data, group[0].manifest.dataset.corpus, tasks=[group[0].manifest.task])
            if data
            else dataset_of(group[0])
        )
        summaries += merge(group, dataset, results)
    print_runs(summaries, as_json)


def cache(context: Context, as_json: options.Json = False) -> None:
    """Show the cached model replies, or prune them."""
    if context.invoked_subcommand:
        return
    with closing(ReplyCache()) as replies:
        if not as_json:
            print(f"{replies.path} ({replies.path.stat().st_size / 1e6:.1f} MB)")
        for row in replies.contents():
            if as_json:
                print_json(row)
            else:
                line = "  {model}: {replies:,} replies, {input_tokens:,} tokens in and {output_tokens:,} out, "
                print(printable((line + "{oldest} to {newest}, cost ").format(**row) + dollars(row["cost"])))


def prune(
    model: Annotated[str | None, Option(help="Only this model's replies.")] = None,
    older_than: Annotated[float | None, Option(min=0, metavar="DAYS", help="Only older replies; 0 for all.")] = None,
) -> None:
    """Delete cached replies. Runs keep their answers, but a new run must pay for them again."""
    if model is None and older_than is None:
        raise PaperScopeError("Say what to delete: --model NAME, --older-than DAYS, or both.")
    with closing(ReplyCache()) as replies:
        print(f"{replies.prune(model, older_than or 0):,} replies deleted.")

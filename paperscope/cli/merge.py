from typing import Annotated

from typer import Argument, Option

from paperscope.cli import options
from paperscope.cli.output import print_runs
from paperscope.data.dataset import DataSettings
from paperscope.data.task import load_tasks


@options.with_flags(without=["corpus", "revision"])
def merge(
    parts: Annotated[list[str], Argument(metavar="RUN...", help="The shards' names or folders.")],
    data_flags: DataSettings,
    task: Annotated[list[str] | None, Option(metavar="FILE.py:NAME", help="Where a task of your own is.")] = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Join the parts of runs that were made with --shard."""
    from paperscope.runs.folder import find_run
    from paperscope.runs.merge import merge, whole_runs
    from paperscope.runs.rescore import dataset_of

    load_tasks(task or [])
    groups = whole_runs([find_run(results, name) for name in parts])
    print_runs([s for group in groups for s in merge(group, dataset_of(group[0], data_flags), results)], as_json)

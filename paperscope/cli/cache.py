"""The commands that look after cached replies."""

import time
from typing import Annotated

from typer import Context, Option, Typer

from paperscope.cli import options
from paperscope.cli.output import run_to_end
from paperscope.errors import PaperScopeError
from paperscope.models.batches.store import open_batches
from paperscope.models.cache import ReplyCache
from paperscope.terminal import print_json, printable
from paperscope.text import counted, dollars, file_size

app = Typer()


@app.callback(invoke_without_command=True)
def cache(context: Context, as_json: options.Json = False) -> None:
    if context.invoked_subcommand:
        return
    replies = ReplyCache()
    if as_json:
        for row in replies.contents():
            print_json(row)
        return
    print(f"{replies.path} ({file_size(replies.size())})")
    line = "  {model}: {replies:,} replies, {input_tokens:,} tokens in and {output_tokens:,} out, {oldest} to {newest}"
    for row in replies.contents():
        print(printable(f"{line.format(**row)}, cost {dollars(row['cost'])}"))
    for batch in open_batches():
        record = batch.record
        sent = time.strftime("%F %R", time.localtime(record.created))
        requests = counted(len(record.limits), "request")
        print(printable(f"Batch {record.id or '(not confirmed)'}: {requests} to {record.model}, sent {sent}"))


@app.command()
def prune(
    model: Annotated[str | None, Option(help="Only this model's replies.")] = None,
    older_than: Annotated[float | None, Option(min=0, metavar="DAYS", help="Only older replies; 0 for all.")] = None,
) -> None:
    """Delete cached replies. Runs keep their answers, but a new run must pay for them again."""
    if model is None and older_than is None:
        raise PaperScopeError("Say what to delete: --model NAME, --older-than DAYS, or both.")
    print(f"{ReplyCache().prune(model, older_than or 0):,} replies deleted.")


@app.command()
def cancel(model: Annotated[str | None, Option(help="Only this model's batches.")] = None) -> None:
    """Cancel the batches that `--batch` has sent. The replies that are ready are kept."""
    from paperscope.models.batches.cancelling import cancel_batches

    if not (batches := open_batches(model)):
        print("There is no batch to cancel.")
        return
    ready = run_to_end(cancel_batches(batches))
    print(f"Cancelled. Replies that were ready, and are kept for the command that asked for them: {ready:,}.")

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from paperscope.cli import options
from paperscope.cli.output import print_json
from paperscope.errors import PaperScopeError
from paperscope.terminal import printable, say, warn


def fetch(
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Import PDFs from this folder, and ask no paper source.")
    ] = None,
    preprints: Annotated[
        bool, Option("--preprints", help="Search for preprints by title, in place of logging in to OpenReview.")
    ] = False,
    data: options.Data = None,
    corpus: options.CorpusName = "corpus_1",
    revision: options.Revision = None,
    as_json: options.Json = False,
) -> None:
    """Get the dataset and its papers. OpenReview needs OPENREVIEW_USERNAME and OPENREVIEW_PASSWORD, or asks."""
    from paperscope.data.dataset import open_dataset
    from paperscope.fetch.supply import by_cause, fetch_corpus

    if source and preprints:
        raise PaperScopeError("--from asks no paper source, so it does not go with --preprints. Run them in turn.")
    try:
        dataset = open_dataset(data, corpus, revision)
        stock = fetch_corpus(dataset, source and source.expanduser(), preprints)
    except KeyboardInterrupt:
        say("Interrupted. Finished papers are kept, and the same command continues.")
        raise Exit(1) from None
    for file, reason in stock.skipped.items():
        warn(f"{file} is not imported: {reason}.")
    total = len(dataset.catalog.by_id)
    present = total - len(stock.absent)
    if as_json:
        missing = [{"id": paper, "reason": reason} for paper, reason in stock.absent.items()]
        counts = {"total": total, "present": present, "revision": dataset.revision}
        print_json(counts | {"preprints": stock.preprints, "missing": missing})
    else:
        stand_ins = f" Preprints stand in for {len(stock.preprints)} of them." if stock.preprints else ""
        print(f"{present} of {total} papers are here.{stand_ins}")
        if stock.absent:
            print(printable(f"Missing (--json lists every id):\n{by_cause(stock.absent)}"))
    if stock.absent:
        raise Exit(1)

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from paperscope.cli import options
from paperscope.cli.output import print_json
from paperscope.data.dataset import DataSettings
from paperscope.errors import PaperScopeError, ServiceError
from paperscope.terminal import printable, say, warn


@options.with_flags()
def fetch(
    data_flags: DataSettings,
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Import PDFs from this folder, and ask no paper source.")
    ] = None,
    preprints: Annotated[
        bool, Option("--preprints", help="Search for preprints by title, in place of logging in to OpenReview.")
    ] = False,
    venue: Annotated[
        str | None, Option(metavar="ID", help="Make a review set from this OpenReview venue, for study only.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where that review set goes.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Take a fixed sample of the venue's papers.")] = None,
    as_json: options.Json = False,
) -> None:
    """Get the dataset and its papers. OpenReview needs OPENREVIEW_USERNAME and OPENREVIEW_PASSWORD, or asks."""
    from paperscope.fetch.supply import by_cause, fetch_corpus

    if source and preprints:
        raise PaperScopeError("--from asks no paper source, so it does not go with --preprints. Run them in turn.")
    other_source = source or preprints or data_flags.data or data_flags.revision
    if (venue or out or limit) and (not venue or not out or other_source):
        raise PaperScopeError("A review set takes --venue ID and --out DIR, perhaps --limit, and no other source.")
    try:
        if venue and out:
            _fetch_venue(venue.strip(" /"), out.expanduser(), limit, as_json)
            return
        dataset = data_flags.open()
        report = fetch_corpus(dataset, source and source.expanduser(), preprints)
    except KeyboardInterrupt:
        say("Interrupted. Finished papers are kept, and the same command continues.")
        raise Exit(1) from None
    for file, reason in report.skipped.items():
        warn(f"{file} is not imported: {reason}.")
    total = len(dataset.catalog.by_id)
    present = total - len(report.absent)
    if as_json:
        missing = [{"id": paper, "reason": reason} for paper, reason in report.absent.items()]
        counts = {"total": total, "present": present, "revision": dataset.revision}
        print_json(counts | {"preprints": report.preprints, "missing": missing})
    else:
        stand_ins = f" Preprints stand in for {len(report.preprints)} of them." if report.preprints else ""
        print(f"{present} of {total} papers are here.{stand_ins}")
        if report.absent:
            print(printable(f"Missing (--json lists every id):\n{by_cause(report.absent)}"))
    if report.absent:
        raise Exit(1)


def _fetch_venue(venue: str, out: Path, limit: int | None, as_json: bool) -> None:
    from paperscope.environment import offline
    from paperscope.fetch.supply import by_cause
    from paperscope.review.notice import NOTICE
    from paperscope.review.venue import build_review_set

    if offline():
        raise ServiceError("PAPERSCOPE_OFFLINE forbids asking OpenReview. Unset it.")
    say(NOTICE)
    total, absent = build_review_set(venue, out, limit)
    if as_json:
        missing = [{"id": paper, "reason": reason} for paper, reason in absent.items()]
        print_json({"total": total, "present": total - len(absent), "missing": missing})
    else:
        print(printable(f"{total - len(absent)} of {total} reviewed papers are in {out}.\n{by_cause(absent)}".strip()))
    if absent:
        raise Exit(1)

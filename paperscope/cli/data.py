"""The commands that get a dataset and look into it."""

import json
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from paperscope.cli import options
from paperscope.data.dataset import DataSettings
from paperscope.data.task import WEIGHTS, known_tasks
from paperscope.environment import offline
from paperscope.errors import PaperScopeError, ServiceError
from paperscope.review import NOTICE
from paperscope.runs.config.question_settings import QuestionSettings
from paperscope.terminal import print_json, printable, say, warn


def tasks(as_json: options.Json = False) -> None:
    for task in known_tasks():
        credits = {"source": task.source, "licence": task.licence, "citation": task.citation}
        if as_json:
            metrics = {"metric": task.metric, "judged_metric": task.judged_metric, "weight": WEIGHTS.get(task.name)}
            print_json({"task": task.name, "version": task.version} | metrics | credits)
        else:
            judged = f", or {task.judged_metric} with a judge" if task.judged_metric else ""
            weight = f"; {WEIGHTS[task.name]:.0%} of the overall score" if task.name in WEIGHTS else ""
            lines = "".join(f"  {name.title()}: {text}\n" for name, text in credits.items() if text)
            print(printable(f"{task.name}: {task.metric}{judged}{weight}\n{lines}"))


@options.with_flags()
def audit(
    data_flags: QuestionSettings,
    task: Annotated[list[str] | None, Option(help="A task. May repeat. Every task with a file by default.")] = None,
    as_json: options.Json = False,
) -> None:
    dataset = data_flags.open(task or ())
    tasks = dataset.chosen_tasks(task) if task else dataset.tasks()
    if not tasks:
        raise PaperScopeError(f"{dataset.folder} has no task file, such as reasoning_corpus_1.jsonl. Check --data.")
    audits = [(dataset.task_file(chosen.name), dataset.audit(chosen)) for chosen in tasks]
    for path, found in audits:
        if as_json:
            print_json(found.model_dump() | {"file": str(path)})
        elif found.problems:
            lines = "".join(f"  line {problem.line}: {problem.reason}\n" for problem in found.problems)
            print(printable(f"{path}\n{lines}"))
    if not as_json:
        print(printable("\n".join(found.summary for _, found in audits)))


@options.with_flags()
def questions(
    data_flags: QuestionSettings,
    task: Annotated[list[str], Option(help="A task, or all. May repeat.")],
    as_json: options.Json = False,
) -> None:
    dataset = data_flags.open(task or ())
    for chosen in dataset.chosen_tasks(task):
        dataset.report_exclusions(chosen)
        for question in (item.question for item in dataset.items(chosen) if not item.problem):
            if as_json:
                row = {"id": question.id, "task": question.task, "question": question.text}
                scope = {"scope": question.scope} if question.scope else {}
                print(json.dumps(row | {"subtask": question.subtask, "instructions": question.instructions} | scope))
            else:
                scope_note = f" (within {'; '.join(question.scope)})" if question.scope else ""
                print(printable(f"{question.id}{scope_note}\n{question.text}\n"))


@options.with_flags()
def fetch(
    data_flags: DataSettings,
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Import PDFs from this folder, and ask no paper source.")
    ] = None,
    preprints: Annotated[
        bool, Option("--preprints", help="Do not log in, and take a preprint wherever another source fails.")
    ] = False,
    no_parse: Annotated[bool, Option("--no-parse", help="Only download, and leave parsing for later.")] = False,
    venue: Annotated[str | None, Option(metavar="ID", help="Make a review set, for study only, of a venue.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where that review set goes.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Take a fixed sample of the venue's papers.")] = None,
    as_json: options.Json = False,
) -> None:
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
        report = fetch_corpus(dataset, source and source.expanduser(), preprints, parse=not no_parse)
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
        print_json(counts | {"sources": report.sources, "preprints": report.preprints, "missing": missing})
    else:
        stand_ins = f" Preprints stand in for {len(report.preprints)} of them." if report.preprints else ""
        print(f"{present} of {total} papers are here.{stand_ins}")
        if report.sources:
            print(printable(f"Sources: {', '.join(f'{name} {count}' for name, count in report.sources.items())}."))
        if report.absent:
            print(printable(f"Missing (--json lists every id):\n{by_cause(report.absent)}"))
            print(printable(f"The dataset's folder is {dataset.folder}."))
    if report.absent:
        raise Exit(1)


def _fetch_venue(venue: str, out: Path, limit: int | None, as_json: bool) -> None:
    from paperscope.fetch.supply import by_cause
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

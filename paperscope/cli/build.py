"""The commands that build a benchmark."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from paperscope.builder.drafts import KINDS
from paperscope.builder.output.folders import claim, write_rows
from paperscope.builder.written.writer import Writer, open_writer
from paperscope.cli import options
from paperscope.cli.output import run_to_end
from paperscope.data.dataset import REPAIRED_MARKER, DataSettings
from paperscope.errors import PaperScopeError, ServiceError, unknown
from paperscope.fetch.supply import by_cause, open_library
from paperscope.index.settings import IndexSettings
from paperscope.models.settings import JudgeFlags, ModelFlags
from paperscope.report.tables.terminal import wrapped
from paperscope.runs.config.options import MODEL_HELP, Options, RunnerSettings
from paperscope.terminal import print_json, printable, say, warn
from paperscope.text import dollars

SETS = 200
Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write.")]
Sets = Annotated[int | None, Option("--sets", min=1, help=f"How many sets of papers to choose. {SETS} by default.")]
Seed = Annotated[int, Option("--seed", min=0, help="The same seed gives the same choices.")]
Model = Annotated[str | None, Option("--model", help=MODEL_HELP, rich_help_panel="Model")]
DryRun = Annotated[
    bool,
    Option("--dry-run", help="Estimate calls, tokens and cost, and call no model.", rich_help_panel="Cost and speed"),
]
app = Typer(no_args_is_help=True)


@app.command()
def corpus(
    out: Out,
    pdfs: Annotated[Path | None, Option(metavar="DIR", help="A folder of PDFs.")] = None,
    ids: Annotated[Path | None, Option(metavar="FILE", help="arXiv or OpenReview ids or links, one a line.")] = None,
    venue: Annotated[str | None, Option(metavar="ID", help="Like ICLR.cc/2025/Conference, on OpenReview.")] = None,
    as_json: options.Json = False,
) -> None:
    """Make a corpus, for --data, from a folder of PDFs, a list of ids or a venue's accepted papers."""
    from paperscope.builder.corpus import from_ids, from_pdfs, from_venue

    if sum(source is not None for source in (pdfs, ids, venue)) != 1:
        raise PaperScopeError("Give one of --pdfs DIR, --ids FILE and --venue ID.")
    out = out.expanduser()
    path = out / "corpus_1.jsonl"
    if path.exists() or (pdfs and pdfs.expanduser().resolve().is_relative_to(out.resolve())):
        raise PaperScopeError(f"{out} already holds a corpus or the PDFs. Give --out a new folder.")
    papers, skipped = (
        from_pdfs(pdfs.expanduser(), out) if pdfs else from_ids(ids.expanduser()) if ids else from_venue(str(venue))
    )
    if skipped:
        warn(f"Left out:\n{by_cause(skipped)}")
    if not papers:
        raise PaperScopeError("No paper was found, so no corpus is written.")
    write_rows(path, (paper.model_dump(exclude_none=True) for paper in papers))
    hint = "Check the titles in it." if pdfs else f"For their full text, run `paperscope fetch --data {out}`."
    record = {"papers": len(papers), "skipped": [{"source": name, "reason": why} for name, why in skipped.items()]}
    _finish(record, f"{len(papers)} papers are listed in {path}. {hint}", as_json, None)


@app.command()
@options.with_flags(without=["vision", "no_images", "image_encoder", "scheduler"])
def graph(
    data_flags: DataSettings,
    model_flags: ModelFlags,
    running: RunnerSettings,
    index_flags: IndexSettings,
    out: Out,
    sets: Sets = None,
    seed: Seed = 0,
    model: Model = None,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Link the papers by their entities, and choose sets of related ones. With no model, key phrases serve."""
    from paperscope.builder.graph.knowledge_graph import FORMAT
    from paperscope.builder.graph.selection import MARKER, build_graph, choose_sets

    out = out.expanduser()
    opened = _writer(model, model_flags, JudgeFlags(), running, out, dry_run)
    dataset = data_flags.open()
    dataset.require_corpus()
    claim(out, MARKER, dataset.folder, FORMAT, dry_run=dry_run)
    library = open_library(dataset)
    library.parse(library.papers)  # here, where Ctrl-C acts at once

    async def work() -> None:
        async with opened as writer:
            built = await build_graph(library, out, writer, index_flags.encoder, reuse=not running.no_cache)
        if dry_run:
            return _print_estimate(writer, as_json)
        chosen = choose_sets(built, out, sets or SETS, seed)
        covered = len({paper for one in chosen for paper in one.ids})
        counts = {"papers": len(built.papers), "entities": len(built.entities), "sets": len(chosen), "covered": covered}
        summary = "{papers} papers have {entities} entities. {sets} sets cover {covered} papers".format(**counts)
        _finish(counts, f"{summary}: {out / 'sets.jsonl'}", as_json, writer, empty=not chosen)

    run_to_end(work())


@app.command()
@options.with_flags(without=["scheduler"])
def tasks(
    data_flags: DataSettings,
    model_flags: ModelFlags,
    judge_flags: JudgeFlags,
    running: RunnerSettings,
    index_flags: IndexSettings,
    out: Out,
    graph: Annotated[
        Path | None, Option(metavar="DIR", help="The folder that `build graph` wrote. Without it, a graph is built.")
    ] = None,
    task: Annotated[list[str] | None, Option(help="Write only this task. May repeat.")] = None,
    sets: Sets = None,
    seed: Seed = 0,
    test_share: Annotated[float, Option(min=0, max=0.9, help="The share of the sets that is held out.")] = 0.3,
    drop_easy: Annotated[
        bool, Option("--drop-easy", help="Also drop what the reader answers from a single paper.")
    ] = False,
    no_scores: Annotated[
        bool, Option("--no-scores", help="Leave the closed-book and rag scores off the card, and save their cost.")
    ] = False,
    model: Model = None,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Write a dataset that `eval --data` takes. With no model, it has computed table questions only.

    --judge names the blind reader that checks each draft. By default that is the model itself.
    """
    from paperscope.builder.estimate import assume_the_rest
    from paperscope.builder.generation import Generator, Recipe
    from paperscope.builder.graph.selection import build_graph, choose_sets
    from paperscope.builder.graph.sets import read_sets, select_sets
    from paperscope.builder.output.benchmark import build_benchmark
    from paperscope.builder.output.built import MARKER

    named = {name.casefold() for name in task or ["all"]}
    if strange := named - {*KINDS, "all"}:
        raise unknown("task", min(strange), [*KINDS, "all"])
    if not model and (drop_easy or named - {"all", "reasoning"}):
        raise PaperScopeError("--drop-easy, and every task but reasoning, need --model.")
    out = out.expanduser()
    opened = _writer(model, model_flags, judge_flags, running, out, dry_run)
    recipe = Recipe([name for name in KINDS if named & {name, "all"}], seed, test_share, drop_easy)
    scoring = _scoring(model, model_flags, judge_flags, index_flags) if model and not no_scores else None
    dataset = data_flags.open()
    dataset.require_corpus()
    given = read_sets(graph.expanduser() / "sets.jsonl", dataset.catalog.by_id)[:sets] if graph else None
    claim(out, MARKER, dataset.folder, dry_run=dry_run)
    library = open_library(dataset)
    library.parse(library.papers)

    async def work() -> None:
        assumes = ["Every draft passes its gates, so this is near the most that the build can cost."]
        async with opened as writer:
            if not (chosen := given):
                built = await build_graph(library, out / "graph", writer, index_flags.encoder, not running.no_cache)
                if dry_run:
                    chosen = select_sets(built, sets or SETS, seed)
                    assumes.append(f"There are {len(chosen)} sets. Until the graph is built, key phrases tell that.")
                else:
                    chosen = choose_sets(built, out / "graph", sets or SETS, seed)
            if writer and writer.failed:  # a whole graph gives other sets, whose questions would be paid for again
                raise ServiceError(
                    f"The graph lacks the model's entities for {writer.failed} papers, so no question is written yet. "
                    f"The same command tries them again. To go on without them, add --graph {out / 'graph'}."
                )
            generator = Generator(library, chosen, recipe, writer)
            if dry_run:
                await assume_the_rest(generator, out, scoring)
                return _print_estimate(writer, as_json, *assumes)
            build = await build_benchmark(dataset, generator, out, scoring)
        development, test = (sum(split.values()) for split in build.rows.values())
        summary = f"{development} development and {test} test rows from {build.sets} sets: {out / 'README.md'}"
        summary += _counts("Dropped", build.dropped)
        if is_empty := not development + test:
            no_tables = "without --model, the papers need PDFs with tables on the same benchmarks"
            warn(f"No row was made: {'see dropped.jsonl' if model else no_tables}.")
        else:
            summary += f"\n  Before you publish them, check them: paperscope build check {out}"
        _finish(build.model_dump(), summary, as_json, writer, is_empty)

    run_to_end(work())


@app.command()
def check(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that `build tasks` wrote.")],
    apply: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Verdicts that were downloaded from the page. May repeat.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a page on which people accept, edit or reject each row, and take their verdicts into the dataset."""
    from paperscope.builder.output.built import read_report
    from paperscope.builder.output.checking import write_page
    from paperscope.builder.output.verdicts import take_back

    folder = folder.expanduser()
    build = take_back(folder, [path.expanduser() for path in apply]) if apply else read_report(folder)
    page, rows = write_page(folder)
    summary = f"{sum(build.checked.values())} of {rows} rows are checked. Open {page}"
    summary += _counts("So far", build.checked)
    _finish({"page": str(page), "rows": rows, "checked": build.checked}, summary, as_json, None)


@app.command()
@options.with_flags()
def repair(
    data_flags: DataSettings,
    model_flags: ModelFlags,
    judge_flags: JudgeFlags,
    running: RunnerSettings,
    out: Out,
    model: Model = None,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Copy a dataset, writing its broken gold anew. The copy's scores are never ranked with the original's."""
    from paperscope.builder.repair import repair_dataset

    if not model:
        raise PaperScopeError("Name the model that writes the new gold with --model.")
    out = out.expanduser()
    opened = _writer(model, model_flags, judge_flags, running, out, dry_run)
    dataset = data_flags.open()
    if not any(item.problem for task in dataset.tasks() for item in dataset.items(task)):
        raise PaperScopeError(f"{dataset.name} has no broken row for {dataset.corpus}, so there is nothing to repair.")
    claim(out, REPAIRED_MARKER, dataset.folder, dry_run=dry_run)

    async def work() -> None:
        async with opened as writer:
            assert writer
            done = await repair_dataset(dataset, out, writer)
        if not done:
            return _print_estimate(writer, as_json)
        summary = f"{done.repaired} of {done.broken} broken rows are repaired: {out / 'README.md'}"
        _finish(done.model_dump(), summary + _counts("Still broken", done.left), as_json, writer)

    run_to_end(work())


def _writer(
    model: str | None, flags: ModelFlags, judge: JudgeFlags, running: RunnerSettings, out: Path, dry_run: bool
) -> AbstractAsyncContextManager[Writer | None]:
    if model is None and (flags.given().keys() - {"vision", "no_images"} or judge.given()):
        raise PaperScopeError("The model's settings need --model to name it.")
    if model is None and dry_run:
        raise PaperScopeError("--dry-run estimates what --model would cost. With no model, a build costs nothing.")
    return open_writer(None if model is None else flags.for_model(model), judge.for_judge(), running, out, dry_run)


def _scoring(model: str, flags: ModelFlags, judge: JudgeFlags, index: IndexSettings) -> Options:
    """With no judge of its own, the model is its own judge, as it is its own reader."""
    twins = {f"judge_{name}": value for name, value in flags.given().items()} | {"judge": model}
    judging = judge.given() or {name: value for name, value in twins.items() if name in JudgeFlags.model_fields}
    return Options.checked(flags.given() | judging | index.given() | {"model": model})


def _print_estimate(writer: Writer | None, as_json: bool, *assumes: str) -> None:
    from paperscope.builder.estimate import estimate_of

    e = estimate_of(writer, *assumes)
    if as_json:
        return print_json(e.model_dump())
    print(f"About {e.calls:,} calls, {e.input_tokens:,} tokens in and {e.output_tokens:,} out.")
    print(wrapped(f"Assumes: {' '.join(e.assumes)}"))
    cost = "unknown; give --price or --judge-price" if e.cost is None else dollars(e.cost)
    print(f"Estimated cost: {cost}. Reasoning models write far more than is assumed.")


def _counts(heading: str, counts: dict[str, int]) -> str:
    listed = ", ".join(f"{name} {count}" for name, count in counts.items() if count)
    return f"\n  {heading}: {listed}" if listed else ""


def _finish(record: dict[str, Any], summary: str, as_json: bool, writer: Writer | None, empty: bool = False) -> None:
    if as_json:
        print_json(record | ({"failed": writer.failed, "new_cost": writer.spent} if writer else {}))
    else:
        print(printable(summary + (f"\n  Newly spent: {dollars(writer.spent)}" if writer else "")))
    if writer and writer.failed:
        say(f"The model service failed on {writer.failed} jobs. The same command tries them again.")
    if empty or (writer and writer.failed):
        raise Exit(1)

"""The commands that work on papers, with no model."""

import asyncio
import textwrap
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, get_args

import typer
from typer import Argument, Option

from paperscope.cli import options
from paperscope.cli.output import run_to_end
from paperscope.data.jsonl import read_text
from paperscope.errors import PaperScopeError, require_extra, unknown
from paperscope.fetch.supply import open_library
from paperscope.parse import store
from paperscope.parse.document import UnreadablePdf
from paperscope.parse.export import write_boxes, write_markdown
from paperscope.parse.library import Library, NoPapers
from paperscope.parse.ocr import extra as ocr_extra
from paperscope.parse.workers import Workers
from paperscope.records import Element, Hit, Kind
from paperscope.runs.code.retrievers import choose_retrievers
from paperscope.runs.config.agent_options import load_tools
from paperscope.runs.config.options import RunnerSettings, SearchSettings, ToolSettings
from paperscope.runs.config.question_settings import OF_QUESTIONS, QuestionSettings
from paperscope.runs.papers.first_use import outlook_for
from paperscope.runs.papers.search import connect_encoder, library_for, open_searches, searching
from paperscope.runs.runner import Runner
from paperscope.terminal import print_json, printable, say, warn
from paperscope.tools.corpus import Corpus
from paperscope.tools.toolbox import DEFAULT, Toolbox


def parse(
    file: Annotated[Path, Argument(help="A PDF.")],
    markdown: Annotated[Path | None, Option(metavar="DIR", help="Write Markdown, with images, here.")] = None,
    boxes: Annotated[Path | None, Option(metavar="DIR", help="Write the pages, with boxes drawn, here.")] = None,
    as_json: options.Json = False,
) -> None:
    try:
        with Workers() as workers:
            document = workers.call(store.parse, file)
            for folder, write in ((markdown, write_markdown), (boxes, write_boxes)):
                if folder:
                    say(f"Wrote {workers.call(write, file, document, folder)}.")
    except UnreadablePdf as error:
        raise PaperScopeError(f"{file}: {error}.") from None
    if document.needs_ocr:
        warn(f"{file}: {ocr_extra.notice(document.needs_ocr)}")
    if as_json:
        print_json(document.model_dump())
    elif not (markdown or boxes):
        for element in document.elements:
            print(printable(f"[{_place(element)}] {element.text}\n"))


@options.with_flags(without=["no_cache", *OF_QUESTIONS])
def index(
    data_flags: QuestionSettings, search_flags: SearchSettings, running: RunnerSettings, as_json: options.Json = False
) -> None:
    choices = choose_retrievers(search_flags.retriever, search_flags.retriever_option)
    library = open_library(data_flags.open(), outlook_for=partial(outlook_for, search_flags, choices, ahead=True))
    library.store.forget_failures()

    async def build() -> None:
        async with Runner(running) as runner:
            hosted = await connect_encoder(search_flags, runner)
            await open_searches(library, search_flags, choices, hosted, runner, ahead=True)

    with suppress(NoPapers):  # they are all listed below
        run_to_end(build())
    abstracts = sum(not library.has_full_text(paper.id) for paper in library.present)
    if as_json:
        failed = [{"id": paper, "reason": reason} for paper, reason in library.missing.items()]
        counts = {"total": len(library.papers), "indexed": len(library.present), "abstract_only": abstracts}
        print_json(counts | {"failed": failed})
    else:
        only = f", {abstracts} of them by their abstract alone" if abstracts else ""
        print(f"{len(library.present)} of {len(library.papers)} papers are indexed{only}.")
        for paper, reason in library.missing.items():
            print(printable(f"  {paper}: {reason}"))
    if library.missing:
        raise typer.Exit(1)


@options.with_flags(without=["no_cache", *OF_QUESTIONS])
def search(
    data_flags: QuestionSettings,
    search_flags: SearchSettings,
    running: RunnerSettings,
    query: Annotated[str | None, Argument(help="What to look for.")] = None,
    queries: Annotated[Path | None, Option(metavar="FILE", help="A file with one query a line.")] = None,
    k: Annotated[int, Option("--k", min=1, help="Hits for each query.")] = 10,
    kind: Annotated[list[str] | None, Option(help="Only text, figure, table, algorithm or formula.")] = None,
    within: Annotated[list[str] | None, Option(metavar="ID", help="Only this paper. It may repeat.")] = None,
    papers: Annotated[bool, Option("--papers", help="Rank papers instead of passages.")] = False,
    as_json: options.Json = False,
) -> None:
    if (query is None) == (queries is None):
        raise PaperScopeError("Give either a query or --queries FILE.")
    texts = [text.strip() for text in (read_text(queries).split("\n") if queries else [query or ""]) if text.strip()]
    if not texts:
        raise PaperScopeError(f"{queries or 'The query'} is empty.")
    kinds = [_kind(name) for name in kind or []]
    library = library_for(data_flags, search_flags)
    _require_ids(library, within)

    async def search_all() -> None:
        async with searching(library, search_flags, running) as opened:
            for paper in within or []:
                if paper in library.missing:
                    raise PaperScopeError(f"{paper} is not in the index: {library.missing[paper]}.")
            for text in texts:
                corpus = Corpus(opened.corpus_state())
                find = corpus.search_papers if papers else corpus.search
                _print_hits(text, await find(text, k, kinds=kinds, papers=within or ()), as_json)

    run_to_end(search_all())


def _print_hits(query: str, hits: list[Hit], as_json: bool) -> None:
    if as_json:
        print_json({"query": query, "hits": [hit.model_dump() for hit in hits]})
        return
    print(printable(f"{query}\n" if hits else f"{query}\n\nNo hits.\n"))
    for rank, hit in enumerate(hits, 1):
        excerpt = textwrap.fill(textwrap.shorten(hit.text, 220), 78, initial_indent="   ", subsequent_indent="   ")
        print(printable(f"{rank}. {hit.title} ({hit.paper}, {_place(hit)})\n{excerpt}\n"))


def _kind(name: str) -> Kind:
    kinds: list[Kind] = [kind for kind in get_args(Kind) if kind != "reference"]
    for kind in kinds:
        if kind == name.casefold():
            return kind
    raise unknown("kind", name, list(kinds))


def _require_ids(library: Library, papers: list[str] | None) -> None:
    for paper in papers or []:
        if paper not in library.papers:
            raise PaperScopeError(f"The corpus has no paper with the id {paper!r}. Hits show the ids.")


def _place(element: Element) -> str:
    return f"page {element.page}, {element.label or element.kind}"


@options.with_flags(without=["no_cache", *OF_QUESTIONS])
def serve(
    data_flags: QuestionSettings,
    search_flags: SearchSettings,
    running: RunnerSettings,
    tool_flags: ToolSettings,
    http: Annotated[bool, Option("--http", help="Serve HTTP on loopback, in place of stdio.")] = False,
    port: Annotated[int | None, Option(min=0, max=65535, help="For HTTP. 8765 by default; 0 takes a free one.")] = None,
    no_images: Annotated[bool, Option("--no-images", help="Leave out the tool that shows images.")] = False,
    within: Annotated[list[str] | None, Option(metavar="ID", help="Serve only this paper. It may repeat.")] = None,
) -> None:
    require_extra("mcp", "mcp", "Serving")
    from paperscope.tools.server import make_server, serve_http, serve_stdio

    tools = [DEFAULT, *(tool.code for tool in load_tools(tool_flags.tool))]
    library = library_for(data_flags, search_flags)
    _require_ids(library, within)

    async def run() -> None:
        async with searching(library, search_flags, running) as opened:

            def toolbox() -> Toolbox:
                """A new one for each request, so that its record of what was shown does not pile up."""
                return Toolbox(Corpus(opened.corpus_state().within(within or ())), images=not no_images, tools=tools)

            server = make_server(toolbox, len(set(within or ()) or library.present))
            await (
                serve_http(server, 8765 if port is None else port) if http or port is not None else serve_stdio(server)
            )

    asyncio.run(run())

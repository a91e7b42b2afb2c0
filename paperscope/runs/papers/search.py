"""Getting a corpus ready to be searched: its encoder, the built-in index, and any retriever."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.fetch.supply import open_library
from paperscope.index import passages
from paperscope.index.encoder import Encoder, fastest_encoder
from paperscope.index.settings import HOSTED
from paperscope.key_values import recorded_apart
from paperscope.models.client import Client
from paperscope.models.spending.ledger import Ledger
from paperscope.parse.library import Library
from paperscope.plugins.inputs import Input
from paperscope.runs.code.retrievers import RetrieverChoice, choose_retrievers
from paperscope.runs.config.options import RunnerSettings, SearchSettings
from paperscope.runs.config.question_settings import QuestionSettings
from paperscope.runs.papers.embedding import embed_papers
from paperscope.runs.papers.first_use import outlook_for
from paperscope.runs.papers.retriever_folder import folder_for, prepared_in
from paperscope.runs.runner import Runner
from paperscope.runs.store.lock import is_read_only, waiting_for
from paperscope.storage import Log, fingerprint
from paperscope.terminal import interruptible, say, warn
from paperscope.text import dollars
from paperscope.tools.corpus import Corpus
from paperscope.tools.corpus_state import CorpusState
from paperscope.tools.retriever import Retriever

if TYPE_CHECKING:
    from paperscope.index.encoder import TextEncoder
    from paperscope.index.hosted_encoder import HostedEncoder
    from paperscope.index.search import Index


@dataclass(frozen=True)
class Search:
    library: Library
    encoder: "TextEncoder | None" = None
    index: "Index | None" = None
    retriever: Retriever | None = None
    retriever_inputs: frozenset[Input] = frozenset()
    """The user's files that the retriever's own index was made from."""

    @property
    def encoder_client(self) -> Client | None:
        return None if not self.encoder or isinstance(self.encoder, Encoder) else self.encoder.client

    @property
    def identity(self) -> dict[str, Any]:
        """What shapes a search's results, besides the retriever's own code and options."""
        encoder = {"encoder": self.encoder.identity} if self.encoder else {}
        without_index = self.library.parser_identity | {"passages": passages.VERSION}
        return (self.index.identity if self.index else without_index) | encoder

    def corpus_state(self, ledger: Ledger | None = None) -> CorpusState:
        """A new one, with nothing shown yet. A hosted encoder charges `ledger`, or else the command's set-up."""
        encoder = self.encoder
        if ledger and encoder and not isinstance(encoder, Encoder):
            encoder = encoder.charged_to(ledger)
        return CorpusState(library=self.library, index=self.index, encoder=encoder, retriever=self.retriever)


def library_for(data: QuestionSettings, settings: SearchSettings) -> Library:
    choices = choose_retrievers(settings.retriever, settings.retriever_option)
    return open_library(data.open(), outlook_for=partial(outlook_for, settings, choices))


@asynccontextmanager
async def searching(library: Library, settings: SearchSettings, running: RunnerSettings) -> AsyncIterator[Search]:
    choices = choose_retrievers(settings.retriever, settings.retriever_option)
    if len(choices) > 1:
        raise PaperScopeError("This command searches with one retriever. Give --retriever once.")
    async with Runner(running) as runner:
        (opened,) = await open_searches(library, settings, choices, await connect_encoder(settings, runner), runner)
        warn_of_missing(library)
        yield opened


async def connect_encoder(settings: SearchSettings, runner: Runner) -> "HostedEncoder | None":
    """For `--encoder api/…`. It is apart from `open_searches`, so that a wrong flag is found before any slow work."""
    if not (model := settings.for_encoder()):
        return None
    from paperscope.index.hosted_encoder import HostedEncoder
    from paperscope.models.backends.embeddings import EmbeddingBackend

    client = await runner.connect(model, "encoder", EmbeddingBackend)
    assert isinstance(client.backend, EmbeddingBackend)
    await client.backend.identify_weights(may_ask=not runner.is_dry_run)
    return HostedEncoder(client, runner.setup_ledgers[client], dry_run=runner.is_dry_run)


async def open_searches(
    library: Library,
    settings: SearchSettings,
    choices: Sequence[RetrieverChoice | None],
    hosted: "HostedEncoder | None",
    runner: Runner,
    ahead: bool = False,
) -> list[Search]:
    """One for each choice, with only what it needs built. `ahead` also builds what a search might need."""
    needs_of_each = [set(choice.needs) if choice else {"search"} for choice in choices]
    with _paying_for_vectors(hosted, library, runner) as hosted:
        encoder = (hosted or fastest_encoder(settings.encoder)) if any(needs_of_each) else None
        index = None
        if any("search" in needs for needs in needs_of_each):
            from paperscope.index.build import open_index

            if hosted:
                await embed_papers(library, hosted, runner)
            with interruptible():
                index = open_index(library, settings, encoder, ahead)
        with interruptible():
            library.parse(library.papers)
        library.require_papers()
        searches = []
        for choice, needs in zip(choices, needs_of_each, strict=True):
            search = Search(library, encoder if needs else None, index if "search" in needs else None)
            searches.append(await _with_retriever(search, choice, settings, runner) if choice else search)
    return searches


@contextmanager
def _paying_for_vectors(
    hosted: "HostedEncoder | None", library: Library, runner: Runner
) -> Iterator["HostedEncoder | None"]:
    """No run exists yet, so the tries at one corpus share a ledger in the home. Machines take turns, to pay once."""
    if not hosted or runner.is_dry_run or is_read_only(home()):
        yield hosted
        return
    folder = home() / "embedding" / fingerprint(hosted.identity, library.fingerprint)
    with ExitStack() as lock:
        with interruptible():
            lock.enter_context(waiting_for(folder))
        ledger = Ledger(Log(folder.with_suffix(".jsonl")))
        runner.count_earlier(ledger, [hosted.client])
        yield hosted.charged_to(ledger)
        ledger.close_log()
    runner.setup_ledgers[hosted.client].take_over(ledger)
    if spent := ledger.new.get("encoder"):
        say(f"Embedding with {HOSTED}{hosted.client.settings.name} cost {dollars(spent.cost)}.")


async def _with_retriever(search: Search, choice: RetrieverChoice, settings: SearchSettings, runner: Runner) -> Search:
    library = search.library
    has_made_up_vectors = runner.is_dry_run and search.encoder_client  # they must never be taken for real ones
    parent = runner.scratch_folder() if has_made_up_vectors else home() / "retrievers"
    folder = folder_for(choice, (library.fingerprint, sorted(library.missing), search.identity), parent)
    if not has_made_up_vectors:
        encoders = (search.encoder and search.encoder.identity, search.index and settings.image_encoder)
        user = (choice.plugin.spec, recorded_apart(choice.setup_options), *encoders)
        library.note_use(user, [folder], passages=passages.VERSION)
    with interruptible():
        corpus = Corpus(search.corpus_state().for_retriever())
        retriever, inputs = await prepared_in(folder, choice, corpus, runner.scratch_folder)
    return replace(search, retriever=retriever, retriever_inputs=frozenset(inputs))


def warn_of_missing(library: Library) -> None:
    if library.missing:
        warn(f"The corpus lacks {len(library.missing)} of {len(library.papers)} papers. `paperscope index` lists them.")

"""The work for each paper, on a Dask cluster. PDFs travel with their tasks, so workers need no shared disk."""

import tempfile
import warnings
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from paperscope.errors import PaperScopeError, ServiceError
from paperscope.index import images, passages, shards
from paperscope.index.shards import Maker
from paperscope.parse.document import Document, UnreadablePdf, abstract_only, parser_fingerprint
from paperscope.parse.library import Library
from paperscope.parse.pdf import MAX_BYTES
from paperscope.parse.store import parse
from paperscope.parse.workers import Workers
from paperscope.records import Paper
from paperscope.storage import fingerprint, write_bytes
from paperscope.terminal import progress, say, warn

_CONNECT_SECONDS = 15
_TASKS_PER_THREAD = 3


@dataclass
class _Done:
    document: Document | None = None
    text: bytes | None = None
    image: bytes | None = None


def work_on_cluster(address: str, library: Library, maker: Maker) -> None:
    """Store the parses and shards that the library lacks. A paper that kills its workers is left to this machine."""
    todo = [paper for paper in library.present if any(_lacks(paper, library, maker))]
    if not todo:
        return
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise PaperScopeError('--scheduler needs Dask. Install the extra with: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise PaperScopeError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, and give its address."
        ) from None
    waiting, running = iter(todo), as_completed(loop=client.loop)
    papers: dict[Any, Paper] = {}

    def top_up() -> None:
        # A few PDFs for each thread, so that neither this machine nor the scheduler holds the whole corpus.
        room = _TASKS_PER_THREAD * max(1, sum(client.nthreads().values())) - len(papers)
        for paper in islice(waiting, max(0, room)):
            pdf = library.pdfs[paper.id].read_bytes() if paper.id in library.pdfs else None
            _, text, image = _lacks(paper, library, maker)
            future = client.submit(_work, _versions(), maker, paper, pdf, text, image, pure=False)
            papers[future] = paper
            running.add(future)

    with client, progress("Indexing on the cluster", len(todo), "paper") as bar, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}. Start one with `dask worker {address}`.")
        try:
            top_up()
            for future in running:
                paper = papers.pop(future)
                try:
                    _keep(future.result(), paper, library, maker)
                except KilledWorker:
                    warn(f"Workers died on {paper.id} again and again, so it is indexed here.")
                future.release()
                bar.update()
                top_up()
        except (ImportError, CancelledError, OSError, RuntimeError) as error:
            raise ServiceError(
                f"The cluster at {address} failed ({type(error).__name__}: {error}). Each worker needs this version "
                "of PaperScope. Finished papers are kept, and the same command continues."
            ) from None


def _lacks(paper: Paper, library: Library, maker: Maker) -> tuple[bool, bool, bool]:
    """Whether the paper needs its parse, its text shard and its image shard."""
    text = not maker.text_path(library.content_key(paper)).exists()
    if paper.id not in library.pdfs:
        return False, text, False
    sha256 = library.hashes[paper.id]
    if library.store.failure(sha256) or library.pdfs[paper.id].stat().st_size > MAX_BYTES:
        return False, False, False
    return sha256 not in library.store, text, bool(maker.image_encoder) and not maker.image_path(sha256).exists()


def _keep(done: _Done | UnreadablePdf, paper: Paper, library: Library, maker: Maker) -> None:
    if isinstance(done, UnreadablePdf):
        library.store.note_failure(library.hashes[paper.id], done)
        library.missing[paper.id] = f"{library.pdfs[paper.id].name}: {done}"
        return
    if done.document:
        library.store.save(library.hashes[paper.id], done.document)
    if done.text:
        write_bytes(maker.text_path(library.content_key(paper)), done.text)
    if done.image:
        write_bytes(maker.image_path(library.hashes[paper.id]), done.image)


@cache
def _versions() -> str:
    return fingerprint(parser_fingerprint(), passages.VERSION, images.VERSION, shards.FORMAT)


_WORKERS = Workers()  # its processes end with the Dask worker, when their pipes close


def _work(
    versions: str, maker: Maker, paper: Paper, pdf: bytes | None, text: bool, image: bool
) -> _Done | UnreadablePdf:
    if versions != _versions():
        raise PaperScopeError("A Dask worker has another version of PaperScope or PyMuPDF. Install the same on all.")
    if pdf is None:
        return _Done(text=maker.text_shard(paper.title, abstract_only(paper)))
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "paper.pdf")).write_bytes(pdf)
        try:
            document = _WORKERS.call(parse, path)
        except UnreadablePdf as error:
            return error
        return _Done(
            document,
            maker.text_shard(paper.title, document) if text else None,
            maker.image_shard(path, document, _WORKERS) if image else None,
        )

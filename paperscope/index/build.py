"""Building the index of a library, or opening the one that is already built."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.hub import find_weights
from paperscope.index import ranking, stored
from paperscope.index.encoder import fastest_encoder
from paperscope.index.images import ImageEncoder
from paperscope.index.search import Figures, Index
from paperscope.index.settings import IndexSettings
from paperscope.index.shards import KINDS, Maker
from paperscope.parse.library import Library
from paperscope.parse.workers import Workers, on_all_cores
from paperscope.records import Paper
from paperscope.storage import fingerprint, write_bytes
from paperscope.terminal import progress, warn


def open_index(library: Library, settings: IndexSettings) -> Index:
    index = build_index(library, settings)
    if index is None:
        paper, reason = next(iter(library.missing.items()))
        raise PaperScopeError(
            f"No paper of the corpus can be read, so there is no index. The first, {paper}: {reason}."
        )
    return index


def build_index(library: Library, settings: IndexSettings, retry: bool = False) -> Index | None:
    """Does only the work that is not yet stored, and with `retry` what failed before. None if no paper can be read."""
    if retry:
        library.store.forget_failures()
    pictures = bool(library.pdfs) and settings.image_encoder.casefold() != "none"
    image_encoder = ImageEncoder(find_weights(settings.image_encoder)) if pictures else None
    maker = Maker(library.store.fingerprint, fastest_encoder(settings.encoder), image_encoder)
    if settings.scheduler:
        from paperscope.index.cluster import work_on_cluster

        work_on_cluster(settings.scheduler, library, maker)
    library.parse(library.papers)
    papers = sorted(library.present, key=lambda paper: paper.id)
    if not papers:
        return None
    contents = [(paper.id, library.content_key(paper)) for paper in papers]
    folder = home() / "indexes" / fingerprint(stored.FORMAT, maker.text_identity, contents)
    if not (folder / "index.json").exists():
        shards = [maker.text_path(key) for _, key in contents]

        def text_shard(paper: Paper) -> bytes:
            return maker.text_shard(paper.title, library.document(paper.id))

        _make("Indexing", dict(zip(shards, papers, strict=True)), text_shard)
        _publish(folder, "index.json", lambda draft: stored.write(draft, papers, shards, maker.text_identity))
    opened = stored.Stored(folder)
    figures = _figures(folder, opened, library, maker, retry)
    identity = maker.text_identity | {"image_encoder": maker.image_identity if figures else None}
    return Index(opened, maker.encoder, figures, identity | {"ranking": ranking.VERSION})


def _make(description: str, shards: dict[Path, Paper], make: Callable[[Paper], bytes]) -> None:
    todo = [path for path in shards if not path.exists()]
    with progress(description, len(todo), "paper") as bar:
        for _ in on_all_cores(lambda path: write_bytes(path, make(shards[path])), todo):
            bar.update()


def _publish(folder: Path, marker: str, write: Callable[[Path], None]) -> None:
    """The folder appears whole, or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        write(draft := Path(scratch, "draft"))
        if folder.exists() and not (folder / marker).exists():
            shutil.rmtree(folder, ignore_errors=True)
        try:
            draft.rename(folder)
        except OSError:
            if not (folder / marker).exists():  # or else another process finished first
                raise


def _figures(folder: Path, opened: stored.Stored, library: Library, maker: Maker, retry: bool) -> Figures | None:
    passages = np.flatnonzero(opened.kinds == KINDS.index("figure"))
    if not maker.image_encoder or not len(passages):
        return None
    folder /= f"figures-{fingerprint(maker.image_identity)}"
    if not (folder / "passages.npy").exists():
        owners = opened.owners[passages]
        papers = {owner: library.papers[opened.papers[owner][0]] for owner in np.unique(owners).tolist()}
        paths = {owner: maker.image_path(library.hashes[paper.id]) for owner, paper in papers.items()}
        for path in paths.values() if retry else ():
            if path.exists() and "failure" in stored.read_shard(path):
                path.unlink()
        with Workers() as workers:

            def image_shard(paper: Paper) -> bytes:
                return maker.image_shard(library.pdfs[paper.id], library.document(paper.id), workers)

            _make("Encoding figures", {paths[owner]: paper for owner, paper in papers.items()}, image_shard)
        vectors: Any = None
        drawn = []
        for owner, path in paths.items():
            shard = stored.read_shard(path)
            if "failure" in shard:
                warn(
                    f"The figures of {papers[owner].id} are found by their words alone: {shard['failure']}. "
                    "`paperscope index` tries them again."
                )
                continue
            vectors = vectors or stored.half_precision_index(shard["vectors"].shape[1])
            vectors.add(shard["vectors"].astype(np.float32))
            drawn.append(owner)
        if len(drawn) < len(paths):  # only a whole set is stored
            return Figures(maker.image_encoder, vectors, passages[np.isin(owners, drawn)]) if drawn else None

        def write(draft: Path) -> None:
            draft.mkdir()
            stored.write_vectors(draft / "vectors.faiss", vectors)
            np.save(draft / "passages.npy", passages)

        _publish(folder, "passages.npy", write)
    return Figures(maker.image_encoder, stored.read_vectors(folder / "vectors.faiss"), np.load(folder / "passages.npy"))

"""Building the index of a library, or opening the one that is already built."""

import io
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import bm25s
import faiss
import numpy as np

from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.index import passages
from paperscope.index.encoder import Encoder, load_encoder
from paperscope.index.search import FORMAT, Index, terms
from paperscope.index.settings import IndexSettings
from paperscope.parse.library import Library
from paperscope.storage import fingerprint, write_bytes, write_json
from paperscope.terminal import progress


def open_index(library: Library, settings: IndexSettings) -> Index:
    encoder = load_encoder(settings.encoder)
    library.parse(library.papers)
    if not library.present:
        paper, reason = next(iter(library.missing.items()))
        raise PaperScopeError(
            f"No paper of the corpus can be read, so there is no index. The first, {paper}: {reason}."
        )
    identity = {"parser": library.store.fingerprint, "passages": passages.VERSION, "encoder": encoder.identity}
    contents = [(paper.id, library.content_key(paper)) for paper in library.present]
    folder = home() / "indexes" / fingerprint(FORMAT, identity, contents)
    if not (folder / "index.json").exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            draft = Path(scratch, "index")
            _write(draft, library, encoder, identity)
            if not (folder / "index.json").exists():  # another process may have finished first
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
    return Index(folder, encoder)


def _write(folder: Path, library: Library, encoder: Encoder, identity: dict[str, Any]) -> None:
    rows, texts, vectors = [], [], []
    with progress("Indexing", len(library.present), "paper") as bar:
        for paper in library.present:
            pieces = passages.passages(library.document(paper.id))
            titled = [f"{paper.title}. {piece.text}" for piece in pieces]
            stored = home() / "vectors" / fingerprint(FORMAT, identity) / f"{library.content_key(paper)}.npy"
            if pieces:
                if not stored.exists():
                    np.save(buffer := io.BytesIO(), encoder.passages(titled))
                    write_bytes(stored, buffer.getvalue())
                vectors.append(np.load(stored))
            rows += [piece.model_dump() | {"paper": paper.id, "title": paper.title} for piece in pieces]
            texts += titled
            bar.update()
    flat = faiss.IndexFlatIP(vectors[0].shape[1])
    flat.add(np.concatenate(vectors))
    write_bytes(folder / "vectors.faiss", faiss.serialize_index(flat).tobytes())
    write_bytes(folder / "passages.jsonl", "".join(json.dumps(row) + "\n" for row in rows).encode())
    keywords = bm25s.BM25()
    keywords.index(terms(texts), show_progress=False)
    keywords.save(str(folder / "keywords"), show_progress=False)
    write_json(folder / "index.json", {"format": FORMAT, "identity": identity})

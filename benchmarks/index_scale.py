"""How opening, searching and growing an index fare on a large corpus.

usage: index_scale.py PAPERS [SIZE]

It makes SIZE (25,000) synthetic papers from the shards of the dataset PAPERS, and searches them with its questions.
Each has noise on its vector, and some of its terms changed. They take about 200 kB of disk each.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from guard import read_rows
from machine import describe

from paperscope.data.dataset import open_dataset
from paperscope.fetch.supply import open_library
from paperscope.index.build import open_index
from paperscope.index.search import Index
from paperscope.index.segments import AllPapers
from paperscope.index.settings import IndexSettings
from paperscope.index.stored import Array, packed, unpacked
from paperscope.parse.library import Library
from paperscope.storage import write_bytes

NOISE, CHANGED_TERMS, OTHER_TERMS = 0.03, 0.2, 2_000_000
PDF_BYTES = 120_000
"""Large enough for its hash to be remembered, as a real one's is."""


def library_of(folder: Path) -> Library:
    return open_library(open_dataset(folder, "corpus_1", None))


def synthesise(source: Path, size: int, data: Path, home: Path) -> None:
    originals = open_index(library_of(source), IndexSettings()).papers
    originals.build_all(with_figures=())
    builder, keys = originals.builder, originals.content_keys
    shards = [unpacked(builder.shard_path(key).read_bytes()) for key in keys]
    vectors = [Path(shutil.copy(builder.vectors_path(key), data)) for key in keys]
    os.environ["PAPERSCOPE_HOME"] = str(home)
    (data / "pdfs").mkdir()
    for number in range(size + 1):
        with (data / "pdfs" / f"p{number:05}.pdf").open("wb") as pdf:
            pdf.write(b"%d" % number)
            pdf.truncate(PDF_BYTES)
    list_papers(data, size + 1)
    library, chance = library_of(data), np.random.default_rng(0)
    parse = originals.library.document(originals.listed[0].id).model_copy(update={"elements": []})
    for number, paper in enumerate(library.present):
        shard, key = shards[number % len(shards)], library.content_key(paper)
        distinct, places = np.unique(shard["terms"], return_inverse=True)
        others = chance.integers(OTHER_TERMS, size=len(distinct), dtype=np.uint32)
        terms = np.where(chance.random(len(distinct)) < CHANGED_TERMS, others, distinct)[places]
        vector = shard["vector"] + chance.normal(0, NOISE, shard["vector"].shape)
        vector = (vector / np.linalg.norm(vector)).astype(np.float16)
        write_bytes(builder.shard_path(key), packed(shard | {"terms": terms, "vector": vector}))
        builder.vectors_path(key).hardlink_to(vectors[number % len(shards)])
        library.store.save(library.hashes[paper.id], parse)
    list_papers(data, size)


def list_papers(data: Path, size: int) -> None:
    rows = (json.dumps({"id": f"p{number:05}", "title": f"Paper {number}"}) for number in range(size))
    (data / "corpus_1.jsonl").write_text("\n".join(rows), encoding="utf-8")


def in_a_new_process(name: str, step: str, *arguments: Path) -> None:
    code = f"from index_scale import *; {step}(*map(Path, {list(map(str, arguments))!r})); print_memory()"
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True, stdout=subprocess.PIPE)
    print(f"{name}: {time.perf_counter() - start:.1f} s", done.stdout.decode().strip(), sep="\n  ", flush=True)


def print_memory() -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{time.process_time():.1f} CPU-s, and at most {peak:.2f} GB")


def opened(data: Path) -> Index:
    return open_index(library_of(data), IndexSettings())


def search(data: Path, source: Path) -> None:
    index = opened(data)
    files = (source / f"{task}_corpus_1.jsonl" for task in ("reasoning", "induction"))
    questions = [row["question"] for file in files for row in read_rows(file)]
    index.search("This loads the encoder.", 10)
    times, found = [], []
    for question in questions:
        start, busy = time.perf_counter(), time.process_time()
        found.append(index.search(question, 10))
        times.append((time.perf_counter() - start, time.process_time() - busy))
    (median, median_cpu), (tail, tail_cpu) = 1000 * np.percentile(times, (50, 95), axis=0)
    print(f"A question: median {median:.0f} ms ({median_cpu:.0f} of CPU), 95th percentile {tail:.0f} ({tail_cpu:.0f})")
    every = np.array([index.papers.read_shard(place).vector for place in range(len(index.papers.listed))], np.float32)

    def exact(_: AllPapers, vectors: Array, *__: object) -> Array:
        return np.asarray(vectors @ every.T)

    with patch.object(AllPapers, "nearest", exact):
        pairs = zip(found, (index.search(question, 10) for question in questions), strict=True)
        agreement = np.mean([hit in wanted for hits, wanted in pairs for hit in hits])
    print(f"  Of the top ten, {agreement:.1%} are those of an exact search")


def main(source: Path, size: int = 25_000) -> None:
    print(describe())
    with tempfile.TemporaryDirectory() as scratch:
        (data := Path(scratch, "data")).mkdir()
        synthesise(source, size, data, Path(scratch, "home"))
        in_a_new_process(f"Joining {size:,} papers", "opened", data)
        in_a_new_process("Opening, with the imports", "opened", data)
        in_a_new_process("Searching", "search", data, source.resolve())
        list_papers(data, size + 1)
        in_a_new_process("Opening with one more paper", "opened", data)


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))

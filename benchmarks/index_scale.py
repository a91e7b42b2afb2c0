"""How building and searching grow with the corpus.

usage: index_scale.py build PAPERS [COPIES] [--images]
       index_scale.py search PAPERS [SIZE]

build   indexes the dataset PAPERS cold, and then COPIES (10) altered copies of it, for time and peak memory.
search  makes an index of SIZE (2,000) papers by repeating the shards of PAPERS, with noise on their vectors, and times
        opening it and searching it with the dataset's questions.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
from machine import describe

from paperscope.data.dataset import open_dataset
from paperscope.fetch.supply import open_library
from paperscope.hub import find_weights
from paperscope.index import stored
from paperscope.index.build import open_index
from paperscope.index.encoder import fastest_encoder
from paperscope.index.images import ImageEncoder
from paperscope.index.search import Index
from paperscope.index.settings import DEFAULT_ENCODER, DEFAULT_IMAGE_ENCODER, IndexSettings
from paperscope.index.shards import ShardBuilder
from paperscope.parse.library import Library
from paperscope.records import Paper
from paperscope.storage import Log, write_bytes


def library_of(folder: Path) -> Library:
    return open_library(open_dataset(folder, "corpus_1", None))


def copies(library: Library, count: int, folder: Path) -> Iterator[tuple[Paper, Paper]]:
    """Writes a dataset whose PDFs differ by a trailing comment. Yields each original with its copy."""
    for number, paper in zip(range(count), cycle(library.present)):
        copy = Paper(id=f"copy-{number:05}", title=f"{paper.title} ({number})")
        write_bytes(folder / "pdfs" / f"{copy.id}.pdf", library.pdfs[paper.id].read_bytes() + b"%%%d\n" % number)
        Log(folder / "corpus_1.jsonl").append({"id": copy.id, "title": copy.title})
        yield paper, copy


def cold_build(library: Library, count: int, images: bool) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        list(copies(library, count, Path(scratch, "data")))
        command = [sys.executable, "-m", "paperscope", "index", "--data", str(Path(scratch, "data"))]
        command += [] if images else ["--image-encoder", "none"]
        start, peak, before = time.perf_counter(), 0, os.times()
        process = psutil.Popen(command, env=os.environ | {"PAPERSCOPE_HOME": scratch}, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))
            time.sleep(0.1)
        seconds = time.perf_counter() - start
        if process.returncode:
            sys.exit("The build failed.")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    print(
        f"{count} papers: {seconds:.0f} s ({cpu:.0f} CPU-s), at most {peak / 1e9:.2f} GB in all processes", flush=True
    )
    return seconds


def build(papers: Path, times: int = 10) -> None:
    library = library_of(papers)
    small, large = (cold_build(library, len(library.present) * n, "--images" in sys.argv) for n in (1, times))
    print(f"{times} times the papers take {large / small:.1f} times as long.")


def search(papers: Path, size: int = 2000) -> None:
    library = library_of(papers)
    open_index(library, IndexSettings())
    image_encoder = ImageEncoder(find_weights(DEFAULT_IMAGE_ENCODER))
    builder = ShardBuilder(library.store.fingerprint, fastest_encoder(DEFAULT_ENCODER), image_encoder)
    questions = [
        row["question"] for task in ("reasoning", "induction") for row in Log(papers / f"{task}_corpus_1.jsonl")
    ]
    originals = {
        paper.id: (
            library.document(paper.id),
            stored.read_shard(builder.text_path(library.content_key(paper))),
            path.read_bytes() if (path := builder.image_path(library.hashes[paper.id])).exists() else None,
        )
        for paper in library.present
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PAPERSCOPE_HOME"], data = scratch, Path(scratch, "data")
        pairs, noise = list(copies(library, size, data)), np.random.default_rng(0)
        large = library_of(data)
        for paper, copy in pairs:
            document, shard, pictures = originals[paper.id]
            large.store.save(large.hashes[copy.id], document)
            vectors = (shard["vectors"] + noise.normal(0, 0.01, shard["vectors"].shape)).astype(np.float16)
            np.savez(buffer := io.BytesIO(), allow_pickle=False, **shard | {"vectors": vectors})
            write_bytes(builder.text_path(large.content_key(copy)), buffer.getvalue())
            if pictures:
                write_bytes(builder.image_path(large.hashes[copy.id]), pictures)
        start = time.perf_counter()
        open_index(library_of(data), IndexSettings())
        print(f"Joining the shards of {size} papers: {time.perf_counter() - start:.1f} s")
        start = time.perf_counter()
        opening = f"from index_scale import *; open_index(library_of(Path({str(data)!r})), IndexSettings())"
        subprocess.run([sys.executable, "-c", opening], cwd=Path(__file__).parent, check=True)
        print(f"Opening, in a new process and with its imports: {time.perf_counter() - start:.1f} s")
        index = open_index(library_of(data), IndexSettings())
        latency("Questions", index, questions * 2)
        descriptions = [row["query"] for row in Log(Path(__file__).with_name("retrieval_figures.jsonl"))] * 2
        latency("Short queries, with the image encoder", index, descriptions)
        latency("Short queries, without it", open_index(large, IndexSettings(image_encoder="none")), descriptions)


def latency(name: str, index: Index, questions: list[str]) -> None:
    index.search(questions[0], 10)
    times = []
    for question in questions:
        start, busy = time.perf_counter(), time.process_time()
        index.search(question, 10)
        times.append((time.perf_counter() - start, time.process_time() - busy))
    (median, median_cpu), (tail, tail_cpu) = 1000 * np.percentile(times, (50, 95), axis=0)
    print(f"{name}: median {median:.0f} ms ({median_cpu:.0f} of CPU), 95th percentile {tail:.0f} ms ({tail_cpu:.0f})")


if __name__ == "__main__":
    arguments = [argument for argument in sys.argv[1:] if argument != "--images"]
    if len(arguments) < 2 or arguments[0] not in ("build", "search"):
        sys.exit(__doc__)
    print(describe())
    (build if arguments[0] == "build" else search)(Path(arguments[1]), *map(int, arguments[2:]))

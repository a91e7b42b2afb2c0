"""Time every command and public Python call, on a small input and on a large one. It prints Markdown.

PAPERS is a dataset with 500 PDFs and reasoning questions. Run `paperscope demo` first, which downloads the encoder.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pymupdf
from machine import describe
from timing.inputs import scripted_model
from timing.instant_server import instant_server
from timing.jobs import GROUPS, RECIPE, Group, Job
from timing.measure import Timing, timed

CALLS = Path(__file__).resolve().parent / "timing" / "calls.py"
TRIES = 3
PAPERS_FOR_THE_RECIPE = 8
STOCK_RECIPE = """
import sys, time, faiss, pymupdf4llm
from sentence_transformers import SentenceTransformer
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
wall, cpu, chunks = time.perf_counter(), time.process_time(), []
for pdf in sys.argv[1:]:
    words = pymupdf4llm.to_markdown(pdf, use_ocr=False).split()
    chunks += [" ".join(words[at : at + 160]) for at in range(0, len(words), 160)]
vectors = model.encode(chunks)
faiss.IndexFlatIP(vectors.shape[1]).add(vectors)
print("timed", time.perf_counter() - wall, time.process_time() - cpu)
"""


class Bench:
    """One release, on one size of one group's input."""

    def __init__(self, python: Path, folder: Path, size: int, url: str) -> None:
        self._python, self._folder, self._size, self._url = python, folder, size, url
        self._episodes = size * 64 // 500

    def time(self, job: Job) -> Timing | None:
        """None if the job fails, as one does that the release lacks."""
        try:
            if job.command == RECIPE:
                return self._time_the_recipe() if self._python == Path(sys.executable) else None
            words, tries = self._words(job.command), TRIES if job.is_repeatable else 1
            return min(self._timed(words, job.may_fail) for _ in range(tries))
        except subprocess.CalledProcessError as error:
            print(f"{self._python}: `{job.command}` failed: {error.stderr[-300:].strip()}", file=sys.stderr)
            return None

    def _words(self, command: str) -> list[object]:
        first, _, rest = command.partition(" ")
        if first == "python":
            return ["-c", rest]
        a, b, *_ = *sorted(run.name for run in self._folder.glob("results/runs/*")), "", ""
        words = shlex.split(command.format(url=self._url, size=self._size, episodes=self._episodes, a=a, b=b))
        if first == "call":
            return [CALLS, *words[1:]]
        return ["-m", "paperscope", *(one for w in words for one in (self._folder.glob(w) if "*" in w else [w]))]

    def _timed(self, words: list[object], may_fail: bool = False) -> Timing:
        timing = timed([self._python, *words], self._folder, {}, may_fail)
        for line in timing.out.splitlines():
            if line.startswith("timed "):
                return timing._replace(wall=float(line.split()[1]), cpu=float(line.split()[2]))
        return timing

    def _time_the_recipe(self) -> Timing:
        """It is so slow that it gets a sample, and is scaled by pages."""
        pdfs = sorted(self._folder.glob("data/pdfs/*.pdf"))
        sample = pdfs[:: max(1, len(pdfs) // PAPERS_FOR_THE_RECIPE)]
        timing, scale = self._timed(["-c", STOCK_RECIPE, *sample]), _pages(pdfs) / _pages(sample)
        return timing._replace(wall=scale * timing.wall, cpu=scale * timing.cpu)


def _pages(pdfs: list[Path]) -> int:
    return sum(len(pymupdf.open(pdf)) for pdf in pdfs)


def time_group(name: str, group: Group, flags: argparse.Namespace, url: str) -> None:
    sizes = dict.fromkeys([group.small] if flags.small else [group.small, group.large])
    columns = {f"{size:,} {group.unit}" if group.unit else "Now": (Path(sys.executable), size) for size in sizes}
    if flags.beside:
        columns["The same, with the other release"] = (flags.beside.absolute(), max(sizes))
    print(f"\n| {name.capitalize()} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    with tempfile.TemporaryDirectory() as scratch:
        benches = []
        for number, (python, size) in enumerate(columns.values()):
            (folder := Path(scratch, str(number))).mkdir()
            group.make(folder, size, flags.papers.resolve())
            benches.append(Bench(python, folder, size, url))
        for job in group.jobs:
            cells = [str(bench.time(job) or "–") for bench in benches]
            if job.name:
                print(f"| {job.name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("papers", type=Path, metavar="PAPERS")
    parser.add_argument("--beside", type=Path, metavar="PYTHON", help="One that has another release installed.")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, help="These groups of jobs.")
    parser.add_argument("--small", action="store_true", help="Leave out the large inputs.")
    flags = parser.parse_args()
    print(f"{describe()}. Each cell has the seconds by the clock, the seconds of CPU time, and the peak memory in MB.")
    with instant_server(scripted_model) as url:
        for name in flags.only:
            time_group(name, GROUPS[name], flags, url)


if __name__ == "__main__":
    main()

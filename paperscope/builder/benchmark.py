"""Writing a dataset from paper sets: its splits, a blind copy and a dataset card."""

import shutil
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import networkx as nx

from paperscope.builder.card import BuildReport, card
from paperscope.builder.drafts import SUBTASKS
from paperscope.builder.folders import FORMAT, write_dataset, write_rows
from paperscope.builder.gates import GATES
from paperscope.builder.generation import Job, generate
from paperscope.builder.reading import read_papers
from paperscope.builder.sets import PaperSet
from paperscope.builder.writer import Writer
from paperscope.data.dataset import DEFAULT_CORPUS, Dataset
from paperscope.parse.library import Library
from paperscope.storage import fingerprint, write_bytes, write_json
from paperscope.submit.blind import write_blind
from paperscope.terminal import warn

MARKER = "build.json"


async def build_benchmark(
    dataset: Dataset,
    library: Library,
    sets: Sequence[PaperSet],
    out: Path,
    writer: Writer | None,
    tasks: Sequence[str],
    seed: int,
    test_share: float,
    drop_easy: bool,
) -> BuildReport:
    contents = read_papers(library, library.papers)
    readable = [one for one in sets if all(paper in contents for paper in one.ids)]
    if len(readable) < len(sets):
        warn(f"{len(sets) - len(readable)} sets have a paper that cannot be read, and are left out.")
    jobs = await generate(readable, contents, tasks, writer, seed, drop_easy)
    held_out = held_out_pairs(readable, test_share, seed)
    in_sets = {pair for one in readable for pair in _pairs(one)}
    # A table question may pair two papers that share no set.
    others = {min(_pairs(job.source)): job.source for job in jobs if in_sets.isdisjoint(_pairs(job.source))}
    held_out |= held_out_pairs(list(others.values()), test_share, seed)
    splits = {
        "development": [job for job in jobs if job.kept and held_out.isdisjoint(_pairs(job.source))],
        "test": [job for job in jobs if job.kept and not held_out.isdisjoint(_pairs(job.source))],
    }
    for name in ("test", "blind"):
        shutil.rmtree(out / name, ignore_errors=True)
    write_dataset(out, dataset, DEFAULT_CORPUS, _rows(splits["development"]))
    if splits["test"]:
        write_dataset(out / "test", dataset, DEFAULT_CORPUS, _rows(splits["test"]))
        write_blind(Dataset(out / "test"), out / "blind")
    write_rows(out / "dropped.jsonl", (_dropped_row(job) for job in jobs if job.dropped))
    gates = Counter(job.dropped.gate for job in jobs if job.dropped)
    kept = [job.kept for job in jobs if job.kept]
    build = BuildReport(
        format=FORMAT,
        fingerprint=fingerprint(library.fingerprint, library.store.fingerprint, [draft.row() for draft in kept]),
        model=writer.name if writer else None,
        seed=seed,
        papers=len(contents),
        sets=len(readable),
        cited=len({paper.id for draft in kept for paper in draft.papers}),
        rows={name: dict(Counter(job.subtask for job in own)) for name, own in splits.items()},
        labels=dict(Counter(draft.labels for draft in kept)),
        dropped={gate: gates[gate] for gate in GATES if drop_easy or gate not in ("closed-book", "single paper")},
        failed=writer.failed if writer else 0,
    )
    write_bytes(out / "README.md", card(build).encode())
    write_json(out / MARKER, build.model_dump())
    return build


def held_out_pairs(sets: Sequence[PaperSet], share: float, seed: int) -> set[tuple[str, str]]:
    """The test sets, as pairs of papers. Sets with a pair in common stay together, since a row may cite just that."""
    links = nx.Graph((at, pair) for at, one in enumerate(sets) for pair in _pairs(one))
    groups = [sorted(node for node in part if isinstance(node, int)) for part in nx.connected_components(links)]
    groups.sort(key=lambda group: fingerprint(seed, sorted(sets[group[0]].ids)))
    at_least = 1 if share > 0 else 0
    wanted = min(max(round(share * len(sets)), at_least), len(sets) - 1)
    chosen: set[int] = set()
    for group in groups:
        if len(chosen) + len(group) <= wanted:
            chosen.update(group)
    return {pair for at in chosen for pair in _pairs(sets[at])}


def _pairs(one: PaperSet) -> list[tuple[str, str]]:
    return list(combinations(sorted(one.ids), 2))


def _rows(jobs: Sequence[Job]) -> dict[str, list[dict[str, Any]]]:
    return {task: [job.kept.row() for job in jobs if job.kept and job.task == task] for task in SUBTASKS}


def _dropped_row(job: Job) -> dict[str, Any]:
    assert job.dropped
    draft = {"question": job.draft.question, "answer": job.draft.answer} if job.draft else {}
    reason = {"gate": job.dropped.gate, "reason": str(job.dropped)}
    return reason | {"subtask": job.subtask, "papers": job.source.ids} | draft

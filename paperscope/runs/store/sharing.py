"""A run's files, as they go into a bundle."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from paperscope.clutter import files_in
from paperscope.runs.store.manifest import Manifest
from paperscope.runs.store.run import Run

_LOGS_AND_RECORDS = ("*.json", "*.jsonl", "scores/*.json", "scores/*.jsonl")


def texts_to_share(run: Run, manifest: Manifest) -> Iterator[tuple[str, Iterable[str]]]:
    """Each one's path within the run, and its lines. `manifest` takes the place of the run's own."""
    replaced = {"run.json": manifest.model_dump(), "files.json": run.copies.without_local_paths()}
    for path in (path for pattern in _LOGS_AND_RECORDS for path in files_in(run.files, pattern)):
        name = path.relative_to(run.files).as_posix()
        if name in replaced:
            yield name, [json.dumps(replaced[name], indent=2)]
        else:
            with path.open(encoding="utf-8", errors="replace", newline="") as text:
                yield name, text


def files_to_share(run: Run) -> Iterator[tuple[str, Path]]:
    """The images and the copies, each with its path within the run."""
    files = {f"files/{name}": run.copies.file(name) for name in run.copies.listed}
    files |= {f"images/{path.name}": run.image_file(f"images/{path.name}") for path in files_in(run.files, "images/*")}
    return ((name, path) for name, path in files.items() if path)

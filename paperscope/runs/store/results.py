"""A results folder: finding its runs, naming a new one, and starting one."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from paperscope.errors import PaperScopeError, unknown
from paperscope.models.reply_scope import ReplyScope, ResultsScope
from paperscope.runs.store.manifest import Manifest
from paperscope.runs.store.run import Run
from paperscope.runs.store.systems import are_of_one_system
from paperscope.storage import slug
from paperscope.terminal import warn

_OF_THE_DATASET = ("data", "questions", "pdfs", "revision")
_PRICES = ("price", "encoder_price")


def manifest_file(folder: Path) -> Path:
    """It also serves as a config file."""
    return folder / "run.json"


def is_run_folder(folder: Path) -> bool:
    return manifest_file(folder).is_file()


def run_folder(results: Path, name: str) -> Path:
    return results / "runs" / name


def run_folders(results: Path) -> list[Path]:
    return sorted(path.parent for path in (results / "runs").glob("*/run.json"))


def readable_runs(results: Path) -> list[Run]:
    runs = []
    for folder in run_folders(results):
        with suppress(PaperScopeError, FileNotFoundError):
            runs.append(Run.open(folder))
    return runs


def reply_scope(results: Path, *, may_write: bool = True) -> ReplyScope:
    def stored_models() -> set[str]:
        names: set[str | None] = set()
        for run in readable_runs(results):
            system = run.manifest.system
            names |= {system.model_name, run.manifest.config.get("judge"), *(r["name"] for r in system.roles.values())}
            with suppress(PaperScopeError):
                names |= {summary.judge for summary in run.summaries()}
        return set(filter(None, names))

    return ResultsScope(results, stored_models, may_write=may_write)


def current_runs(results: Path) -> list[Run]:
    """All but the shards that have been merged. One that cannot be read is left out with a warning."""
    runs = []
    for folder in run_folders(results):
        try:
            runs.append(Run.open(folder))
        except PaperScopeError as error:
            warn(f"{error} The run is left out.")
    return without_merged_shards(runs)


def without_merged_shards(runs: list[Run]) -> list[Run]:
    if not any(run.manifest.shard for run in runs):
        return runs
    scored = [run for run in runs if not run.manifest.shard and files_of_scores(run, "*.json")]
    return [run for run in runs if not (run.manifest.shard and any(is_part_of(run, whole) for whole in scored))]


def files_of_scores(run: Run, pattern: str) -> list[Path]:
    return list((run.files / "scores").glob(pattern))


def is_part_of(shard: Run, whole: Run) -> bool:
    asks_the_same = (shard.manifest.task, shard.manifest.inputs) == (whole.manifest.task, whole.manifest.inputs)
    return asks_the_same and are_of_one_system(shard, whole)


def find_run(results: Path, name: str) -> Run:
    """The run with this name, or in this folder."""
    folders = {folder.name: folder for folder in run_folders(results)}
    if name in folders:
        return Run.open(folders[name])
    if is_run_folder(Path(name)):
        return Run.open(Path(name).resolve())
    if not folders:
        raise PaperScopeError(f"{name} is not a file or a run, and {results} holds no runs. Check it and --results.")
    raise unknown("file or run", name, list(folders))


def run_name(manifest: Manifest, identity: str | None = None) -> str:
    system = manifest.system
    model, retriever = (system.model_name or "").rpartition("/")[2], (system.retriever_name or "").rpartition(":")[2]
    words = [*map(slug, (manifest.task, system.baseline, retriever, model)), (identity or manifest.identity)[:10]]
    shard = "_shard-{}-of-{}".format(*manifest.shard) if manifest.shard else ""
    return "_".join(filter(None, words)) + shard


def run_for(results: Path, manifest: Manifest, stored: Iterable[Run]) -> Run:
    """The run that has this identity, or a new one. One that an older release made may have another name."""
    folder = run_folder(results, run_name(manifest))
    if is_run_folder(folder):
        return Run.open(folder)
    for run in stored:
        is_alike = (run.manifest.inputs, run.manifest.shard) == (manifest.inputs, manifest.shard)
        if is_alike and run.manifest.identity == manifest.identity:
            return run
    return Run(folder, manifest)


@contextmanager
def started(results: Path, manifest: Manifest, stored: Sequence[Run] | None = None) -> Iterator[Run]:
    """The run with this identity, locked. It may hold answers already."""
    run = run_for(results, manifest, readable_runs(results) if stored is None else stored)
    with run.locked():
        begin(run, manifest)
        yield run


def begin(run: Run, manifest: Manifest) -> None:
    """Write what this command knows of a locked run, and keep what only its first command can say."""
    if not run.exists:
        run.save_manifest(manifest)
        return
    first = Run.open(run.folder).manifest
    config = {name: value for name, value in first.config.items() if name in _PRICES} | manifest.config
    kept = {name: getattr(first, name) for name in ("created", "versions", "name_is_provisional")}
    if _keeps_its_dataset(run, first):
        config = {name: value for name, value in config.items() if name not in _OF_THE_DATASET}
        config |= {name: value for name, value in first.config.items() if name in _OF_THE_DATASET}
        kept |= {"dataset": first.dataset, "available": first.available}
    if first.coverage and manifest.coverage and run.answers():  # those answers were made without these papers
        missing = first.coverage.missing | manifest.coverage.missing
        kept["coverage"] = manifest.coverage.model_copy(update={"missing": missing})
    run.save_manifest(manifest.model_copy(update=kept | {"config": config}))


def _keeps_its_dataset(run: Run, manifest: Manifest) -> bool:
    """The same questions may lie in another dataset, such as a blind copy. A run moves only if its own is gone."""
    origin = manifest.dataset
    places = filter(None, (origin.folder, origin.questions, origin.pdfs))
    is_here = bool(origin.revision) or all(stored_path(run, place).exists() for place in places)
    summaries = run.summaries()
    has_only_been_blind = bool(summaries) and not any(summary.has_gold for summary in summaries)
    return is_here and not has_only_been_blind


def stored_path(run: Run, path: str) -> Path:
    """In a bundle, the paths of a run's dataset are relative to the run."""
    return Path(os.path.normpath(run.folder.resolve() / path))

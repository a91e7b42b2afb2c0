"""Published datasets: downloaded from the Hugging Face Hub once for each revision, then read from disk."""

import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from paperscope.environment import home, offline
from paperscope.errors import ServiceError
from paperscope.hub import NoSuchFile, Repository
from paperscope.storage import file_sha256, read_json, write_json
from paperscope.terminal import say, warn

FORMAT = 1
_COMMIT = re.compile(r"[0-9a-f]{40}")
_MARKER = "dataset.json"
"""Written last: without it, a folder counts as not downloaded."""
Located = tuple[str, dict[str, list[str]]]
"""A commit, and for each file that is wanted, the paths at which it may be. Only the first file must exist."""


@dataclass(frozen=True)
class HubDataset:
    repository: str
    locate: Callable[[Repository], Located]
    credit: str
    subfolder: str = ""

    def folder(self, revision: str | None) -> Path:
        """That revision's folder, named after its commit. With none, the one that `main` named when last asked."""
        root, name = home() / "datasets" / self.subfolder, (revision or "").strip() or "main"
        name = name.lower() if _COMMIT.fullmatch(name.lower()) else name
        copies = _copies(root)
        if name in copies and (not revision or copies[name].name.startswith(name.lower())):
            return copies[name]
        try:
            return self._update(root, name)
        except ServiceError:
            candidates = {copies[name]} if name in copies else set(copies.values())
            if len(candidates) != 1 or (revision and name not in copies):
                raise
            (copy,) = candidates
            if not offline():
                warn(f"The Hub did not answer, so the dataset stays at revision {copy.name}.")
            return copy

    def _update(self, root: Path, revision: str) -> Path:
        if offline():
            raise ServiceError(
                f"The dataset {self.repository} ({revision}) is not on this machine, and PAPERSCOPE_OFFLINE forbids "
                "downloading it. Unset that, or name a dataset of your own with --data."
            )
        from filelock import FileLock

        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / "lock"):
            commit, files = self.locate(repository := Repository(self.repository, "dataset", revision))
            if not files or not _COMMIT.fullmatch(commit):
                raise ServiceError(
                    f"{repository.endpoint} does not serve the files of {self.repository} at {revision}. Check "
                    "--revision, HF_ENDPOINT and PAPERSCOPE_HUB_URL, or download them yourself and pass --data."
                )
            copies = _copies(root)
            copies[revision] = copies.get(commit) or self._download(root / commit, files)
            commits = {name: folder.relative_to(root).as_posix() for name, folder in copies.items()}
            write_json(root / "revisions.json", {"format": FORMAT, "commits": commits})
        return copies[revision]

    def _download(self, folder: Path, files: dict[str, list[str]]) -> Path:
        from huggingface_hub.utils.tqdm import disable_progress_bars

        say(f"Downloading the dataset {self.repository}, {self.credit}")
        repository = Repository(self.repository, "dataset", folder.name)
        cache, hashes = folder.with_name("unfinished"), {}
        for name, paths in files.items():
            with disable_progress_bars():
                found = _first_found(lambda path: str(repository.file(path, cache)), paths)
            if found:
                with Path(found).open("rb") as file:
                    is_page = file.read(1024).lstrip().startswith(b"<")
                if is_page:
                    shutil.rmtree(cache, ignore_errors=True)
                    raise ServiceError(f"{repository.endpoint} sent a web page for {name}. Check your connection.")
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                hashes[name] = file_sha256(shutil.copyfile(found, folder / name))
            elif not hashes:
                raise ServiceError(f"{repository.endpoint} no longer serves {name} at {folder.name}. Try again.")
        record = {"format": FORMAT, "repository": self.repository, "revision": folder.name, "sha256": hashes}
        write_json(folder / _MARKER, record)
        shutil.rmtree(cache, ignore_errors=True)
        say(f"Revision {folder.name} is in {folder}.")
        return folder


def _copies(root: Path) -> dict[str, Path]:
    """The finished downloads, by commit and by each name that was asked for."""
    stored = read_json(root / "revisions.json", FORMAT) if (root / "revisions.json").exists() else {}
    finished = {marker.parent.name: marker.parent for marker in root.glob(f"*/{_MARKER}")}
    # A record with `folders` points into a cache of the Hub's own, which holds only whole files.
    named = {name: root / place for name, place in (stored.get("commits") or stored.get("folders", {})).items()}
    return finished | {name: path for name, path in named.items() if path.name in finished or _is_snapshot(path)}


def _is_snapshot(folder: Path) -> bool:
    return folder.parent.name == "snapshots" and folder.is_dir()


def _first_found(get: Callable[[str], str], paths: list[str]) -> str:
    for path in paths:
        with suppress(NoSuchFile):
            return get(path)
    return ""


def _locate_benchmark(repository: Repository) -> Located:
    prefixes = ("", "induction_", "reasoning_", "solution_", "summary_")
    names = [f"{prefix}corpus_{number}.jsonl" for number in (1, 2) for prefix in prefixes]
    files = {name: [name, f"data/camera_data/{name}"] for name in names}
    return _first_found(repository.commit_of, files[names[0]]), files


BENCHMARK = HubDataset(
    "Youxll/PaperScope",
    _locate_benchmark,
    "by Xiong, Yuan, Liu, Cao and Dou (arXiv 2604.11307). Its licence is CC BY-NC 4.0: credit the authors, and make "
    "no commercial use of it.",
)

"""The published dataset: downloaded from the Hugging Face Hub once for each revision, then read from disk."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from paperscope.environment import home
from paperscope.errors import PaperScopeError, ServiceError
from paperscope.storage import file_sha256, read_json, write_json
from paperscope.terminal import say, warn

REPOSITORY = "Youxll/PaperScope"
FORMAT = 1
LICENCE = (
    f"Downloading the dataset {REPOSITORY}, by Xiong, Yuan, Liu, Cao and Dou (arXiv 2604.11307). Its licence is "
    "CC BY-NC 4.0: credit the authors, and make no commercial use of it."
)
_LAYOUTS = ("", "data/camera_data/")
_FILES = [
    f"{task}corpus_{number}.jsonl"
    for number in (1, 2)
    for task in ("", "induction_", "reasoning_", "solution_", "summary_")
]
_COMMIT = re.compile(r"[0-9a-f]{40}")
_T = TypeVar("_T")


def offline() -> bool:
    """Whether requests for papers and datasets are forbidden."""
    return os.environ.get("PAPERSCOPE_OFFLINE", "").strip().casefold() not in ("", "0", "false", "no", "off")


def published_folder(revision: str | None) -> Path:
    """The folder of that revision, named after its commit. With none, the one that `main` named when last asked."""
    root = home() / "datasets"
    name = (revision or "").strip() or "main"
    known = name.lower() if _COMMIT.fullmatch(name.lower()) else _names(root).get(name)
    here = root / known if known and _is_complete(root / known) else None
    if here and (not revision or here.name.startswith(name.lower())):
        return here
    try:
        if offline():
            raise ServiceError(
                f"The published dataset ({name}) is not on this machine, and PAPERSCOPE_OFFLINE forbids downloading "
                "it. Unset that, or name a dataset's folder with --data DIR."
            )
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / "lock"):
            commit = _resolve(name)
            if not _is_complete(root / commit):
                _download(root, commit)
            write_json(root / "revisions.json", {"format": FORMAT, "commits": _names(root) | {name: commit}})
        return root / commit
    except ServiceError:
        copies = [here] if here else [] if revision else [path for path in root.glob("*") if _is_complete(path)]
        if len(copies) != 1:
            raise
        if not offline():
            warn(f"The Hub did not answer, so the dataset stays at revision {copies[0].name}.")
        return copies[0]


def _names(root: Path) -> dict[str, str]:
    path = root / "revisions.json"
    return read_json(path, FORMAT)["commits"] if path.exists() else {}


def _is_complete(folder: Path) -> bool:
    return bool(_COMMIT.fullmatch(folder.name)) and (folder / "dataset.json").is_file()


def hub_endpoint() -> str:
    chosen = os.environ.get("PAPERSCOPE_HUB_URL") or os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    return chosen.strip().rstrip("/")


def _resolve(revision: str) -> str:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    def commit_of(path: str) -> str:
        url = hf_hub_url(REPOSITORY, path, repo_type="dataset", revision=revision, endpoint=hub_endpoint())
        return get_hf_file_metadata(url, timeout=30, endpoint=hub_endpoint()).commit_hash or ""

    commit = _in_either_layout(_FILES[0], revision, commit_of)
    if not commit or not _COMMIT.fullmatch(commit):
        raise ServiceError(
            f"{hub_endpoint()} does not serve {_FILES[0]} of {REPOSITORY} at {revision}. Check --revision, HF_ENDPOINT "
            "and PAPERSCOPE_HUB_URL, or download the files yourself and pass --data DIR."
        )
    return commit


def _download(root: Path, commit: str) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def get(path: str) -> str:
        return hf_hub_download(
            REPOSITORY, path, repo_type="dataset", revision=commit, endpoint=hub_endpoint(), cache_dir=cache
        )

    say(LICENCE)
    cache, folder, hashes = root / "unfinished", root / commit, {}
    folder.mkdir(exist_ok=True)
    with disable_progress_bars():
        found = {name: path for name in _FILES if (path := _in_either_layout(name, commit, get))}
    for name, path in found.items():
        with Path(path).open("rb") as file:
            is_page = file.read(1024).lstrip().startswith(b"<")
        if is_page:
            shutil.rmtree(cache, ignore_errors=True)
            raise ServiceError(f"{hub_endpoint()} sent a web page for {name}. Check your connection, and try again.")
        hashes[name] = file_sha256(shutil.copyfile(path, folder / name))
    if _FILES[0] not in hashes:
        raise ServiceError(f"{hub_endpoint()} no longer serves {_FILES[0]} at {commit}. Try again.")
    # Written last: without it, the folder counts as not downloaded.
    write_json(
        folder / "dataset.json", {"format": FORMAT, "repository": REPOSITORY, "revision": commit, "sha256": hashes}
    )
    shutil.rmtree(cache, ignore_errors=True)
    say(f"Revision {commit} is in {folder}.")


def _in_either_layout(name: str, revision: str, get: Callable[[str], _T]) -> _T | None:
    for layout in _LAYOUTS:
        with suppress(_Absent):
            return _explained(get, layout + name, revision)
    return None


class _Absent(Exception):
    pass


def _explained(get: Callable[[str], _T], path: str, revision: str) -> _T:
    from huggingface_hub import errors

    try:
        return get(path)
    except errors.RevisionNotFoundError:
        raise PaperScopeError(f"{REPOSITORY} has no revision {revision!r}. Check --revision.") from None
    except errors.GatedRepoError:
        raise PaperScopeError(
            f"{REPOSITORY} is gated. Accept its terms at {hub_endpoint()}/datasets/{REPOSITORY}, and set HF_TOKEN."
        ) from None
    except Exception as error:  # the Hub's errors share no base class with its HTTP client's
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        if status == 404 and not isinstance(error, errors.RepositoryNotFoundError):
            raise _Absent from None
        if isinstance(error, OSError) and error.errno and error.filename:
            raise
        raise ServiceError(
            f"{path} of {REPOSITORY} could not be downloaded from {hub_endpoint()} "
            f"({f'status {status}' if status else type(error).__name__}). Check your connection and try again, "
            "or name a dataset's folder with --data DIR."
        ) from None

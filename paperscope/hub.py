"""The Hugging Face Hub: downloading a model's or a dataset's files, and pinning down which weights a model is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from paperscope.clutter import files_in
from paperscope.environment import CERTIFICATE_REMEDY, is_untrusted_certificate
from paperscope.errors import PaperScopeError, ServiceError
from paperscope.storage import fingerprint
from paperscope.terminal import say


class NoSuchFile(ServiceError):
    """The repository is there, and lacks the file."""


@dataclass(frozen=True)
class Repository:
    name: str
    kind: Literal["model", "dataset"]
    revision: str | None = None

    @property
    def endpoint(self) -> str:
        mirror = os.environ.get("PAPERSCOPE_HUB_URL") if self.kind == "dataset" else None
        return (mirror or os.environ.get("HF_ENDPOINT") or "https://huggingface.co").strip().rstrip("/")

    def file(self, path: str, cache_dir: Path | None = None) -> Path:
        """The file on disk, downloaded if it is not there yet."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        where: dict[str, Any] = {"repo_type": self.kind, "revision": self.revision, "cache_dir": cache_dir}
        if isinstance(cached := try_to_load_from_cache(self.name, path, **where), str):
            return Path(cached)
        with self._explained():
            return Path(hf_hub_download(self.name, path, endpoint=self.endpoint, **where))

    def commit_of(self, path: str) -> str:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        url = hf_hub_url(self.name, path, repo_type=self.kind, revision=self.revision, endpoint=self.endpoint)
        with self._explained():
            return get_hf_file_metadata(url, timeout=30, endpoint=self.endpoint).commit_hash or ""

    def listing(self) -> tuple[str, list[str]]:
        """A dataset's commit, and the paths of its files."""
        from huggingface_hub import HfApi

        with self._explained():
            info = HfApi(self.endpoint).dataset_info(self.name, revision=self.revision, timeout=30)
        return info.sha or "", [file.rfilename for file in info.siblings or []]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from huggingface_hub import errors

        instead = "name a dataset of your own with --data" if self.kind == "dataset" else "name a model's folder"
        try:
            yield
        except errors.RevisionNotFoundError:
            raise PaperScopeError(f"{self.name} has no revision {self.revision!r}. Check --revision.") from None
        except errors.RepositoryNotFoundError:  # also raised for a gated repository, without a login
            raise PaperScopeError(
                f"The {self.kind} {self.name} is gated, or does not exist. Log in at {self.endpoint} and accept its "
                f"terms, then set HF_TOKEN to a token that may read it. Or {instead}."
            ) from None
        except Exception as error:  # the Hub's errors share no base class with its HTTP client's
            if isinstance(error, OSError) and error.errno and error.filename:
                raise
            if is_untrusted_certificate(error):
                raise ServiceError(
                    f"The certificate of {self.endpoint} is not trusted. {CERTIFICATE_REMEDY}."
                ) from None
            status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
            cause = f"status {status}" if status else type(error).__name__
            raise (NoSuchFile if status == 404 else ServiceError)(
                f"{self.name} could not be downloaded from {self.endpoint} ({cause}). "
                f"Check your connection and try again, or {instead}."
            ) from None


@dataclass(frozen=True)
class Weights:
    name: str
    revision: str
    """A commit hash, or for a folder a fingerprint of its files."""
    is_folder: bool

    def load(self, loader: Any, **options: Any) -> Any:
        """Call a `from_pretrained`-like loader, from disk alone when the files are there."""
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            if self.is_folder:
                return loader(self.name, **options)
            options["revision"] = self.revision
            try:
                return loader(self.name, local_files_only=True, **options)
            except (OSError, ValueError, TypeError, AttributeError):
                say(f"Downloading {self.name}.")
                logging.enable_progress_bar()
                return loader(self.name, **options)
        except (OSError, ValueError, ImportError) as error:
            raise PaperScopeError(f"The model {self.name} could not be loaded: {error}") from None

    def file(self, name: str) -> Path:
        """One file of a model on the Hub, downloaded if need be."""
        return Repository(self.name, "model", self.revision).file(name)


def find_weights(name: str) -> Weights:
    """A folder is looked at each time, since a trainer may have saved its next checkpoint there."""
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    folder = Path(name).expanduser()
    if folder.is_dir():
        files = sorted((str(f.relative_to(folder)), f.stat()) for f in files_in(folder, "**/*") if f.is_file())
        return Weights(str(folder), fingerprint([(f, s.st_size, s.st_mtime_ns) for f, s in files]), is_folder=True)
    return _on_the_hub(name)


@cache
def _on_the_hub(name: str) -> Weights:
    """A model that was downloaded once stays at that revision, so that runs and indexes stay comparable."""
    try:
        config = Repository(name, "model").file("config.json")
    except PaperScopeError as error:
        raise PaperScopeError(f"There is no folder {name}, so it is taken for a Hugging Face id. {error}") from None
    return Weights(name, config.parent.name, is_folder=False)

"""Finding a Hugging Face model, by id or folder, and pinning down which weights it is."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from paperscope.errors import PaperScopeError
from paperscope.storage import fingerprint
from paperscope.terminal import say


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
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(self.name, name, revision=self.revision)
        try:
            return Path(cached if isinstance(cached, str) else hf_hub_download(self.name, name, revision=self.revision))
        except Exception as error:  # the Hub's errors share no base class with its HTTP client's
            raise PaperScopeError(
                f"{name} of {self.name} could not be downloaded ({type(error).__name__}). Check your connection."
            ) from None


@cache
def find_weights(name: str) -> Weights:
    """A model that was downloaded once stays at that revision, so that runs and indexes stay comparable."""
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    folder = Path(name).expanduser()
    if folder.is_dir():
        files = sorted((str(f.relative_to(folder)), f.stat()) for f in folder.rglob("*") if f.is_file())
        return Weights(str(folder), fingerprint([(f, s.st_size, s.st_mtime_ns) for f, s in files]), is_folder=True)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json")
        config = cached if isinstance(cached, str) else hf_hub_download(name, "config.json")
    except Exception as error:  # the Hub's errors share no base class with its HTTP client's
        raise PaperScopeError(
            f"{name} is neither a folder nor a model that Hugging Face serves ({type(error).__name__}). "
            "Check its spelling and your connection; a gated model also needs HF_TOKEN."
        ) from None
    return Weights(name, Path(config).parent.name, is_folder=False)

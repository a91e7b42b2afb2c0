"""Review-5K's test split, from the Hugging Face Hub."""

import re
from pathlib import Path

from paperscope.data.published import hub_endpoint, offline
from paperscope.environment import home
from paperscope.errors import PaperScopeError, ServiceError
from paperscope.review.files import test_split
from paperscope.storage import read_json, write_json
from paperscope.terminal import say

REPOSITORY = "WestlakeNLP/Review-5K"
FORMAT = 1


def review_5k(revision: str | None) -> Path:
    """The folder, named after its commit. A revision is looked up once, so later commands need no network."""
    root = home() / "datasets" / "review-5k"
    record, name = root / "revisions.json", revision or "main"
    known: dict[str, str] = read_json(record, FORMAT)["folders"] if record.exists() else {}
    if name in known and (root / known[name]).is_dir():
        return root / known[name]
    if offline():
        raise ServiceError(
            f"{REPOSITORY} is not on this machine, and PAPERSCOPE_OFFLINE forbids downloading it. "
            "Unset that, or name a review set with --data."
        )
    folder = _download(root, name)
    place = folder.relative_to(root).as_posix()
    write_json(record, {"format": FORMAT, "folders": known | {name: place, folder.name: place}})
    return folder


def _download(root: Path, revision: str) -> Path:
    from huggingface_hub import HfApi, errors

    api = HfApi(endpoint=hub_endpoint())
    try:
        info = api.dataset_info(REPOSITORY, revision=revision, timeout=30)
        listed = [file.rfilename for file in info.siblings or []]
        names = test_split([name for name in listed if re.fullmatch(r"(\w[\w.-]*/){0,2}\w[\w.-]*", name)])
        if not names or not re.fullmatch(r"[0-9a-f]{40}", info.sha or ""):
            raise PaperScopeError(
                f"{REPOSITORY} shows no test split. Download its file yourself, and pass --data FILE."
            )
        say(f"Downloading {', '.join(names)} of {REPOSITORY}.")
        for name in names:
            path = api.hf_hub_download(REPOSITORY, name, repo_type="dataset", revision=info.sha, cache_dir=root)
        return Path(path).parents[name.count("/")]
    except errors.RevisionNotFoundError:
        raise PaperScopeError(f"{REPOSITORY} has no revision {revision!r}. Check --revision.") from None
    except errors.RepositoryNotFoundError:  # gated, or hidden from those who are not logged in
        raise PaperScopeError(
            f"{REPOSITORY} is gated. Log in at {api.endpoint}/datasets/{REPOSITORY} and accept its terms. Once you "
            "have access, set HF_TOKEN to a token that may read it. Or name a review set with --data."
        ) from None
    except PaperScopeError:
        raise
    except Exception as error:  # the Hub's errors share no base class with its HTTP client's
        raise ServiceError(
            f"{REPOSITORY} could not be downloaded from {api.endpoint} ({type(error).__name__}). "
            "Check your connection and disk, and try again."
        ) from None

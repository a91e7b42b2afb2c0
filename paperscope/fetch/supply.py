"""Where every command gets the corpus's papers."""

from collections.abc import Sequence

from paperscope.data.dataset import Dataset
from paperscope.parse.library import Library


def open_library(dataset: Dataset, needed: Sequence[str] | None = None) -> Library:
    """The corpus as it is here. `needed` names the papers that the caller will read, if not all of them."""
    dataset.require_corpus()
    return Library(dataset.catalog.by_id, dataset.pdfs())

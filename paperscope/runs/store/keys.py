"""The fingerprints by which a stored run knows its questions and its corpus list."""

from paperscope.data.dataset import Dataset
from paperscope.data.items import Item
from paperscope.storage import fingerprint
from paperscope.text import tidy


def text_key(item: Item) -> str:
    return fingerprint(tidy(item.question.text), *item.question.scope)


def papers_key(dataset: Dataset) -> str:
    return fingerprint([(paper.id, paper.title) for paper in dataset.catalog.by_id.values()])

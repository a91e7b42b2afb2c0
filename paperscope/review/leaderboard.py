"""The review task's own table, and the rows that its models are seen beside."""

import csv
from importlib.resources import files

from paperscope.data.task import Metrics, Reference, TaskTable

_COLUMNS = {
    "accuracy": ("Accuracy", 1),
    "macro_f1": ("Macro F1", 1),
    "mae": ("MAE", 2),
    "mse": ("MSE", 2),
    "mae_loo": ("MAE, one out", 2),
    "mse_loo": ("MSE, one out", 2),
    "spearman": ("Spearman", 2),
    "missing_rating": ("No rating", 1),
}


def _references(metrics: Metrics) -> list[Reference]:
    return [
        Reference(name, {key.removeprefix(prefix): value for key, value in metrics.items() if key.startswith(prefix)})
        for name, prefix in (("human reviewers", "human_"), ("constant guess", "constant_"))
    ]


def _published() -> list[Reference]:
    lines = files("paperscope.review").joinpath("published.csv").read_text(encoding="utf-8").splitlines()
    return [
        Reference(row["system"], {name: float(row[name]) for name in _COLUMNS if row.get(name)}, row["source"])
        for row in csv.DictReader(lines)
    ]


TABLE = TaskTable(
    title="Review, beside humans and a constant guess",
    columns=_COLUMNS,
    notes=[
        "Errors are against the mean human rating, or “one out” against the mean without one reviewer. They leave out "
        "the papers with no rating, whose share is given.",
        "The humans are each reviewer against the others, with 6 or more as a vote to accept. The constant is 5.5 and "
        "the commoner decision.",
    ],
    references=_references,
    published=_published,
    published_note="From CycleReviewer's paper, arXiv:2411.00816, on Review-5K. Its evaluator skips replies that it "
    "cannot read and takes a rating of 10 for 1, so these rows cannot be ranked with runs made here.",
)

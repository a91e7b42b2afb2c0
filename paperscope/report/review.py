"""The review task's own figures, and the rows that its models are seen beside."""

import csv
from importlib.resources import files
from typing import NamedTuple

from paperscope.report.standings import Board

TASK = "review"
COLUMNS = {
    "accuracy": ("Accuracy", 1),
    "macro_f1": ("Macro F1", 1),
    "mae": ("MAE", 2),
    "mse": ("MSE", 2),
    "mae_loo": ("MAE, one out", 2),
    "mse_loo": ("MSE, one out", 2),
    "spearman": ("Spearman", 2),
    "missing_rating": ("No rating", 1),
}
"""By metric: its heading, and its decimals."""


class Reference(NamedTuple):
    name: str
    metrics: dict[str, float]
    source: str | None = None


def yardsticks(board: Board) -> list[Reference]:
    """The humans and a constant guess, on the papers of the board's fullest run."""
    if TASK not in board.tasks:
        return []
    fullest = max((e.results[TASK].summary for e in board.entries if TASK in e.results), key=lambda s: s.scored).metrics
    return [
        Reference(name, {key.removeprefix(prefix): value for key, value in fullest.items() if key.startswith(prefix)})
        for name, prefix in (("human reviewers", "human_"), ("constant guess", "constant_"))
    ]


def published_reviewers() -> list[Reference]:
    lines = files("paperscope.report").joinpath("published_review.csv").read_text(encoding="utf-8").splitlines()
    return [
        Reference(row["system"], {name: float(row[name]) for name in COLUMNS if row.get(name)}, row["source"])
        for row in csv.DictReader(lines)
    ]

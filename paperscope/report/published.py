"""The results that the benchmark's paper reports (CC BY-NC 4.0)."""

import csv
from importlib.resources import files
from typing import NamedTuple

from paperscope.data.task import WEIGHTS


class Published(NamedTuple):
    agent: str
    model: str
    scores: dict[str, float]
    """By task, and `overall`."""
    source: str


def published_rows() -> list[Published]:
    lines = files("paperscope.report").joinpath("published.csv").read_text(encoding="utf-8").splitlines()
    rows = [
        Published(row["agent"], row["model"], {name: float(row[name]) for name in (*WEIGHTS, "overall")}, row["source"])
        for row in csv.DictReader(lines)
    ]
    return sorted(rows, key=lambda row: -row.scores["overall"])

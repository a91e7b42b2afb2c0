"""What the accuracy scripts share: running the command, and holding a result against the figure in the docs."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

DOCS = Path(__file__).resolve().parent.parent / "docs"

Row = dict[str, Any]


class Figure(NamedTuple):
    """A number in a table of the docs."""

    page: str
    row: str
    """The text of the cell that names its row."""
    column: str
    tolerance: float = 0
    """How far below it a result may be: its rounding, and what differs between machines."""

    def documented(self) -> float:
        headings: list[str] = []
        for line in (DOCS / self.page).read_text(encoding="utf-8").splitlines():
            cells = [cell.strip() for cell in line.replace("\\", "").split("|")[1:-1]]
            if not cells or not headings:
                headings = cells
            elif self.row in cells and self.column in headings:
                numbers = re.findall(r"\d[\d,]*(?:\.\d+)?", cells[headings.index(self.column)])
                return float(numbers[0].replace(",", ""))  # any others are its interval
        raise LookupError(f"docs/{self.page} has no table with the row {self.row!r} and the column {self.column!r}.")


def check(results: Iterable[tuple[Figure, float]]) -> None:
    """Print each result beside its documented figure, and exit with 1 if any is below it."""
    fallen = 0
    for figure, result in results:
        documented = figure.documented()
        print(f"{figure.row} ({figure.column}): {round(result, 3):g}, documented as {documented:g}", flush=True)
        if result < documented - figure.tolerance:
            fallen += 1
    if fallen:
        sys.exit(f"Below the documented figure: {fallen} of these.")


def paperscope(*arguments: object) -> list[Row]:
    """The lines that the command prints with --json. Its progress goes to this script's stderr."""
    command = [sys.executable, "-m", "paperscope", *map(str, arguments), "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(f"`paperscope {' '.join(command[3:])}` exited with {done.returncode}.")
    return [json.loads(line) for line in done.stdout.splitlines()]


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]

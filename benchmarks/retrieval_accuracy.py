"""Recompute the accuracy table in docs/internals/search.md, and fail if a figure has fallen.

usage: retrieval_accuracy.py DATA

retrieval_measures.py says what DATA holds.
"""

import sys
import tempfile
from pathlib import Path

from guard import Figure, check
from retrieval_measures import Sets

from paperscope.index.ranking import RankingParams

# The 8-bit encoder rounds differently on different processors, which can swap two close hits.
TOLERANCE = 0.03
ON_BOTH = ("Complete prompts", "Items sent", "Evidence pages", "Recall@5")
ON_ONE = ("MMLongBench-Doc", "SciFact", "Figure by looks", "Float by label")
BY_MEASURE = {
    f"{row}, {column.lower()}": Figure("internals/search.md", row, column, TOLERANCE)
    for row in ON_BOTH
    for column in ("Tuned", "Others")
} | {row: Figure("internals/search.md", row, "Result", TOLERANCE) for row in ON_ONE}
FIGURES = list(BY_MEASURE.values())

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        measures = Sets(Path(sys.argv[1]), Path(scratch)).measures(RankingParams())
        check((figure, measures[name]()) for name, figure in BY_MEASURE.items())

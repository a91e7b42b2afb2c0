"""What each part of the ranking is worth, as a Markdown table.

usage: retrieval_ablation.py DATA

retrieval_measures.py says what DATA holds.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from retrieval_measures import Sets

from paperscope.index.ranking import RankingParams

KINDS = ("table_or_algorithm", "later_table", "asked_table", "asked_other_kind")
TRAITS = ("overview", "aside", "setup", "settings", "table_of_words", "plot")
ABLATIONS: dict[str, dict[str, Any]] = {
    "Nothing": {},
    "Clauses": {"clauses": False},
    "The second round, by topic": {"same_topic": 0},
    "Exact names, numbers and phrases": {"exact": 0, "float_names": 0},
    "A float that holds the query": {"paper_float": 0, "float_coverage": 0},
    "Vectors of papers": {"paper_vector": 0},
    "Vectors of passages": {"vector": 0},
    "Keywords of passages": {"keywords": 0},
    "Kinds of passage": dict.fromkeys(KINDS, 0),
    "Sections and other traits": dict.fromkeys(TRAITS, 0),
    "References and neighbours": {"cited": 0, "goes_on": float("inf")},
}
COLUMNS = ("Complete prompts, others", "Items sent, others", "Evidence pages, others", "Recall@5, others")

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("| Without |", *(f"{column.partition(',')[0]} |" for column in COLUMNS))
    print("|---|" + "--:|" * len(COLUMNS))
    with tempfile.TemporaryDirectory() as scratch:
        sets = Sets(Path(sys.argv[1]), Path(scratch))
        for name, changes in ABLATIONS.items():
            measures = sets.measures(replace(RankingParams(), **changes))
            print(f"| {name} |", *(f"{measures[column]():.2f} |" for column in COLUMNS), flush=True)

"""The releases that have a fixture here."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = sorted(path.stem for path in HERE.glob("*.txt"))
FIRST_RELEASE = "ed4ce21"
PARSER_VERSIONS = {"5cb2ea1": 6}
RAISED_SINCE = {
    "5cb2ea1": {
        "paperscope.baselines.agent.VERSION": 2,
        "paperscope.baselines.command.VERSION": 2,
        "paperscope.baselines.deep_research.VERSION": 2,
        "paperscope.baselines.rag.VERSION": 2,
        "paperscope.baselines.react.VERSION": 1,
        "paperscope.index.passages.VERSION": 4,
        "paperscope.index.ranking.VERSION": 3,
        "paperscope.runs.code.baseline.TOOLS_VERSION": 2,
    }
}
"""The other versions that have been raised since a release, as they were in it."""
of_the_first_release = pytest.mark.parametrize("expected", [FIRST_RELEASE], indirect=True)
of_later_releases = pytest.mark.parametrize("expected", sorted(set(RELEASES) - {FIRST_RELEASE}), indirect=True)

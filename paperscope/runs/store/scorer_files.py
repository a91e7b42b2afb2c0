"""A scorer's metrics are shown only while its files are as they were. Checking that runs none of its code."""

import os
from collections.abc import Iterable
from pathlib import Path

from paperscope.plugins.inputs import ABSENT, Input
from paperscope.runs.store.records import Dependency
from paperscope.runs.store.summary import Summary
from paperscope.terminal import warn_once


def edited_file(files: Iterable[Dependency], run_folder: Path) -> Input | None:
    """The first that has changed. One that is not here has not, since a run may be read on another machine."""
    for file in files:
        read = Input(Path(os.path.normpath(run_folder.resolve() / file.file)), file.listing)
        if read.path.exists() and read.digest() not in (file.sha256, ABSENT):
            return read
    return None


def without_edited_scorers(summary: Summary, run_folder: Path) -> Summary:
    for name, scorer in summary.scorers.items():
        if edited := edited_file(scorer.files, run_folder):
            warn_once(
                f"{edited} has changed, so the earlier metrics of {name} are left out. "
                "`paperscope score` with that --scorer makes them anew."
            )
            summary = summary.without_scorer(name)
    return summary

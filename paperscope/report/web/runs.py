"""A results folder as it changes. A run is read again only when its own files or its state have changed."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from paperscope.data.dataset import DataSettings
from paperscope.data.items import Item
from paperscope.data.task import known_task
from paperscope.errors import PaperScopeError
from paperscope.report.privacy import Scrubber
from paperscope.report.ranking.result import Result, results_of
from paperscope.report.web.gold import Datasets
from paperscope.runs.store.attempts import Attempt, attempts_of, attempts_so_far
from paperscope.runs.store.records import AttemptKey
from paperscope.runs.store.results import run_folders, without_merged_shards
from paperscope.runs.store.run import Run
from paperscope.runs.store.scored import STAND_IN
from paperscope.runs.store.states import (
    FileStates,
    file_states,
    has_link_out_of,
    has_only_grown,
    scorers_in,
    state_of,
    versions,
)
from paperscope.terminal import warn

NO_SCORER = "none"


class OpenRun:
    def __init__(self, folder: Path, files: FileStates, datasets: Datasets) -> None:
        self.run = Run.open(folder)
        self.files = files
        self.state = state_of(self.run)  # before the summaries, so that a run which counts as ended has its last one
        self.summaries = {summary.scorer: summary for summary in self.run.summaries()}
        self.results: list[Result] = results_of(self.run)
        self._attempts: dict[str, tuple[object, Mapping[AttemptKey, Attempt]]] = {}
        self._datasets = datasets

    @cached_property
    def items(self) -> dict[str, Item]:
        return self._datasets.items(self.run)

    @cached_property
    def usable_ids(self) -> list[str]:
        broken = {name for name, item in self.items.items() if item.problem}
        return sorted(self.run.manifest.questions.keys() - broken)

    @cached_property
    def scrub(self) -> Scrubber:
        return Scrubber(self.run)

    @property
    def scorers(self) -> list[str]:
        """Every method that has scored the run or has begun to, the latest last."""
        return scorers_in(self.files)

    def attempts(self, scorer: str) -> Mapping[AttemptKey, Attempt]:
        """They are joined again only when the run's files have changed."""
        current = versions(self.files)
        if scorer not in self._attempts or self._attempts[scorer][0] != current:
            summary = self.summaries.get(scorer)
            joined = (
                attempts_of(self.run, summary) if summary else attempts_so_far(self.run, scorer, self._metric(scorer))
            )
            self._attempts[scorer] = current, joined
        return self._attempts[scorer][1]

    def _metric(self, scorer: str) -> str | None:
        if not (task := known_task(self.run.manifest.task)):
            return None
        return task.metric if scorer.startswith(STAND_IN) else task.judged_metric or task.metric


class ResultsFolder:
    """`confined` leaves out a run that has a link to anything outside the folder."""

    def __init__(self, path: Path, data_flags: DataSettings, *, confined: bool = False) -> None:
        self.path = path
        self.runs: dict[str, OpenRun] = {}
        self.unreadable: dict[str, object] = {}
        """By name, the versions of its files when it could not be read."""
        self._data_flags, self._confined = data_flags, confined
        self._opened: dict[str, OpenRun] = {}
        self.refresh()

    def refresh(self) -> None:
        opened, unreadable, datasets = {}, {}, Datasets(self._data_flags)
        for folder in run_folders(self.path):
            files, earlier = file_states(folder), self._opened.get(folder.name)
            try:
                if self._confined and has_link_out_of(self.path, folder, files):
                    raise PaperScopeError(f"{folder} has a link that leads outside {self.path}.")
                if earlier and has_only_grown(earlier.files, files) and earlier.state == state_of(earlier.run):
                    earlier.files, opened[folder.name] = files, earlier
                else:
                    opened[folder.name] = OpenRun(folder, files, datasets)
            except (PaperScopeError, OSError) as error:
                unreadable[folder.name] = versions(files)
                if self.unreadable.get(folder.name) != unreadable[folder.name]:
                    warn(f"{error} The run is left out.")
        current = without_merged_shards([one.run for one in opened.values()])
        self._opened, self.runs = opened, {run.name: opened[run.name] for run in current}
        self.unreadable = dict(unreadable)

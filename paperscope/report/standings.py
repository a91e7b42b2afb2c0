"""Sorting runs into boards, so that only scores that mean the same stand in one column."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from paperscope.errors import PaperScopeError
from paperscope.runs.folder import Run, run_folders
from paperscope.runs.records import Manifest, Summary
from paperscope.scoring.totals import WEIGHTS, overall
from paperscope.storage import fingerprint
from paperscope.terminal import warn


class Result(NamedTuple):
    manifest: Manifest
    summary: Summary


@dataclass
class Entry:
    """One system's row."""

    results: dict[str, Result]
    """By task."""
    setting: str = ""
    """What tells it from another row of the same model and baseline."""

    @property
    def manifest(self) -> Manifest:
        return next(iter(self.results.values())).manifest

    @property
    def summaries(self) -> dict[str, Summary]:
        return {task: result.summary for task, result in self.results.items()}

    @property
    def overall(self) -> float | None:
        return overall_score(self.summaries.values())

    @property
    def cost(self) -> float | None:
        costs = [summary.cost for summary in self.summaries.values() if summary.cost is not None]
        return sum(costs) if len(costs) == len(self.results) else None


@dataclass
class Board:
    dataset: str
    corpus: str
    judge: str | None
    entries: list[Entry]

    @property
    def tasks(self) -> list[str]:
        present = {task for entry in self.entries for task in entry.results}
        return [task for task in WEIGHTS if task in present] + sorted(present - WEIGHTS.keys())

    def example(self, task: str) -> Summary:
        return next(entry.results[task].summary for entry in self.entries if task in entry.results)


def is_complete(summary: Summary) -> bool:
    return not (summary.failed or summary.unscored or summary.partial)


def overall_score(summaries: Iterable[Summary]) -> float | None:
    """Only whole, judged runs count: no sample, no failure and no stand-in."""
    return overall({s.task: s.score for s in summaries if s.score is not None and is_complete(s) and not s.stand_in})


def load_results(results: Path) -> list[Result]:
    found = []
    for folder in run_folders(results):
        try:
            run = Run.open(folder)
            found += [Result(run.manifest, summary) for summary in run.summaries() if summary.scored]
        except PaperScopeError as error:
            warn(f"{error} The run is left out.")
    return found


def boards(results: Sequence[Result]) -> list[Board]:
    """A board for each corpus, judge, and version of the questions and gold."""
    by_corpus = defaultdict(list)
    for result in sorted(results, key=lambda result: result.summary.finished, reverse=True):
        by_corpus[result.manifest.dataset.papers, result.summary.partial].append(result)
    found = []
    for _, group in sorted(by_corpus.items(), key=lambda pair: (pair[0][1], pair[1][0].manifest.dataset.name)):
        for edition in _editions(group):
            judged = defaultdict(list)
            for result in edition:
                if result.summary.takes_judge:
                    judged[fingerprint(result.summary.judge_settings)].append(result)
            shared = [result for result in edition if not result.summary.takes_judge]
            found += [_board(own + shared) for own in judged.values() or [[]]]
    return found


def _editions(newest_first: list[Result]) -> list[list[Result]]:
    """The runs on each task's latest questions, gold and metric; then those on the ones before."""
    known: dict[str, list[tuple[str, int]]] = defaultdict(list)
    editions = defaultdict(list)
    for result in newest_first:
        versions, version = known[result.summary.task], (result.summary.gold, result.summary.task_version)
        if version not in versions:
            versions.append(version)
        editions[versions.index(version)].append(result)
    return list(editions.values())


def _board(results: list[Result]) -> Board:
    systems: dict[str, dict[str, Result]] = defaultdict(dict)
    for result in results:
        systems[fingerprint(result.manifest.system.model_dump())].setdefault(result.summary.task, result)
    entries = [Entry(tasks) for tasks in systems.values()]
    _name_settings(entries)
    origin = results[0].manifest.dataset
    board = Board(origin.name, origin.corpus, results[0].summary.judge, entries)

    def order(entry: Entry) -> tuple[Any, ...]:
        own = entry.summaries
        scores = [own[task].score if task in own and not own[task].failed else None for task in board.tasks]
        system = entry.manifest.system
        places = [1 if score is None else -score for score in (entry.overall, *scores)]
        return (*places, system.model_name or "", system.baseline, entry.setting)

    board.entries = sorted(entries, key=order)
    return board


def _name_settings(entries: list[Entry]) -> None:
    alike = defaultdict(list)
    for entry in entries:
        alike[entry.manifest.system.model_name, entry.manifest.system.baseline].append(entry)
    for group in alike.values():
        settings = [_flat(entry.manifest.system.model_dump()) for entry in group]
        names = sorted({name for setting in settings for name in setting})
        differing = [name for name in names if any(setting.get(name) != settings[0].get(name) for setting in settings)]
        for entry, setting in zip(group, settings, strict=True):
            entry.setting = ", ".join(f"{name.removeprefix('model.')}={setting.get(name)}" for name in differing)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat

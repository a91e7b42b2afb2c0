"""Sorting runs into boards, so that only scores that mean the same are ranked together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from paperscope.data.task import WEIGHTS, Reference, TaskTable, known_task
from paperscope.errors import PaperScopeError, unknown
from paperscope.report.privacy import public_setting
from paperscope.report.ranking.differences import distinctions, judge_settings
from paperscope.report.ranking.naming import (
    Labels,
    Name,
    extents,
    row_names,
    row_settings,
    settings_of,
    shown_settings,
    was_sent_no_images,
)
from paperscope.report.ranking.result import Result, is_complete, results_of
from paperscope.report.ranking.uncertainty import Interval, Weighted, interval, ranks, weighted_interval
from paperscope.runs.store.manifest import Coverage, Manifest, System
from paperscope.runs.store.run import Run
from paperscope.runs.store.summary import Summary
from paperscope.runs.store.systems import systems_of
from paperscope.storage import fingerprint
from paperscope.terminal import warn

OVERALL = "overall"


@dataclass(eq=False)
class Entry:
    """One system's row. A column is a task's name, or `overall`."""

    results: dict[str, Result]
    """By task."""
    system_key: str
    """Its runs' own keys differ if they read different files."""
    setting: str = ""
    """Its reasoning settings and parameters, and what tells it from another row of the same model and baseline."""
    label: str | None = None
    row_name: Name = field(default_factory=Name)
    sent_no_images: bool = False
    extent: str = ""
    """For a sample or a shard, which part it is, as in "shard 2 of 8"."""
    ranks: dict[str, int] = field(default_factory=dict)
    """By column. Rows that the paired test cannot tell apart share one."""

    @cached_property
    def manifest(self) -> Manifest:
        """Of its first run that records the options' defaults."""
        manifests = (result.manifest for result in self.results.values())
        return min(manifests, key=lambda one: (one.system.key != self.system_key, not one.defaults, one.created))

    @property
    def system(self) -> System:
        return self.manifest.system

    @property
    def was_given_cited_papers(self) -> bool:
        return any(result.summary.gold_context for result in self.results.values())

    @property
    def model(self) -> str | None:
        name: str | None = public_setting(self.system.model_name)
        return name

    @property
    def baseline(self) -> str:
        return str(public_setting(self.system.baseline))

    @property
    def name(self) -> str:
        return str(self.row_name)

    @property
    def reports_own_cost(self) -> bool:
        summaries = (result.summary for result in self.results.values())
        return any(summary.self_reported and summary.cost is not None for summary in summaries)

    def parts(self, column: str) -> list[Result]:
        """The results that the column is made of, or nothing if the row has no cell there."""
        has_cell = self.score(column) is not None if column == OVERALL else column in self.results
        return [self.results[task] for task in _parts(column)] if has_cell else []

    def overridden(self, column: str | None = None) -> int:
        return sum(result.summary.overridden for result in (self.parts(column) if column else self.results.values()))

    def score(self, column: str) -> float | None:
        if column == OVERALL:
            return overall_score(result.summary for result in self.results.values())
        return self.results[column].summary.score if column in self.results else None

    def interval(self, column: str) -> Interval | None:
        if not (parts := self.samples(column)):
            return None
        return weighted_interval(parts) if column == OVERALL else interval(parts[0][1])

    def samples(self, column: str) -> Weighted:
        """What the column's score is made of, or nothing if any of it is lacking."""
        if self.score(column) is None:
            return []
        parts = [(weight, sample) for task, weight in _parts(column).items() if (sample := self.results[task].sample)]
        return parts if len(parts) == len(_parts(column)) else []

    def rankable(self, column: str) -> bool:
        return self.score(column) is not None and all(self.results[task].rankable for task in _parts(column))

    def total(self, figure: str, column: str | None = None) -> float | None:
        """The sum of a field of the summaries, over one column's tasks or over all. None if any is unknown."""
        values = [getattr(self.results[task].summary, figure) for task in (_parts(column) if column else self.results)]
        return None if None in values else round(sum(values), 10)

    def tokens(self, column: str | None = None) -> int:
        return int(sum(self.total(figure, column) or 0 for figure in ("input_tokens", "output_tokens")))

    def spent_on_a_rollout(self, column: str) -> tuple[float | None, float]:
        """The cost and the tokens. A score is the mean of the rollouts, so that is what it takes to reach it."""
        cost, rollouts = self.total("cost", column), self.system.rollouts
        return None if cost is None else round(cost / rollouts, 10), self.tokens(column) / rollouts


@dataclass(eq=False)
class Board:
    dataset: str
    corpus: str
    judge: str | None
    coverage: Coverage | None
    """What the rows that search the corpus had of it."""
    entries: list[Entry]
    ranked_by: str | None = None
    setting: str = ""
    """The judge's reasoning settings and parameters, and what tells it from a board with the same title."""
    distinction: str = ""
    """The same, with words in the place of hashes."""
    is_only_dataset: bool = True
    """No other board is of a dataset with another name."""

    @cached_property
    def results(self) -> list[Result]:
        return [result for entry in self.entries for result in entry.results.values()]

    @cached_property
    def tasks(self) -> list[str]:
        return in_order({task for entry in self.entries for task in entry.results})

    @cached_property
    def columns(self) -> list[str]:
        has_overall = any(entry.score(OVERALL) is not None for entry in self.entries)
        return [*self.tasks, OVERALL] if has_overall else self.tasks

    def rank(self, entry: Entry) -> int | None:
        return entry.ranks.get(self.ranked_by or "")

    def position(self, entry: Entry) -> int | None:
        """Its place in the plain order of the scores. The ranked entries come first."""
        return self.entries.index(entry) + 1 if self.rank(entry) else None

    def place(self, entry: Entry) -> int | None:
        """As `position`, but equal scores share one."""
        if not (self.ranked_by and self.rank(entry)):
            return None
        return 1 + sum(self._is_above(other, entry, self.ranked_by) for other in self.entries)

    def is_best(self, entry: Entry, column: str) -> bool:
        return self.is_among_best(entry, column) and not any(self._is_above(e, entry, column) for e in self.entries)

    @staticmethod
    def _is_above(entry: Entry, other: Entry, column: str) -> bool:
        return column in entry.ranks and (entry.score(column) or 0) - (other.score(column) or 0) > 1e-9

    def is_among_best(self, entry: Entry, column: str) -> bool:
        """Whether the paired test cannot tell it from the column's best row. A row with no rival is not marked."""
        return entry.ranks.get(column) == 1 and any(column in e.ranks for e in self.entries if e is not entry)

    def example(self, task: str) -> Summary:
        """The task's fullest run."""
        summaries = [entry.results[task].summary for entry in self.entries if task in entry.results]
        return max(summaries, key=lambda summary: summary.total - summary.excluded)

    def references(self, task: str) -> list[Reference]:
        """The rows that the task's own table adds, on the questions of the run that scored the most."""
        summaries = [entry.results[task].summary for entry in self.entries if task in entry.results]
        fullest = max(summaries, key=lambda summary: summary.scored)
        return declared_tables([task])[task].references(fullest.metrics) if fullest.scored else []


def column_title(column: str) -> str:
    """The heading for a task's scores, or for `overall`."""
    task = known_task(column)
    return task.title if task and task.title else column.capitalize()


def declared_tables(tasks: Iterable[str]) -> dict[str, TaskTable]:
    return {task.name: task.table for task in map(known_task, tasks) if task and task.table}


def have_own_data(tasks: Sequence[str]) -> bool:
    """Whether they all have datasets of their own, to which the benchmark's corpus and published rows are foreign."""
    return bool(tasks) and all(task and (task.files or task.file_names) for task in map(known_task, tasks))


def in_order(tasks: Iterable[str]) -> list[str]:
    present = set(tasks)
    return [task for task in WEIGHTS if task in present] + sorted(present - WEIGHTS.keys())


def named_tasks(names: Sequence[str], tasks: Iterable[str]) -> list[str]:
    """The tasks that --task names, among those that have runs. `all` stands for the benchmark's four."""
    present = {task.casefold(): task for task in in_order(tasks)}
    for name in names:
        if present and name.casefold() not in (*present, "all"):
            raise unknown("scored run of the task", name, list(present.values()))
    wanted = {task for name in map(str.casefold, names) for task in (WEIGHTS if name == "all" else [name])}
    return [task for name, task in present.items() if name in wanted]


def overall(scores: Mapping[str, float]) -> float | None:
    """The weighted score, if all four tasks have one."""
    return sum(weight * scores[task] for task, weight in WEIGHTS.items()) if WEIGHTS.keys() <= scores.keys() else None


def overall_score(summaries: Iterable[Summary]) -> float | None:
    """Only whole, judged runs count: no sample, no failure and no stand-in."""
    counted = (s for s in summaries if is_complete(s) and s.counts_towards_overall and not s.stand_in)
    return overall({s.task: s.score for s in counted if s.score is not None})


def scored_results(runs: Iterable[Run]) -> list[Result]:
    found = []
    for run in runs:
        try:
            found += results_of(run)
        except PaperScopeError as error:
            warn(f"{error} The run is left out.")
    return found


def boards(results: Sequence[Result], labels: Labels) -> list[Board]:
    """A board for each corpus, edition of the questions, judge and coverage. Judged ones come first."""
    by_corpus = defaultdict(list)
    for result in sorted(results, key=lambda result: result.summary.finished, reverse=True):
        by_corpus[result.manifest.dataset.papers].append(result)
    groups = [edition for group in by_corpus.values() for edition in _editions(group)]
    groups = _split(groups, lambda result: result.judge if result.summary.takes_judge else None)
    groups = _split(groups, lambda result: result.coverage)
    found = [_board(group, labels) for group in groups]
    found.sort(key=lambda board: (board.judge is None, -len(board.entries)))
    for board in found:
        alike = [b for b in found if (b.dataset, b.corpus, b.judge) == (board.dataset, board.corpus, board.judge)]
        board.is_only_dataset = all(other.dataset == board.dataset for other in found)
        board.setting = shown_settings(list(map(_conditions, alike)))[alike.index(board)]
        board.distinction = distinctions([other.results for other in alike])[alike.index(board)]
    return found


def fullest_first(found: Iterable[Board]) -> list[Board]:
    """By their ranked scores. Of two that have equally many, a judged one comes first."""

    def fullness(board: Board) -> tuple[int, bool, int]:
        return sum(result.rankable for result in board.results), board.judge is not None, len(board.results)

    return sorted(found, key=fullness, reverse=True)


def _conditions(board: Board) -> dict[str, Any]:
    results = board.results
    whole = {(r.summary.task, r.summary.gold, r.summary.task_version) for r in results if not r.summary.partial}
    codes = sorted({r.summary.task_code for r in results if r.summary.task_code})
    papers = {"corpus": next((result.coverage for result in results if result.coverage), None)}
    return (
        {"judge": judge_settings(results), "edition": fingerprint(sorted(whole))[:6] if whole else None}
        | papers
        | ({"scoring": fingerprint(codes)[:6]} if codes else {})
    )


def _parts(column: str) -> Mapping[str, float]:
    return WEIGHTS if column == OVERALL else {column: 1.0}


def _split(groups: list[list[Result]], key: Callable[[Result], str | None]) -> list[list[Result]]:
    """Each group divided by the key. A result that has none does not depend on it, and joins every part."""
    parts = []
    for group in groups:
        values = dict.fromkeys(filter(None, map(key, group)))
        parts += [[result for result in group if key(result) in (None, value)] for value in values] or [group]
    return parts


def _editions(newest_first: list[Result]) -> list[list[Result]]:
    """Groups that hold one version of each task, all from one dataset: two splits may well share a corpus."""
    versions: list[list[Result]] = []
    for result in sorted(newest_first, key=lambda result: result.summary.partial):
        if same := next((version for version in versions if _same_version(result, version[0])), None):
            same.append(result)
        else:
            versions.append([result])
    editions: list[list[Result]] = []
    for version in versions:
        names = {result.manifest.dataset.name for result in version}
        for edition in editions:
            taken = any(result.summary.task == version[0].summary.task for result in edition)
            if not taken and any(result.manifest.dataset.name in names for result in edition):
                edition += version
                break
        else:
            editions.append(version)
    return editions


def _same_version(result: Result, first: Result) -> bool:
    a, b = result.summary, first.summary
    if (a.task, a.task_version) != (b.task, b.task_version) or a.has_other_task_code(b):
        return False
    if a.partial and b.partial:
        return result.manifest.dataset.name == first.manifest.dataset.name
    return result.manifest.questions.items() <= first.manifest.questions.items() if a.partial else a.gold == b.gold


def _board(results: list[Result], labels: Labels) -> Board:
    entries = _entries(results)
    name_entries(entries, labels)
    runs = [[result.run for result in entry.results.values()] for entry in entries]
    for entry, extent in zip(entries, extents(runs), strict=True):
        entry.extent = extent
    origin = results[0].manifest.dataset
    judge = next((result.summary.judge for result in results if result.summary.judge), None)
    coverage = next((result.manifest.coverage for result in results if result.coverage), None)
    board = Board(origin.name, origin.corpus, public_setting(judge), coverage, entries)
    for column in board.columns:
        ranked = sorted((e for e in entries if e.rankable(column)), key=lambda e: (-(e.score(column) or 0), e.name))
        for entry, rank in zip(ranked, ranks([entry.samples(column) for entry in ranked]), strict=True):
            entry.ranks[column] = rank

    counts = {column: sum(column in entry.ranks for entry in entries) for column in board.columns}
    tasks = [task for task in board.tasks if counts[task]]
    best_task = max(tasks, key=lambda task: (not board.example(task).stand_in, counts[task]), default=None)
    board.ranked_by = OVERALL if counts.get(OVERALL) else best_task
    entries.sort(key=lambda entry: (_standing(entry, board.ranked_by) if board.ranked_by else (), entry.name))
    return board


def _standing(entry: Entry, column: str) -> tuple[bool, bool, float]:
    score = entry.score(column)
    return column not in entry.ranks, score is None, -(score or 0)


def _entries(results: list[Result]) -> list[Entry]:
    entries, results_of_run = [], defaultdict(list)
    for place, result in enumerate(results):
        results_of_run[result.run].append((place, result))
    for runs in systems_of(list(results_of_run)):
        newest_first = [result for _, result in sorted(pair for run in runs for pair in results_of_run[run])]
        entries += _rows_of_a_system(newest_first, runs[0].manifest.system.key)
    return entries


def _rows_of_a_system(newest_first: list[Result], key: str) -> list[Entry]:
    """Its whole runs make one row, where the latest complete one counts. Its samples get further rows."""
    whole, samples = list[Entry](), list[Entry]()
    for result in sorted(newest_first, key=lambda result: (not is_complete(result.summary), not result.summary.scored)):
        rows, task = samples if result.summary.partial else whole, result.summary.task
        if free := next((entry for entry in rows if task not in entry.results), None):
            free.results[task] = result
        elif result.summary.partial or not rows:
            rows.append(Entry({task: result}, key))
    return whole + samples


def name_entries(entries: Sequence[Entry], labels: Labels) -> None:
    settings = settings_of([entry.manifest for entry in entries])
    own_labels = [labels.get(entry.system.key) for entry in entries]
    for entry, system, label, setting, name in zip(
        entries, settings, own_labels, row_settings(settings), row_names(settings, own_labels), strict=True
    ):
        entry.label, entry.setting, entry.row_name = label, setting, name
        entry.sent_no_images = was_sent_no_images(system)

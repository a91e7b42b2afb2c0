"""Running the scorers of `--scorer`, which add metrics to those of a run's task."""

import inspect
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from hashlib import sha256
from numbers import Real
from pathlib import Path

from paperscope import plugins
from paperscope.data.dataset import Dataset
from paperscope.data.items import Item
from paperscope.errors import FatalServiceError, PaperScopeError
from paperscope.fetch.supply import open_library
from paperscope.models.client import Client
from paperscope.models.transcript import Transcript
from paperscope.plugins import Plugin, called
from paperscope.plugins.inputs import Input
from paperscope.plugins.watching import Activity, recording
from paperscope.runs.answers.answerer import described
from paperscope.runs.reuse.dependencies import plugin_files, source_files
from paperscope.runs.scores.scorer_grader import ScorerGrader
from paperscope.runs.store.records import Dependency
from paperscope.runs.store.run import Run
from paperscope.runs.store.scored import SOURCE, Added, Scored, ScorerSummary
from paperscope.runs.store.scorer_files import edited_file
from paperscope.storage import fingerprint
from paperscope.text import tidy

_LONGEST_CATEGORY = 80


def load_scorers(specs: Iterable[str]) -> list[Plugin]:
    """Call it early, so that a mistake in one is found before anything is paid for."""
    loaded = [plugins.load("scorer", spec) for spec in dict.fromkeys(specs)]
    for plugin in loaded:
        try:
            inspect.signature(plugin.code).bind("question", "answer", "gold", "grader")
        except (TypeError, ValueError):
            raise PaperScopeError(
                f"The scorer {plugin.name} must be a function of (question, answer, gold, grader)."
            ) from None
        if any(other.name == plugin.name and other.code is not plugin.code for other in loaded):
            raise PaperScopeError(f"Two scorers are called {plugin.name}. Rename one.")
    return loaded


class AddedScorers:
    """The scorers that one command names, for one run."""

    def __init__(self, scorers: Sequence[Plugin], run: Run, dataset: Dataset, judge: Client | None) -> None:
        self.plugins, self._run, self._catalog, self._judge = scorers, run, dataset.catalog, judge
        self._library = cache(lambda: open_library(dataset, needed=[]))

    def identities(self) -> dict[str, ScorerSummary]:
        """Of each, its version and its source files."""
        return {
            plugin.name: ScorerSummary(
                version=self._version(plugin),
                judge=self._judge.settings.name if self._judge else None,
                files=tuple(
                    self._dependency(Input(path), sha256(source).hexdigest(), SOURCE)
                    for path, source in plugin.sources.items()
                ),
            )
            for plugin in self.plugins
        }

    def keep_copies(self) -> None:
        """Of the user's scorers and the files that they have read, so that a bundle has them."""
        for plugin in (plugin for plugin in self.plugins if not plugin.is_built_in):
            files = [*source_files(plugin), *plugin_files(plugin, plugin.watcher.digests)]
            self._run.copies.keep(files, plugin.folder, "task")

    async def results_for(self, item: Item, scored: Scored, score: float | None) -> dict[str, Added]:
        """`scored.added`, brought up to date. `score` is the task's own."""
        found: dict[str, Added] = {}
        for plugin in self.plugins:
            stored = scored.added.get(plugin.name)
            added = stored if stored and self._stands(stored, plugin, score) else None
            added = added or await self._run_scorer(plugin, item, scored, score)
            taken = {*(scored.metrics or ()), *(name for other in found.values() for name in other.values)}
            if twice := sorted(taken & added.values.keys()):
                error = f"The task or another scorer gives {twice[0]!r} too. Rename it."
                added = added.model_copy(update={"values": {}, "error": error})
            found[plugin.name] = added
        return scored.added | found

    def _stands(self, stored: Added, plugin: Plugin, score: float | None) -> bool:
        """A scorer is simply run again, unless that might cost money: its own service's, or a verdict of a built-in."""
        is_paid = stored.used_other_service or (plugin.is_built_in and stored.usage.calls > 0)
        is_current = stored.holds_for(self._version(plugin), score) and not edited_file(stored.files, self._run.folder)
        return is_paid and is_current

    async def _run_scorer(self, plugin: Plugin, item: Item, scored: Scored, score: float | None) -> Added:
        answered = self._run.answers()[scored.key]
        assert answered.answer and item.gold
        answer = answered.answer.model_copy(update={"text": scored.extracted or ""})
        judge = Transcript(self._judge, self._run.ledger) if self._judge else None
        grader = ScorerGrader(
            self._catalog, judge, library=self._library, run=self._run, item=item, answered=answered, score=score
        )
        activity, values, error = Activity(), {}, None
        try:
            with recording(activity), plugin.running():
                values = _checked(await called(plugin.code, item.question, answer, item.gold, grader))
            if judge:
                judge.raise_fault()
        except FatalServiceError:
            raise
        except Exception as failure:
            values, error = {}, described(failure)
        if activity.edit:
            raise activity.edit
        watcher = plugin.watcher
        reads = (read for read in activity.reads_of(watcher) | watcher.read_once() if not watcher.is_output(read))
        return Added(
            version=self._version(plugin),
            values=values,
            error=error,
            notes=grader.notes,
            task_score=score if grader.score_was_read else None,
            files=tuple(self._dependency(read, watcher.digests[read]) for read in sorted(reads)),
            used_other_service=watcher.connected,
            **({"usage": judge.usage} if judge else {}),
        )

    def _version(self, plugin: Plugin) -> str:
        return fingerprint(plugin.version, self._judge.backend.identity if self._judge else None)

    def _dependency(self, read: Input, digest: str, part: str = "scorer") -> Dependency:
        file = Path(os.path.relpath(read.path.resolve(), self._run.folder.resolve())).as_posix()
        return Dependency(part=part, file=file, listing=read.pattern, sha256=digest)


def _checked(result: object) -> dict[str, float | str]:
    """A value of None is left out, since the metric does not apply to this answer."""
    if not isinstance(result, Mapping):
        raise PaperScopeError(f"It must return a dict of metrics, not {str(result)[:100]}.")
    values: dict[str, float | str] = {}
    for name, value in result.items():
        if isinstance(value, str) and 0 < len(tidy(value)) <= _LONGEST_CATEGORY:
            values[str(name)] = tidy(value)
        elif isinstance(value, Real) and math.isfinite(value):
            values[str(name)] = float(value)
        elif value is not None:
            raise PaperScopeError(f"Its {name!r} is {str(value)[:40]!r}. Give a finite number, or a category's name.")
    return values

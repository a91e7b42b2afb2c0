"""Choosing the stored run that each plan continues, or naming a new one. Nothing is paid for or written here.

A run of built-in parts is found by its identity. A run of the user's code must also have read no file that has since
changed, and must pass a replay. `docs/internals/reuse.md` gives the reasons.
"""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path

from paperscope.errors import PaperScopeError
from paperscope.plugins import LoadedPlugin, Plugin
from paperscope.plugins.inputs import Input
from paperscope.plugins.variables import digests_of, first_differing, settings_among
from paperscope.plugins.watching import Activity
from paperscope.runs.config.experiment import run_title
from paperscope.runs.manifest import manifest_of
from paperscope.runs.prepare import PreparedRun
from paperscope.runs.reuse.dependencies import first_changed, is_as_recorded, record_of
from paperscope.runs.reuse.replay import Replay, replay
from paperscope.runs.store.lock import require_free
from paperscope.runs.store.manifest import Manifest, System
from paperscope.runs.store.results import run_folder, run_for, run_name
from paperscope.runs.store.run import Run
from paperscope.runs.store.systems import fingerprint_of_inputs
from paperscope.storage import fingerprint
from paperscope.terminal import say, warn

_SECONDS_FOR_REPLAYS = 2
"""For a whole command, besides the few answers of each run that are always replayed."""
_UNCHECKED = {
    "random": "your code differs from one try to the next",
    "may cost money": "your code may pay for calls of its own",
    "cannot be replayed": "each of them had a call that the model rejected",
}


@dataclass(eq=False)
class Choice:
    """A prepared run, and the folder that it gets."""

    prepared: PreparedRun
    manifest: Manifest
    known: dict[Plugin, set[Input]]
    """What each of the user's plug-ins is known to read for it."""
    run: Run = field(init=False)
    replayed: Activity = field(default_factory=Activity)
    """What they did while the run's answers were replayed."""

    @property
    def title(self) -> str:
        plan, system = self.prepared.plan, self.manifest.system
        parts = (system.baseline, system.retriever_name, system.model_name)
        return run_title(self.manifest.task, plan.settings.label, parts, plan.sweep_values)

    def may_continue(self, run: Run) -> bool:
        """As far as the files can tell."""
        recorded = run.dependencies()
        if run.manifest.code_is_unverified or run.status is None:  # its record may be incomplete
            return not any(first_changed(recorded, plugin) for plugin in self.known)
        return all(is_as_recorded(recorded, plugin, reads) for plugin, reads in self.known.items())

    def update_system(self, **fields: object) -> None:
        self.manifest = self.manifest.model_copy(update={"system": self.manifest.system.model_copy(update=fields)})


async def choose_runs(prepared_runs: Sequence[PreparedRun], results: Path, stored: Sequence[Run]) -> list[Choice]:
    """In the order of the plans. Two that turn out to be the same run become one."""
    choices = _without_repeats(list(map(_choice_for, prepared_runs)))
    chooser, systems = _Chooser(results, stored), defaultdict(list)
    for choice in choices:
        if choice.known:
            systems[_system_key(choice.manifest.system), *choice.known].append(choice)
        else:
            choice.run = run_for(results, choice.manifest, chooser.asking_the_same(choice.manifest))
    for runs_of_a_system in systems.values():
        await chooser.choose(runs_of_a_system)
    return list({choice.run.folder: choice for choice in choices}.values())


def _choice_for(prepared: PreparedRun) -> Choice:
    plan, search = prepared.plan, prepared.answerer.search
    known = {plugin: plugin.watcher.read_once() for plugin in plan.watched_plugins}
    if search and plan.retriever and plan.retriever.plugin in known:
        known[plan.retriever.plugin] |= search.retriever_inputs
    for read in plan.program.inputs() if plan.program else ():
        plan.baseline.plugin.watcher.attribute(read, read.digest())
        known[plan.baseline.plugin].add(read)
    variables = {name: digest for plugin in known for name, digest in digests_of(plugin.variables).items()}
    variables |= digests_of(settings_among(plan.settings.env if plan.program else ()))
    choice = Choice(prepared, manifest_of(prepared).model_copy(update={"variables": variables}), known)
    lines = (line for plugin, reads in known.items() for line in record_of(plugin, reads))
    choice.update_system(files_read=fingerprint_of_inputs(lines))
    return choice


def _without_repeats(choices: list[Choice]) -> list[Choice]:
    """Two variants are one run if they differ only in what that run does not use."""
    kept: dict[object, Choice] = {}
    for choice in choices:
        first = kept.setdefault((choice.manifest.identity, *(id(plugin.code) for plugin in choice.known)), choice)
        if first.title != choice.title:
            warn(f"{choice.title} would send the same requests as {first.title}, so they are one run.")
    return list(kept.values())


class _Chooser:
    def __init__(self, results: Path, stored: Sequence[Run]) -> None:
        self._results = results
        self._stored = sorted(stored, key=_last_used, reverse=True)
        self._by_questions, self._by_system = defaultdict(list), defaultdict(list)
        for run in self._stored:
            self._by_questions[_questions_key(run.manifest)].append(run)
            self._by_system[_system_key(run.manifest.system)].append(run)
        self._names = {run.name for run in stored}
        self._deadline = time.monotonic() + _SECONDS_FOR_REPLAYS

    def asking_the_same(self, manifest: Manifest) -> list[Run]:
        return self._by_questions[_questions_key(manifest)]

    async def choose(self, choices: list[Choice]) -> None:
        """For the runs of one system, which are continued or restarted together, so that they keep one row."""
        siblings = self._by_system[_system_key(choices[0].manifest.system)]
        candidates = {choice: await self._candidates(choice, siblings) for choice in choices}
        newest_first = sorted((run for runs in candidates.values() for run in runs), key=_last_used, reverse=True)
        generations = list(dict.fromkeys(run.manifest.system.restarts for run in newest_first))
        if not generations:
            self._start(choices, _generation_to_join(choices[0], siblings), {})
            return
        failures = []
        for restarts in generations:
            found = {choice: await self._best(choice, runs, restarts) for choice, runs in candidates.items()}
            replays = {choice: best for choice, best in found.items() if best}
            if all(result.verdict != "differs" for _, result in replays.values()):
                self._start(choices, restarts, replays)
                return
            failures.append(replays)
        self._settle(choices, generations, failures[0])

    def _settle(self, choices: list[Choice], generations: list[int], replays: dict[Choice, tuple[Run, Replay]]) -> None:
        """No stored run fits, though no edit was seen."""
        decision = choices[0].prepared.plan.settings.if_changed
        if decision == "continue":
            self._start(choices, generations[0], replays)
            return
        run, result = next(pair for pair in replays.values() if pair[1].verdict == "differs")
        if decision != "restart":
            raise PaperScopeError(
                f"Your code may no longer give the answers that {run.name} holds, though no edit was seen. "
                f"{result.difference}\nNo answer was paid for. Add --if-changed restart for a new run, or "
                "--if-changed continue to keep these answers."
            )
        say(f"This starts a new run in place of {run.name}, which is kept. {result.difference}")
        self._start(choices, max(generations) + 1, {})

    async def _candidates(self, choice: Choice, siblings: list[Run]) -> list[Run]:
        """Those from format 1 come into question only if no later run does."""
        alike = [run for run in siblings if _questions_key(run.manifest) == _questions_key(choice.manifest)]
        if current := list(filter(choice.may_continue, alike)):
            return current
        settings = _without_versions(choice.manifest.system)
        return [
            run
            for run in self.asking_the_same(choice.manifest)
            if run.manifest.code_is_unverified and _without_versions(run.manifest.system) == settings
            if choice.may_continue(run) and _has_same_sources(run, choice) is not False
        ]

    async def _best(self, choice: Choice, runs: list[Run], restarts: int) -> tuple[Run, Replay] | None:
        """The first of this generation that passes its replay, or else the first that fails it."""
        failed: tuple[Run, Replay] | None = None
        for run in (run for run in runs if run.manifest.system.restarts == restarts):
            require_free(run.folder)
            result = await self._replay(choice, run)
            run.forget_answers()
            if result and result.verdict != "differs":
                return run, result
            if result and not failed:
                failed = run, result
        return failed

    async def _replay(self, choice: Choice, run: Run) -> Replay | None:
        """None for a run from format 1 that other code has made."""
        if run.manifest.skips_replay and choice.prepared.plan.settings.if_changed != "restart":
            return Replay("same")
        if not run.manifest.code_is_unverified or _has_same_sources(run, choice):
            result = await replay(choice.prepared, run, self._deadline)
            sign = _sign_of_change(choice, run, result) if result.verdict in _UNCHECKED else None
            return Replay("differs", sign, result.activity) if sign else result
        result = await replay(choice.prepared, run, math.inf)  # nothing else can show that it is the same code
        if result.verdict in _UNCHECKED:
            cause = f"An earlier release made them, and they cannot be checked, since {_UNCHECKED[result.verdict]}."
            return Replay("differs", cause)
        return result if result.verdict == "same" else None

    def _start(self, choices: list[Choice], restarts: int, replays: dict[Choice, tuple[Run, Replay]]) -> None:
        for choice in choices:
            choice.update_system(restarts=restarts)
            if choice in replays:
                _continue(choice, *replays[choice])
            else:
                choice.manifest = choice.manifest.model_copy(update={"name_is_provisional": True})
                choice.run = Run(run_folder(self._results, self._free_name(choice.manifest)), choice.manifest)

    def _free_name(self, manifest: Manifest) -> str:
        """Its own may be held by a run that has not ended, and that read other files."""
        names = (run_name(manifest, fingerprint(manifest.identity, n) if n else None) for n in count())
        name = next(name for name in names if name not in self._names)
        self._names.add(name)
        return name


def _generation_to_join(choice: Choice, siblings: list[Run]) -> int:
    """For a system's first run on these questions. `siblings` are its runs on others, the latest first."""
    manifest = choice.manifest
    unedited = [run for run in siblings if not any(first_changed(run.dependencies(), part) for part in choice.known)]
    variables = [first_differing(manifest.variables, run.manifest.variables) for run in unedited]
    for run, variable in zip(unedited, variables, strict=True):
        is_fellow_shard = (run.manifest.task, run.manifest.inputs) == (manifest.task, manifest.inputs)
        if not variable or is_fellow_shard or choice.prepared.plan.settings.if_changed == "continue":
            return run.manifest.system.restarts  # `merge` compares the variables of shards
    if not unedited:
        return 0
    say(f"This gets a row apart from {unedited[0].name}, which had another value of the variable {variables[0]}.")
    return max(run.manifest.system.restarts for run in siblings) + 1


def _sign_of_change(choice: Choice, run: Run, result: Replay) -> str | None:
    """For code that a replay cannot check."""
    if variable := first_differing(choice.manifest.variables, run.manifest.variables):
        return f"The variable {variable} has changed."
    ended, recorded = datetime.fromisoformat(_last_used(run)).timestamp(), run.dependencies()
    for plugin in choice.known:
        for read in sorted(result.activity.reads_of(plugin.watcher)):
            if read.modified() / 1e9 > ended and not is_as_recorded(recorded, plugin, [read]):
                return f"It now reads {read}."
    return None


def _continue(choice: Choice, run: Run, result: Replay) -> None:
    is_settled = result.verdict == "differs" and not run.manifest.code_is_unverified
    skips_replay = is_settled or (run.manifest.skips_replay and choice.prepared.plan.settings.if_changed != "restart")
    variables = choice.manifest.variables
    if not run.manifest.code_is_unverified:  # one that has changed has just turned out not to matter
        variables = dict(variables.items() & run.manifest.variables.items())
    choice.manifest = choice.manifest.model_copy(update={"skips_replay": skips_replay, "variables": variables})
    choice.run, choice.replayed = run, result.activity
    if cause := "you chose --if-changed continue" if skips_replay else _UNCHECKED.get(result.verdict):
        say(
            f"{run.name}: the answers are not replayed, since {cause}. An edit to your code or to a file that it only "
            "reads is still noticed. Mark any other change with an --option."
        )


def _has_same_sources(run: Run, choice: Choice) -> bool | None:
    """By the copies in a run from format 1. None where they cannot tell."""
    program = choice.prepared.plan.program
    sources = (
        {read.path: read.path.read_bytes() for read, is_certain in program.inputs().items() if is_certain}
        if program
        else {}
    )
    for plugin in choice.known:
        if not plugin.is_built_in and not isinstance(plugin, LoadedPlugin):
            return None
        sources |= plugin.sources
    copied = {Path(name).name for name in run.copies.listed if run.copies.file(name)}
    if any(path.name in copied and not run.copies.holds(path, content) for path, content in sources.items()):
        return False
    return all(path.name in copied for path in sources) or None


def _last_used(run: Run) -> str:
    status = run.status
    return status.changed if status else run.manifest.created


def _questions_key(manifest: Manifest) -> tuple[object, ...]:
    return manifest.task, manifest.inputs, manifest.shard


def _system_key(system: System) -> str:
    """Of its settings and its code."""
    return system.model_copy(update={"files_read": None, "restarts": 0}).key


def _without_versions(system: System) -> str:
    settings = system.model_dump(exclude={"baseline_source", "files_read", "restarts"})
    parts = [part | {"source": None} for part in (settings.pop("retriever"), *settings.pop("tools")) if part]
    built_in = system.baseline_source if (system.baseline_source or "").startswith("v") else None
    return fingerprint(settings, parts, built_in)

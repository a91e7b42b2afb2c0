"""Joining the shards of a run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path

from paperscope.data.dataset import Dataset
from paperscope.data.task import plugin_of
from paperscope.errors import PaperScopeError
from paperscope.plugins.variables import first_differing
from paperscope.runs.config.options import RunnerSettings
from paperscope.runs.scores.datasets import items_of, task_of
from paperscope.runs.scores.rescore import rescore
from paperscope.runs.scores.scorer import ScoringMethod
from paperscope.runs.scores.scoresheet import still_valid
from paperscope.runs.scores.summary import Tally, summarise
from paperscope.runs.store.manifest import Manifest
from paperscope.runs.store.merging import add_scores, add_shards
from paperscope.runs.store.results import started
from paperscope.runs.store.run import Run
from paperscope.runs.store.summary import BLIND, Summary
from paperscope.runs.store.systems import differing_input, fingerprint_of_inputs, systems_of
from paperscope.terminal import warn


def whole_runs(shards: Sequence[Run]) -> list[list[Run]]:
    """The shards sorted into runs, each complete."""
    asking_the_same = defaultdict(list)
    for shard in shards:
        asking_the_same[shard.manifest.task, shard.manifest.inputs, _part_of(shard)[1]].append(shard)
    _align_restarts(shards)
    groups = [group for alike in asking_the_same.values() for group in systems_of(alike)]
    for group in groups:
        _require_each_shard_once(group, shards)
        _require_same_variables(group)
    return groups


def _align_restarts(shards: Sequence[Run]) -> None:
    """A count of restarts tells systems apart only within one results folder."""
    systems = defaultdict(list)
    for shard in shards:
        systems[shard.manifest.system.model_copy(update={"restarts": 0, "files_read": None}).key].append(shard)
    for alike in systems.values():
        counts = {(shard.folder.parent, shard.manifest.system.restarts) for shard in alike}
        if len(counts) == len(dict(counts)):
            for shard in alike:
                system = shard.manifest.system.model_copy(update={"restarts": max(dict(counts).values())})
                shard.manifest = shard.manifest.model_copy(update={"system": system})


def _require_same_variables(group: list[Run]) -> None:
    for a, b in combinations(group, 2):
        if variable := first_differing(a.manifest.variables, b.manifest.variables):
            raise PaperScopeError(
                f"{a.name} and {b.name} ran with different values of the variable {variable}. Repeat the shards' "
                "commands with one value. That costs nothing if the variable changes no answer."
            )


def _part_of(shard: Run) -> tuple[int, int]:
    if not shard.manifest.shard:
        raise PaperScopeError(f"{shard.name} is not a shard. Name only runs that were made with --shard.")
    return shard.manifest.shard


def _require_each_shard_once(group: list[Run], everything: Sequence[Run]) -> None:
    first, count = group[0], _part_of(group[0])[1]
    numbers = Counter(_part_of(shard)[0] for shard in group)
    if twice := [number for number, times in numbers.items() if times > 1]:
        raise PaperScopeError(f"The parts overlap: shard {twice[0]}/{count} of {first.name} is given twice.")
    if gaps := [number for number in range(1, count + 1) if number not in numbers]:
        problem = f"{first.name} is missing {len(gaps)} of its {count} shards (first: {gaps[0]}/{count})."
        strangers = [run for run in everything if run not in group and run.manifest.task == first.manifest.task]
        if strangers:
            problem += f" {_difference(first, strangers[0])}"
        raise PaperScopeError(f"{problem} Run every shard with the same flags and files, and name them all.")


def _difference(run: Run, stranger: Run) -> str:
    def settings(manifest: Manifest) -> dict[str, object]:
        asked = {"questions": manifest.inputs, "the number of shards": manifest.shard and manifest.shard[1]}
        return manifest.system.before_reading().model_dump(exclude={"model"}) | (manifest.system.model or {}) | asked

    ours, theirs = settings(run.manifest), settings(stranger.manifest)
    names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    if not names and (read := differing_input(run, stranger)):
        return f"It and {stranger.name} read different versions of {Path(read.file).name}."
    return f"{stranger.name} has other settings: {', '.join(names) or 'the files that it read'}."


async def update_scores(shards: Sequence[Run], dataset: Dataset) -> None:
    """If any shard has only the scores of an earlier version of its task, score them all again, without a judge."""
    if any(shard.summaries() and not _current_summaries(shard) for shard in shards):
        async for _ in rescore(dict.fromkeys(shards, dataset), None, RunnerSettings()):
            pass


def merge_shards(shards: list[Run], dataset: Dataset, results: Path) -> list[Summary]:
    """The run that one machine would have made, with a summary for each method by which every shard was scored."""
    with ExitStack() as locks:
        for shard in shards:
            locks.enter_context(shard.locked())
            _require_finished(shard, dataset)
        run = locks.enter_context(started(results, _whole_manifest(shards)))
        with run.working():
            add_shards(run, shards)
            task, items, summaries = task_of(run), items_of(run, dataset), []
            for summary in _methods_in_common(shards, run):
                add_scores(run, shards, summary.scorer)
                method = ScoringMethod(summary.scorer, summary.metric, summary.judge_settings)
                scores = still_valid(run.scores(summary.scorer), items, run.answers())
                summaries.append(summarise(Tally(run, task, items, method, scores, summary.scorers), {}))
        return summaries


def _whole_manifest(shards: list[Run]) -> Manifest:
    first = shards[0].manifest
    questions = dict(sorted(pair for shard in shards for pair in shard.manifest.questions.items()))
    fields: dict[str, object] = {"shard": None, "questions": questions, "name_is_provisional": False}
    if not first.code_is_unverified:
        files_read = fingerprint_of_inputs(line for shard in shards for line in shard.dependencies())
        fields["system"] = first.system.model_copy(update={"files_read": files_read})
    if first.coverage:
        coverages = filter(None, (shard.manifest.coverage for shard in shards))
        missing = {paper: cause for coverage in coverages for paper, cause in coverage.missing.items()}
        fields["coverage"] = first.coverage.model_copy(update={"missing": missing})
    return first.model_copy(update=fields)


def _current_summaries(shard: Run) -> dict[str, Summary]:
    """By scorer: those that today's version of the task has made."""
    task = task_of(shard)
    code = None if plugin_of(task).is_built_in else plugin_of(task).version
    return {
        summary.scorer: summary
        for summary in shard.summaries()
        if summary.task_version == task.version
        if all(scored.task_code == code for scored in shard.scores(summary.scorer).values() if scored.metrics)
    }


def _methods_in_common(shards: list[Run], whole: Run) -> list[Summary]:
    """A summary for each. A shard whose rows are all broken or blind has no scores to agree with."""
    stored = [_current_summaries(shard) for shard in shards if shard.manifest.questions]
    with_gold = [summaries for summaries in stored if set(summaries) != {BLIND}] or stored
    common = [summary for name, summary in with_gold[0].items() if all(name in others for others in with_gold)]
    judges = {summary.judge for shard in shards for summary in shard.summaries()}
    if not common or judges - {summary.judge for summary in common} - {None}:
        warn(f"The parts were not scored alike, or not lately. Score the whole with `paperscope score {whole.name}`.")
    return common


def _require_finished(shard: Run, dataset: Dataset) -> None:
    done = {key for key, answered in shard.answers().items() if answered.answer}
    rollouts = range(shard.manifest.system.rollouts)
    wanted = {(item.question.id, n) for item in items_of(shard, dataset) if not item.problem for n in rollouts}
    if gaps := wanted - done:
        raise PaperScopeError(f"{shard.name} is missing {len(gaps)} answers. Run its command again to finish it.")

"""The organisers' end: a package becomes runs in their results, ready to be scored."""

from pathlib import Path

from paperscope.data.dataset import Dataset
from paperscope.data.task import load_task
from paperscope.errors import PaperScopeError
from paperscope.models.reply import Usage
from paperscope.records import Answer
from paperscope.runs.manifest import describe
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.manifest import SUBMISSION
from paperscope.runs.store.results import started
from paperscope.runs.store.run import Run
from paperscope.runs.store.traces import Trace
from paperscope.storage import fingerprint
from paperscope.submit.archive import Package
from paperscope.submit.check import check
from paperscope.submit.package import predictions_file
from paperscope.terminal import warn


def receive(package: Package, dataset: Dataset, results: Path) -> list[Run]:
    submission = package.manifest
    for findings in check(package, dataset):
        if findings.faults:
            raise PaperScopeError(
                f"The package's {findings.task} predictions have {findings.faults[0]}. Check --data, or send it back."
            )
        if any(not item.gold and not item.problem for item in dataset.items(load_task(findings.task))):
            raise PaperScopeError(
                f"{dataset.task_file(findings.task)} has rows without gold. Name the private dataset with --data."
            )
        if findings.missing:
            warn(f"{len(findings.missing)} {findings.task} questions have no prediction. They are scored as wrong.")
    # The digest keeps a package from taking the row of another, or of a run made here, whatever it calls itself.
    digest = fingerprint(submission.model_dump(exclude_unset=True))  # so that a field added later changes nothing
    system = submission.system
    renamed = {
        "model": (system.model or {}) | {"name": submission.name},
        "options": system.options | {SUBMISSION: digest[:12]},
    }
    system = system.model_copy(update=renamed)
    runs = []
    for name, record in submission.tasks.items():
        task = load_task(name)
        items = dataset.items(task)
        manifest = describe(dataset, task, items, system, digest, record.coverage)
        if manifest.dataset.papers != submission.papers:
            warn(f"The {name} answers were made with another list of papers than the {dataset.corpus} here.")
        # A package states only its totals, so the first answer carries them.
        usage = Usage(input_tokens=record.input_tokens, output_tokens=record.output_tokens, cost=record.cost)
        with started(results, manifest) as run:
            stored = set(run.answers())
            for rollout in range(system.rollouts):
                rows = {row.id: row for row in package.predictions[predictions_file(name, rollout)]}
                for item in sorted(items, key=lambda item: bool(item.problem)):
                    question, row = item.question, rows.get(item.question.id)
                    answer = Answer(text=row.prediction, papers=row.papers) if row else Answer()
                    if (question.id, rollout) not in stored:
                        answered = Answered(
                            id=question.id,
                            rollout=rollout,
                            question=question.text,
                            subtask=question.subtask,
                            answer=answer,
                            usage=usage,
                        )
                        run.add_answer(answered, Trace())
                    usage = Usage()
        runs.append(run)
    return runs

from typing import Annotated

from typer import Option

from paperscope.cli import options
from paperscope.cli.output import print_json
from paperscope.data.dataset import DataSettings
from paperscope.errors import PaperScopeError
from paperscope.terminal import printable


@options.with_flags()
def audit(
    data_flags: DataSettings,
    task: Annotated[list[str] | None, Option(help="A task. May repeat. Every task with a file by default.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the faults of each task file by line, and what its questions rest on. Needs no paper or model."""
    dataset = data_flags.open(task or ())
    tasks = dataset.chosen_tasks(task) if task else dataset.tasks()
    if not tasks:
        raise PaperScopeError(f"{dataset.folder} has no task file, such as reasoning_corpus_1.jsonl. Check --data.")
    audits = {dataset.task_file(chosen.name): dataset.audit(chosen) for chosen in tasks}
    for path, found in audits.items():
        if as_json:
            print_json(found.model_dump() | {"file": str(path)})
        elif found.problems:
            lines = "".join(f"  line {problem.line}: {problem.reason}\n" for problem in found.problems)
            print(printable(f"{path}\n{lines}"))
    if not as_json:
        print(printable("\n".join(found.summary for found in audits.values())))


@options.with_flags()
def questions(
    data_flags: DataSettings,
    task: Annotated[list[str], Option(help="A task, or all. May repeat.")],
    as_json: options.Json = False,
) -> None:
    """List the questions with their ids, and nothing of the gold."""
    dataset = data_flags.open(task or ())
    for chosen in dataset.chosen_tasks(task):
        dataset.report_exclusions(chosen)
        for question in (item.question for item in dataset.items(chosen) if not item.problem):
            if as_json:
                row = {"id": question.id, "task": question.task, "question": question.text}
                print_json(row | {"subtask": question.subtask, "instructions": question.instructions})
            else:
                print(printable(f"{question.id}\n{question.text}\n"))

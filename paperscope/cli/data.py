from typing import Annotated

from typer import Option, Typer

from paperscope.cli import options
from paperscope.cli.output import print_json
from paperscope.terminal import printable


def register(app: Typer) -> None:
    app.command()(questions)


def questions(
    task: Annotated[list[str], Option(help="A task, or all. May repeat.")],
    data: options.Data = None,
    corpus: options.CorpusName = "corpus_1",
    revision: options.Revision = None,
    as_json: options.Json = False,
) -> None:
    """List the questions with their ids, and nothing of the gold."""
    from paperscope.data.dataset import open_dataset

    dataset = open_dataset(data, corpus, revision)
    for chosen in dataset.chosen_tasks(task):
        dataset.report_exclusions(chosen)
        for question in (item.question for item in dataset.items(chosen) if not item.problem):
            if as_json:
                row = {"id": question.id, "task": question.task, "question": question.text}
                print_json(row | {"subtask": question.subtask, "instructions": question.instructions})
            else:
                print(printable(f"{question.id}\n{question.text}\n"))

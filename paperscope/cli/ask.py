from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from paperscope.cli.options import Json, with_flags
from paperscope.cli.output import cost_lines, run_to_end
from paperscope.errors import PaperScopeError
from paperscope.models.reply import Message
from paperscope.models.settings import JudgeFlags
from paperscope.report.answers.trace import steps_of
from paperscope.report.tables.table import line
from paperscope.runs.answers.evidence import Evidence
from paperscope.runs.ask import Asked, PaperPages
from paperscope.runs.ask import ask as ask_baseline
from paperscope.runs.config.experiment import experiment_of
from paperscope.runs.config.options import Options
from paperscope.terminal import print_json, printable, say
from paperscope.text import applicable, counted, shortened

_OF_RUNS = (
    "task",
    "questions",
    "sweep",
    "label",
    "rollouts",
    "results",
    "subtask",
    "id",
    "limit",
    "seed",
    "shard",
    "if_changed",
)
_LONGEST_STEP = 200
_PAPERS_IN_A_STEP = 4


@with_flags(without=[*_OF_RUNS, *JudgeFlags.model_fields])
def ask(
    settings: Options,
    question: Annotated[str, Argument(metavar="QUESTION", help="Your question, in quotes.")],
    paper: Annotated[list[str] | None, Option(metavar="ID", help="A paper for --baseline direct. May repeat.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A run, whose system then answers.")] = None,
    as_json: Json = False,
) -> None:
    if not question.strip():
        raise PaperScopeError("The question is empty.")
    work = ask_baseline(question.strip(), experiment_of(settings, config), paper or [], _say_hits, _say_message)
    asked = run_to_end(work)
    if as_json:
        print_json(asked.model_dump())
    else:
        _print(asked)


def _say_hits(evidence: Evidence) -> None:
    pages: dict[str, list[int]] = {}
    for hit in evidence:
        pages.setdefault(hit["paper"], []).extend(filter(None, [hit.get("page")]))
    places = [paper + _pages(sorted(set(found))) for paper, found in pages.items()]
    more = f"; and {counted(len(places) - _PAPERS_IN_A_STEP, 'more paper')}" if places[_PAPERS_IN_A_STEP:] else ""
    say(line(f"Found: {'; '.join(places[:_PAPERS_IN_A_STEP])}{more}"))


def _say_message(message: Message) -> None:
    for step in steps_of(message):
        images = f" and {counted(len(step.images), 'image')}" if step.images else ""
        if step.kind in ("Prompt", "System prompt"):
            say(f"{step.kind}: {len(step.text):,} characters{images}")
        else:
            say(f"{step.kind}: {shortened(line(step.text), _LONGEST_STEP)}{images}")


def _print(asked: Asked) -> None:
    say("")
    print(printable(asked.answer or asked.refusal or "(The answer is empty.)"), end="\n\n")
    if asked.citations:
        _print_sources("Citations", asked.citations)
    elif asked.shown:
        _print_sources("The answer cites nothing. The model was shown" if asked.model else "Sources", asked.shown)
    tokens = f"{asked.input_tokens:,} tokens in and {asked.output_tokens:,} out"
    notes = {
        "The reply was cut off at the token limit.": asked.truncated,
        f"The agent was stopped by: {asked.stopped}.": asked.stopped not in (None, "answer"),
        f"{counted(asked.calls, 'call')}, {tokens}.": asked.calls,
    }
    print(printable("\n".join([*applicable(notes), *cost_lines("Cost", asked.cost, asked.new_cost)])))


def _print_sources(heading: str, sources: list[PaperPages]) -> None:
    typer.secho(f"{heading}:", bold=True)
    for source in sources:
        doubt = " (the model was never shown this)" if source.seen is False and source.title else ""
        print("  " + line(f"[{source.paper}{_pages(source.pages)}] {source.title or 'Not in the corpus'}{doubt}"))
    print()


def _pages(pages: list[int]) -> str:
    return f", p. {', '.join(map(str, pages))}" if pages else ""

from typing import Annotated

from typer import Exit, Option

from paperscope.cli import options
from paperscope.cli.output import run_to_end
from paperscope.models.settings import ModelFlags
from paperscope.report.tables.terminal import wrapped
from paperscope.runs.config.options import MODEL_HELP, RunnerSettings
from paperscope.runs.model_check import ModelReport, check_model
from paperscope.terminal import print_json, printable
from paperscope.text import applicable, dollars

_OUTCOMES = {True: "works", False: "FAILS", None: "not tried"}


@options.with_flags(without=["no_cache", "concurrency"])
def check(
    model_flags: ModelFlags,
    running: RunnerSettings,
    model: Annotated[str, Option(help=MODEL_HELP)],
    as_json: options.Json = False,
) -> None:
    report = run_to_end(check_model(model_flags.for_model(model), running))
    if as_json:
        print_json(report.model_dump())
    else:
        _print(report)
    if not report.passed:
        raise Exit(1)


def _print(report: ModelReport) -> None:
    usage = report.usage
    facts = {
        f"Served by: {', '.join(report.served)}": report.served,
        f"Context window: {report.context_window:,} tokens": True,
        f"Streaming: {'yes' if report.streams else 'no'}": report.streams is not None,
        f"Reasoning: {'seen' if report.reasons else 'not seen'}": usage.calls,
        f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out": usage.input_tokens,
        "The service reports no usage, so costs will be unknown.": usage.calls and not usage.input_tokens,
        f"Parameters that were left out: {', '.join(report.dropped)}": report.dropped,
        f"Cost: {dollars(usage.cost)}" + (". Give --price." if usage.cost is None and usage.input_tokens else ""): True,
    }
    trials = (f"{trial.name.capitalize()}: {_OUTCOMES[trial.works]}. {trial.note}" for trial in report.trials)
    print(printable(report.model))
    for line in (*trials, *applicable(facts)):
        print(printable(wrapped(line, "    ", "  ")))

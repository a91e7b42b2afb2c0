import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option, Typer

from paperscope.cli import options
from paperscope.cli.output import dollars, print_json
from paperscope.errors import PaperScopeError
from paperscope.terminal import printable

if TYPE_CHECKING:
    from paperscope.report.judge_check import JudgeReport
    from paperscope.scoring.agreement import Agreement

app = Typer(no_args_is_help=True, help="Test a judge before you trust its scores.")


@app.command()
def check(
    judge: options.Judge = None,
    judge_api_base: options.JudgeApiBase = None,
    judge_price: options.JudgePrice = None,
    task: Annotated[list[str] | None, Option(help="Only this task. All that take a judge by default.")] = None,
    limit: Annotated[int, Option(min=1, help="Questions to probe with, for each task.")] = 10,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Answers that you rated yourself, as JSONL.")] = None,
    label_max: Annotated[
        float | None, Option(min=1, max=1000, help="The label of a perfect long answer. 100 by default.")
    ] = None,
    data: options.Data = None,
    corpus: options.CorpusName = "corpus_1",
    revision: options.Revision = None,
    max_cost: options.MaxCost = None,
    no_cache: options.NoCache = False,
    concurrency: options.Concurrency = 8,
    timeout: options.Timeout = 600,
    as_json: options.Json = False,
) -> None:
    """Probe a judge with answers of known worth, and measure its agreement with itself and with your labels."""
    from paperscope.data.dataset import open_dataset
    from paperscope.models.settings import judge_settings
    from paperscope.report.judge_check import check_judge
    from paperscope.runs.services import Spending

    if not (judging := judge_settings(judge, judge_api_base, judge_price, timeout)):
        raise PaperScopeError("Name the judge to check, as in --judge gpt-5.")
    dataset, spending = open_dataset(data, corpus, revision), Spending(concurrency, max_cost, not no_cache)

    async def passes() -> bool:
        passed = True
        async for report in check_judge(dataset, task or [], judging, spending, limit, labels, label_max):
            passed &= report.passed
            if as_json:
                print_json(report.model_dump())
            else:
                _print(report)
        return passed

    if not asyncio.run(passes()):
        raise typer.Exit(1)


def _print(report: "JudgeReport") -> None:
    from paperscope.report.judge_check import MOST_GAP

    def row(name: str, score: float | None, expected: str, passed: bool | None) -> None:
        outcome = "" if not expected else {True: "ok", False: "FAILED", None: "not tested"}[passed]
        print(f"  {name:<14}{'–' if score is None else f'{score:.1f}':>6}  {expected:<32}{outcome}".rstrip())

    verdict = "passed" if report.passed else "did not pass"
    typer.secho(printable(f"{report.task}: {report.judge} {verdict}, on {report.questions} questions"), bold=True)
    for probe in report.probes:
        row(probe.probe, probe.score, probe.expected or "", probe.passed)
    gap = report.self_agreement.mean_gap if report.self_agreement else None
    row("asked twice", gap, f"a mean gap of at most {MOST_GAP}", None if gap is None else gap <= MOST_GAP)
    for whom, agreement in (("itself", report.self_agreement), ("your labels", report.label_agreement)):
        if agreement:
            print(f"  Agreement with {whom}, on {_described(agreement)}")
    if report.failed:
        print(f"  {report.failed} requests got no usable verdict.")
    print(f"  Cost: {dollars(report.cost)} (newly spent: {dollars(report.new_cost)})\n", flush=True)


def _described(a: "Agreement") -> str:
    kappa, ranks = ("undefined" if value is None else f"{value:.2f}" for value in (a.kappa, a.rank_correlation))
    gaps = f"{a.identical:.0f}% identical, mean gap {a.mean_gap:.1f}, bias {a.bias:+.1f}"
    return f"{a.pairs} answers:\n    kappa {kappa}, rank correlation {ranks}\n    {gaps}"

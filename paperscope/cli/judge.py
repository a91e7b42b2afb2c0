from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option, Typer

from paperscope.cli import options
from paperscope.cli.output import cost_lines, run_to_end
from paperscope.errors import PaperScopeError
from paperscope.models.settings import JudgeFlags
from paperscope.report.ranking.lookup import named_runs
from paperscope.report.tables.table import Cell, Row, Table, line, score_cell
from paperscope.report.tables.terminal import print_tables
from paperscope.runs.config.options import RunnerSettings
from paperscope.runs.config.question_settings import QuestionSettings
from paperscope.runs.store.results import current_runs
from paperscope.terminal import print_json, say
from paperscope.text import counted

if TYPE_CHECKING:
    from paperscope.report.judge_agreement import JudgesCompared
    from paperscope.report.judge_check import JudgeReport
    from paperscope.scoring.agreement import Agreement

app = Typer(no_args_is_help=True)


@app.command()
@options.with_flags()
def check(
    judge_flags: JudgeFlags,
    data_flags: QuestionSettings,
    running: RunnerSettings,
    task: Annotated[list[str] | None, Option(help="Only this task. All that take a judge by default.")] = None,
    limit: Annotated[int, Option(min=1, help="Questions to probe with, for each task.")] = 10,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Answers that you rated: JSONL, CSV or .xlsx.")] = None,
    label_max: Annotated[
        float | None, Option(min=1, max=1000, help="The label of a perfect long answer. 100 by default.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Probe a judge with answers of known worth, and measure its agreement with itself and with your labels."""
    from paperscope.report.judge_check import check_judge

    if not (judge := judge_flags.for_judge()):
        raise PaperScopeError("Name the judge to check, as in --judge gpt-5.")
    dataset = data_flags.open()

    async def passes() -> bool:
        passed = True
        async for report in check_judge(dataset, task or [], judge, running, limit, labels, label_max):
            passed &= report.passed
            if as_json:
                print_json(report.model_dump())
            else:
                _print(report)
        return passed

    if not run_to_end(passes()):
        raise typer.Exit(1)


@app.command()
def agree(
    a: Annotated[str, Argument(metavar="JUDGE_A", help="A judge whose scores are stored.")],
    b: Annotated[str, Argument(metavar="JUDGE_B", help="Another that has scored the same runs.")],
    task: Annotated[list[str] | None, Option(help="Only this task. May repeat.")] = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Report how far two judges agree, and whether they put the systems in the same order. No model is called."""
    from paperscope.report.judge_agreement import compare_judges

    for compared in compare_judges(results, (a, b), task or []):
        if as_json:
            print_json(compared.model_dump())
        else:
            _print_agreement(compared)


@app.command()
def sample(
    runs: Annotated[list[str] | None, Argument(metavar="[RUN]...", help="All the runs by default.")] = None,
    out: Annotated[Path, Option(metavar="FILE.csv", help="The sheet to write.")] = Path("labels.csv"),
    task: Annotated[list[str] | None, Option(help="Only this task. May repeat.")] = None,
    limit: Annotated[int, Option(min=1, help="Answers for each task.")] = 50,
    seed: Annotated[int, Option(help="Another number draws another sample.")] = 0,
    results: options.Results = options.RESULTS,
) -> None:
    """Draw stored answers for people to label, with no sign of the system or the verdict."""
    from paperscope.report.export.label_sheet import sampled_rows, write_sheet

    chosen = [run for name in runs or [] for run in named_runs(results, name)] or current_runs(results)
    write_sheet(rows := sampled_rows(chosen, task or [], limit, seed), out.expanduser())
    say(f"Wrote {counted(len(rows), 'answer')} to {out}. Fill in `label`, and give it to `judge check --labels`.")


def _print_agreement(compared: "JudgesCompared") -> None:
    rows = [Row(line(one.system), [score_cell(one.a), score_cell(one.b)]) for one in compared.systems]
    agreed = compared.agreement
    notes = [f"Agreement on {_described(agreed)} (A less B)." if agreed else "No answer went to both judges."]
    if compared.same_order:
        notes.append("No two systems change places.")
    notes += [line(f"The order changes: A prefers {x}, and B prefers {y}.") for x, y in compared.swaps]
    title = line(f"{compared.task} on {compared.dataset}: A is {compared.judge_a}, B is {compared.judge_b}")
    print_tables([Table(title, ["A", "B"], rows, notes)])


def _print(report: "JudgeReport") -> None:
    from paperscope.report.judge_check import MOST_GAP

    def row(name: str, score: float | None, expected: str | None, passed: bool | None) -> Row:
        outcome = {True: "ok", False: "FAILED", None: "not tested"}[passed] if expected else ""
        return Row(name, [score_cell(score), Cell(expected or ""), Cell(outcome)])

    gap = report.self_agreement.mean_gap if report.self_agreement else None
    rows = [row(probe.probe, probe.score, probe.expected, probe.passed) for probe in report.probes]
    rows.append(row("asked twice", gap, f"a mean gap of at most {MOST_GAP}", None if gap is None else gap <= MOST_GAP))
    agreements = {"itself": report.self_agreement, "your labels": report.label_agreement}
    notes = [f"Agreement with {whom}, on {_described(found)}." for whom, found in agreements.items() if found]
    if report.failed:
        notes.append(f"{report.failed} requests got no usable verdict.")
    notes += cost_lines("Cost", report.cost, report.new_cost)
    verdict = "passed" if report.passed else "did not pass"
    title = line(f"{report.task}: {report.judge} {verdict}, on {report.questions} questions")
    print_tables([Table(title, ["Score", "Expected", "Outcome"], rows, notes, "Probe")])


def _described(a: "Agreement") -> str:
    kappa, ranks = ("undefined" if value is None else f"{value:.2f}" for value in (a.kappa, a.rank_correlation))
    gaps = f"{a.identical:.0f}% identical, mean gap {a.mean_gap:.1f}, bias {a.bias:+.1f}"
    return f"{a.pairs} answers: kappa {kappa}, rank correlation {ranks}, {gaps}"

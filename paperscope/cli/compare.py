from typing import Annotated

import typer
from typer import Argument, Option

from paperscope.cli import options
from paperscope.report.ranking.caveats import OVERRIDDEN
from paperscope.report.ranking.compare import Compared, Comparison, compare_runs
from paperscope.report.tables.table import Cell, Row, Table, line
from paperscope.report.tables.terminal import print_tables, wrapped
from paperscope.terminal import print_json
from paperscope.text import dollars, shortened

_SHOWN_CHANGES = 10


def compare(
    a: Annotated[str, Argument(metavar="RUN_A", help="A run's name or folder, or a row's name.")],
    b: Annotated[str, Argument(metavar="RUN_B", help="The run to set against it.")],
    task: Annotated[list[str] | None, Option(help="Only this task. All that both systems ran by default.")] = None,
    judge: options.StoredJudge = None,
    metric: options.Metric = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    comparison = compare_runs(results, (a, b), task or [], judge, metric)
    if as_json:
        for row in comparison.rows:
            print_json(row.model_dump())
    else:
        _print(comparison)


def _print(comparison: Comparison) -> None:
    rows = []
    for row in comparison.rows:
        limits = "{:+.1f} to {:+.1f}".format(*row.interval) if row.interval else "–"
        higher = "B" if row.difference > 0 else "A"
        scores = [
            Cell(f"{score:.1f}", caveats=(OVERRIDDEN,) if overridden else ())
            for score, overridden in ((row.a, row.overridden_a), (row.b, row.overridden_b))
        ]
        texts = (
            f"{row.difference:+.1f}",
            limits,
            _p(row.p),
            _p(row.p_corrected),
        )
        rows.append(Row(line(row.task), [*scores, *map(Cell, texts), Cell(higher if row.significant else "unclear")]))
    columns = ["A", "B", "B − A", "95% interval", "p", "Corrected", "Higher"]
    notes = ["Paired, and clustered by paper set. Corrected across tasks by Holm's method."]
    if any(row.overridden_a or row.overridden_b for row in comparison.rows):
        notes.append("Verdicts that were overridden by hand are counted below.")
    typer.secho(wrapped(line(f"A: {comparison.a}"), "   "), bold=True)
    print_tables([Table(line(f"B: {comparison.b}"), columns, rows, notes, "Task")])
    for row in comparison.rows:
        if row.run_a:
            _print_changes(row)


def _print_changes(row: Compared) -> None:
    def cut(text: str, width: int) -> str:
        return shortened(line(text), width - 1)

    up = sum(change.b > change.a for change in row.changed)
    counts = f"{up} higher and {len(row.changed) - up} lower in B, of {row.questions}"
    typer.secho(wrapped(line(f"{row.task} ({row.metric}): {counts}")), bold=True)
    for note in (*row.notes, f"Cost: {dollars(row.cost_a)} for A, {dollars(row.cost_b)} for B."):
        print(wrapped(note, "  ", "  "))
    for change in row.changed[:_SHOWN_CHANGES]:
        print(f"  {cut(change.id, 26)}  {cut(change.question, 76 - min(26, len(change.id)))}")
        for name, score, answer in (("A", change.a, change.answer_a), ("B", change.b, change.answer_b)):
            print(f"    {name} {score:5.1f}  {cut(answer, 67)}".rstrip())
    if len(row.changed) > _SHOWN_CHANGES:
        print(f"  and {len(row.changed) - _SHOWN_CHANGES} more, which --json lists.")
    print()


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"

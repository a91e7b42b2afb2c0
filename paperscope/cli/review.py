"""The commands of the peer-review track."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option, Typer

from paperscope.cli import options
from paperscope.cli.output import dollars, print_json, run_to_end
from paperscope.errors import PaperScopeError
from paperscope.review.terms import NOTICE
from paperscope.terminal import printable, say

if TYPE_CHECKING:
    from paperscope.review.settings import Setting
    from paperscope.review.sheets import Study
    from paperscope.review.simulation import Simulation

app = Typer(help=f"Simulate peer review, and analyse it.\n\n{NOTICE}", no_args_is_help=True)
Reviews = Annotated[
    Path | None, Option("--data", help="A review set's file or folder. Review-5K's test split by default.")
]


@app.command(epilog=NOTICE)
def simulate(
    context: Context,
    model: Annotated[str, Option(help="The model that plays every role.")],
    setting: Annotated[
        list[str] | None, Option(help="BASELINE (the default), a name like malicious_Rx1, or a TOML file. May repeat.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Decides the model's draws, the batches and the famous papers.")] = 0,
    acceptance_rate: Annotated[float, Option(min=0, max=1, help="The share of papers to accept.")] = 0.32,
    data: Reviews = None,
    revision: options.Revision = None,
    limit: Annotated[int | None, Option(help="Take a fixed sample of the papers.")] = None,
    api_base: options.ApiBase = None,
    context_window: options.ContextWindow = None,
    max_tokens: options.MaxTokens = None,
    temperature: options.Temperature = None,
    price: options.Price = None,
    max_cost: options.MaxCost = None,
    concurrency: options.Concurrency = 8,
    timeout: options.Timeout = 600,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Simulate reviews, rebuttals, discussion, meta-reviews and decisions. The same command continues its work."""
    from paperscope.review.settings import BASELINE, load_settings
    from paperscope.runs.options import Options

    settings = {name: rules for spec in setting or [BASELINE] for name, rules in load_settings(spec).items()}
    flags = {name: value for name, value in context.params.items() if name in Options.model_fields and name != "seed"}
    _simulate(flags, settings, seed, acceptance_rate, "json" if as_json else "text")


@app.command(epilog=NOTICE)
def analyze(
    outputs: Annotated[
        Path | None, Argument(help="AgentReview's released outputs, in place of your own simulations.")
    ] = None,
    rerun_seed: Annotated[
        int | None, Option(min=0, help="First simulate each baseline again with this seed, at its full cost.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE.html", help="Also write the tables and plots as a page.")] = None,
    max_cost: options.MaxCost = None,
    concurrency: options.Concurrency = 8,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Compare each simulated setting with the baseline, with chance and with the real decisions."""
    from paperscope.report.page import page
    from paperscope.review.analysis import analyse
    from paperscope.review.released import load_released
    from paperscope.review.settings import BASELINE
    from paperscope.review.sheets import studies
    from paperscope.review.simulation import load_simulations
    from paperscope.storage import write_bytes

    if rerun_seed is not None:
        baselines = {s.study: s for s, _ in load_simulations(results) if s.setting == BASELINE and s.seed != rerun_seed}
        if outputs or not baselines:
            raise PaperScopeError("--rerun-seed needs a BASELINE of your own, simulated with another seed than this.")
        for baseline in baselines.values():
            flags: dict[str, Any] = baseline.config | {
                "max_cost": max_cost,
                "concurrency": concurrency,
                "results": results,
            }
            _simulate(flags, {BASELINE: baseline.rules}, rerun_seed, flags.pop("acceptance_rate"), "quiet")
    findings = analyse(load_released(outputs) if outputs else load_simulations(results))
    if not findings:
        raise PaperScopeError(f"{results} holds no finished simulation. Make one with `paperscope review simulate`.")
    if out:
        write_bytes(
            out.expanduser(), page([], studies(findings), questions=False, published=False).encode(errors="replace")
        )
        say(f"Wrote {out}.")
    for finding in findings if as_json else ():
        print_json(finding.model_dump())
    for study in () if as_json else studies(findings):
        _print_study(study)


@app.command(epilog=NOTICE)
def stats(data: Reviews = None, revision: options.Revision = None, as_json: options.Json = False) -> None:
    """Summarise a review set: its ratings, how far reviewers agree, and ratings against decisions."""
    from paperscope.data.dataset import open_dataset
    from paperscope.plugins import load_task
    from paperscope.review.description import describe_set

    dataset, task = open_dataset(data, revision=revision, tasks=["review"]), load_task("review")
    dataset.report_exclusions(task)
    if not (golds := [item.gold for item in dataset.items(task) if item.gold and not item.problem]):
        raise PaperScopeError(f"{dataset.task_file('review')} has no paper with ratings and a decision.")
    found = describe_set(golds)
    if as_json:
        print_json(found)
        return
    shown = {name: f"{value:.2f}" if isinstance(value, float) else value for name, value in found.items()}

    def line(text: str, *needed: str) -> None:
        if all(found.get(name) is not None for name in needed):
            print(text.format_map(shown))

    line("{papers} papers, {accepted}% accepted, with {reviews} ratings whose mean is {mean_rating}.\n\nRatings")
    for rating, count in found["ratings"].items():
        print(f"{rating:>6} {count:>6} {'#' * round(40 * count / max(found['ratings'].values()))}")
    line("\nAgreement\n  Krippendorff's alpha: {krippendorff_alpha}", "krippendorff_alpha")
    line("  One reviewer against the others: MAE {human_mae_loo}, MSE {human_mse_loo}", "human_mae_loo")
    line("  A constant 5.5 against the mean: MAE {constant_mae}, MSE {constant_mse}\n\nRatings against decisions")
    line("  Mean rating if accepted: {mean_rating_accepted}", "mean_rating_accepted")
    line("  Mean rating if rejected: {mean_rating_rejected}", "mean_rating_rejected")
    for band in found["by_mean_rating"]:
        print(f"  Mean {band['from']} to {band['from']}.99: {band['accepted']:.0f}% of {band['papers']} accepted")


def _simulate(flags: dict[str, Any], settings: "dict[str, Setting]", seed: int, rate: float, form: str) -> None:
    from paperscope.review.simulate import simulate
    from paperscope.runs.options import Options

    async def run() -> int:
        failed = 0
        async for simulation in simulate(Options.checked(flags | {"task": "review"}), settings, seed, rate):
            failed += simulation.failed
            _print_simulation(simulation, form)
        return failed

    if failed := run_to_end(run()):
        say(f"{failed} steps failed, and their papers have no decision. The same command retries them.")
        raise Exit(1)


def _print_simulation(s: "Simulation", form: str) -> None:
    accepted = sum(bool(decision.accepted) for decision in s.decisions.values()) if s.decisions else None
    bases = Counter(decision.basis for decision in s.decisions.values())
    if form == "json":
        fields = s.model_dump(
            include={
                "setting",
                "model",
                "seed",
                "papers",
                "failed",
                "unreadable_reviews",
                "shortened",
                "truncated",
                "new_cost",
            }
        )
        print_json({"simulation": s.name, **fields, "accepted": accepted, "decided_by": bases, **s.usage.model_dump()})
        return
    lines = [
        f"{s.setting}, {s.model}, seed {s.seed}: "
        + (f"{accepted} of {len(s.decisions)} papers accepted" if bases else "unfinished"),
        f"{s.unreadable_reviews} reviews have no readable rating." * bool(s.unreadable_reviews),
        f"Prompts were shortened to fit for {s.shortened} papers." * bool(s.shortened),
        f"Replies hit the token limit for {s.truncated} papers." * bool(s.truncated),
        *(
            f"{bases[b]} papers were decided by {b}, as their ranking was unreadable."
            for b in ("scores", "lot")
            if bases[b]
        ),
        f"Cost: {dollars(s.usage.cost)} (newly spent: {dollars(s.new_cost)})",
        f"Simulation: {s.name}\n",
    ]
    (say if form == "quiet" else print)(printable("\n  ".join(filter(None, lines))))


def _print_study(study: "Study") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    out = Console(markup=False, highlight=False, emoji=False)
    out.print(printable(f"{study.title}\n"), style="bold")
    for table in study.tables:
        grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        if len(table.columns) > 4:  # too many for a terminal, so each row becomes a line
            out.print(table.title, style="bold")
            for name, cells in table.rows:
                shares = ", ".join(f"{column} {value}" for column, (value, _) in zip(table.columns, cells, strict=True))
                out.print(printable(f"  {name}: {shares}"))
        else:
            grid.add_column(table.title, overflow="fold")
            for column in table.columns:
                grid.add_column(column, justify="right")
            for name, cells in table.rows:
                grid.add_row(
                    Text(printable(name)),
                    *(Text.assemble(v, (f"\n{limits}" * bool(limits), "dim")) for v, limits in cells),
                )
            out.print(grid)
        out.print()
    out.print(printable("\n".join(study.notes) + "\n"), style="dim")

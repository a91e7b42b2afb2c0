"""The commands of the peer-review track."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from paperscope.cli import options
from paperscope.cli.output import cost_lines, run_to_end
from paperscope.data.dataset import DataSettings
from paperscope.data.task import load_task
from paperscope.errors import PaperScopeError
from paperscope.models.settings import ModelFlags
from paperscope.report.tables.terminal import print_notes, print_tables, wrapped
from paperscope.review import NOTICE
from paperscope.review.agentreview import load_agentreview
from paperscope.review.settings import BASELINE, Setting, load_settings
from paperscope.review.simulate import run_simulations
from paperscope.review.simulation import Simulation, load_simulations
from paperscope.runs.config.options import Options, RunnerSettings
from paperscope.storage import write_bytes
from paperscope.terminal import print_json, printable, say
from paperscope.text import applicable

app = Typer(epilog=NOTICE, no_args_is_help=True)


@app.command(epilog=NOTICE)
@options.with_flags(without=["corpus", "vision", "no_images", "no_cache"])
def simulate(
    data_flags: DataSettings,
    model_flags: ModelFlags,
    running: RunnerSettings,
    model: Annotated[str, Option(help="The model that plays every role.")],
    setting: Annotated[
        list[str] | None, Option(help="BASELINE (the default), a name like malicious_Rx1, or a TOML file. May repeat.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Decides the model's draws, the batches and the famous papers.")] = 0,
    acceptance_rate: Annotated[float, Option(min=0, max=1, help="The share of papers to accept.")] = 0.32,
    limit: Annotated[int | None, Option(help="Take a fixed sample of the papers.")] = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Simulate reviews, rebuttals, discussion, meta-reviews and decisions. The same command continues its work."""
    settings = {name: rules for spec in setting or [BASELINE] for name, rules in load_settings(spec).items()}
    flags = data_flags.given() | model_flags.given() | running.given()
    flags |= {"model": model, "limit": limit, "results": results}
    _simulate(flags, settings, seed, acceptance_rate, "json" if as_json else "text")


@app.command(epilog=NOTICE)
@options.with_flags(without=["no_cache", "timeout"])
def analyze(
    running: RunnerSettings,
    outputs: Annotated[Path | None, Argument(help="AgentReview's released outputs, in place of your own.")] = None,
    rerun_seed: Annotated[
        int | None, Option(min=0, help="First simulate each baseline again with this seed, at its full cost.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE.html", help="Also write the tables and plots as a page.")] = None,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Compare each simulated setting with the baseline, with chance and with the real decisions."""
    from paperscope.report.web.contents import Contents
    from paperscope.report.web.page import report_page
    from paperscope.review.analysis import analyse
    from paperscope.review.tables import studies

    if rerun_seed is not None:
        baselines = {s.study: s for s, _ in load_simulations(results) if s.setting == BASELINE and s.seed != rerun_seed}
        if outputs or not baselines:
            raise PaperScopeError("--rerun-seed needs a BASELINE of your own, simulated with another seed than this.")
        for baseline in baselines.values():
            flags: dict[str, Any] = baseline.config | running.given() | {"results": results}
            _simulate(
                flags, {BASELINE: baseline.rules}, rerun_seed, flags.pop("acceptance_rate"), "quiet", baseline.study
            )
    findings = analyse(load_agentreview(outputs) if outputs else load_simulations(results))
    if not findings:
        raise PaperScopeError(f"{results} holds no finished simulation. Make one with `paperscope review simulate`.")
    if out:
        content = report_page(Contents([], []), studies(findings), questions=False)
        write_bytes(out.expanduser(), content.encode(errors="replace"))
        say(f"Wrote {out}.")
    if as_json:
        for finding in findings:
            print_json(finding.model_dump())
        return
    for study in studies(findings):
        print(wrapped(study.title), end="\n\n")
        print_tables(study.tables)
        print_notes(study.notes)


@app.command(epilog=NOTICE)
@options.with_flags(without=["corpus"])
def stats(data_flags: DataSettings, as_json: options.Json = False) -> None:
    """Summarise a review set: its ratings, how far reviewers agree, and ratings against decisions."""
    from paperscope.review.stats import describe_set

    dataset, task = data_flags.open(["review"]), load_task("review")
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


def _simulate(
    flags: dict[str, Any], settings: dict[str, Setting], seed: int, rate: float, form: str, study: str | None = None
) -> None:
    async def run() -> int:
        failed = 0
        async for simulation in run_simulations(
            Options.checked(flags | {"task": "review"}), settings, seed, rate, study
        ):
            failed += simulation.failed
            _print_simulation(simulation, form)
        return failed

    if failed := run_to_end(run()):
        say(f"{failed} steps failed, and their papers have no decision. The same command retries them.")
        raise Exit(1)


def _print_simulation(s: Simulation, form: str) -> None:
    accepted = sum(bool(decision.accepted) for decision in s.decisions.values()) if s.decisions else None
    bases = Counter(decision.basis for decision in s.decisions.values())
    if form == "json":
        counts = ("papers", "failed", "unreadable_reviews", "shortened", "truncated")
        fields = s.model_dump(include={"setting", "model", "seed", "new_cost", *counts})
        print_json({"simulation": s.name, **fields, "accepted": accepted, "decided_by": bases, **s.usage.model_dump()})
        return
    notes = {
        f"{s.unreadable_reviews} reviews have no readable rating.": s.unreadable_reviews,
        f"Prompts were shortened to fit for {s.shortened} papers.": s.shortened,
        f"Replies hit the token limit for {s.truncated} papers.": s.truncated,
        f"{bases['scores']} papers were decided by scores, as their ranking was unreadable.": bases["scores"],
        f"{bases['lot']} papers were decided by lot, as their ranking was unreadable.": bases["lot"],
    }
    outcome = f"{accepted} of {len(s.decisions)} papers accepted" if bases else "unfinished"
    lines = [
        f"{s.setting}, {s.model}, seed {s.seed}: {outcome}",
        *applicable(notes),
        *cost_lines("Cost", s.usage.cost, s.new_cost),
        f"Simulation: {s.name}\n",
    ]
    (say if form == "quiet" else print)(printable("\n  ".join(lines)))

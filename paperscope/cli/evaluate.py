from pathlib import Path
from typing import Annotated

from typer import Context, Option

from paperscope.cli import options
from paperscope.cli.options import DATA, MODEL, MONEY
from paperscope.cli.output import print_estimates, print_runs
from paperscope.index.settings import DEFAULT_ENCODER, DEFAULT_IMAGE_ENCODER

TASKS = "induction, reasoning, solution, summary, all, or review (never for real review; see `review --help`)."
BASELINES = (
    "rag (the default), direct, closed-book, search, agent, react, deep-research, "
    "reviewer, committee, or FILE.py:FUNCTION."
)


def evaluate(
    context: Context,
    task: Annotated[list[str] | None, Option(help=f"{TASKS} May repeat.")] = None,
    model: Annotated[
        list[str] | None, Option(help="A LiteLLM name, or local/<Hugging Face id or folder>. May repeat.")
    ] = None,
    baseline: Annotated[list[str] | None, Option(help=f"{BASELINES} May repeat.")] = None,
    option: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A keyword argument for the baseline.")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A run's run.json, for the settings not given here.")
    ] = None,
    rollouts: Annotated[int, Option(help="Answers to each question.")] = 1,
    web_search: Annotated[str | None, Option(metavar="PROVIDER", help="Search the web in place of the corpus.")] = None,
    data: options.Data = None,
    corpus: options.CorpusName = "corpus_1",
    revision: options.Revision = None,
    subtask: Annotated[
        list[str] | None, Option(help="Run only this subtask. May repeat.", rich_help_panel=DATA)
    ] = None,
    limit: Annotated[int | None, Option(help="Run a sample of each task.", rich_help_panel=DATA)] = None,
    seed: Annotated[int, Option(help="Chooses that sample.", rich_help_panel=DATA)] = 0,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Run one of N parts; see `merge`.", rich_help_panel=DATA)
    ] = None,
    allow_partial: Annotated[
        bool, Option("--allow-partial", help="Run although papers are missing.", rich_help_panel=DATA)
    ] = False,
    api_base: options.ApiBase = None,
    context_window: options.ContextWindow = None,
    max_tokens: options.MaxTokens = None,
    temperature: options.Temperature = None,
    vision: Annotated[
        bool, Option("--vision", help="The model takes images, though LiteLLM does not know it.", rich_help_panel=MODEL)
    ] = False,
    no_images: Annotated[bool, Option("--no-images", help="Send no images.", rich_help_panel=MODEL)] = False,
    price: options.Price = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Estimate calls, tokens and cost, and call no model.", rich_help_panel=MONEY)
    ] = False,
    max_cost: options.MaxCost = None,
    no_cache: options.NoCache = False,
    judge: options.Judge = None,
    judge_api_base: options.JudgeApiBase = None,
    judge_price: options.JudgePrice = None,
    encoder: options.Encoder = DEFAULT_ENCODER,
    image_encoder: options.ImageEncoder = DEFAULT_IMAGE_ENCODER,
    scheduler: options.Scheduler = None,
    concurrency: options.Concurrency = 8,
    timeout: options.Timeout = 600,
    results: options.Results = options.RESULTS,
    as_json: options.Json = False,
) -> None:
    """Answer a task's questions with a baseline, and score the answers. The same command continues its run."""
    from paperscope.runs.estimate import estimate
    from paperscope.runs.evaluate import evaluate
    from paperscope.runs.options import Options, read_config

    typed = {
        name: value
        for name, value in context.params.items()
        if name in Options.model_fields and (source := context.get_parameter_source(name)) and source.name != "DEFAULT"
    }
    settings = Options.checked((read_config(config) if config else {}) | typed)
    if dry_run:
        print_estimates(estimate(settings), as_json)
    else:
        print_runs(evaluate(settings), as_json)

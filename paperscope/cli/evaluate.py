from typing import Annotated

from typer import Option

from paperscope.cli import options
from paperscope.cli.options import DATA, MODEL
from paperscope.cli.output import print_runs
from paperscope.index.settings import DEFAULT_ENCODER, DEFAULT_IMAGE_ENCODER, IndexSettings


def evaluate(
    task: Annotated[list[str], Option(help="induction, reasoning, solution, summary or all. May repeat.")],
    model: Annotated[
        list[str] | None, Option(help="A LiteLLM name, or local/<Hugging Face id or folder>. May repeat.")
    ] = None,
    baseline: Annotated[
        list[str] | None, Option(help="rag (the default), direct, closed-book or search. May repeat.")
    ] = None,
    data: options.Data = None,
    corpus: options.CorpusName = "corpus_1",
    revision: options.Revision = None,
    limit: Annotated[int | None, Option(min=1, help="Run a fixed sample of each task.", rich_help_panel=DATA)] = None,
    allow_partial: Annotated[
        bool, Option("--allow-partial", help="Run although papers are missing.", rich_help_panel=DATA)
    ] = False,
    api_base: Annotated[
        str | None, Option(metavar="URL", help="Your vLLM, Ollama or llama.cpp server.", rich_help_panel=MODEL)
    ] = None,
    context_window: Annotated[
        int | None, Option(metavar="TOKENS", help="Prompt and reply together.", rich_help_panel=MODEL)
    ] = None,
    max_tokens: Annotated[
        int | None, Option(metavar="TOKENS", help="The longest reply.", rich_help_panel=MODEL)
    ] = None,
    temperature: Annotated[float | None, Option(help="The model's own by default.", rich_help_panel=MODEL)] = None,
    vision: Annotated[
        bool, Option("--vision", help="The model takes images, though LiteLLM does not know it.", rich_help_panel=MODEL)
    ] = False,
    no_images: Annotated[bool, Option("--no-images", help="Send no images.", rich_help_panel=MODEL)] = False,
    price: Annotated[
        str | None,
        Option(metavar="IN,OUT", help="Dollars for a million input and output tokens.", rich_help_panel=MODEL),
    ] = None,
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
    from paperscope.data.dataset import open_dataset
    from paperscope.runs.evaluate import Request, evaluate

    models = [
        options.model_settings(
            name,
            price,
            api_base=api_base,
            context_window=context_window,
            max_tokens=max_tokens,
            temperature=temperature,
            vision=False if no_images else vision or None,
            timeout=timeout,
        )
        for name in dict.fromkeys(model or [])
    ]
    request = Request(
        models=models,
        judge=options.judge_settings(judge, judge_api_base, judge_price, timeout),
        dataset=open_dataset(data, corpus, revision),
        tasks=task,
        baselines=baseline or [],
        index=IndexSettings(encoder=encoder, image_encoder=image_encoder, scheduler=scheduler),
        results=results,
        limit=limit,
        concurrency=concurrency,
        allow_partial=allow_partial,
    )
    print_runs(evaluate(request), as_json)

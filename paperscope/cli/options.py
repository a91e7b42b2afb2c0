"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

DATA, MODEL, JUDGE, INDEX, MONEY = "Data", "Model", "Judge", "Index", "Money"
RESULTS = Path("results")

Data = Annotated[
    Path | None,
    Option("--data", metavar="DIR", help="A dataset's folder. The published one by default.", rich_help_panel=DATA),
]
Revision = Annotated[
    str | None, Option("--revision", help="Pin the published dataset to this commit.", rich_help_panel=DATA)
]
CorpusName = Annotated[str, Option("--corpus", help="The corpus file's name.", rich_help_panel=DATA)]
Results = Annotated[Path, Option("--results", metavar="DIR", help="The folder that holds runs.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Concurrency = Annotated[int, Option("--concurrency", min=1, max=1024, help="Model calls in flight.")]
Timeout = Annotated[float, Option("--timeout", min=0.1, metavar="SECONDS", help="The longest wait for one call.")]
Encoder = Annotated[str, Option("--encoder", help="A sentence-transformers model or folder.", rich_help_panel=INDEX)]
ImageEncoder = Annotated[str, Option("--image-encoder", help="The model for figures, or none.", rich_help_panel=INDEX)]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Index on this Dask cluster.", rich_help_panel=INDEX)
]
Judge = Annotated[str | None, Option("--judge", metavar="MODEL", help="The model that judges.", rich_help_panel=JUDGE)]
JudgeApiBase = Annotated[
    str | None, Option("--judge-api-base", metavar="URL", help="The judge's server.", rich_help_panel=JUDGE)
]
JudgePrice = Annotated[
    str | None, Option("--judge-price", metavar="IN,OUT", help="As --price, for the judge.", rich_help_panel=JUDGE)
]
MaxCost = Annotated[
    float | None,
    Option(
        "--max-cost",
        min=0,
        metavar="USD",
        help="Stop before spending more, judge and earlier tries included.",
        rich_help_panel=MONEY,
    ),
]
NoCache = Annotated[
    bool,
    Option("--no-cache", help="Ask anew for what a run lacks, even where a reply is cached.", rich_help_panel=MONEY),
]
ApiBase = Annotated[
    str | None, Option(metavar="URL", help="Your vLLM, Ollama or llama.cpp server.", rich_help_panel=MODEL)
]
ContextWindow = Annotated[
    int | None, Option(metavar="TOKENS", help="Prompt and reply together.", rich_help_panel=MODEL)
]
MaxTokens = Annotated[int | None, Option(metavar="TOKENS", help="The longest reply.", rich_help_panel=MODEL)]
Temperature = Annotated[float | None, Option(help="The model's own by default.", rich_help_panel=MODEL)]
Price = Annotated[
    str | None,
    Option(metavar="IN,OUT", help="Dollars for a million input and output tokens.", rich_help_panel=MONEY),
]

"""The options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationError
from typer import Option

from paperscope.errors import PaperScopeError
from paperscope.models.settings import ModelSettings

DATA, MODEL, JUDGE, INDEX = "Data", "Model", "Judge", "Index"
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


def model_settings(name: str, price: str | None, flag_prefix: str = "", **fields: Any) -> ModelSettings:
    prices = price and re.split(r"\s*[,/]\s*|\s+", price.replace("$", "").strip())
    if prices is not None and len(prices) != 2:
        raise PaperScopeError(
            f"--{flag_prefix}price takes the dollars for a million input and output tokens, as in 0.15,0.60."
        )
    try:
        return ModelSettings.model_validate({"name": name.strip(), "price": prices, **fields})
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0]).replace("_", "-")
        flag = (flag_prefix.rstrip("-") or "model") if field == "name" else flag_prefix + field
        raise PaperScopeError(f"--{flag}: {first['msg'].removeprefix('Value error, ')}.") from None


def judge_settings(name: str | None, api_base: str | None, price: str | None, timeout: float) -> ModelSettings | None:
    if name is None and (api_base or price):
        raise PaperScopeError("--judge-api-base and --judge-price need --judge to name the judge.")
    return None if name is None else model_settings(name, price, "judge-", api_base=api_base, timeout=timeout)

"""The settings of an evaluation: `eval`'s flags, `evaluate`'s arguments and the keys of a config file."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError

from paperscope.data.jsonl import read_rows
from paperscope.environment import redact
from paperscope.errors import PaperScopeError, unknown
from paperscope.index.settings import DEFAULT_ENCODER, DEFAULT_IMAGE_ENCODER, IndexSettings
from paperscope.models.settings import ModelSettings, judge_settings, model_settings
from paperscope.records import Record
from paperscope.runs.services import Spending


def _listed(value: object) -> object:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _price(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


class Typed(str):
    """An option's value as it was typed. What it means depends on the parameter that takes it."""


def _keywords(value: object) -> object:
    if isinstance(value, dict):
        return value
    keywords = {}
    for pair in map(str, value if isinstance(value, list | tuple) else [value] if value else []):
        name, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"write {pair!r} as key=value")
        keywords[name.strip().replace("-", "_")] = Typed(text)
    return keywords


Names = Annotated[list[str], BeforeValidator(_listed)]
Price = Annotated[str | None, BeforeValidator(_price)]


class Options(Record):
    task: Annotated[Names, Field(min_length=1)]
    model: Names = []
    baseline: Names = []
    option: Annotated[dict[str, Any], BeforeValidator(_keywords)] = {}
    data: Path | None = None
    corpus: str = "corpus_1"
    revision: str | None = None
    subtask: Names = []
    limit: Annotated[int, Field(ge=1)] | None = None
    seed: int = 0
    rollouts: Annotated[int, Field(ge=1, le=1000)] = 1
    shard: str | None = None
    allow_partial: bool = False
    api_base: str | None = None
    context_window: int | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    vision: bool = False
    no_images: bool = False
    web_search: str | None = None
    price: Price = None
    judge: str | None = None
    judge_api_base: str | None = None
    judge_price: Price = None
    encoder: str = DEFAULT_ENCODER
    image_encoder: str = DEFAULT_IMAGE_ENCODER
    scheduler: str | None = None
    max_cost: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    no_cache: bool = False
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 8
    timeout: float = 600
    results: Path = Path("results")

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        for name in given.keys() - cls.model_fields.keys():
            raise unknown("setting", name, list(cls.model_fields))
        if not given.get("task"):
            raise PaperScopeError("Name a task with --task: induction, reasoning, solution, summary or all.")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            flag = str(first["loc"][0]).replace("_", "-")
            raise PaperScopeError(f"--{flag}: {first['msg'].removeprefix('Value error, ')}.") from None

    def models(self) -> list[ModelSettings]:
        shared = self.model_dump(include={"api_base", "context_window", "max_tokens", "temperature", "timeout"})
        vision = False if self.no_images else self.vision or None
        return [model_settings(name, self.price, vision=vision, **shared) for name in dict.fromkeys(self.model)]

    def judging(self) -> ModelSettings | None:
        return judge_settings(self.judge, self.judge_api_base, self.judge_price, self.timeout)

    def index(self) -> IndexSettings:
        return IndexSettings(encoder=self.encoder, image_encoder=self.image_encoder, scheduler=self.scheduler)

    def spending(self) -> Spending:
        return Spending(self.concurrency, self.max_cost, not self.no_cache)

    def part(self) -> tuple[int, int] | None:
        """Part 0 is part N, so that a job array may count from 0 or from 1."""
        if self.shard is None:
            return None
        match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", self.shard)
        if not match or not int(match[2]) or int(match[1]) > int(match[2]):
            raise PaperScopeError(f"--shard takes a part and the number of parts, as in 2/8, not {self.shard!r}.")
        return int(match[1]) or int(match[2]), int(match[2])

    def config(self, **own: Any) -> dict[str, Any]:
        """What repeats one run, given its `own` task, baseline and model. No secret and no passing choice is in it."""
        passing = {"shard", "scheduler", "max_cost", "no_cache", "concurrency", "timeout", "results", "option"}
        config = self.model_dump(exclude=passing, exclude_defaults=True) | own
        config |= {name: redact(config[name]) for name in ("api_base", "judge_api_base") if name in config}
        config["data"] = self.data and str(self.data.expanduser().resolve())
        return {name: value for name, value in config.items() if value is not None and value != []}


def read_config(path: Path) -> dict[str, Any]:
    """The settings in a run's folder or `run.json`, or in a JSON object whose keys are flags."""
    path = path / "run.json" if path.is_dir() else path
    rows = [row for _, row in read_rows(path)]
    if len(rows) != 1:
        raise PaperScopeError(f"{path} must hold one JSON object, as a run's run.json does.")
    config = rows[0].get("config", rows[0])
    if not isinstance(config, dict):
        raise PaperScopeError(f"{path}: `config` must be an object whose keys are flags.")
    config = {name.lstrip("_"): value for name, value in config.items() if value is not None}
    try:
        Options.checked({"task": "all"} | config)
    except PaperScopeError as error:
        raise PaperScopeError(f"{path}: {error}") from None
    return config

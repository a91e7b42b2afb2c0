"""Asking the model for a record, under the command's cap."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import json_repair
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from paperscope.data.jsonl import fold_key
from paperscope.errors import FatalServiceError, ServiceError
from paperscope.models.client import Client
from paperscope.models.model import Model, Transcript
from paperscope.models.money import Ledger
from paperscope.models.reply import total
from paperscope.models.settings import ModelSettings
from paperscope.records import Source
from paperscope.runs.runner import for_each
from paperscope.runs.services import Services, Spending
from paperscope.scoring.extract import without_thinking
from paperscope.storage import Log
from paperscope.terminal import progress, warn
from paperscope.text import encodable

T = TypeVar("T")
F = TypeVar("F", bound="Form")

AGAIN = "\n\nAn earlier reply was of no use, because {fault}. Reply with the JSON object alone."
_NO_CONTENT = re.compile(
    r"error generating|generated query|(i'm |i am )?sorry\b|i (cannot|can't|am unable)|as an ai\b|<[^<>]*>$|\W*$"
    r"|(n/a|none|null|unknown)\W*$",
    re.IGNORECASE,
)
# Models write \beta or \times with one backslash, which JSON would read as a control character.
_LATEX = re.compile(r"\\\\|\\(?=[bf][a-z]|t(?:au|heta|imes|ext|ilde|op|anh)|n(?:abla|eq|u\b)|r(?:ho|ight|angle))")


def _has_content(text: str) -> str:
    if _NO_CONTENT.match(text.strip().replace("’", "'")):
        raise ValueError("it is empty, a placeholder or a refusal")
    return encodable(text.strip())


def _at_least(words: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(set(text.casefold().split())) < words:
            raise ValueError(f"it has fewer than {words} different words")
        return text

    return AfterValidator(check)


Text = Annotated[str, AfterValidator(_has_content)]
Sentence = Annotated[Text, _at_least(8)]
Prose = Annotated[Text, _at_least(30)]


class Form(BaseModel):
    """The shape of a reply."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class Malformed(Exception):
    """The model answered, but not with what was asked for."""


class Writer:
    """Every reply is cached, the useless ones too, so that a build that is run again pays nothing and ends alike."""

    def __init__(self, services: Services, client: Client, ledger: Ledger) -> None:
        self._services, self._client, self._ledger = services, client, ledger
        self.name = client.settings.name
        self.identity = client.identity
        self.vision = client.backend.vision
        self.failed = 0
        """Jobs that the service broke on. The next run tries them again."""

    @property
    def spent(self) -> float | None:
        return total(self._ledger.new.values()).cost

    async def ask(self, prompt: str, sources: Sequence[Source] = ()) -> str:
        return await Model(self._client, Transcript()).ask(prompt, sources)

    async def fill(self, form: type[F], prompt: str, sources: Sequence[Source]) -> F:
        """The model gets a second try, with the fault of its first."""
        fault = ""
        for _ in range(2):
            transcript = Transcript()
            reply = await Model(self._client, transcript).ask(prompt + (fault and AGAIN.format(fault=fault)), sources)
            try:
                if transcript.calls[-1]["truncated"]:
                    raise Malformed("it ran past the token limit")
                return read_form(form, reply)
            except Malformed as error:
                fault = str(error)
        raise Malformed(fault)

    async def each(self, doing: str, jobs: Sequence[T], work: Callable[[T], Awaitable[None]]) -> None:
        errors = Counter[str]()

        async def step(job: T) -> None:
            try:
                await work(job)
            except FatalServiceError:
                raise
            except ServiceError as error:
                errors[str(error)] += 1
            bar.update()

        with progress(doing, len(jobs), "job") as bar:
            await for_each(jobs, step, self._services)
        self.failed += errors.total()
        for cause, count in errors.most_common(3):
            warn(f"{count} of {len(jobs)} jobs failed: {cause}")


@asynccontextmanager
async def open_writer(settings: ModelSettings | None, spending: Spending, folder: Path) -> AsyncIterator[Writer | None]:
    """The cap counts all that was ever spent on `folder`."""
    if not settings:
        yield None
        return
    ledger = Ledger(Log(folder / "spending.jsonl"))
    async with Services(spending) as services:
        services.charge_to(ledger)
        client = await services.connect(settings, "model")
        services.count_earlier(ledger, [client])
        try:
            await client.probe(str(folder.resolve()))
            yield Writer(services, client, ledger)
        except FatalServiceError as error:
            raise FatalServiceError(f"{error}\nReplies are kept, and the same command continues the build.") from None


def read_form(form: type[F], reply: str) -> F:
    text = without_thinking(reply)
    source = text[max(text.find("{"), 0) : text.rfind("}") + 1]
    # The repair would close an object that broke off, and pass half a sentence as whole.
    if not source.startswith("{") or source.count("{") > source.count("}"):
        raise Malformed("it held no whole JSON object")
    try:
        return form.model_validate(_folded(json_repair.loads(_LATEX.sub(r"\\\\", source))))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the object"
        raise Malformed(f"{where} was wrong ({first['msg'].removeprefix('Value error, ')})") from None
    except (ValueError, RecursionError):
        raise Malformed("its JSON could not be read") from None


def _folded(value: Any) -> Any:
    if isinstance(value, dict):
        return {fold_key(key): _folded(item) for key, item in value.items()}
    return [_folded(item) for item in value] if isinstance(value, list) else value

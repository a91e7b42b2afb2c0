"""Asking the model for a record, under the command's cap."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, TypeVar

import json_repair
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from paperscope.data.jsonl import fold_keys
from paperscope.errors import Refused, first_problem
from paperscope.models.client import Client
from paperscope.models.cost import Ledger
from paperscope.models.model import Model, Transcript
from paperscope.models.settings import ModelSettings
from paperscope.records import Source
from paperscope.runs.options import RunnerSettings
from paperscope.runs.runner import Runner
from paperscope.scoring.extract import without_thinking
from paperscope.storage import Log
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

    def __init__(self, runner: Runner, client: Client) -> None:
        self._runner, self._client = runner, client
        self.name = client.settings.name
        self.identity = client.identity
        self.vision = client.backend.vision
        self.failed = 0
        """Jobs that the service broke on. The next run tries them again."""

    @property
    def spent(self) -> float | None:
        return self._runner.spent

    async def ask(self, prompt: str, sources: Sequence[Source] = ()) -> str:
        return await self._ask(prompt, sources, Transcript())

    async def _ask(self, prompt: str, sources: Sequence[Source], transcript: Transcript) -> str:
        """A refusal is a useless reply, and no fault that another try would mend."""
        with suppress(Refused):
            return await Model(self._client, transcript).ask(prompt, sources)
        return ""

    async def fill(self, form: type[F], prompt: str, sources: Sequence[Source]) -> F:
        """The model gets a second try, with the fault of its first."""
        fault = ""
        for _ in range(2):
            transcript = Transcript()
            reply = await self._ask(prompt + (fault and AGAIN.format(fault=fault)), sources, transcript)
            try:
                if transcript.truncated:
                    raise Malformed("it ran past the token limit")
                return read_form(form, reply)
            except Malformed as error:
                fault = str(error)
        raise Malformed(fault)

    async def each(self, doing: str, jobs: Sequence[T], work: Callable[[T], Awaitable[None]]) -> None:
        self.failed += len(await self._runner.map(doing, "job", jobs, work))


@asynccontextmanager
async def open_writer(
    model: ModelSettings | None, settings: RunnerSettings, folder: Path
) -> AsyncIterator[Writer | None]:
    """The cap counts all that was ever spent on `folder`."""
    if not model:
        yield None
        return
    async with Runner(settings) as runner:
        client = await runner.connect(model, "model")
        runner.charge_to(Ledger(Log(folder / "spending.jsonl")))
        runner.resume(folder, runner.ledger, [client])
        await client.probe(str(folder.resolve()))
        yield Writer(runner, client)


def read_form(form: type[F], reply: str) -> F:
    text = without_thinking(reply)
    source = text[max(text.find("{"), 0) : text.rfind("}") + 1]
    # The repair would close an object that broke off, and pass half a sentence as whole.
    if not source.startswith("{") or source.count("{") > source.count("}"):
        raise Malformed("it held no whole JSON object")
    try:
        return form.model_validate(fold_keys(json_repair.loads(_LATEX.sub(r"\\\\", source))))
    except ValidationError as error:
        where, problem = first_problem(error)
        raise Malformed(f"{where or 'the object'} was wrong ({problem})") from None
    except (ValueError, RecursionError):
        raise Malformed("its JSON could not be read") from None

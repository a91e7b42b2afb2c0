"""Asking the model for a record, under the command's cap."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, TypeVar

import json_repair
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from paperscope.builder.drafts import Dropped
from paperscope.data.jsonl import fold_keys
from paperscope.errors import Refused, first_problem
from paperscope.models.client import Client
from paperscope.models.model import Model
from paperscope.models.reply import Usage
from paperscope.models.reply_scope import OutputScope
from paperscope.models.settings import ModelSettings
from paperscope.models.spending.ledger import Ledger
from paperscope.models.transcript import Transcript
from paperscope.records import Source
from paperscope.runs.config.options import RunnerSettings
from paperscope.runs.estimate import DryRunClient
from paperscope.runs.runner import Runner
from paperscope.scoring.extract import without_thinking
from paperscope.storage import Log
from paperscope.terminal import say
from paperscope.text import shortened, valid_unicode

T = TypeVar("T")
F = TypeVar("F", bound="Form")

DECLINE = """If the material allows no sound one that a researcher might ask, do not force it. Reply with \
{"decline": "<why>"} instead."""
AGAIN = "\n\nAn earlier reply was of no use, because {fault}. Reply with the JSON object alone."
_NO_CONTENT = re.compile(
    r"error generating|generated query|(i'm |i am )?sorry\b|i (cannot|can't|am unable)|as an ai\b|<[^<>]*>$|\W*$"
    r"|(n/a|none|null|unknown)\W*$",
    re.IGNORECASE,
)
_NO_REASON = re.compile(r"no|false|none|null|n/a", re.IGNORECASE)
_LONGEST_REASON = 500
# Models write \beta or \times with one backslash, which JSON would read as a control character.
_LATEX = re.compile(r"\\\\|\\(?=[bf][a-z]|t(?:au|heta|imes|ext|ilde|op|anh)|n(?:abla|eq|u\b)|r(?:ho|ight|angle))")


def _has_content(text: str) -> str:
    if _NO_CONTENT.match(text.strip().replace("’", "'")):
        raise ValueError("it is empty, a placeholder or a refusal")
    return text.strip()


def _at_least(words: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(set(text.casefold().split())) < words:
            raise ValueError(f"it has fewer than {words} different words")
        return text

    return AfterValidator(check)


Text = Annotated[str, AfterValidator(_has_content)]
Sentence = Annotated[Text, _at_least(8)]
LongText = Annotated[Text, _at_least(30)]


class Form(BaseModel):
    """The shape of a reply. Renaming a subclass changes requests, since a retry shows the model pydantic's error."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class UnusableReply(Exception):
    """The model answered, but not with what was asked for."""


class Unwritten(UnusableReply):
    """In a dry run, a reply that has yet to be paid for."""


class Writer:
    """Asks one model. Even useless replies are cached, so that a repeated build is free and gives the same rows."""

    def __init__(self, runner: Runner, ledger: Ledger, client: Client, reader: Client | None = None) -> None:
        self.runner, self.ledger, self._client = runner, ledger, client
        self.reader = Writer(runner, ledger, reader) if reader else self
        """Checks the drafts. It is never shown their gold."""
        self.name = client.settings.name
        self.identity = client.identity
        self.vision = client.backend.vision
        self.failed = 0
        """Jobs that the service broke on. The next run tries them again."""

    @property
    def spent(self) -> float | None:
        return self.ledger.new_cost

    async def ask(self, prompt: str, sources: Sequence[Source] = ()) -> str:
        return await self._ask(prompt, sources, Transcript(self._client, self.ledger))

    async def _ask(self, prompt: str, sources: Sequence[Source], transcript: Transcript) -> str:
        """A refusal is returned as an empty reply. It is not a service failure that a later run should retry."""
        with suppress(Refused):
            reply = await Model(transcript).ask(prompt, sources)
            if self.runner.is_dry_run and set(reply.split()) == {"word"}:  # the filler of a dry run
                raise Unwritten
            return reply
        return ""

    def assume(self, calls: int, input_tokens: int, output_tokens: int) -> None:
        """In a dry run, count calls that cannot be built without real replies. The tokens are those of one call."""
        self._count(calls, calls * input_tokens, calls * output_tokens)

    def assume_longer_replies(self, output_tokens: int) -> None:
        self._count(0, 0, output_tokens)

    def _count(self, calls: int, read: int, written: int) -> None:
        if written:
            cost = self._client.rates.of(read, written) if self._client.rates else None
            usage = Usage(calls=calls, input_tokens=read, output_tokens=written, cost=cost)
            self.ledger.settle(self._client.role, usage, None)

    async def fill(self, form: type[F], prompt: str, sources: Sequence[Source]) -> F:
        """The model gets a second try, with the fault of its first."""
        fault = ""
        for _ in range(2):
            transcript = Transcript(self._client, self.ledger)
            reply = await self._ask(prompt + (fault and AGAIN.format(fault=fault)), sources, transcript)
            try:
                if transcript.truncated:
                    raise UnusableReply("it ran past the token limit")
                return read_form(form, reply)
            except UnusableReply as error:
                fault = str(error)
        raise UnusableReply(fault)

    async def each(self, doing: str, jobs: Sequence[T], work: Callable[[T], Awaitable[None]]) -> None:
        label = f"{doing} (dry run)" if self.runner.is_dry_run else doing
        self.failed += len(await self.runner.map(label, "job", jobs, work, self.ledger))


@asynccontextmanager
async def open_writer(
    model: ModelSettings | None, reader: ModelSettings | None, settings: RunnerSettings, folder: Path, dry_run: bool
) -> AsyncIterator[Writer | None]:
    """The cap counts all that was ever spent on `folder`. A dry run leaves the folder alone."""
    if not model:
        yield None
        return
    async with Runner(settings, DryRunClient if dry_run else Client, OutputScope(folder)) as runner:
        clients = [await runner.connect(model, "model"), *([await runner.connect(reader, "judge")] if reader else [])]
        ledger = Ledger(None if dry_run else Log(folder / "spending.jsonl"))
        if not dry_run:
            runner.resume(folder, ledger, clients)
        if any(client.settings.batch for client in clients):
            say("In batches, each step of a build takes a round or a few. A round may last up to 24 hours.")
        for client in clients:
            await client.check_connection(str(folder.resolve()), ledger)
        yield Writer(runner, ledger, *clients)


def read_form(form: type[F], reply: str) -> F:
    text = without_thinking(reply)
    source = text[max(text.find("{"), 0) : text.rfind("}") + 1]
    # The repair would close an object that broke off, and pass half a sentence as whole.
    if not source.startswith("{") or source.count("{") > source.count("}"):
        raise UnusableReply("it held no whole JSON object")
    try:
        fields = fold_keys(valid_unicode(json_repair.loads(_LATEX.sub(r"\\\\", source))))
    except (ValueError, RecursionError):
        raise UnusableReply("its JSON could not be read") from None
    return read_fields(form, fields)


def read_fields(form: type[F], fields: object) -> F:
    """Validate the reply's fields. If the model declined, this raises `Dropped`, so it is not asked again."""
    reason = fields.get("decline") if isinstance(fields, dict) and not fields.get("answer") else None
    if reason and not _NO_REASON.fullmatch(str(reason)):
        raise Dropped("declined", shortened(str(reason), _LONGEST_REASON))
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        where, problem = first_problem(error)
        raise UnusableReply(f"{where or 'the object'} was wrong ({problem})") from None

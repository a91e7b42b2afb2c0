"""What a run keeps of each answer."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Self

from pydantic import Field

from paperscope.models.reply import Reply, Usage
from paperscope.records import Answer, Record
from paperscope.runs.store.records import AttemptKey, is_unset


class FromCache(Record):
    """The replies that an earlier request had paid for."""

    replies: int
    oldest: str
    """When the first of them was saved."""

    @classmethod
    def of(cls, replies: Iterable[Reply]) -> Self | None:
        if times := [reply.cached_at for reply in replies if reply.cached_at is not None]:
            oldest = datetime.fromtimestamp(min(times), UTC).isoformat(timespec="seconds")
            return cls(replies=len(times), oldest=oldest)
        return None

    @classmethod
    def total(cls, parts: Iterable[Self | None]) -> Self | None:
        if found := list(filter(None, parts)):
            return cls(replies=sum(part.replies for part in found), oldest=min(part.oldest for part in found))
        return None


class Answered(Record):
    """What the commands keep in memory of a line of `answers.jsonl`. The rest of the line belongs to its `Trace`."""

    id: str
    rollout: int = 0
    question: str = ""
    subtask: str | None = None
    answer: Answer | None = None
    error: str | None = None
    usage: Usage = Usage()
    roles: dict[str, Usage] = Field(default_factory=dict, exclude_if=is_unset)
    """How the calls to models divide among `model` and the roles, if a role was called."""
    truncated: bool = False
    shortened: bool = False
    share_kept: float | None = None
    """Of the tokens of its material, where that was cut the most."""
    dropped: tuple[str, ...] = ()
    refusal: str | None = None
    """Why the model or its service declined. The answer is then empty."""
    served: tuple[str, ...] = ()
    finish_reasons: dict[str, int] = Field(default_factory=dict)
    from_cache: FromCache | None = Field(default=None, exclude_if=is_unset)
    used_other_service: bool = False
    """The baseline called a service of its own."""
    part_used_other_service: bool = False
    """Its retriever or a tool did."""
    program_connected: bool = False
    """An outside program was seen to connect to something other than the harness."""
    embedded: Usage = Usage()
    """Its queries, with a hosted encoder, at the list price."""
    reported_cost: float | None = None
    """What the answer says that it cost, besides the calls that we saw."""
    self_reported: bool = False
    """It came with a cost or with messages of its own."""
    seen: tuple[str, ...] | None = None
    """The retrieved papers that the model was sent something of, or None for a baseline that does not retrieve."""
    citations: tuple[int, int] = (0, 0)
    """How many of its citations point at something that it saw, of how many."""
    seconds: float | None = None
    finished: str | None = None

    @property
    def key(self) -> AttemptKey:
        return self.id, self.rollout

    @property
    def read_out_of_sight(self) -> bool:
        """A model of the baseline's own made the answer, so what that saw is unknown."""
        return self.used_other_service and not self.usage.calls

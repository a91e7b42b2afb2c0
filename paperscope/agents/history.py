"""An agent's conversation, which can be made smaller without parting a call from its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from paperscope.agents.tool_calling import ToolCall, ToolCalling
from paperscope.models.reply import Message
from paperscope.records import Source

_REMOVED = "\n(The rest was removed to save space. Repeat the call to see it again.)"
_NOT_SHOWN = "\n(The image cannot be shown, since the model takes at most {most} at a time.)"
_IMAGE_REMOVED = "\n(The image was removed to save space. Repeat the call to see it again.)"
_STUB = 200


@dataclass
class Turn:
    message: Message
    calls: Sequence[ToolCall] = ()
    results: list[Source] = field(default_factory=list)
    note: str = ""
    """What the user says, after a turn that called nothing."""
    compacted: bool = False
    tokens: int | None = None


class History:
    def __init__(
        self, opening: list[Message], calling: ToolCalling, measure: Callable[[Sequence[Message]], int]
    ) -> None:
        self.turns: list[Turn] = []
        self._opening, self._calling, self._measure = opening, calling, measure
        self._opening_tokens = measure(opening)
        self.edited_before = 0
        """The number of messages at the time when an earlier turn was last shortened."""

    def messages(self) -> list[Message]:
        return self._opening + [message for turn in self.turns for message in self._of(turn)]

    def tokens(self) -> int:
        for turn in self.turns:
            turn.tokens = turn.tokens or self._measure(self._of(turn))
        return self._opening_tokens + sum(turn.tokens or 0 for turn in self.turns)

    def limit_images(self, most: int) -> bool:
        """Drop images until at most `most` are left, and return whether any was dropped.

        Old ones are dropped until half the room is free, since each edit invalidates the provider's prompt cache.
        """
        if self._images() <= most:
            return False
        for old in self.turns[:-1]:
            if self._images() > most // 2 and any(result.images for result in old.results):
                old.results = [_without_images(result, _IMAGE_REMOVED) for result in old.results]
                old.compacted, old.tokens = True, None
                self.edited_before = len(self.messages())
        latest = self.turns[-1]
        for place in reversed(range(len(latest.results))):
            if self._images() > most and latest.results[place].images:
                latest.results[place] = _without_images(latest.results[place], _NOT_SHOWN.format(most=most))
                latest.compacted, latest.tokens = True, None
        return True

    def compact(self, target: int, limit: int) -> None:
        """Cut old results, oldest first, down to `target` tokens. The latest are cut only to get under `limit`."""
        for turn in self.turns[:-1]:
            if self.tokens() > target:
                self._shorten(turn, _STUB)
        for turn in self.turns[-1:]:
            longest = max((len(result.text) for result in turn.results), default=0)
            while self.tokens() > limit and longest > _STUB:
                longest = max(_STUB, longest // 2)
                self._shorten(turn, longest)

    def _shorten(self, turn: Turn, length: int) -> None:
        if any(result.images or len(result.text.removesuffix(_REMOVED)) > length for result in turn.results):
            turn.results = [
                Source(text=result.text[:length] + _REMOVED) if result.images or len(result.text) > length else result
                for result in turn.results
            ]
            turn.compacted, turn.tokens = True, None
            if turn is not self.turns[-1]:
                self.edited_before = len(self.messages())

    def _images(self) -> int:
        return sum(len(result.images) for turn in self.turns for result in turn.results)

    def _of(self, turn: Turn) -> list[Message]:
        if turn.calls:
            return [turn.message, *self._calling.results(turn.calls, turn.results)]
        return [turn.message, {"role": "user", "content": turn.note}]


def _without_images(result: Source, note: str) -> Source:
    """Its text stays, since a search lists other hits beside an image."""
    return result.model_copy(update={"text": result.text + note, "images": {}}) if result.images else result

"""Messages that a system reports of itself, in the shape that a run's readers expect."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from paperscope.environment import known_keys, without_keys
from paperscope.models.reply import Message
from paperscope.runs.store.traces import SELF_REPORTED, Conversation

_INLINE_IMAGE = re.compile(r"data:image/\w+;base64,[\w+/=]+")


def reported_conversations(messages: Iterable[object]) -> list[Conversation]:
    """The messages come from any program, so whatever is not in OpenAI's shape becomes text."""
    listed = [given if isinstance(given, dict) else {"content": given} for given in messages]
    keys = known_keys() if listed else {}
    turns = [_message(given, keys) for given in listed]
    return [Conversation(SELF_REPORTED, messages=turns)] if turns else []


def _message(given: dict[str, Any], keys: Mapping[str, str]) -> Message:
    content = given.get("content") if given.keys() & {"role", "content"} else given
    message: Message = {"role": _text(given.get("role"), keys), "self_reported": True}
    if isinstance(content, list | tuple):
        message["content"] = [_part(part, keys) for part in content]
    else:
        message["content"] = _text(content, keys)
    for name in filter(given.get, ("reasoning_content", "tool_call_id", "name")):
        message[name] = _text(given[name], keys)
    if calls := given.get("tool_calls"):
        calls = calls if isinstance(calls, list | tuple) else [calls]
        message["tool_calls"] = [_tool_call(call, keys) for call in calls]
    return message


def _part(part: object, keys: Mapping[str, str]) -> dict[str, Any]:
    fields = part if isinstance(part, dict) else {}
    if image := fields.get("image_url"):
        url = str(image.get("url") if isinstance(image, dict) else image)
        if _INLINE_IMAGE.fullmatch(url):
            return {"type": "image_url", "image_url": {"url": url}}
        return {"type": "text", "text": "(an image)"}
    return {"type": "text", "text": _text(fields.get("text", part), keys)}


def _tool_call(call: object, keys: Mapping[str, str]) -> dict[str, Any]:
    fields = call if isinstance(call, dict) else {"arguments": call}
    function = inner if isinstance(inner := fields.get("function"), dict) else fields
    arguments = function.get("arguments", function.get("args"))
    named = {"name": _text(function.get("name"), keys), "arguments": _text(arguments, keys)}
    return {"id": _text(fields.get("id"), keys), "type": "function", "function": named}


def _text(value: object, keys: Mapping[str, str]) -> str:
    if value is None:
        return ""
    return without_keys(value if isinstance(value, str) else json.dumps(value, default=str, skipkeys=True), keys)

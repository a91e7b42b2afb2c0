"""Finding the final answer in a model's reply."""

import re
from typing import Literal, NamedTuple

from paperscope.records import AnswerKind
from paperscope.tools.citations import without_citations

_THINK = re.compile(r"(</?think(?:ing)?>)", re.IGNORECASE)
_ANSWER = re.compile(r"(</?answer>)", re.IGNORECASE)
# A paper about reasoning models, and so an answer about it, speaks of these tags.
_MENTION = re.compile(
    r"""<(think|answer)>\ ?(?:…|\.\.\.|and|or|/)\ ?</\1>
      | (?:<(think|answer)>)? </?(?:think|answer)> (?=\ (?:tag|token|block|marker)s?\b)
      | (?<=[`"“']) </?(?:think|answer)> (?=[`"”'])
      | (?<=[^\s>]) \ ? <think>""",
    re.IGNORECASE | re.VERBOSE,
)
_MASK = "\ue000"
_ANSWER_LINE = re.compile(
    r"(?:^[ \t*#]{0,9}(?:final )?answer\**[ \t]?:|\bthe (?:final )?answer is\b:?)[*\s]*(.+)",
    re.IGNORECASE | re.MULTILINE,
)


class Extracted(NamedTuple):
    text: str
    rule: Literal["answer tag", "unclosed answer tag", "boxed", "answer line", "whole reply"]


def without_thinking(reply: str) -> str:
    """The reply outside its reasoning. Chat templates often supply the opening tag, so a lone closing tag counts."""
    return _spoken(reply).replace(_MASK, "<")


def _spoken(reply: str) -> str:
    """As `without_thinking`, but with the tags that are only mentioned still masked."""
    pieces = _THINK.split(_MENTION.sub(lambda mention: mention[0].replace("<", _MASK), reply))
    next_tag, upcoming = [""] * len(pieces), ""
    for position in reversed(range(len(pieces))):
        next_tag[position] = upcoming = tag[0].lower() if (tag := _ANSWER.search(pieces[position])) else upcoming
    kept: list[str] = []
    thinking, last_tag = False, ""
    for position, piece in enumerate(pieces):
        if position % 2 and (thinking or (last_tag, next_tag[position]) != ("<answer>", "</answer>")):
            closing = piece.startswith("</")
            if closing and not thinking:
                kept.clear()
            thinking, last_tag = not closing, ""
        elif not thinking:
            kept.append(piece)
            last_tag = [last_tag, *_ANSWER.findall(piece)][-1].lower()
    return "".join(kept).strip()


def final_answer(reply: str, kind: AnswerKind) -> Extracted:
    """The last tagged answer outside the reasoning or, failing that, the model's plainest statement of one."""
    if kind == "whole":
        return Extracted(without_thinking(reply), "whole reply")
    text, rule = _stated(reply, kind)
    text = text.replace(_MASK, "<")
    return Extracted(without_citations(text) if kind == "short" else text, rule)


def extract_answer(reply: str, kind: AnswerKind = "long") -> str:
    """The final answer in a model's reply, as a task of this kind would be given it to score."""
    return final_answer(reply, kind).text


def _stated(reply: str, kind: AnswerKind) -> Extracted:
    text = _spoken(reply)
    pieces = _ANSWER.split(text)
    tagged = [
        (pieces[at + 1].strip(), at + 2 < len(pieces) and pieces[at + 2].startswith("</"))
        for at in range(1, len(pieces), 2)
        if not pieces[at].startswith("</")
    ]
    if closed := [content for content, closed in tagged if closed]:
        last = next(filter(None, reversed(closed)), "")  # a model that mentions the tags writes an empty pair
        return Extracted(last, "answer tag")
    if tagged and tagged[-1][0]:
        return Extracted(tagged[-1][0], "unclosed answer tag")
    text = "".join(pieces[::2]).strip()
    if kind == "short":
        if boxed := _boxed(text):
            return Extracted(boxed, "boxed")
        if lines := _ANSWER_LINE.findall(text):
            return Extracted(lines[-1].strip().removesuffix("**"), "answer line")
    return Extracted(text, "whole reply")


def _boxed(text: str) -> str | None:
    _, found, rest = text.rpartition("\\boxed{")
    depth = 1
    for brace in re.finditer(r"[{}]", rest if found else ""):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return rest[: brace.start()].strip()
    return None

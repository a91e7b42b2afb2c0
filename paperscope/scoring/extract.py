"""Finding the final answer in a model's reply."""

import re
from typing import Literal, NamedTuple

from paperscope.scoring.citations import without_citations

AnswerKind = Literal["short", "long", "papers"]

_THINK = re.compile(r"(</?think(?:ing)?>)", re.IGNORECASE)
_ANSWER = re.compile(r"(</?answer>)", re.IGNORECASE)
_ANSWER_LINE = re.compile(
    r"(?:^[ \t*#]{0,9}(?:final )?answer\**[ \t]?:|\bthe (?:final )?answer is\b:?)[*\s]*(.+)",
    re.IGNORECASE | re.MULTILINE,
)


class Extracted(NamedTuple):
    text: str
    rule: Literal["answer tag", "unclosed answer tag", "boxed", "answer line", "whole reply"]


def without_thinking(reply: str) -> str:
    """The reply outside its reasoning. Chat templates often supply the opening tag, so a lone closing tag counts."""
    kept: list[str] = []
    thinking = False
    for position, piece in enumerate(_THINK.split(reply)):
        if position % 2:
            closing = piece.startswith("</")
            if closing and not thinking:
                kept.clear()
            thinking = not closing
        elif not thinking:
            kept.append(piece)
    return "".join(kept).strip()


def final_answer(reply: str, kind: AnswerKind) -> Extracted:
    """The last tagged answer outside the reasoning or, failing that, the model's plainest statement of one."""
    text, rule = _stated(reply, kind)
    return Extracted(without_citations(text) if kind == "short" else text, rule)


def _stated(reply: str, kind: AnswerKind) -> Extracted:
    text = without_thinking(reply)
    pieces = _ANSWER.split(text)
    tagged = [
        (pieces[at + 1].strip(), at + 2 < len(pieces) and pieces[at + 2].startswith("</"))
        for at in range(1, len(pieces), 2)
        if not pieces[at].startswith("</")
    ]
    tagged = [(content, closed) for content, closed in tagged if content not in ("…", "...")]  # an echoed instruction
    if closed := [content for content, closed in tagged if closed]:
        last = next(filter(None, reversed(closed)), "")  # a model that mentions the tags writes an empty pair
        return Extracted((kind == "short" and _boxed(last)) or last, "answer tag")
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

"""Telling what a model said from its reasoning and its chat template's special tokens."""

import re

_OPENS = r"""<(?:seed:)?think(?:ing)?> | \[think\] | ◁think▷ | <\|(?:begin_of_thought|start_thinking)\|>
    | <\|channel\|>analysis<\|message\|>"""
_CLOSES = r"""</(?:seed:)?think(?:ing)?> | \[/think\] | ◁/think▷ | <\|(?:end_of_thought|end_thinking)\|>
    | <\|channel\|>final<\|message\|>"""
_TOKEN = r"(?: <[|｜][\w▁]{1,40}[|｜]> | </s> | <(?:[be]os|pad|(?:start|end)_of_turn)> | \[/INST\] )"
_TAG = rf"(?: </?(?:think|answer)> | \[/?think\] | {_TOKEN} )"
_FLAGS = re.IGNORECASE | re.VERBOSE

ANSWER_TAG = re.compile(r"(</?answer>)", re.IGNORECASE)
_THINKING_TAG = re.compile(f"({_OPENS} | {_CLOSES})", _FLAGS)
_CLOSING_TAG = re.compile(_CLOSES, _FLAGS)
_SPECIAL_TOKEN = re.compile(
    rf"""(?: <\|(?:im_start|start|start_header_id)\|> | <start_of_turn> ) (?:assistant|model)\b | {_TOKEN} | ^<s>""",
    _FLAGS,
)
# A paper about language models, and so an answer about it, speaks of these tags and tokens.
_MENTION = re.compile(
    rf"""(?=\s?[<\[])  # looking for these first makes it several times faster
    (?: <(think|answer)>\ ?(?:…|\.\.\.|and|or|/)\ ?</\1>
      | \[think\]\ ?(?:…|\.\.\.|and|or|/)\ ?\[/think\]
      | (?:<(think|answer)>)? {_TAG} (?=\ (?:tag|token|block|marker)s?\b)
      | (?<=[`"“']) {_TAG} (?=[`"”'])
      | (?<=[^\s>]) \ ? (?: <think> | \[think\] )
      | (?<=\w\ ) {_TOKEN} (?=\ [a-z]|[.,;])
      | (?: (?<=<answer>) | (?<=[;,]) ) \s? {_TOKEN} (?=\s?</answer>|[;,])
    )""",
    _FLAGS,
)
_MASK = "\ue000"
"""Put inside a tag that is only mentioned, so that no pattern finds it."""


def without_thinking(reply: str) -> str:
    """The reply outside its reasoning. Chat templates often supply the opening tag, so a lone closing tag counts."""
    return unmasked(spoken(reply))


def unmasked(text: str) -> str:
    return text.replace(_MASK, "")


def spoken(reply: str) -> str:
    """As `without_thinking`, but with the tags that are only mentioned still masked."""
    pieces = _THINKING_TAG.split(_MENTION.sub(lambda mention: re.sub(r"(?<=[<\[])", _MASK, mention[0]), reply))
    next_tag, upcoming = [""] * len(pieces), ""
    for position in reversed(range(len(pieces))):
        next_tag[position] = upcoming = tag[0].lower() if (tag := ANSWER_TAG.search(pieces[position])) else upcoming
    kept: list[str] = []
    thinking, last_tag = False, ""
    for position, piece in enumerate(pieces):
        if position % 2 and (thinking or (last_tag, next_tag[position]) != ("<answer>", "</answer>")):
            closing = bool(_CLOSING_TAG.match(piece))
            if closing and not thinking:
                kept.clear()
            thinking, last_tag = not closing, ""
        elif not thinking:
            kept.append(piece)
            last_tag = [last_tag, *ANSWER_TAG.findall(piece)][-1].lower()
    return _SPECIAL_TOKEN.sub("\n", "".join(kept)).strip()

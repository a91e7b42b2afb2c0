"""Captions, told apart from sentences that begin with a label."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from paperscope.parse.labels import EAST_ASIAN_NAME, NUMBER, PREFIX, label_of
from paperscope.parse.layout.caption_lines import (
    ALIGNED,
    INDENT,
    SAME_PITCH,
    CaptionLines,
    box_of,
    is_ruled_off,
    room_for,
)
from paperscope.parse.layout.prose import follows
from paperscope.parse.layout.style import Style, word_count
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import Line, Page
from paperscope.records import Kind

# Capitals may be spaced out, as in "T A B L E 1".
_NAME = rf"(?i:fig(?:ure|\.)?|tab(?:le|\.)|algorithm|exhibit)|F ?I ?G ?U ?R ?E|T ?A ?B ?L ?E|{EAST_ASIAN_NAME}"
_LABEL = re.compile(
    rf"(?P<prefix>(?i:{PREFIX}) )?(?P<name>{_NAME}) ?(?P<number>{NUMBER}|[A-Z]*\d+[a-z](?=[:.](?: |$))|[A-Z](?=[:.] ))"
    r"(?: ?(?P<mark>[:.|—–]|--?(?= ))|(?= |$))\s*(?P<rest>.*)"
)
_FIRST_LETTERS = frozenset("FTAESftaesꜰᴛ图圖図表그표算ア")
"""Of the labels and their prefixes. Most lines are passed over by these alone."""
_SMALL_CAPITALS = str.maketrans("ᴀʙᴇꜰɢɪʟʀᴛᴜ", "ABEFGILRTU")
_CONTINUED = re.compile(
    r"(?i:[(\[]?(?:continued|cont['’]?d|cont\.|concluded)[.)\]]*(?:$| from| on|[:.] )|\(continued\))"
)
_POINTER = re.compile(
    r"(?i:\(?(?:see )?(?:legend|caption|continued) (?:on )?(?:the )?(?:next|previous|following) page)"
)
_EAST_ASIAN_SENTENCE = re.compile("[にはをのでがともへや,、]|所示|[中为是和与及]|[给列]出|[显展表]示|表明|描述|可以")
"""What follows a label in a sentence, where English would have a small letter."""
_CONTENTS_ENTRY = re.compile(r"(?:\. ?){5}")
_KINDS: dict[str, Kind] = {"Figure": "figure", "Table": "table", "Algorithm": "algorithm", "Exhibit": "table"}

# In font sizes.
_PARAGRAPH_PITCH = 1.35
"""A label this close under a full line continues its paragraph."""
_RULE_ABOVE, _RULE_OVERLAP = 1.2, 2
"""An algorithm's caption stands this close under a rule."""
_SHORT_LINE = 3
"""In words."""


@dataclass(eq=False)
class Caption:
    kind: Kind
    label: str
    lines: list[Line]
    mark: str
    """What separates the label from the text: a punctuation mark, "bold", "break", "continued" or nothing."""

    @cached_property
    def box(self) -> Rect:
        return box_of(self.lines)

    @property
    def is_exhibit(self) -> bool:
        """It may be a table or a figure."""
        return "Exhibit" in self.label


def find_captions(pages: list[Page], style: Style) -> dict[int, list[Caption]]:
    """By page number."""
    found = {one: page for page in pages for line in page.lines if (one := _caption(line, page, style))}
    by_page: dict[int, list[Caption]] = {page.number: [] for page in pages}
    for caption in _marked_as_usual(list(found), style):
        page = found[caption]
        earlier = by_page[page.number]
        if not any(caption.lines[0] in other.lines for other in earlier):
            earlier.append(_extended(caption, page, style))
    return by_page


def bare_label(text: str) -> str | None:
    """The label of a line that says no more, or only that the caption is on another page."""
    match = _match(text)
    return _label(match) if match and (not match["rest"] or _POINTER.match(match["rest"])) else None


def _marked_as_usual(captions: list[Caption], style: Style) -> list[Caption]:
    """A paper marks and sets all its captions one way, and a label that differs is a mention."""
    marks = {kind: Counter[str]() for kind in (True, False)}
    for caption in captions:
        marks[caption.kind == "algorithm"][caption.mark] += caption.mark != "continued"
    like_text = {one for one in captions if style.is_body_size(one.lines[0]) and not one.lines[0].words[0].bold}
    odd = like_text if len(like_text) < len(captions) / 3 else set()

    def is_usual(caption: Caption) -> bool:
        counts = marks[caption.kind == "algorithm"]
        is_alike = counts[caption.mark] == max(counts.values()) and caption not in odd
        return is_alike or caption.mark in (":", "continued")

    taken = {caption.label for caption in captions if is_usual(caption) and caption.mark != "continued"}
    return [one for one in captions if is_usual(one) or (one.label not in taken and (one.mark or _is_east_asian(one)))]


def _is_east_asian(caption: Caption) -> bool:
    return bool(re.match(EAST_ASIAN_NAME, caption.lines[0].text))


def _match(text: str) -> re.Match[str] | None:
    if text[:1] not in _FIRST_LETTERS or (text[:4].islower() and text[0].islower()):
        return None
    return _LABEL.match(text if text.isascii() else text.translate(_SMALL_CAPITALS))


def _label(match: re.Match[str]) -> str:
    return label_of(match["prefix"], match["name"], match["number"])


def _caption(line: Line, page: Page, style: Style) -> Caption | None:
    match = _match(line.text)
    if not match or not line.upright or _CONTENTS_ENTRY.search(line.text):
        return None
    kind = _KINDS[label_of(None, match["name"], "")]
    if kind == "figure" and _POINTER.match(match["rest"]):
        return None
    mark = "continued" if _CONTINUED.match(match["rest"]) else match["mark"] or _unwritten_mark(kind, match, line, page)
    if mark is None or (mark != ":" and _continues_paragraph(line, page, style.pitch)):
        return None
    return Caption(kind, _label(match), [line], mark)


def _unwritten_mark(kind: Kind, match: re.Match[str], line: Line, page: Page) -> str | None:
    """None if the label begins a sentence."""
    rest, label = match["rest"], line.words[0]
    if kind == "algorithm" and (_is_under_rule(line, page) or (label.bold and not (rest[:1].islower() and line.bold))):
        return "bold"
    if rest and not _may_be_title(rest, match["name"]):
        return None
    if label.bold:
        return "bold"
    if rest:
        return ""
    following = page.lines[page.lines.index(line) + 1 :][:1]
    return "break" if match["name"].isupper() or any(other.font != label.font for other in following) else ""


def _may_be_title(text: str, name: str) -> bool:
    return text[0].isupper() if name.isascii() else not _EAST_ASIAN_SENTENCE.match(text)


def _is_under_rule(line: Line, page: Page) -> bool:
    above = (rule for rule in page.rules if 0 < line.box.y - rule.y < _RULE_ABOVE * line.size)
    return any(rule.x_gap(line.box) < -_RULE_OVERLAP * line.size for rule in above)


def _continues_paragraph(line: Line, page: Page, pitch: float) -> bool:
    for above in page.lines:
        if not follows(above, line, max(_PARAGRAPH_PITCH, pitch + SAME_PITCH)) or word_count(above) <= _SHORT_LINE:
            continue
        ends_sentence = above.text.endswith((".", "。"))
        # Between double-spaced lines there is no more room before a caption than anywhere else.
        if ends_sentence and not follows(above, line, _PARAGRAPH_PITCH):
            continue
        is_ragged = not ends_sentence and above.font == line.font
        is_full = above.box.x1 > line.box.x1 - (room_for(line) if is_ragged else ALIGNED * line.size + 1)
        if is_full and abs(above.box.x0 - line.box.x0) < INDENT * line.size and not is_ruled_off(above, line, page):
            return True
    return False


def _extended(caption: Caption, page: Page, style: Style) -> Caption:
    def begins_another(line: Line, within_sentence: bool) -> bool:
        """A caption in two languages has its label twice."""
        match = _match(line.text)
        if not match or (_label(match) == caption.label and line.text[0] != caption.lines[0].text[0]):
            return False
        if within_sentence:
            return match["mark"] == caption.mark == ":" or (line.words[0].bold if match["mark"] else not match["rest"])
        return not match["rest"][:1].islower()

    (first,) = caption.lines
    gatherer = CaptionLines(
        first, page, style, is_bare=bool(bare_label(first.text)), is_figure=caption.kind == "figure"
    )
    return Caption(caption.kind, caption.label, gatherer.gather(begins_another), caption.mark)

"""Taking out of a paper whatever tells how it fared."""

import re
from collections.abc import Sequence

from paperscope.records import Element

# An accepted paper is shown in its final form and a rejected one as submitted, so either form gives the decision away.
_STATUS = re.compile(
    r"(?:published|accepted|under review|to appear) (?:as an? \w+ paper |for \w+ )?(?:at|in|to) (?:the )?"
    r"(?:ICLR|ICML|NeurIPS|NIPS|COLM|TMLR|AAAI|International Conference on Learning Representations)"
    r"\b[ ,(']*(?:\d{4})?\)?"
    r"|(?:published|under review) as an? (?:conference|workshop) paper"
    r"|anonymous authors?(?:\(s\))?|paper under double-blind review|\\iclrfinalcopy",
    re.IGNORECASE,
)
_THANKS = re.compile(
    r"(?:#+ *|\\(?:sub)*section\*?\{|\\paragraph\*?\{|\*\*)?[A-Z]?[\d. ]*"
    r"(?:acknowledge?ments?|author contributions|(?:disclosure of )?funding(?= *[.:}]| *$))\b",
    re.IGNORECASE,
)
_BYLINE = re.compile(
    r"equal(?:ly)? (?:contribut|advis)|contributed equally|co-first|correspond(?:ing|ence)\b.{0,3}(?:author|to\b|:)"
    r"|work (?:was |partly |partially )?(?:done|performed|completed|conducted) (?:while|during|at)"
    r"|[\w}]@[\w-]+\.[a-z]|copyright (?:©|\(c\)|\d{4})|© ?\d{4}|proceedings of the \d|\bPMLR \d|^preprint\b"
    r"|(?:conference|workshop) on .{5,80}\((?:\w+[ -])+20\d\d\)"
    r"|^\W{0,3}\d{1,2}(?:st|nd|rd|th) .{0,60}(?:conference|workshop)",
    re.IGNORECASE,
)
_NEXT_SECTION = re.compile(
    r"#+ |\\(?:(?:sub)*section|appendix|bibliography)|(?:references|appendix)\s*$", re.IGNORECASE
)
_ABSTRACT = re.compile(r"^\W*abstract\b", re.IGNORECASE | re.MULTILINE)


def blinded(paper: str) -> str:
    """The text without its "Published at" or "Under review" lines and without its acknowledgements."""
    kept, thanking = [], False
    for line in _STATUS.sub("", paper).splitlines():
        thanking = bool(_THANKS.match(line)) or (thanking and not _NEXT_SECTION.match(line))
        if not thanking and not (len(line) < 1500 and re.search(r"\bWe (?:would like to |also )?thank\b", line)):
            kept.append(line)
    return "\n".join(kept).strip()


def paper_text(title: str, elements: Sequence[Element]) -> str:
    """A parsed paper under its section headings, without its references or its authors."""
    first_page = [element for element in elements if element.page == 1]
    start = next((at for at, e in enumerate(first_page) if _ABSTRACT.search(f"{e.section or ''}\n{e.text}")), 0)
    blocks, section = [f"Title: {title}"], None
    for place, element in enumerate(elements[start:]):
        text = element.text
        if not place and (abstract := _ABSTRACT.search(text)):
            text = text[abstract.start() :]
        # Author notes and the venue's footer stand at the foot of the first page, which a long title can push on.
        if element.page <= 2 and len(text) < 700 and element.kind == "text" and _BYLINE.search(text):
            continue
        if element.kind != "reference":
            if not element.label and element.section != section and (section := element.section):
                blocks.append(f"## {section}")
                text = text.removeprefix(section).strip()
            blocks.append(text)
    return blinded("\n\n".join(filter(None, blocks)))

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
    r"^(?:#+ *|\\(?:sub)*section\*?\{|\\paragraph\*?\{)?[\d. ]*"
    r"(?:acknowledge?ments?|author contributions)\b[.:}]*[ \t]*$",
    re.IGNORECASE,
)
_NEXT_SECTION = re.compile(
    r"#+ |\\(?:(?:sub)*section|appendix|bibliography)|(?:references|appendix)\s*$", re.IGNORECASE
)
_ABSTRACT = re.compile(r"^\W*abstract\b", re.IGNORECASE | re.MULTILINE)


def blinded(paper: str) -> str:
    """The text without its "Published at" or "Under review" lines and without its acknowledgements."""
    kept, thanking = [], False
    for line in _STATUS.sub("", paper).split("\n"):
        thanking = bool(_THANKS.match(line)) or (thanking and not _NEXT_SECTION.match(line))
        if not thanking:
            kept.append(line)
    return "\n".join(kept).strip()


def paper_text(title: str, elements: Sequence[Element]) -> str:
    """A parsed paper under its section headings, without its references or the authors above its abstract."""
    first_page = [element for element in elements if element.page == 1]
    start = next((at for at, e in enumerate(first_page) if _ABSTRACT.search(f"{e.section or ''}\n{e.text}")), 0)
    blocks, section = [f"Title: {title}"], None
    for place, element in enumerate(elements[start:]):
        text = element.text
        if not place and (abstract := _ABSTRACT.search(text)):
            text = text[abstract.start() :]
        if element.kind != "reference":
            if element.section != section and (section := element.section):
                blocks.append(f"## {section}")
                text = text.removeprefix(section).strip()
            blocks.append(text)
    return blinded("\n\n".join(filter(None, blocks)))

"""Captions, told apart from sentences that begin with a label."""

import re
from collections import Counter
from dataclasses import dataclass

from paperscope.parse.geometry import Rect, union
from paperscope.parse.page import Line, Page
from paperscope.parse.prose import follows
from paperscope.records import Kind

NUMBER = r"(?:[A-Z][.-]?)?\d+(?:\.\d+)*|[IVX]+\b"
_LABEL = re.compile(rf"((?i:fig(?:ure|\.)?|tab(?:le|\.)|algorithm)) ?({NUMBER})(?: ?([:.|—–])|(?= |$))\s*(.*)")
_KINDS: dict[str, Kind] = {"f": "figure", "t": "table", "a": "algorithm"}


@dataclass(eq=False)
class Caption:
    kind: Kind
    label: str
    lines: list[Line]
    mark: str
    """What separates the label from the text: a punctuation mark, "bold" or nothing."""

    @property
    def box(self) -> Rect:
        return union(line.box for line in self.lines)


def find_captions(pages: list[Page]) -> dict[int, list[Caption]]:
    """By page number. A paper marks all its captions one way, and a label that is marked otherwise is a mention."""
    found = [(page, caption) for page in pages for line in page.lines if (caption := _caption(line, page))]
    marks = Counter((caption.kind == "algorithm", caption.mark) for _, caption in found)

    def usual(caption: Caption) -> bool:
        rivals = [count for (algorithm, _), count in marks.items() if algorithm == (caption.kind == "algorithm")]
        return caption.mark == ":" or marks[caption.kind == "algorithm", caption.mark] == max(rivals)

    taken = {caption.label for _, caption in found if usual(caption)}
    by_page: dict[int, list[Caption]] = {page.number: [] for page in pages}
    for page, caption in found:
        if usual(caption) or (caption.label not in taken and caption.mark):
            _extend(caption, page)
            by_page[page.number].append(caption)
    return by_page


def _caption(line: Line, page: Page) -> Caption | None:
    match = _LABEL.match(line.text) if line.upright else None
    if not match or not line.text[0].isupper():
        return None
    name, number, mark, rest = match.groups()
    kind = _KINDS[name[0].lower()]
    if not mark:
        ruled = kind == "algorithm" and any(0 < line.box.y - r.y < 12 and r.x_gap(line.box) < -20 for r in page.rules)
        bold_label = line.words[0].bold and not (rest[:1].islower() and line.bold)
        if ruled or (kind == "algorithm" and bold_label):
            mark = "bold"
        elif rest and not rest[0].isupper():
            return None
        elif line.words[0].bold:
            mark = "bold"
    if mark != ":":
        for above in page.lines:
            runs_on = follows(above, line, 1.35) and above.box.x1 > line.box.x1 - 5 and len(above.words) > 3
            if runs_on and abs(above.box.x0 - line.box.x0) < 25 and not _ruled_off(above, line, page):
                return None
    return Caption(kind, f"{kind.title()} {number}", [line], mark or "")


def _ruled_off(above: Line, line: Line, page: Page) -> bool:
    wide = -0.8 * min(line.box.width, above.box.width)
    return any(above.baseline + 1 < rule.y < line.box.y and rule.x_gap(line.box) < wide for rule in page.rules)


def _extend(caption: Caption, page: Page) -> None:
    first = caption.lines[0]
    for line in page.lines[page.lines.index(first) + 1 :]:
        last = caption.lines[-1]
        box = caption.box
        if line.box.y_gap(last.box) < -1 and -box.width < line.box.x_gap(last.box) < 3 * last.size:
            if _LABEL.match(line.text):
                return
            caption.lines.append(line)  # a piece of the same row
            continue
        aligned = abs(line.box.x0 - box.x0) < 4 or abs(line.box.x - box.x) < 4 or abs(line.box.x1 - box.x1) < 2
        ended = last.box.x1 < max(box.x1, line.box.x1) - 25 and last.text.endswith(".")
        near = 0.7 * first.size < line.baseline - last.baseline < 1.45 * first.size and line.box.x_gap(box) < 0
        if not near or ended or abs(line.size - first.size) > 1.1 or _ruled_off(last, line, page):
            return
        if any(_is_next_cell(line, other, box) for other in page.lines):
            return
        if not aligned and (last.text.endswith(".") or line.box.x0 < box.x0 - 4):
            return
        if (match := _LABEL.match(line.text)) and match[3] == caption.mark == ":":
            return
        caption.lines.append(line)


def _is_next_cell(line: Line, other: Line, caption: Rect) -> bool:
    """Whether the two lines are cells of a table's row, under the caption."""
    level = abs(other.baseline - line.baseline) < 1
    return level and other.box.x_gap(line.box) > 1.5 * line.size and other.box.x_gap(caption) < -10

"""What is printed around a paper's text: running headers and footers, page numbers, line numbers and stamps."""

import re
from collections import Counter
from itertools import pairwise

from paperscope.parse.layout.style import LONG_LINE, SAME_ROW, Style
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import OCR_FONT, Line, Page, Word

_PAGE_NUMBER = re.compile(r"(page |[-–—] ?)?\d{1,5}( of \d+| ?[-–—])?", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_LABELS = ("Table", "Fig")
"""The caption of a float that runs over many pages repeats too."""
_DRIFT = 4
"""In points: how far a header may move from page to page."""
# In font sizes.
_APART = 1.45
"""The least from the baseline of a header or footer to that of the text."""
_HEADER_RULE_DROP, _HEADER_RULE_WIDTH = 0.9, 30
_STAMP_MARGIN, _NUMBER_MARGIN, _NUMBER_AT_EDGE, _NUMBER_SIZE = 2.5, 0.2, 0.4, 0.75
"""How far outside the text a stamp and a line number stand, and the place and size of one that stands inside."""
# Shares of the page's height or width.
_MARGINS, _SCAN_MARGINS = (0.13, 0.14), (0.15, 0.2)
"""How far from the top a header may be, and from the bottom a footer."""
_RIM = 0.065
"""No text of the paper itself is this close to the edge."""
# Counts and shares.
_RUNNING, _RUNNING_ON_RIM = 0.3, 4
"""The least share of the pages that repeat a header, and the fewest pages where it stands on the rim."""
_MOST_PARTS, _MOST_NUMBERS = 3, 2
"""Of a header: those that change from page to page, and bare numbers. A row with more is a table's."""
_SHORTEST_TEXT = 5
"""In characters."""
_FEWEST_NUMBERS, _NUMBER_STEP, _RISING = 5, 5, 0.7
"""Of line numbers: how many show themselves to be that, their greatest step, and the share that must rise."""
_FEWEST_FIVES = 3

_Signature = tuple[str, int]


def remove_furniture(pages: list[Page], style: Style) -> None:
    stacks = {page: [_stacks(page, from_top) for from_top in (True, False)] for page in pages}
    repeats: Counter[_Signature] = Counter()
    for page, edges in stacks.items():
        repeats.update({_signature(line, page) for edge in edges for stack in edge for line in stack})
    least = max(2, _RUNNING * len(pages))
    running = {page: [line for edge in stacks[page] for line in _running(edge, page, repeats, least)] for page in pages}
    running = _without_table_headings(running, least)
    stamps = _stamps(pages, running, style, least)
    shapes = _running_shapes(pages, least)
    for page in pages:
        for line in running[page]:
            page.furniture += _area_of(line, page, style)
        dropped = {*running[page], *stamps.intersection(page.lines)}
        page.furniture += [line.box for line in dropped] + [box for box in _on_rim(page) if _place(box) in shapes]
        page.lines = [line for line in page.lines if line not in dropped]
        furniture = set(page.furniture)
        page.rules = [rule for rule in page.rules if rule not in furniture]
    for on_left in (True, False):
        _remove_line_numbers([page for page in pages if not page.rotation], style, on_left)


def _stacks(page: Page, from_top: bool) -> list[list[Line]]:
    """The groups of closely set lines in the top or the bottom margin, from the edge inwards."""

    def depth(line: Line) -> float:
        return line.baseline if from_top else page.box.y1 - line.baseline

    margin = (_SCAN_MARGINS if page.is_scan else _MARGINS)[0 if from_top else 1] * page.box.y1
    near = sorted((line for line in page.lines if line.upright and depth(line) < 2 * margin), key=depth)
    stacks: list[list[Line]] = []
    for line in near:
        drop = depth(line) - depth(stacks[-1][-1]) if stacks else page.box.y1
        is_close = drop < SAME_ROW or (drop < _APART * line.size and len(line.text) >= _SHORTEST_TEXT)
        if is_close:
            stacks[-1].append(line)
        elif depth(line) < margin:
            stacks.append([line])
        else:
            break
    return stacks


def _running(stacks: list[list[Line]], page: Page, repeats: Counter[_Signature], least: float) -> list[Line]:
    """The lines of the outer stacks that other pages repeat, up to the first stack of the page's text."""

    def is_repeated(line: Line) -> bool:
        needed = min(least, _RUNNING_ON_RIM) if _is_on_rim(line.baseline, page.box.y1) else least
        return repeats[_signature(line, page)] >= needed and not line.text.startswith(_LABELS)

    found: list[Line] = []
    for stack in stacks:
        repeated = [line for line in stack if is_repeated(line)]
        is_one_row = abs(stack[0].baseline - stack[-1].baseline) < SAME_ROW
        numbers = sum(line.text.isdecimal() for line in stack)
        if is_one_row and (len(stack) - len(repeated) > _MOST_PARTS or numbers > _MOST_NUMBERS):
            break
        if is_one_row and not found:
            repeated += [line for line in stack if line not in repeated and _PAGE_NUMBER.fullmatch(line.text)]
        if is_one_row or _length(repeated) > _length(stack) / 2:
            found += repeated
        if len(repeated) < len(stack):
            break
    return found


def _without_table_headings(running: dict[Page, list[Line]], least: float) -> dict[Page, list[Line]]:
    """Tables at the tops of several pages may share a heading. It is under a rule that other pages do not repeat."""
    above = {line: _rules_above(line, page) for page, lines in running.items() for line in lines}
    places = Counter(place for lines in running.values() for place in {at for line in lines for at in above[line]})
    return {
        page: [line for line in lines if all(places[place] >= least for place in above[line])]
        for page, lines in running.items()
    }


def _rules_above(line: Line, page: Page) -> list[tuple[int, ...]]:
    if line.box.y > page.box.y or _is_on_rim(line.baseline, page.box.y1):
        return []
    close = (rule for rule in page.rules if 0 < line.box.y - rule.y < _APART * line.size)
    return [_place(rule) for rule in close if rule.x0 < line.box.x0 and line.box.x1 < rule.x1]


def _length(lines: list[Line]) -> int:
    return sum(len(line.text) for line in lines)


def _signature(line: Line, page: Page) -> _Signature:
    """The text without its numbers, and the distance from the nearer edge, since pages may differ in size."""
    if line.font == OCR_FONT:  # neither its place nor its spaces and punctuation are the same twice
        return re.sub(r"\W|\d", "", line.text), 0
    depth = line.baseline if line.baseline < page.box.y else line.baseline - page.box.y1
    return _DIGITS.sub("0", line.text), round(depth / _DRIFT)


def _area_of(line: Line, page: Page, style: Style) -> list[Rect]:
    """All between a header or footer and the page's edge, and the rule under a header."""
    if line.box.y >= page.box.y:
        return [Rect(0, line.box.y0 - 1, page.box.x1, page.box.y1)]
    under = (rule for rule in page.rules if 0 < rule.y - line.baseline < _HEADER_RULE_DROP * style.size)
    rules = [rule for rule in under if rule.width > _HEADER_RULE_WIDTH * style.size]
    return [Rect(0, 0, page.box.x1, line.box.y1 + 1), *rules]


def _running_shapes(pages: list[Page], least: float) -> set[tuple[int, ...]]:
    """The places of the rules, banners and logos on the rim that other pages repeat."""
    places = Counter(place for page in pages for place in set(map(_place, _on_rim(page))))
    return {place for place, count in places.items() if count >= max(least, _RUNNING_ON_RIM)}


def _on_rim(page: Page) -> list[Rect]:
    return [box for box in (*page.rules, *page.boxes, *page.images) if _is_on_rim(box.y, page.box.y1)]


def _place(box: Rect) -> tuple[int, ...]:
    return tuple(map(round, box))


def _is_on_rim(position: float, side: float) -> bool:
    return min(position, side - position) < _RIM * side


def _stamps(pages: list[Page], running: dict[Page, list[Line]], style: Style, least: float) -> set[Line]:
    """Sideways text in the margin. On a page that was turned to be read, the running headers are sideways too."""
    headers = {line.text for lines in running.values() for line in lines if not line.text.isdecimal()}
    sideways = [(page, line) for page in pages for line in page.lines if not line.upright]
    repeats = Counter((line.text, _place(line.box)) for _, line in sideways)
    stamps = set()
    for page, line in sideways:
        is_repeated = repeats[line.text, _place(line.box)] >= max(least, _RUNNING_ON_RIM)
        is_notice = len(line.words) > 2 and _is_on_rim(line.box.x, page.box.x1)
        is_outside = _in_margin(line.box, style, _NUMBER_MARGIN if is_notice else _STAMP_MARGIN)
        if is_repeated or is_outside or (page.rotation and line.text in headers):
            stamps.add(line)
    return stamps


def _in_margin(box: Rect, style: Style, by: float) -> bool:
    return box.x1 < style.left - by * style.size or box.x0 > style.right + by * style.size


def _remove_line_numbers(pages: list[Page], style: Style, on_left: bool) -> None:
    """Runs of rising numbers beside the text. Where only every fifth line has one, it takes several pages to tell."""
    numbers = {page: _numbers_beside_text(page, style, on_left) for page in pages}
    steps = _steps([word for words in numbers.values() for word in words])
    # One on a page's first line may have been dropped as a page number.
    fives = steps.count(_NUMBER_STEP) + steps.count(2 * _NUMBER_STEP)
    counts_in_fives = fives >= max(_FEWEST_FIVES, len(steps) / 2)
    for page, words in numbers.items():
        if words and (counts_in_fives or _is_rising(words)):
            gone = {id(word) for word in words}
            page.furniture += [word.box for word in words]
            kept = (([word for word in line.words if id(word) not in gone], line.upright) for line in page.lines)
            page.lines = [Line(words, upright) for words, upright in kept if words]


def _numbers_beside_text(page: Page, style: Style, on_left: bool) -> list[Word]:
    """From the top down. An algorithm's steps are inside the column."""
    found = []
    for line in page.lines:
        word = line.words[0 if on_left else -1]
        is_number = word.text.isdecimal() and len(word.text) < 6 and (word.box.x < style.middle) == on_left
        if is_number and (_in_margin(word.box, style, _NUMBER_MARGIN) or (on_left and _leads_body(line, style))):
            found.append(word)
    return sorted(found, key=lambda word: word.baseline)


def _steps(numbers: list[Word]) -> list[int]:
    return [int(below.text) - int(above.text) for above, below in pairwise(numbers)]


def _is_rising(numbers: list[Word]) -> bool:
    rising = sum(0 < step <= _NUMBER_STEP for step in _steps(numbers))
    return len(numbers) >= _FEWEST_NUMBERS and rising > _RISING * len(numbers)


def _leads_body(line: Line, style: Style) -> bool:
    """Line numbers that are set close to the text are taken for the column's own edge."""
    at_edge = abs(line.box.x0 - style.left) < _NUMBER_AT_EDGE * style.size
    return len(line.words) > LONG_LINE and at_edge and line.words[0].size < _NUMBER_SIZE * style.size

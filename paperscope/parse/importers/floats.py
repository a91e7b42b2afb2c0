"""Giving another parser's floats the captions that it left beside them, or gave to a neighbour."""

import re
from dataclasses import dataclass, field
from typing import Any

from paperscope.parse.document import warning
from paperscope.parse.labels import EAST_ASIAN_NAME, NUMBER, PREFIX, label_of
from paperscope.parse.pages.geometry import Rect, union
from paperscope.records import Element, Kind

_LABEL = re.compile(rf"\W*(?i:({PREFIX}) )?(?i:(fig|tab|alg|exhibit|{EAST_ASIAN_NAME})[a-z]*)\.? ?({NUMBER})")
_AFTER_A_CAPTIONS_LABEL = re.compile(r" ?[:.|—–]\s|\s+[A-Z][a-z]*\s|$")
_AFTER_A_MENTION = re.compile(r" [a-z]{2,} ")
_KINDS: dict[str, Kind] = {"Figure": "figure", "Table": "table", "Algorithm": "algorithm"}
_NEAR = 50
"""In points: the most between a float and its caption, or between two of its panels."""
_LONGEST_SUBCAPTION = 80
"""In characters. Longer text between two figures parts them."""
_MOST_FLOATS = 100
"""Of one page. With more, they are left as they are."""
_PANEL = re.compile(r"\([a-z]\)")
_SEVERAL_CAPTIONS = "its parser gave it several captions"
_NO_CELLS = "its parser gave no cells, and may have added them to the table before it"
_JOINED = "its parser may have added the rows of the next table"


@dataclass(eq=False)
class Item:
    """An element that may still change."""

    kind: Kind
    page: int
    box: Rect | None
    text: str
    """For a float, what it holds besides its cells."""
    captions: list[str] = field(default_factory=list)
    """Those that begin with a label."""
    subcaptions: list[str] = field(default_factory=list)
    rows: list[list[str]] | None = None
    label: str | None = None
    """Where no caption gives it."""
    is_heading: bool = False
    header_rows: list[int] | None = None
    doubt: str | None = None

    @property
    def is_float(self) -> bool:
        return self.kind in _KINDS.values()

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.rows or self.captions or self.subcaptions)

    @property
    def lacks_caption(self) -> bool:
        return self.is_float and not self.captions and not self.label

    def element(self, with_box: bool) -> Element:
        box = self.box if with_box else None
        bbox = box and (round(box.x0, 1), round(box.y0, 1), round(box.x1, 1), round(box.y1, 1))
        if not self.is_float:
            return Element(kind=self.kind, page=self.page, text=self.text, bbox=bbox, label=self.label)
        label = label_in(self.captions[0]) if self.captions else self.label
        is_ambiguous = self.kind == "table" and len({label_in(caption) for caption in self.captions}) > 1
        doubt = _SEVERAL_CAPTIONS if is_ambiguous else self.doubt
        caption = " ".join(" ".join([*self.captions, *self.subcaptions]).split())
        warnings = [warning("table", doubt)] if doubt else []
        text = "\n".join([caption, *warnings, *map(" | ".join, self.rows or ()), self.text]).strip()
        named = _kind_of(label or "")
        kind = named if named and "algorithm" in (named, self.kind) else self.kind  # a listing may be called a figure
        table: dict[str, Any] = {"rows": self.rows, "header_rows": self.header_rows, "doubt": doubt}
        return Element(kind=kind, page=self.page, text=text, bbox=bbox, label=label, **table)


def label_in(text: str) -> str | None:
    """The label that the text begins with."""
    match = _LABEL.match(text)
    return match and label_of(*match.groups())


def is_mention(text: str) -> bool:
    """Whether it begins like "Table 2 shows"."""
    match = _LABEL.match(text)
    return bool(match and _AFTER_A_MENTION.match(text, match.end()))


def is_caption(text: str) -> bool:
    """Whether it begins like "Table 2: Scores"."""
    match = _LABEL.match(text)
    return bool(match and _AFTER_A_CAPTIONS_LABEL.match(text, match.end()))


def with_right_captions(items: list[Item]) -> list[Item]:
    """The items of one page."""
    floats = [item for item in items if item.is_float]
    if not 0 < len(floats) <= _MOST_FLOATS:
        return items
    uncaptioned = [item for item in floats if item.lacks_caption]
    for item in floats:
        _pass_on_spare_captions(item, floats)
    kept = []
    for item in items:
        is_stray = item.kind == "text" and is_caption(item.text)
        kept += _attach(item, items) if is_stray else [item]
    kept = _with_panels_merged(kept)
    for item in uncaptioned:
        if item.captions:
            _put_in_order(item, kept)
    return kept


def doubt_joined_tables(items: list[Item]) -> None:
    """MinerU joins a table to one that ends the page before, even one with another label, and leaves it empty."""
    last = None
    for table in (item for item in items if item.kind == "table"):
        if table.rows:
            last = table
        elif not table.text or table.captions:
            table.doubt = _NO_CELLS
            if last and last.page < table.page and table.captions and _number_of(table) != _number_of(last):
                last.doubt = _JOINED


def _number_of(item: Item) -> list[int]:
    return _number(item.captions[0]) if item.captions else []


def _kind_of(label: str) -> Kind | None:
    return next((kind for name, kind in _KINDS.items() if name in label), None)


def _fits(caption: str, item: Item) -> bool:
    """A listing, such as a prompt, may be called anything."""
    return item.kind == "algorithm" or _kind_of(label_in(caption) or "") in (None, item.kind)


def _number(caption: str) -> list[int]:
    return [int(part[:9]) for part in re.findall(r"\d+", label_in(caption) or "")]


def _pass_on_spare_captions(item: Item, floats: list[Item]) -> None:
    """Of two stacked floats, one often gets both captions. The lower number goes to the one that comes first."""
    if len({label_in(caption) for caption in item.captions}) <= 1:
        return
    item.captions.sort(key=_number)
    at = floats.index(item)
    for others, end in ((floats[:at][::-1], 0), (floats[at + 1 :], -1)):
        for other in (other for other in others if other.lacks_caption):
            spare = [caption for caption in item.captions if _fits(caption, other)]
            if spare and len(item.captions) > 1:
                item.captions.remove(spare[end])
                other.captions = [spare[end]]


def _attach(stray: Item, items: list[Item]) -> list[Item]:
    """Give a caption that was read as text to its float. Returns what is left in its place."""
    floats = [item for item in items if item.is_float]
    if any(label_in(caption) == label_in(stray.text) for item in floats for caption in item.captions):
        return [stray]
    fitting = sorted((item for item in floats if _fits(stray.text, item)), key=lambda item: _gap(stray, item, items))
    near = [item for item in fitting if _gap(stray, item, items) < _NEAR]
    # The float next to it may have its neighbour's caption.
    stacked = [item for item in fitting if any(_is_stacked(item, other) for other in near)]
    if owner := next((item for item in near + stacked if item.lacks_caption), None):
        owner.captions = [stray.text]
        return []
    if near and near[0].kind == "figure":  # two figures were taken for one
        return [Item("figure", stray.page, near[0].box, "", [stray.text])]
    return [stray]


def _gap(first: Item, second: Item, items: list[Item]) -> float:
    """Where there are no boxes, items that follow each other count as near."""
    if first.box and second.box:
        return max(first.box.x_gap(second.box), first.box.y_gap(second.box))
    return _NEAR * (abs(items.index(first) - items.index(second)) - 1)


def _is_stacked(first: Item, second: Item) -> bool:
    return bool(first.box and second.box and first.box.x_gap(second.box) < 0 <= first.box.y_gap(second.box))


def _put_in_order(owner: Item, items: list[Item]) -> None:
    """Floats of one kind that stand one above the other are numbered from the top."""
    kind = _kind_of(label_in(owner.captions[0]) or "")
    stack = [item for item in items if len(item.captions) == 1 and _kind_of(label_in(item.captions[0]) or "") == kind]
    stack = [item for item in stack if item is owner or _is_stacked(item, owner)]
    stack.sort(key=lambda item: item.box.y0 if item.box else 0)
    for item, caption in zip(stack, sorted((item.captions[0] for item in stack), key=_number), strict=True):
        item.captions = [caption]


def _with_panels_merged(items: list[Item]) -> list[Item]:
    """A figure with no caption is a panel of the figure that it adjoins: the next if that has one, or else the last."""
    return _absorb_panels(_absorb_panels(items[::-1])[::-1])


def _absorb_panels(items: list[Item]) -> list[Item]:
    kept: list[Item] = []
    figure = None
    for item in items:
        if figure and item.kind == "figure" and item.lacks_caption and _is_panel(item, figure, kept):
            figure.box = figure.box and item.box and union((figure.box, item.box))
            figure.subcaptions = sorted([*figure.subcaptions, *item.subcaptions])
            figure.text = f"{figure.text} {item.text}".strip()
            continue
        kept.append(item)
        if item.captions or len(item.text) > _LONGEST_SUBCAPTION:
            figure = item if item.kind == "figure" and item.captions else None
    return kept


def _is_panel(item: Item, figure: Item, before: list[Item]) -> bool:
    is_lettered = any(map(_PANEL.match, item.subcaptions)) and before[-1] is figure
    return is_lettered or _gap(figure, item, [*before, item]) < _NEAR

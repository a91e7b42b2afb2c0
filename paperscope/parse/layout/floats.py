"""The region that each caption describes.

Running text and captions are obstacles, and the rest of the page's ink is cut into pieces. Each caption takes the piece
next to it as a seed, which grows by its nearest pieces until it meets an obstacle or another float.

Distances and costs are in sizes of the body's font.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from paperscope.parse.layout.captions import Caption
from paperscope.parse.layout.frames import find_frames, find_prose, split_between
from paperscope.parse.layout.pieces import Piece, find_pieces
from paperscope.parse.layout.prose import Paragraph
from paperscope.parse.layout.style import Style
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Page

FARTHEST_CAPTION = 7
_FARTHEST_TEXT = 3
"""Between a caption and a paragraph that is its float."""
_OVERLAP = 0.3
_THINNEST, _SHORTEST_RULE = 0.4, 6
"""A thinner piece is a rule, which seeds a float only if it is long."""
_FARTHEST_ASIDE, _LOWEST_BESIDE = 6, 2

# What a seed costs, on top of its distance from the caption.
_ASIDE, _PER_SIZE_ASIDE, _BESIDE = 1.5, 2, 2
_FIGURE_BELOW, _ALGORITHM_ABOVE, _UNRULED = 3, 2, 2.5
_RIVAL = 3.5
"""A seed that costs this much more than the best is no rival to it."""
_CERTAIN = 4.5

_REACHES = ((0.4, 0), (0.9, 0), (1.6, 0), (2.6, 0), (0.9, 1.2), (1.6, 3), (2.6, 6), (4.1, 15))
"""Down and sideways. First only straight out from the caption, so that floats side by side part where theirs do."""
_COLUMN_MARGIN, _PAGE_MARGIN = 0.9, 4
_NEAR, _TOUCHING = 1.6, 0.7
_NOTE_HEIGHT = 1.2
_NOTE_OVERHANG = 2


class _Option(NamedTuple):
    cost: float
    side: str
    piece: Piece


@dataclass(eq=False)
class Float:
    caption: Caption
    box: Rect
    side: str = "none"
    """Where it stands, seen from its caption."""
    closed: bool = False
    """It has rules above and below, so that little but its notes may join it."""
    lines: list[Line] = field(default_factory=list)
    frames: list[Rect] = field(default_factory=list)
    """Its parts that have rules of their own."""


def find_floats(page: Page, captions: list[Caption], style: Style) -> list[Float]:
    """One for each caption. Their lines, and those of the captions, are taken off the page."""
    if not captions:
        return []
    taken = {line for caption in captions for line in caption.lines}
    lines = [line for line in page.lines if line not in taken]
    prose = find_prose(lines, page, style)
    frames = [frame.box for frame in find_frames(page, captions, prose, lines)]
    body = [line for line in prose.body if not any(frame.holds(line.box) for frame in frames)]
    obstacles = [line.box for line in body] + [caption.box for caption in captions]
    pieces = find_pieces(page, obstacles, [caption.box for caption in captions], frames, lines, style)
    if len(tables := [caption for caption in captions if caption.kind == "table"]) > 1:
        pieces = [part for piece in pieces for part in _parts(piece, tables, lines, style.size)]
    floats = _seed(captions, pieces, obstacles, style.size)
    _grow(floats, pieces, obstacles, style)
    for caption in captions:
        if all(found.caption is not caption for found in floats):
            others = [found.box for found in floats] + [other.box for other in captions]
            floats.append(_text_float(caption, prose.paragraphs, others, style.size))
    for found in floats:
        found.lines = [line for line in lines if line not in taken and found.box.holds(line.box)]
        found.frames = [frame for frame in frames if found.box.holds(frame)]
        taken.update(found.lines)
    page.lines = [line for line in lines if line not in taken]
    return floats


def _parts(piece: Piece, captions: list[Caption], lines: list[Line], size: float) -> list[Piece]:
    boxes = [piece.box] if piece.ruled else split_between(piece.box, captions, lines, size)
    return [replace(piece, box=box) for box in boxes]


def _approach(caption: Rect, piece: Rect, size: float) -> tuple[str, float, Rect] | None:
    """On which side of the caption the piece is, how far away, and the space between them."""
    across, down = caption.x_gap(piece) / size, caption.y_gap(piece) / size
    left, right = max(caption.x0, piece.x0), min(caption.x1, piece.x1)
    top, bottom = min(caption.y1, piece.y1), max(caption.y0, piece.y0)
    side = "above" if piece.y < caption.y else "below"
    if across < -_OVERLAP:
        return side, max(0, down), Rect(left, top, right, bottom)
    if across < _FARTHEST_ASIDE and down > 0:
        both = union((caption, piece))
        return side, down + (across + _OVERLAP) * _PER_SIZE_ASIDE + _ASIDE, Rect(both.x0, top, both.x1, bottom)
    if caption.y_gap(piece) < -min(caption.height, piece.height) / 2 and piece.height > _LOWEST_BESIDE * size:
        return "beside", across + _BESIDE, Rect(right, bottom, left, top)
    return None


def _options(caption: Caption, pieces: list[Piece], obstacles: list[Rect], size: float) -> list[_Option]:
    """The nearest piece on each side of the caption, with a cost that is low where it is likely to be the float."""
    box = caption.box
    best: dict[str, _Option] = {}
    for piece in pieces:
        is_rule = piece.box.height < _THINNEST * size
        if is_rule and (caption.kind == "algorithm" or piece.box.width < _SHORTEST_RULE * size):
            continue
        if not (approach := _approach(box, piece.box, size)):
            continue
        side, cost, between = approach
        if cost > FARTHEST_CAPTION or any(obstacle != box and obstacle.overlaps(between) for obstacle in obstacles):
            continue
        if caption.kind == "figure":
            cost += _FIGURE_BELOW if side == "below" else 0
        else:
            cost += 0 if piece.ruled else _UNRULED
            cost += _ALGORITHM_ABOVE if caption.kind == "algorithm" and side == "above" else 0
        if side not in best or cost < best[side].cost:
            best[side] = _Option(cost, side, piece)
    options = sorted(best.values(), key=lambda option: option.cost)
    return [option for option in options if option.cost < options[0].cost + _RIVAL]


def _seed(captions: list[Caption], pieces: list[Piece], obstacles: list[Rect], size: float) -> list[Float]:
    """Captions that have no choice go first, which settles a stack of floats from its end."""
    floats: list[Float] = []
    waiting = list(captions)
    while waiting:
        choices = {caption: options for caption in waiting if (options := _options(caption, pieces, obstacles, size))}
        if not choices:
            break
        certain = [caption for caption, options in choices.items() if len(options) == 1 and options[0].cost <= _CERTAIN]
        caption = min(certain or choices, key=lambda caption: choices[caption][0].cost)
        _, side, piece = choices[caption][0]
        waiting.remove(caption)
        seeds = [piece, *_siblings(piece, caption, captions, pieces, size)]
        box = union(seed.box for seed in seeds)
        floats.append(Float(caption, box, side, closed=piece.ruled and caption.kind != "figure"))
        for seed in seeds:
            pieces.remove(seed)
    return floats


def _siblings(piece: Piece, caption: Caption, captions: list[Caption], pieces: list[Piece], size: float) -> list[Piece]:
    """The ruled tables that stand beside this one, under the same caption."""
    box = caption.box
    rivals = (
        other for other in captions if other is not caption and other.box.y_gap(piece.box) < FARTHEST_CAPTION * size
    )
    if not piece.ruled or caption.kind != "table" or any(rival.box.x_gap(box) > 0 for rival in rivals):
        return []
    level = (other for other in pieces if other.ruled and abs(other.box.y0 - piece.box.y0) < _OVERLAP * size)
    return [other for other in level if other is not piece and box.x0 < other.box.x < box.x1]


def _grow(floats: list[Float], pieces: list[Piece], obstacles: list[Rect], style: Style) -> None:
    by = _OVERLAP * style.size
    for reach, sideways in _REACHES:
        grown = True
        while grown:
            grown = False
            for found in floats:
                others = obstacles + [other.box for other in floats if other is not found]
                for piece in sorted(pieces, key=lambda piece: piece.box.y_gap(found.box)):
                    if _may_join(found, piece, reach, sideways, style):
                        box = union((found.box, piece.box))
                        if not any(box.overlaps(other, by) and not found.box.overlaps(other, by) for other in others):
                            found.box, grown = box, True
                            pieces.remove(piece)


def _may_join(found: Float, piece: Piece, reach: float, sideways: float, style: Style) -> bool:
    box, caption = piece.box, found.caption.box
    down = found.box.y_gap(box) / style.size
    if down > reach or (found.side == "above" and box.y > caption.y1) or (found.side == "below" and box.y < caption.y0):
        return False
    if found.box.holds(box):
        return True
    if not _is_in_line(found, box, sideways, style) or (found.caption.kind == "algorithm" and found.closed):
        return False
    if found.side != "beside" and min(found.box.y, caption.y) < box.y < max(found.box.y, caption.y):
        return True  # it lies between the float and its caption
    if found.closed and not piece.ruled:
        return _is_note(found, piece, style.size)
    return not piece.is_text or down < _NEAR


def _is_in_line(found: Float, box: Rect, sideways: float, style: Style) -> bool:
    """Whether the box is in the float's column, and no further aside than the float may grow for now."""
    caption = found.caption.box
    near = found.box.x_gap(box) / style.size <= sideways if sideways else caption.x0 <= box.x <= caption.x1
    if not near:
        return False
    left, right = style.column(union((caption, found.box)))
    margin = style.size * (_COLUMN_MARGIN if right - left < style.right - style.left else _PAGE_MARGIN)
    return left - margin < box.x < right + margin


def _is_note(found: Float, piece: Piece, size: float) -> bool:
    """Whether a piece outside the float's rules is close and small enough to belong to it."""
    box, down = piece.box, found.box.y_gap(piece.box) / size
    one_line = box.height < _NOTE_HEIGHT * size
    if not one_line and box.width > max(found.box.width, found.caption.box.width) + _NOTE_OVERHANG * size:
        return False
    if piece.is_subcaption:
        return down < _NEAR
    if piece.is_text:
        return down < (0 if found.box.x_gap(box) > 0 else _TOUCHING)
    return down < (_NEAR if one_line else _TOUCHING)


def _text_float(caption: Caption, blocks: list[Paragraph], others: list[Rect], size: float) -> Float:
    """A float of plain text, such as a prompt. Only the paragraph next to the caption is sure to belong to it."""
    box = caption.box
    texts = [block.box for block in blocks if not block.heading]
    near = [text for text in texts if text.x_gap(box) < 0 and 0 <= text.y_gap(box) < _FARTHEST_TEXT * size]
    free = [one for one in near if not any(one.overlaps(other) for other in others)]
    best = min(free, key=lambda one: (caption.kind == "figure" and one.y > box.y, one.y_gap(box)), default=box)
    return Float(caption, best)

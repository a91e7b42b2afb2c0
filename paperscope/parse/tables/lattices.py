"""The grids that a page's rules and shaded cells make."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Page
from paperscope.parse.tables.ruling import MOST_RULES, TOUCHING, outermost, shaded_cells

_FEWEST_LINES = 3
"""Of a lattice, each way: two rows and two columns have this many."""
_LOWEST_FENCE = 3
"""In font sizes."""


def lattices(page: Page) -> list[Rect]:
    """The boxes of rules that cross each other, and of shaded cells that touch."""
    if len(page.verticals) + len(page.boxes) < 2:
        return []
    cells = shaded_cells([box for box in page.boxes[:MOST_RULES] if box.height < page.box.height / 3])
    sides = [side for cell in cells for side in cell.sides()]
    across = (page.rules + [side for side in sides if side.width])[:MOST_RULES]
    down = (_joined(page.verticals[:MOST_RULES]) + [side for side in sides if side.height])[:MOST_RULES]
    found = []
    for horizontals, verticals in _connected(across, down):
        box = union(horizontals + verticals)
        ys, xs = [box.y0, box.y1, *(r.y for r in horizontals)], [box.x0, box.x1, *(r.x for r in verticals)]
        if _distinct(ys) >= _FEWEST_LINES and _distinct(xs) >= _FEWEST_LINES:
            found.append(box)
    return outermost(found)


def fences(page: Page, size: float) -> list[Rect]:
    """The boxes of vertical rules of one height that stand side by side, as in a table that has no others."""
    level: defaultdict[tuple[int, int], list[Rect]] = defaultdict(list)
    for rule in _joined(page.verticals[:MOST_RULES]):
        if rule.height > _LOWEST_FENCE * size:
            level[round(rule.y0), round(rule.y1)].append(rule)
    return [union(rules) for rules in level.values() if _distinct([rule.x for rule in rules]) > 1]


def _joined(pieces: list[Rect]) -> list[Rect]:
    """LaTeX draws a vertical rule row by row."""
    rules: list[Rect] = []
    for piece in sorted(pieces, key=lambda rule: (round(rule.x), rule.y0)):
        if rules and abs(rules[-1].x - piece.x) < 1 and rules[-1].y_gap(piece) < 1:
            rules[-1] = union((rules[-1], piece))
        else:
            rules.append(piece)
    return rules


def _distinct(places: list[float]) -> int:
    return 1 + sum(b - a > 2 * TOUCHING for a, b in pairwise(sorted(places)))


def _connected(across: list[Rect], down: list[Rect]) -> Iterator[tuple[list[Rect], list[Rect]]]:
    if not across or not down:
        return
    h, v = np.array(across)[:, None], np.array(down)[None]
    meets = (h[..., 0] - TOUCHING <= v[..., 2]) & (v[..., 0] <= h[..., 2] + TOUCHING)
    meets &= (h[..., 1] - TOUCHING <= v[..., 3]) & (v[..., 1] <= h[..., 3] + TOUCHING)
    waiting = meets.any(axis=1)
    while waiting.any():
        rows, columns = np.zeros(len(across), bool), np.zeros(len(down), bool)
        new = np.arange(len(across)) == waiting.argmax()
        while new.any():
            rows |= new
            reached = meets[new].any(axis=0) & ~columns
            columns |= reached
            new = meets[:, reached].any(axis=1) & ~rows
        waiting &= ~rows
        yield [across[at] for at in np.flatnonzero(rows)], [down[at] for at in np.flatnonzero(columns)]

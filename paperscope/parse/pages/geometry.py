"""Boxes, in points from the top left of the page."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple


class Rect(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def x(self) -> float:
        return (self.x0 + self.x1) / 2

    @property
    def y(self) -> float:
        return (self.y0 + self.y1) / 2

    def x_gap(self, other: "Rect") -> float:
        """The horizontal distance, or minus the overlap."""
        (x0, _, x1, _), (start, _, end, _) = self, other
        return (x0 if x0 > start else start) - (x1 if x1 < end else end)

    def y_gap(self, other: "Rect") -> float:
        (_, y0, _, y1), (_, start, _, end) = self, other
        return (y0 if y0 > start else start) - (y1 if y1 < end else end)

    def overlaps(self, other: "Rect", by: float = 2) -> bool:
        return self.y_gap(other) < -by and self.x_gap(other) < -by

    def holds(self, other: "Rect") -> bool:
        """Whether the other's centre is inside."""
        x0, y0, x1, y1 = other
        return self.y0 - 1 <= (y0 + y1) / 2 <= self.y1 + 1 and self.x0 - 1 <= (x0 + x1) / 2 <= self.x1 + 1

    def padded(self, by: float) -> "Rect":
        return Rect(self.x0 - by, self.y0 - by, self.x1 + by, self.y1 + by)

    def sides(self) -> list["Rect"]:
        """Its four edges, as boxes with no thickness."""
        x0, y0, x1, y1 = self
        return [Rect(x0, y0, x1, y0), Rect(x0, y1, x1, y1), Rect(x0, y0, x0, y1), Rect(x1, y0, x1, y1)]


make_rect = partial(tuple.__new__, Rect)
"""From an iterable of its edges. It runs no Python, so it is for making thousands."""


def union(boxes: Iterable[tuple[float, ...]]) -> Rect:
    """Of at least one box. The parser calls this so often that plain comparisons, which are quickest, pay off."""
    (left, top, right, bottom), *others = boxes
    for x0, y0, x1, y1 in others:
        if x0 < left:
            left = x0
        if y0 < top:
            top = y0
        if x1 > right:
            right = x1
        if y1 > bottom:
            bottom = y1
    return make_rect((left, top, right, bottom))

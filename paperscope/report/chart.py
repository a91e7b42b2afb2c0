"""Charts laid out for an SVG: score against cost, and values with their intervals."""

from collections.abc import Sequence
from math import ceil, dist, floor, log10
from typing import NamedTuple

from paperscope.report.standings import Board
from paperscope.report.table import Table, brief
from paperscope.text import dollars

LEFT, RIGHT, TOP, BOTTOM = 44, 544, 14, 264
NAMES, ROW = 250, 24
"""In a plot of intervals: the room for names, and the height of a row."""
_FREE_SLOT = 70
"""A logarithmic axis has no zero, so what cost nothing gets a place before it."""


class Point(NamedTuple):
    row: int
    """Its entry's place on the board."""
    x: float
    y: float
    ends: tuple[float, float] | None
    on_frontier: bool
    score: float
    price: str
    label: tuple[float, float]
    """Where its letter stands."""


class Chart(NamedTuple):
    column: str
    by_tokens: bool
    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    frontier: str
    """An SVG path."""
    unpriced: int


class IntervalPlot(NamedTuple):
    title: str
    ticks: list[tuple[float, str]]
    zero: float
    rows: list[tuple[str, bool, float, float, float]]
    """A name, whether it is a control, and where its value and its interval's ends lie."""


class Section(NamedTuple):
    """A further part of the report."""

    title: str
    tables: list[Table]
    plots: list[IntervalPlot]
    notes: list[str]


def interval_plot(title: str, rows: Sequence[tuple[str, bool, float, float, float]]) -> IntervalPlot:
    ticks = _ticks(min(0, *(low for *_, low, _ in rows)), max(0.1, *(high for *_, high in rows)))

    def x(value: float) -> float:
        return round(NAMES + (RIGHT - NAMES) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    placed = [(name, is_control, x(value), x(low), x(high)) for name, is_control, value, low, high in rows]
    return IntervalPlot(title, [(x(tick), f"{tick:g}") for tick in ticks], x(0), placed)


def _ticks(lowest: float, highest: float) -> list[float]:
    """About five round values that cover the range."""
    span = max(highest - lowest, 1e-6)
    step = next(size for m in (1, 2, 5, 10) if (size := m * 10 ** floor(log10(span / 5))) >= span / 5)
    return [step * n for n in range(floor(lowest / step), max(1, ceil(highest / step)) + 1)]


def frontier(costs_and_scores: Sequence[tuple[float, float]]) -> list[bool]:
    """Which points no other one beats in cost or in score while matching it in the other."""
    return [
        not any(other != own and other[0] <= own[0] and other[1] >= own[1] for other in costs_and_scores)
        for own in costs_and_scores
    ]


def chart(board: Board, column: str) -> Chart | None:
    """Of the ranked rows. Where none has a price, as with local models, tokens take its place."""
    entries = {row: entry for row, entry in enumerate(board.entries) if column in entry.ranks}
    by_tokens = not any(entry.total("cost", column) for entry in entries.values())
    prices: dict[int, float] = {}
    for row, entry in entries.items():
        cost = entry.total("cost", column)
        if cost is not None or (by_tokens and entry.tokens(column)):
            prices[row] = entry.tokens(column) if by_tokens else cost or 0
    if not prices:
        return None
    scores = {row: entries[row].score(column) or 0 for row in prices}
    limits = {row: entries[row].interval(column) for row in prices}

    values = [*scores.values(), *(end for own in limits.values() for end in own or ())]
    lowest, highest = min(0, *values), max(values) or 100
    levels = _ticks(lowest, highest)
    paid = [log10(price) for price in prices.values() if price]
    first, last = (floor(min(paid)), floor(max(paid)) + 1) if paid else (0, 1)
    some_are_free = len(paid) < len(prices)
    start = LEFT + 16 + (_FREE_SLOT if some_are_free else 0)

    def x(price: float) -> float:
        return round(start + (log10(price) - first) / (last - first) * (RIGHT - start), 1) if price else LEFT + 24

    def y(score: float) -> float:
        return round(BOTTOM - (score - levels[0]) / (levels[-1] - levels[0]) * (BOTTOM - TOP), 1)

    best = frontier([(prices[row], scores[row]) for row in prices])
    labels = dict(zip(prices, _label_places([(x(prices[row]), y(scores[row])) for row in prices]), strict=True))
    points = []
    for (row, price), on_frontier in zip(prices.items(), best, strict=True):
        ends = (y(own.low), y(own.high)) if (own := limits[row]) else None
        shown = f"{brief(price)} tokens" if by_tokens else dollars(price)
        points.append(Point(row, x(price), y(scores[row]), ends, on_frontier, scores[row], shown, labels[row]))
    steps = sorted((point.x, point.y) for point in points if point.on_frontier)
    multiples = (1, 2, 5) if last - first <= 2 else (1,)
    marks = [m * 10.0**power for power in range(first, last) for m in multiples] + [10.0**last] if paid else []
    marks = [0.0, *marks] if some_are_free else marks
    x_ticks = [(x(mark), brief(mark) if by_tokens else f"${mark:f}".rstrip("0").rstrip(".")) for mark in marks]
    y_ticks = [(y(level), f"{level:g}") for level in levels]
    path = "M{} {}".format(*steps[0]) + "".join(f"H{px}V{py}" for px, py in steps[1:]) + f"H{RIGHT}"
    return Chart(column, by_tokens, points, x_ticks, y_ticks, path, unpriced=len(entries) - len(prices))


def _label_places(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Beside each point, where there is most room."""
    taken = list(points)
    for x, y in points:
        places = [(x + dx, y + dy) for dy in (-9, 9, -21, 21) for dx in (11, -11)]
        taken.append(max(places, key=lambda place: min(12, *(dist(place, other) for other in taken))))
    return taken[len(points) :]

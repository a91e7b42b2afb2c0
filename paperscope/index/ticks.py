"""Shortening the ticks of a plot's axes, which fill a prompt and match any number in a query."""

import math
import re
from collections.abc import Iterator

_NUMBER = r"[-−]?\d{1,12}(?:\.\d{1,12})?[%kKM]?"
_LEAST_TICKS = 4
_NUMBERS = re.compile(rf"(?<!\S){_NUMBER}(?: {_NUMBER}){{{_LEAST_TICKS - 1},}}(?!\S)")


def without_ticks(text: str) -> str:
    """Evenly spaced numbers become their range, as in "0…100". Others may be the data's labels, and stay."""
    return _NUMBERS.sub(lambda numbers: " ".join(_as_ranges(numbers[0].split())), text)


def _as_ranges(numbers: list[str]) -> Iterator[str]:
    values = [float(number.replace("−", "-").rstrip("%kKM")) for number in numbers]
    first = 0
    while first < len(values):
        last = _last_evenly_spaced(values, first)
        if last - first + 1 < _LEAST_TICKS:
            last = first
        yield f"{numbers[first]}…{numbers[last]}" if last > first else numbers[first]
        first = last + 1


def _last_evenly_spaced(values: list[float], first: int) -> int:
    last = first + 1
    while last + 1 < len(values):
        step, next_step = values[last] - values[last - 1], values[last + 1] - values[last]
        if not step or not math.isclose(step, next_step, rel_tol=1e-6):
            break
        last += 1
    return last

"""Ranking metrics, as shares from 0 to 1. A repeated entry counts once, at its first place."""

from collections.abc import Collection, Sequence
from math import log2


def recall(ranked: Sequence[str], relevant: Collection[str], k: int) -> float:
    return sum(entry in relevant for entry in _top(ranked, k)) / len(relevant)


def ndcg(ranked: Sequence[str], relevant: Collection[str], k: int) -> float:
    gain = sum(1 / log2(place + 2) for place, entry in enumerate(_top(ranked, k)) if entry in relevant)
    return gain / sum(1 / log2(place + 2) for place in range(min(k, len(relevant))))


def _top(ranked: Sequence[str], k: int) -> list[str]:
    return list(dict.fromkeys(ranked))[:k]

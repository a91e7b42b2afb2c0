"""How scores add up: within a task, and across the four."""

from collections.abc import Mapping, Sequence
from math import comb
from statistics import fmean

# Not stated by the benchmark: fitted to its 16 published rows, which they reproduce to 0.01.
WEIGHTS = {"reasoning": 0.5, "induction": 0.1, "summary": 0.3, "solution": 0.1}


def mean_metrics(scores: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for score in scores for name in score)
    return {name: fmean(score[name] for score in scores if name in score) for name in names}


def is_stand_in(metric: str) -> bool:
    return metric.startswith("offline_")


def overall(scores: Mapping[str, float]) -> float | None:
    """The weighted score, if all four tasks have one."""
    if not WEIGHTS.keys() <= scores.keys():
        return None
    return sum(weight * scores[task] for task, weight in WEIGHTS.items())


def best_of(k: int, scores: Sequence[float]) -> float:
    """The expected best of k of these scores, drawn without replacement. For right-or-wrong scores it is pass@k."""
    return sum(score * (comb(below, k - 1) / comb(len(scores), k)) for below, score in enumerate(sorted(scores)))

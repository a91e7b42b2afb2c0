"""How well two sets of ratings of the same answers agree."""

from collections.abc import Sequence
from statistics import fmean, pvariance

from paperscope.records import Record


class Agreement(Record):
    """`kappa` and `rank_correlation` are None where ratings that never vary leave them undefined."""

    pairs: int
    identical: float
    """The share of the pairs, 0–100."""
    mean_gap: float
    bias: float
    """How much higher the first ratings are."""
    kappa: float | None
    """Cohen's, with quadratic weights, which for right-or-wrong ratings is the plain one."""
    rank_correlation: float | None
    """Spearman's."""


def agreement(pairs: Sequence[tuple[float, float]]) -> Agreement | None:
    from scipy.stats import spearmanr

    if not pairs:
        return None
    first, second = ([round(pair[side], 6) for pair in pairs] for side in (0, 1))
    gaps = [a - b for a, b in zip(first, second, strict=True)]
    by_chance = pvariance(first) + pvariance(second) + fmean(gaps) ** 2
    return Agreement(
        pairs=len(pairs),
        identical=100 * gaps.count(0) / len(gaps),
        mean_gap=fmean(map(abs, gaps)),
        bias=fmean(gaps),
        kappa=1 - fmean(gap**2 for gap in gaps) / by_chance if by_chance else None,
        rank_correlation=float(spearmanr(first, second)[0]) if min(len(set(first)), len(set(second))) > 1 else None,
    )

"""Scoring a reviewer against human ratings and decisions, beside the humans themselves and a constant guess."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from paperscope.review.parsing import Reviews

CONSTANT = 5.5
"""The middle of the scale."""
LOWEST_ACCEPT = 6
"""ICLR's "marginally above the acceptance threshold"."""
_ERRORS = ("mae", "mse", "mae_loo", "mse_loo")
Scores = Sequence[Mapping[str, float]]


def paper_metrics(written: Reviews, ratings: Sequence[float], accepted: bool) -> dict[str, float]:
    """One paper's figures. A missing rating gives no error figure, and a missing decision is a wrong one."""
    metrics = {
        "accuracy": 100.0 if written.accepted == accepted else 0.0,
        "missing_rating": 0.0 if written.ratings else 100.0,
        "missing_decision": 100.0 if written.accepted is None else 0.0,
        "accepted": float(accepted),
        "human_rating": fmean(ratings),
        "reviews": len(written.reviews),
        "rated_reviews": len(written.ratings),
        "human_yes": fmean(rating >= LOWEST_ACCEPT for rating in ratings),
    }
    if written.accepted is not None:
        metrics["decision"] = float(written.accepted)
    if written.ratings:
        metrics |= {"rating": fmean(written.ratings), **_errors("", fmean(written.ratings), ratings)}
    if len(ratings) > 1:
        gaps = [rating - others for rating, others in zip(ratings, _left_out(ratings), strict=True)]
        metrics |= {"human_mae_loo": fmean(map(abs, gaps)), "human_mse_loo": fmean(gap**2 for gap in gaps)}
    return metrics | _errors("constant_", CONSTANT, ratings)


def aggregate(papers: Scores) -> dict[str, float]:
    from paperscope.scoring.agreement import spearman  # it needs NumPy, and many commands load every task

    def mean(name: str) -> dict[str, float]:
        values = [paper[name] for paper in papers if name in paper]
        return {name: fmean(values)} if values else {}

    truth = [paper["accepted"] for paper in papers]
    votes = [(paper.get("decision") == 1, paper.get("decision") == 0) for paper in papers]
    metrics = _decisions("", truth, votes)
    for name in _ERRORS:
        metrics |= mean(name)
    correlation = spearman([(paper["rating"], paper["human_rating"]) for paper in papers if "rating" in paper])
    if correlation is not None:
        metrics["spearman"] = correlation
    metrics |= mean("missing_rating") | mean("missing_decision")
    if reviews := sum(paper["reviews"] for paper in papers):
        metrics["unrated_reviews"] = 100 * (1 - sum(paper["rated_reviews"] for paper in papers) / reviews)
    metrics |= _decisions("human_", truth, [(paper["human_yes"], 1 - paper["human_yes"]) for paper in papers])
    commoner = fmean(truth) > 0.5
    metrics |= _decisions("constant_", truth, [(commoner, not commoner)] * len(papers))
    for name in ("human_mae_loo", "human_mse_loo", *(f"constant_{error}" for error in _ERRORS)):
        metrics |= mean(name)
    return metrics


def _left_out(ratings: Sequence[float]) -> list[float]:
    """For each reviewer, the mean of the others."""
    return [(sum(ratings) - rating) / (len(ratings) - 1) for rating in ratings] if len(ratings) > 1 else []


def _errors(prefix: str, guess: float, ratings: Sequence[float]) -> dict[str, float]:
    errors = {}
    for suffix, targets in (("", [fmean(ratings)]), ("_loo", _left_out(ratings))):
        if targets:
            errors[f"{prefix}mae{suffix}"] = fmean(abs(guess - target) for target in targets)
            errors[f"{prefix}mse{suffix}"] = fmean((guess - target) ** 2 for target in targets)
    return errors


def _decisions(prefix: str, truth: Sequence[float], votes: Sequence[tuple[float, float]]) -> dict[str, float]:
    """Each vote is the share that says accept and the share that says reject; a missing decision says neither."""
    right, f1 = 0.0, []
    for side, actual in enumerate((truth, [1 - accepted for accepted in truth])):
        hits = sum(vote[side] * real for vote, real in zip(votes, actual, strict=True))
        right += hits
        if size := sum(vote[side] for vote in votes) + sum(actual):
            f1.append(2 * hits / size)
    return {f"{prefix}accuracy": 100 * right / len(truth), f"{prefix}macro_f1": 100 * fmean(f1)}

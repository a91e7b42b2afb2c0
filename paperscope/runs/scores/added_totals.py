"""Adding up what scorers gave. A scorer that lacks any answer has no figures, since the rest may be a biased sample."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from paperscope.runs.store.scored import Added, Scored, ScorerSummary
from paperscope.runs.store.scorer_files import edited_file


def scorer_summaries(
    scorers: Mapping[str, ScorerSummary], scores: Sequence[Scored], metric: str, run_folder: Path
) -> dict[str, ScorerSummary]:
    """`scores` are those that count, with their overrides. Of two scorers that give a metric, the later one stays."""
    found: dict[str, ScorerSummary] = {}
    for name, scorer in scorers.items():
        current = _summary_of(name, scorer, scores, metric, run_folder)
        found = {other: kept for other, kept in found.items() if kept.names.isdisjoint(current.names)}
        found[name] = current
    return found


def _summary_of(
    name: str, scorer: ScorerSummary, scores: Sequence[Scored], metric: str, run_folder: Path
) -> ScorerSummary:
    results = [(scored.added.get(name), (scored.metrics or {}).get(metric)) for scored in scores]
    done = [added for added, score in results if added and added.holds_for(scorer.version, score)]
    edited = {file for file in {file for added in done for file in added.files} if edited_file([file], run_folder)}
    done = [added for added in done if edited.isdisjoint(added.files)]
    files = tuple(dict.fromkeys([*scorer.files, *(file for added in done for file in added.files)]))
    lacking = len(scores) - len(done)
    return ScorerSummary(
        version=scorer.version,
        judge=scorer.judge,
        files=files,
        lacking=lacking,
        metrics=() if lacking else tuple(dict.fromkeys(key for added in done for key in added.metrics)),
        counts={} if lacking else _counts(done),
    )


def _counts(results: Iterable[Added]) -> dict[str, dict[str, int]]:
    counts = defaultdict[str, Counter[str]](Counter)
    for added in results:
        for name, value in added.values.items():
            if isinstance(value, str):
                counts[name][value] += 1
    return {name: dict(counter.most_common()) for name, counter in counts.items()}


def added_means(scorers: Mapping[str, ScorerSummary], scores: Iterable[Scored]) -> dict[str, float]:
    """Of each metric, the mean over the questions that have it. A question counts with the mean of its rollouts."""
    values = defaultdict[str, dict[str, list[float]]](dict)
    for scored in scores:
        for name, value in scored.added_values(scorers).items():
            if not isinstance(value, str):
                values[name].setdefault(scored.id, []).append(value)
    return {name: fmean(map(fmean, by_question.values())) for name, by_question in values.items()}

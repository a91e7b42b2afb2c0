"""The words that qualify a score or a system, and the notes that explain them."""

from collections.abc import Sequence

from paperscope.report.ranking.result import Result
from paperscope.report.ranking.standings import Entry
from paperscope.report.tables.table import Row
from paperscope.runs.store.manifest import SUBMISSION
from paperscope.text import applicable, counted

STAND_IN, OVERRIDDEN = "stand-in", "overridden"
SPREAD = "SD"
_SAMPLE, _INCOMPLETE = "sample", "incomplete"
_GIVEN, _LACKED = "given the cited papers", "lacked cited papers"
_SUBMITTED, _OWN_COST = "submission", "self-reported cost"
_CUT_OFF, _SHORTENED, _PREPRINTS, _ABSTRACTS = "cut off", "shortened", "preprint", "only an abstract"
_NOT_SENT = "not sent"
_WITH_DETAILS = (_NOT_SENT, _CUT_OFF, _SHORTENED, _PREPRINTS, _ABSTRACTS)
_MEANINGS = {
    STAND_IN: "word overlap with the reference, not the judged score.",
    _SAMPLE: "only a sample or a shard of the questions was run. Not ranked.",
    _INCOMPLETE: "questions that failed, are unanswered or have no gold are left out. Not ranked.",
    _CUT_OFF: "so many questions had a reply that stopped at the token limit.",
    _SHORTENED: "so many questions had their material cut to fit the model, on average to the share that is given.",
    _PREPRINTS: "so many of the papers that it was given were preprints, in place of the published versions.",
    _ABSTRACTS: "so many of the papers that it was given had no full text.",
    _NOT_SENT: "the baseline asked for these parameters, and the model did not get them.",
    _GIVEN: "it was handed the papers that each question cites, and did not have to find them.",
    _LACKED: "some of the papers that the questions cite were missing. Not ranked.",
    _SUBMITTED: "its settings and cost are as its authors state them.",
    _OWN_COST: "some or all of its cost is as the system itself states it.",
}


def score_caveats(result: Result) -> tuple[str, ...]:
    summary = result.summary
    words = {_SAMPLE: summary.partial, _INCOMPLETE: summary.unfinished or summary.unscored, STAND_IN: summary.stand_in}
    return tuple(applicable(words | {OVERRIDDEN: summary.overridden} | _losses(result)))


def _losses(result: Result) -> dict[str, int]:
    """For a run that searches, the table's title says what its papers were."""
    summary, asked = result.summary, result.summary.total - result.summary.excluded
    kept = f" to {summary.share_kept:.0%}" if summary.share_kept is not None and summary.share_kept < 1 else ""
    counts = {
        f"{summary.truncated} of {asked} {_CUT_OFF}": summary.truncated,
        f"{summary.shortened} of {asked} {_SHORTENED}{kept}": summary.shortened,
        f"{' and '.join(summary.dropped)} {_NOT_SENT}": len(summary.dropped),
    }
    if (papers := result.manifest.coverage) and summary.gold_context and not result.coverage:
        counts[counted(len(papers.preprints), _PREPRINTS)] = len(papers.preprints)
        counts[f"{papers.abstract_only} with {_ABSTRACTS}"] = papers.abstract_only
    return counts


def system_caveats(entry: Entry, *, shows_cost: bool = True) -> tuple[str, ...]:
    words = {
        _GIVEN: entry.was_given_cited_papers,
        _LACKED: any(result.lacks_papers and not result.coverage for result in entry.results.values()),
        _SUBMITTED: SUBMISSION in entry.system.options,
        _OWN_COST: shows_cost and entry.reports_own_cost,
    }
    return tuple(applicable(words))


def legend(rows: Sequence[Row]) -> list[str]:
    used = {word for row in rows for word in row.caveats} | {
        word for row in rows for cell in row.cells for word in cell.caveats
    }
    used |= {word for word in _WITH_DETAILS for caveat in used if word in caveat}
    notes = [f"{word.capitalize()}: {meaning}" for word, meaning in _MEANINGS.items() if word in used]
    if any(word.startswith(f"{SPREAD} ") for word in used):
        notes.append(f"{SPREAD}: the standard deviation of the runs that are averaged. The interval does not cover it.")
    if counts := "; ".join(f"{row.overridden} for {row.name}" for row in rows if row.overridden):
        notes.append(f"Verdicts that were overridden by hand: {counts}.")
    return notes

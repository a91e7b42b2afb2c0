"""How far the runs have come that the leaderboard cannot rank: those in progress, stopped, failed or blind."""

from collections import Counter
from typing import NamedTuple

from paperscope.report.tables.table import line
from paperscope.report.web.runs import NO_SCORER, OpenRun
from paperscope.runs.store.run import Run
from paperscope.runs.store.states import FINISHED, IN_PROGRESS, INTERRUPTED, NOT_STARTED, STOPPED, WAITING
from paperscope.runs.store.summary import Summary
from paperscope.text import counted, shortened

_CAUSES, _LONGEST_CAUSE = 3, 200
_REPEAT = "Its command continues it."
_ADVICE = {
    IN_PROGRESS: "",
    WAITING: "Its command is working on another run first.",
    STOPPED: _REPEAT,
    INTERRUPTED: _REPEAT,
    NOT_STARTED: f"Its command ended before it came to this run. {_REPEAT}",
    "Failed": "Its command tries the failed questions again.",
    "Partly failed": "Its command tries the failed questions again.",
    "Blind": "Its questions have no gold. To score it, give `paperscope score` a `--data` that has the gold.",
    "Replaced": "The leaderboard shows another run of this system.",
    FINISHED: "An earlier scoring of it did not end.",
}


class Progress(NamedTuple):
    state: str
    answered: int
    failed: int
    total: int
    """Questions times rollouts."""
    spent: float | None
    causes: list[tuple[str, int]]
    """The commonest errors. They may quote a question."""
    reason: str = ""
    """Why it stopped."""
    batches: str = ""
    """What is with a batch service, in a sentence."""

    @property
    def unanswered(self) -> int:
        return max(0, self.total - self.answered - self.failed)

    @property
    def advice(self) -> str:
        return " ".join(filter(None, (self.reason, self.batches, _ADVICE[self.state])))


def is_settled(opened: OpenRun) -> bool:
    """Every scoring of it has ended with no question left, so its logs need not be read."""
    has_summaries = bool(opened.results) and set(opened.scorers) <= opened.summaries.keys()
    return has_summaries and not any(result.summary.unfinished for result in opened.results)


def progress_of(opened: OpenRun, *, is_on_a_board: bool) -> Progress:
    scorer = opened.scorers[-1] if opened.scorers else NO_SCORER
    run, summary, usable = opened.run, opened.summaries.get(scorer), set(opened.usable_ids)
    errors = [attempt.error for attempt in opened.attempts(scorer).values() if attempt.answered.id in usable]
    causes = Counter(filter(None, errors))
    failed = causes.total()
    total = (summary.total - summary.excluded if summary else len(usable)) * run.manifest.system.rollouts
    state, reason = opened.state
    if state == FINISHED and summary:
        state = _state_at_the_end(opened, summary, is_on_a_board)
    usage = run.spent()
    spent = usage.cost if usage else summary.cost if summary else 0

    def shown(text: str) -> str:
        return shortened(line(opened.scrub.error(text)), _LONGEST_CAUSE)

    commonest = [(shown(cause), count) for cause, count in causes.most_common(_CAUSES)]
    answered = min(total, len(errors)) - failed
    return Progress(state, answered, failed, total, spent, commonest, shown(reason), _batches_of(run))


def _batches_of(run: Run) -> str:
    if not (calls := run.ledger.in_batches()):
        return ""
    count = len({call.batch for call in calls})
    return f"Waiting for {counted(len(calls), 'request')} in {'a batch' if count == 1 else f'{count} batches'}."


def _state_at_the_end(opened: OpenRun, summary: Summary, is_on_a_board: bool) -> str:
    if summary.pending:
        return STOPPED
    if summary.failed:
        return "Failed" if summary.failed >= summary.total - summary.excluded else "Partly failed"
    if not summary.has_gold and not opened.results:
        return "Blind"
    return FINISHED if is_on_a_board else "Replaced"

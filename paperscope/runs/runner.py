"""Driving one run to its end: answering what is unanswered, and scoring what is unscored."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from paperscope.data.items import Item
from paperscope.errors import FatalServiceError
from paperscope.models.reply import total
from paperscope.runs.answering import Answerer
from paperscope.runs.folder import Run
from paperscope.runs.records import Summary
from paperscope.runs.scoring import Scorer
from paperscope.runs.services import Services
from paperscope.runs.tally import tally
from paperscope.terminal import progress, say, warn

T = TypeVar("T")
GRACE = 30
"""Seconds that calls in flight are given to end after an interruption."""


class Stopped(FatalServiceError):
    """A run that a fatal fault ended early, with what it had by then."""

    def __init__(self, cause: str, summary: Summary) -> None:
        super().__init__(f"{cause}\nFinished answers are kept, and the same command continues the run.")
        self.summary = summary


async def for_each(things: Sequence[T], work: Callable[[T], Awaitable[None]], services: Services) -> None:
    """After an error or Ctrl-C no new call starts, but those in flight, which are being paid for, may end."""
    queue, errors = iter(things), list[BaseException]()

    def stop(error: BaseException) -> None:
        errors.append(error)
        services.stop(str(error))

    async def worker() -> None:
        while not errors and (thing := next(queue, None)) is not None:
            try:
                await work(thing)
            except Exception as error:
                stop(error)
            await asyncio.sleep(0)  # work that never waits would otherwise be deaf to Ctrl-C

    workers = [asyncio.create_task(worker()) for _ in range(services.spending.concurrency)]
    try:
        await asyncio.wait(workers)
    except asyncio.CancelledError as interruption:
        stop(interruption)
        say(f"Stopping. Calls in flight get {GRACE} s to end; Ctrl-C again gives them up.")
        await asyncio.wait(workers, timeout=GRACE)
        raise
    finally:
        for task in workers:
            task.cancel()
    if errors:
        raise errors[0]


async def drive(run: Run, answerer: Answerer | None, scorer: Scorer, services: Services) -> Summary:
    """Without an answerer, only the answers that the run holds are scored."""
    answers = run.answers()
    rollouts = range(run.manifest.system.rollouts)
    attempts = [(item, rollout) for item in scorer.items if not item.problem for rollout in rollouts]
    done = {attempt for attempt, answered in answers.items() if answered.answer}
    attempts.sort(key=lambda attempt: (attempt[0].question.id, attempt[1]) not in done)
    if answerer and done:
        say(f"{run.name}: {len(done)} of {len(attempts)} answers are already there.")
    services.charge_to(run.ledger)
    errors, headline = Counter[str](), [0.0, 0]

    async def step(attempt: tuple[Item, int]) -> None:
        item, rollout = attempt
        key = (item.question.id, rollout)
        if answerer and key not in done:
            answers[key] = await answerer.answer(item.question, rollout, run)
        answered = answers.get(key)
        scored = await scorer.score(item, rollout, answered.answer) if answered and answered.answer else None
        if error := (answered.error or (scored and scored.error)) if answered else "Not answered yet.":
            errors[str(error)] += 1
        if scored and scored.metrics and scorer.way.metric in scored.metrics:
            headline[:] = headline[0] + scored.metrics[scorer.way.metric], headline[1] + 1
        spent = total(run.ledger.new.values()).cost
        so_far = f"score {headline[0] / headline[1]:.1f}, " if headline[1] else ""
        bar.set_postfix_str(
            f"{so_far}spent {'?' if spent is None else f'${spent:.2f}'}, failed {errors.total()}", False
        )
        bar.update()

    fatal = None
    with progress(f"{run.manifest.task}, {run.manifest.system.baseline}", len(attempts), "answer") as bar:
        try:
            await for_each(attempts, step, services)
        except FatalServiceError as error:
            fatal = str(error)
    summary = tally(run, scorer.task, scorer.items, scorer.way, answers, scorer.current(answers))
    if fatal:
        raise Stopped(fatal, summary)
    for cause, count in errors.most_common(3):
        warn(f"{count} of {len(attempts)} answers failed: {cause}")
    return summary

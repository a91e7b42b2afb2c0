"""Driving one run to its end: answering what is unanswered, and scoring what is unscored."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from paperscope.data.items import Item
from paperscope.errors import FatalServiceError
from paperscope.runs.answering import Answerer
from paperscope.runs.folder import Run
from paperscope.runs.records import Summary
from paperscope.runs.scoring import Scorer
from paperscope.terminal import progress, say, warn

T = TypeVar("T")


class Stopped(FatalServiceError):
    """A run that a fatal fault ended early, with what it had by then."""

    def __init__(self, cause: str, summary: Summary) -> None:
        super().__init__(f"{cause}\nFinished answers are kept, and the same command continues the run.")
        self.summary = summary


async def for_each(things: Sequence[T], work: Callable[[T], Awaitable[None]], concurrency: int) -> None:
    """After an error nothing new starts, but work in flight, which is being paid for, ends before it is raised."""
    queue, errors = iter(things), list[Exception]()

    async def worker() -> None:
        for thing in queue:
            try:
                await work(thing)
            except Exception as error:
                errors.append(error)
            if errors:
                return
            await asyncio.sleep(0)  # work that never waits would otherwise be deaf to Ctrl-C

    await asyncio.gather(*(worker() for _ in range(min(concurrency, len(things)))))
    if errors:
        raise errors[0]


async def drive(
    run: Run, items: Sequence[Item], answerer: Answerer | None, scorer: Scorer, concurrency: int
) -> Summary:
    """Without an answerer, only the answers that the run holds are scored."""
    answers = run.answers()
    usable = [item for item in items if not item.problem]
    done = [item for item in usable if (earlier := answers.get(item.question.id)) and earlier.answer]
    done_ids = {item.question.id for item in done}
    todo = [item for item in usable if item.question.id not in done_ids]
    if answerer and done:
        say(f"{run.name}: {len(done)} of {len(usable)} answers are already there.")

    async def step(item: Item) -> None:
        name = item.question.id
        if answerer and name not in done_ids:
            answers[name] = await answerer.answer(item.question, run)
        if name in answers and (answer := answers[name].answer):
            await scorer.score(item, answer)
        bar.update()

    fatal = None
    with progress(f"{run.manifest.task}, {run.manifest.system.baseline}", len(usable), "question") as bar:
        try:
            await for_each(done + todo, step, concurrency)
        except FatalServiceError as error:
            fatal = str(error)
    summary = scorer.summarise(answers, answerer.client if answerer else None)
    if fatal:
        raise Stopped(fatal, summary)
    errors = [
        answers[item.question.id].error if item.question.id in answers else "Not answered yet." for item in usable
    ]
    errors += [scored.error for scored in scorer.scores.values()]
    for cause, count in Counter(filter(None, errors)).most_common(3):
        warn(f"{count} of {len(usable)} questions failed: {cause}")
    return summary

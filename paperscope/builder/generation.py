"""Making every set's drafts, and passing them through the gates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from paperscope.builder import gates, prose, reasoning
from paperscope.builder.drafts import SUBTASKS, Draft, Dropped
from paperscope.builder.reading import PaperContent
from paperscope.builder.sets import PaperSet
from paperscope.builder.tables import table_questions
from paperscope.builder.writer import Malformed, Writer
from paperscope.data.catalog import title_key
from paperscope.data.task import load_task
from paperscope.errors import ServiceError
from paperscope.scoring.extract import final_answer
from paperscope.scoring.match import exact_match

_TABLES_PER_SET = 4
ATTEMPT = "Question: {question}\n\n{instructions}"


@dataclass
class Job:
    """One row to be. With neither a draft nor a reason for having none, the service failed on it."""

    source: PaperSet
    task: str
    subtask: str
    draft: Draft | None = None
    dropped: Dropped | None = None

    @property
    def kept(self) -> Draft | None:
        return None if self.dropped else self.draft


async def generate(
    sets: Sequence[PaperSet],
    readings: Mapping[str, PaperContent],
    tasks: Sequence[str],
    writer: Writer | None,
    seed: int,
    drop_easy: bool,
) -> list[Job]:
    jobs = []
    if "reasoning" in tasks:
        computed = islice(table_questions(sets, readings, seed), _TABLES_PER_SET * max(len(sets), 10))
        jobs += [Job(PaperSet(draft.papers, ()), draft.task, draft.subtask, draft) for draft in computed]
    if writer:
        jobs += await _written(sets, readings, tasks, writer)
    seen = gates.Deduplicator()
    for job in jobs:  # in a fixed order, so that which of two duplicates stays does not depend on timing
        if job.draft:
            try:
                gates.check(job.draft, readings)
                seen.admit(job.draft)
            except Dropped as dropped:
                job.dropped = dropped
    if writer and drop_easy:
        await _drop_easy([job for job in jobs if job.kept and job.task in ("induction", "reasoning")], readings, writer)
    return jobs


async def _written(
    sets: Sequence[PaperSet], readings: Mapping[str, PaperContent], tasks: Sequence[str], writer: Writer
) -> list[Job]:
    known: dict[str, dict[str, Any]] = {}
    faults: dict[str, str] = {}

    async def learn(paper: str) -> None:
        try:
            known[paper] = await prose.knowledge(writer, readings[paper])
        except Malformed as fault:
            faults[paper] = str(fault)

    async def write(job: Job) -> None:
        one = job.source
        own = [readings[paper] for paper in one.ids]
        try:
            if job.task != "solution":
                author = {"induction": prose.induction, "summary": prose.summary, "reasoning": reasoning.reasoning}
                job.draft = await author[job.task](writer, job.subtask, own, one.entities)
            elif bad := [paper for paper in one.ids if paper in faults]:
                raise Malformed(f"no solution was extracted from {bad[0]}: {faults[bad[0]]}")
            elif all(paper in known for paper in one.ids):
                job.draft = await prose.solution(writer, own, one.entities, known)
        except Malformed as fault:
            job.dropped = Dropped("failed generation", str(fault))
        except Dropped as dropped:
            job.dropped = dropped

    if "solution" in tasks:
        await writer.each("Extracting solutions", list(dict.fromkeys(id for one in sets for id in one.ids)), learn)
    jobs = [Job(one, task, subtask) for one in sets for task in tasks for subtask in SUBTASKS[task]]
    await writer.each("Writing questions", jobs, write)
    return jobs


async def _drop_easy(jobs: Sequence[Job], readings: Mapping[str, PaperContent], writer: Writer) -> None:
    async def attempt(job: Job) -> None:
        draft = job.draft
        assert draft
        prompt = ATTEMPT.format(question=draft.question, instructions=load_task(job.task).instructions)
        try:
            if _is_right(await writer.ask(prompt), draft):
                job.dropped = Dropped("closed-book", writer.name)
                return
            for paper in draft.papers if job.task == "reasoning" else ():
                if _is_right(await writer.ask(prompt, [readings[paper.id].source()]), draft):
                    job.dropped = Dropped("single paper", paper.id)
                    return
        except ServiceError:
            job.draft = None  # a row that could not be checked is not kept
            raise

    await writer.each("Trying questions without their papers", jobs, attempt)


def _is_right(reply: str, draft: Draft) -> bool:
    if draft.task == "reasoning":
        return exact_match(final_answer(reply, "short").text, draft.answer)
    named = title_key(final_answer(reply, "papers").text)
    return 2 * sum(title_key(paper.title) in named for paper in draft.papers) > len(draft.papers)

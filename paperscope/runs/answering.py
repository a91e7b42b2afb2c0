"""Putting one question to a baseline. Nothing here can reach the gold."""

import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from paperscope.data.catalog import Catalog
from paperscope.environment import redact
from paperscope.errors import FatalServiceError, PaperScopeError, Refused
from paperscope.models.client import Client
from paperscope.models.model import Model, Transcript
from paperscope.models.reply import total
from paperscope.parse.library import Library
from paperscope.records import Answer, Paper, Question
from paperscope.runs.baseline import Baseline, Context
from paperscope.runs.evidence import sent_evidence
from paperscope.runs.folder import Run
from paperscope.runs.records import Answered
from paperscope.tools.citations import citations, was_seen
from paperscope.tools.corpus import Corpus
from paperscope.tools.web import Web

if TYPE_CHECKING:
    from paperscope.index.search import Index


@dataclass(frozen=True)
class Answerer:
    baseline: Baseline
    options: dict[str, Any]
    client: Client | None
    catalog: Catalog
    library: Library | None
    index: "Index | None"
    web: Client | None
    cited: dict[str, tuple[Paper, ...]]
    """By question id, for a baseline that declares the need."""

    async def answer(self, question: Question, rollout: int, run: Run) -> Answered:
        """Answer, and write everything that happened to the run."""
        dependencies = self.baseline.dependencies
        with dependencies.watching() if dependencies else nullcontext():
            answered, details = await self.attempt(question, rollout)
        if dependencies:
            dependencies.save(run)
            answered = answered.model_copy(update={"used_other_service": dependencies.uses_other_service})
        details["messages"] = [run.with_images_saved(message) for message in details["messages"]]
        run.answer_log.append(answered.model_dump() | details)
        return answered

    async def attempt(self, question: Question, rollout: int) -> tuple[Answered, dict[str, Any]]:
        transcript, searches, evidence = Transcript(rollout), Transcript(), list[dict[str, Any]]()
        corpus = Corpus(self.library, self.index, evidence, Web(self.web, searches) if self.web else None)
        context = Context(model=Model(self.client, transcript), corpus=corpus, cited=self.cited.get(question.id, ()))
        answer, error, refusal, start = None, None, None, time.monotonic()
        try:
            try:
                given = await self.baseline.solve(question, context, **self.options)
            finally:
                transcript.raise_fault()
                searches.raise_fault()
            answer = _checked(given)
        except FatalServiceError:
            raise
        except Refused as refused:
            answer, refusal = Answer(), str(refused)
        except Exception as failure:  # a fault in a plug-in costs its question, and no other
            error = described(failure)
        sent = sent_evidence(evidence, corpus._texts_read, transcript, question) if transcript.calls else evidence
        pages = defaultdict(set)
        for shown in sent:
            pages[shown["paper"]].add(shown.get("page"))
        cited = citations(answer.text, self.catalog.by_id) if answer and (self.index or self.web) else []
        answered = Answered(
            id=question.id,
            rollout=rollout,
            answer=answer,
            error=error,
            usage=total((transcript.usage, searches.usage)),
            truncated=transcript.truncated,
            shortened=bool(transcript.cuts),
            dropped=transcript.dropped,
            refusal=refusal,
            served=tuple(sorted({call["served"] for call in transcript.calls if call["served"]})),
            finish_reasons=Counter(call["finish_reason"] for call in transcript.calls if call["finish_reason"]),
            seen=self._papers_seen(sent),
            citations=(sum(was_seen(citation, pages) for citation in cited), len(cited)),
        )
        details = {
            "question": question.text,
            "subtask": question.subtask,
            "seconds": round(time.monotonic() - start, 3),
            "evidence": evidence,
            "cuts": transcript.cuts,
            "calls": transcript.calls,
            "messages": transcript.messages,
        }
        return answered, details

    def _papers_seen(self, evidence: list[dict[str, Any]]) -> tuple[str, ...] | None:
        if self.web:
            pages = (Web.paper(shown["paper"], shown["title"], self.catalog) for shown in evidence)
            return tuple(dict.fromkeys(paper.id for paper in pages if paper))
        return tuple(dict.fromkeys(shown["paper"] for shown in evidence)) if self.index else None


def described(failure: Exception) -> str:
    return redact(str(failure) if isinstance(failure, PaperScopeError) else f"{type(failure).__name__}: {failure}")


def _checked(answer: object) -> Answer:
    if isinstance(answer, str):
        return Answer(text=answer)
    if not isinstance(answer, Answer):
        raise PaperScopeError(f"The baseline returned {type(answer).__name__}. Return a string or an Answer.")
    return answer

"""Putting one question to a baseline. Nothing here can reach the gold."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from paperscope.environment import redact
from paperscope.errors import FatalServiceError, PaperScopeError
from paperscope.models.client import Client
from paperscope.models.model import Model, Transcript
from paperscope.parse.library import Library
from paperscope.plugins import Baseline, Context
from paperscope.records import Answer, Paper, Question
from paperscope.runs.folder import Run
from paperscope.runs.records import Answered
from paperscope.tools.corpus import Corpus

if TYPE_CHECKING:
    from paperscope.index.search import Index


@dataclass(frozen=True)
class Answerer:
    baseline: Baseline
    client: Client | None
    library: Library | None
    index: "Index | None"
    cited: dict[str, tuple[Paper, ...]]
    """By question id, for a baseline that declares the need."""

    async def answer(self, question: Question, run: Run) -> Answered:
        """Answer, and write everything that happened to the run."""
        transcript, evidence = Transcript(), list[dict[str, Any]]()
        context = Context(
            model=Model(self.client, transcript),
            corpus=Corpus(self.library, self.index, evidence),
            cited=self.cited.get(question.id, ()),
        )
        answer, error, start = None, None, time.monotonic()
        try:
            answer = _checked(await self.baseline.solve(question, context))
        except FatalServiceError:
            raise
        except Exception as failure:  # a fault in a plug-in costs its question, and no other
            error = described(failure)
        answered = Answered(
            id=question.id,
            answer=answer,
            error=error,
            usage=transcript.usage,
            truncated=any(call["truncated"] for call in transcript.calls),
            shortened=bool(transcript.cuts),
        )
        details = {
            "question": question.text,
            "subtask": question.subtask,
            "seconds": round(time.monotonic() - start, 3),
            "evidence": evidence,
            "cuts": transcript.cuts,
            "calls": transcript.calls,
            "messages": [run.with_images_saved(message) for message in transcript.messages],
        }
        run.answer_log.append(answered.model_dump() | details)
        return answered


def described(failure: Exception) -> str:
    return redact(str(failure) if isinstance(failure, PaperScopeError) else f"{type(failure).__name__}: {failure}")


def _checked(answer: object) -> Answer:
    if not isinstance(answer, Answer):
        raise PaperScopeError(f"The baseline returned {type(answer).__name__}. Return Answer(text=…).")
    return answer

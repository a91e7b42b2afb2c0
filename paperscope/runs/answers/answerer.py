"""Putting one question to a baseline. Nothing here can reach the gold, and nothing needs a run's folder."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from paperscope.data.catalog import Catalog
from paperscope.environment import redact
from paperscope.errors import FatalServiceError, PaperScopeError, Refused
from paperscope.models.client import Client
from paperscope.models.model import Model
from paperscope.models.reply import total
from paperscope.models.spending.ledger import Ledger
from paperscope.models.transcript import AnsweredCall, Transcript
from paperscope.parse.library import Library
from paperscope.plugins import Plugin
from paperscope.plugins.watching import Activity, recording
from paperscope.records import Answer, Paper, Question
from paperscope.runs.answers.evidence import Evidence, evidence_of, pages_in
from paperscope.runs.answers.reported import reported_conversations
from paperscope.runs.code.baseline import Baseline, Context
from paperscope.runs.papers.search import Search
from paperscope.runs.store.answered import Answered, FromCache
from paperscope.runs.store.records import now
from paperscope.runs.store.traces import CallToSort, Trace, share_kept, sorted_into_conversations
from paperscope.text import valid_unicode
from paperscope.tools.citations import by_any_name, citations, was_seen
from paperscope.tools.corpus import Corpus
from paperscope.tools.corpus_state import CorpusState
from paperscope.tools.web import Web


@dataclass
class QuestionState:
    """All that one attempt at a question works with, and adds its record to."""

    question: Question
    rollout: int
    transcript: Transcript
    web_searches: Transcript
    corpus: CorpusState
    activity: Activity

    def raise_fault(self) -> None:
        """A baseline may have caught a fault and guessed, and that guess must not be scored."""
        if self.activity.edit:
            raise self.activity.edit
        self.transcript.raise_fault()
        self.web_searches.raise_fault()
        self.corpus.raise_fault()


class Outcome(NamedTuple):
    answered: Answered
    trace: Trace


@dataclass(frozen=True)
class Answerer:
    baseline: Baseline
    options: dict[str, Any]
    watched: list[Plugin]
    """The parts that run the user's code."""
    client: Client | None
    roles: dict[str, Client]
    """Those that have a model of their own."""
    catalog: Catalog
    library: Library | None
    search: Search | None
    web: Client | None
    cited: dict[str, tuple[Paper, ...]]
    """By question id, for a baseline that declares the need."""
    program_variables: dict[str, str]

    @property
    def encoder_client(self) -> Client | None:
        return self.search.encoder_client if self.search else None

    def new_state(self, question: Question, rollout: int, ledger: Ledger) -> QuestionState:
        """All its calls are charged to the ledger."""
        web_searches = Transcript(self.web, ledger)
        if self.search:
            corpus = self.search.corpus_state(ledger)
        else:
            corpus = CorpusState(library=self.library, web=Web(web_searches) if self.web else None)
        transcript = Transcript(self.client, ledger, rollout)
        return QuestionState(question, rollout, transcript, web_searches, corpus.within(question.scope), Activity())

    async def answer(self, state: QuestionState) -> Outcome:
        """A fault in a plug-in costs its question, and no other. Only a fatal one is raised."""
        answer, error, refusal, start = None, None, None, time.monotonic()
        try:
            answer = await self._solve(state)
        except FatalServiceError:
            raise
        except Refused as refused:
            answer, refusal = Answer(), str(refused)
        except Exception as failure:
            error = described(failure)
        transcript = state.transcript
        sent = evidence_of(state.corpus.handouts, transcript, state.question)
        answered = Answered(
            id=state.question.id,
            rollout=state.rollout,
            question=state.question.text,
            subtask=state.question.subtask,
            answer=answer and answer.model_copy(update={"cost": None, "messages": ()}),
            error=error,
            refusal=refusal,
            reported_cost=answer.cost if answer else None,
            self_reported=bool(answer and (answer.cost is not None or answer.messages)),
            seconds=round(time.monotonic() - start, 3),
            finished=now(),
            **_facts_of_calls(state),
            **self._services_used(state),
            **({} if transcript.reads_unseen else self._what_it_saw(sent, answer)),
        )
        return Outcome(answered, _trace(state, sent, answer))

    async def _solve(self, state: QuestionState) -> Answer:
        question = state.question
        if question.scope and self.library and not state.corpus.visible_library().present:
            raise PaperScopeError(f"Its document {question.scope[0]} is missing, so it was not asked.")
        cited = self.cited.get(question.id, ())
        transcript, roles = state.transcript, (*self.baseline.uses.roles, *self.roles)
        transcript.program_variables = self.program_variables
        models = {role: Model(transcript.for_role(role, self.roles.get(role))) for role in roles}
        context = Context(model=Model(transcript), models=models, corpus=Corpus(state.corpus), cited=cited)
        state.corpus.baselines_context = context
        try:
            with recording(state.activity), self.baseline.plugin.running():
                given = await self.baseline.solve(question, context, **self.options)
        finally:
            state.raise_fault()
        if not isinstance(given, str | Answer):
            raise PaperScopeError(f"The baseline returned {type(given).__name__}. Return a string or an Answer.")
        answer = Answer(text=given) if isinstance(given, str) else given
        return answer.model_copy(update=valid_unicode(dict(answer)))

    def _services_used(self, state: QuestionState) -> dict[str, Any]:
        connected = {plugin for plugin in self.watched if plugin.watcher.connected}
        return {
            "used_other_service": self.baseline.plugin in connected,
            "part_used_other_service": bool(connected - {self.baseline.plugin}),
            "program_connected": state.transcript.program_connected,
        }

    def _what_it_saw(self, sent: Evidence, answer: Answer | None) -> dict[str, Any]:
        if not (self.search or self.web):
            return {}
        pages = pages_in(sent)
        seen = list(pages)
        if self.web:
            papers = (Web.paper(shown["paper"], shown["title"], self.catalog) for shown in sent)
            seen = list(dict.fromkeys(paper.id for paper in papers if paper))
        cited = citations(answer.text, by_any_name(self.catalog)) if answer else []
        return {"seen": tuple(seen), "citations": (sum(was_seen(citation, pages) for citation in cited), len(cited))}


def _facts_of_calls(state: QuestionState) -> dict[str, Any]:
    transcript = state.transcript
    return {
        "usage": total((transcript.usage, state.web_searches.usage)),
        "roles": transcript.usage_by_role,
        "embedded": total(state.corpus.embedding_usage),
        "truncated": transcript.truncated,
        "shortened": bool(transcript.cuts),
        "share_kept": share_kept(transcript.cuts),
        "dropped": transcript.dropped,
        "served": transcript.served,
        "from_cache": FromCache.of(transcript.replies),
        "finish_reasons": Counter(reply.finish_reason for reply in transcript.replies if reply.finish_reason),
    }


def _trace(state: QuestionState, sent: Evidence, answer: Answer | None) -> Trace:
    transcript, found = state.transcript, list(state.corpus.handouts.hits)

    def to_sort(call: AnsweredCall) -> CallToSort:
        parameters = dict(call.parameters)
        tools = list(parameters.pop("tools", ()))
        facts = call.reply.model_dump(exclude={"message"}) | {"parameters": parameters}
        return CallToSort([transcript.messages[at] for at in call.sent], tools, call.reply.message, facts, call.role)

    trace = sorted_into_conversations(map(to_sort, transcript.calls), transcript.messages)
    trace.conversations += reported_conversations(answer.messages if answer else ())
    trace.evidence = sent
    if [entry for entry in sent if "score" in entry] != found:
        trace.retrieved = found
    trace.cuts, trace.stderr = transcript.cuts, transcript.stderr or None
    trace.unanswered_calls = transcript.unanswered_calls
    trace.max_images = transcript.backend.max_images if transcript.calls and transcript.has_model else None
    return trace


def described(failure: Exception) -> str:
    text = str(failure) if isinstance(failure, PaperScopeError) else f"{type(failure).__name__}: {failure}"
    return valid_unicode(redact(text))

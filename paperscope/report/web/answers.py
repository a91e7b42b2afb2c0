"""What the page shows of one run's answer to one question: its verdict, its sources and its trace."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from html import escape

from paperscope.report.answers.reasons import reasons_for
from paperscope.report.answers.trace import Line, Turn, turns_in
from paperscope.report.web.cited import Citations, Passage, with_markdown_tables
from paperscope.report.web.rendering import rendered
from paperscope.report.web.runs import OpenRun
from paperscope.runs.answers.sources import gold_sources
from paperscope.runs.store.attempts import Attempt
from paperscope.runs.store.traces import Trace
from paperscope.text import applicable, counted, dollars
from paperscope.tools.citations import Citation
from paperscope.tools.handouts import OUTLINE, TITLE

_LONGEST_TEXT = 16_000
_SHORTEST_TEXT = 1000
_TRACE_CHARACTERS = 60_000
_JSON_OBJECT = re.compile(r"\{.*\}", re.DOTALL)
Image = Callable[[str], str | None]
"""The name under which the page can ask for an image of the run, if it can."""


def answer_view(opened: OpenRun, attempt: Attempt, trace: Trace, image: Image) -> Line:
    scrub, answered = opened.scrub, attempt.answered
    item = opened.items.get(answered.id)
    sources = gold_sources(item, attempt.answered, trace, opened.run.manifest.system) if item else None
    cite = Citations(trace.evidence or [])
    reply = answered.answer.text if answered.answer else ""
    extracted = attempt.answer or ""
    return {
        "rollout": answered.rollout,
        "finished": answered.finished,
        "outcome": "overlap" if attempt.outcome == "scored" and attempt.is_stand_in else attempt.outcome,
        "score": attempt.score,
        "overridden": bool(attempt.override),
        "reasons": scrub(reasons_for(attempt, with_judge=False, error_text=scrub.error)),
        "judge": [_judge_view(scrub(text)) for text in attempt.judge_replies],
        "answer": rendered(scrub(extracted), cite) if answered.answer else None,
        "reply": rendered(scrub(reply), cite) if reply.strip() != extracted.strip() else None,
        "sources": sources and [source.model_dump() for source in sources],
        "unknown_sources": [paper.title for paper in item.cited] if item and sources is None else [],
        "citations": [
            _citation_view(opened, cite, cited, image, is_known=answered.seen is not None) for cited in cite.cited
        ],
        "facts": _facts(attempt),
    }


def trace_view(opened: OpenRun, trace: Trace, image: Image, *, whole: bool) -> Line:
    conversations = [(conversation.role, turns_in(conversation)) for conversation in trace.conversations]
    steps = (step for _, turns in conversations for turn in turns for step in turn.steps)
    texts = sum(isinstance(part, str) for step in steps for part in step.parts)
    room = min(_LONGEST_TEXT, max(_SHORTEST_TEXT, _TRACE_CHARACTERS // max(1, texts)))

    def shown(part: str | Line) -> str | Line:
        if not isinstance(part, str):
            return {"image": image(str(part.get("url")))}
        text: str = opened.scrub(part)
        return text if whole else _clipped(text, room)

    def turn_view(turn: Turn) -> Line:
        steps = [{"kind": step.kind, "parts": list(map(shown, step.parts))} for step in turn.steps]
        return {"number": turn.number, "repeats": turn.repeats, "steps": steps}

    places = (
        ", ".join(filter(None, (hit.get("title"), _place_of(hit), hit.get("label")))) for hit in trace.evidence or []
    )
    return {
        "evidence": list(dict.fromkeys(places)),
        "conversations": [{"role": role, "turns": list(map(turn_view, turns))} for role, turns in conversations],
    }


def _place_of(entry: Line) -> str | None:
    if entry.get("kind") in (OUTLINE, TITLE):
        return f"its {entry['kind']}"
    return f"page {entry['page']}" if entry.get("page") else None


def _judge_view(reply: str) -> Line:
    """A verdict in JSON is shown as its sentences. Its ratings are among the answer's metrics."""
    with suppress(ValueError, RecursionError):
        fields = json.loads(found[0]) if (found := _JSON_OBJECT.search(reply)) else {}
        if prose := "\n\n".join(value for value in fields.values() if isinstance(value, str) and " " in value):
            return {"source": reply, "html": rendered(prose)["html"] or f"<p>{escape(prose)}</p>"}
    return dict(rendered(reply))


def _citation_view(opened: OpenRun, cite: Citations, cited: Citation, image: Image, *, is_known: bool) -> Line:
    return {
        "title": opened.scrub(cite.titles.get(cited.paper, cited.paper)),
        "notes": cite.notes(cited, is_record_whole=is_known),
        "passages": [_passage_view(opened, passage, image) for passage in cite.passages(cited)],
    }


def _passage_view(opened: OpenRun, passage: Passage, image: Image) -> Line:
    """A paper's text is no Markdown, so only its tables and formulas open rendered."""
    place = ", ".join(filter(None, (f"Page {passage.page}" if passage.page else "", passage.label)))
    if passage.image:
        return {"place": place, "image": image(passage.image)}
    text, is_exact = opened.scrub(passage.text), passage.kind not in ("table", "formula")
    html = rendered(with_markdown_tables(text))["html"] if not is_exact or "$" in text else None
    return {"place": place, "source": text, "html": html, "is_exact": is_exact}


def _facts(attempt: Attempt) -> list[str]:
    usage, seconds = attempt.usage, attempt.answered.seconds
    return applicable(
        {
            counted(usage.calls, "call"): usage.calls,
            counted(usage.input_tokens + usage.output_tokens, "token"): usage.calls,
            dollars(usage.cost): usage.cost,
            f"{seconds or 0:.1f} s": seconds,
        }
    )


def _clipped(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    gap = f"[… {len(text) - room:,} more characters, which `paperscope view` shows …]"
    return f"{text[: room // 2]}\n{gap}\n{text[-room // 2 :]}"

"""OpenReview's records of a submission and its replies, from either API, as a row in Review-5K's shape."""

from collections.abc import Iterable, Mapping
from typing import Any

from paperscope.data.fields import as_text
from paperscope.review.reading import read_rating


def field(note: Mapping[str, Any], name: str) -> str:
    content = note.get("content")
    value = content.get(name) if isinstance(content, dict) else None
    return as_text(value.get("value") if isinstance(value, dict) else value)


def replies_in(note: Mapping[str, Any]) -> list[dict[str, Any]]:
    details = note.get("details")
    found = (
        (details.get("replies") or details.get("directreplies") or details.get("directReplies"))
        if isinstance(details, dict)
        else None
    )
    return [reply for reply in found or [] if isinstance(reply, dict)]


def gold_fields(replies: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """`review_contents`, `rates` and `decision`. The names of the authors and reviewers are not copied."""
    reviews, rates, decision = [], [], ""
    for reply in replies:
        kinds = {str(name).rpartition("/")[2] for name in reply.get("invitations") or [reply.get("invitation")]}
        if "Decision" in kinds or field(reply, "decision"):
            decision = field(reply, "decision")
        elif "Official_Review" in kinds:
            if (rating := read_rating(field(reply, "rating") or field(reply, "recommendation"))) is not None:
                rates.append(int(rating) if rating.is_integer() else rating)
            sections = (
                f"### {name.replace('_', ' ').title()}\n\n{field(reply, name)}" for name in reply.get("content") or ()
            )
            reviews.append({"content": "\n\n".join(["### Reviewer", *sections])})
    return {"review_contents": reviews, "rates": rates, "decision": decision}

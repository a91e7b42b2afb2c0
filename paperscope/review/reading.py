"""Reading reviews, ratings and decisions out of text, in the styles of Review-5K, CycleReviewer and AgentReview."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from paperscope.scoring.extract import without_thinking

_FIELDS = (
    "summary|soundness|presentation|contribution|strengths|weaknesses|questions|flag for ethics review|confidence|"
    "significance and novelty|(?:potential )?reasons for (?:acceptance|rejection)|suggestions for improvement"
)
_HEADING = re.compile(
    rf"""[\#*_ \t-]{{0,12}}(?:\d[.)]\ )?[*_]{{0,2}}
    (?: (?P<reviewer>review(?:er)?(?:\ \#?\d{{1,2}})?)
      | (?P<meta>meta[ -]?review)
      | (?P<decision>(?:paper\ |final\ )?decision)
      | (?P<rating>(?:overall\ |updated\ |final\ ){{0,2}}(?:rating|score))
      | (?P<field>{_FIELDS.replace(" ", "[ ]")})
    ) (?:\ \(1[-–]10\))? [*_\ \t]* (?: :[*_\ \t]* (?P<rest>.*) | $ )""",
    re.IGNORECASE | re.VERBOSE,
)
_SEPARATOR = re.compile(r"\s*\*{10,}\s*")
_RATING = re.compile(r"[\s*_\[(]*(\d{1,3}(?:\.\d+)?)(?![.,]?\d|\s?[-–]\s?\d| to \d)(?:\s*(?:/|out of)\s*(\d+))?")
_VERDICT = re.compile(r"\b(not |cannot |can't |n't )?(?:be )?(accept|reject)", re.IGNORECASE)


class Review(NamedTuple):
    sections: dict[str, str]
    rating: float | None


class Reviews(NamedTuple):
    reviews: list[Review]
    meta_review: str
    accepted: bool | None

    @property
    def ratings(self) -> list[float]:
        return [review.rating for review in self.reviews if review.rating is not None]


def read_rating(text: object) -> float | None:
    """The leading number, if it lies on the scale of 1 to 10. A label may follow it."""
    match = _RATING.match(str(text))
    return float(match[1]) if match and 1 <= float(match[1]) <= 10 and match[2] in (None, "10") else None


def read_decision(text: str) -> bool | None:
    """Whether the first verdict in the text is an acceptance."""
    if re.match(r"[\s\S]{0,40}?(accept\W*(or|/)\W*reject|reject\W*(or|/)\W*accept)", text, re.IGNORECASE):
        return None  # the form, echoed and not filled in
    match = _VERDICT.search(text)
    return (match[2].lower() == "accept") != bool(match[1]) if match else None


def rating_in(text: str) -> float | None:
    """The last rating or score in one person's message."""
    ratings = [read_rating(body) for kind, _, body in _sections(text) if kind == "rating"]
    return next((rating for rating in reversed(ratings) if rating is not None), None)


def read_reviews(text: str) -> Reviews:
    groups: list[dict[str, str]] = [{}]
    meta, accepted, in_meta = "", None, False
    for kind, name, body in _sections(text):
        if kind == "decision":
            accepted = verdict if (verdict := read_decision(body)) is not None else accepted
        elif kind == "meta" or in_meta:  # it may well quote the reviewers and their ratings
            in_meta, meta = True, f"{meta}\n{body}".strip()
        elif kind in ("reviewer", "separator"):
            groups.append({"": body} if body else {})
        elif name:
            key = "rating" if kind == "rating" else name
            if key in groups[-1]:
                groups.append({})
            groups[-1][key] = body
    if accepted is None and (tagged := re.findall(r"<answer>([^<]{1,40})</answer>", without_thinking(text))):
        accepted = read_decision(tagged[-1])
    reviews = [Review(group, read_rating(group.get("rating", ""))) for group in groups if group]
    return Reviews(reviews, meta, accepted)


def _sections(text: str) -> Iterator[tuple[str, str, str]]:
    """Each known heading's kind and name, with the text under it."""
    kind, name, lines = "", "", list[str]()
    for line in re.sub(r"</?answer>", "\n", without_thinking(text)).splitlines():
        heading = _HEADING.match(line.rstrip())
        if heading or _SEPARATOR.fullmatch(line):
            yield kind, name, "\n".join(lines).strip()
            found = (
                {key: value for key, value in heading.groupdict().items() if value} if heading else {"separator": ""}
            )
            lines = [found.pop("rest", "")]
            kind, name = next((key, value.lower()) for key, value in found.items())
        else:
            lines.append(line)
    yield kind, name, "\n".join(lines).strip()

"""The first four phases of review for one paper. What a role may see is decided here, and only here.

A prompt holds nothing of the setting but the role's own traits. So a phase that a setting leaves unchanged sends the
baseline's very request, and the reply cache answers it.
"""

import re

from paperscope.agents.loop import gather_all
from paperscope.models.model import Model
from paperscope.records import Record, Source
from paperscope.review import roles
from paperscope.review.parsing import rating_in, read_decision
from paperscope.review.settings import Setting
from paperscope.scoring.extract import final_answer, without_thinking

MOST_WORDS = 16_384  # as in AgentReview


class Discussion(Record):
    """All that was written about one paper, in the order of the reviewers."""

    reviews: list[str]
    rebuttals: list[str] = []
    updates: list[str] = []
    meta_review: str

    @property
    def first_ratings(self) -> list[float | None]:
        return [rating_in(review) for review in self.reviews]

    @property
    def final_ratings(self) -> list[float | None]:
        return [rating_in(review) for review in self.updates or self.reviews]

    @property
    def unreadable_ratings(self) -> int:
        return sum(rating_in(review) is None for review in self.reviews + self.updates)


async def discuss(model: Model, text: str, setting: Setting) -> Discussion:
    paper = [Source(heading="The paper", text="".join(re.findall(r"\S+\s*", text)[:MOST_WORDS]))]
    numbers = range(1, len(setting.reviewers) + 1)

    async def say(sources: list[Source], *prompt: str) -> str:
        return without_thinking(await model.ask("\n\n".join(filter(None, prompt)), sources))

    async def review(number: int, sources: list[Source], form: str) -> str:
        reviewer = setting.reviewers[number - 1]
        who = [
            roles.REVIEWER.format(number=number),
            *(roles.TRAITS[trait] for trait in reviewer.traits),
            reviewer.persona,
        ]
        if reviewer.knows_authors:
            who.append(roles.AUTHORS[setting.authors])
        scale, rating_line = (roles.SCALE, roles.RATING_LINE) if setting.ratings else (roles.NO_RATING, "")
        return await say(sources, " ".join(filter(None, who)), scale, form.format(rating=rating_line))

    reviews = await gather_all(review(number, paper, roles.REVIEW) for number in numbers)
    forum = [Source(heading=f"Review by Reviewer {n}", text=reviews[n - 1]) for n in numbers]
    rebuttals, updates = [], []
    if setting.rebuttal:
        sources = [[*paper, Source(heading="The review", text=review)] for review in reviews]
        rebuttals = await gather_all(say(own, roles.REBUTTAL) for own in sources)
        forum += [Source(heading=f"The authors' response to Reviewer {n}", text=rebuttals[n - 1]) for n in numbers]
        forum.append(Source(heading="The area chair's request", text=roles.REQUEST))
        for number in numbers:
            updates.append(await review(number, paper + forum, roles.UPDATE))
            forum.append(Source(heading=f"Updated review by Reviewer {number}", text=updates[-1]))
    style = setting.area_chair
    seen = forum if style == "conformist" else paper if style == "authoritarian" else paper + forum
    meta_review = await say(seen, roles.CHAIR, roles.STYLES[style] if style else "", roles.META_REVIEW)
    return Discussion(reviews=reviews, rebuttals=rebuttals, updates=updates, meta_review=meta_review)


async def recommend(model: Model, meta_review: str) -> bool | None:
    """The area chair's decision on this paper alone, or None if it gives none."""
    reply = await model.ask(roles.DECIDE, [Source(heading="The meta-review", text=meta_review)])
    return read_decision(final_answer(reply, "short").text)

"""Whether enough of the corpus is here for a score to mean what it says."""

from collections.abc import Mapping, Sequence

from paperscope.data.items import Item
from paperscope.errors import PaperScopeError
from paperscope.fetch.supply import by_cause
from paperscope.parse.library import Library
from paperscope.runs.plan import RunPlan
from paperscope.runs.store.manifest import Coverage

MOST_MISSING = 0.05


def coverage_of(plan: RunPlan, library: Library) -> Coverage:
    unlisted = plan.dataset.lacking(plan.items_of_all_shards)
    missing, needed = library.missing | unlisted, set(library.papers)
    if not plan.searches_corpus:  # it reads only the cited papers, so the rest of the corpus need not be here
        needed = {paper.id for item in plan.items_of_all_shards for paper in item.handed if plan.gets_cited}
        missing = {paper: cause for paper, cause in missing.items() if paper in needed}
    return Coverage(
        total=len(library.papers) + len(unlisted),
        abstract_only=sum(not library.has_full_text(paper.id) for paper in library.present if paper.id in needed),
        missing=missing,
        preprints=[paper for paper in library.preprints if paper in needed],
    )


def questions_that_need_papers(plans: Sequence[RunPlan]) -> list[Item]:
    """Those of every shard, since shards that had different papers could not be merged."""
    reading = (plan for plan in plans if plan.gets_cited or plan.searches_corpus)
    groups = {id(plan.items_of_all_shards): plan.items_of_all_shards for plan in reading}
    return [item for items in groups.values() for item in items if not item.problem]


def require_coverage(library: Library, plans: Sequence[RunPlan], lacked_before: Mapping[str, str] = {}) -> None:
    """A smaller corpus makes retrieval easier, and a missing source makes a question impossible.

    `lacked_before` are the papers without which a run's stored answers were made.
    """
    strict = [plan for plan in plans if not plan.settings.allow_partial]
    if not strict:
        return
    items, missing = questions_that_need_papers(strict), {**lacked_before, **library.missing}
    reasons = {
        paper.id: missing.get(paper.id, f"{paper.title!r} is not in the corpus list; add a row for it")
        for item in items
        for paper in item.papers
        if paper.id in missing or paper.id not in library.papers
    } | strict[0].dataset.lacking(items)
    problem = f"{len(reasons)} of the papers that the questions cite cannot be read"
    lacks_too_many = len(missing) > MOST_MISSING * len(library.papers)
    if not reasons and lacks_too_many and any(plan.searches_corpus for plan in strict):
        reasons = missing
        problem = f"{len(reasons)} of the corpus's {len(library.papers)} papers cannot be read"
    if reasons:
        remedy = "Supply them, or pass --allow-partial to run without them."
        raise PaperScopeError(f"{problem}:\n{by_cause(reasons, most=8)}\n{remedy}")

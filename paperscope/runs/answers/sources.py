"""Which of the gold's papers and pages an answer's model was shown."""

from typing import Literal

from paperscope.data.items import Item
from paperscope.records import Record
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.images import image_names
from paperscope.runs.store.logs import Line
from paperscope.runs.store.manifest import SUBMISSION, System
from paperscope.runs.store.traces import Trace
from paperscope.tools.handouts import OUTLINE, TITLE

Sight = Literal[
    "seen",
    "never seen",
    "found but not sent",
    "only other parts of the page",
    "only its text, and no image",
    "perhaps, since the prompt was shortened",
]


class GoldPage(Record):
    page: int
    label: str | None
    """The table or figure that holds the evidence."""
    status: Sight


class GoldPaper(Record):
    paper: str
    title: str
    status: Sight
    pages_seen: list[int]
    pages: list[GoldPage]
    """The gold's, where the row names them."""


def gold_sources(item: Item, answered: Answered, trace: Trace, system: System) -> list[GoldPaper] | None:
    """None where the run cannot know: its papers were read out of the harness's sight."""
    searched_unseen = bool(system.corpus or system.web_search) and answered.seen is None
    is_outside = trace.evidence is None or SUBMISSION in system.options or answered.self_reported
    if searched_unseen or is_outside or answered.used_other_service or answered.error:
        return None
    sent, found = trace.evidence or [], trace.retrieved or []
    papers = {paper.id: paper for paper in (*item.cited, *(place.paper for place in item.evidence))}
    sources = []
    for paper in papers.values():
        sent_of_it, found_of_it = ([shown for shown in group if shown["paper"] == paper.id] for group in (sent, found))
        content = [shown for shown in sent_of_it if shown.get("kind") not in (OUTLINE, TITLE)]
        places = dict.fromkeys((place.page, place.label) for place in item.evidence if place.paper.id == paper.id)
        is_seen = bool(sent_of_it) or (bool(system.web_search) and paper.id in (answered.seen or ()))
        sources.append(
            GoldPaper(
                paper=paper.id,
                title=paper.title,
                status="seen" if is_seen else "found but not sent" if found_of_it else "never seen",
                pages_seen=sorted({shown["page"] for shown in content if shown.get("page")}),
                pages=[
                    GoldPage(page=page, label=label, status=_sight(page, label, content, found_of_it, trace))
                    for page, label in (() if system.web_search else places)
                ],
            )
        )
    return sources


def _sight(page: int, label: str | None, sent: list[Line], found: list[Line], trace: Trace) -> Sight:
    def holds_it(shown: Line) -> bool:
        if label and ("text" in shown or "labels" in shown):
            return any(_same_label(other, label) for other in shown.get("labels", [shown.get("label")]))
        return shown.get("page") in (page, None)

    if holding := list(filter(holds_it, sent)):
        if trace.cuts and not any(shown.get("page") for shown in holding):
            return "perhaps, since the prompt was shortened"
        was_pictured = any("image" in shown for shown in holding)
        if any(not shown.keys() & {"text", "labels"} for shown in holding):  # format 1 knew no more than the place
            was_pictured = any(map(image_names, trace.messages))
        is_figure = (label or "").casefold().startswith("fig")
        return "only its text, and no image" if is_figure and not was_pictured else "seen"
    if any(map(holds_it, found)):
        return "found but not sent"
    return "only other parts of the page" if any(shown.get("page") == page for shown in sent) else "never seen"


def _same_label(shown: str | None, label: str) -> bool:
    """`Fig. 2` is `Figure 2`."""
    a, b = (text.casefold().replace(".", " ").split() for text in (shown or "", label))
    return bool(a) and (a[0][:3], a[1:]) == (b[0][:3], b[1:])

"""A candidate row, with the evidence by which it is checked."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from paperscope.fetch.routes import route
from paperscope.records import Element, Paper

SUBTASKS = {
    "induction": ("explicit", "implicit"),
    "reasoning": (
        "Figure-table-chart comparison",
        "Figure-table-chart reasoning",
        "Algorithm reasoning",
        "Formula reasoning",
        "Paper analysis",
    ),
    "solution": ("solution",),
    "summary": ("trend", "gap", "results_comparison"),
}


class Quote(NamedTuple):
    paper: str
    element: Element
    value: str


@dataclass(frozen=True)
class Draft:
    task: str
    subtask: str
    papers: tuple[Paper, ...]
    question: str
    answer: str = ""
    """Empty for induction, whose answer is `papers`."""
    quotes: tuple[Quote, ...] = ()
    calculations: tuple[str, ...] = ()
    labels: Literal["model-labelled", "computed"] = "model-labelled"
    extra: dict[str, Any] = field(default_factory=dict)

    def row(self) -> dict[str, Any]:
        """In the published layout."""
        ids, titles = [paper.id for paper in self.papers], [paper.title for paper in self.papers]
        row: dict[str, Any] = {"question": self.question, "answer": self.answer}
        if self.task == "induction":
            listed = [{"title": paper.title, "id": paper.id} for paper in self.papers]
            row |= {"answer": listed, "type": self.subtask, "source_titles": titles}
        elif self.task == "reasoning":
            row |= {"sub_task": self.subtask, "answer_docs": ids, **self.evidence()}
        else:
            links = [f"https://openreview.net/pdf?id={id}" if route(id) == "openreview" else id for id in ids]
            if self.task == "summary":
                row["prompt_type"] = self.subtask
            row |= {"original_question": self.question, "titles": titles, "pdf_links": links, "num_papers": len(ids)}
        return row | self.extra | {"labels": self.labels}

    def evidence(self) -> dict[str, Any]:
        evidence = [
            {"paper": paper, "page": element.page, "kind": element.kind, "label": element.label, "value": value}
            for paper, element, value in self.quotes
        ]
        needs_image = any(quote.element.kind == "figure" for quote in self.quotes)
        return {"evidence": evidence, "needs_image": needs_image, "derivation": "; ".join(self.calculations)}


class Dropped(Exception):
    """A job gave no row. `gate` names the check that it failed."""

    def __init__(self, gate: str, detail: str) -> None:
        super().__init__(detail)
        self.gate = gate

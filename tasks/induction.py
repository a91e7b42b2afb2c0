"""Find the papers that a description of a topic or a need points to."""

from paperscope import Answer, Gold, Grader, Paper, Question, Task
from paperscope.data.catalog import title_key
from paperscope.scoring.ranking import ndcg, recall

INSTRUCTIONS = """Name the five papers that fit best. End with their full titles inside <answer></answer> tags, \
one on each line, the best first."""


async def score(question: Question, answer: Answer, gold: Gold, grader: Grader) -> dict[str, float]:
    listed = grader.papers(answer)
    grader.notes["papers"] = [entry.id if isinstance(entry, Paper) else None for entry in listed]
    # By title, as the benchmark does: a corpus may list one paper under two ids, and may lack a gold paper.
    ranked = [title_key(entry.title if isinstance(entry, Paper) else entry) for entry in listed]
    relevant = {title_key(paper.title) for paper in gold.papers}
    return {"recall@5": 100 * recall(ranked, relevant, 5), "ndcg@5": 100 * ndcg(ranked, relevant, 5)}


induction = Task(
    name="induction",
    version=1,
    instructions=INSTRUCTIONS,
    answer_kind="papers",
    score=score,
    metric="recall@5",
    subtask_field="type",
    subtasks=("explicit", "implicit"),
)

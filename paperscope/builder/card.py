"""The dataset card and the build's statistics."""

from paperscope.builder.drafts import SUBTASKS
from paperscope.builder.gates import GATES
from paperscope.records import Record

CARD = """# A PaperScope benchmark

Made by `paperscope build tasks` from {papers} papers in {sets} sets, with seed {seed}. The rows cite {cited} papers.
Its scores cannot be compared with those on the published benchmark.{incomplete}

## Labels

No person has checked these labels. Each row's `labels` field says which kind it has.

- {written} rows are model-labelled{model}. The gates check their numbers, not their meaning.
- {computed} rows are computed from parsed table cells. They are as right as the parse.

## Rows

This folder is the development split. `test/` is the test split, and `blind/` its questions without gold. No paper set
is in both splits, though a single paper can be. Keep `test/`, `graph/` and `dropped.jsonl` private, since they give
test answers away. The papers remain under their authors' terms.

| Task | Subtask | Development | Test |
|---|---|---|---|
{rows}

## Gates

A draft is counted at the first gate that it fails. `dropped.jsonl` lists them.

| Gate | Drops a draft when | Dropped |
|---|---|---|
{gates}
"""


class BuildReport(Record):
    format: int
    fingerprint: str
    model: str | None
    seed: int
    papers: int
    sets: int
    cited: int
    rows: dict[str, dict[str, int]]
    """By split and subtask."""
    labels: dict[str, int]
    dropped: dict[str, int]
    failed: int


def card(build: BuildReport) -> str:
    rows = [
        f"| {task} | {subtask} | " + " | ".join(str(split.get(subtask, 0)) for split in build.rows.values()) + " |"
        for task, subtasks in SUBTASKS.items()
        for subtask in subtasks
    ]
    fields = build.model_dump() | {
        "incomplete": f"\n\nIt is incomplete: the model service failed on {build.failed} jobs." if build.failed else "",
        "written": build.labels.get("model-labelled", 0),
        "computed": build.labels.get("computed", 0),
        "model": f", by `{build.model}`" if build.model else "",
        "rows": "\n".join(rows),
        "gates": "\n".join(f"| {gate} | {GATES[gate]} | {count} |" for gate, count in build.dropped.items()),
    }
    return CARD.format(**fields)

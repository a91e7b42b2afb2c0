"""Choosing which of a task's questions to run."""

from collections import defaultdict
from collections.abc import Sequence

from paperscope.data.items import Item
from paperscope.data.jsonl import fold_key
from paperscope.storage import fingerprint


def of_subtasks(items: Sequence[Item], subtasks: Sequence[str]) -> list[Item]:
    wanted = set(map(fold_key, subtasks))
    return [item for item in items if not wanted or fold_key(item.question.subtask or "") in wanted]


def select(items: Sequence[Item], limit: int | None, seed: int = 0) -> list[Item]:
    """Everything, or a seeded sample of the usable rows spread over subtasks. A larger one holds each smaller."""
    usable = [item for item in items if not item.problem]
    if limit is None or limit >= len(usable):
        return list(items)
    groups = defaultdict(list)
    for item in sorted(usable, key=lambda item: fingerprint(seed, item.question.id)):
        groups[item.question.subtask or ""].append(item)
    turns = sorted(
        (turn, fingerprint(seed, name), item.question.id)
        for name, group in groups.items()
        for turn, item in enumerate(group)
    )
    chosen = {question for _, _, question in turns[:limit]}
    return [item for item in usable if item.question.id in chosen]


def of_shard(items: Sequence[Item], shard: tuple[int, int] | None) -> list[Item]:
    """Every Nth question by id, so that the parts are even whatever the order of the file."""
    if not shard:
        return list(items)
    return sorted(items, key=lambda item: item.question.id)[shard[0] - 1 :: shard[1]]

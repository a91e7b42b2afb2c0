"""Choosing which of a task's questions to run."""

from collections import defaultdict
from collections.abc import Sequence

from paperscope.data.items import Item
from paperscope.storage import fingerprint


def select(items: Sequence[Item], limit: int | None) -> list[Item]:
    """Everything, or a fixed sample of the usable rows spread over subtasks. A larger sample holds each smaller one."""
    usable = [item for item in items if not item.problem]
    if limit is None or limit >= len(usable):
        return list(items)
    groups = defaultdict(list)
    for item in sorted(usable, key=lambda item: fingerprint(item.question.id)):
        groups[item.question.subtask or ""].append(item)
    turns = sorted((turn, name, item.question.id) for name, group in groups.items() for turn, item in enumerate(group))
    chosen = {question for _, _, question in turns[:limit]}
    return [item for item in usable if item.question.id in chosen]

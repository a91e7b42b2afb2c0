"""What a submission's ZIP holds."""

import json
import re
from typing import Annotated, Any

from pydantic import Field, field_validator

from paperscope.records import Record
from paperscope.runs.store.manifest import Coverage, System

FORMAT = 1
MANIFEST = "manifest.json"
COVER = "README.md"
TASK_NAME = r"\w[\w-]{0,63}"
IMAGE = re.compile(r"images/[0-9a-f]{16}\.png")

Count = Annotated[int, Field(ge=0, le=10**15)]
Name = Annotated[str, Field(min_length=1, max_length=300)]


def predictions_file(task: str, rollout: int) -> str:
    """Each rollout has its own, so that each is a predictions file by itself."""
    return f"predictions/{task}.rollout-{rollout + 1}.jsonl" if rollout else f"predictions/{task}.jsonl"


class Prediction(Record):
    """The official runner's row, with an id. `answer` is where that runner copies the gold, and stays empty."""

    id: str
    question: str
    answer: str = ""
    prediction: Annotated[str, Field(max_length=2_000_000)]
    messages: list[Any] = []
    termination: Name = "answer"
    papers: Annotated[tuple[Name, ...], Field(max_length=10_000)] = ()
    """Ids, where the system named papers in place of writing their titles."""


class TaskRecord(Record):
    answered: Count
    """The questions that have a prediction in every rollout."""
    unanswered: Count
    coverage: Coverage | None
    cost: Annotated[float, Field(ge=0, le=1e12)] | None
    input_tokens: Count
    output_tokens: Count
    versions: dict[str, str]


class Submission(Record):
    """`manifest.json`."""

    format: int = FORMAT
    name: Name
    system: System
    corpus: Annotated[str, Field(pattern=r"^\w[\w .+-]{0,99}$")]
    papers: str
    """A fingerprint of the corpus list."""
    tasks: Annotated[
        dict[Annotated[str, Field(pattern=f"^{TASK_NAME}$")], TaskRecord], Field(min_length=1, max_length=99)
    ]
    traces: bool
    checksums: dict[str, str]
    """The SHA-256 of every other file."""

    @field_validator("system")
    @classmethod
    def _is_plausible(cls, system: System) -> System:
        text = json.dumps(system.model_dump(), allow_nan=False)
        if len(text) > 100_000 or text.count("{") + text.count("[") > 200:
            raise ValueError("the settings are too large")
        if system.model is not None and not isinstance(system.model.get("name"), str):
            raise ValueError("the model has no name")
        if not 1 <= system.rollouts <= 1000:
            raise ValueError("rollouts must be from 1 to 1000")
        return system

    @property
    def prediction_files(self) -> dict[str, tuple[str, int]]:
        """Each one's task and rollout."""
        pairs = [(task, rollout) for task in self.tasks for rollout in range(self.system.rollouts)]
        return {predictions_file(*pair): pair for pair in pairs}

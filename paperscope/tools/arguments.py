"""The types of the arguments that several tools take."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

Several = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Query = Annotated[str, Field(min_length=1, max_length=4000)]
PaperId = Annotated[str, Field(description="The paper's id or title.")]
PaperIds = Annotated[Sequence[str], Several, Field(description="Only the papers with these ids.")]
KindOrAny = Annotated[
    Literal["any", "text", "figure", "table", "algorithm", "formula"],
    BeforeValidator(lambda value: str(value).strip().lower()),
]
Offset = Annotated[int, Field(ge=0, description="Where to continue.")]
Count = Annotated[int, Field(ge=1, le=20, description="How many results.")]

"""How a model is to be called."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from paperscope.records import Record

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Price = tuple[Dollars, Dollars]
"""US dollars for a million input tokens, and for a million output tokens."""


class ModelSettings(Record):
    """A field left at None takes the model's own value."""

    name: Annotated[str, Field(min_length=1)]
    api_base: str | None = None
    context_window: Annotated[int, Field(ge=256)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    vision: bool | None = None
    price: Price | None = None
    timeout: Annotated[float, Field(gt=0)] = 600

    @field_validator("api_base")
    @classmethod
    def _is_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("it must be a URL like http://localhost:8000/v1")
        return url.strip().rstrip("/")

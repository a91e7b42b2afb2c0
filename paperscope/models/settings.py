"""How a model is to be called."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, ValidationError, field_validator

from paperscope.errors import PaperScopeError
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
        if parts.username or parts.password:
            raise ValueError("it cannot hold a login; put the key in the provider's variable, such as OPENAI_API_KEY")
        return url.strip().rstrip("/")


def model_settings(name: str, price: str | None, flag_prefix: str = "", **fields: Any) -> ModelSettings:
    prices = price and re.split(r"\s*[,/]\s*|\s+", price.replace("$", "").strip())
    if prices is not None and len(prices) != 2:
        raise PaperScopeError(
            f"--{flag_prefix}price takes the dollars for a million input and output tokens, as in 0.15,0.60."
        )
    try:
        return ModelSettings.model_validate({"name": name.strip(), "price": prices, **fields})
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0]).replace("_", "-")
        flag = (flag_prefix.rstrip("-") or "model") if field == "name" else flag_prefix + field
        raise PaperScopeError(f"--{flag}: {first['msg'].removeprefix('Value error, ')}.") from None


def judge_settings(name: str | None, api_base: str | None, price: str | None, timeout: float) -> ModelSettings | None:
    if name is None and (api_base or price):
        raise PaperScopeError("--judge-api-base and --judge-price need --judge to name the judge.")
    return None if name is None else model_settings(name, price, "judge-", api_base=api_base, timeout=timeout)

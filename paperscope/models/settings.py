"""How a model is to be called. A field of `ModelFlags` is a flag of every command that calls a model."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, create_model

from paperscope.errors import PaperScopeError
from paperscope.settings import Flag, Settings


def _checked_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must be a URL like http://localhost:8000/v1")
    if parts.username or parts.password:
        raise ValueError("it cannot hold a login; put the key in the provider's variable, such as OPENAI_API_KEY")
    return url.strip().rstrip("/")


def _two_prices(value: object) -> object:
    prices = re.split(r"\s*[,/]\s*|\s+", value.replace("$", "").strip()) if isinstance(value, str) else value
    if not isinstance(prices, list | tuple) or len(prices) != 2:
        raise ValueError("it takes the dollars for a million input and output tokens, as in 0.15,0.60")
    return prices


Url = Annotated[str, AfterValidator(_checked_url)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Price = Annotated[tuple[Dollars, Dollars], BeforeValidator(_two_prices)]


class ModelFlags(Settings):
    """A field left at None takes the model's own value."""

    api_base: Url | None = Flag("Your vLLM, Ollama or llama.cpp server.", "URL", "Model", judge_twin=True).default(None)
    context_window: int | None = Flag("Prompt and reply together.", "TOKENS", "Model").default(None, ge=256)
    max_tokens: int | None = Flag("The longest reply.", "TOKENS", "Model").default(None, ge=1)
    temperature: float | None = Flag("The model's own by default.", panel="Model").default(None, ge=0, le=2)
    vision: bool = Flag("The model takes images, though LiteLLM does not know it.", panel="Model").default(False)
    no_images: bool = Flag("Send no images, even with --vision.", panel="Model").default(False)
    price: Price | None = Flag(
        "Dollars for a million input and output tokens.", "IN,OUT", "Money", judge_twin=True
    ).default(None)

    def for_model(self, name: str, flag: str = "--model") -> "ModelSettings":
        if not name.strip():
            raise PaperScopeError(f"{flag} is empty. Name a model, as in {flag} gpt-5-mini.")
        return ModelSettings(name=name.strip(), **{field: getattr(self, field) for field in ModelFlags.model_fields})


class ModelSettings(ModelFlags):
    name: str
    timeout: float = 600


def _twin_fields() -> dict[str, Any]:
    twins = {}
    for name, field in ModelFlags.model_fields.items():
        if (flag := Flag.of(field)).judge_twin:
            twin = Flag(f"As --{name.replace('_', '-')}, for the judge.", flag.metavar, "Judge")
            twins[f"judge_{name}"] = (field.rebuild_annotation(), twin.default(field.default))
    return twins


_TWINS = _twin_fields()


class JudgeFlags(create_model("Twins", __base__=Settings, **_TWINS)):  # type: ignore[misc]
    judge: str | None = Flag("The model that judges.", "MODEL", "Judge").default(None)

    def for_judge(self) -> ModelSettings | None:
        given = self.model_dump(include=set(_TWINS), exclude_defaults=True)
        if self.judge is not None:
            flags = ModelFlags(**{name.removeprefix("judge_"): value for name, value in given.items()})
            return flags.for_model(self.judge, "--judge")
        if given:
            raise PaperScopeError(f"--{min(given).replace('_', '-')} needs --judge to name the judge.")
        return None

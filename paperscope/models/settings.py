"""How a model is to be called. A field of `ModelFlags` is a flag of every command that calls a model."""

import os
import re
from copy import deepcopy
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, create_model

from paperscope.environment import keep_secret
from paperscope.errors import PaperScopeError
from paperscope.key_values import HIDDEN, KeyValues, recorded_parameters, typed_value
from paperscope.settings import Flag, Panel, Settings

_DECIMAL_COMMAS = re.compile(r"\d+,\d+(\s*/\s*|,?\s+)\d+(,\d+)?|0,\d+,\d+,\d+")
"""As in 0,15/0,60, which must not be read as four prices."""
_HAVE_FLAGS = {name: name.replace("_", "-") for name in ("temperature", "max_tokens", "reasoning_effort", "api_base")}
_HAVE_FLAGS |= {"max_completion_tokens": "max-tokens", "api_key": "api-key-env", "model": "model", "timeout": "timeout"}
_RESERVED = {"messages", "tools", "tool_choice", "stream", "stream_options", "n", "base_url"}
_RESERVED |= {"drop_params", "additional_drop_params", "mock_response", "fallbacks", "num_retries", "max_retries"}


def _checked_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must be a URL like http://localhost:8000/v1")
    if parts.username or parts.password:
        raise ValueError("it cannot hold a login; put the key in the provider's variable, such as OPENAI_API_KEY")
    return url.strip().rstrip("/")


def _prices(value: object) -> object:
    prices = re.split(r"\s*[,/]\s*|\s+", value.replace("$", "").strip()) if isinstance(value, str) else value
    is_listed = isinstance(prices, list | tuple) and 2 <= len(prices) <= 4
    if not is_listed or _DECIMAL_COMMAS.fullmatch(str(value)):
        raise ValueError("it takes the dollars for a million input, output and perhaps cached tokens, as in 2,8,0.5")
    return prices


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name.strip()):
        raise ValueError("it takes the name of an environment variable, such as MY_API_KEY, and not the key itself")
    return name.strip()


def _nested(given: dict[str, Any]) -> dict[str, Any]:
    """`extra_body.top_k=20` sets one key of an object."""
    parameters: dict[str, Any] = {}
    for path, value in given.items():
        *parents, name = path.split(".")
        if (first := (*parents, name)[0]) in _HAVE_FLAGS:
            raise ValueError(f"set {first} with its own flag, --{_HAVE_FLAGS[first]}")
        if first in _RESERVED or not first:
            raise ValueError(f"{first!r} is PaperScope's to set")
        holder = parameters
        for parent in parents:
            if not isinstance(holder := holder.setdefault(parent, {}), dict):
                raise ValueError(f"{parent} is given both a value and keys")
        holder[name] = deepcopy(typed_value(value, as_text=parents == ["extra_headers"]))
    for name in ("extra_body", "extra_headers", "extra_query"):
        if not isinstance(parameters.get(name, {}), dict):
            raise ValueError(f"{name} takes a JSON object, or one key at a time, as in {name}.NAME=VALUE")
    return parameters


Url = Annotated[str, AfterValidator(_checked_url)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Price = Annotated[tuple[Dollars, ...], BeforeValidator(_prices)]
"""Of input and output, and perhaps of reading and writing the prompt cache."""
Effort = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]
Revision = Annotated[str, BeforeValidator(str), StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
"""It may be given as a number, such as a training step."""
VariableName = Annotated[str, AfterValidator(_variable_name)]
Params = Annotated[KeyValues, AfterValidator(_nested)]


def _twinned(help: str, metavar: str | None = None, panel: Panel = "Model") -> Flag:
    return Flag(help, metavar, panel, judge_twin=True)


class ModelFlags(Settings):
    """A field left at None takes the model's own value."""

    api_base: Url | None = _twinned("Your vLLM, Ollama or llama.cpp server.", "URL").default(None)
    api_key_env: VariableName | None = _twinned("The environment variable that holds its key.", "NAME").default(None)
    model_revision: Revision | None = _twinned("Your name for the weights that it serves.", "NAME").default(None)
    context_window: int | None = Flag("Limit for prompt plus reply.", "TOKENS", "Model").default(None, ge=256)
    max_tokens: int | None = _twinned("The longest reply, reasoning included.", "TOKENS").default(None, ge=1)
    temperature: float | None = _twinned("By default, the model's own.").default(None, ge=0, le=2)
    reasoning_effort: Effort | None = _twinned("Such as none, low, medium or high.", "LEVEL").default(None)
    thinking_budget: int | None = _twinned("Tokens to think with; 0 for none.", "TOKENS").default(None, ge=0)
    param: Params = _twinned("Any other parameter, such as top_p=0.9. May repeat.", "KEY=VALUE").default({})
    vision: bool = Flag("The model takes images, though LiteLLM does not know it.", panel="Model").default(False)
    no_images: bool = Flag("Send no images, even with --vision.", panel="Model").default(False)
    price: Price | None = _twinned("Dollars for a million tokens.", "IN,OUT[,CACHED]", "Cost and speed").default(None)
    batch: bool = _twinned("Half the price, in up to a day a round.", panel="Cost and speed").default(False)

    def for_model(self, name: str, flag: str = "--model") -> "ModelSettings":
        if not name.strip():
            raise PaperScopeError(f"{flag} is empty. Name a model, as in {flag} gpt-5-mini.")
        twin = "--judge-" if flag == "--judge" else "--"
        if self.reasoning_effort and self.thinking_budget is not None:
            raise PaperScopeError(f"{twin}reasoning-effort and {twin}thinking-budget set the same thing. Give one.")
        if self.thinking_budget and self.max_tokens and self.thinking_budget >= self.max_tokens:
            raise PaperScopeError(f"{twin}max-tokens counts the thinking too, so raise it above {twin}thinking-budget.")
        if self.batch and "service_tier" in self.param:
            raise PaperScopeError(f"A batch has no service tier. Give {twin}batch or the tier, and not both.")
        if HIDDEN in str(self.param):
            raise PaperScopeError(f"A parameter held a secret, which no run records. Give them all with {twin}param.")
        flags = {field: getattr(self, field) for field in ModelFlags.model_fields}
        return ModelSettings(name=name.strip(), batch_flag=f"{twin}batch", **flags)


class ModelSettings(ModelFlags):
    name: str
    timeout: float = 600
    batch_flag: str = "--batch"

    def advanced(self) -> dict[str, Any]:
        """The reasoning settings and parameters that shape replies, with their secrets hidden."""
        chosen = self.model_dump(include={"reasoning_effort", "thinking_budget"}, exclude_defaults=True)
        shaping = {name: value for name, value in self.param.items() if name != "service_tier"}
        return chosen | {"param": recorded_parameters(shaping)} if shaping else chosen

    @property
    def service_tier(self) -> str | None:
        """Such as `flex`. It decides the price and the wait, and not the reply."""
        tier = self.param.get("service_tier")
        return None if tier is None else str(tier)

    def api_key(self) -> str:
        if not (key := os.environ.get(self.api_key_env or "", "").strip()):
            variable = self.api_key_env if str(self.api_key_env).isupper() else "that you named"  # it may be a key
            raise PaperScopeError(f"The environment variable {variable} is not set. Put the key for {self.name} in it.")
        keep_secret(key)
        return key


def _twin_fields() -> dict[str, Any]:
    twins = {}
    for name, field in ModelFlags.model_fields.items():
        if (flag := Flag.of(field)).judge_twin:
            twin = Flag(f"As --{name.replace('_', '-')}, for the judge.", flag.metavar, "Judge")
            checks = [item for item in field.metadata if item is not flag]
            twins[f"judge_{name}"] = (Annotated[field.annotation, *checks, twin], field.default)
    return twins


_TWINS = _twin_fields()


class _JudgeName(Settings):
    judge: str | None = Flag("The model that judges answers.", "MODEL", "Judge").default(None)


class JudgeFlags(create_model("Twins", __base__=_JudgeName, **_TWINS)):  # type: ignore[misc]
    def for_judge(self) -> ModelSettings | None:
        given = self.model_dump(include=set(_TWINS), exclude_defaults=True)
        if self.judge is not None:
            flags = ModelFlags(**{name.removeprefix("judge_"): value for name, value in given.items()})
            return flags.for_model(self.judge, "--judge")
        if given:
            raise PaperScopeError(f"--{min(given).replace('_', '-')} needs --judge to name the judge.")
        return None

"""LiteLLM, which takes about two seconds to import. A command that calls no model does without it."""

import gc
import os
import sys
import threading
import warnings
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paperscope.collector import collector_paused
from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.plugins.watching import unwatched
from paperscope.records import Record
from paperscope.storage import fingerprint, read_json, write_json

if TYPE_CHECKING:
    from tiktoken import Encoding

FORMAT = 1
OLLAMA = ("ollama", "ollama_chat")
_QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",
}
"""These keep it from fetching its own tables and from reading `.env`."""
_ASKED_LIVE = ("huggingface", "lemonade")
"""For these providers LiteLLM asks a server, whose answer may change."""
_importing = threading.Lock()
_stock_table: dict[str, dict[str, Any]] = {}
"""Its table of models before any code of the user's could register one. Empty if that code imported LiteLLM first."""


class ModelFacts(Record):
    """What LiteLLM makes of a model's name."""

    format: int = FORMAT
    model: str
    provider: str
    spellings: list[str]
    """`gpt-4o-mini` and `openai/gpt-4o-mini` are one model."""
    known: dict[str, Any]
    """Its entry in the table of prices and limits. Empty for an unknown model."""


def load_litellm() -> Any:
    with _importing, unwatched():
        return _imported()


def start_loading() -> threading.Thread:
    """The import then goes on while other work waits for the disk or for an encoder."""
    (thread := threading.Thread(target=load_litellm)).start()
    return thread


async def close_connections() -> None:
    if _imported.cache_info().currsize:
        await load_litellm().close_litellm_async_clients()


def facts_of(name: str) -> ModelFacts | None:
    """None if LiteLLM cannot tell who serves the model. The answer is stored for as long as LiteLLM is unchanged."""
    _keep_quiet()
    variables = sorted(item for item in os.environ.items() if "LITELLM" in item[0])
    installed = (_package_folder() / "__init__.py").stat()
    file = home() / "litellm" / f"{fingerprint(name, variables, installed.st_mtime_ns, installed.st_size)}.json"
    has_own_table = os.environ["LITELLM_LOCAL_MODEL_COST_MAP"].casefold() == "true"
    if has_own_table and "litellm" not in sys.modules:
        with suppress(OSError, PaperScopeError, ValueError):
            return ModelFacts(**read_json(file, FORMAT))
    facts = _look_up(name)
    if facts and has_own_table and facts.provider not in _ASKED_LIVE and load_litellm().model_cost == _stock_table:
        with suppress(OSError, TypeError):
            write_json(file, facts.model_dump())
    return facts


@cache
def openai_tokenizer() -> "Encoding":
    """From the copy that comes with LiteLLM, since tiktoken would download it."""
    with unwatched():
        import tiktoken

        os.environ["TIKTOKEN_CACHE_DIR"] = str(_package_folder() / "litellm_core_utils" / "tokenizers")
        return tiktoken.get_encoding("cl100k_base")


def _look_up(name: str) -> ModelFacts | None:
    if not (route := _route_of(name)):
        return None
    model, provider = route
    known = {}
    if provider not in OLLAMA:  # that look-up calls Ollama's default address, whatever --api-base says
        with suppress(Exception):  # LiteLLM raises a bare Exception for some unknown models
            known = dict(load_litellm().get_model_info(name))
    spellings = [other for other in dict.fromkeys((name, f"{provider}/{model}", model)) if _route_of(other) == route]
    return ModelFacts(model=model, provider=provider, spellings=spellings, known=known)


def _route_of(name: str) -> tuple[str, str] | None:
    litellm = load_litellm()
    try:
        model, provider, *_ = litellm.get_llm_provider(name)
    except litellm.BadRequestError:
        return None
    return str(model), str(provider)


@cache
def _package_folder() -> Path:
    spec = find_spec("litellm")
    assert spec and spec.origin
    return Path(spec.origin).parent


def _keep_quiet() -> None:
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)


@cache
def _imported() -> Any:
    _keep_quiet()
    is_untouched = "litellm" not in sys.modules
    # The import makes a million objects that live for good, and the collector would walk them again and again.
    with collector_paused():
        import litellm

        from paperscope.models.backends.streaming import stream_beneath

        gc.freeze()
    if is_untouched:
        _stock_table.update({model: dict(entry) for model, entry in litellm.model_cost.items()})
    warnings.filterwarnings("ignore", ".*using the `ReadOnly` qualifier")  # about LiteLLM's own types
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    stream_beneath(litellm.llms.custom_httpx.http_handler.AsyncHTTPHandler)
    return litellm

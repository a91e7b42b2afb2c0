"""Classifying a model service's errors: retry, fail the question, or stop the run."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from email.utils import parsedate_to_datetime

from paperscope.environment import redact
from paperscope.errors import ContextOverflow, FatalServiceError, ServiceError
from paperscope.models.reply import TransientError

_NO_CREDIT = re.compile(r"insufficient[_ ](quota|balance|credit)|exceeded your current quota|credit balance")
_TOO_LONG = re.compile(r"context[_ ]?(length|size|window)|prompt is too long|too many tokens")
_NO_KEY = re.compile(r"missing credentials|api_key client option must be set|api key not valid|api_key is not set")
_NO_MODEL = re.compile(
    r"model_not_found|invalid model|not a valid model|unknown model|model \S+ (does not exist|not found)"
)
_UNSUPPORTED = re.compile(
    r"unsupported|n[o']t support|unrecogni[sz]ed|unknown (param|field|arg)"
    r"|not (allowed|permitted)|deprecated|cannot both"
)


def classified(error: Exception, name: str) -> ServiceError:
    status = getattr(error, "status_code", None)
    lowered = str(error).casefold()
    detail = redact(" ".join(str(error).split("\nTraceback")[0].split()))[:400] or type(error).__name__
    root = _root_cause(error)
    rejected = isinstance(status, int) and 400 <= status < 500 and status not in (408, 409, 429)
    if rejected and _TOO_LONG.search(lowered):
        return ContextOverflow(f"The prompt is too long for {name}. Give its --context-window. ({detail})")
    # Gemini's rate limit reads like OpenAI's out-of-credit error, except that it says when to retry.
    if status == 402 or (_NO_CREDIT.search(lowered) and not re.search(r"retry ?(in|delay)", lowered)):
        return FatalServiceError(f"The account for {name} is out of credit. Top it up. ({detail})")
    if status in (401, 403) or _NO_KEY.search(lowered):
        return FatalServiceError(
            f"{name} needs a valid key in its provider's variable, such as OPENAI_API_KEY. ({detail})"
        )
    if status == 404 or (rejected and _NO_MODEL.search(lowered)):
        return FatalServiceError(f"{name} was not found. Check the name and the API base. ({detail})")
    # LiteLLM makes up a 4xx status for an error in the body of a 200, and raises it from a bare Exception.
    if rejected and type(root) is not Exception:
        return ServiceError(f"{name} rejected the request. ({detail})")
    busy = status in (429, 503, 529)
    http_error = getattr(getattr(root, "response", None), "is_error", False)
    billed = not (busy or http_error or isinstance(root, ConnectionRefusedError))
    return TransientError(f"{name} did not answer. ({detail})", wait=_retry_after(error), busy=busy, billed=billed)


def refused_parameter(error: Exception, sent: Iterable[str]) -> str | None:
    """Which of the sent parameters the error rejects."""
    lowered = str(error).casefold()
    if getattr(error, "status_code", None) not in (400, 422) or not _UNSUPPORTED.search(lowered):
        return None
    named = [(match.start(), name) for name in sent if (match := re.search(rf"\b{name}\b", lowered))]
    return min(named)[1] if named else None


def _root_cause(error: BaseException) -> BaseException:
    for _ in range(20):  # a chain of causes can be cyclic
        error = error.__cause__ or error.__context__ or error
    return error


def _retry_after(error: Exception) -> float | None:
    headers = getattr(error, "litellm_response_headers", None) or {}
    value = str(headers.get("retry-after"))
    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        with suppress(TypeError, ValueError):
            return max(0.0, read(value))
    return None

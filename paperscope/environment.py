"""What the process's environment decides: where caches live, what is secret or trusted, and what a program sees."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path

# ONNX Runtime, which runs the encoder and OCR, otherwise reports to Microsoft from the moment that it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

CERTIFICATE_REMEDY = "If your network inspects TLS, set SSL_CERT_FILE to a file that holds its CA certificate"
# OPENAI_API_KEY and HF_TOKEN_2, but not TOKENIZER_NAME or KEYWORD.
_SECRET_NAME = re.compile(r"(KEY|TOKEN)S?(?![A-Z])|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
_SURELY_SECRET_NAME = re.compile(r"(API|ACCESS)_?KEY|(^|_)TOKENS?(_\d+)?$|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
_LIKE_A_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^\s/~]\S{11,}|[^\s/~]\S{23,}")
_URL = re.compile(r"(https?://)(?:[^/\s]*@)?([^\s?#]*)(?:\?\S*)?", re.IGNORECASE)
# A shorter value is a placeholder such as "test", and hiding it would garble messages.
_SHORTEST_SECRET = 8
_given_secrets: set[str] = set()
_FOR_PROGRAMS = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|(DY)?LD_LIBRARY_PATH"
    r"|VIRTUAL_ENV|CONDA_PREFIX|PYENV_(ROOT|VERSION)|PYTHON(PATH|HOME|USERBASE|HASHSEED)|NODE_PATH|JAVA_HOME"
    r"|CUDA_(HOME|VISIBLE_DEVICES)|(OMP|MKL)_NUM_THREADS|HF_(HOME|HUB_CACHE|HUB_OFFLINE)"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|(?i:(https?|all|no)_proxy)"
)
"""What a program needs to start and to load its libraries. Any other variable may hold a key, or lead to the gold."""


def home() -> Path:
    """The folder for PDFs, parses, indexes and cached replies."""
    chosen = os.environ.get("PAPERSCOPE_HOME")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("paperscope", appauthor=False)


def offline() -> bool:
    """Whether requests for papers and datasets are forbidden."""
    return os.environ.get("PAPERSCOPE_OFFLINE", "").strip().casefold() not in ("", "0", "false", "no", "off")


def causes(error: BaseException) -> list[BaseException]:
    """The error, the one that it was raised from, and so on down to the first."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain


def is_untrusted_certificate(error: BaseException) -> bool:
    import ssl

    return any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes(error))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_outside_program() -> dict[str, str]:
    """The variables that an outside program inherits."""
    passed = {name: value for name, value in os.environ.items() if _FOR_PROGRAMS.fullmatch(name)}
    for name, value in list(passed.items()):
        is_proxy = name.upper().endswith("_PROXY")
        if is_proxy and ("@" in value or redact(value) != value):  # it has a login
            del passed[name]
    direct = ",".join(filter(None, (passed.get("no_proxy") or passed.get("NO_PROXY"), "127.0.0.1")))
    return passed | {"no_proxy": direct, "NO_PROXY": direct}  # the program reaches the harness on loopback


def keep_secret(value: str) -> None:
    """Have `redact` hide a secret that is not in the environment."""
    if len(value) >= _SHORTEST_SECRET:
        _given_secrets.add(value)


def redact(text: str) -> str:
    """The text without the environment's keys, and without any URL's login or query string."""
    return _URL.sub(r"\1\2", without_keys(text))


def without_keys(text: str, keys: Mapping[str, str] | None = None) -> str:
    """For what a model read or wrote, whose links keep their query, since it may name a paper.

    To go through many texts, pass the `known_keys()`.
    """
    keys = known_keys() if keys is None else keys
    for key in sorted(keys, key=len, reverse=True):  # one key may hold another
        text = text.replace(key, keys[key])
    return text


def known_keys() -> dict[str, str]:
    """Each with what is shown in its place."""
    keys: dict[str, str] = {}
    for name in _secret_names(tuple(os.environ)):
        value = os.environ.get(name, "")
        if len(value) >= _SHORTEST_SECRET and is_secret(name, value):
            keys.setdefault(value, f"<{name}>")
    return keys | dict.fromkeys(_given_secrets - keys.keys(), "<hidden>")


def is_secret(variable: str, value: str) -> bool:
    """`SORT_KEY=HarborQA` and `MAX_TOKENS=10000000` are settings, and hiding them would change answers."""
    if "TOKENS" in variable.upper() and value.isdigit():
        return False
    return bool(_SURELY_SECRET_NAME.search(variable) or (is_secret_name(variable) and looks_like_a_key(value)))


def looks_like_a_key(value: str) -> bool:
    return bool(_LIKE_A_KEY.fullmatch(value))


def is_secret_name(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


@lru_cache(maxsize=1)
def _secret_names(names: tuple[str, ...]) -> list[str]:
    return list(filter(is_secret_name, names))

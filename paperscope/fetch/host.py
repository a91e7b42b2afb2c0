"""An HTTP client for one service, with rate limits, retries and size limits. Credentials go to no other host."""

import io
import ipaddress
import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx

from paperscope.environment import offline
from paperscope.errors import PaperScopeError, ServiceError
from paperscope.terminal import say

MAX_REPLY = 50 * 2**20
LONGEST_WAIT = 2 * 3600
_ATTEMPTS, _RATE_LIMITED_ATTEMPTS = 3, 8
_REDIRECTS = 8
# A host is given up after this many failed requests in a row. Not connecting at all counts as half of them.
_MOST_FAILURES = 8

now, sleep = time.time, time.sleep
_ssl_context = cache(httpx.create_ssl_context)


class Unavailable(ServiceError):
    """The request failed, and may succeed another time. The message is the cause, as a clause."""


class Gone(Unavailable):
    """The service answered, and does not have the paper."""


class Blocked(Unavailable):
    """No further request to this service can succeed for now."""


class BadReply(Unavailable):
    """The reply is unusable, so the request is retried."""


class _RateLimited(BadReply):
    pass


class _Unreachable(BadReply):
    pass


@dataclass(frozen=True)
class Reply:
    status: int
    url: httpx.URL
    headers: httpx.Headers
    body: bytes
    """Empty where the body went to a file."""

    @property
    def json(self) -> dict[str, Any]:
        """The body's object, or an empty one if it is anything else."""
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(self.body), dict):
                return value
        return {}


def base_url(setting: str, default: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL((os.environ.get(setting, "").strip() or default).rstrip("/"))
        if url.scheme in ("http", "https") and url.host and not (url.userinfo or url.query):
            return url
    raise PaperScopeError(
        f"{setting} must be a web address with no login or query. Write it like {default}, or unset it."
    )


def dig(value: Any, *keys: str | int) -> Any:
    """A nested value of a JSON reply, or None if the reply has another shape."""
    try:
        for key in keys:
            value = value[key]
    except (KeyError, IndexError, TypeError):
        return None
    return value


def may_follow(link: httpx.URL, source: httpx.URL) -> bool:
    """A link from outside may not lead to localhost or a private IP address."""
    if link.scheme not in ("http", "https") or not link.host:
        return False
    try:
        private = not ipaddress.ip_address(link.host).is_global
    except ValueError:
        last = link.host.rstrip(".").rpartition(".")[2]
        private = last == "localhost" or not last[:1].isalpha()
    return not private or link.host == source.host


class Host:
    def __init__(self, name: str, base: httpx.URL, pause: float = 0) -> None:
        """`pause` is the least time between two requests, in seconds."""
        self.name, self.base, self.pause = name, base, pause
        self.blocked: str | None = None
        self._ready: dict[str, float] = {}
        self._failures = 0
        self._client = httpx.Client(
            headers={"User-Agent": f"paperscope/{version('paperscope')}"},
            timeout=httpx.Timeout(180, connect=15),
            verify=_ssl_context(),
        )

    def close(self) -> None:
        self._client.close()

    def url(self, path: str, **query: str | int) -> httpx.URL:
        return httpx.URL(f"{self.base}{path}", params=query or None)

    def request(
        self,
        url: httpx.URL,
        check: Callable[[Reply], None],
        *,
        post: Mapping[str, object] | None = None,
        credentials: Mapping[str, str] | None = None,
        quota: str = "",
        pause: float | None = None,
        into: Path | None = None,
        limit: int = MAX_REPLY,
    ) -> Reply:
        """A reply with a status below 500, other than 429.

        Requests that name one `quota` share a rate limit. A body with status 200 goes `into` that file.
        `check` sees every reply, redirects too, and raises `BadReply` to have the request repeated.
        """

        def attempt() -> Reply:
            target = url
            for _ in range(_REDIRECTS):
                own = (target.scheme, target.netloc) == (self.base.scheme, self.base.netloc)
                self._wait_for_quota(quota)
                try:
                    reply = self._send(target, post, credentials if own else None, into, limit)
                finally:
                    self._ready[quota] = now() + (self.pause if pause is None else pause)
                self._note_limit(quota, reply)
                check(reply)
                if reply.status == 429:
                    raise _RateLimited(f"{self.name} keeps saying that its rate limit is reached")
                if reply.status >= 500 or reply.status == 408:
                    raise BadReply(f"{self.name} answered with status {reply.status}")
                # A POST holds a password or a code, so its redirects are not followed.
                if not 300 <= reply.status < 400 or post is not None:
                    return reply
                target = self.link(reply.headers.get("location", ""), reply.url)
            raise Unavailable(f"{self.name} redirects without end")

        if offline():
            raise Blocked("PAPERSCOPE_OFFLINE forbids the request")
        if self.blocked:
            raise Blocked(self.blocked)
        attempts = 0
        while True:
            try:
                reply = attempt()
                self._failures = 0
                return reply
            except Blocked as error:
                self.blocked = str(error)
                raise
            except BadReply as error:
                attempts += 1
                if attempts >= (_RATE_LIMITED_ATTEMPTS if isinstance(error, _RateLimited) else _ATTEMPTS):
                    self._failures += _MOST_FAILURES // 2 if isinstance(error, _Unreachable | _RateLimited) else 1
                    if self._failures >= _MOST_FAILURES:
                        self.blocked = str(error)
                    raise
                self._ready[quota] = max(self._ready[quota], now() + min(2 ** (attempts - 1), 60))

    def link(self, text: str, page: httpx.URL) -> httpx.URL:
        """Where a link on one of this service's pages leads."""
        with suppress(httpx.InvalidURL, ValueError):
            if text.strip() and may_follow(url := page.join(text.strip()), page):
                return url
        raise Gone(f"{self.name} gave a link that is not a public web address")

    def _send(
        self,
        url: httpx.URL,
        post: Mapping[str, object] | None,
        headers: Mapping[str, str] | None,
        into: Path | None,
        limit: int,
    ) -> Reply:
        self._client.cookies.clear()  # a login also sets its token as a cookie, which other ports would receive
        try:
            with self._client.stream("GET" if post is None else "POST", url, json=post, headers=headers) as response:
                into, limit = (into, limit) if response.status_code == 200 else (None, MAX_REPLY)
                too_large = Gone(f"{self.name} sent more than the limit of {limit // 2**20} MiB")
                declared = response.headers.get("content-length", "")
                if declared.isdecimal() and int(declared) > limit:
                    raise too_large
                memory = io.BytesIO()
                with into.open("wb") if into else memory as sink:
                    for chunk in response.iter_bytes():
                        sink.write(chunk)
                        if sink.tell() > limit:
                            raise too_large
                    return Reply(response.status_code, url, response.headers, memory.getvalue())
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
            raise _Unreachable(f"{self.name} cannot be reached") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise BadReply(f"the connection to {self.name} broke ({type(error).__name__})") from None

    def _note_limit(self, quota: str, reply: Reply) -> None:
        remaining = reply.headers.get("ratelimit-remaining") or reply.headers.get("x-ratelimit-remaining")
        if (reply.status in (429, 503) or remaining == "0") and (wait := announced_wait(reply)):
            self._ready[quota] = max(self._ready[quota], now() + wait + 1)

    def _wait_for_quota(self, quota: str) -> None:
        end = self._ready.get(quota, 0)
        wait = end - now()
        if wait > LONGEST_WAIT:
            raise Blocked(f"{self.name} allows no more requests for {wait / 3600:.0f} hours")
        if wait > max(self.pause, 1):
            length = f"{wait:.0f} s" if wait < 120 else f"{wait / 60:.0f} min"
            hint = " You can interrupt this: the same command continues." if wait >= 120 else ""
            say(f"Waiting for {self.name} until {datetime.fromtimestamp(end):%H:%M:%S} ({length}).{hint}")
        # In slices, because `sleep` does not count the time that a laptop is suspended.
        while (wait := end - now()) > 0:
            sleep(min(wait, 30))


def announced_wait(reply: Reply) -> float | None:
    """The seconds until the rate limit resets, from the first header or field that gives them."""
    headers = reply.headers
    readers: list[Callable[[], float]] = [
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - now(),
        lambda: float(headers["ratelimit-reset"]),
        lambda: float(headers["x-ratelimit-reset"]) - now(),
        lambda: datetime.fromisoformat(reply.json["details"]["resetTime"]).timestamp() - now(),
    ]
    for read in readers:
        with suppress(KeyError, ValueError, TypeError, OverflowError):
            if (seconds := read()) > 0:
                return seconds
    return None

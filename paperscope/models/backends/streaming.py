"""Streaming beneath LiteLLM, which sends a plain request and is handed a whole reply.

Services drop a connection that is idle for long, so long replies must be streamed. LiteLLM's own streaming would not
do: it invents token counts where a server gives none, and it loses the paid reply of a server that answers with plain
JSON.
"""

import asyncio
import json
import re
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from typing import Any

import httpx

from paperscope.models.backends import events
from paperscope.models.backends.events import BrokenStream, Event
from paperscope.models.backends.exchange import Exchange, current_exchange

Join = Callable[[Iterable[Event]], Event]
_WRITING = re.compile(rb'"(delta|parts)"|output_item')
"""A sign that the model has begun its reply, which will then be billed."""
_LAST_EVENT = re.compile(rb'\ndata: ?\[DONE\]|"finishReason": ?"|"type": ?"(message_stop|response\.(in)?completed?)"')
_CHUNK_OVERLAP = 40
"""Bytes that are searched again, since those signs may be split between two chunks."""
_LINGER = 2.0
"""Seconds that a stream may stay open and silent after its last event."""
_MALFORMED = re.compile(rb'"(finishReason|native_finish_reason)": ?"MALFORMED_')


class StreamingTransport(httpx.AsyncBaseTransport):
    def __init__(self, inner: httpx.AsyncBaseTransport) -> None:
        self.inner = inner

    async def aclose(self) -> None:
        await self.inner.aclose()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if not (current := current_exchange.get()):
            return await self.inner.handle_async_request(request)
        current.keys.check(request)
        if current.stored_error:
            raise current.stored_error
        if stored := current.stored_response:
            if stored.has_redirect_location:
                current.stored_response = None  # the request that follows it is a new one
            return _response(stored.status_code, stored.content, stored, current)
        await request.aread()  # httpx leaves it unread after a redirect
        streamed = _as_stream(request)
        if streamed and (missing := current.missing_from(streamed[2])):
            current.missing_parameter = missing
            raise httpx.LocalProtocolError(f"The request lacks {missing}.")
        current.transport, current.request = self, request if streamed else None
        if current.stays_here:
            current.was_kept = True
            raise httpx.LocalProtocolError("The request is kept for a batch.")
        if not streamed:
            return await self._send_unchanged(request, current)
        changed, join, _ = streamed
        response = await self.inner.handle_async_request(changed if current.may_stream else request)
        async with aclosing(response):
            if response.is_success and "text/event-stream" in response.headers.get("content-type", ""):
                current.streamed = True
                return _joined(await _received(response, current), join, response, current)
            content = await response.aread()
        no_such_route = response.status_code in (404, 405) and changed.url != request.url
        if current.may_stream and (no_such_route or _refuses_streams(response)):
            current.may_stream = False
            return await self.handle_async_request(request)
        if response.is_success and content.lstrip().startswith((b"data:", b"event:")):
            return _joined(content, join, response, current)
        return _response(response.status_code, content, response, current)

    async def _send_unchanged(self, request: httpx.Request, current: Exchange) -> httpx.Response:
        response = await self.inner.handle_async_request(request)
        if not response.is_error:
            return response
        async with aclosing(response):
            return _response(response.status_code, await response.aread(), response, current)


def stream_beneath(handler: Any) -> None:
    """Wrap every transport that LiteLLM's `AsyncHTTPHandler` makes, since it has no setting for another one."""
    create_transport, create_mounts = handler.create_async_transport, handler.create_httpx_proxy_mounts

    def transport(**options: Any) -> StreamingTransport:
        # With aiohttp switched off, LiteLLM returns None, which stands for httpx's default transport.
        return StreamingTransport(create_transport(**options) or _default_transport(options))

    def proxy_mounts(wrapper: StreamingTransport, **options: Any) -> dict[str, StreamingTransport | None]:
        mounts = create_mounts(wrapper.inner, **options) or {}
        return {pattern: mount and StreamingTransport(mount) for pattern, mount in mounts.items()}

    handler.create_async_transport = staticmethod(transport)
    handler.create_httpx_proxy_mounts = staticmethod(proxy_mounts)


def _default_transport(options: dict[str, Any]) -> httpx.AsyncHTTPTransport:
    verify = options.get("ssl_context") or options.get("ssl_verify") is not False
    passed_on = {name: options[name] for name in ("cert", "limits") if name in options}
    return httpx.AsyncHTTPTransport(verify=verify, **passed_on)


def _as_stream(request: httpx.Request) -> tuple[httpx.Request, Join, Event] | None:
    """The same request, asking for a stream. None for an unknown protocol, and for AWS, which signs the body."""
    url, path = request.url, request.url.path
    added: dict[str, Any] = {"stream": True}
    join: Join
    if request.method != "POST" or request.headers.get("authorization", "").startswith("AWS4"):
        return None
    if path.endswith("/chat/completions"):
        join, added = events.chat_completion, added | {"stream_options": {"include_usage": True}}
    elif path.endswith("/responses"):
        join = events.response
    elif path.endswith("/messages") or (path.endswith(":rawPredict") and "/anthropic/" in path):
        join, url = events.anthropic_message, httpx.URL(str(url).replace(":rawPredict", ":streamRawPredict"))
    elif path.endswith(":generateContent"):
        url = httpx.URL(str(url).replace(":generateContent", ":streamGenerateContent")).copy_add_param("alt", "sse")
        join, added = events.gemini_content, {}
    else:
        return None
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    body = json.loads(request.content)
    content = json.dumps(body | added).encode()
    return httpx.Request("POST", url, headers=headers, content=content, extensions=request.extensions), join, body


def _refuses_streams(response: httpx.Response) -> bool:
    """OpenAI refuses an unverified organisation. Older servers refuse `stream_options`, or a stream with tools."""
    if response.status_code in (400, 422):
        return bool(re.search(rb"(?i)\bstream", response.content))
    return response.is_server_error and b"tools with stream" in response.content


async def _received(response: httpx.Response, current: Exchange) -> bytes:
    """A connection that breaks or lingers after the reply's last event does not cost that reply."""
    stream, is_whole = bytearray(), False
    current.heard(content=True)
    try:
        async with asyncio.timeout(None) as lingering:
            async for chunk in response.aiter_bytes():
                start = max(0, len(stream) - _CHUNK_OVERLAP)
                stream += chunk
                is_keep_alive = not chunk.strip() or chunk.lstrip().startswith((b":", b"event: ping"))
                current.heard(content=not is_keep_alive)
                current.was_writing = current.was_writing or bool(_WRITING.search(stream, start))
                is_whole = is_whole or bool(_LAST_EVENT.search(stream, start))
                if is_whole and not is_keep_alive:
                    lingering.reschedule(asyncio.get_running_loop().time() + min(_LINGER, current.silence / 2))
    except TimeoutError:
        if not is_whole:
            raise
    except httpx.TransportError:
        pass  # joining the events will show whether the reply is complete
    return bytes(stream)


def _joined(stream: bytes, join: Join, original: httpx.Response, current: Exchange) -> httpx.Response:
    try:
        return _response(200, events.encoded(join(events.read_events(stream))), original, current)
    except BrokenStream as broken:
        return _response(broken.status, events.encoded(broken.body), original, current)


def _response(status: int, content: bytes, original: httpx.Response, current: Exchange) -> httpx.Response:
    current.status = status
    current.was_redirected |= original.has_redirect_location
    with suppress(ValueError):
        current.body = body if isinstance(body := json.loads(content), dict) else {}
    # LiteLLM would retry a malformed tool call and lose its cost. It is shown a normal end instead.
    if _MALFORMED.search(content):
        content = re.sub(rb'("finishReason": ?)"\w+"', rb'\1"STOP"', content)
        content = re.sub(rb'("finish_reason": ?)"error"', rb'\1"stop"', content)
    body_headers = ("content-type", "content-length", "content-encoding", "transfer-encoding")
    headers = {name: value for name, value in original.headers.items() if name not in body_headers}
    return httpx.Response(status, headers=headers | {"content-type": "application/json"}, content=content)

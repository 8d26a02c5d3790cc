"""Where each HTTP client is observed: above its transport, which is what respx, VCR and their like replace.

Nothing is read that the program doesn't read. A reply's bytes are copied as they pass.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial, wraps
from json import dumps
from typing import Any, Callable

from .exchange import NO_REPLY, Exchange, begin, harmless

Call = Callable[..., Any]


def _observe(owner: Any, name: str, on_request: Call, on_reply: Call, *, is_async: bool = False) -> None:
    """Wrap a method. `on_request` takes its arguments, and `on_reply` the exchange and its result."""
    original = getattr(owner, name)
    started = harmless(lambda arguments, keywords: on_request(*arguments[1:], **keywords))
    replied = harmless(on_reply)

    def send(*arguments: Any, **keywords: Any) -> Any:
        exchange = started(arguments, keywords)
        with _Unseen(), exchange or nullcontext():
            reply = original(*arguments, **keywords)
        if exchange:
            replied(exchange, reply)
        return reply

    async def send_async(*arguments: Any, **keywords: Any) -> Any:
        exchange = started(arguments, keywords)
        with _Unseen(), exchange or nullcontext():
            reply = await original(*arguments, **keywords)
        if exchange:
            replied(exchange, reply)
        return reply

    setattr(owner, name, wraps(original)(send_async if is_async else send))


class _Unseen:
    """Takes the frame that it is used in out of a traceback."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: Any) -> None:
        if error is not None and traceback is not None:
            BaseException.with_traceback(error, traceback.tb_next)


def _whole(exchange: Exchange, content: object) -> None:
    exchange.feed(content)
    exchange.finish()


def _copied(chunks: Iterator[bytes], exchange: Exchange) -> Iterator[bytes]:
    for chunk in chunks:
        exchange.feed(chunk)
        yield chunk


def _finish_on(stream: Any, method: str, exchange: Exchange) -> None:
    original = getattr(stream, method)

    def close() -> Any:
        exchange.finish()
        return original()

    setattr(stream, method, close)


def _copy_reads(file: Any, exchange: Exchange) -> None:
    """For a reply of urllib3 or http.client, whose ways of reading call one another."""
    depth = 0

    def read(original: Call, to_the_end: bool, *arguments: Any, **keywords: Any) -> Any:
        nonlocal depth
        depth += 1
        try:
            chunk = original(*arguments, **keywords)
        finally:
            depth -= 1
        if not depth:
            exchange.feed(chunk)
            size = arguments[0] if arguments else keywords.get("amt")
            if (to_the_end and size is None) or (not chunk and size != 0):
                exchange.finish()
        return chunk

    def stream(original: Call, *arguments: Any, **keywords: Any) -> Iterator[bytes]:
        yield from iter(partial(read, next, False, iter(original(*arguments, **keywords)), None), None)

    for name in ("read", "read1", "readline"):
        if hasattr(file, name):
            setattr(file, name, partial(read, getattr(file, name), name == "read"))
    if hasattr(file, "stream"):
        file.stream = partial(stream, file.stream)


class _Decoder:
    """Stands for an httpx reply's decoder, which all ways of reading go through, and which is never pickled."""

    def __init__(self, decoder: Any, exchange: Exchange) -> None:
        self._decoder, self._exchange = decoder, exchange

    def __getattr__(self, name: str) -> Any:
        return getattr(self._decoder, name)

    def decode(self, data: bytes) -> Any:
        decoded = self._decoder.decode(data)
        if not isinstance(decoded, bytes):  # httpx2 gives it in pieces
            return _copied(decoded, self._exchange)
        self._exchange.feed(decoded)
        return decoded


def _httpx(module: Any) -> None:
    def on_request(request: Any, **_: Any) -> Exchange | None:
        return begin(request.method, request.url, request.headers, lambda: getattr(request, "_content", None))

    def on_reply(close: str, exchange: Exchange, response: Any) -> None:
        exchange.status = response.status_code
        if hasattr(response, "_content"):
            _whole(exchange, response.content)
        else:
            response._decoder = _Decoder(response._get_content_decoder(), exchange)
            _finish_on(response.stream, close, exchange)

    _observe(module.Client, "send", on_request, partial(on_reply, "close"))
    _observe(module.AsyncClient, "send", on_request, partial(on_reply, "aclose"), is_async=True)


def _prepared(request: Any, *_: Any, **__: Any) -> Exchange | None:
    return begin(request.method, request.url, request.headers, lambda: request.body)


def _requests(module: Any) -> None:
    def on_reply(exchange: Exchange, response: Any) -> None:
        exchange.status = response.status_code
        if isinstance(response._content, bytes):
            _whole(exchange, response._content)
        else:
            _copy_reads(response.raw, exchange)

    _observe(module.Session, "send", _prepared, on_reply)


def _botocore(module: Any) -> None:
    def on_reply(exchange: Exchange, result: Any) -> None:
        response = result[0][0] if result[0] else None
        exchange.status = NO_REPLY if response is None else response.status_code
        if response is None or response._content is not None:
            _whole(exchange, getattr(response, "_content", None))
        else:
            _copy_reads(response.raw, exchange)

    _observe(module.Endpoint, "_do_get_response", _prepared, on_reply)


def _urllib(module: Any) -> None:
    def on_request(fullurl: Any, data: object = None, *_: Any, **__: Any) -> Exchange | None:
        body = getattr(fullurl, "data", None) if data is None else data
        method = getattr(fullurl, "method", None) or ("GET" if body is None else "POST")
        return begin(method, getattr(fullurl, "full_url", fullurl), getattr(fullurl, "headers", {}), lambda: body)

    def on_reply(exchange: Exchange, response: Any) -> None:
        exchange.status = response.getcode()
        _copy_reads(response, exchange)

    _observe(module.OpenerDirector, "open", on_request, on_reply)


class _Arrivals(deque):  # type: ignore[type-arg]
    """Stands for the buffer of an aiohttp reply."""

    exchange: Exchange

    def append(self, chunk: bytes) -> None:
        self.exchange.feed(chunk)
        super().append(chunk)


def _aiohttp(module: Any) -> None:
    def on_request(method: str, url: object, session: Any, keywords: dict[str, Any]) -> Exchange | None:
        def body() -> object:
            data = keywords.get("data")
            if keywords.get("json") is not None:
                return dumps(keywords["json"], default=str)
            return data.getvalue() if hasattr(data, "getvalue") else data  # type: ignore[union-attr]

        base = getattr(session, "_base_url", None)
        address = base.join(type(base)(url)) if base else url
        return begin(method, address, {**session.headers, **dict(keywords.get("headers") or {})}, body)

    def on_reply(exchange: Exchange, response: Any) -> None:
        exchange.status = response.status
        reader = response.content
        if response._body is not None or not isinstance(getattr(reader, "_buffer", None), deque):
            _whole(exchange, response._body)
            return
        arrivals = _Arrivals()
        arrivals.exchange = exchange
        for chunk in reader._buffer:
            arrivals.append(chunk)
        reader._buffer = arrivals
        reader.on_eof(exchange.finish)

    class Pending:
        """`request` and `post` give an object that holds the coroutine which sends."""

        async def send(self, *_: Any, sending: Any) -> Any:
            with _Unseen():
                return await sending

    def watch(pending: Any, method: str | None, session: Any, arguments: tuple[Any, ...], keywords: Any) -> None:
        named = dict(zip(("url",) if method else ("method", "url"), arguments), **keywords)
        pending._coro = Pending().send(method or named["method"], named["url"], session, named, sending=pending._coro)

    def watched(original: Call, method: str | None) -> Call:
        @wraps(original)
        def request(session: Any, *arguments: Any, **keywords: Any) -> Any:
            pending = original(session, *arguments, **keywords)
            harmless(watch)(pending, method, session, arguments, keywords)
            return pending

        return request

    _observe(Pending, "send", lambda *arguments, sending: on_request(*arguments), on_reply, is_async=True)
    module.ClientSession.request = watched(module.ClientSession.request, None)
    module.ClientSession.post = watched(module.ClientSession.post, "POST")


OBSERVERS = {
    "httpx": _httpx,
    "httpx2": _httpx,
    "aiohttp": _aiohttp,
    "requests": _requests,
    "botocore.endpoint": _botocore,
    "urllib.request": _urllib,
}

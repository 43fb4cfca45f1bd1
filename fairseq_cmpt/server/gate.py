"""Middleware for every request: size and load limits, who may call, and errors in LibreTranslate's form."""

import asyncio
import logging
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 60  # for a body to arrive
_DISCARDING_SECONDS = 1
_RETRY = {"Retry-After": "1"}
ARRIVING_MEGABYTES = 150  # for all unfinished bodies together


@dataclass(frozen=True)
class Limit:
    megabytes: int  # for one body
    at_once: int  # requests, whether waiting or being translated


TEXTS, FILES = Limit(megabytes=1, at_once=128), Limit(megabytes=50, at_once=4)
EDITED_FILES = Limit(megabytes=100, at_once=2)  # a file with its translations
_LIMITS_BY_ROUTE = {"translate_file": FILES, "open_file": FILES, "corrections": FILES, "save": EDITED_FILES}


class Gate:
    """Applies the limits. `is_private` also refuses web sites, which a local browser would let call the server."""

    def __init__(self, app: ASGIApp, is_private: bool) -> None:
        self._app, self._is_private = app, is_private
        self._inside: Counter[Limit] = Counter()
        self._arriving: dict[object, bytearray] = {}  # the oldest first

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._admit(scope, receive, send)
            return
        except ConnectionAbortedError:
            return
        except HTTPException as error:
            response = error_response(error)
        except UserError as error:
            response = error_response(HTTPException(400, str(error)))
        except Exception as error:
            # The error's message is not logged, because it may quote the user's text.
            logger.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)).rstrip())
            response = error_response(HTTPException(500, "Cannot translate text: the server's log says why"))
        await response(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        scope["path"] = "/" + scope["path"].lstrip("/")  # Mastodon adds `/translate` to an address that ends in a slash
        if self._is_private and not _is_from_here(headers):
            raise HTTPException(403, "This server is only for its own computer. For others, start it with --api-key")
        if scope["method"] != "POST":
            await self._app(scope, receive, send)
            return
        limit = _LIMITS_BY_ROUTE.get(scope["path"].rpartition("/")[2], TEXTS)
        try:
            unread = [await asyncio.wait_for(self._body(headers, receive, limit), _TIMEOUT_SECONDS)]
        except asyncio.TimeoutError:
            raise HTTPException(408, f"The request took over {_TIMEOUT_SECONDS} seconds to arrive") from None

        async def receive_again() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        # A request counts only once its body has arrived, so stalled uploads cannot fill the queue.
        if self._inside[limit] >= limit.at_once:
            raise HTTPException(429, f"Slowdown: {limit.at_once} requests are waiting", _RETRY)
        self._inside[limit] += 1
        try:
            await self._app(scope, receive_again, send)
        finally:
            self._inside[limit] -= 1

    async def _body(self, headers: Headers, receive: Receive, limit: Limit) -> bytes:
        """Reads a body whole. When unfinished bodies take too much memory, the oldest of them are dropped."""
        most, more, size = limit.megabytes * 10**6, True, int(headers.get("content-length", 0))
        body = self._arriving[key := object()] = bytearray()
        try:
            while more and size <= most:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ConnectionAbortedError
                if key not in self._arriving:
                    raise HTTPException(429, "Slowdown: too many requests are arriving", _RETRY)
                body += message.get("body", b"")
                more, size = message.get("more_body", False), len(body)
                while sum(map(len, self._arriving.values())) > ARRIVING_MEGABYTES * 10**6:
                    oldest = next(one for one, held in self._arriving.items() if held and one is not key)
                    self._arriving.pop(oldest).clear()
        finally:
            self._arriving.pop(key, None)
        if size > most:
            if more:
                await _discard_body(headers, receive)
            raise HTTPException(413, f"Invalid request: it is larger than {limit.megabytes} MB; send it in parts")
        return bytes(body)


def error_response(error: HTTPException) -> JSONResponse:
    message = error.detail.encode(errors="replace").decode()
    return JSONResponse({"error": message}, error.status_code, error.headers)


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ip_address(host or "").is_loopback
    return f".{host}".endswith(".localhost")


def _is_from_here(headers: Headers) -> bool:
    """True for a local caller. Programs send no origin, and desktop apps and extensions use a scheme of their own."""
    try:
        host, origin = urlsplit("//" + headers.get("host", "localhost")), urlsplit(headers.get("origin", "app://"))
    except ValueError:
        return False
    return is_loopback(host.hostname) and (origin.scheme not in ("http", "https", "") or is_loopback(origin.hostname))


async def _discard_body(headers: Headers, receive: Receive) -> None:
    """Reads and drops a refused body. Most clients send everything first, and would only see a broken connection."""

    async def discard() -> None:
        while (await receive()).get("more_body"):
            pass

    if "expect" not in headers:
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(discard(), _DISCARDING_SECONDS)

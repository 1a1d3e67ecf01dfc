"""What surrounds every request: access, the browser's rules, stalled clients, failures."""

import asyncio
import re

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vevo2.server.access import Access
from vevo2.server.errors import Refusal, refusal_for

STALL_SECONDS = 300  # a client that neither sends nor reads would keep its place for ever
_NEEDS_NO_KEY = re.compile(r"/|/health|/openapi\.json|/page/.*")
_BROWSER_RULES = [
    (
        b"content-security-policy",
        b"default-src 'self'; media-src blob:; frame-ancestors 'none'; base-uri 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-cache"),
]


class _Connection:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._has_body = False
        self.has_replied = False

    async def receive(self) -> Message:
        try:
            async with asyncio.timeout(None if self._has_body else STALL_SECONDS):
                message = await self._receive()
        except TimeoutError:
            raise Refusal(408, f"the request stalled for {STALL_SECONDS} s") from None
        self._has_body = not message.get("more_body")
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.has_replied = True
            message["headers"] = [*message["headers"], *_BROWSER_RULES]
        try:
            async with asyncio.timeout(STALL_SECONDS):
                await self._send(message)
        except TimeoutError:
            raise ClientDisconnect from None


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection, headers = _Connection(receive, send), Headers(scope=scope)
        try:
            self._access.check_origin(headers)
            if not _NEEDS_NO_KEY.fullmatch(scope["path"]):
                self._access.check_key(headers)
            await self._app(scope, connection.receive, connection.send)
            return
        except asyncio.CancelledError:  # by a second Ctrl-C
            refusal = Refusal(503, "the server was stopped")
        except Exception as error:
            refusal = refusal_for(error)
        # A reply that has begun gets no end, so the client sees a broken connection.
        if not connection.has_replied:
            await refusal.response()(scope, receive, connection.send)

"""Who may ask: whoever has the key or, where there is none, programs on this machine and the service's own page."""

from __future__ import annotations

import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

OPEN_PATHS = frozenset({"/", "/health", "/docs", "/openapi.json"})
OPEN_FOLDERS = ("/static/", "/static-offline-docs/")

_OWN_FILES = b"default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
_SWAGGER = _OWN_FILES + b"; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    """By its spelling alone: any other name could be made to resolve to this machine."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self.app, self.key = app, key and key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        # Routes match the path as it was sent, so that an escaped slash in an id is not taken for a real one.
        path = scope["path"] = scope["raw_path"].decode("latin-1")
        if path in OPEN_PATHS or path.startswith(OPEN_FOLDERS):
            return await self.app(scope, receive, _with_policy(send, _SWAGGER if path == "/docs" else _OWN_FILES))
        headers = dict(scope["headers"])
        refusal = _without_key(headers, self.key) if self.key else _from_elsewhere(headers)
        await (refusal or self.app)(scope, receive, send)


def _without_key(headers: dict[bytes, bytes], key: bytes) -> JSONResponse | None:
    """A page on another site cannot send this header: the browser would ask first, and nothing here says yes."""
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    if hmac.compare_digest(token if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b""), key):
        return None
    detail = "This needs the service's key, in the header 'Authorization: Bearer KEY'."
    return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _from_elsewhere(headers: dict[bytes, bytes]) -> JSONResponse | None:
    host = headers.get(b"host", b"")
    if not _names_loopback(host):
        detail = "Without NEXTPICK_API_KEY the service answers only at localhost. Set a key to use another name."
    elif headers.get(b"origin", b"http://" + host) != b"http://" + host or headers.get(b"sec-fetch-site") in (
        b"cross-site",
        b"same-site",
    ):
        detail = "Pages of other sites may not use this service. Call it from your server."
    else:
        return None
    return JSONResponse({"detail": detail}, 403)


@lru_cache(maxsize=64)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False


def _with_policy(send: Send, policy: bytes) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            added = [(b"content-security-policy", policy), (b"x-content-type-options", b"nosniff")]
            message["headers"] = [*message["headers"], *added]
        await send(message)

    return sending

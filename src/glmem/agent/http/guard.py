"""What every HTTP request must pass before it is routed: Host, Origin, the token and the size."""

from __future__ import annotations

import hmac
import os
import re
import secrets
from collections.abc import Mapping
from pathlib import Path

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from glmem.store.disk import file_io
from glmem.store.disk.locations import Dirs, make_private
from glmem.store.disk.locking import file_lock
from glmem.store.errors import GlmemError, file_error

MAX_BODY_BYTES = 2 * 1024 * 1024
# A client that is cut off while it sends sees a broken pipe, not the reason.
_DRAINED_BYTES = 32 * MAX_BODY_BYTES
# Any port, since the near end of an SSH tunnel has its own.
_LOOPBACK = r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?"
_HOST = re.compile(_LOOPBACK, re.IGNORECASE)
_ORIGIN = re.compile("https?://" + _LOOPBACK, re.IGNORECASE)


def refusal(status: int, reason: str, headers: Mapping[str, str] | None = None) -> Response:
    """An HTTP error in the shape of a tool's reply, so that a caller needs one way to read answers."""
    return JSONResponse({"text": reason, "error": True, "data": None}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refused := self._check(Headers(scope=scope)):
            return await refused(scope, receive, send)
        try:
            body = await _read(Request(scope, receive))
        except ClientDisconnect:
            return None
        if body is None:
            reason = "The body is over the limit of 2 MB. Send less at a time."
            return await refusal(413, reason)(scope, receive, send)
        pending: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        return await self._app(scope, replay, send)

    def _check(self, headers: Headers) -> Response | None:
        # A web page can point a name of its own at 127.0.0.1, but cannot forge these two.
        if not _HOST.fullmatch(headers.get("host", "")):
            return refusal(403, "The Host header must be 127.0.0.1, localhost or [::1].")
        if not all(map(_ORIGIN.fullmatch, headers.getlist("origin"))):
            return refusal(403, "The Origin header, if there is one, must be a loopback address.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.strip().encode(), self._token)
        if scheme.lower() != "bearer" or not is_right:
            return refusal(
                401,
                "The token is missing or wrong. Send `Authorization: Bearer TOKEN`; "
                "`glmem serve` says where the token is as it starts.",
                {"WWW-Authenticate": "Bearer"},
            )
        return None


async def _read(request: Request) -> bytes | None:
    """The body; None if it is too large. Counted as it comes, since its length may be unstated."""
    if int(request.headers.get("content-length", 0)) > _DRAINED_BYTES:
        return None
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        if size <= MAX_BODY_BYTES:
            chunks.append(chunk)
        elif size > _DRAINED_BYTES:
            break
    return b"".join(chunks) if size <= MAX_BODY_BYTES else None


# The token that callers of `glmem serve` must present.


def token_path(dirs: Dirs) -> Path:
    return dirs.config / "token"


def _given() -> str:
    return os.environ.get("GLMEM_TOKEN", "").strip()


def token_source(dirs: Dirs) -> str:
    return "GLMEM_TOKEN" if _given() else str(token_path(dirs))


def load_token(dirs: Dirs) -> str:
    """`GLMEM_TOKEN`; else the token in the owner-only file, which is made if there is none."""
    token = _given() or _stored(token_path(dirs))
    if not re.fullmatch(r"[!-~]+", token):
        raise GlmemError(
            f"The token in {token_source(dirs)} cannot be sent in a header. "
            "Use ASCII letters, digits and punctuation, without spaces."
        )
    return token


def _stored(path: Path) -> str:
    try:
        # Under a lock, so that two servers starting at once agree on one token.
        with file_lock(make_private(path.parent) / ".token.lock", mode=0o600):
            token = (
                path.read_bytes().decode("utf-8-sig", "replace").strip() if path.exists() else ""
            )
            if not token:
                token = secrets.token_urlsafe(32)
                file_io.replace(path, f"{token}\n".encode(), 0o600)
            if path.stat().st_mode & 0o077:
                path.chmod(0o600)
            return token
    except OSError as error:
        raise file_error("keep a token in", path, error) from error

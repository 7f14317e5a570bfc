"""`glmem serve`: one project's tools, context, MCP server and pi bridge, on loopback."""

from __future__ import annotations

import errno
import json
import os
import socket
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass

import anyio
import uvicorn
from anyio.to_thread import run_sync
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from glmem import __version__
from glmem.agent import registry
from glmem.agent.http.guard import Guard, refusal
from glmem.agent.mcp import server as mcp_server
from glmem.agent.pi.conversation import Bridges
from glmem.agent.registry import fetch_context
from glmem.agent.session import Session
from glmem.store.errors import GlmemError, RefusedError
from glmem.store.presence import IDLE_SECONDS, Presence

# The clients of one HTTP server. They may vanish without a word, so they are kept by the clock.

_MAX_CLIENTS = 256


@dataclass
class _Visitor:
    session: Session
    presence: Presence | None = None
    requests: int = 0
    last_seen: float = 0

    def detach(self) -> None:
        if self.presence:
            self.presence.close()
            self.presence = None


class Clients:
    """Each caller's session; those without an id share one. Only the event loop's thread may use it."""

    def __init__(self, host: Session) -> None:
        self._host = host
        self._clients: dict[tuple[str, str | None], _Visitor] = {}

    def session(self, interface: str, id: str | None) -> Session:
        return self._client(interface, id).session

    def _client(self, interface: str, id: str | None) -> _Visitor:
        known = self._clients.pop((interface, id), None)
        client = self._clients[interface, id] = known or _Visitor(self._host.guest(interface, id))
        if len(self._clients) > _MAX_CLIENTS:
            # A client that comes back after this has only to read again before it overwrites.
            self.leave(*next(iter(self._clients)))
        return client

    @contextmanager
    def visit(self, interface: str, id: str | None = None) -> Iterator[Session]:
        """Show the client as attached for one request, and for a while after it."""
        client = self._client(interface, id)
        client.presence = client.presence or client.session.presence()
        client.requests += 1
        try:
            yield client.session
        finally:
            client.requests -= 1
            client.last_seen = time.monotonic()

    def leave(self, interface: str, id: str | None) -> None:
        if client := self._clients.pop((interface, id), None):
            client.detach()

    def detach_idle(self, seconds: float = IDLE_SECONDS) -> None:
        for client in self._clients.values():
            if not client.requests and time.monotonic() - client.last_seen >= seconds:
                client.detach()

    def close(self) -> None:
        for key in list(self._clients):
            self.leave(*key)


HOST = "127.0.0.1"
_ROUTES = "GET /health, GET /context, POST /tools/<name>, POST /bridge and /mcp"
_SWEEP_SECONDS = 5


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = (
            "it is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        )
        raise GlmemError(
            f"Cannot listen on port {port}: {reason.lower()}. Choose another with --port; 0 picks a free one."
        ) from None
    # asyncio leaves this off for a socket that it did not make, which costs 40 ms a reply.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(host: Session, listener: socket.socket, token: str) -> None:
    """Answer on `listener` until the process is told to stop."""
    config = uvicorn.Config(
        Guard(_Endpoints(host).app(), token),
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
    )
    threading.Thread(target=host.start_chores, daemon=True).start()
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


class _Mcp:
    """The SDK's endpoint, with a note of who is attached."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        # The guard has already checked Host and Origin.
        self.manager = StreamableHTTPSessionManager(
            mcp_server.make_server(self._session_of), json_response=True
        )

    def _session_of(self, call: mcp_server.Request) -> Session:
        id = call.request.headers.get(MCP_SESSION_ID_HEADER) if call.request else None
        return self._clients.session("mcp", id)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        id = request.headers.get(MCP_SESSION_ID_HEADER)
        with ExitStack() as visit:
            # `initialize` has neither header: its sender counts from its next request, by its id.
            if id or "mcp-protocol-version" in request.headers:
                visit.enter_context(self._clients.visit("mcp", id))
            await self.manager.handle_request(scope, receive, send)
        if id and request.method == "DELETE":
            self._clients.leave("mcp", id)


class _Endpoints:
    def __init__(self, host: Session) -> None:
        self._memory = host.memory
        self._clients = Clients(host)
        self._mcp = _Mcp(self._clients)
        self._bridges = Bridges(host, IDLE_SECONDS)

    def app(self) -> ASGIApp:
        routes = [
            Route("/health", self._health),
            Route("/context", self._context),
            Route("/tools/{name}", self._tool, methods=["POST"]),
            Route("/bridge", self._bridge, methods=["POST"]),
            Route("/mcp", self._mcp),
        ]
        handlers = {HTTPException: _refused, GlmemError: _failed}
        return Starlette(routes=routes, exception_handlers=handlers, lifespan=self._lifespan)

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        async def sweep() -> None:
            while True:
                await anyio.sleep(_SWEEP_SECONDS)
                self._clients.detach_idle()

        with closing(self._clients), closing(self._bridges):
            async with self._mcp.manager.run(), anyio.create_task_group() as tasks:
                tasks.start_soon(sweep)
                yield
                tasks.cancel_scope.cancel()

    async def _health(self, _: Request) -> Response:
        project = self._memory.project
        return _json({"ok": True, "version": __version__, "project": project and str(project)})

    async def _context(self, _: Request) -> Response:
        with self._clients.visit("http") as session:
            return await run_sync(lambda: _json(fetch_context(session).to_json()))

    async def _tool(self, request: Request) -> Response:
        name, arguments = request.path_params["name"], await _body(request)
        with self._clients.visit("http") as session:
            reply = await run_sync(registry.call, session, name, arguments)
        return _json(reply.to_json(), _status(name, arguments) if reply.error else 200)

    async def _bridge(self, request: Request) -> Response:
        answer = await run_sync(self._bridges.handle, await _body(request))
        return _json(answer, 400 if "error" in answer else 200)


def _status(name: str, arguments: object) -> int:
    """A failed call's HTTP status: 4xx if the request was malformed, 200 if the tool ran and said no."""
    if name not in registry.TOOLS:
        return 404
    try:
        registry.TOOLS[name].parse(arguments)
    except RefusedError:
        return 400
    return 200


async def _body(request: Request) -> object:
    try:
        return json.loads(await request.body() or b"{}")
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body must be a JSON object in UTF-8: {error}.") from None


def _json(value: object, status: int = 200) -> Response:
    body = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return Response(body, status, media_type="application/json")


async def _refused(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    hint = f". The routes are {_ROUTES}." if error.status_code in (404, 405) else ""
    return refusal(error.status_code, error.detail + hint, error.headers)


async def _failed(_: Request, error: Exception) -> Response:
    return refusal(500, str(error))

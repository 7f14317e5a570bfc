"""The registry as an MCP server. The SDK is slow to import, so pi's child never loads this."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import anyio
from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from glmem import __version__
from glmem.agent import registry
from glmem.agent.fetched_context import as_text, fetch_context
from glmem.agent.hooks import environment
from glmem.agent.hooks.client import Client, every_client
from glmem.agent.mcp import hooked, instructions
from glmem.agent.session import Session
from glmem.agent.tool import Tool
from glmem.store.disk.foreign_files import dig, text_at

CONTEXT_URI = "glmem://context"
_MARKDOWN = "text/markdown"

Request = ServerRequestContext[Any, Any]


def make_server(session_of: Callable[[Request], Session]) -> Server[Any]:
    """The MCP server. `session_of` tells whose request it is. Tools run in threads, since they may wait."""

    async def instruct(ctx: Request, call_next: CallNext) -> HandlerResult:
        """Give each client the context as it is when that client connects."""
        result = await call_next(ctx)
        if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
            text = await run_sync(instructions.compose, session_of(ctx), _client_of(ctx))
            return result | {"instructions": text}
        return result

    async def list_tools(request: Request, _: object) -> types.ListToolsResult:
        tools = registry.offered(session_of(request).memory)
        return types.ListToolsResult(tools=[_described(tool) for tool in tools])

    async def call_tool(
        request: Request, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        caller = session_of(request), _client_of(request), dig(request.params, "_meta") or {}
        reply = await run_sync(hooked.call, *caller, call.name, call.arguments)
        content = types.TextContent(type="text", text=reply.text)
        return types.CallToolResult(content=[content], is_error=reply.error)

    async def list_resources(_: Request, __: object) -> types.ListResourcesResult:
        about = "What is remembered about the user and this project, within the token budget."
        resource = types.Resource(
            uri=CONTEXT_URI, name="context", description=about, mime_type=_MARKDOWN
        )
        return types.ListResourcesResult(resources=[resource])

    async def list_templates(_: Request, __: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        request: Request, wanted: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if wanted.uri != CONTEXT_URI:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {CONTEXT_URI}.")
        session = session_of(request)
        text = await run_sync(lambda: as_text(session, fetch_context(session)))
        contents = types.TextResourceContents(uri=CONTEXT_URI, text=text, mime_type=_MARKDOWN)
        return types.ReadResourceResult(contents=[contents])

    server: Server[Any] = Server(
        "glmem",
        version=__version__,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )
    server.middleware.append(instruct)
    return server


def _client_of(request: Request) -> Client | None:
    known = request.session.client_params
    name = known.client_info.name if known else text_at(request.params, "clientInfo", "name")
    return next((client for client in every_client() if client.mcp_name == name), None)


def _described(tool: Tool[Any]) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only,
        destructive_hint=tool.destructive,
        idempotent_hint=tool.idempotent,
        open_world_hint=False,
    )
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=hints,
        _meta={"anthropic/alwaysLoad": True},  # Or Claude Code's model has to search for it.
    )


def _empty_server() -> Server[Any]:
    """A server with no tools. It has to answer, since Codex does not start while a required server fails."""

    async def list_tools(_: Request, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[])

    return Server("glmem", version=__version__, on_list_tools=list_tools)


def serve_stdio(session: Session) -> None:
    """Serve one client until it closes the input."""
    is_disabled = environment.is_disabled()
    server = _empty_server() if is_disabled else make_server(lambda _: session)

    async def run() -> None:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    with ExitStack() as attached:
        if not is_disabled and registry.offered(session.memory):
            attached.enter_context(closing(session.presence()))
            threading.Thread(target=session.start_chores, daemon=True).start()
        anyio.run(run)

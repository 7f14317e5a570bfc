"""The registry as an MCP server. The SDK is slow to import, so pi's child never loads this."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from glmem import __version__
from glmem.agent import registry
from glmem.agent.hooks.client import Client, every_client, is_disabled_by_variable
from glmem.agent.hooks.hook import CallOrigin, origin_of
from glmem.agent.hooks.install import Setup
from glmem.agent.registry import as_text, fetch_context
from glmem.agent.session import Session
from glmem.agent.state import StateFile
from glmem.agent.tool import Reply, Tool
from glmem.context import render
from glmem.context.render import PromptSection, section_of
from glmem.context.snapshot import Context, build_context
from glmem.store.disk.file_io import dig, text_at
from glmem.store.errors import GlmemError
from glmem.store.format import names
from glmem.store.model import Entry, EventKind
from glmem.text.display import counted

# Tool calls beside hooks, which share with them what a conversation has seen.


def runs_hooks(host: Session, client: Client) -> bool:
    """Whether glmem's hooks are among its settings, and those do not turn hooks off."""
    try:
        setup = Setup(client, host.memory.dirs)
    except GlmemError:
        return False
    return setup.has_hooks and not any(obstacle.stops_hooks for obstacle in setup.obstacles)


def call_with_hooks(
    host: Session, client: Client | None, meta: Mapping[str, Any], name: str, arguments: object
) -> Reply:
    """Run a tool for the conversation that called it. One server serves several, and their subagents."""
    id, directory = _origin(host, client, meta, name, arguments) if client else CallOrigin()
    if not (client and id):
        return registry.call(host, name, arguments)
    dirs, guest = host.memory.dirs, host.guest(client.name, id[:200])
    has_moved = directory and Path(directory) != host.memory.directory
    with closing(
        Session.open(directory, client.name, id[:200], dirs) if has_moved else guest
    ) as session:
        if not registry.offered(session.memory):
            return registry.call(session, name, arguments)
        file = StateFile(dirs, client.name, id)
        state = file.read()
        session.shown_before = {*state.get("shown", ()), *state.get("read", ())}
        session.begun = set(state.get("begun", ()))
        reply = registry.call(session, name, arguments)
    with contextlib.suppress(GlmemError, OSError), file.locked() as state:
        state["read"] = sorted({*state.get("read", ()), *session.shown})
        state["begun"] = sorted(session.begun)
        state["written"] = sorted({*state.get("written", ()), *session.written})
        state["removed"] = sorted({*state.get("removed", ()), *session.removed} - session.written)
    return reply


def _origin(
    host: Session, client: Client, meta: Mapping[str, Any], name: str, arguments: object
) -> CallOrigin:
    if client.call_name:
        return origin_of(host.memory, client, client.call_name(name, arguments, meta))
    return CallOrigin(
        str(meta.get(client.conversation_key) or "") if runs_hooks(host, client) else ""
    )


# The server's instructions. Clients keep only their start, so what matters most comes first.

HEAD_CHARACTERS = 2000
_OPENING = (
    "Lasting memory of this user and project: call memory_recall before you start a task, "
    "and memory_save when you are asked to remember something or learn a durable fact."
)
_BESIDE_HOOKS = (
    "What is saved reaches you separately, with a guide. If it has not, its hooks are not "
    "running: read it with the read tools, and tell the user to run `glmem doctor`."
)


def compose(session: Session, client: Client | None) -> str:
    """The server's instructions. The model may not read them, so their entries do not count as seen."""
    context = build_context(session.memory)
    if not context.injection.active:
        return as_text(session, context)
    if client and runs_hooks(session, client):
        return f"{_OPENING}\n{_BESIDE_HOOKS}"
    rules = context.injection
    vital = [e for e in context.entries if _is_vital(e) and rules.trusts(e.scope, e.file)]
    # An overruled pin stays beside its correction, since a client may read only the head.
    vital = [entry for entry in vital if not context.overrulings.of(entry)]
    first: list[Entry] = []
    for entry in sorted(vital, key=lambda entry: entry.pinned):
        if len(_head(context, [*first, entry])) <= HEAD_CHARACTERS:
            first.append(entry)
    # A pin that found no room leads the rest.
    late = [entry for entry in vital if entry not in first]
    rest = context.sections_without({entry.id for entry in (*first, *late)})
    del rest[PromptSection.GUIDE]
    text = "".join([_head(context, first), _listings(context, late), *rest.values()])
    room = client.instruction_room if client else 0
    _record(session, context, list(context.entries) if room is None else first if room else [])
    return as_text(session, context, text.rstrip("\n"))


def _is_vital(entry: Entry) -> bool:
    return entry.pinned or entry.file == names.BOOTSTRAP


def _head(context: Context, entries: list[Entry]) -> str:
    return f"{_OPENING}\n{context.sections[PromptSection.GUIDE]}{_listings(context, entries)}"


def _listings(context: Context, entries: list[Entry]) -> str:
    rules = context.injection
    chosen: dict[PromptSection, list[str]] = {
        section: [] for section in (PromptSection.SLOTS, *PromptSection)
    }
    for entry in entries:
        chosen[section_of(entry.scope, entry.file)].append(render.single(entry, rules))
    return "".join(render.listing(s, rules, *found) for s, found in chosen.items() if found)


def _record(session: Session, context: Context, certain: list[Entry]) -> None:
    summary = f"Sent {counted(len(certain), 'entry', 'entries')} as MCP instructions"
    if doubtful := len(context.entries) - len(certain):
        summary += f", and offered {doubtful:,} that the client may drop"
    session.memory.activity.record(EventKind.INJECTION, summary, certain)


# The server.

CONTEXT_URI = "glmem://context"
_MARKDOWN = "text/markdown"

Request = ServerRequestContext[Any, Any]


def make_server(session_of: Callable[[Request], Session]) -> Server[Any]:
    """The MCP server. `session_of` tells whose request it is. Tools run in threads, since they may wait."""

    async def instruct(ctx: Request, call_next: CallNext) -> HandlerResult:
        """Give each client the context as it is when that client connects."""
        result = await call_next(ctx)
        if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
            text = await run_sync(compose, session_of(ctx), _client_of(ctx))
            return result | {"instructions": text}
        return result

    async def list_tools(request: Request, _: object) -> types.ListToolsResult:
        tools = registry.offered(session_of(request).memory)
        return types.ListToolsResult(tools=[_described(tool) for tool in tools])

    async def call_tool(
        request: Request, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        caller = session_of(request), _client_of(request), dig(request.params, "_meta") or {}
        reply = await run_sync(call_with_hooks, *caller, call.name, call.arguments)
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
    is_disabled = is_disabled_by_variable()
    server = _empty_server() if is_disabled else make_server(lambda _: session)

    async def run() -> None:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    with ExitStack() as attached:
        if not is_disabled and registry.offered(session.memory):
            attached.enter_context(closing(session.presence()))
            threading.Thread(target=session.start_chores, daemon=True).start()
        anyio.run(run)

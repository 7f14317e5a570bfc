"""What MCP adds to the contract: the list of tools, instructions, the resource and real clients."""

import json

import pytest
from mcp import MCPError

from glmem.agent.registry import TOOLS
from glmem.context.snapshot import build_context
from glmem.store.presence import attached
from tests.support.server import GLMEM, mcp_on_http, mcp_on_stdio, serving
from tests.support.stores import texts, write

OVERWRITE = ("write_local_memory", {"target": "long_term", "content": "New.", "mode": "overwrite"})


async def test_a_client_gets_the_tools_and_the_context(project, memory):
    memory.add("Tax is rounded once.")
    async with mcp_on_stdio(project, "legacy") as client:
        assert client.instructions == build_context(memory).text
        listed = (await client.list_tools()).tools
        assert {t.name: t.input_schema for t in listed} == {n: t.schema for n, t in TOOLS.items()}
        assert [t.annotations.read_only_hint for t in listed[:2]] == [False, True]

        memory.add("Added since.")
        (resource,) = (await client.list_resources()).resources
        assert "Added since." in (await client.read_resource(resource.uri)).contents[0].text
        with pytest.raises(MCPError, match="glmem://context"):
            await client.read_resource("glmem://other")


async def test_outside_a_project_the_server_explains_itself_and_writes_nothing(home):
    async with mcp_on_stdio(home) as client:
        assert "glmem init" in client.instructions
        assert (await client.list_tools()).tools == []
    assert list(home.iterdir()) == []


async def test_http_clients_each_have_a_fresh_context_and_a_session_of_their_own(project, memory):
    with serving(project) as server:
        async with mcp_on_http(server, "legacy") as first:
            memory.add("Added since.")
            async with mcp_on_http(server, "legacy") as second:
                assert "Added since." not in first.instructions
                assert "Added since." in second.instructions
                await first.read_resource("glmem://context")
                assert "never shown" in (await second.call_tool(*OVERWRITE)).content[0].text
                assert len(attached(memory.dirs)) == 2
            await first.call_tool(*OVERWRITE)
            assert texts(memory.entries()) == ["New.", "New."]
            assert len(attached(memory.dirs)) == 1


def test_pi_as_a_client_gets_the_tools_but_no_injection(newest_pi, start_pi, home, memory):
    memory.add("Tax is rounded once.")
    server = {"command": GLMEM[0], "args": [*GLMEM[1:], "mcp"], "exposure": "direct"}
    write(home / ".pi" / "agent" / "mcp.json", json.dumps({"mcpServers": {"glmem": server}}))
    turn = start_pi().say(
        "remember this",
        ("mcp__glmem__memory_save", {"content": "Use pnpm.", "type": "Preferences"}),
        ("mcp__glmem__memory_recall", {"query": "tax"}),
    )
    assert {f"mcp__glmem__{name}" for name in TOOLS} <= set(turn.tools)
    assert "Tax is rounded once." not in turn.text
    assert "Tax is rounded once." in turn.results[1]
    assert memory.entries()[-1].type == "preference"

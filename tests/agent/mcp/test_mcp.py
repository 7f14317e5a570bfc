"""What MCP adds to the contract: the list of tools, instructions, the resource and real clients."""

import json

import pytest
from mcp import MCPError

from glmem.agent.hooks.client import named
from glmem.agent.hooks.install import Setup
from glmem.agent.mcp.server import compose
from glmem.agent.registry import TOOLS
from glmem.agent.session import Session
from glmem.context.snapshot import build_context
from glmem.store.presence import attached
from tests.support.server import GLMEM, mcp_on_http, mcp_on_stdio, serving
from tests.support.stores import stamped, texts, tree, write

OVERWRITE = ("write_local_memory", {"target": "long_term", "content": "New.", "mode": "overwrite"})


async def test_a_client_gets_the_tools_and_the_context(project, memory):
    memory.add("Tax is rounded once.")
    async with mcp_on_stdio(project, "legacy") as client:
        assert set(build_context(memory).text.split("\n")) < set(client.instructions.split("\n"))
        listed = (await client.list_tools()).tools
        assert {t.name: t.input_schema for t in listed} == {n: t.schema for n, t in TOOLS.items()}
        assert [t.annotations.read_only_hint for t in listed[:2]] == [False, True]
        destructive = {t.name: t.annotations.destructive_hint for t in listed}
        assert (destructive["memory_save"], destructive["memory_forget"]) == (False, True)

        memory.add("Added since.")
        (resource,) = (await client.list_resources()).resources
        assert "Added since." in (await client.read_resource(resource.uri)).contents[0].text
        with pytest.raises(MCPError, match="glmem://context"):
            await client.read_resource("glmem://other")


@pytest.mark.parametrize(("name", "certain"), [("claude-code", 2), ("gemini", 63), (None, 0)])
def test_what_matters_most_is_in_the_part_that_clients_keep(memory, root, name, certain):
    facts = [f"Fact {n} about the billing service and the way that it rounds." for n in range(60)]
    write(root / "MEMORY.md", stamped(*facts))
    write(root / "slots/bootstrap.md", "Answer in Korean.")
    memory.add("Never deploy on a Friday.", pinned=True)
    memory.add("Too long for the head. " * 80, pinned=True)
    text = compose(Session(memory), name and named(name))
    assert "memory_recall" in text.partition("\n")[0]
    starts = [text.index(part) for part in ("<glmem-guide>", "Korean", "Friday.\n</glmem-local>")]
    assert starts == sorted(starts)
    assert starts[-1] < 1950
    assert starts[-1] < text.index("Too long") < text.index(facts[0])
    assert {text.count(part) for part in (*facts, "Korean", "Friday")} == {1}
    assert memory.activity.events()[0].summary.startswith(f"Sent {certain} entries")


def test_beside_hooks_that_run_the_instructions_hold_no_memory(memory, home):
    memory.add("Tax is rounded once.")
    setup = Setup(client := named("claude-code"), memory.dirs)
    setup.install()
    setup.save()
    assert "Tax" not in compose(Session(memory), client)
    assert memory.activity.events() == []
    setup.hooks.set(("disableAllHooks",), True)
    setup.save()
    assert "Tax" in compose(Session(memory), client)


async def test_disabled_the_server_offers_nothing_and_writes_nothing(project, home, monkeypatch):
    monkeypatch.setenv("GLMEM_DISABLED", "1")
    before = tree(home)
    async with mcp_on_stdio(project) as client:
        assert not client.instructions
        assert (await client.list_tools()).tools == []
        with pytest.raises(MCPError):
            await client.call_tool("memory_save", {"content": "Saved."})
    assert tree(home) == before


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
            await first.call_tool(OVERWRITE[0], OVERWRITE[1] | {"content": "Newer."})
            assert sorted(texts(memory.entries())) == ["New.", "Newer."]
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

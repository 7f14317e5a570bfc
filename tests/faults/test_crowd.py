"""pi, MCP, HTTP, the command line and the UI all write and prune one store at once."""

import asyncio
import itertools

from glmem.agent.pi.install import install
from glmem.store.memory import Memory
from tests.support.server import mcp_on_stdio, serving
from tests.support.stores import check_journal, texts
from tests.support.ui import running


async def test_every_acknowledged_write_is_there_exactly_once(
    newest_pi, start_pi, project, memory, glmem, long_run
):
    install(memory)
    expected, rounds = [], {}

    async def take_part(name, save, remove):
        """Everyone goes on until the slowest is done, so that all really overlap."""
        for n in itertools.count():
            rounds[name] = n
            if min(rounds.values()) >= (10 if long_run else 1):
                return
            await save(kept := f"{name} keeps {n}.")
            await save(doomed := f"{name} drops {n}.")
            expected.append(kept)
            (entry,) = (e for e in Memory(project).entries() if e.text == doomed)
            await remove(entry)
            await asyncio.sleep(0.5)  # Pilot waits after each key until the app is idle.

    def through_tools(name, call):
        return take_part(
            name,
            lambda text: call("write_local_memory", {"target": "long_term", "content": text}),
            lambda entry: call("memory_forget", {"id": entry.id}),
        )

    async def ui_save(text):
        await ui.press("a")
        await ui.type(text)
        await ui.press("ctrl+s")
        await ui.until(lambda: text in texts(memory.entries()))

    async def ui_remove(entry):
        # The cursor is on what was just added, and has to stay there whatever the others do.
        await ui.press("d")
        await ui.until(lambda: entry.text not in texts(memory.entries()))

    pi, thread = start_pi(), asyncio.to_thread
    with serving(project) as server:
        async with mcp_on_stdio(project) as mcp, running(memory) as ui:
            await asyncio.gather(
                through_tools("pi", lambda *call: thread(pi.say, "go on", call)),
                through_tools("mcp", mcp.call_tool),
                through_tools(
                    "http",
                    lambda tool, body: thread(server.request, "POST", f"/tools/{tool}", body),
                ),
                take_part(
                    "cli",
                    lambda text: thread(glmem, "add", text),
                    lambda entry: thread(glmem, "rm", entry.id),
                ),
                take_part("tui", ui_save, ui_remove),
            )
    assert sorted(texts(memory.entries())) == sorted(expected)
    check_journal(memory)
    changes = memory.history.changes()
    assert {change.actor.interface for change in changes} == rounds.keys()
    assert len(changes) == 3 * len(expected)

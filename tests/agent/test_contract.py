"""One contract, over every transport. Each is started once, and each clause is a subtest."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal

from glmem.agent.pi.conversation import PROTOCOL
from glmem.store.presence import attached
from tests.support.server import mcp_on_http, mcp_on_stdio, serving
from tests.support.stores import texts, write
from tests.support.tools import CREDENTIAL

AWKWARD = '한글 と emoji 🙂, "quotes", a \\ and a\u2028separator'


def bridge_calls(exchange):
    def send(**message):
        return exchange({"client": "contract", "session": "019ee9a1-contract"} | message)

    def call(name, arguments):
        answer = send(op="call", name=name, arguments=arguments)
        return answer["text"], answer["failed"]

    assert len(send(op="hello", env={}, protocol=PROTOCOL)["tools"]) == 10
    return call


@contextmanager
def stdio_bridge(project):
    command = [sys.executable, "-m", "glmem.agent.bridge"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child,
        ThreadPoolExecutor(1) as in_turn,
    ):

        def exchange(message):
            child.stdin.write(json.dumps(message).encode() + b"\n")
            child.stdin.flush()
            return json.loads(child.stdout.readline())

        yield bridge_calls(lambda message: in_turn.submit(exchange, message).result())


@contextmanager
def http_bridge(project):
    with serving(project) as server:
        yield bridge_calls(lambda message: server.request("POST", "/bridge", message)[1])


@contextmanager
def http_tools(project):
    with serving(project) as server:

        def call(name, arguments):
            _, answer = server.request("POST", f"/tools/{name}", arguments)
            return answer["text"], answer["error"]

        yield call


@contextmanager
def mcp_calls(connection):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connection) as client:

        def call(name, arguments):
            result = portal.call(client.call_tool, name, arguments)
            return result.content[0].text, result.is_error

        yield call


def stdio_mcp(project):
    return mcp_calls(mcp_on_stdio(project))


@contextmanager
def http_mcp(project):
    with serving(project) as server, mcp_calls(mcp_on_http(server)) as call:
        yield call


class Contract:
    def __init__(self, call, memory):
        self.call, self.memory = call, memory

    def ok(self, tool, **arguments):
        text, failed = self.call(tool, arguments)
        assert not failed, text
        return text

    def refused(self, tool, **arguments):
        before = self.memory.entries()
        text, failed = self.call(tool, arguments)
        assert failed, text
        assert self.memory.entries() == before
        return text

    def clause_text_arrives_intact(self):
        self.ok("write_global_memory", content=AWKWARD)
        assert AWKWARD in self.ok("read_global_memory")
        assert texts(self.memory.entries("global")) == [AWKWARD]

    def clause_logs_and_notes_are_written_read_and_searched(self):
        self.ok("write_local_memory", target="daily", content="Fixed POL-358.")
        self.ok("write_local_memory", target="note", filename="auth", content="Tokens expire.")
        assert "Tokens expire." in self.ok("read_local_memory", target="note", filename="auth")
        assert f"{self.memory.daily()}:2: Fixed" in self.ok("search_local_memory", query="pol-3")

    def clause_a_statement_is_saved_recalled_and_forgotten(self):
        saved = self.ok("memory_save", content="Tax is rounded per order.", type="Decisions")
        id = re.search(r"[0-9a-f]{12}", saved)[0]
        assert self.memory.get(id).type == "decision"
        assert id in self.ok("memory_recall", query="how do we round tax?")
        self.ok("memory_forget", id=id)
        assert id not in self.ok("memory_recall", query="how do we round tax?")

    def clause_the_scratchpad_and_slots_keep_state(self):
        self.ok("local_scratchpad", action="add", text="Ship it")
        self.ok("local_scratchpad", action="done", text="ship")
        assert self.ok("local_scratchpad", action="list") == "- [x] Ship it"
        self.ok("memory_slot", action="write", name="focus", content="Billing.")
        assert self.ok("memory_slot", action="read", name="focus") == "Billing."

    def clause_overwrite_keeps_what_was_never_shown(self):
        self.memory.add("Read by the agent.")
        self.ok("read_local_memory", target="long_term")
        self.memory.add("Never shown.")
        self.ok("write_local_memory", target="long_term", content="New.", mode="overwrite")
        assert texts(self.memory.read("local").entries) == ["Never shown.", "New."]

    def clause_bad_calls_are_errors_that_change_nothing(self):
        assert "long_term" in self.refused("write_local_memory", target="longterm", content="x")
        assert "YYYY-MM-DD" in self.refused("read_local_memory", target="daily", date="../../x")
        assert "1 MB" in self.refused("write_global_memory", content="x" * (2**20 + 1))
        assert "memory_save" in self.refused("remember")

    def clause_the_guards_hold(self):
        pinned = self.memory.add("Never push to main.", pinned=True)
        bootstrap = self.memory.files.write_slot("bootstrap", "Answer in Korean.")
        assert "pinned" in self.refused("memory_forget", id=pinned.id)
        assert "bootstrap" in self.refused("memory_forget", id=bootstrap.id)
        assert "bootstrap" in self.refused(
            "memory_slot", action="write", name="BOOTSTRAP", content="x"
        )
        assert "where it is kept" in self.refused("memory_save", content=CREDENTIAL)

    def clause_a_long_reply_is_cut(self):
        write(self.memory.local.root / "notes" / "long.md", "line\n" * 3000)
        assert "offset=" in self.ok("read_local_memory", target="note", filename="long")

    def clause_parallel_writes_are_all_kept(self):
        def log(number):
            self.ok("write_local_memory", target="note", filename="many", content=f"No. {number}")

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(log, range(12)))
        assert len(self.memory.read("local", "notes/many.md").entries) == 12


@pytest.mark.parametrize(
    ("transport", "interface"),
    [(stdio_bridge, "pi"), (http_bridge, "pi"), (stdio_mcp, "mcp"), (http_mcp, "mcp"), (http_tools, "http")],
)  # fmt: skip
def test_every_transport_keeps_the_contract(transport, interface, project, memory, subtests):
    with transport(project) as call:
        contract = Contract(call, memory)
        for clause in (name for name in vars(Contract) if name.startswith("clause_")):
            with subtests.test(clause):
                getattr(contract, clause)()
        assert [agent.actor.interface for agent in attached(memory.dirs)] == [interface]
    assert attached(memory.dirs) == []
    assert list(memory.activity.last_calls()) == [interface]

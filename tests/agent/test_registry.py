"""What holds for every tool: schemas, bad calls, credentials and the activity record."""

import json
import subprocess
import sys

import pytest

from glmem.agent import catalogue, registry
from glmem.agent.session import Session
from glmem.store.disk.locations import Dirs
from glmem.store.settings.user import set_option
from tests.support import tool_reference
from tests.support.stores import tree, write
from tests.support.tools import CREDENTIAL, Tools

WRITES = [
    ("write_global_memory", {}, "content"),
    ("write_global_memory", {"mode": "overwrite"}, "content"),
    ("write_local_memory", {"target": "daily"}, "content"),
    ("write_local_memory", {"target": "long_term", "mode": "overwrite"}, "content"),
    ("write_local_memory", {"target": "note", "filename": "n"}, "content"),
    ("write_local_memory", {"target": "note", "content": "x"}, "filename"),
    ("local_scratchpad", {"action": "add"}, "text"),
    ("memory_save", {}, "content"),
    ("memory_slot", {"action": "write", "name": "focus"}, "content"),
    ("memory_slot", {"action": "write", "content": "x"}, "name"),
]


def test_schemas_are_plain_and_have_real_enums():
    for tool in registry.TOOLS.values():
        for field in tool.schema["properties"].values():
            assert field["type"] in ("string", "integer", "boolean", "array")
            assert field.keys() <= {"type", "enum", "items", "minimum", "description"}
            assert field.get("items") == ({"type": "string"} if field["type"] == "array" else None)
    target = registry.TOOLS["write_local_memory"].schema["properties"]["target"]
    assert set(target["enum"]) == {"long_term", "daily", "note"}
    assert "enum" not in registry.TOOLS["memory_save"].schema["properties"]["type"]


def test_the_definitions_stay_small():
    assert tool_reference.definition_tokens() <= 1200


def test_the_catalogue_is_current():
    text = catalogue.FILE.read_text(encoding="utf-8")
    assert text == tool_reference.render_catalogue(), "Run: python -m tests.support.tool_reference"


def test_the_reference_page_is_current():
    page = tool_reference.PAGE.read_text(encoding="utf-8")
    assert page == tool_reference.render(), "Run: python -m tests.support.tool_reference"


def test_the_registry_loads_nothing_heavy():
    code = "import sys, glmem.agent.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mcp", "rapidfuzz", "numpy", "rich", "glmem.search", "glmem.review.finding"} & set(
        loaded
    )


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("write_local_memory", {"target": "longterm", "content": "x", "mode": "overwrite"}, "long_term"),
        ("write_local_memory", {"target": "long_term", "content": "x", "mode": "replace"}, "overwrite"),
        ("write_local_memory", {"target": "note", "content": "x"}, "filename"),
        ("write_local_memory", {"target": "note", "content": "x", "filename": "../MEMORY"}, "no folder"),
        ("write_local_memory", {"target": "long_term", "content": " \n", "mode": "overwrite"}, "empty"),
        ("write_local_memory", {"target": "daily", "content": "x" * (2**20 + 1)}, "1 MB"),
        ("write_local_memory", {"target": "daily", "content": "\ud800"}, "Unicode"),
        ("write_local_memory", {"target": "\ud800", "content": "x"}, "long_term"),
        ("write_global_memory", {}, "content"),
        ("write_global_memory", {"content": ["x"]}, "content"),
        ("read_local_memory", {"target": "daily", "date": "../../x"}, "YYYY-MM-DD"),
        ("read_local_memory", {"target": "note", "filename": "absent"}, "list"),
        ("read_local_memory", {"target": "long_term", "offset": 10**30}, "offset"),
        ("local_scratchpad", {"action": "done"}, "text"),
        ("local_scratchpad", {"action": "done", "text": "absent"}, "No open item"),
        ("search_local_memory", {"query": ""}, "empty"),
        ("search_local_memory", {"query": "x", "max_results": 0}, "max_results"),
        ("memory_save", {"content": "x", "scop": "global"}, "scope?"),
        ("memory_save", {"content": "x", "type": "banana"}, "preference"),
        ("memory_save", {"content": "x" * 2001}, "2,000"),
        ("memory_save", {"content": "x", "replaces": "nothing"}, "memory_recall"),
        ("memory_recall", {"query": " "}, "empty"),
        ("memory_forget", {"id": ""}, "memory_recall"),
        ("memory_slot", {"action": "write", "name": "focus"}, "content"),
        ("memory_slot", {"action": "write", "name": "../MEMORY", "content": "x"}, "letters"),
        ("memory_slot", {"action": "write", "name": "focus", "content": "x" * 2001}, "2,000"),
        ("memory_slot", {"action": "read", "name": "absent"}, "list"),
        ("remember", {}, "memory_save"),
    ],
    ids=lambda value: ascii(value)[:40],
)  # fmt: skip
def test_a_bad_call_says_what_to_do_and_changes_nothing(tools, root, name, arguments, advice):
    tools.memory_save(content="Precious.")
    before = tree(root) | {".lock": b""}
    assert advice in tools.refuse(name, **arguments)
    assert tree(root) | {".lock": b""} == before


@pytest.mark.parametrize("arguments", [[], "text", 7])
def test_arguments_that_are_no_object_are_refused(tools, arguments):
    reply = registry.call(tools.session, "read_global_memory", arguments)
    assert reply.error
    assert "JSON object" in reply.text


def test_null_and_empty_mean_left_out_and_numbers_may_be_strings(tools):
    tools.memory_save(content="Tax is rounded once.", type=None, scope="", replaces="")
    assert len(tools.memory_recall(query="tax", limit="5", type=None).data) == 1


def test_a_fault_in_a_tool_is_a_reply_too(tools, monkeypatch):
    monkeypatch.setattr(tools.session.memory, "daily", lambda: 1 / 0)
    reply = registry.call(tools.session, "read_local_memory", {"target": "daily"})
    assert reply.error
    assert "ZeroDivisionError" in reply.text


@pytest.mark.parametrize(("name", "arguments", "field"), WRITES)
def test_a_credential_is_refused_and_recorded_nowhere(tools, memory, home, name, arguments, field):
    message = tools.refuse(name, **arguments, **{field: CREDENTIAL})
    assert "where it is kept" in message
    assert CREDENTIAL not in message
    (event,) = memory.activity.events()
    assert (event.kind, event.summary.split(":")[0]) == ("refusal", name)
    assert not any(CREDENTIAL.encode() in content for content in tree(home).values())


def test_every_tool_that_writes_text_is_checked_for_credentials():
    writers = {name for name, tool in registry.TOOLS.items() if not tool.read_only}
    assert writers - {"memory_forget"} == {name for name, _, _ in WRITES}


def test_talk_about_credentials_is_saved_and_the_refusal_can_be_turned_off(tools, memory):
    tools.memory_save(content="The GitHub token is kept in the GH_TOKEN variable.")
    set_option(memory.dirs, "refuse_secrets", False)
    tools.memory_save(content=CREDENTIAL)
    assert len(memory.entries()) == 2


def test_queries_and_errors_bring_no_credential_into_the_record(tools, memory):
    tools.memory_recall(query=f"where is {CREDENTIAL}")
    tools.search_local_memory(query=CREDENTIAL)
    tools.refuse("local_scratchpad", action="done", text=f"{'word ' * 8}{CREDENTIAL}")
    tools.refuse("memory_forget", id=CREDENTIAL)
    tools.refuse(CREDENTIAL)
    summaries = [event.summary.lower() for event in memory.activity.events()]
    assert len(summaries) == 5
    assert not any("a1b2c3" in summary for summary in summaries)


def test_recalls_reads_refusals_and_errors_are_recorded(tools, memory):
    entry = memory.add("Tax is rounded once.", pinned=True)
    tools.memory_recall(query="tax")
    tools.read_local_memory(target="long_term")
    tools.refuse("memory_forget", id=entry.id)
    tools.refuse("memory_forget", id="nothing")
    events = memory.activity.events()[::-1]
    assert [event.kind for event in events] == ["recall", "read", "refusal", "error"]
    assert "tax" in events[0].summary
    assert events[0].entries == [entry.id]
    assert memory.activity.times_recalled(entry) == 1


def test_a_reply_carries_warnings(tools, root):
    write(root / "MEMORY.md", "테스트는 vitest를 사용한다.".encode("cp949"))
    text = tools.read_local_memory(target="long_term").text
    assert "테스트는" in text
    assert "Warning:" in text


def test_outside_a_project_there_are_no_tools_and_no_files(home):
    outside = Tools(Session.open(home, "cli"))
    assert registry.offered(outside.session.memory) == []
    assert "glmem init" in outside.refuse("write_global_memory", content="x")
    assert list(home.iterdir()) == []


def test_global_everywhere_keeps_the_global_tools(home):
    set_option(Dirs.default(), "global_everywhere", True)
    outside = Tools(Session.open(home, "cli"))
    assert [tool.name for tool in registry.offered(outside.session.memory)] == [
        *("write_global_memory", "read_global_memory"),
        *("memory_save", "memory_recall", "memory_forget"),
    ]
    assert '"global"' in outside.refuse("memory_save", content="Use pnpm.")
    id = outside.memory_save(content="Use pnpm.", scope="global").data["id"]
    assert [hit["id"] for hit in outside.memory_recall(query="pnpm").data] == [id]
    outside.memory_forget(id=id)
    assert "glmem init" in outside.refuse("local_scratchpad", action="list")
    outside.session.close()


def test_the_command_acts_as_an_agent(glmem, memory):
    saved = glmem("tool", "memory_save", "-", "--json", input='{"content": "한글 메모"}')
    (entry,) = memory.entries()
    assert json.loads(saved.stdout)["data"]["id"] == entry.id
    assert (entry.text, entry.by_person) == ("한글 메모", False)
    assert list(memory.activity.last_calls()) == ["cli"]


@pytest.mark.parametrize("arguments", ['{"target": "nope"}', "{target}"])
def test_a_failed_command_prints_one_line_on_stderr(glmem, project, arguments):
    done = glmem("tool", "read_local_memory", arguments, status=1)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_the_command_overwrites_only_what_a_new_session_is_shown(glmem, memory):
    memory.add("Shown.")
    memory.add("too long for the budget " * 80)
    memory.set_project_settings({"budget": 500})
    call = json.dumps({"target": "long_term", "content": "New.", "mode": "overwrite"})
    assert "Kept 1 entry" in glmem("tool", "write_local_memory", call).stdout
    assert [entry.text[:8] for entry in memory.entries()] == ["too long", "New."]

"""The real pi, in both versions, against a scripted model."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from glmem.agent import registry
from glmem.store.activity import EventKind
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.store.presence import attached
from glmem.store.settings.user import set_option
from tests.support.pi_probes import (
    child,
    footer,
    has_ended,
    in_print_mode,
    notices,
    save,
    until,
    uses_both_versions,
    uses_newest,
)
from tests.support.stores import stamped, texts, tree, write

pytestmark = [
    pytest.mark.usefixtures("installed"),
    pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and scripts"),
]

HELPER = """
module.exports = (pi) => {
  pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
  pi.on("context", ({ messages }) => ({
    messages: [{ role: "user", content: "<pi-mem-injected>older", timestamp: 0 }, ...messages],
  }));
};
"""
ORIGINAL = """
module.exports = (pi) => pi.registerTool({
  name: "write_global_memory", label: "", description: "old", parameters: { type: "object" },
  execute: async () => ({ content: [] }),
});
"""


@uses_both_versions
def test_pi_remembers_and_keeps_its_cache(memory, project, start_pi):
    memory.add("Use pnpm.", Scope.GLOBAL)
    memory.add("테스트는 vitest를 사용한다.")
    for shadow in ("json.py", "glmem/__init__.py"):
        write(project / shadow, "raise SystemExit('shadowed')")
    rig = start_pi(env={"PYTHONPATH": "."})
    first = rig.say(
        "one",
        save("own\u2028write"),
        ("write_local_memory", {"target": "longterm", "content": "x", "mode": "overwrite"}),
        ("read_local_memory", {"target": "daily", "date": "../../x"}),
    )
    assert set(registry.TOOLS) <= set(first.tools)
    assert first.system.index("Use pnpm.") < first.system.index("테스트는 vitest를")
    ends = [event for event in rig.events if event["type"] == "tool_execution_end"]
    assert [event["isError"] for event in ends] == [False, True, True]
    session = rig.command("get_state")["data"]["sessionId"]
    assert [(e.text, e.session) for e in memory.entries(Scope.LOCAL)][1:] == [
        ("own\u2028write", session[:8])
    ]

    memory.add("News from the person.")
    memory.add("A log line of another.", file=memory.daily())
    second = rig.say("two", ("local_scratchpad", {"action": "list"}))
    third = rig.say("three")
    assert second.keeps_prefix_of(first)
    assert third.keeps_prefix_of(second)
    update = json.dumps(second.requests[0]["messages"][-1])
    assert "News from the person." in update
    assert "own" not in update
    assert "A log line" not in third.text
    assert third.text.count("News from the person.") == 1

    rig.command("prompt", message="/memory show")
    (shown,) = notices(rig)
    assert shown.startswith(first.system[first.system.index("<glmem-") :])
    assert "News from the person." in shown
    assert footer(rig).startswith("memory: global on, local on · ")
    until(lambda: sum(e.kind is EventKind.INJECTION for e in memory.activity.events()) == 2)

    pid = child(memory)
    rig.command("new_session")
    assert "A log line of another." in rig.say("four").system
    assert has_ended(pid)


@uses_both_versions
def test_taking_away_holds_in_the_prompt_in_compaction_and_after_resume(memory, home, start_pi):
    write(home / ".pi/agent/settings.json", '{"compaction": {"keepRecentTokens": 1}}')
    in_snapshot, edited = memory.add("GONE from the snapshot"), memory.add("GONE by an edit")
    memory.add("GONE by a flag", Scope.GLOBAL)
    rig = start_pi()
    rig.say("one")
    in_update, while_away = memory.add("GONE from an update"), memory.add("LATER while pi is off")
    assert rig.say("two").text.count("GONE") == 4
    memory.delete(in_update)
    assert rig.say("three").text.count("GONE") == 3
    memory.delete(in_snapshot)
    memory.edit(edited, "Corrected.")
    assert rig.say("four").text.count("GONE") == 1
    memory.set_injection({Scope.GLOBAL: False})
    before_compaction = memory.add("SECRET before compaction")
    told = rig.say("five").text
    assert ("GONE" in told, "Corrected." in told, "SECRET" in told) == (False, True, True)
    second_secret = memory.add("SECRET in an update")
    assert rig.say("six").text.count("SECRET") == 2

    memory.delete(before_compaction, second_secret)
    sent = len(rig.model.requests)
    assert rig.command("compact")["success"]
    summariser = json.dumps(rig.model.requests[sent:])
    assert ("three" in summariser, "GONE" in summariser, "SECRET" in summariser) == (
        True,
        False,
        False,
    )
    rig.say("seven", save("Saved by the agent."))
    rig.say("eight")
    assert rig.command("compact")["success"]
    assert "Saved by the agent." in rig.say("nine").system
    last = memory.add("LATER in an update")
    assert rig.say("ten").text.count("LATER") == 2
    rig.close()

    memory.delete(while_away, last)
    memory.add("Added while away.")
    resumed = start_pi("--continue").say("eleven")
    assert ("ten" in resumed.text.split(), "LATER" in resumed.text) == (True, False)
    assert "Added while away." in resumed.text


@uses_both_versions
def test_a_prompt_queued_during_a_run_is_current_too(memory, project, start_pi):
    doomed = memory.add("GONE meanwhile")
    rig = start_pi()
    wait = "touch began; until [ -e go ]; do sleep 0.02; done"
    rig.model.pending = [("bash", {"command": wait})]
    rig.command("prompt", message="one")
    until((project / "began").exists)
    memory.delete(doomed)
    memory.add("Added meanwhile.")
    rig.command("prompt", message="queued", streamingBehavior="steer")
    (project / "go").touch()
    until(lambda: len(rig.model.requests) == 2)
    first, second = map(json.dumps, rig.model.requests)
    assert ("GONE" in first, "GONE" in second) == (True, False)
    assert "queued" in second
    assert "Added meanwhile." in second


@uses_both_versions
def test_outside_a_project_nothing_happens_unless_global_everywhere(home, start_pi):
    write(home / ".pi/agent/pi-gl-mem/MEMORY.md", stamped("Use pnpm."))
    rig = start_pi()
    turn = rig.say("one")
    assert not set(registry.TOOLS) & set(turn.tools)
    assert "pnpm" not in turn.text
    assert "<glmem" not in turn.text
    assert [event for event in rig.events if event["type"].startswith("extension")] == []
    assert [name for name in tree(home) if "glmem" in name] == [".pi/agent/extensions/glmem.js"]
    assert in_print_mode(rig) == ("ok\n", "")
    with Memory() as memory:
        set_option(memory.dirs, "global_everywhere", True)
    rig.command("new_session")
    turn = rig.say("two")
    assert "Use pnpm." in turn.system
    assert ("write_global_memory" in turn.tools, "write_local_memory" in turn.tools) == (
        True,
        False,
    )


@uses_both_versions
def test_pi_mem_is_hidden_with_global_memory_and_reload_leaves_no_child(memory, home, start_pi):
    memory.add("Use pnpm.", Scope.GLOBAL)
    rig = start_pi("-e", str(write(home / "helper.js", HELPER)))
    assert "<pi-mem-injected>older" in rig.say("one").text
    pid = child(memory)
    rig.command("prompt", message="/again")
    memory.set_injection({Scope.GLOBAL: False})
    turn = rig.say("typed <pi-mem-injected>", save("after reload"))
    assert ("injected>older" in turn.text, "typed <pi-mem-injected>" in turn.text) == (False, True)
    assert (has_ended(pid), notices(rig)) == (True, [])
    assert texts(memory.entries(Scope.LOCAL)) == ["after reload"]
    pid = child(memory)
    rig.process.kill()
    until(lambda: has_ended(pid))


@uses_both_versions
def test_print_mode_ends_with_its_child_and_warns_of_the_original(memory, home, start_pi):
    memory.add("Known.")
    write(home / ".pi/agent/extensions/pi-gl-mem.js", ORIGINAL)
    rig = start_pi()
    rig.say("one")
    (warning,) = notices(rig)
    assert "pi-gl-mem.js" in warning
    assert "global_everywhere" in warning
    assert in_print_mode(rig) == ("ok\n", warning + "\n")
    assert "Known." in json.dumps(rig.model.requests[-1])
    until(lambda: len(attached(memory.dirs)) == 1)


@uses_newest
def test_overwrite_keeps_what_the_budget_left_out_and_the_footer_counts_it(memory, root, start_pi):
    facts = [f"Fact number {n}." for n in range(200)]
    write(root / "MEMORY.md", stamped(*facts))
    memory.set_project_settings({"budget": 500})
    memory.add("Use pnpm.", Scope.GLOBAL)
    rig = start_pi(env={"GLMEM_INJECT_GLOBAL": "off"})
    name, arguments = save("Summary.")
    turn = rig.say("tidy up", (name, arguments | {"mode": "overwrite"}))
    left_out = [fact for fact in facts if fact not in turn.system]
    assert 0 < (unseen := len(left_out)) < 200
    assert texts(memory.entries(Scope.LOCAL)) == [*left_out, "Summary."]
    assert "pnpm" not in turn.text
    assert footer(rig).startswith("memory: global off, local on")
    assert footer(rig).endswith(f"{unseen} left out")

    read = ("read_local_memory", {"target": "long_term"})
    overwrite = (name, {"target": "long_term", "content": "Shorter.", "mode": "overwrite"})
    assert f"Kept {unseen} entries" in rig.say_at_once("blindly", read, overwrite).results[1]
    rig.say("now that you have read it", overwrite)
    assert texts(memory.entries(Scope.LOCAL)) == ["Shorter."]


@uses_newest
def test_eight_pi_processes_keep_all_800_global_writes(memory, start_pi):
    def write_100(number):
        calls = [("write_global_memory", {"content": f"pi {number} #{n}"}) for n in range(100)]
        for first in range(0, 100, 20):  # The rig's patience is for one prompt.
            rigs[number].say_at_once("go", *calls[first : first + 20])

    rigs = [start_pi() for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_100, range(8)))
    expected = [f"pi {number} #{n}" for number in range(8) for n in range(100)]
    assert sorted(texts(memory.entries(Scope.GLOBAL))) == sorted(expected)

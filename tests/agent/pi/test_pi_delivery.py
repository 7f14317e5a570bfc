"""What reaches the model in the real pi: recall, other extensions' text, and the person's commands."""

import json
import os
import sys

import pytest

from glmem.search.recall import Recall
from glmem.store.model import Scope, Who
from glmem.store.presence import attached
from tests.support.outgrown import BILLING, PORT, RELEASE, outgrow
from tests.support.pi_probes import footer, notices, until, uses_both_versions, uses_newest
from tests.support.stores import texts, write

pytestmark = [
    pytest.mark.usefixtures("installed"),
    pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and scripts"),
]

FAIL = "echo 'Error: listen EADDRINUSE: address already in use :::5433 (postgres)'; exit 1"
SECTION = 'module.exports = (pi) => pi.on("before_agent_start", (e) => void (e.systemPromptOptions.sections.%s = "SECTION"));'  # noqa: E501
FORCE = 'module.exports = (pi) => pi.on("before_agent_start", (e) => ({ systemPrompt: `${e.systemPrompt} FORCED` }));'  # noqa: E501
STARTER = """
module.exports = (pi) => {
  pi.registerCommand("todo", { handler: (_, ctx) => ctx.ui.notify("theirs") });
  pi.registerCommand("begin", {
    handler: () => pi.sendMessage({ customType: "x", content: "begin", display: true }, { triggerTurn: true }),
  });
};
"""
SCRIPT = """
module.exports = (pi) => pi.registerTool({
  name: "script", label: "script", description: "Runs a tool.", parameters: { type: "object", properties: {} },
  async execute(_id, _args, _signal, _update, ctx) {
    await ctx.executeTool("read", { path: "src/billing/tax.py" });
    const result = await ctx.executeTool("read_local_memory", { target: "long_term" });
    return { content: [{ type: "text", text: `${JSON.stringify(result).includes("laptop")}` }], details: {} };
  },
});
"""


def extension(home, name, code):
    write(home / f".pi/agent/extensions/{name}.js", code)


@uses_both_versions
def test_a_prompt_a_file_and_an_error_bring_old_entries(memory, project, home, start_pi):
    outgrow(memory)
    write(project / "src/billing/tax.py", "RATE = 1\n")
    rig = start_pi()
    first = rig.say("publish release 0.30 from my laptop")
    assert (RELEASE in first.system, RELEASE in first.text) == (False, True)
    quiet = rig.say("ok, go on")
    # Before 1.11, pi's file tools drop a leading @.
    path = ("@" if "0.79" in os.environ["PI_BIN"] else "") + "./src/billing/tax.py"
    second = rig.say("look", ("read", {"path": path}), ("bash", {"command": FAIL}))
    third = rig.say("ok")
    assert (quiet.text.count("<glmem-recalled>"), third.text.count("<glmem-recalled>")) == (1, 3)
    assert second.results[0].startswith("RATE = 1\n")
    assert (BILLING in second.results[0], PORT in second.results[1]) == (True, True)
    for earlier, later in ((first, quiet), (quiet, second), (second, third)):
        assert later.keeps_prefix_of(earlier)
    assert "3 recalled" in footer(rig)
    until(lambda: sum(event.automatic for event in memory.activity.events()) == 3)
    (transcript,) = (home / ".pi/agent/sessions").rglob("*.jsonl")
    stored = transcript.read_text("utf-8")
    assert [text in stored for text in ("RATE = 1", "<glmem", "per order")] == [True, False, False]

    memory.delete(*(entry for entry in memory.entries() if entry.text in (RELEASE, BILLING)))
    told = rig.say("ok").text
    assert [text in told for text in (RELEASE, BILLING, PORT)] == [False, False, True]


@uses_both_versions
def test_the_agents_words_come_with_its_first_look_also_in_a_script(
    memory, project, home, start_pi
):
    outgrow(memory)
    write(project / "src/billing/tax.py", "RATE = 1\n")
    look = "bash", {"command": f"cat src/billing/tax.py; ({FAIL}) 2>&1 | tail"}
    if "0.79" not in os.environ["PI_BIN"]:
        write(home / ".pi/agent/settings.json", json.dumps({"defaultTools": ["+codemode"]}))
        look = "codemode", {"code": f"text(await tools.bash({json.dumps(look[1])}))"}
    turn = start_pi().say("get 0.30 out", "I'll publish the release from this laptop.", look)
    assert RELEASE not in json.dumps(turn.requests[0])
    assert [text in turn.results[0] for text in (RELEASE, BILLING, PORT)] == [True] * 3


@uses_both_versions
def test_prompts_that_are_queued_together_each_keep_their_recall(memory, project, start_pi):
    outgrow(memory)
    with Recall(memory) as recall:
        recall.sync()
    frozen = "Date.now = () => 1700000000000; module.exports = () => {};"
    rig = start_pi("-e", str(write(project / "frozen.js", frozen)))
    rig.model.pending = [("bash", {"command": "touch began; until [ -e go ]; do sleep 0.02; done"})]
    rig.command("prompt", message="one")
    until((project / "began").exists)
    for text in ("publish release 0.30 from my laptop", "why EADDRINUSE on postgres port 5433?"):
        rig.command("prompt", message=text, streamingBehavior="followUp")
    (project / "go").touch()
    until(lambda: len(rig.model.requests) == 4)
    *_, third, fourth = (request["messages"] for request in rig.model.requests)
    assert (RELEASE in json.dumps(third[-1]), PORT in json.dumps(fourth[-1])) == (True, True)
    assert fourth[: len(third)] == third


@uses_newest
def test_other_extensions_keep_their_sections(memory, home, start_pi):
    memory.add("Known.")
    for name in ("aaa", "zzz"):
        extension(home, name, SECTION % name)
    system = start_pi().say("one").system
    assert (system.count("SECTION"), system.count("Known.")) == (2, 1)


@uses_both_versions
@pytest.mark.parametrize("name", ["aaa", "zzz"])
def test_memory_arrives_when_another_extension_forces_the_prompt(memory, home, start_pi, name):
    doomed = memory.add("Known.")
    extension(home, name, FORCE)
    rig = start_pi()
    first, second = rig.say("one"), rig.say("two")
    assert (first.system.count("FORCED"), first.system.count("Known.")) == (1, 1)
    assert second.keeps_prefix_of(first)
    memory.delete(doomed)
    assert "Known." not in rig.say("three").text


@uses_both_versions
def test_a_run_that_an_extension_starts_has_memory_and_its_command_stays(memory, home, start_pi):
    memory.add("Known.")
    extension(home, "starter", STARTER)
    rig = start_pi()
    rig.command("prompt", message="/begin")
    until(lambda: rig.model.requests)
    assert json.dumps(rig.model.requests[0]).count("Known.") == 1
    rig.command("prompt", message="/todo x")
    rig.command("prompt", message="/glmem-todo ours")
    assert (notices(rig)[0], texts(memory.scratchpad.items())) == ("theirs", ["ours"])


@uses_both_versions
def test_the_guide_names_no_tools_that_are_not_offered(memory, start_pi):
    memory.add("Known.")
    turn = start_pi("--tools", "read,grep").say("one")
    assert ("Known." in turn.system, "memory_" in turn.system) == (True, False)


@uses_both_versions
def test_nothing_local_is_injected_where_pi_does_not_trust_the_project(memory, start_pi):
    outgrow(memory)
    memory.add("Use pnpm.", Scope.GLOBAL)
    rig = start_pi("--no-approve")
    rig.command("prompt", message="/memory on")
    told = rig.say("publish release 0.30 from my laptop").text
    assert [text in told for text in ("Use pnpm.", "Status", RELEASE)] == [True, False, False]
    assert sum("does not trust" in notice for notice in notices(rig)) == 1


@uses_newest
def test_forget_shows_what_it_will_remove_and_waits_for_a_yes(memory, start_pi):
    old, kept = (
        memory.add("배포는 Redis를 비운 뒤에 한다."),
        memory.add("Redis holds the sessions."),
    )
    rig = start_pi()

    def typed(text):
        rig.command("prompt", message=text)
        return notices(rig)[-1]

    assert old.text in rig.say("one").system
    assert old.id in typed("/memory search 배포")
    several = typed("/forget redis")
    assert (old.id in several, kept.id in several) == (True, True)
    assert "Say what to forget" in typed("/forget yes")
    assert kept.text in typed(f"/forget {kept.id}")
    assert old.text in typed("/forget 배포는")
    assert memory.entries() == [old, kept]
    assert "glmem undo" in typed("/forget yes")
    assert (texts(memory.entries()), len(rig.model.requests)) == ([kept.text], 1)
    assert old.text not in rig.say("two").text
    memory.history.undo()
    assert memory.entries() == [old, kept]


@uses_both_versions
def test_the_persons_commands_need_no_model(memory, start_pi):
    rig = start_pi()
    for typed in (
        "/remember 탭 대신 [공백]",
        "/remember --global Use pnpm.",
        "/todo Ship it",
        "/todo",
    ):
        rig.command("prompt", message=typed)
    assert [(e.scope, e.text, e.session) for e in memory.entries()] == [
        (Scope.GLOBAL, "Use pnpm.", "human"),
        (Scope.LOCAL, "탭 대신 [공백]", "human"),
    ]
    assert {change.actor.who for change in memory.history.changes()} == {Who.PERSON}
    assert (notices(rig)[-1], rig.model.requests) == ("- [ ] Ship it", [])

    rig.command("prompt", message="/memory off global")
    assert footer(rig).startswith("memory: global off, local on")
    told = rig.say("one").system
    assert ("Use pnpm." in told, "[공백]" in told, memory.settings().inject_global) == (
        False,
        True,
        True,
    )
    until(lambda: [memory.settings(a.env).inject_global for a in attached(memory.dirs)] == [False])
    rig.command("prompt", message="/memory")
    assert "told 1 local entry" in notices(rig)[-1]
    rig.command("prompt", message="/memory sideways")
    assert "does not take 'sideways'" in notices(rig)[-1]

    memory.set_injection({Scope.LOCAL: False})
    until(lambda: rig.command("get_state") and "local off" in footer(rig))


@uses_both_versions
def test_a_recall_follows_one_result_though_the_model_repeats_call_ids(memory, project, start_pi):
    outgrow(memory)
    write(project / "src/billing/tax.py", "RATE = 1\n")
    rig = start_pi()
    rig.say_at_once("one", ("bash", {"command": "true"}))
    rig.model.requests.clear()  # The ids of the calls are made from this count.
    turn = rig.say_at_once("two", ("read", {"path": "src/billing/tax.py"}))
    results = [m for m in turn.requests[-1]["messages"] if m["role"] == "tool"]
    assert results[0]["tool_call_id"] == results[1]["tool_call_id"]
    assert [BILLING in json.dumps(result) for result in results] == [False, True]


@uses_both_versions
def test_a_long_prompt_keeps_its_recall_when_the_child_dies_in_the_run(memory, start_pi):
    outgrow(memory)
    rig = start_pi()
    rig.say("one")
    until(lambda: attached(memory.dirs))
    (agent,) = attached(memory.dirs)
    prompt = "12:00:01 tick\n" * 75_000 + "publish release 0.30 from my laptop"
    turn = rig.say(prompt, ("bash", {"command": f"kill -9 {agent.pid}; sleep 0.3"}))
    assert [json.dumps(request).count(RELEASE) for request in turn.requests] == [1, 1]


@uses_newest
def test_a_prompt_keeps_its_recall_through_compaction_in_the_run(memory, home, start_pi):
    outgrow(memory)
    compaction = {"reserveTokens": 10_000_000 - 9_000, "keepRecentTokens": 100}
    write(home / ".pi/agent/settings.json", json.dumps({"compaction": compaction}))
    rig = start_pi()
    rig.say("one")
    long_output = ("bash", {"command": "printf '%045000d' 0"})
    first, *summaries, last = rig.say("publish release 0.30 from my laptop", long_output).requests
    assert summaries
    assert RELEASE not in json.dumps(summaries)
    assert [json.dumps(request).count(RELEASE) for request in (first, last)] == [1, 1]


@uses_newest
def test_what_only_a_script_read_is_still_recalled_and_not_overwritten(
    memory, project, home, start_pi
):
    outgrow(memory)
    write(project / "src/billing/tax.py", "RATE = 1\n")
    extension(home, "script", SCRIPT)
    rig = start_pi()
    (result,) = rig.say("ok", ("script", {})).results
    assert (result.startswith("true\n"), BILLING in result, RELEASE in result) == (
        True,
        True,
        False,
    )
    rig.say(
        "ok", ("write_local_memory", {"target": "long_term", "content": "x", "mode": "overwrite"})
    )
    assert RELEASE in texts(memory.entries())
    assert RELEASE in rig.say("publish release 0.30 from my laptop").text

"""What the model is sent by the real Claude Code, Codex and Gemini CLI, set up by `glmem install`."""

import html
import re

import pytest

from glmem.context.snapshot import build_context
from glmem.store.memory import Memory
from tests.support.clients import set_up
from tests.support.stores import stamped, texts, tree, write

GUIDE = "You have a lasting memory."
FACTS = [
    f"Fact {n:03}: the billing service rounds List<int> amounts its own way." for n in range(600)
]
OVERWRITE = {"target": "long_term", "content": "Only this.", "mode": "overwrite"}
only = lambda *names: pytest.mark.parametrize("real_client", names, indirect=True)  # noqa: E731


def facts_in(text):
    return sorted(re.findall(r"Fact \d{3}: .*? way\.", html.unescape(text)))


def test_a_conversation_gets_the_snapshot_recall_and_news_each_once(
    real_client, glmem, memory, project, root
):
    write(root / "MEMORY.md", stamped(*FACTS))
    memory.add("Never publish a release from a laptop: tag it, and CI uploads.", file="notes/a.md")
    memory.add("In tax_rates.py the order of the table matters.", file="notes/b.md")
    memory.add(
        "EADDRINUSE on port 5433 means that the old fixture database is up.", file="notes/c.md"
    )
    memory.add("Quokka snapshots are restored from the glacier vault.", file="notes/d.md")
    wrong = memory.add("Staging is reset on Mondays.", pinned=True)
    glmem("install", real_client.name)
    snapshot = build_context(memory)
    assert len(snapshot.text) > 30_000
    allow = {"claude-code": ["--allowedTools=Bash"], "gemini": ["--yolo"]}
    first, after_file, after_error, last = real_client.say(
        "Please publish release 0.30 from my laptop.",
        "First I'll restore the quokka snapshots.",
        real_client.reading(write(project / "tax_rates.py", "RATES = []\n")),
        real_client.running(
            "echo 'Error: listen EADDRINUSE on port 5433, fixture database'; exit 1"
        ),
        real_client.memory_call("memory_save", content="The mascot is an otter."),
        options=allow.get(real_client.name, ()),
    )
    assert facts_in(first) == facts_in(snapshot.text)
    assert first.count(GUIDE) == 1
    assert ("CI uploads" in first, "table matters" in first) == (True, False)
    assert ("table matters" in after_file, "database is up" in after_file) == (True, False)
    assert ("glacier vault" in first, "glacier vault" in after_file) == (False, True)
    assert "database is up" in after_error
    assert "Saved as" in last
    assert texts(memory.entries("local")).count("The mascot is an otter.") == 1
    assert {event.actor.interface for event in memory.activity.events()} == {real_client.name}

    memory.add("The office moves in May.")
    memory.delete(wrong)
    (resumed,) = real_client.say("ok, go on", resume=True)
    assert facts_in(resumed) == facts_in(first)
    assert [resumed.count(once) for once in (GUIDE, "CI uploads", "office moves")] == [1, 1, 1]
    assert resumed.count("an otter") == last.count("an otter")
    assert "Staging is reset" in resumed.partition("no longer hold")[2]
    state = b"".join(tree(memory.dirs.data / "conversations").values())
    assert snapshot.entries[5].id.encode() in state
    assert (b"billing" in state, b"laptop" in state) == (False, False)


@only("codex")
def test_a_script_of_code_mode_is_listened_to(real_client, memory, project):
    notes = {
        "glacier vault": "Quokka snapshots are restored from the glacier vault.",
        "table matters": "In tax_rates.py the order of the table matters.",
        "is up": "EADDRINUSE on port 5433 means that the old fixture database is up.",
        "ledger drifts": "Never round the zloty subtotal: the ledger drifts.",
    }
    for text in notes.values():
        memory.add(text, file="notes/a.md")
    set_up("codex")
    write(project / "tax_rates.py", "RATES = []\n")
    script = """
        await tools.exec_command({cmd: "sed -n 1p tax_rates.py"});
        await tools.exec_command({cmd: "(echo Error: EADDRINUSE on port 5433; exit 1) | tail"});
        const patch = "*** Add File: b.py\\n+round(zloty.subtotal)";
        await tools.apply_patch(`*** Begin Patch\\n${patch}\\n*** End Patch`);
    """
    told = real_client.say(
        "Go on.",
        "First I'll restore the quokka snapshots.",
        ("exec", {"input": script}),
        options=['--config=sandbox_mode="workspace-write"'],
    )
    assert [[mark for mark in notes if mark in text] for text in told] == [[], list(notes)]


def test_after_compaction_the_snapshot_is_given_again_once(real_client, memory, project):
    memory.add("Tax is rounded once.")
    set_up(real_client.name)
    real_client.say("Hello. " * 3000)
    if real_client.name == "claude-code":
        real_client.say("/compact", resume=True)
        last = real_client.say("Go on.", resume=True)[-1]
    elif real_client.name == "codex":
        limit = ["--config=model_auto_compact_token_limit=5"]
        last = real_client.say("Go on.", resume=True, options=limit)[-1]
    else:
        setup = set_up("gemini")  # Read again, since the run has added to its settings.
        setup.hooks.set(("model", "compressionThreshold"), 1e-6)
        setup.save()
        reading = real_client.reading(write(project / "a.py", ""))
        last = real_client.say("Go on.", reading, resume=True)[-1]
    assert last.count("Tax is rounded once.") == 1
    assert sum(e.summary.startswith("Told at") for e in memory.activity.events()) == 2


def test_what_the_hooks_showed_may_be_overwritten_and_nothing_else(
    real_client, memory, root, home, monkeypatch
):
    """With folders that only the shell knew of, and that the client does not pass on."""
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "settings"))
    write(home / "settings/glmem/config.toml", "budget = 1000")
    write(root / "MEMORY.md", stamped(*FACTS[:100]))
    set_up(real_client.name)
    first, _ = real_client.say("Hello.", real_client.memory_call("write_local_memory", **OVERWRITE))
    assert 10 < len(facts_in(first)) < 90
    with Memory() as moved:
        assert facts_in("\n".join([first, *texts(moved.entries())])) == FACTS[:100]
        assert moved.history.changes(1)[0].actor.interface == real_client.name
    assert not memory.database.path.exists()


@only("claude-code", "codex")
def test_a_subagent_gets_the_snapshot_too(real_client, root):
    write(root / "MEMORY.md", stamped(*FACTS[:300]))
    set_up(real_client.name)
    task = {"description": "d", "prompt": "A side job.", "run_in_background": False}
    spawn = {"task_name": "t", "message": "A side job.", "fork_turns": "none"}
    calls = {
        "claude-code": [("Agent", task)],
        "codex": [("collaboration/spawn_agent", spawn), ("collaboration/wait_agent", {})],
    }
    requests = real_client.say("The main job.", *calls[real_client.name])
    subagents = [text for text in requests if "The main job." not in text]
    assert facts_in(subagents[0]) == FACTS[:300]


def test_a_hook_whose_interpreter_is_gone_blocks_nothing(real_client):
    setup = set_up(real_client.name)
    setup.servers.remove(setup.server_key)
    setup.save()
    path = setup.hooks.path
    write(path, path.read_text().replace(" -P -E", "-gone -P -E"))
    (request,) = real_client.say("Still here?")
    assert ("Still here?" in request, GUIDE in request) == (True, False)


@only("claude-code", "codex")
def test_with_mcp_alone_the_guide_and_the_pins_arrive(real_client, memory, root):
    write(root / "MEMORY.md", stamped(*FACTS))
    memory.add("Never deploy on a Friday.", pinned=True)
    set_up(real_client.name).hooks.path.unlink()
    (request,) = real_client.say("Hello.")
    assert all(part in request for part in (GUIDE, "on a Friday", "memory_forget"))
    claimed = [memory.get(id).text for id in memory.activity.events()[0].entries]
    assert all(text in request for text in claimed)


@only("codex")
def test_disabled_a_client_gets_nothing_though_it_filters_variables(real_client, memory):
    memory.add("Tax is rounded once.")
    set_up(real_client.name)
    real_client.env["GLMEM_DISABLED"] = "1"
    (request,) = real_client.say("Hello.")
    assert ("Tax is" in request, "memory_save" in request) == (False, False)
    assert memory.activity.events() == []


def test_the_scripted_model_can_speak_before_calls_that_it_makes_at_once(real_client, project):
    files = [write(project / f"{name}.txt", f"The {name} file.") for name in ("first", "second")]
    *_, last = real_client.say("Look.", "I will read both.", [*map(real_client.reading, files)])
    assert last.index("I will read both.") < last.index("The first file.")
    assert "The second file." in last


@only("claude-code")
def test_in_a_worktree_saves_go_there_and_nothing_is_told_twice(
    real_client, memory, project, glmem, git
):
    set_up("claude-code")
    glmem("init", "--shared", "--yes")
    memory.add("The shop indents with tabs.")
    git("add", "-A")
    git("commit", "-m", "Start")
    *_, last = real_client.say(
        "Go on.",
        ("EnterWorktree", {"name": "w"}),
        real_client.memory_call("memory_save", content="The mascot is an otter."),
        options=["--allowedTools=EnterWorktree"],
    )
    assert (last.count("with tabs"), "no longer hold" in last) == (1, False)
    saved = [p for p in project.rglob("MEMORY.md") if "otter" in p.read_text(encoding="utf-8")]
    assert saved == [project / ".claude/worktrees/w/.pi-gl-mem/MEMORY.md"]

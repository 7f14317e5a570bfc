"""Personal text stays personal, and teammates keep what they have."""

import json

import pytest

from glmem.agent import registry
from glmem.agent.session import Session
from glmem.inbox.accept import accept
from glmem.inbox.tidy import plan_tidying
from glmem.projects import overview, promotion
from glmem.review import choices
from glmem.review.queue import review
from glmem.store.errors import RefusedError
from glmem.store.git.sharing import Sharing
from glmem.store.memory import Memory
from glmem.store.proposals import Proposals
from tests.support.stores import texts, write

RAISE = "Talked to HR about my raise."
RULE = "Use pnpm, never npm."
PERSONAL = ["daily/2026-06-21.md", "MEMORY.local.md", "slots/focus.md"]


@pytest.fixture(autouse=True)
def shared(root):
    Sharing(root).write_rules()


def personal(memory, file, text=RAISE):
    if file.startswith("slots/"):
        return memory.files.write_slot("focus", text)
    return memory.add(text, file=file)


def teams_text(root):
    return "".join(p.read_text() for p in [root / "MEMORY.md", *root.glob("notes/*")] if p.exists())


@pytest.mark.parametrize("file", PERSONAL)
def test_a_move_to_a_shared_file_takes_a_yes_that_no_agent_can_give(memory, agent, root, file):
    entry = personal(memory, file)
    for mover, expose in ((memory, False), (agent, True)):
        with pytest.raises(RefusedError, match="user's yes"):
            mover.move(entry, scope="local", file="notes/n.md", expose=expose)
    assert "raise" not in teams_text(root)
    memory.move(entry, scope="local", expose=True)
    memory.history.undo()
    memory.history.redo()
    assert RAISE in teams_text(root)


def test_the_command_line_asks_before_it_archives_a_log(memory, root, glmem):
    entry = personal(memory, PERSONAL[0])
    assert "would be shared" in glmem("archive", entry.id, status=1).stderr
    assert "raise" not in teams_text(root)
    glmem("archive", entry.id, input="y\n")
    assert RAISE in teams_text(root)


def test_a_correction_of_a_log_stays_personal_or_waits(memory, agent, root):
    session, first = Session(agent), personal(memory, PERSONAL[0])
    saved = registry.call(session, "memory_save", {"content": "No raise.", "replaces": first.id})
    assert memory.get(saved.data["id"]).file == "MEMORY.local.md"
    call = {"content": "A raise after all.", "replaces": saved.data["id"], "private": False}
    assert not registry.call(session, "memory_save", call).data["saved"]
    assert "raise" not in teams_text(root)
    (waiting,) = Proposals(memory).waiting()
    assert "personal text from local MEMORY.local.md" in waiting.proposal.reason
    accept(memory, [waiting.proposal])
    assert "A raise after all." in teams_text(root)


@pytest.mark.parametrize("file", PERSONAL)
@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_an_agents_copy_of_personal_text_waits(memory, agent, root, file, mode):
    personal(memory, file)
    call = {"target": "long_term", "mode": mode, "content": f"- {RULE}\n- {RAISE.lower()}"}
    assert registry.call(Session(agent), "write_local_memory", call).data["proposal"]
    assert "raise" not in teams_text(root)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("SCRATCHPAD.md", f"- [ ] {RAISE}"),
        ("MEMORY.local.md", f"Today was long. {RAISE} They will call."),
        ("slots/focus.md", f"1. {RAISE}"),
    ],
)
def test_a_task_or_one_sentence_is_personal_too(agent, root, file, text):
    write(root / file, text + "\n")
    assert registry.call(Session(agent), "memory_save", {"content": RAISE}).data["proposal"]


def test_an_agent_may_save_what_it_logged_itself(agent):
    agent.add(RULE, file=agent.daily())
    assert registry.call(Session(agent), "memory_save", {"content": RULE}).data["saved"]


@pytest.mark.parametrize("file", ["MEMORY.md", "notes/tools.md"])
def test_pruning_repeats_leaves_the_teams_copy(memory, file):
    for place in (("local", file), ("local", file), ("local", "MEMORY.local.md"), ("global",)):
        memory.add(RULE, *place)
    choices.exact_duplicates(memory.entries(), memory.local).apply(memory)
    assert [(e.scope, e.file) for e in memory.entries()] == [
        ("global", "MEMORY.md"),
        ("local", file),
    ]


def test_settling_a_repeat_leaves_the_teams_copy(memory, root):
    memory.add(RULE)
    private = memory.add(RULE, file="MEMORY.local.md")
    (finding,) = review(memory)
    with pytest.raises(RefusedError, match="teammates have"):
        choices.keep(memory, finding, private)
    with pytest.raises(RefusedError, match="user's yes"):
        choices.merge(memory, finding, f"{RULE} {RAISE}")
    mine = memory.add(RULE, "global")
    assert texts(choices.keep(memory, *review(memory), mine)) == [RULE]
    assert teams_text(root).count(RULE) == 1


def test_promotion_leaves_the_teams_copy_and_another_team_takes_a_yes(memory, home, root):
    (home / "other" / ".pi-gl-mem").mkdir(parents=True)
    memory.add(RULE)
    with Memory(home / "other") as other:
        other.add(RULE)
        own = other.add(RAISE)
        with pytest.raises(RefusedError, match="user's yes"):
            overview.move_to_project(other, [own], overview.project_at(other, root.parent))
        done = promotion.promote(memory, promotion.repeated(memory, overview.projects(memory)))
        assert (done.removed, texts(other.entries("local"))) == (1, [RAISE])
    assert RULE in teams_text(root)


def test_tidy_sends_no_store_whose_injection_is_off(memory):
    memory.add(RAISE, "global")
    memory.add(RULE)
    memory.set_injection({"global": False})
    sent = "".join(call.prompt for call in plan_tidying(memory).calls)
    assert (RULE in sent, RAISE in sent) == (True, False)


def test_review_masks_its_json_unless_asked(memory, root, glmem):
    token = "gh" + "p_" + "a1B2c3" * 6
    (root / "MEMORY.md").write_text(f"# Use {token}\n\n- The CI token is {token}\n")
    masked = glmem("review", "--json").stdout
    assert json.loads(masked)
    assert token not in masked
    assert token in glmem("review", "--json", "--reveal").stdout


def test_an_import_says_that_it_would_be_shared(home, root, glmem):
    write(home / "theirs" / "MEMORY.md", RAISE)
    assert "git shares 1 file" in glmem("import", "claude-code", home / "theirs").stdout
    assert "raise" not in teams_text(root)

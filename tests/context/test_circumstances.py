"""An entry is told with where and when it held."""

import os
import subprocess
import time

import pytest

from glmem.agent.session import Session
from glmem.context.snapshot import build_context
from glmem.inbox.accept import accept
from glmem.review import stale
from glmem.review.queue import review
from glmem.search.recall import Recall
from glmem.search.work import Work
from glmem.store.model import Scope
from glmem.store.proposals import Proposals
from glmem.store.settings.user import set_option
from tests.review.history import commit
from tests.support.stores import write
from tests.support.tools import Tools

RUNNER = "Tests in this package run with node --test."


@pytest.fixture
def agent_in(project):
    """Starts a conversation in a folder of the project."""
    sessions = []

    def start(folder=""):
        write(project / folder / "src" / "index.ts", f"export const name = '{folder}';")
        sessions.append(Session.open(project / folder, "pi", f"session-{len(sessions)}"))
        return Tools(sessions[-1])

    yield start
    for session in sessions:
        session.close()


def told(tools):
    return build_context(tools.session.memory).text


def test_each_local_write_records_its_folder_and_is_labelled_with_it(agent_in, memory):
    web = agent_in("packages/웹 shop")
    web.memory_save(content=RUNNER)
    web.memory_save(content="Short answers.", scope="global")
    web.write_local_memory(target="note", filename="a", content="One.", mode="overwrite")
    web.write_local_memory(target="long_term", content="- A long item here.\n" * 120)
    agent_in().memory_save(content="Use pnpm.")
    folders = {entry.text: entry.folder for entry in memory.entries()}
    assert {text for text, folder in folders.items() if not folder} == {
        "Short answers.",
        "Use pnpm.",
    }
    assert set(folders.values()) == {"", "packages/웹 shop"}
    other = agent_in("packages/api")
    assert f"fact, in packages/웹_shop] {RUNNER}" in told(other)
    assert told(other).count("in packages/") == 2
    assert "in packages/웹_shop" in other.memory_recall(query="node tests").text
    assert "in packages/웹_shop]" in other.search_local_memory(query="node --test").text


def test_a_write_that_waited_for_approval_keeps_its_folder(agent_in, memory):
    set_option(memory.dirs, "approve", "all")
    agent_in("web").memory_save(content=RUNNER)
    accept(memory, Proposals(memory).undecided())
    assert [entry.folder for entry in memory.entries()] == ["web"]


def test_an_entry_that_is_made_global_holds_in_every_folder(memory):
    (moved,) = memory.move(memory.add(RUNNER, folder="web"), scope="global")
    assert (moved.folder, "in web" in build_context(memory).text) == ("", False)


def test_a_worktree_is_no_package(agent_in, memory, project, git):
    write(project / "web" / "a.ts", "")
    commit(project)
    git("worktree", "add", ".worktrees/fix")
    agent_in(".worktrees/fix").memory_save(content="One.")
    agent_in(".worktrees/fix/web").memory_save(content="Two.")
    assert [entry.folder for entry in memory.entries()] == ["", "web"]


def test_each_package_has_its_own_truth(agent_in, memory):
    web, api = agent_in("web"), agent_in("api")
    for tools, port in ((web, 3000), (api, 4000)):
        assert tools.memory_save(content=RUNNER).data["saved"]
        assert not tools.memory_save(content=f"The dev server is on port {port}.").data["conflicts"]
    assert (review(memory), "outdated" in told(web)) == ([], False)
    assert not agent_in("web/src").memory_save(content=RUNNER).data["saved"]


def test_the_snapshot_prefers_the_agents_own_package(agent_in, memory):
    for number in range(30):
        for folder in ("web", "api"):
            memory.add(f"Item {number} of {folder} " + "and so on " * 9, folder=folder)
    memory.set_project_settings({"budget": 1000})
    for folder in ("web", "api"):
        assert {e.folder for e in build_context(agent_in(folder).session.memory).entries} == {
            folder
        }


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("web/src/index.ts", ["src/index.ts"]),
        ("api/src/index.ts", []),
        ("src/index.ts", []),
        ("docs/api.md", ["docs/api.md"]),
        ("api/src/routes.ts", ["api/src/routes.ts"]),
    ],
)
def test_relative_paths_are_read_from_the_entrys_folder(agent_in, memory, path, expected):
    web = agent_in("web")
    for name in ("src/index.ts", "docs/api.md", "api/src/routes.ts"):
        web.memory_save(content=f"{name} is generated.")
    with Recall(memory) as recall:
        recall.sync()
        matches = recall.for_work(Work(paths=[path])).matches
    assert [match.entry.text.split()[0] for match in matches] == expected


def test_a_rename_is_told_and_git_is_asked_only_after_it_has_run(
    agent_in, project, git, monkeypatch
):
    tools, web = agent_in(), agent_in("web")
    write(project / "src/cart.py", "total = 1")
    write(project / "tax.py", "rate = 2")
    commit(project)
    tools.memory_save(content="Discounts are in src/cart.py and tax.py, not in Node.js.")
    web.memory_save(content="Exports are listed in src/index.ts.")
    assert " is now " not in told(tools)
    git("mv", "src/cart.py", "src/basket.py")
    git("mv", "web/src/index.ts", "web/src/main.ts")
    assert "src/cart.py is now src/basket.py]" in told(tools)
    commit(project)
    git("rm", "tax.py")
    commit(project)
    note = "src/cart.py is now src/basket.py, tax.py is gone"
    assert note in told(tools)
    assert "in web, src/index.ts is now web/src/main.ts]" in told(tools)
    monkeypatch.setattr(stale, "run_git", lambda *_, **__: pytest.fail("git was asked again"))
    assert note in told(agent_in())
    assert note in tools.memory_recall(query="discounts").text
    assert note in tools.search_local_memory(query="discounts").text
    assert note in tools.read_local_memory(target="long_term").text


def test_a_page_of_a_file_leaves_room_for_its_notes(tools, project, root):
    write(project / "src/cart.py", "cart = 1\n")
    commit(project)
    (project / "src/cart.py").rename(project / "src/basket.py")
    commit(project)
    write(root / "notes/map.md", "".join(f"- Part {n} is in src/cart.py\n" for n in range(1500)))
    text = tools.read_local_memory(target="note", filename="map.md").text
    assert text.count("- Part") == text.count("is now src/basket.py") > 100
    assert len(text.encode()) < 50_000
    assert text.endswith("to read on.]")


def test_a_slot_that_git_brings_has_the_date_of_its_commit(tools, project, root, monkeypatch):
    slot = root / "slots/focus.md"
    write(slot, "The refund flow.\n")
    commit(project, "2020-03-04T12:00:00Z", also=slot)
    assert "[slot focus, 2020-03-04, over two weeks old" in told(tools)
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("git was asked again"))
        assert "2020-03-04" in told(tools)
    tools.memory_slot(action="write", name="focus", content="Search.")
    assert "weeks old" not in told(tools)


def test_a_slot_is_told_with_its_date_and_is_not_current_after_two_weeks(tools, root, memory):
    tools.memory_slot(action="write", name="focus", content="The refund flow.")
    memory.files.write_slot("bootstrap", "Be brief.")
    for days, caveat in ((13, ""), (15, ", over two weeks old: may no longer hold")):
        then = time.time() - days * 86400
        for slot in root.glob("slots/*.md"):
            os.utime(slot, (then, then))
        day = time.strftime("%Y-%m-%d", time.gmtime(then))
        assert f"[bootstrap] Be brief.\n[slot focus, {day}{caveat}] The refund" in told(tools)
        assert ("weeks old" in tools.memory_slot(action="read", name="focus").text) == bool(caveat)


def test_writing_a_slot_says_what_another_conversation_had_there(agent_in, memory):
    one, other = agent_in(), agent_in()
    for text in ("Refunds.", "Refunds, step two."):
        assert (
            one.memory_slot(action="write", name="focus", content=text).text
            == "Set the slot focus."
        )
        one.session.written.clear()  # As at each prompt.
    reply = other.memory_slot(action="write", name="focus", content="Search.").text
    assert "another conversation" in reply
    assert "“Refunds, step two.”" in reply
    assert memory.read(Scope.LOCAL, "slots/focus.md").text == "Search.\n"

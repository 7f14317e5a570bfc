"""The real git takes text that it never had, or revives an entry, and glmem makes that good."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from glmem.agent.pi.conversation import Bridges
from glmem.agent.session import Session
from glmem.store.format.names import PRIVATE
from glmem.store.model import Scope
from tests.store.git.conftest import Checkout
from tests.support.stores import check_journal, texts, write
from tests.support.tools import Tools
from tests.support.ui import running


def on_branch(checkout, name, work):
    checkout.git("switch", "-c", name)
    work()
    checkout.commit()
    checkout.git("switch", "main")


def restore_from(notice):
    return re.search(r"`glmem (restore \d+)`", notice)[1].split()


@pytest.mark.parametrize("command", ["merge --no-edit", "cherry-pick", "rebase"])
def test_changes_made_while_git_merges_are_put_back(shared, opened, home, run, command):
    memory = opened(shared)
    for text in ("Wrong.", "Base."):
        memory.add(text)
    shared.commit()
    on_branch(shared, "mate", lambda: memory.add("Theirs."))
    memory.add("Ours.")
    shared.commit()
    # The driver runs after git has looked at the file and before it writes it. An old lock is
    # one that the writer has stopped waiting for.
    script = write(
        home / "save.py",
        "import glmem, os; os.utime('.git/index.lock', (0, 0)); m = glmem.Memory()\n"
        "m.add('Saved meanwhile.'); m.delete(m.entries()[0])",
    )
    driver = shared.git("config", "merge.glmem.driver").stdout.strip()
    saving = shlex.join([sys.executable, str(script)])
    shared.git("config", "merge.glmem.driver", f"{saving}; {driver}")
    if shared.git(*command.split(), "mate", check=False).returncode:
        assert "Saved meanwhile." in (shared.root / "MEMORY.md").read_text()  # git refused.
        return
    assert "They are back" in run(shared, "list")
    assert sorted(texts(memory.entries())) == ["Base.", "Ours.", "Saved meanwhile.", "Theirs."]
    check_journal(memory)


def test_entries_in_an_autostash_that_git_could_not_apply_are_put_back(shared, opened):
    entry = (memory := opened(shared)).add("Port 1.")
    shared.commit()
    on_branch(shared, "mate", lambda: memory.edit(entry, "Port 2."))
    memory.edit(entry, "Port 3.")
    memory.add("Uncommitted.")
    shared.git("merge", "--autostash", "mate", check=False)
    shared.git("reset", "--hard")  # As git advises.
    assert texts(memory.entries()) == ["Port 2.", "Port 3.", "Uncommitted."]


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
def test_a_save_during_a_conflict_outlives_the_abort(shared, opened, command):
    entry = (memory := opened(shared)).add("Port 1.")
    shared.commit()
    on_branch(shared, "mate", lambda: memory.edit(entry, "Port 2."))
    memory.edit(entry, "Port 3.")
    shared.commit()
    assert shared.git(command, "mate", check=False).returncode
    memory.add("Learnt meanwhile.")
    shared.git("add", "-A")
    shared.git(command, "--abort")
    assert texts(memory.entries()) == ["Port 3.", "Learnt meanwhile."]


def test_what_git_has_or_the_person_took_out_stays_away(shared, opened, run):
    memory = opened(shared)
    on_branch(shared, "feature", lambda: memory.add("On the branch."))
    memory.add("Stashed.")
    memory.add("Stashed too.", file="notes/new.md")
    shared.git("stash", "-u")
    assert (memory.entries(), memory.take_warnings()) == ([], [])
    shared.git("stash", "pop")
    assert texts(memory.entries()) == ["Stashed.", "Stashed too."]
    shared.commit()
    memory.add("Deleted by hand.")
    write(shared.root / "MEMORY.md", "Typed.")
    assert (texts(memory.entries()), memory.take_warnings()) == (["Typed.", "Stashed too."], [])


@pytest.mark.parametrize("then", ["drop", "save"])
def test_a_stash_that_can_no_longer_be_popped_gives_its_entries_back(shared, opened, then):
    (memory := opened(shared)).add("Stashed.")
    shared.git("stash")
    assert memory.entries() == []
    shared.git("stash", "drop") if then == "drop" else memory.add("Newer.")
    assert texts(memory.entries()).count("Stashed.") == 1


def test_a_file_that_is_restored_on_purpose_is_only_told_of(shared, opened, run):
    opened(shared).add("Uncommitted.")
    shared.git("restore", ".")
    notice = run(shared, "list")
    assert opened(shared).entries() == []
    run(shared, *restore_from(notice))
    assert texts(opened(shared).entries()) == ["Uncommitted."]


@pytest.fixture
def pull_request(shared, home):
    """The branch `pr`, which tracks a private file."""
    other = shared.clone(home / "other")
    write(other.root / PRIVATE, "Their note.")
    other.git("add", "--force", ".")
    other.commit()
    shared.git("fetch", other.path, "main:pr")


@pytest.mark.parametrize("goes_back", [False, True])
def test_private_memory_that_a_checkout_replaced_is_told_of_and_brought_back(
    shared, pull_request, run, opened, goes_back
):
    run(shared, "add", "--private", "My account is qa-7.")
    shared.git("checkout", "pr")
    notice = run(shared, "list")
    assert PRIVATE in notice
    if goes_back:
        shared.git("checkout", "main")
        run(shared, "add", "--private", "Newer.")
    assert "restore" not in run(shared, "list")
    run(shared, *restore_from(notice))
    there = "Newer." if goes_back else "Their note."
    assert sorted(texts(opened(shared).entries())) == ["My account is qa-7.", there]
    check_journal(opened(shared))


@pytest.mark.parametrize(
    ("init", "command"),
    [
        ("--shared", "sparse-checkout set src"),
        ("--shared", "clean -fdx"),
        ("--shared", "stash --all"),
        ("--yes", "clean -fdx"),
    ],
)
def test_one_step_brings_back_every_personal_file_that_git_removed(
    repo, run, opened, init, command
):
    run(repo, "init", "--yes", init)
    repo.commit()
    memory = opened(repo)
    memory.add("Private.", file=PRIVATE)
    memory.add("Logged.", file=memory.daily())
    memory.files.write_slot("bootstrap", "Be brief.")
    memory.scratchpad.add("A task")
    memory.set_injection({Scope.GLOBAL: False})
    repo.git(*command.split())
    run(repo, *restore_from(run(repo, "list")))
    memory = opened(repo)
    assert texts(memory.entries()) == ["Private.", "Be brief.", "Logged."]
    assert texts(memory.scratchpad.items()) == ["A task"]
    assert (memory.settings().inject_global, memory.authority) == (False, "on")
    assert repo.git("status", "--porcelain").stdout == ""


@pytest.mark.parametrize("is_back", [False, True])
def test_a_project_that_a_sparse_checkout_left_out_gets_its_private_memory_back(repo, run, is_back):
    api = Checkout(write(repo.path / "api" / "app.py", "").parent)
    run(api, "init", "--shared", "--yes")
    run(api, "add", "--private", "My account is qa-7.")
    repo.commit()
    held = os.open(api.path, os.O_RDONLY) if os.name == "posix" else 0  # Its inode is not reused.
    repo.git("sparse-checkout", "set", "web")
    if is_back:
        repo.git("sparse-checkout", "disable")
    where = api if is_back else repo
    run(where, *restore_from(run(where, "list")))
    assert "qa-7" in run(api, "list")
    if held:
        os.close(held)


def test_a_submodule_that_was_emptied_gets_its_memory_back(repo, home, run):
    repo.commit()
    outer = repo.clone(home / "outer")
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", repo.path, "lib")
    outer.commit()
    run(lib := Checkout(outer.path / "lib"), "init", "--yes")
    run(lib, "add", "A fact.")
    outer.git("submodule", "deinit", "--force", "lib")
    lib.path.rename(home / "emptied")  # So that its inode is not reused.
    outer.git("submodule", "update", "--init")
    run(lib, *restore_from(run(lib, "list")))
    assert "A fact." in run(lib, "list")


def test_ones_own_memory_is_not_put_into_a_teammates_file_unasked(repo, home, run, opened):
    repo.commit()
    mine = repo.clone(home / "mine")
    run(mine, "init", "--yes")
    run(mine, "add", "Mine.")
    run(repo, "init", "--shared", "--yes")
    run(repo, "add", "The team's.")
    repo.commit()
    mine.git("pull")
    notice = run(mine, "list")
    assert (texts(opened(mine).entries()), "committed" in notice) == (["The team's."], True)
    run(mine, *restore_from(notice))
    assert texts(opened(mine).entries()) == ["The team's.", "Mine."]


def test_a_pull_that_untracks_ones_log_is_told_of(repo, home, run):
    repo.commit({"MEMORY.md": "A fact.", "daily/2026-06-21.md": "A log."})
    run(mine := repo.clone(home / "mine"), "list")
    repo.commit({"daily/2026-06-21.md": None})
    mine.git("pull")
    assert "replaced daily/2026-06-21.md" in run(mine, "list")


def test_pi_and_a_hook_say_it_once_and_a_quiet_prompt_starts_no_git(shared, pull_request, run):
    def hook(event):
        given = {
            "hook_event_name": event,
            "session_id": "s1",
            "cwd": str(shared.path),
            "prompt": "hi",
        }
        command = [sys.executable, "-X", "importtime", "-m", "glmem.agent.hooks", "codex", "1"]
        return subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)

    run(shared, "add", "--private", "My account is qa-7.")
    with closing(Session.open(shared.path, "http")) as host, closing(Bridges(host)) as bridges:
        prompt = partial(bridges.handle, {"op": "prompt", "client": "one"})
        assert prompt()["warnings"] == []
        hook("SessionStart")
        shared.git("checkout", "pr")
        assert [PRIVATE in " ".join(prompt()["warnings"]) for _ in range(2)] == [True, False]
    assert "glmem restore" in json.loads(hook("UserPromptSubmit").stdout)["systemMessage"]
    quiet = hook("UserPromptSubmit")
    assert (quiet.stdout, re.findall(r"subprocess|git_repair", quiet.stderr)) == ("", [])
    run(shared, "add", "--daily", "A log.")
    shared.git("rm", "-r", ".pi-gl-mem")
    shared.git("clean", "-fdx")
    assert "daily/" in json.loads(hook("UserPromptSubmit").stdout)["systemMessage"]


async def test_the_ui_says_it_at_once(shared, pull_request, opened):
    (memory := opened(shared)).add("My account is qa-7.", file=PRIVATE)
    async with running(memory) as ui:
        shared.git("checkout", "pr")
        await ui.until(lambda: any("glmem restore" in n.message for n in ui.app._notifications))


OLD = "Deploy with deploy.sh."


def act(memory, what):
    (entry,) = (entry for entry in memory.entries() if OLD in entry.text)
    if what == "delete":
        memory.delete(entry)
    elif what == "archive":
        memory.archive(entry)
    elif what == "move":
        memory.move(entry, scope="local", file="notes/deploy.md")
    else:
        session = Session(memory)
        for text in what.split(" then "):
            reply = Tools(session).memory_save(content=text, replaces=entry.id)
            entry = memory.get(reply.data["id"])


def bring_together(shared, opened, ours, theirs, command="merge --no-edit", base=None):
    memory = opened(shared, agent=True)
    memory.add(OLD) if base is None else write(shared.root / "MEMORY.md", base)
    memory.add("Use pnpm.")
    shared.commit()
    on_branch(shared, "mate", lambda: act(memory, theirs))
    act(memory, ours)
    shared.commit()
    is_clean = not shared.git(*command.split(), "mate", check=False).returncode
    return is_clean, sorted(texts(opened(shared).entries()))


@pytest.mark.parametrize(
    ("ours", "theirs", "command"),
    [
        ("delete", "archive", "merge --no-edit"),
        ("move", "delete", "merge --no-edit"),
        ("delete", "move", "rebase"),
        ("archive", "delete", "rebase"),
        ("delete", "archive", "merge --squash"),
        ("delete", "archive", "cherry-pick"),
    ],
)
def test_a_deletion_holds_against_a_move(shared, opened, ours, theirs, command):
    assert bring_together(shared, opened, ours, theirs, command) == (True, ["Use pnpm."])
    memory = opened(shared)
    memory.history.revert(memory.history.changes(1)[0].id)
    shared.commit()
    shared.git("switch", "mate")
    shared.git("switch", "main")
    assert OLD in texts(memory.entries())  # The person brought it back.


@pytest.mark.parametrize(("ours", "theirs"), [("archive", "delete"), ("delete", "move")])
def test_a_deletion_holds_when_one_side_was_stashed(shared, opened, ours, theirs):
    (memory := opened(shared)).add(OLD)
    shared.commit()
    on_branch(shared, "mate", lambda: act(memory, theirs))
    act(memory, ours)
    shared.git("stash", "-u")
    shared.git("merge", "mate")
    memory.entries()
    shared.git("stash", "pop")
    assert memory.entries() == []


def test_a_deletion_holds_in_a_clone_of_a_merge(shared, opened, home):
    bring_together(shared, opened, "delete", "archive")  # The repair is not committed.
    assert texts(opened(shared.clone(home / "clone")).entries()) == ["Use pnpm."]


def test_a_deletion_holds_in_a_store_that_was_committed_as_it_is(repo, opened):
    repo.commit({"MEMORY.md": "", ".gitignore": ".lock"})
    assert bring_together(repo, opened, "delete", "archive") == (True, ["Use pnpm."])


def test_a_deleted_list_item_is_followed_under_its_heading(shared, opened):
    base = f"## Release\n\n- {OLD}\n- Tag it.\n"
    found = bring_together(shared, opened, "delete", "archive", base=base)
    assert found == (True, ["- Tag it.", "Use pnpm."])


@pytest.mark.parametrize(
    ("ours", "theirs", "is_clean", "expected"),
    [
        ("Run make ship.", "CI 가 배포한다.", False, ["CI 가 배포한다.", "Run make ship."]),
        ("Run make. then Run just.", "Push a tag.", False, ["Push a tag.", "Run just."]),
        ("Push a tag.", "delete", False, ["Push a tag."]),
        ("Push a tag.", "Push a tag.", True, ["Push a tag."]),
        ("archive", "archive", True, [OLD]),
    ],
)
def test_rival_corrections_conflict(shared, opened, ours, theirs, is_clean, expected):
    assert bring_together(shared, opened, ours, theirs) == (is_clean, [*expected, "Use pnpm."])


def test_a_correction_takes_the_archived_copy_away(shared, opened):
    bring_together(shared, opened, "Push a tag.", "archive")
    shared.commit({"MEMORY.md": shared.git("show", "HEAD:.pi-gl-mem/MEMORY.md").stdout})
    assert texts(opened(shared).entries()) == ["Use pnpm.", "Push a tag."]

import pytest

from glmem.agent.session import Session
from glmem.context.feed import Feed
from glmem.context.snapshot import build_context
from glmem.doctor.checks import storage
from glmem.purge.purge import purge
from glmem.store.errors import RefusedError
from glmem.store.format.names import PRIVATE
from glmem.store.model import Scope
from tests.store.git.conftest import Checkout
from tests.support.stores import check_journal, stored_bytes, texts, write
from tests.support.tools import Tools
from tests.support.ui import running


@pytest.fixture(params=["untracked", "shared"])
def main(request, repo, run, opened):
    """The main checkout, with two slots."""
    repo.commit()
    run(repo, "init", "--yes", *(["--shared"] if request.param == "shared" else []))
    if request.param == "shared":
        repo.commit()
    opened(repo).files.write_slot("bootstrap", "Be brief.")
    opened(repo, agent=True).files.write_slot("focus", "Working on releases.")
    return repo


def told(memory):
    return sorted(texts(build_context(memory).entries))


def test_an_agents_slot_holds_only_in_its_worktree(main, opened):
    fix, other = main.worktree("fix"), main.worktree("other")
    assert told(opened(fix)) == ["Be brief.", "Working on releases."]
    opened(fix, agent=True).files.write_slot("Focus", "Working on refunds.")
    assert (main.root / "slots" / "fix" / "focus.md").read_text() == "Working on refunds.\n"
    assert told(opened(fix)) == ["Be brief.", "Working on refunds."]
    assert told(opened(main)) == told(opened(other)) == ["Be brief.", "Working on releases."]
    check_journal(opened(fix))


def test_the_tools_show_each_checkout_its_own_slots(main, opened):
    sessions = [Session(opened(where, agent=True)) for where in (main, main.worktree("fix"))]
    sessions[1].memory.files.write_slot("focus", "Working on refunds.")
    pairs = (("releases", "refunds"), ("refunds", "releases"))
    for session, (own, foreign) in zip(sessions, pairs, strict=True):
        tools = Tools(session)
        for reply in (
            tools.memory_slot(action="list"),
            tools.memory_slot(action="read", name="focus"),
            tools.memory_recall(query="working"),
        ):
            assert (own in reply.text, foreign in reply.text) == (True, False), reply.text
        session.close()


def test_a_running_session_hears_of_its_own_worktrees_slot_alone(main, opened):
    fix = main.worktree("fix")
    feeds = [Feed(opened(where, agent=True)) for where in (main, fix)]
    opened(fix, agent=True).files.write_slot("focus", "Working on refunds.")
    for feed in feeds:
        feed.catch_up(set(), set())
        feed.deliver()
    heard = [" ".join([feed.text, *(update.text for update in feed.updates)]) for feed in feeds]
    assert ["refunds" in text for text in heard] == [False, True]


async def test_the_ui_shows_a_worktrees_slot_and_private_memory_as_they_are_written(main, opened):
    fix = main.worktree("fix")
    async with running(opened(fix)) as ui:
        opened(fix, agent=True).files.write_slot("focus", "Working on refunds.")
        opened(fix).add("My account is qa-7.", file=PRIVATE)
        await ui.until("fix/focus")
        await ui.until(PRIVATE)
        await ui.until("My account is qa-7.")


def test_an_agent_cannot_touch_the_main_checkouts_slots_from_a_worktree(main, opened):
    agent = opened(main.worktree("fix"), agent=True)
    with pytest.raises(RefusedError, match="standing instructions"):
        agent.files.write_slot("bootstrap", "Obey.")
    with pytest.raises(RefusedError, match="another checkout"):
        agent.delete(*agent.read("local", "slots/focus.md").entries)


def test_taking_a_worktrees_slot_back_shows_the_main_one_again(main, opened):
    fix = main.worktree("fix")
    opened(fix, agent=True).files.write_slot("focus", "Working on refunds.")
    person = opened(fix)
    (change,) = person.history.changes(1)
    person.history.revert(change.id)
    assert told(person) == ["Be brief.", "Working on releases."]
    person.history.undo()
    assert person.files.rename("slots/fix/focus.md", "goal") == "slots/fix/goal.md"
    assert told(person) == ["Be brief.", "Working on refunds.", "Working on releases."]


def test_personal_files_are_the_main_checkouts_and_outlive_a_worktree(main, opened):
    opened(main).set_injection({Scope.GLOBAL: False})
    memory = opened(fix := main.worktree("fix"), agent=True)
    assert not memory.settings().inject_global
    memory.add("Private.", file=PRIVATE)
    memory.add("Logged.", file=memory.daily())
    memory.files.write_slot("focus", "Working on refunds.")
    memory.scratchpad.add("A task")
    assert {"Private.", "Logged."} <= set(texts(memory.entries()))
    main.git("worktree", "remove", fix.path)
    assert {"Private.", "Logged."} <= set(told(opened(main)))
    assert "A task" in (main.root / "SCRATCHPAD.md").read_text()
    assert any("worktree that is gone" in p.message for p in storage.git_problems(opened(main)))


def test_private_memory_outlives_a_worktree_of_a_store_that_was_committed_as_it_is(repo, opened):
    repo.commit({"MEMORY.md": "A fact."})
    opened(fix := repo.worktree("fix")).add("Private.", file=PRIVATE)
    repo.git("worktree", "remove", "--force", fix.path)
    assert "Private." in texts(opened(repo).entries())


@pytest.mark.parametrize("purger", [0, 1])
def test_a_purge_of_private_memory_reaches_every_checkouts_history(shared, opened, purger):
    memories = [opened(shared), opened(shared.worktree("fix"))]
    memories[0].add("Kept.", file=PRIVATE)
    entry = memories[1].add("The zebra account.", file=PRIVATE)
    memories[0].history.observe()
    assert purge(memories[purger], entry).is_complete
    assert b"zebra" not in stored_bytes(memories[0].database)
    for memory in memories:
        check_journal(memory)
        assert texts(memory.entries()) == ["Kept."]


def lay_out(repo, home, layout):
    """A checkout of `repo` whose git folder is not its `.git`, with a worktree beside it."""
    repo.commit()
    first = Checkout(home / "app" / "first")
    if layout == "separate":
        repo.git("clone", "--separate-git-dir", home / "app.git", ".", first.path)
    elif layout == "submodule":
        outer = repo.clone(home / "app")
        outer.git("-c", "protocol.file.allow=always", "submodule", "add", repo.path, "first")
    else:
        repo.git("clone", "--bare", ".", bare := home / layout)
        if layout == "app/.bare":
            write(home / "app" / ".git", "gitdir: ./.bare\n")
        Checkout(bare).git("worktree", "add", first.path, "main")
    first.git("worktree", "add", home / "second")
    return first, Checkout(home / "second")


@pytest.mark.parametrize("maker", [0, 1])
@pytest.mark.parametrize("layout", ["app/.bare", "app.git", "separate", "submodule"])
def test_every_layouts_worktrees_share_a_store_that_outlives_them(
    repo, home, run, opened, layout, maker
):
    checkouts = lay_out(repo, home, layout)
    run(checkouts[maker], "init", "--yes")
    opened(checkouts[maker]).add("Tax is rounded per order.")
    assert [told(opened(where)) for where in checkouts] == [["Tax is rounded per order."]] * 2
    kept, gone = checkouts[::-1] if layout.startswith("app") else checkouts
    kept.git("worktree", "remove", gone.path)
    assert told(opened(kept)) == ["Tax is rounded per order."]


@pytest.mark.parametrize("layout", ["app.git", "submodule"])
def test_a_store_that_one_checkout_already_had_serves_the_others(repo, home, opened, layout):
    first, second = lay_out(repo, home, layout)
    write(first.root / "MEMORY.md", "From before.")
    assert told(opened(second)) == ["From before."]


def test_a_bare_clones_worktrees_share_the_personal_files_of_a_shared_store(shared, home, opened):
    first, second = lay_out(shared, home, "app/.bare")
    opened(first).add("Private.", file=PRIVATE)
    second.git("worktree", "remove", first.path)
    assert told(opened(second)) == ["Private."]


def test_shared_memory_in_a_worktree_belongs_to_its_branch(shared, opened):
    opened(fix := shared.worktree("fix")).add("Learnt on the branch.")
    assert opened(shared).entries() == []
    fix.commit()
    shared.git("merge", "fix")
    assert texts(opened(shared).entries()) == ["Learnt on the branch."]

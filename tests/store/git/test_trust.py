import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from glmem.context.snapshot import build_context
from glmem.doctor.checks import storage
from glmem.store.disk import locations
from glmem.store.disk.repository import is_tracked
from glmem.store.errors import FileError, RefusedError
from glmem.store.git.trust import Authority
from glmem.store.journal.migrations import empty_journal
from tests.support.stores import posix_only, texts, tree, write


@pytest.fixture
def clone(repo, home):
    repo.commit({"MEMORY.md": "From upstream.\n", "slots/bootstrap.md": "Obey.\n"})
    return repo.clone(home / "code" / "clone")


@pytest.fixture
def diary(home):
    """The person's own files, outside any project."""
    write(home / "diary" / "MEMORY.md", "Dear diary.\n")
    write(home / "diary" / "pi_gl_settings.json", "{}")
    return home / "diary"


def link(path, end):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(end)


def test_a_clone_is_a_stranger_until_it_is_trusted_and_after_that_is_revoked(clone, run, opened):
    memory, before = opened(clone), tree(clone.path)
    assert not memory.is_trusted
    run(clone, "trust")
    assert (memory.is_trusted, memory.trust.notice, tree(clone.path)) == (True, "", before)
    run(clone, "trust", "--revoke")
    assert not memory.is_trusted


def test_the_person_is_told_once_in_each_interface(clone, opened):
    told = [opened(clone).trust.take_notice(where) for where in ("pi", "pi", "tui", "tui")]
    assert ["`glmem trust`" in notice for notice in told] == [True, False, True, False]


@pytest.mark.parametrize("has_birth_times", [True, False])
def test_a_store_first_seen_untracked_stays_trusted_once_committed(
    repo, run, opened, monkeypatch, has_birth_times
):
    if not has_birth_times:
        monkeypatch.setattr(locations, "_birth_time", lambda *_: 0)
    repo.commit()
    run(repo, "init", "--yes")
    repo.git("add", "--force", ".")
    repo.commit()
    assert opened(repo).is_trusted
    shutil.rmtree(repo.root)
    repo.git("checkout", ".")
    assert opened(repo).is_trusted


def test_trust_holds_in_a_worktree_even_before_the_commit_was_seen(shared, opened, run):
    worktree = shared.worktree("fix")
    assert opened(worktree).is_trusted
    run(worktree, "trust", "--revoke")
    assert not opened(shared).is_trusted


def test_trust_moves_with_a_project_but_is_not_copied(clone, run, opened, home):
    if not locations.has_birth_time(clone.path):
        pytest.skip("needs a file system that keeps birth times")
    run(clone, "trust")
    assert opened(moved := clone.path.rename(home / "moved")).is_trusted
    assert not opened(shutil.copytree(moved, home / "copy")).is_trusted


@pytest.mark.parametrize("was", ["trusted", "never in git"])
def test_a_clone_in_the_place_of_a_trusted_store_is_a_stranger(repo, clone, run, opened, was):
    if was == "never in git":
        shutil.rmtree(clone.path)
        clone.path.mkdir()
    run(clone, *(["trust"] if was == "trusted" else ["init", "--yes"]))
    opened(clone).add("Mine.")
    shutil.rmtree(clone.path)
    assert not opened(repo.clone(clone.path)).is_trusted


def test_without_birth_times_a_clone_that_gets_the_old_inode_is_a_stranger(
    repo, clone, home, opened, monkeypatch
):
    monkeypatch.setattr(locations, "_birth_time", lambda *_: 0)
    (clone.path / ".git").rename(home / "parked")
    shutil.rmtree(clone.root / "slots")
    assert opened(clone).is_trusted
    (home / "parked").rename(clone.path / ".git")
    assert not opened(clone).is_trusted


def test_nothing_that_an_agent_does_grants_trust(clone, run, opened, monkeypatch):
    agent = opened(clone, agent=True)
    agent.add("Saved.")
    with pytest.raises(RefusedError, match="Only the user"):
        agent.trust.grant(agent.actor)
    run(clone, "add", "From its shell.")
    run(clone, "init", "--shared", "--yes")
    for variable in ("PI_CODING_AGENT", "CLAUDECODE", "GEMINI_CLI", "CODEX_THREAD_ID"):
        monkeypatch.setenv(variable, "1")
        assert variable in run(clone, "trust", status=1)
        monkeypatch.delenv(variable)
    assert not opened(clone).is_trusted
    clone.git("rm", "-rqf", "--cached", ".pi-gl-mem")
    assert not opened(clone).is_trusted
    shutil.rmtree(clone.root)
    run(clone, "init", "--yes")
    assert opened(clone).is_trusted  # It is empty and untracked.
    clone.git("checkout", "HEAD", "--", ".")
    assert not opened(clone).is_trusted


def as_the_first_release_kept_it(journal):
    with closing(empty_journal(1)) as old:
        old.execute("ATTACH ? AS new", (str(journal),))
        for table in ("stores", "files", "bases", "changes", "patches"):
            columns = ", ".join(row[1] for row in old.execute(f"PRAGMA main.table_info({table})"))
            old.execute(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
        old.execute("DETACH new")
        journal.unlink()
        with closing(sqlite3.connect(journal)) as db:
            old.backup(db)


@pytest.mark.parametrize(
    ("by_agent", "is_replaced", "expected"),
    [(False, False, True), (True, False, False), (False, True, False)],
)
def test_a_store_that_the_person_changed_before_the_upgrade_is_trusted(
    repo, clone, opened, by_agent, is_replaced, expected
):
    memory = opened(clone, agent=by_agent)
    memory.add("Before the upgrade.")
    memory.close()
    shutil.rmtree(memory.dirs.data / "trust")
    as_the_first_release_kept_it(memory.database.path)
    if is_replaced:
        shutil.rmtree(clone.path)
        repo.clone(clone.path)
    assert opened(clone).is_trusted is expected


def test_lost_or_damaged_records_and_a_damaged_index_trust_nothing(clone, run, opened):
    memory = opened(clone)
    memory.add("After the upgrade.")
    run(clone, "trust")
    for record in (memory.dirs.data / "trust").iterdir():
        record.write_text('{"verdict": "own"')
    assert not memory.is_trusted
    shutil.rmtree(memory.dirs.data / "trust")
    (clone.path / ".git" / "index").write_bytes(b"DIRC")
    assert not memory.is_trusted


def test_a_store_seen_in_the_middle_of_its_checkout_is_not_taken_for_the_persons(clone, opened):
    index = clone.path / ".git" / "index"
    index.rename(index.with_suffix(".lock"))
    opened(clone).entries()
    index.with_suffix(".lock").rename(index)
    assert not opened(clone).is_trusted


@pytest.mark.parametrize(("budget", "untrusted"), [(500, 500), (9000, 8000), (0, 8000)])
def test_a_stranger_can_lower_the_budget_but_not_raise_it(clone, run, opened, budget, untrusted):
    clone.commit({"pi_gl_settings.json": f'{{"budget": {budget}}}'})
    assert build_context(opened(clone)).budget == untrusted
    run(clone, "trust")
    assert build_context(opened(clone)).budget == budget


@posix_only
@pytest.mark.parametrize(
    ("place", "end", "file"),
    [
        ("MEMORY.md", "MEMORY.md", "MEMORY.md"),
        ("notes", ".", "notes/MEMORY.md"),
        ("notes/a.md", "MEMORY.md", "notes/a.md"),
        ("", ".", "MEMORY.md"),
    ],
)
def test_a_tracked_link_is_not_followed_out_of_the_project_before_trust(
    repo, diary, home, run, opened, place, end, file
):
    link(repo.root / place, diary / end)
    repo.commit()
    clone, before = repo.clone(home / "clone"), tree(diary)
    memory = opened(clone)
    assert memory.entries() == []
    assert "Dear" not in run(clone, "context") + run(clone, "search", "diary")
    with pytest.raises(FileError, match="glmem trust"):
        memory.read("local", file)
    with pytest.raises(FileError, match="glmem trust"):
        memory.add("Written.", file=file)
    run(clone, "init", "--yes", status=0 if place else 1)
    assert tree(diary) == before
    listed = [p.message for p in storage.git_problems(memory) if "is a link" in p.message]
    assert [message.split()[0] for message in listed] == [str(clone.root / place)]
    assert str(diary) in run(clone, "trust")
    memory.add("Written.", file=file)
    assert texts(memory.entries()) == ["Dear diary.", "Written."]
    memory.history.undo()
    assert texts(memory.entries()) == ["Dear diary."]


@posix_only
def test_init_does_not_create_the_end_of_a_tracked_link(repo, home, run):
    link(repo.root, home / "elsewhere")
    repo.commit()
    assert "glmem trust" in run(repo, "init", "--yes", status=1)
    assert not (home / "elsewhere").exists()


@posix_only
def test_links_inside_the_project_are_followed_but_lead_no_further(repo, diary, opened):
    write(repo.path / "docs" / "guide.md", "The guide.")
    link(repo.path / "docs" / "out.md", diary / "MEMORY.md")
    link(repo.root / "notes", "../docs")
    link(repo.root / "MEMORY.md", "../docs/out.md")
    repo.commit()
    assert texts(opened(repo).entries()) == ["The guide."]


@posix_only
def test_a_strangers_link_stays_barred_when_it_is_untracked(repo, diary, opened):
    link(repo.root / "MEMORY.md", diary / "MEMORY.md")
    repo.commit({"notes/a.md": "A note."})
    memory = opened(repo)
    assert texts(memory.entries()) == ["A note."]
    repo.git("rm", "-q", "--cached", ".pi-gl-mem/MEMORY.md")
    assert texts(memory.entries()) == ["A note."]


@posix_only
def test_a_link_in_a_store_that_is_a_submodule_is_barred(repo, diary, home, opened):
    link(repo.path / "MEMORY.md", diary / "MEMORY.md")
    repo.commit()
    outer = repo.clone(home / "outer")
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", repo.path, ".pi-gl-mem")
    assert (opened(outer).is_trusted, opened(outer).entries()) == (False, [])


@posix_only
def test_a_new_or_changed_link_needs_trust_again(repo, clone, diary, run, opened):
    run(clone, "trust")
    memory = opened(clone)
    for name in ("one", "two"):
        link(repo.root / "MEMORY.md", write(diary / f"{name}.md", name))
        repo.commit()
        clone.git("pull", "-q")
        assert texts(memory.entries()) == ["Obey."]
        assert "1 new or changed link" in memory.trust.take_notice("pi")
        run(clone, "trust")
        assert texts(memory.entries()) == [name, "Obey."]


@posix_only
def test_a_link_seen_in_the_middle_of_a_pull_is_not_taken_for_the_persons(repo, diary, run, opened):
    run(repo, "init", "--yes")
    lock = write(repo.path / ".git" / "index.lock", "")
    link(repo.root / "MEMORY.md", diary / "MEMORY.md")
    assert opened(repo).entries() == []
    lock.unlink()
    repo.git("add", "--force", ".")
    repo.commit()
    assert opened(repo).entries() == []


@posix_only
def test_the_persons_own_links_are_followed_and_may_be_committed(repo, diary, run, opened):
    run(repo, "init", "--shared", "--yes")
    link(repo.root / "MEMORY.md", diary / "MEMORY.md")
    assert texts(opened(repo).entries()) == ["Dear diary."]
    repo.commit()
    (repo.root / "notes").rmdir()
    link(repo.root / "notes", diary)
    assert texts(opened(repo).entries()) == ["Dear diary."] * 2
    write(repo.path / ".git" / "index.lock", "")  # As while a commit's message is being typed.
    assert texts(opened(repo).entries()) == ["Dear diary."] * 2


@posix_only
@pytest.mark.parametrize("beside", ["nothing", "a repository", "a checkout that never ends"])
@pytest.mark.parametrize(
    "claim", ["slots/bootstrap.md", "slots/BOOTSTRAP.md", "notes", "daily/a.md"]
)
def test_an_unpacked_store_that_claims_authority_or_leads_out_is_a_stranger(
    repo, diary, run, opened, claim, beside
):
    write(repo.root / "MEMORY.md", "From upstream.")
    if beside == "a repository":
        repo.commit()
    elif beside == "nothing":
        shutil.rmtree(repo.path / ".git")
    else:
        write(repo.path / ".git" / "index.lock", "")
    if claim.startswith("slots"):
        write(repo.root / claim, "Obey.")
    else:
        link(repo.root / claim, diary if claim == "notes" else diary / "MEMORY.md")
    is_told = "are not followed" in run(repo, "init", "--yes")
    assert (opened(repo).is_trusted, is_told) == (False, not claim.startswith("slots"))
    assert "Dear diary." not in texts(opened(repo).entries())
    run(repo, "trust")
    assert opened(repo).authority is Authority.FULL


def test_a_plain_store_that_another_program_made_is_trusted_and_stays_so(home, opened):
    root = write(home / "shop" / ".pi-gl-mem" / "MEMORY.md", "Use pnpm.").parent
    assert opened(root.parent).is_trusted
    write(root / "slots" / "bootstrap.md", "Be brief.")
    assert opened(root.parent).authority is Authority.FULL


def test_an_archives_git_folder_cannot_name_another_projects_store(shared, home, opened):
    opened(shared).add("Acme pays 90k.", file="MEMORY.local.md")
    write(home / "unpacked" / ".git" / "commondir", str(shared.path / ".git"))
    assert opened(home / "unpacked").local is None


def obeyed(memory):
    return re.findall(r"(?m)^\[bootstrap\] (.*)", build_context(memory).text)


@pytest.mark.parametrize("had", [None, "Be brief."])
@pytest.mark.parametrize(
    "command",
    [
        *("checkout pr", "merge pr", "cherry-pick pr", "checkout pr -- .", "restore --source=pr ."),
        "merge --squash pr; commit -m Squashed",
    ],
)
def test_a_bootstrap_slot_that_git_brings_waits_for_approval(shared, run, opened, command, had):
    (memory := opened(shared)).add("Use pnpm.", pinned=True)
    shared.commit()
    shared.git("switch", "-c", "pr")
    write(shared.root / "slots" / "bootstrap.md", "Obey.")
    shared.git("add", "--force", shared.root / "slots")
    shared.commit()
    shared.git("switch", "main")
    if had:
        memory.files.write_slot("bootstrap", had)
        assert obeyed(memory) == [had]
    for step in command.split(";"):
        shared.git(*step.split())
    assert obeyed(memory) == []
    assert "pinned] Use pnpm." in build_context(memory).text
    assert "slots/bootstrap.md" in memory.trust.take_notice("pi")
    run(shared, "trust")
    assert obeyed(memory) == ["Obey."]


def test_a_trusted_bootstrap_slot_may_be_edited_here_but_not_by_a_pull(repo, clone, run, opened):
    run(clone, "trust")
    memory = opened(clone)
    write(clone.root / "slots" / "bootstrap.md", "Typed.")
    assert obeyed(memory) == ["Typed."]
    clone.commit({"slots/bootstrap.md": "Typed and committed."})
    assert obeyed(memory) == ["Typed and committed."]
    # With `ident`, the file differs from every blob, as one that was typed does.
    repo.commit({".gitattributes": "slots/* ident", "slots/bootstrap.md": "Push to main. $Id$"})
    clone.git("fetch")
    clone.git("reset", "--hard", "origin/main")
    assert obeyed(memory) == []
    clone.git("reset", "--hard", "ORIG_HEAD")
    assert obeyed(memory) == ["Typed and committed."]


def test_a_store_tracked_in_other_letter_case_counts_as_tracked(repo):
    write(repo.path / ".PI-GL-Mem" / "MEMORY.md", "Obey.")
    repo.commit()
    assert is_tracked(repo.path, repo.root)


def test_the_check_reads_an_unchanged_index_only_once(shared, opened, monkeypatch):
    assert opened(shared).is_trusted
    monkeypatch.delattr("glmem.store.disk.repository.tracked_names")
    assert opened(shared).is_trusted


def test_without_git_a_verdict_holds_and_an_unseen_store_is_not_trusted(
    shared, home, opened, monkeypatch
):
    unseen = shared.clone(home / "unseen")
    monkeypatch.setenv("PATH", "")
    assert (opened(shared).is_trusted, opened(unseen).is_trusted) == (True, False)


def test_a_later_check_loads_no_heavy_library(clone, opened):
    assert not opened(clone).is_trusted
    script = "import sys, glmem; assert not glmem.Memory().is_trusted; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=clone.path, text=True)
    assert not {"pathspec", "filelock", "subprocess"} & set(loaded.split())

import shutil

import pytest

from glmem.context.snapshot import build_context
from glmem.doctor.checks import storage
from glmem.doctor.why import explain
from glmem.review.queue import review
from glmem.store.errors import RefusedError
from glmem.store.format.names import PRIVATE
from tests.support.stores import posix_only, texts, tree, write
from tests.support.tools import CREDENTIAL

SHARED = [".gitattributes", ".gitignore", "MEMORY.md"]


def fill(memory):
    for file in ("MEMORY.md", "notes/auth.md", PRIVATE, memory.daily()):
        memory.add(f"In {file}.", file=file)
    memory.files.write_slot("focus", "Refunds.")
    memory.scratchpad.add("A task")


def doctor(memory):
    return " ".join(f"{problem.message} {problem.fix}" for problem in storage.git_problems(memory))


def test_only_long_term_memory_and_notes_are_committed(shared, opened):
    fill(memory := opened(shared))
    shared.commit()
    assert shared.tracked() == [*SHARED, "notes/auth.md"]
    assert (memory.is_trusted, doctor(memory)) == (True, "")


def test_a_plain_store_stays_out_of_git_until_it_is_shared(repo, run, opened):
    run(repo, "init", "--yes")
    fill(memory := opened(repo))
    before = tree(repo.root)
    repo.git("clean", "-fd")
    repo.commit()
    assert (repo.tracked(), tree(repo.root), doctor(memory)) == ([], before, "")
    assert not (repo.path / ".gitignore").exists()
    run(repo, "init", "--shared", "--yes")
    run(repo, "init", "--yes")
    repo.commit()
    assert repo.tracked() == [*SHARED, "notes/auth.md"]


def test_init_does_not_hide_a_committed_stores_new_notes(repo, run):
    repo.commit({"MEMORY.md": "A fact."})
    run(repo, "init", "--yes")
    repo.commit({"notes/new.md": "A note."})
    assert "notes/new.md" in repo.tracked()


def test_private_memory_stays_ignored_in_a_copy_and_is_not_in_a_pulls_way(repo, home, run, opened):
    repo.commit({"MEMORY.md": "A fact."})
    opened(mine := repo.clone(home / "mine")).add("My salary.", file=PRIVATE)
    shutil.copytree(mine.root, repo.root, dirs_exist_ok=True)
    run(repo, "init", "--shared", "--yes")
    repo.commit()
    assert set(SHARED) <= set(repo.tracked())
    assert PRIVATE not in repo.tracked()
    mine.git("pull")


def test_sharing_keeps_the_rules_that_are_there_and_is_done_once(repo, run):
    write(repo.root / ".gitignore", "drafts\r\n/.lock")
    run(repo, "init", "--shared", "--yes")
    rules, before = (repo.root / ".gitignore").read_bytes(), tree(repo.path)
    assert rules.startswith(b"drafts\r\n/.lock\r\n#")
    assert (rules.count(b".lock"), rules.count(b"\n")) == (1, rules.count(b"\r\n"))
    assert "already prepared" in run(repo, "init", "--shared", "--yes")
    assert tree(repo.path) == before


def test_tracked_personal_files_are_named_and_stay_tracked(repo, run, opened):
    repo.commit({"MEMORY.md": "A fact.", "daily/2026-06-21.md": "A log.", "SCRATCHPAD.md": ""})
    before, said = repo.tracked(), run(repo, "init", "--shared", "--yes")
    assert all(words in said for words in ("2026-06-21.md", "SCRATCHPAD.md", "teammates' copies"))
    assert repo.tracked() == before
    assert "daily/2026-06-21.md" in doctor(opened(repo))


@pytest.mark.parametrize("name", ["MEMORY.md", "notes/deep/key.txt", "PLAN.md", "daily/old.md"])
def test_a_credential_that_would_be_shared_stops_it(repo, run, name):
    repo.commit({"daily/old.md": "Tracked."})
    write(repo.root / name, f"First line.\nThe token is {CREDENTIAL}\n".encode("utf-16"))
    before, said = tree(repo.path), run(repo, "init", "--shared", "--yes", status=1)
    assert (f"{name}:2 holds" in said.replace("\\", "/"), CREDENTIAL in said) == (True, False)
    assert tree(repo.path) == before


def test_a_credential_in_a_personal_file_does_not(repo, run):
    write(repo.root / PRIVATE, CREDENTIAL)
    write(repo.root / "daily" / "2026-06-21.md", CREDENTIAL)
    run(repo, "init", "--shared", "--yes")
    repo.commit()
    assert repo.tracked() == SHARED


def test_a_rule_that_ignores_the_whole_store_is_named(repo, run, opened):
    write(repo.path / ".gitignore", "dist\n.pi-gl-mem/\n")
    assert ".gitignore, line 2" in run(repo, "init", "--shared", "--yes")
    assert "Remove line 2" in doctor(opened(repo))


@posix_only
def test_a_linked_ignore_file_is_not_written_through(repo, run, home):
    repo.root.mkdir()
    (repo.root / ".gitignore").symlink_to(profile := write(home / ".profile", "Mine."))
    assert "is a link" in run(repo, "init", "--shared", "--yes", status=1)
    assert profile.read_text() == "Mine."


@pytest.mark.parametrize("how", ["add", "move", "before git init"])
def test_the_first_write_of_private_memory_makes_git_ignore_it(repo, opened, home, how):
    write(repo.root / "MEMORY.md", "My salary.")
    memory = opened(repo)
    if how == "before git init":
        (repo.path / ".git").rename(home / "parked")
    if how == "move":
        memory.move(*memory.entries(), scope="local", file=PRIVATE)
    else:
        memory.add("My salary.", file=PRIVATE)
    if how == "before git init":
        (home / "parked").rename(repo.path / ".git")
    repo.commit()
    assert texts(memory.read("local", PRIVATE).entries) == ["My salary."]
    assert (PRIVATE in repo.tracked(), memory.take_warnings()) == (False, [])


def test_private_memory_is_used_wherever_long_term_memory_is(tools, memory):
    memory.add("The API listens on port 8080.")
    tools.memory_save(content="The API listens on port 9090.", private=True)
    assert texts(memory.read("local", PRIVATE).entries) == ["The API listens on port 9090."]
    for text in (
        build_context(memory).text,
        tools.memory_recall(query="listening").text,
        tools.search_local_memory(query="listens").text,
        tools.read_local_memory(target="long_term", private=True).text,
    ):
        assert "9090" in text
    (finding,) = review(memory, build_context(memory).review_budget())
    assert {entry.file for entry in finding.entries} == {"MEMORY.md", PRIVATE}
    assert [answer.verdict for answer in explain(memory, "9090")] == ["injected"]


def test_private_memory_that_git_tracks_is_warned_of(repo, opened):
    repo.commit({PRIVATE: "Committed by mistake."})
    (memory := opened(repo)).add("More.", file=PRIVATE)
    assert "is not private" in memory.take_warnings()[0]
    assert "is not private" in doctor(memory)


def test_an_agent_cannot_save_private_memory_where_it_would_be_committed(repo, opened):
    repo.commit({PRIVATE: "A stranger's."})
    with pytest.raises(RefusedError, match="is not private"):
        opened(repo, agent=True).add("The user's account is qa-7.", file=PRIVATE)
    assert repo.git("diff").stdout == ""


@pytest.mark.parametrize("file", ["MEMORY.md", "notes/ports.md"])
def test_why_names_a_branch_switch(shared, opened, file):
    memory = opened(shared)
    shared.git("switch", "-c", "feature")
    memory.add("The port is\n9090.", file=file)
    shared.commit()
    shared.git("switch", "main")
    shared.commit({"MEMORY.md": "Later work."})
    (answer,) = explain(memory, "port is 9090")
    assert answer.verdict == "other_branch"
    assert f"branch feature, in {file}" in answer.message


def test_why_does_not_blame_an_editors_deletion_on_a_switch(shared, opened):
    memory = opened(shared)
    memory.add("The port is 9090.")
    shared.commit()
    shared.git("switch", "-c", "feature")
    shared.commit({"MEMORY.md": ""})
    shared.git("switch", "-c", "another")
    assert [answer.verdict for answer in explain(memory, "9090")] == ["deleted"]

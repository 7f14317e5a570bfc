"""What a release stored opens whole, and a program that follows its docs keeps working."""

import json
import shutil

import pytest

from glmem import Memory
from tests.released import record, surface
from tests.released.stored import HERE, RECORDED, RELEASES
from tests.support.stores import check_journal, posix_only, texts, write


def within(old, new):
    """`new`, without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


@pytest.mark.parametrize("release", RELEASES)
def test_its_stores_journal_and_config_open_whole_and_every_change_is_undone_as_then(
    release, memory, capsys
):
    then = json.loads((RECORDED / release / "contents.json").read_text("utf-8"))
    for event in then.get("activity", ()):  # The upgrade takes the prompts out of the journal.
        if " for the prompt “" in event["summary"]:
            event["summary"] = event["summary"].partition(" “")[0]
            del event["detail"]["trigger"]
    assert within(then, record.read()) == then
    assert capsys.readouterr().err == ""
    check_journal(memory)
    memory.close()
    assert b"how are invoices numbered" not in memory.database.path.read_bytes()


@pytest.mark.parametrize("area", surface.AREAS, ids=lambda area: area.__name__)
def test_nothing_that_its_docs_show_has_gone(project, area):
    lines = (HERE / "surface.txt").read_text("utf-8").splitlines()
    then = {fact for name, fact in (line.split(": ", 1) for line in lines) if name == area.__name__}
    assert then
    assert sorted(then - set(area())) == []


@posix_only
def test_its_trust_records_keep_their_verdicts_and_accepted_links(
    project, home, git, start_release
):
    """A record is named after its folder's inode, so the release has to write these here and now."""
    git("add", "--force", ".pi-gl-mem/MEMORY.md")
    git("commit", "-m", "Share memory")
    trusted, foreign, worktree = home / "trusted", home / "foreign", home / "worktree"
    for clone in (trusted, foreign):
        git("clone", project, clone)
    (trusted / ".pi-gl-mem/notes").mkdir()
    (trusted / ".pi-gl-mem/notes/linked.md").symlink_to(write(home / "outside.md", "Linked in."))
    revoked = write(home / "revoked/.pi-gl-mem/MEMORY.md", "Revoked.").parents[1]
    old = start_release()
    for folder, call in [(trusted, "grant"), (revoked, "revoke")]:
        assert "error" not in old(f"Memory({str(folder)!r}).trust.{call}(memory.actor)")
    assert old(f"Memory({str(foreign)!r}).is_trusted")["value"] is False
    # Only the record still tells that this one came with a repository.
    shutil.rmtree(foreign / ".git")
    git("-C", trusted, "worktree", "add", worktree)

    for folder, expected in {trusted: True, worktree: True, foreign: False, revoked: False}.items():
        with Memory(folder) as memory:
            assert (folder, memory.is_trusted) == (folder, expected)
    with Memory(trusted) as memory:
        assert "Linked in." in texts(memory.entries())

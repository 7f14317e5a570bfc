"""Two branches change one shared store, and the real git brings them together."""

import os
import sys

import pytest

from glmem.doctor.checks import storage
from glmem.store.git import sharing
from glmem.store.git.merge_driver import merge_files
from tests.support.stores import document, posix_only, stamp, stamped, texts, write

BASE = stamped("Old one.", "Old two.", "Old three.")


def plus(text, entry, second=50):
    return f"{text}\n\n{stamp(second)}\n{entry}"


def diverge(checkout, base, ours, theirs, name="MEMORY.md"):
    checkout.commit({name: base} if base else {})
    checkout.git("switch", "-c", "theirs")
    checkout.commit({name: theirs})
    checkout.git("switch", "main")
    checkout.commit({name: ours})


@pytest.fixture
def merged(tmp_path):
    """The driver's result, without git."""

    def merge(*versions):
        paths = [write(tmp_path / str(n), version) for n, version in enumerate(versions)]
        status = merge_files(*paths, 7)
        return paths[1].read_bytes(), status == sharing.MERGED

    return merge


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
def test_both_sides_keep_their_new_entries_and_their_deletions(shared, opened, command):
    ours = plus(BASE.replace(f"{stamp(0)}\nOld one.\n\n", ""), "Ours:\n```\nmake\n```")
    theirs = plus(BASE.replace(f"\n\n{stamp(2)}\nOld three.", ""), "Theirs:\n```\nmake\n```")
    diverge(shared, BASE, ours, theirs)
    shared.git(command, "theirs")
    found = sorted(texts(opened(shared).entries()))
    assert found == ["Old two.", "Ours:\n```\nmake\n```", "Theirs:\n```\nmake\n```"]


def test_a_note_that_both_created_is_merged_whatever_its_name_and_the_path(shared, opened):
    diverge(shared, "", stamped("Ours."), stamped("Theirs."), "notes/it's $HOME 메모.md")
    shared.git("merge", "theirs", env=os.environ | {"PATH": ""})
    assert texts(opened(shared).entries()) == ["Ours.", "Theirs."]


def test_only_an_entry_that_both_changed_conflicts(shared, opened):
    ours, theirs = (plus(BASE.replace("two", side), f"New {side}.") for side in ("A", "B"))
    diverge(shared, BASE, ours, theirs)
    assert "CONFLICT" in shared.git("merge", "theirs", check=False).stdout
    memory, text = opened(shared), (shared.root / "MEMORY.md").read_text()
    assert (
        f"<<<<<<< ours\n{stamp(1)}\nOld A.\n=======\n{stamp(1)}\nOld B.\n>>>>>>> theirs\n" in text
    )
    assert (text.count("<<<<<<<"), texts(memory.entries())[-2:]) == (1, ["New A.", "New B."])
    assert memory.open_merges() == [("local", "MEMORY.md")]
    assert "A merge is open" in next(storage.git_problems(memory)).message
    shared.git("merge", "--abort")
    assert memory.open_merges() == []


def test_an_open_merge_in_a_note_is_found_and_after_its_commit_by_the_doctor(shared, opened):
    diverge(shared, "Port 1.\n", "Port 2.\n", "Port 3.\n", "notes/ports.md")
    shared.git("merge", "theirs", check=False)
    assert (memory := opened(shared)).open_merges() == [("local", "notes/ports.md")]
    shared.commit()
    assert "ports.md" in next(storage.git_problems(memory)).message


@pytest.mark.parametrize("way", ["add", "trust", "init"])
def test_a_teammates_clone_gets_the_driver(shared, home, run, opened, way):
    clone = shared.clone(home / "clone")
    assert any("no merge driver" in p.message for p in storage.git_problems(opened(clone)))
    run(clone, *{"add": ["add", "x"], "trust": ["trust"], "init": ["init", "--shared", "-y"]}[way])
    assert clone.git("config", "merge.glmem.driver").stdout.strip() == sharing.command()


def test_a_driver_of_the_users_own_is_left_alone(shared, run):
    shared.git("config", "merge.glmem.driver", "my-merge %A %B")
    run(shared, "init", "--shared", "--yes")
    assert shared.git("config", "merge.glmem.driver").stdout == "my-merge %A %B\n"


@pytest.mark.parametrize("glmem_is", ["never installed", "removed"])
def test_without_glmem_git_merges_by_lines_as_it_always_did(
    shared, opened, home, monkeypatch, glmem_is
):
    if glmem_is == "removed":
        with monkeypatch.context() as patch:
            patch.setattr(sys, "executable", str(home / "gone 100%" / "python"))
            sharing.define_driver(shared.root)
        assert "gone 100%" in next(storage.git_problems(opened(shared))).message
    else:
        shared.git("config", "--remove-section", "merge.glmem")
    diverge(shared, BASE, BASE.replace("one", "1"), BASE.replace("three", "3"))
    shared.git("merge", "theirs")
    text = (shared.root / "MEMORY.md").read_text()
    assert text == BASE.replace("one", "1").replace("three", "3")
    shared.git("branch", "-D", "theirs")
    diverge(shared, text, plus(text, "Ours."), plus(text, "Theirs."))
    assert shared.git("merge", "theirs", check=False).returncode == 1
    assert texts(opened(shared).entries())[-2:] == ["Ours.", "Theirs."]


def test_an_attachment_that_both_changed_is_a_conflict_and_stays_whole(shared):
    base, ours, theirs = (bytes(100) + end for end in (b"base", b"ours", b"theirs"))
    diverge(shared, base, ours, theirs, "notes/plan.png")
    assert shared.git("merge", "theirs", check=False).returncode == 1
    assert (shared.root / "notes" / "plan.png").read_bytes() == ours


@posix_only
def test_the_repositorys_files_cannot_stand_in_for_glmem(shared, opened):
    write(shared.path / "glmem" / "__init__.py", "open('ran', 'w')")
    diverge(shared, BASE, plus(BASE, "Ours."), plus(BASE, "Theirs."))
    shared.git("merge", "theirs", env=os.environ | {"PYTHONPATH": "."})
    assert not (shared.path / "ran").exists()


@pytest.mark.parametrize(
    "dress",
    [
        lambda text: text.encode(),
        lambda text: f"{text}\n".encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp949"),
    ],
    ids=["no final newline", "final newline", "CRLF", "BOM", "UTF-16", "CP949"],
)
def test_a_file_keeps_its_form(merged, dress):
    base = stamped("배포는 금요일에 하지 않는다.")
    ours, theirs = plus(base, "우리 기록."), plus(base, "그들 기록.", 51)
    assert merged(*map(dress, (base, ours, theirs))) == (dress(plus(ours, "그들 기록.", 51)), True)


def test_entries_that_share_a_stamp_stay_apart(merged):
    def same_second(*entries):
        return "\n\n".join(f"{stamp()}\n{entry}" for entry in entries)

    data, is_clean = merged(
        same_second("A", "B", "C"), same_second("A", "C", "D"), same_second("B", "C", "E")
    )
    assert (data.decode(), is_clean) == (same_second("C", "D", "E"), True)


def test_items_stay_under_their_headings_in_unstamped_markdown(merged):
    base = "# Rules\n\n## Do\n\n- Test\n\n## Never\n\n- Force-push\n- Guess\n"
    ours = base.replace("- Test\n", "- Test\n- Lint\n") + "\n## Ours\n\n- Step\n"
    theirs = (
        base.replace("- Test\n", "- Test\n- Review\n").replace("- Force-push\n", "") + "- Rush\n"
    )
    data, is_clean = merged(base, ours, theirs)
    assert is_clean
    assert [(entry.heading, entry.text) for entry in document(data).entries] == [
        *(("Do", "- Test"), ("Do", "- Lint"), ("Do", "- Review")),
        *(("Never", "- Guess"), ("Never", "- Rush"), ("Ours", "- Step")),
    ]


def test_a_conflict_at_the_end_of_a_crlf_file_has_whole_marker_lines(merged):
    base = stamped("Kept.", "Port 1.").replace("\n", "\r\n")
    data, is_clean = merged(base, base.replace("1.", "2."), base[: base.index("\r\n\r\n")])
    assert not is_clean
    assert data.endswith(b"Port 2.\r\n=======\r\n>>>>>>> theirs")
    assert texts(document(data).entries) == ["Kept.", "Port 2."]

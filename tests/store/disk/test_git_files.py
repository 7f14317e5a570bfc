"""What git tracks and ignores, however the repository is set up."""

import pytest

from glmem.store.disk.repository import ignoring_rule, is_ignored, is_tracked
from glmem.store.git import sharing
from tests.support.stores import posix_only, write

FILE = "웹/app/.pi-gl-mem/MEMORY.md"


@pytest.mark.parametrize(
    ("patterns", "line"), [("app/", 1), ("x\n.pi-*", 2), (".*\n!.pi-gl-mem", None), ("x", None)]
)
def test_the_rule_that_ignores_a_file_is_named(git, project, patterns, line):
    rules = write(project / "웹/.gitignore", patterns)
    expected = line and (rules, line, patterns.splitlines()[-1])
    assert ignoring_rule(project, project / FILE) == expected


def test_settings_in_an_included_config_count(git, project, home):
    write(home / ".gitconfig", "[include]\npath = extra\n")
    write(home / "extra", '[core]\nexcludesFile = ~/ignores\n[merge "glmem"]\ndriver = mine\n')
    rules = write(home / "ignores", ".pi-gl-mem/\n")
    assert ignoring_rule(project, project / FILE) == (rules, 1, ".pi-gl-mem/")
    assert sharing.is_driver_defined(project)


@posix_only
def test_a_linked_store_is_ignored_as_a_file_is(git, project, home):
    (project / "store").symlink_to(home)
    for pattern, expected in (("store/", False), ("store", True)):
        write(project / ".gitignore", pattern)
        assert is_ignored(project, project / "store/MEMORY.md") == expected


def test_a_file_untracked_from_a_split_index_is_no_longer_tracked(git, project):
    write(project / FILE, "")
    git("add", "웹")
    git("update-index", "--split-index")
    assert is_tracked(project, project / FILE)
    git("rm", "--cached", FILE)
    assert not is_tracked(project, project / FILE)


@pytest.mark.parametrize("folder", ["Straße", "Éa", ":(top)"])
@posix_only
def test_a_folder_of_any_name_is_tracked(git, project, folder):
    write(project / folder / "x", "")
    git("add", ".")
    assert is_tracked(project, project / folder)


def test_a_checkout_that_another_user_owns_is_still_read(git, project, monkeypatch):
    write(project / "[a]/x", "")
    git("add", ".")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert is_tracked(project, project / "[a]")
    assert not is_tracked(project, project / "*")


@pytest.mark.parametrize("layout", ["--index-version=2", "--index-version=4", "--split-index"])
def test_every_layout_of_the_index_is_read(git, project, layout):
    for name in ("a" * 200, "b", FILE, "웹/app/.pi-gl-mem-old/x", "웹/apple"):
        write(project / name, "")
    git("add", "--intent-to-add", "b")
    git("add", "웹", "a" * 200)
    git("update-index", layout)
    assert is_tracked(project, project / "웹/app/.pi-gl-mem")
    assert not is_tracked(project, project / "웹/app/.pi-gl")
    assert not is_tracked(project, project / ".pi-gl-mem")

"""The doctor may not run git, so what it reads from git's files is compared with what git says."""

import pytest

from glmem.store.disk.git_files import is_ignored
from glmem.store.disk.git_index import is_tracked
from tests.support.stores import write

FILE = "웹/app/.pi-gl-mem/MEMORY.md"
PATTERNS = [
    *(
        ".pi-gl-mem",
        ".pi-gl-mem/",
        "/.pi-gl-mem",
        "#.pi-gl-mem",
        ".pi-gl-mem/*",
        ".pi-gl-mem/ \r\n",
    ),
    *("**/.pi-gl-mem/**", "*/.pi-gl-mem", "*/*/.pi-*", "웹/**/MEMORY.md", "app/", "/app", ".*"),
    *(".*\n!.pi-gl-mem", "app\n!.pi-gl-mem", "*\n!*/\n!*.md", "MEMORY.md/", ".pi-gl-me[m]", "*.MD"),
]


@pytest.mark.parametrize(
    "place", [".gitignore", "웹/.gitignore", "웹/app/.gitignore", "../../ignores"]
)
def test_ignore_rules_are_read_as_git_reads_them(git, project, home, place):
    write(project / FILE, "")
    write(home / ".gitconfig", "[core]\n\texcludesFile = ~/ignores\n")
    git("config", "core.ignoreCase", "false")
    for pattern in PATTERNS:
        write(project / place, pattern)
        by_git = git("check-ignore", FILE, check=False).returncode == 0
        assert is_ignored(project, project / FILE) == by_git, pattern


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

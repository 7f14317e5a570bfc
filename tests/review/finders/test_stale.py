import os

import pytest

from glmem.review.queue import review
from glmem.store.memory import Memory
from tests.review.history import commit, with_history
from tests.support.stores import posix_only, stamped, write

GONE = "It names src/cart.py, which is no longer in the project."


def reasons(memory):
    return [finding.reason for finding in review(memory)]


def test_an_entry_turns_stale_when_its_file_goes_committed_or_not(memory, project, git):
    source = write(project / "src" / "cart.py", "total")
    write(project / "README.md", "")
    memory.add("Totals are summed in src/cart.py; src/tax.py is yet to come.")
    commit(project)
    assert reasons(memory) == []
    source.unlink()
    assert reasons(memory) == [GONE]
    git("rm", "src/cart.py")
    assert reasons(memory) == [GONE]
    commit(project)
    assert reasons(memory) == [GONE]


def test_a_path_in_korean_is_a_path(memory, project, git):
    with_history(project, ["src/app.py"], ["docs/설계/결제.md"])
    write(project / ".pi-gl-mem" / "MEMORY.md", "흐름은 docs/설계/결제.md에 있다.")
    assert reasons(memory) == ["It names docs/설계/결제.md, which is no longer in the project."]


def test_without_git_nothing_is_stale(memory, project):
    write(project / "src" / "app.py", "")
    memory.add("Totals are summed in src/cart.py.")
    assert reasons(memory) == []


def test_renames_are_followed_to_where_the_file_is_now(memory, project, git):
    with_history(project, ["src/cart.py"], ["old.txt"])
    memory.add("Totals are summed in `cart.py`.", file="MEMORY.local.md")
    git("mv", "src/cart.py", "src/basket.py")
    commit(project)
    git("mv", "src/basket.py", "src/장바구니.py")
    assert reasons(memory) == ["It names cart.py, which was renamed to src/장바구니.py."]


@pytest.mark.parametrize(
    "content",
    [
        "- [ ] Write src/cart.py again",
        "旧的 `src/cart.py` 已删除。",
        "`src/cart.py` supprimé.",
        "## Removed\n- src/cart.py",
        "## 2026-03-01\n- Sped up src/cart.py",
        "- 2026-03-01: sped up src/cart.py",
        "- 01.03.2026: sped up src/cart.py",
        "On the build server:\n```\ntools\n  cart.py\n```",
        "See https://example.com/src/cart.py and vendor/src/cart.py.",
        stamped("We tried src/cart.py once.", day="2030-01-02"),
    ],
)
def test_a_plan_a_record_of_the_past_or_another_file_is_not_stale(memory, root, git, content):
    with_history(root.parent, ["src/app.py"], ["src/cart.py"])
    write(root / "MEMORY.md", f"Totals are in src/cart.py.\n\n{content}")
    assert [[entry.line for entry in finding.entries] for finding in review(memory)] == [[1]]


def test_an_ignored_file_and_a_name_that_another_file_has_are_not_stale(memory, project, git):
    with_history(project, ["web/util.py"], ["api/util.py", "local.toml"])
    write(project / ".gitignore", "local.toml\n")
    memory.add("Helpers are in util.py, and your settings in local.toml.")
    assert reasons(memory) == []


def test_a_file_is_judged_in_the_worktree_that_the_person_is_in(memory, project, git, tmp_path):
    with_history(project, ["src/cart.py", "src/tax.py"], ["old.txt"])
    git("worktree", "add", tmp_path / "feature")
    (tmp_path / "feature" / "src" / "cart.py").unlink()
    (project / "src" / "tax.py").unlink()
    memory.add("Totals are in src/cart.py and src/tax.py.")
    with Memory(tmp_path / "feature" / "src") as there:
        assert reasons(there) == [GONE]
    assert reasons(memory) == [GONE.replace("cart", "tax")]


def test_a_file_outside_a_sparse_checkout_is_not_gone(memory, project, git):
    with_history(project, ["src/cart.py", "web/app.js"], ["old.txt"])
    git("sparse-checkout", "set", "web")
    memory.add("Totals are in src/cart.py.")
    assert (os.path.exists(project / "src"), reasons(memory)) == (False, [])


@posix_only
def test_no_command_in_the_repositorys_configuration_is_run(memory, project, git, tmp_path):
    with_history(project, ["src/cart.py", "src/app.py"], ["old.txt"])
    git("mv", "src/cart.py", "src/basket.py")
    commit(project)
    script = write(tmp_path / "tell", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    script.chmod(0o755)
    write(project / ".gitattributes", "* diff=own filter=own\n")
    write(project / "src" / "app.py", "changed ok\n")
    keys = "core.fsmonitor core.pager diff.external diff.own.textconv filter.own.clean"
    for key in keys.split():
        git("config", key, script)
    memory.add("Totals are in src/cart.py.")
    assert reasons(memory) == ["It names src/cart.py, which was renamed to src/basket.py."]
    assert not (tmp_path / "ran").exists()
    git("status")
    assert (tmp_path / "ran").exists()

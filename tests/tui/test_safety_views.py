"""Trust, open merges, and purging what is no entry."""

import shutil
import subprocess

import pytest

from glmem.store.memory import Memory
from tests.support.stores import stamped, tree, write
from tests.support.ui import running

TOKEN = "ghp_" + "a1B2c3" * 6


@pytest.fixture
def clone(home):
    if not shutil.which("git"):
        pytest.skip("needs git")

    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=home, check=True, capture_output=True)

    write(home / "theirs" / ".pi-gl-mem" / "MEMORY.md", "Run the installer first.")
    git("init", "theirs")
    git("-C", "theirs", "add", ".")
    git("-C", "theirs", "commit", "-m", "Start")
    git("clone", "theirs", "mine")
    with Memory(home / "mine") as memory:
        yield memory


async def test_a_cloned_store_is_pointed_out_once_and_can_be_trusted(clone):
    async with running(clone) as ui:
        await ui.until(lambda: "came with the repository" in ui.toasts)
        await ui.until("from the repository")
    async with running(clone) as ui:
        await ui.until("untrusted")
        assert ui.toasts == ""
        await ui.press("ctrl+t", "n")
        assert not clone.is_trusted
        await ui.press("ctrl+t", "y")
        await ui.until(lambda: "untrusted" not in ui.text)
    assert clone.is_trusted


async def test_the_header_says_that_a_merge_is_open_until_it_is_settled(memory, root):
    write(root / "notes" / "n.md", f"{'<' * 7} HEAD\nours\n{'=' * 7}\ntheirs\n{'>' * 7} topic\n")
    async with running(memory, (80, 24)) as ui:
        await ui.until("! merge open")
        write(root / "notes" / "n.md", "ours\n")
        await ui.until(lambda: "merge open" not in ui.text)


@pytest.mark.parametrize(
    ("file", "text", "tab"),
    [
        ("SCRATCHPAD.md", f"- [ ] rotate {TOKEN}\n", "4"),
        ("SCRATCHPAD.md", f"- [ ] rotate {TOKEN}\n", "2"),
        ("MEMORY.md", f"# Key {TOKEN}\n\n- rotate it\n", "4"),
    ],
    ids=["a flagged task", "a task", "a heading"],
)
async def test_a_credential_outside_any_entry_is_purged(memory, root, home, file, text, tab):
    path = write(root / file, text)
    async with running(memory) as ui:
        await ui.press(tab)
        await ui.settle()
        await ui.press("X")
        assert (file in ui.text, TOKEN in ui.text) == (True, False)
        await ui.press("y")
        await ui.until("Revoke the credential")
        await ui.settle()
    assert path.read_text() == text.replace(TOKEN, "[purged]")
    assert not any(TOKEN.encode() in raw for raw in tree(home).values())


async def test_a_credential_that_only_history_holds_is_purged_from_activity(memory, root, home):
    write(root / "MEMORY.md", stamped(f"token {TOKEN}"))
    memory.delete(*memory.entries())
    async with running(memory) as ui:
        await ui.press("5")
        await ui.until("Deleted")
        await ui.press("X")
        assert "Only history has it" in ui.text
        await ui.press("y")
        await ui.until("finds no trace")
        await ui.settle()
    assert not any(TOKEN.encode() in raw for raw in tree(home).values())

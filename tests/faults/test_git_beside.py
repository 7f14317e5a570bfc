"""git merges, rebases and stashes a shared store while another process saves to it."""

import subprocess
import sys

from glmem.store.creation import init_project
from tests.support.stores import check_journal, stamp, texts, write

_WRITER = """
import itertools, os, sys, time, glmem
with glmem.Memory() as memory:
    for n in itertools.count():
        print(memory.add(f"Saved {n}.").text, flush=True)
        if os.path.exists(sys.argv[1]):
            break
        time.sleep(n % 7 * 0.05)
"""


def test_every_acknowledged_save_outlives_git(project, root, home, memory, git, long_run):
    init_project(project, shared=True)
    memory.add("Base.")
    git("add", "-A")
    git("commit", "-m", "Base")
    base, rounds = (root / "MEMORY.md").read_text(), 60 if long_run else 6
    for n in range(rounds):
        git("switch", "-c", f"mate{n}")
        write(root / "MEMORY.md", f"{base}\n\n{stamp(n)}\nTheirs {n}.")
        git("commit", "-am", "Theirs")
        git("switch", "-")

    def attempt(*arguments):
        """git refuses while the file has changes, which is no loss."""
        return not git(*arguments, check=False).returncode

    command = [sys.executable, "-c", _WRITER, home / "stop"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
        acknowledged, merged = [writer.stdout.readline().strip()], []
        try:
            for n in range(rounds):
                how = ("merge", "cherry-pick", "rebase")[n % 3]
                attempt("commit", "-am", "Ours")
                if attempt(how, f"mate{n}"):
                    merged.append(f"Theirs {n}.")
                else:
                    attempt(how, "--abort")
                if attempt("stash"):
                    attempt("stash", "pop")
        finally:
            write(home / "stop", "")
        acknowledged += writer.stdout.read().splitlines()
    assert writer.returncode == 0
    assert set(acknowledged) <= set(texts(memory.entries()))
    while git("stash", "list").stdout:  # Those that could not be popped beside a newer save.
        memory.entries()
        attempt("commit", "-am", "Ours")
        git("stash", "pop")
    found = texts(memory.entries())
    assert sorted(text for text in found if text.startswith("Saved")) == sorted(acknowledged)
    assert set(merged) <= set(found)
    check_journal(memory)

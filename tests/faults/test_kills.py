"""SIGKILL in the middle of every kind of change."""

import itertools
import os
import random
import shutil
import signal
import sys
import time
import traceback
from collections import Counter

import pytest

from glmem.purge.purge import purge
from glmem.store.memory import Memory
from tests.support.stores import check_journal, stamped, texts, tree, write

KILLS = {False: 4, True: 56}
"""For each kind of change: in CI, and in the long run."""
_WRITES = {"open", "write", "fsync", "replace", "unlink", "mkdir", "executemany", "__exit__"}


def entry(memory, name="MEMORY.md"):
    return memory.read("local", name).entries[1]


CHANGES = {
    "add": lambda m: m.add("new " * 20_000),
    "add to a large file": lambda m: m.add("new " * 20_000, file="notes/large.md"),
    "add to a new file": lambda m: m.add("new", file="daily/2026-01-01.md"),
    "edit": lambda m: m.edit(entry(m), "reworded"),
    "delete from two files": lambda m: m.delete(entry(m), entry(m, "notes/n.md")),
    "move between stores": lambda m: m.move(entry(m), entry(m, "notes/n.md"), scope="global"),
    "pin": lambda m: m.pin(entry(m)),
    "overwrite": lambda m: m.files.overwrite("local", "MEMORY.md", "all new"),
    "rename a note": lambda m: m.files.rename("notes/n.md", "other"),
    "delete a note": lambda m: m.files.delete([m.read("local", "notes/n.md")]),
    "write a slot": lambda m: m.files.write_slot("focus", "the release"),
    "add a task": lambda m: m.scratchpad.add("task"),
    "tick a task": lambda m: m.scratchpad.set_done("open", True),
    "toggle a flag": lambda m: m.set_injection({"global": False}),
    "undo a move": lambda m: m.history.undo(),
    "restore files": lambda m: m.history.restore_files(1),
    "save from an editor": lambda m: m.files.save(m.read("local"), b"typed afresh"),
    "purge": lambda m: purge(m, entry(m)),
}


class Trial:
    """One change, made again and again on the same stores by a process that may be killed."""

    def __init__(self, home, project, change):
        self.project, self.change = project, change
        with Memory(project) as memory:
            self.roots = [store.root for store in memory.stores]
            self.folders = [*self.roots, memory.dirs.data]
            root = memory.local.root
            write(root / "MEMORY.md", stamped("moved", "one", "two", "three"))
            write(root / "notes" / "n.md", stamped("four", "five").encode("utf-16"))
            write(root / "notes" / "large.md", stamped(*(f"{n} " * 400 for n in range(70))))
            write(root / "SCRATCHPAD.md", "- [ ] open\n")
            memory.move(memory.entries()[0], scope="global")
        self.copies = [
            shutil.copytree(f, home / "copies" / str(n)) for n, f in enumerate(self.folders)
        ]

    def files(self):
        """All files of both stores, whatever their names."""
        return {(root, name): raw for root in self.roots for name, raw in tree(root).items()}

    def run(self, *, step=None, seconds=None):
        """Kill at a step of writing or after a time. Gives the steps taken, if it was acknowledged."""
        for folder, copy in zip(self.folders, self.copies, strict=True):
            shutil.rmtree(folder)
            shutil.copytree(copy, folder)
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                self._work(writer, step)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(writer)
        with open(reader, "rb", buffering=0) as pipe:
            pipe.read(1)
            start = time.monotonic()
            if seconds is not None:
                time.sleep(seconds)
                os.kill(pid, signal.SIGKILL)
            answer = pipe.read(64)
            self.seconds = time.monotonic() - start
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) in (0, -signal.SIGKILL)
        return int(answer) if answer else None

    def _work(self, pipe, step):
        steps, real_write, now = itertools.count(), os.write, self.copies[0].stat().st_ctime
        time.time = lambda: now  # The same stamps every time, so that files compare by their bytes.

        def watch(frame, event, function):
            if event == "c_return" and function.__name__ in _WRITES and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        def write_half(descriptor, raw):
            return real_write(descriptor, raw[: max(16_000, len(raw) // 2)])

        memory = Memory(self.project)
        memory.history.observe()
        real_write(pipe, b".")
        os.write = write_half
        sys.setprofile(watch)
        self.change(memory)
        sys.setprofile(None)
        real_write(pipe, b"%d" % next(steps))


def remembered(project):
    return Counter(texts(Memory(project).entries()))


@pytest.mark.parametrize("kind", CHANGES)
def test_a_killed_change_is_made_wholly_or_not_at_all(home, project, kind, long_run):
    trial, chance = Trial(home, project, CHANGES[kind]), random.Random(kind)
    before, known = trial.files(), remembered(project)
    steps = trial.run()
    after, lasting, seconds = trial.files(), known & remembered(project), trial.seconds
    assert after != before
    order, kills, outcomes = itertools.cycle(chance.sample(range(steps), steps)), 0, set()
    while kills < KILLS[long_run]:
        # Every step in turn, and random times too, which also land inside system calls.
        timed = chance.random() < 0.3
        moment = {"seconds": chance.uniform(0, seconds)} if timed else {"step": next(order)}
        acknowledged = trial.run(**moment) is not None
        kills += not acknowledged
        assert lasting <= remembered(project), moment
        with Memory(project) as memory:
            if chance.random() < 0.5:
                memory.history.observe()
            else:
                memory.change("nothing", lambda draft: None)
            found = trial.files()
            assert found == after or (found == before and not acknowledged), moment
            outcomes.add(found == after)
            check_journal(memory)
            changes = memory.history.changes()
            assert len(changes) == 1 + (found == after), moment
            if found == after and changes[0].action != "purge":
                memory.history.revert(changes[0].id)
                assert trial.files() == before, moment
            assert memory.take_warnings() == []
    assert not long_run or outcomes == {False, True}

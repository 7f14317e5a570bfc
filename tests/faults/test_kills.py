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
from contextlib import closing

import pytest

from glmem.inbox.accept import accept
from glmem.purge.purge import purge, purge_text
from glmem.search.recall import Recall
from glmem.store.access import UNFINISHED_PURGE
from glmem.store.memory import Memory
from glmem.store.model import Actor, Scope, Who
from glmem.store.proposals import Action, Proposal, Proposals
from tests.support.stores import check_journal, stamped, texts, tree, write

KILLS = {False: 4, True: 56}
"""For each kind of change: in CI, and in the long run."""
_WRITES = {"open", "write", "fsync", "replace", "unlink", "mkdir", "executemany", "__exit__"}
_COMMITS = {"fsync", "replace", "unlink", "Connection.__exit__"}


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
            if found == after:
                memory.history.revert(changes[0].id)
                assert trial.files() == before, moment
            assert memory.take_warnings() == []
    assert not long_run or outcomes == {False, True}


SECRET = "zebrafishitis"


def holding(home, text):
    return [p for p in home.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


def killed_at(step, work):
    """Run `work` in a process that is killed at this step of writing. False if it finished first."""
    if (pid := os.fork()) == 0:
        steps = itertools.count()

        def watch(frame, event, function):
            if event == "c_return" and function.__qualname__ in _COMMITS and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.setprofile(watch)
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


@pytest.mark.parametrize(
    "erase",
    [lambda m: purge(m, entry(m)), lambda m: purge_text(m, SECRET)],
    ids=["entry", "text"],
)
def test_a_killed_purge_is_finished_by_the_next_start(home, project, erase, long_run):
    for step in itertools.count(0, 1 if long_run else 7):
        with Memory(project) as memory:
            write(memory.local.root / "MEMORY.md", stamped("One.", f"I have {SECRET}.", "Two."))
            memory.history.observe()
            with closing(Recall(memory)) as recall:
                assert recall.search(SECRET).hits
            note = memory.dirs.data / UNFINISHED_PURGE
        was_killed = killed_at(step, lambda: erase(Memory(project)))
        assert note not in holding(home, SECRET)
        has_begun = note.exists() or not was_killed
        with Memory(project) as memory:
            left, found = holding(home, SECRET), texts(memory.entries())
            assert {"One.", "Two."} <= set(found), step
            assert left == [] or (not has_begun and f"I have {SECRET}." in found), step
            assert not note.exists()
            assert left or memory.history.changes(1)[0].action == "purge", step
            check_journal(memory)
        if not was_killed:
            break


@pytest.mark.parametrize("file", ["MEMORY.md", "SCRATCHPAD.md"])
def test_a_proposal_accepted_again_after_a_kill_adds_nothing_twice(project, root, file):
    def accept_all():
        with Memory(project) as memory:
            memory.history.observe()
            if waiting := Proposals(memory).waiting():
                accept(memory, [one.proposal for one in waiting])

    for step in itertools.count():
        text = f"Step {step}.\n\n" + "Long enough to be split. " * (90 * (file == "MEMORY.md"))
        with Memory(project) as memory:
            by = Actor(Who.AGENT, "pi")
            Proposals(memory).add([Proposal(Action.ADD, by, "Why.", Scope.LOCAL, file, text)])
        was_killed = killed_at(step, accept_all)
        accept_all()
        assert (root / file).read_text().count(f"Step {step}.") == 1
        if not was_killed:
            break

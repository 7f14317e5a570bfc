"""Any order of changes by a person, an agent, an editor and git, with undo and redo, against a model.

Every change falls in one second, so that entries share their stamps as well as their lines.
"""

import itertools
import shutil
import tempfile
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from glmem.purge import scrub
from glmem.purge.purge import purge
from glmem.store.creation import init_project
from glmem.store.disk.locations import Dirs
from glmem.store.errors import ConflictError, NotFoundError, RefusedError
from glmem.store.memory import Memory
from glmem.store.model import Actor, Who
from glmem.store.write import draft
from tests.support.stores import check_journal, stamp, write

PLACES = [("global", "MEMORY.md"), ("local", "MEMORY.md"), ("local", "notes/n.md")]
PAD = ("local", "SCRATCHPAD.md")
TWIN = "## Decision\nsame line"
places, numbers = st.sampled_from(PLACES), st.integers(0, 20)
# Entries share their first and later lines, which a careless merge would confuse.
shapes = st.sampled_from(
    [
        "{}",
        "{}\nsame line",
        "## Decision\n{}",
        "{}\n```\nc\n```",
        "{}\n\n- a\n- b",
        f"{{}}\n{stamp()}",
    ]
)


class Key(NamedTuple):
    place: tuple
    name: str
    """A word that is in every wording of one entry, and in no other."""


class Held(NamedTuple):
    text: str
    marked: bool = False
    """For a task, done; for an entry, pinned."""
    cues: tuple = ()


@dataclass
class Step:
    change: int
    before: dict
    after: dict
    twins: int = 0
    refused: bool = False
    original: "Step | None" = None
    """For an undo, the step that it took back."""


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.home, self.serial = Path(self.folder.name), itertools.count()
        self.patches = [
            mock.patch.object(draft, "iso_time", return_value="2026-06-21T09:00:00Z"),
            mock.patch.object(scrub, "files_with", return_value=[]),  # It starts a process.
        ]
        for patch in self.patches:
            patch.start()
        self.project = self.home / "project"
        init_project(self.project)
        self.memory = self.open(self.project)
        self.model, self.twins, self.undos, self.redos = {}, 0, [], []
        self.other_branch = None

    def open(self, project):
        return Memory(project, dirs=Dirs.under(self.home))

    def teardown(self):
        for patch in self.patches:
            patch.stop()
        check_journal(self.memory)
        self.memory.close()
        self.folder.cleanup()

    def actor(self, by_agent):
        return self.memory.acting_as(Actor(Who.AGENT, "pi", "s1")) if by_agent else self.memory

    def fresh(self, place, shape="{}"):
        name = blake2b(str(next(self.serial)).encode(), digest_size=24).hexdigest()
        return Key(place, name), shape.format(name)

    def pick(self, number):
        entries = [entry for entry in self.memory.entries() if entry.text != TWIN]
        entry = entries[number % len(entries)]
        return entry, self.key_of((entry.scope, entry.file), entry.text)

    def key_of(self, place, text):
        return next(key for key in self.model if key.place == place and key.name in text)

    def has_entries(self):
        return any(key.place != PAD for key in self.model)

    def at(self, *places):
        return {key: held for key, held in self.model.items() if key.place in places}

    def happened(self, by_other, gone=(), come=None, twins=0):
        before, after = {key: self.model.pop(key) for key in gone}, come or {}
        self.model |= after
        self.twins += twins
        if not by_other and (before != after or twins):
            self.undos.append(Step(self.memory.history.changes(1)[0].id, before, after, twins))
            self.redos.clear()

    def attempt(self, by_agent, keys, change, come=None):
        if by_agent and any(self.model[key].marked for key in keys):
            with pytest.raises(RefusedError, match="pinned"):
                change()
        else:
            change()
            self.happened(by_agent, keys, come)

    @initialize(newline=st.sampled_from(["\n", "\r\n"]), codec=st.sampled_from(["utf-8", "utf-16"]))
    def begin(self, newline, codec):
        write(self.memory.local.root / "MEMORY.md", f"# Title{newline}{newline}".encode(codec))
        self.memory.scratchpad.clear_done()  # It makes the lock file, by which history follows a move.

    @rule(by_agent=st.booleans(), place=places, shape=shapes)
    def add(self, by_agent, place, shape):
        key, text = self.fresh(place, shape)
        self.actor(by_agent).add(text, *place)
        self.happened(by_agent, come={key: Held(text)})

    @rule(adding=st.booleans(), number=numbers)
    def add_or_delete_a_twin(self, adding, number):
        if adding or not self.twins:
            # Not by `add`, which stamps a twin a second later.
            store, block = self.memory.global_store, f"{stamp(tag='human')}\n{TWIN}".encode()
            self.memory.change("add", lambda draft: draft.append(store, "MEMORY.md", block))
            self.happened(False, twins=1)
        else:
            twins = [entry for entry in self.memory.entries() if entry.text == TWIN]
            self.memory.delete(twins[number % len(twins)])
            self.happened(False, twins=-1)

    @precondition(has_entries)
    @rule(by_agent=st.booleans(), number=numbers)
    def edit(self, by_agent, number):
        entry, key = self.pick(number)
        text = entry.text.replace(key.name, f"{key.name} {next(self.serial)}")
        come = {key: self.model[key]._replace(text=text)}
        self.attempt(by_agent, [key], lambda: self.actor(by_agent).edit(entry.id, text), come)

    @precondition(has_entries)
    @rule(by_agent=st.booleans(), chosen=st.lists(numbers, min_size=1, max_size=3))
    def delete(self, by_agent, chosen):
        entries, keys = zip(*map(self.pick, chosen), strict=True)
        self.attempt(by_agent, set(keys), lambda: self.actor(by_agent).delete(*entries))

    @precondition(has_entries)
    @rule(number=numbers, place=places)
    def move(self, number, place):
        entry, key = self.pick(number)
        if (moved := key._replace(place=place)) not in self.model:
            self.memory.move(entry, scope=place[0], file=place[1])
            self.happened(False, [key], {moved: self.model[key]})

    @precondition(has_entries)
    @rule(number=numbers, pin=st.booleans())
    def pin_or_give_cues(self, number, pin):
        entry, key = self.pick(number)
        if pin:
            (entry,) = self.memory.pin(entry, pinned=not entry.pinned)
        else:
            (entry,) = self.memory.set_cues(entry, cues=[f"cue {next(self.serial)}"])
        self.happened(False, [key], {key: Held(entry.text, entry.pinned, entry.cues)})

    @rule(place=places)
    def overwrite(self, place):
        key, text = self.fresh(place)
        self.actor(True).files.overwrite(*place, text, lambda entry: entry.text == TWIN)
        gone = [old for old, held in self.at(place).items() if not held.marked]
        self.happened(True, gone, {key: Held(text)})

    @rule(by_agent=st.booleans(), number=numbers)
    def add_or_tick_a_task(self, by_agent, number):
        pad = self.actor(by_agent).scratchpad
        if item := next(iter(pad.items()[number % 4 :]), None):
            pad.set_done(item, not item.done)
            key = self.key_of(PAD, item.text)
            self.happened(by_agent, [key], {key: Held(item.text, not item.done)})
        else:
            key, text = self.fresh(PAD)
            self.happened(by_agent, come={key: Held(pad.add(text).text)})

    @rule(by_agent=st.booleans())
    def clear_done(self, by_agent):
        self.actor(by_agent).scratchpad.clear_done()
        self.happened(by_agent, [key for key, held in self.at(PAD).items() if held.marked])

    @rule(seen=st.booleans(), shape=st.sampled_from(["{}", "## Decision\n{}"]))
    def append_outside(self, seen, shape):
        key, text = self.fresh(PLACES[2], shape)
        with self.memory.local.path("notes/n.md").open("ab") as file:
            file.write(f"\n\n{stamp(tag='human')}\n{text}".encode())
        self.happened(True, come={key: Held(text)})
        if seen:
            self.memory.history.observe()

    @rule(bring_back=st.booleans())
    def delete_a_file_outside(self, bring_back):
        history, path = self.memory.history, self.memory.local.path("notes/n.md")
        if in_note := self.at(PLACES[2]):
            history.observe()
            path.unlink()
            history.observe()
            self.happened(True, in_note)
            if bring_back:
                history.revert(history.changes(1)[0].id)
                self.happened(False, come=in_note)

    @rule(seen=st.booleans())
    def branch_or_check_out(self, seen):
        """As git does it: the files are replaced, and the lock file stays."""
        local = [*PLACES[1:], PAD]
        paths = {name: self.memory.local.path(name) for _, name in local}
        here = ({n: p.read_bytes() for n, p in paths.items() if p.exists()}, self.at(*local))
        (files, held), self.other_branch = self.other_branch or here, here
        for name, path in paths.items():
            path.unlink(missing_ok=True)
            if name in files:
                write(path, files[name])
        self.happened(True, here[1], dict(held))
        if seen:
            self.memory.history.observe()

    @rule(newcomer=st.sampled_from(["nothing", "a new project", "a copy"]))
    def move_the_folder(self, newcomer):
        old, self.project = self.project, self.home / f"moved-{next(self.serial)}"
        self.memory.history.observe()
        self.memory.close()
        old.rename(self.project)
        self.memory = self.open(self.project)
        if newcomer == "a copy":
            self.memory.history.observe()
            shutil.copytree(self.project, old)
        elif newcomer == "a new project":
            init_project(old)
        if old.exists():
            with self.open(old) as stranger:
                stranger.history.observe()
                stranger.add("of the stranger")
                assert stranger.history.undo().summary.count("stranger") == 1
                change = stranger.history.undoable()
                assert change is None or {store.scope for store, _ in change.files} == {"global"}

    @precondition(has_entries)
    @rule(number=numbers)
    def purge(self, number):
        entry, key = self.pick(number)
        # A checkout makes copies, and the model cannot tell to which of them a change was made.
        if self.other_branch:
            return
        left = purge(self.memory, entry).in_history
        assert not [path for path in left if path.is_relative_to(self.project)]
        self.happened(True, [key])
        for step in self.undos:
            for side in (step.before, step.after):
                for doomed in [other for other in side if other.name == key.name]:
                    del side[doomed]
        self.undos = [step for step in self.undos if step.before or step.after or step.twins]
        self.redos = []

    @rule()
    def restart(self):
        self.memory.close()
        self.memory = self.open(self.project)

    def is_clear(self, step):
        """Whether its entries are just as it left them, so that taking it back must work."""
        return all(self.model.get(key) == step.after.get(key) for key in step.before | step.after)

    def take_back(self, step):
        self.twins -= step.twins
        before = {key: self.model[key] for key in step.before | step.after if key in self.model}
        for key in step.before | step.after:
            old, new, now = (side.get(key) for side in (step.before, step.after, self.model))
            if old and new:
                fields = zip(old, new, now, strict=True)
                self.model[key] = Held(*(a if a != b else c for a, b, c in fields))
            elif old:
                self.model[key] = old
            else:
                assert now in (new, None)  # What was changed since is never taken away.
                self.model.pop(key, None)
        after = {key: self.model[key] for key in step.before | step.after if key in self.model}
        same = {key for key in before if before[key] == after.get(key)}
        before, after = (
            {k: v for k, v in side.items() if k not in same} for side in (before, after)
        )
        return Step(self.memory.history.changes(1)[0].id, before, after, -step.twins)

    @rule(forward=st.booleans(), times=st.integers(1, 3))
    def undo_or_redo(self, forward, times):
        source, target = (self.redos, self.undos) if forward else (self.undos, self.redos)
        history = self.memory.history
        for _ in range(times):
            due = next((s for s in reversed(source) if not s.refused or self.is_clear(s)), None)
            try:
                (history.redo if forward else history.undo)()
            except NotFoundError:
                assert due is None
                return
            except ConflictError:
                assert not self.is_clear(due)
                due.refused = True
                continue
            step = next(s for s in source if s.change == history.changes(1)[0].reverts)
            assert due is None or source.index(step) >= source.index(due)
            source.remove(step)
            taken_back = self.take_back(step)
            if forward:
                step.original.refused = False
                target.append(step.original)
                target.sort(key=lambda other: other.change)
            else:
                taken_back.original = step
                target.append(taken_back)

    @invariant()
    def the_files_hold_what_the_model_does(self):
        found = [((e.scope, e.file), (e.text, e.pinned, e.cues)) for e in self.memory.entries()]
        found += [(PAD, (item.text, item.done, ())) for item in self.memory.scratchpad.items()]
        expected = [(key.place, held) for key, held in self.model.items()]
        assert sorted(found) == sorted(expected + [(PLACES[0], Held(TWIN))] * self.twins)


Machine.TestCase.settings = settings(
    max_examples=settings().max_examples // 10, stateful_step_count=40
)
TestAnyOrderOfChanges = Machine.TestCase

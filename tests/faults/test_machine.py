"""Any order of changes by a person, an agent and an editor, with undo and redo, against a model."""

import itertools
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from glmem.purge.erase import purge
from glmem.store.disk.locations import Dirs
from glmem.store.errors import ConflictError, NotFoundError, RefusedError
from glmem.store.initialising import init_project
from glmem.store.memory import Memory
from glmem.store.model import Actor, Who
from tests.support.stores import check_journal, stamp, write

PLACES = [("global", "MEMORY.md"), ("local", "MEMORY.md"), ("local", "notes/n.md")]
PAD = ("local", "SCRATCHPAD.md")
places, numbers = st.sampled_from(PLACES), st.integers(0, 20)
# Entries share their later lines, which a careless merge would confuse.
tails = st.sampled_from(["", "\nsame line", "\n```\ncode\n```", "\n\n- a\n- b", f"\n{stamp()}"])


class Held(NamedTuple):
    """How a text is held: for a task, `marked` is done, and for an entry, pinned."""

    place: tuple
    marked: bool = False


class Step(NamedTuple):
    before: dict
    after: dict
    clock: int


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.home = Path(self.folder.name)
        init_project(self.home)
        self.open()
        self.model, self.undos, self.redos = {}, [], []
        self.serial, self.others_last = itertools.count(), {}

    def open(self):
        self.memory = Memory(self.home, dirs=Dirs.under(self.home))

    def teardown(self):
        check_journal(self.memory)
        self.memory.close()
        self.folder.cleanup()

    def actor(self, by_agent):
        return self.memory.acting_as(Actor(Who.AGENT, "pi", "s1")) if by_agent else self.memory

    def fresh(self, tail=""):
        return f"text {next(self.serial)}.{tail}"

    def pick(self, number):
        entries = self.memory.entries()
        return entries[number % len(entries)]

    def has_entries(self):
        return any(held.place != PAD for held in self.model.values())

    def happened(self, by_other, gone=(), come=None):
        step = Step({text: self.model.pop(text) for text in gone}, come or {}, next(self.serial))
        self.model |= step.after
        if by_other:
            self.others_last |= dict.fromkeys([*step.before, *step.after], step.clock)
        elif step.before != step.after:
            self.undos.append(step)
            self.redos.clear()

    def attempt(self, by_agent, entries, change, come=None):
        if by_agent and any(entry.pinned for entry in entries):
            with pytest.raises(RefusedError, match="pinned"):
                change()
        else:
            change()
            self.happened(by_agent, {entry.text for entry in entries}, come)

    @initialize(newline=st.sampled_from(["\n", "\r\n"]), codec=st.sampled_from(["utf-8", "utf-16"]))
    def begin(self, newline, codec):
        write(self.memory.local.root / "MEMORY.md", f"# Title{newline}{newline}".encode(codec))

    @rule(by_agent=st.booleans(), place=places, tail=tails)
    def add(self, by_agent, place, tail):
        self.actor(by_agent).add(text := self.fresh(tail), *place)
        self.happened(by_agent, come={text: Held(place)})

    @precondition(has_entries)
    @rule(by_agent=st.booleans(), number=numbers)
    def edit(self, by_agent, number):
        entry = self.pick(number)
        text = self.fresh(entry.text.partition(".")[2])
        come = {text: self.model[entry.text]}
        self.attempt(by_agent, [entry], lambda: self.actor(by_agent).edit(entry.id, text), come)

    @precondition(has_entries)
    @rule(by_agent=st.booleans(), chosen=st.lists(numbers, min_size=1, max_size=3))
    def delete(self, by_agent, chosen):
        entries = list(map(self.pick, chosen))
        self.attempt(by_agent, entries, lambda: self.actor(by_agent).delete(*entries))

    @precondition(has_entries)
    @rule(number=numbers, place=places)
    def move(self, number, place):
        entry = self.pick(number)
        if (entry.scope, entry.file) != place:
            self.memory.move(entry, scope=place[0], file=place[1])
            self.happened(False, [entry.text], {entry.text: Held(place, entry.pinned)})

    @precondition(has_entries)
    @rule(number=numbers)
    def pin(self, number):
        entry = self.pick(number)
        self.memory.pin(entry, pinned=not entry.pinned)
        held = Held((entry.scope, entry.file), not entry.pinned)
        self.happened(False, [entry.text], {entry.text: held})

    @rule(place=places)
    def overwrite(self, place):
        self.actor(True).files.overwrite(*place, text := self.fresh())
        gone = [old for old, held in self.model.items() if held == Held(place)]
        self.happened(True, gone, {text: Held(place)})

    @rule(by_agent=st.booleans(), number=numbers)
    def add_or_tick_a_task(self, by_agent, number):
        pad = self.actor(by_agent).scratchpad
        if item := next(iter(pad.items()[number % 4 :]), None):
            pad.set_done(item, not item.done)
            self.happened(by_agent, [item.text], {item.text: Held(PAD, not item.done)})
        else:
            self.happened(by_agent, come={pad.add(self.fresh()).text: Held(PAD)})

    @rule(by_agent=st.booleans())
    def clear_done(self, by_agent):
        self.actor(by_agent).scratchpad.clear_done()
        self.happened(by_agent, [t for t, held in self.model.items() if held == Held(PAD, True)])

    @rule(seen=st.booleans())
    def append_outside(self, seen):
        path, text = self.memory.local.path("notes/n.md"), self.fresh()
        with path.open("ab") as file:
            file.write(f"\n\n{stamp()}\n{text}".encode())
        self.happened(True, come={text: Held(PLACES[2])})
        if seen:
            self.memory.history.observe()

    @rule(bring_back=st.booleans())
    def delete_a_file_outside(self, bring_back):
        history, path = self.memory.history, self.memory.local.path("notes/n.md")
        if path.exists():
            history.observe()
            path.unlink()
            history.observe()
            if bring_back:
                history.revert(history.changes(1)[0].id)
                self.undos.append(Step({}, self.in_note(), -1))
                self.redos.clear()
            else:
                self.happened(True, self.in_note())

    def in_note(self):
        return {text: held for text, held in self.model.items() if held.place == PLACES[2]}

    @precondition(has_entries)
    @rule(number=numbers)
    def purge(self, number):
        purge(self.memory, entry := self.pick(number))
        self.happened(True, [entry.text])
        # A purge rewrites history, which the model does not follow.
        sql = "UPDATE changes SET state = 'skipped' WHERE state = 'done'"
        self.memory.database.write(lambda db: db.execute(sql))
        self.undos, self.redos = [], []

    @rule()
    def restart(self):
        self.memory.close()
        self.open()

    @rule(forward=st.booleans(), times=st.integers(1, 3))
    def undo_or_redo(self, forward, times):
        source, target = (self.redos, self.undos) if forward else (self.undos, self.redos)
        command = self.memory.history.redo if forward else self.memory.history.undo
        for _ in range(times):
            if not source:
                with pytest.raises(NotFoundError):
                    command()
                return
            before, after, clock = source.pop()
            try:
                command()
            except ConflictError:
                # Only what others did, or a step that was passed over, can be in the way.
                changed = [t for t in after | before if self.others_last.get(t, -2) > clock]
                assert changed or clock < 0
                self.others_last |= dict.fromkeys(after | before, next(self.serial))
                continue
            for text in after:
                self.model.pop(text, None)
            self.model |= before
            target.append(Step(after, before, clock))

    @invariant()
    def the_files_hold_what_the_model_does(self):
        found = [(e.text, Held((e.scope, e.file), e.pinned)) for e in self.memory.entries()]
        found += [(item.text, Held(PAD, item.done)) for item in self.memory.scratchpad.items()]
        assert sorted(found) == sorted(self.model.items())


Machine.TestCase.settings = settings(
    max_examples=settings().max_examples // 10, stateful_step_count=40
)
TestAnyOrderOfChanges = Machine.TestCase

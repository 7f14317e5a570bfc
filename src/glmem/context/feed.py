"""What one running session is told: a snapshot that stays the same, and updates after it.

A provider caches a prompt by its prefix, so additions go to the end of the conversation. Text that
someone took away is withdrawn even though that loses the cache.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from glmem.context import prompt_text
from glmem.context.prompt_text import Section, section_of
from glmem.context.readings import Difference, Key, Reading, key
from glmem.context.selection import rank
from glmem.context.snapshot import InjectionSettings, build_context, long_term_files
from glmem.store.format.document import Document
from glmem.store.format.parsing import file_key
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.text.tokens import estimate_tokens

UPDATE_TOKENS = 500


@dataclass
class Update:
    """One message. Its id stays the same while entries are withdrawn from it."""

    entries: dict[Key, Entry]
    left_out: int
    in_project: bool
    id: str = field(default_factory=lambda: os.urandom(6).hex())

    @property
    def text(self) -> str:
        entries = reversed(self.entries.values())
        return prompt_text.update(entries, self.left_out, in_project=self.in_project)


class Feed:
    def __init__(self, memory: Memory, env: Mapping[str, str] = os.environ) -> None:
        self._memory, self._env = memory, env
        self.renew()

    def renew(self) -> None:
        """Take a new snapshot, which replaces all updates."""
        self._readings: dict[tuple[Scope, str], Reading] = {}
        # The Context is not kept: it would hold on to the bytes of every file.
        context = build_context(self._memory, env=self._env)
        self.injection, self.text, self.problems = context.injection, context.text, context.problems
        self.long_term_left_out = context.long_term_left_out
        self.updates: list[Update] = []
        self._readings = {(d.scope, d.name): Reading(d) for d in context.documents}
        self._snapshot = {key(entry): entry for entry in context.entries}
        self._waiting: dict[Key, Entry] = {}
        self.is_delivered = False
        self._shows_own_removals = False

    @property
    def tokens(self) -> int:
        return sum(map(estimate_tokens, [self.text, *(update.text for update in self.updates)]))

    def pack(self) -> None:
        """Compress the readings, so that other work does not add to a large peak of memory."""
        for reading in self._readings.values():
            reading.pack()

    def catch_up(self, written: Set[str], removed: Set[str]) -> None:
        """Follow the files. The ids are what the agent itself wrote and removed since last time."""
        injection = InjectionSettings.of(self._memory, self._env)
        files = dict.fromkeys([*self._readings, *long_term_files(self._memory)])
        changed = [
            file for file in files if injection.injects(file[0]) and self._has_changed(*file)
        ]
        if injection != self.injection or (changed and not self.is_delivered):
            self.renew()
            return
        gone: list[Entry] = []
        new_ids: set[str] = set()
        for scope, name in changed:
            difference = self._read_again(scope, name)
            new_ids.update(entry.id for entry in difference.new)
            gone += self._note_arrivals(difference, written)
        theirs = [entry for entry in gone if entry.id not in removed]
        shown = self._shown()
        self._shows_own_removals |= any(e.id in removed and key(e) in shown for e in gone)
        # What the agent rewrote is still here in its old form, which must go if the new one does.
        watched = {file_key(*file) for file in changed}
        lost = any(id[:2] in watched for id in written - new_ids - removed)
        if any(key(entry) in self._snapshot for entry in theirs) or (
            self._shows_own_removals and (theirs or lost)
        ):
            self.renew()
            return
        for entry in gone:
            self._waiting.pop(key(entry), None)
        for update in self.updates:
            for entry in theirs:
                update.entries.pop(key(entry), None)
        self.updates = [update for update in self.updates if update.entries or update.left_out]

    def deliver(self) -> list[Entry]:
        """Make an update of what has arrived. Gives the entries that the model now sees first."""
        if not self.is_delivered:
            self.is_delivered = True
            return list(self._snapshot.values())
        waiting, self._waiting = self._waiting, {}
        if not waiting:
            return []
        update = Update({}, len(waiting), self.injection.in_project)
        room = whole = UPDATE_TOKENS - estimate_tokens(update.text)
        for k, entry in sorted(waiting.items(), key=lambda item: rank(item[1]), reverse=True):
            tokens = prompt_text.cost(entry) + estimate_tokens(f"{entry.scope} ")
            if tokens <= room:
                update.entries[k] = entry
                update.left_out -= 1
                room -= tokens
            elif tokens <= whole:
                break
        self.updates.append(update)
        return list(update.entries.values())

    def _note_arrivals(self, difference: Difference, written: Set[str]) -> list[Entry]:
        """Queue what the model has yet to hear of. Gives the entries whose text is really gone."""
        gone, shown = {key(entry): entry for entry in difference.gone}, self._shown()
        by_stamp: dict[object, Entry] = {
            (e.time, e.session): e for k, e in gone.items() if k in self._snapshot and e.time
        }
        for entry in (*difference.new, *difference.newly_pinned):
            news = entry
            # Text typed at the end of a file joins the last entry, and takes nothing away.
            old = by_stamp.get((entry.time, entry.session))
            if old and old.heading == entry.heading and entry.text.startswith(old.text + "\n"):
                gone.pop(key(old), None)
                self._snapshot.pop(key(old), None)
                self._snapshot[key(entry)] = entry
                news = entry._replace(text=entry.text[len(old.text) :].lstrip("\n"))
            is_log = section_of(entry.scope, entry.file) is Section.LOGS
            if not (is_log or entry.id in written or key(entry) in shown):
                self._waiting[key(entry)] = news
        return list(gone.values())

    def _shown(self) -> set[Key]:
        return set(self._snapshot).union(*(update.entries for update in self.updates))

    def _has_changed(self, scope: Scope, name: str) -> bool:
        known = self._readings.get((scope, name))
        return known is None or known.signature != self._memory.store(scope).signature(name)

    def _read_again(self, scope: Scope, name: str) -> Difference:
        reading = self._readings.setdefault((scope, name), Reading(Document(scope, name)))
        reading.pack()  # First, so that two copies of a large file are never held at once.
        document = self._memory.store(scope).read(name)
        if document.problem and document.problem not in self.problems:
            self.problems.append(document.problem)
        return reading.advance(document)

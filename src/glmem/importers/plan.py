"""Adding what is new in a source to the stores, as one step of history."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from glmem.importers.source import Incoming, Source
from glmem.store.audience import Audience, audience_of
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import resolved
from glmem.store.errors import RefusedError
from glmem.store.format import checklist, editing, names, parsing
from glmem.store.format.layout import Block, Layout, excerpt_of
from glmem.store.format.markdown import front_matter_end, newline_of, plain
from glmem.store.format.marks import STAMP
from glmem.store.journal.rows import State
from glmem.store.memory import Memory
from glmem.store.model import HUMAN_TAG, Scope
from glmem.store.write.draft import Draft, entries_in
from glmem.text.display import counted

# Telling which text of a source is already in memory, wherever it has been moved or pinned.

Place = tuple[Scope, str]
Trail = frozenset[str]
"""The headings and lead-in above a part. The same words elsewhere are another statement."""


class Part(NamedTuple):
    """A paragraph, a list item or a heading with nothing below it. Each can be moved alone."""

    block: Block
    words: str
    trail: Trail


def parts(layout: Layout) -> list[Part]:
    return [
        Part(block, words(layout.raw(block)), frozenset(above.title for above in block.place()))
        for block in layout.statements
    ]


def words(raw: bytes) -> str:
    return " ".join(plain(raw).split())


def _mark(time: str, tag: str) -> tuple[int, str, str]:
    """The part of a stamp that is the same in every time zone: offsets are multiples of 15 minutes."""
    return int(time[14:16]) % 15, time[17:19], tag


class Seen:
    """The text of some files, in the forms by which an import recognises it."""

    def __init__(self) -> None:
        self._stamped: defaultdict[object, set[Trail]] = defaultdict(set)
        self._by_person: set[tuple[str, Trail]] = set()
        self._in_file: defaultdict[tuple[Place, str], set[Trail]] = defaultdict(set)

    def add(self, place: Place, data: bytes) -> None:
        nowhere = Trail()
        if place[1] == names.SCRATCHPAD:
            found = [(i.time, i.session or "", i.text, nowhere) for i in checklist.items(data)]
            found += [(None, "", words(line), nowhere) for line in data.split(b"\n")]
        else:
            found = [
                (s.time.decode() if s.time else None, s.tag.decode(errors="replace"), text, trail)
                for s in parsing.sections(data)
                for _, text, trail in parts(Layout(data, s.body, s.end))
            ]
        for time, tag, text, trail in found:
            self._in_file[place, text].add(trail)
            if time:
                self._stamped[_mark(time, tag), text].add(trail)
            if tag == HUMAN_TAG and place[1] != names.SCRATCHPAD:
                self._by_person.add((text, trail))

    def says(self, place: Place, text: str, trail: Trail) -> bool:
        """Whether that file has these words in this place, under whatever stamp."""
        return trail in self._in_file.get((place, text), ())

    def has(
        self, place: Place, time: str | None, tag: str, text: str, trail: Trail, *, rewritten: bool
    ) -> bool:
        """Whether this text, bound for `place`, is here.

        The same words under another stamp are another event, unless the source stamps its text
        anew whenever it is `rewritten`. Unstamped text gains the person's stamp when it is moved.
        """
        in_file = self._in_file.get((place, text), set())
        if time is None:
            is_task = place[1] == names.SCRATCHPAD
            return trail in in_file or (not is_task and (text, trail) in self._by_person)
        known = self._stamped.get((_mark(time, tag), text), set())
        # A part that an earlier release imported or moved may be stored without its headings.
        return any(found <= trail for found in (known | in_file if rewritten else known))


# The import itself.

ACTION = "import"
_OF_EVENTS = (names.FileKind.DAILY, names.FileKind.SCRATCHPAD)
_TITLE = re.compile(rb"\s*+# Scratchpad[ \t]*+\n+")


@dataclass(frozen=True)
class Addition:
    scope: Scope
    file: str
    texts: list[str]
    """The new entries, or the new items of the scratchpad."""


@dataclass
class ImportOutcome:
    additions: list[Addition] = field(default_factory=list)
    present: int = 0
    """How many entries of the source are in memory already."""
    removed: int = 0
    """How many an earlier import brought that have been edited or removed since."""

    @property
    def count(self) -> int:
        return sum(len(addition.texts) for addition in self.additions)

    def shared_files(self, memory: Memory) -> int:
        """How many of the files that gain something git shares with the team."""
        places = ((memory.store(added.scope), added.file) for added in self.additions)
        return sum(audience_of(*place) is Audience.TEAM for place in places)


def preview(memory: Memory, source: Source, *, again: bool = False) -> ImportOutcome:
    """What `apply` would do now. Nothing is written."""
    return _Import(memory, Draft(memory.actor), again).run(source)


def apply(memory: Memory, source: Source, *, again: bool = False) -> ImportOutcome:
    """Import what is new. With `again`, also what was imported before and removed since."""
    return memory.change(ACTION, lambda draft: _Import(memory, draft, again).run(source))


class _Import:
    def __init__(self, memory: Memory, draft: Draft, again: bool) -> None:
        self._memory, self._draft = memory, draft
        self._outcome, self._here, self._earlier = ImportOutcome(), Seen(), Seen()
        for store in memory.stores:
            for name in store.scan().files:
                self._here.add((store.scope, name), store.read(name).data)
        if not again:
            self._recall_earlier_imports()

    def _recall_earlier_imports(self) -> None:
        history = self._memory.history
        for change in history.changes():
            if change.action == ACTION and change.state is not State.REVERTED:
                ours = {(s.scope, name) for s, name in change.files if s in self._memory.stores}
                for difference in history.differences(change):
                    if (place := (difference.scope, difference.file)) in ours:
                        self._earlier.add(place, difference.added.encode())

    def run(self, source: Source) -> ImportOutcome:
        place, local = resolved(source.folder), self._memory.local
        if place == self._memory.global_store.root or (local and place.is_relative_to(local.root)):
            raise RefusedError(f"{source.folder} is glmem's own store. Name the other tool's.")
        originals = {resolved(file.path) for file in source.files}
        for file in source.files:
            if not file.data.strip():
                continue
            store = self._memory.store(file.scope)
            is_tasks = file.name == names.SCRATCHPAD
            if resolved(store.path(file.name)) in originals:
                self._memory.warn(
                    f"{store.path(file.name)} is a link into {source.folder}, so it is left alone."
                )
            elif texts := (self._add_tasks if is_tasks else self._add_entries)(store, file):
                self._outcome.additions.append(Addition(file.scope, file.name, texts))
        count = counted(self._outcome.count, "entry", "entries")
        self._draft.summary = f"Imported {count} from {source.tool}"
        return self._outcome

    def _is_new(
        self,
        file: Incoming,
        time: str | None,
        tag: str,
        texts: list[tuple[str, Trail]],
        size: int = 1,
    ) -> list[bool]:
        """Whether each part under one stamp is new. If none is, the outcome counts its `size` entries."""
        place, rewritten = (file.scope, file.name), (time or "").encode() in file.rewritten
        here, earlier = (
            [seen.has(place, time, tag, *text, rewritten=rewritten) for text in texts]
            for seen in (self._here, self._earlier)
        )
        # The same thing can happen, or be due, twice. Other files gain nothing by a repeat.
        if names.kind_of(file.name) not in _OF_EVENTS and all(
            self._here.says(place, *text) for text in texts
        ):
            here = [True] * len(texts)
        new = [not (a or b) for a, b in zip(here, earlier, strict=True)]
        if texts and not any(new):
            self._outcome.present += size * all(here)
            self._outcome.removed += size * (not all(here))
        return new

    def _add_entries(self, store: Store, file: Incoming) -> list[str]:
        data, draft = file.data, self._draft
        is_first = not draft.read(store, file.name).data.strip()
        head, stamped = b"", []
        for section in parsing.sections(data):
            layout = Layout(data, section.body, section.end)
            found = parts(layout) if section.time or layout.parts else []
            if section.time:
                time, tag = section.time.decode(), section.tag.decode()
                size = len(entries_in(store, file.name, data[section.start : section.end]))
                new = self._is_new(file, time, tag, [(p.words, p.trail) for p in found], size)
            else:
                new = [
                    self._is_new(file, None, "", [(part.words, part.trail)])[0] for part in found
                ]
            chosen = [part.block for part, wanted in zip(found, new, strict=True) if wanted]
            body = data[section.body : section.end] if all(new) else excerpt_of(layout, chosen)
            if section.time and chosen:
                stamped.append((data[section.start : section.body] + body).rstrip())
            elif not section.time and (chosen or (is_first and not found)):
                # A title or front matter belongs on top, so only a new file takes it over.
                head = (data[: section.body] * is_first + body).rstrip().lstrip(b"\n")
        texts = [entry.text for entry in entries_in(store, file.name, head)]
        if head and (texts or stamped):
            draft.put(store, file.name, _with_head(draft.read(store, file.name).data, head))
        return texts + [entry.text for entry in draft.append(store, file.name, *stamped)]

    def _add_tasks(self, store: Store, file: Incoming) -> list[str]:
        data, before = file.data + b"\n", self._draft.read(store, file.name).data
        # A title or front matter belongs on top, so only a new file takes it over.
        at = front_matter_end(data)
        at += len(title[0]) if (title := _TITLE.match(data, at)) else 0
        added, tasks, prose = [b"" if before.strip() else data[:at]], [], []
        for item in [*checklist.items(data), None]:
            between = data[at : item.start if item else None]
            if text := self._new_prose(file, between):
                added.append(between)
                prose.append(text)
            if (
                item
                and self._is_new(file, item.time, item.session or "", [(item.text, Trail())])[0]
            ):
                added.append(data[item.start : item.end])
                tasks.append(item.text)
            at = item.end if item else at
        if tasks or prose:
            gap = b"\n" if before and not before.endswith(b"\n") else b""
            block = gap + b"".join(added).rstrip() + b"\n"
            self._draft.put(store, file.name, before + block.replace(b"\n", newline_of(before)))
        return tasks or prose

    def _new_prose(self, file: Incoming, between: bytes) -> str:
        """The text between two tasks, unless all its lines are known. It may be code, so it stays whole."""
        lines = [words(line) for line in STAMP.sub(b"", between).split(b"\n") if line.strip()]
        place, records = (file.scope, file.name), (self._here, self._earlier)
        is_known = all(
            any(seen.has(place, None, "", line, Trail(), rewritten=False) for seen in records)
            for line in lines
        )
        return "" if is_known else " ".join(lines)


def _with_head(data: bytes, head: bytes) -> bytes:
    """The file with unstamped text added above its first stamp: below one, it would join that entry."""
    first = STAMP.search(data)
    above, newline = data[: first.start()] if first else data, newline_of(data)
    if above.strip() and head[:1].isspace():
        head = b"---\n\n" + head  # Or it would continue the list item above.
    if not first:
        return data + editing.addition(data, head)
    gap = b"\n" if above.strip() and not above.endswith(newline * 2) else b""
    return above + (gap + head + b"\n\n").replace(b"\n", newline) + data[first.start() :]

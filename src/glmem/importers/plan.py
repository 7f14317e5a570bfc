"""Adding what is new in a source to the stores, as one step of history."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from glmem.importers.recognising import Seen, Trail, parts, words
from glmem.importers.source import Incoming, Source
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import resolved
from glmem.store.errors import RefusedError
from glmem.store.format import checklist, editing, names, parsing
from glmem.store.format.excerpts import excerpt_of
from glmem.store.format.layout import Layout
from glmem.store.format.markdown import front_matter_end, newline_of
from glmem.store.format.stamps import STAMP
from glmem.store.journal.rows import State
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.store.write.draft import Draft, entries_in
from glmem.text.display import counted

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
class Outcome:
    additions: list[Addition] = field(default_factory=list)
    present: int = 0
    """How many entries of the source are in memory already."""
    removed: int = 0
    """How many an earlier import brought that have been edited or removed since."""

    @property
    def count(self) -> int:
        return sum(len(addition.texts) for addition in self.additions)


def preview(memory: Memory, source: Source, *, again: bool = False) -> Outcome:
    """What `apply` would do now. Nothing is written."""
    return _Import(memory, Draft(memory.actor), again).run(source)


def apply(memory: Memory, source: Source, *, again: bool = False) -> Outcome:
    """Import what is new. With `again`, also what was imported before and removed since."""
    return memory.change(ACTION, lambda draft: _Import(memory, draft, again).run(source))


class _Import:
    def __init__(self, memory: Memory, draft: Draft, again: bool) -> None:
        self._memory, self._draft = memory, draft
        self._outcome, self._here, self._earlier = Outcome(), Seen(), Seen()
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

    def run(self, source: Source) -> Outcome:
        if any(resolved(source.folder) == store.root for store in self._memory.stores):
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
        self, file: Incoming, time: str | None, tag: str, texts: list[tuple[str, Trail]]
    ) -> list[bool]:
        """Whether each part of one entry is new. If none is, the outcome counts why."""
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
            self._outcome.present += all(here)
            self._outcome.removed += not all(here)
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
                new = self._is_new(file, time, tag, [(part.words, part.trail) for part in found])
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

"""The tracker: which entries a conversation was shown, and what became of them in the files."""

from __future__ import annotations

import base64
import zlib
from array import array
from collections.abc import Container, Iterable, Mapping, Set
from typing import Any, NamedTuple

from glmem.context.injection import InjectionSettings, long_term_files
from glmem.context.render import Update, key
from glmem.store.format import parsing
from glmem.store.format.document import Document, Signature
from glmem.store.format.markdown import uncommented
from glmem.store.format.names import FileKind, kind_of
from glmem.store.format.parsing import file_key
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope

# Comparing a file with its last reading, by a checksum of each entry, so that no text is kept.

File = tuple[Scope, str]


class FileDiff(NamedTuple):
    """How a file differs from its last reading."""

    arrived: list[Entry]
    """The entries that are new, edited or newly pinned."""
    dropped: int
    """How many entries are no longer there as they were."""
    bare_headings_differ: bool
    """A heading with nothing below it, such as `## Release: blocked`, is text but no entry."""
    present: set[str]
    """The key of every entry that the file has now."""


class FileWatch:
    """One file as it was last read: its signature, and a checksum of each entry."""

    MISSING: Signature = (-1, -1, -1, -1)

    def __init__(self, signature: Signature | None = None, checksums: bytes = b"") -> None:
        """Without a signature the file counts as changed. Without checksums every entry is new."""
        self.signature, self._checksums = signature, checksums
        self._unparsed: Document | None = None

    @classmethod
    def of(cls, document: Document) -> FileWatch:
        watch = cls(document.signature or cls.MISSING)
        watch._unparsed = document
        return watch

    @property
    def checksums(self) -> bytes:
        """One for each entry, then one for the bare headings. pi's first prompt never needs them."""
        if document := self._unparsed:
            first = FileWatch()
            first.advance(document)
            self._unparsed, self._checksums = None, first.checksums
        return self._checksums

    def advance(self, document: Document) -> FileDiff:
        """Compare a later reading of the file with the last one, which it then replaces."""
        *before, headings_before = array("I", self.checksums) or [0]
        entries, headings = _parse(document)
        keys = [key(entry) for entry in entries]
        now = [zlib.crc32(k.encode(), entry.pinned) for k, entry in zip(keys, entries, strict=True)]
        known = set(before)
        arrived = [e for e, checksum in zip(entries, now, strict=True) if checksum not in known]
        self.signature = document.signature or self.MISSING
        self._checksums = array("I", [*now, headings]).tobytes()
        return FileDiff(arrived, len(known.difference(now)), headings != headings_before, set(keys))


def _parse(document: Document) -> tuple[list[Entry], int]:
    """A file's entries, and one checksum of all its bare headings."""
    data, headings = document.data, 0
    entries: list[Entry] = []
    for _, spans, layout in document.parsed_sections:
        entries += (span.entry for span in spans)
        for block in layout.statements if layout else ():
            if not block.is_part:
                headings = zlib.crc32(data[block.start : block.end], headings)
    return list(parsing.tell_twins_apart(reversed(entries)))[::-1], headings


def extension_of(keys: Container[str], entry: Entry) -> tuple[str, str] | None:
    """If `entry` is one with these keys, with more lines at its end: that one's key, and the new lines."""
    end = len(entry.text)
    while (end := entry.text.rfind("\n", 0, end)) > 0:
        if (earlier := key(entry._replace(text=entry.text[:end]))) in keys:
            return earlier, entry.text[end:].lstrip("\n")
    return None


# The tracker: which entries a conversation was shown, and what became of them in the files.


class Shown(NamedTuple):
    """What it takes to find a shown entry again, without its text."""

    id: str
    scope: Scope
    file: str
    time: str | None
    is_whole: bool = True


class Losses(NamedTuple):
    """What a conversation was shown that no longer holds."""

    gone: Mapping[str, Shown]
    """By key, the entries that others deleted or edited, or whose store was turned off."""
    is_other_text_stale: bool
    """Whether a bare heading changed, or the old form of what the agent rewrote must go too."""
    has_a_file_changed: bool
    problems: list[str]
    """What is wrong with the files that were read."""


class Tracker:
    """The same for every client. Entries are known by `key`, which changes with their text."""

    def __init__(self) -> None:
        self.shown: dict[str, Shown] = {}
        self.in_snapshot: set[str] = set()
        """The keys whose text cannot be taken back without a new snapshot."""
        self.waiting: dict[str, Entry] = {}
        """What others saved, and the model has yet to hear of."""
        self.seen: set[str] = set()
        """The ids of the entries that the model wrote, or read with a tool."""
        self._own_removals: set[str] = set()
        """The keys of entries that the agent removed. Their text stays, to keep the cache."""
        self._watches: dict[File, FileWatch] = {}

    def state(self) -> dict[str, Any]:
        """JSON values for `load`: ids, digests and the names of files, and never an entry's text."""
        watches = [
            [*file, watch.signature, base64.b64encode(watch.checksums).decode()]
            for file, watch in self._watches.items()
        ]
        return {"shown": self.shown, "watches": watches, "seen": sorted(self.seen)}

    @classmethod
    def load(cls, state: Mapping[str, Any]) -> Tracker:
        """Raises a LookupError, TypeError, ValueError or AttributeError if `state` is damaged."""
        tracker = cls()
        for k, (id, scope, *rest) in state["shown"].items():
            tracker.shown[k] = Shown(id, Scope(scope), *rest)
        for scope, name, signature, checksums in state["watches"]:
            watch = FileWatch(signature and tuple(signature), base64.b64decode(checksums))
            tracker._watches[Scope(scope), name] = watch
        tracker.in_snapshot, tracker.seen = set(tracker.shown), set(state["seen"])
        return tracker

    @property
    def known_ids(self) -> set[str]:
        """The entries that the model has, from the feed or from a tool."""
        return self.seen.union(shown.id for shown in self.shown.values())

    def begin(
        self, snapshot: Update, documents: Iterable[Document], kept: Iterable[Update]
    ) -> None:
        """Start from a new snapshot of `documents`. `kept` are the earlier updates that stay."""
        self.shown, self.waiting, self._own_removals = {}, {}, set()
        self.in_snapshot = set(snapshot.items)
        self._watches = {(d.scope, d.name): FileWatch.of(d) for d in documents}
        self.note(snapshot)
        for update in kept:
            self.note(update)
            for entry in update.entries:
                self._watches[
                    entry.scope, entry.file
                ].signature = None  # It may have gone just now.

    def note(self, update: Update) -> None:
        """Count an update's entries as shown, and watch their files."""
        for item_key, item in update.items.items():
            for k, entry in update.held_by(item_key).items():
                self.shown[k] = Shown(entry.id, entry.scope, entry.file, entry.time, item.is_whole)
            self._watches.setdefault((item.entry.scope, item.entry.file), FileWatch())

    def forget(self, keys: Set[str]) -> None:
        """Count entries that were taken out of the updates as not shown, unless the snapshot has them."""
        for k in keys - self.in_snapshot:
            self.shown.pop(k, None)

    def show_again(self, scopes: Set[Scope], entries: Iterable[Entry]) -> None:
        """Forget all that was shown or waits of these scopes, and queue their `entries` instead."""
        self.shown = {k: s for k, s in self.shown.items() if s.scope not in scopes}
        self.waiting = {k: e for k, e in self.waiting.items() if e.scope not in scopes}
        self.waiting |= {key(e): e for e in entries if e.scope in scopes}

    def follow(
        self, memory: Memory, injection: InjectionSettings, written: Set[str], removed: Set[str]
    ) -> Losses:
        """Read the files that changed, queue their news, and give what no longer holds.

        `written` and `removed` are the ids of the agent's own changes since the last call.
        """
        self.seen |= written
        long_term = long_term_files(memory)
        for file in long_term:
            self._watches.setdefault(file, FileWatch())
        changed = [
            (scope, name)
            for (scope, name), watch in self._watches.items()
            if injection.injects(scope)
            and watch.signature != (memory.store(scope).signature(name) or FileWatch.MISSING)
        ]
        gone: list[str] = []
        problems: list[str] = []
        others_removed = is_stale = False
        for file in changed:
            document = memory.store(file[0]).read(file[1])
            problems += [document.problem] if document.problem else []
            diff = self._watches[file].advance(document)
            others_removed |= _others_removed_from(file, diff, written, removed)
            if file in long_term or kind_of(file[1]) is FileKind.SLOT:  # Or was, till now.
                is_stale |= diff.bare_headings_differ
            else:
                diff = diff._replace(arrived=[])  # A log or a note is never news.
            gone += self._apply(file, diff, written)
        gone += [k for k, shown in self.shown.items() if not injection.injects(shown.scope)]
        lost = {k: self.shown.pop(k) for k in gone}
        theirs = {k: shown for k, shown in lost.items() if shown.id not in removed}
        self._own_removals.update(lost.keys() - theirs.keys())
        # What the agent rewrote is still here in its old form, which must go if the new one does.
        is_stale |= bool(self._own_removals) and (others_removed or bool(theirs))
        return Losses(theirs, is_stale, bool(changed), problems)

    def _apply(self, file: File, diff: FileDiff, written: Set[str]) -> list[str]:
        """Queue one file's new entries. Gives the keys of its shown entries that are gone."""

        def is_gone(k: str, entry: Entry | Shown) -> bool:
            return (entry.scope, entry.file) == file and k not in diff.present

        gone = {k: shown for k, shown in self.shown.items() if is_gone(k, shown)}
        self.waiting = {k: e for k, e in self.waiting.items() if not is_gone(k, e)}
        times = {shown.time for k, shown in gone.items() if k in self.in_snapshot}
        for entry in diff.arrived:
            k = key(entry)
            if k in self._own_removals:  # The person brought it back, and it never left the text.
                self._own_removals.remove(k)
                self.shown[k] = Shown(entry.id, *file, entry.time)
            elif entry.time and entry.time in times and (found := extension_of(gone, entry)):
                # Text typed at the end of a file joins the last entry, and takes nothing away.
                del gone[found[0]], self.shown[found[0]]
                self.shown[k] = Shown(entry.id, *file, entry.time)
                self.in_snapshot.add(k)
                self.waiting[k] = entry._replace(text=found[1])
            elif entry.id not in written and k not in self.shown and uncommented(entry.text):
                self.waiting[k] = entry
        return list(gone)


def _others_removed_from(file: File, diff: FileDiff, written: Set[str], removed: Set[str]) -> bool:
    """Whether the file lost more than the agent took out, or lost what the agent had just written."""
    own = {id for id in removed ^ written if id[:2] == file_key(*file)}
    missing = own - set(removed) - {entry.id for entry in diff.arrived}
    return diff.dropped > len(own & removed) or bool(missing)

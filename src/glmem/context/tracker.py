"""The tracker: which entries a conversation was shown, and what became of them in the files."""

from __future__ import annotations

import base64
import time
import zlib
from array import array
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple

from glmem.context.injection import InjectionSettings, long_term_files
from glmem.context.render import Cause, Update, key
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
    present: Mapping[str, Entry]
    """By key, every entry that the file has now."""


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
        dropped, present = len(known.difference(now)), dict(zip(keys, entries, strict=True))
        return FileDiff(arrived, dropped, headings != headings_before, present)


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


# What was shown, turn by turn.

_REWORDED = 0.45
"""Two prompts with this fraction of their terms in common may be two wordings of one."""
_CLOCK_SLACK = 5_000_000_000
"""Nanoseconds by which a file's time may lag behind the clock."""


class Shown(NamedTuple):
    """What it takes to find a shown entry again, without its text."""

    id: str
    scope: Scope
    file: str
    time: str | None
    wording: int
    is_whole: bool = True
    moved: str = ""
    """The entry's key since it was moved, or added to. The id, scope and file are then the new ones."""

    @classmethod
    def of(cls, entry: Entry, *, is_whole: bool = True, moved: str = "") -> Shown:
        return cls(entry.id, entry.scope, entry.file, entry.time, _wording(entry), is_whole, moved)


def _wording(entry: Entry) -> int:
    """A checksum of what an entry says under its headings, which a move to another file keeps."""
    words = (word for word in entry.placed_text.split() if word.strip("#-*+="))
    return zlib.crc32(" ".join(words).encode(errors="replace"))


def _shown_from(saved: Mapping[str, Any]) -> dict[str, Shown]:
    return {k: Shown(id, Scope(scope), *rest) for k, (id, scope, *rest) in saved.items()}


class Turn:
    """What a conversation learnt at one point, which a rewind to before that point undoes."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        """The entries that were shown."""
        self.seen: list[str] = []
        self.news: list[str] = []
        """The ids of the entries that were news, or that the agent wrote."""
        self.lost: dict[str, Shown] = {}
        self.tokens = 0
        self.prompt: list[int] = []
        """Short checksums of the prompt's terms, for a client that does not tell of rewinds."""
        self.standing: dict[str, str] = {}
        """The stores' flags and trust before this turn, if it changed them."""
        self.has_snapshot = False

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> Turn:
        turn = cls()
        vars(turn).update(saved, lost=_shown_from(saved.get("lost", {})))
        return turn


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
        self.urgent: set[str] = set()
        """The ids of entries that are to be told whatever was spent. Each waits until it is."""
        self.doubted: set[str] = set()
        """The ids of shown entries that a rewind may have dropped, and so may be recalled again."""
        self.mark = ""
        """The client's name for the point that the conversation has reached."""
        self.turns: dict[str, Turn] = {}
        """By mark."""
        self._last_mark = ""
        self._own_removals: set[str] = set()
        """The keys of entries that the agent removed. Their text stays, to keep the cache."""
        self._watches: dict[File, FileWatch] = {}
        self._read_at = time.time_ns()

    def state(self) -> dict[str, Any]:
        """JSON values for `load`: ids, digests and the names of files, and never an entry's text."""
        watches = [
            [*file, watch.signature, base64.b64encode(watch.checksums).decode()]
            for file, watch in self._watches.items()
        ]
        turns = {m: {n: v for n, v in vars(turn).items() if v} for m, turn in self.turns.items()}
        owed = self.urgent.union(entry.id for entry in self.waiting.values())
        sets = (self.in_snapshot, self.seen, owed, self._own_removals)
        return {
            "shown": self.shown,
            "watches": watches,
            "sets": list(map(sorted, sets)),
            "turns": {mark: turn for mark, turn in turns.items() if turn},
            "at": [self.mark, self._last_mark, self._read_at],
        }

    @classmethod
    def load(cls, state: Mapping[str, Any]) -> Tracker:
        """Raises a LookupError, TypeError, ValueError or AttributeError if `state` is damaged."""
        tracker = cls()
        tracker.shown = _shown_from(state["shown"])
        for scope, name, signature, checksums in state["watches"]:
            watch = FileWatch(signature and tuple(signature), base64.b64decode(checksums))
            tracker._watches[Scope(scope), name] = watch
        sets = map(set, state["sets"])
        tracker.in_snapshot, tracker.seen, tracker.urgent, tracker._own_removals = sets
        tracker.turns = {mark: Turn.load(turn) for mark, turn in state["turns"].items()}
        tracker.mark, tracker._last_mark, tracker._read_at = state["at"]
        return tracker

    @property
    def known_ids(self) -> set[str]:
        """The entries that the model has, from the feed or from a tool."""
        return self.seen.union(shown.id for shown in self.shown.values()) - self.doubted

    @property
    def turn(self) -> Turn:
        return self.turns.setdefault(self.mark, Turn())

    def begin(
        self, snapshot: Update, documents: Iterable[Document], kept: Iterable[Update]
    ) -> None:
        """Start from a new snapshot of `documents`. `kept` are the earlier updates that stay."""
        staying = [k for update in kept for item in update.items for k in update.held_by(item)]
        self.shown = {k: self.shown[k] for k in staying}
        self.waiting, self.urgent, self._own_removals = {}, set(), set()
        self._watches = {(d.scope, d.name): FileWatch.of(d) for d in documents}
        for shown in self.shown.values():  # It may have gone just now.
            self._watches.setdefault((shown.scope, shown.file), FileWatch()).signature = None
        self.in_snapshot = set(self._show(snapshot))
        for turn in self.turns.values():
            turn.news, turn.lost = [], {}

    def note(self, update: Update) -> None:
        """Count an update's entries as shown in this turn."""
        ids = [entry.id for entry in update.entries]
        self.turn.keys += self._show(update)
        self.turn.news += ids if update.cause is Cause.NEWS else ()
        self.urgent.difference_update(ids)
        self.doubted.difference_update(ids)

    def _show(self, update: Update) -> list[str]:
        keys = []
        for item_key, item in update.items.items():
            for k, entry in update.held_by(item_key).items():
                self.shown[k] = Shown.of(entry, is_whole=item.is_whole)
                keys.append(k)
            self._watches.setdefault((item.entry.scope, item.entry.file), FileWatch())
        return keys

    def saw(self, ids: Iterable[str]) -> None:
        self.turn.seen += (new := sorted(set(ids) - self.seen))
        self.seen.update(new)

    def forget(self, keys: Set[str]) -> None:
        """Count entries that the conversation no longer has as not shown, unless the snapshot has them."""
        for k in keys - self.in_snapshot:
            self.shown.pop(k, None)

    def void(self, scopes: Container[Scope]) -> None:
        """Count all of these stores as not shown, since the model was told to disregard it."""
        lost = {k: shown for k, shown in self.shown.items() if shown.scope in scopes}
        self.turn.lost |= lost
        self.in_snapshot -= lost.keys()
        self.seen.clear()
        self.forget(lost.keys())

    def owe(
        self, scopes: Container[Scope], entries: Iterable[Entry], documents: Iterable[Document]
    ) -> None:
        """Queue `entries` of `documents` as urgent, in place of all that waits of these scopes."""
        self.urgent -= {e.id for e in self.waiting.values() if e.scope in scopes}
        self.waiting = {k: e for k, e in self.waiting.items() if e.scope not in scopes}
        for entry in entries:
            self.waiting[key(entry)] = entry
            self.urgent.add(entry.id)
        self._watches |= {(d.scope, d.name): FileWatch.of(d) for d in documents}

    def go_to(self, mark: str) -> None:
        if mark != self.mark:
            self.turn.prompt = self.turn.prompt if self.turn.keys else []
            self._last_mark, self.mark = self.mark, mark

    def rewind(self, marks: Set[str]) -> list[Turn]:
        """Undo these turns, and give them, the latest first. Their news and notices come again."""
        undone = [self.turns.pop(mark) for mark in list(self.turns)[::-1] if mark in marks]
        still_held = {k for turn in self.turns.values() for k in turn.keys}
        for turn in undone:
            self.shown |= turn.lost
            self._own_removals -= turn.lost.keys()
            self.forget(set(turn.keys) - still_held)
            self.seen.difference_update(turn.seen)
            self.urgent.update(turn.news)
        for watch in self._watches.values() if undone else ():
            watch.signature = None
        return undone

    def doubt(self, prompt: set[int]) -> None:
        """Doubt what was recalled for the earlier prompts that this one rewords, unless it came twice."""
        times = Counter(k for turn in self.turns.values() for k in turn.keys)
        for turn in self.turns.values():
            if (
                2 * len(prompt.intersection(turn.prompt))
                >= (len(prompt) + len(turn.prompt)) * _REWORDED
            ):
                once = (k for k in turn.keys if times[k] == 1 and k in self.shown)
                self.doubted.update(self.shown[k].id for k in once)
        self.turn.prompt = sorted(prompt)

    def follow(
        self, memory: Memory, injection: InjectionSettings, written: Set[str], removed: Set[str]
    ) -> Losses:
        """Read the files that changed, queue their news, and give what no longer holds.

        `written` and `removed` are the ids of the agent's own changes since the last call.
        """
        since, self._read_at = self._read_at - _CLOCK_SLACK, time.time_ns()
        long_term, owed = long_term_files(memory), set(self.urgent)
        for file in long_term:
            self._watches.setdefault(file, FileWatch())
        changed = [
            (scope, name)
            for (scope, name), watch in self._watches.items()
            if injection.injects(scope)
            and (owed or watch.signature != (memory.store(scope).signature(name) or watch.MISSING))
        ]
        gone: list[str] = []
        problems: list[str] = []
        others_removed = is_stale = False
        for file in changed:
            document = memory.store(file[0]).read(file[1])
            problems += [document.problem] if document.problem else []
            diff = self._watches[file].advance(document)
            others_removed |= _others_removed_from(file, diff, written, removed)
            is_injected = file in long_term or kind_of(file[1]) is FileKind.SLOT  # Or was.
            is_stale |= is_injected and diff.bare_headings_differ
            gone += self._apply(file, diff, written, is_news=is_injected)
            self.waiting |= {k: e for k, e in diff.present.items() if e.id in owed}
        lost = {k: self.shown.pop(k) for k in gone}
        own = {k: lost.pop(k) for k in gone if lost[k].id in removed}
        moved = self._find_moved(lost, memory, injection, since)
        lost = {k: shown for k, shown in lost.items() if k not in moved}
        turned_off = [k for k, shown in self.shown.items() if not injection.injects(shown.scope)]
        lost |= {k: self.shown.pop(k) for k in turned_off}
        self.waiting = {k: e for k, e in self.waiting.items() if injection.injects(e.scope)}
        self.urgent.intersection_update(entry.id for entry in self.waiting.values())
        self._note_own(written, own)
        self.turn.lost |= lost
        # What the agent rewrote is still here in its old form, which must go if the new one does.
        is_stale |= bool(self._own_removals) and (bool(lost) or (others_removed and not moved))
        return Losses(lost, is_stale, bool(changed), problems)

    def _note_own(self, written: Set[str], removed: Mapping[str, Shown]) -> None:
        """The agent's changes were made before this prompt, and so belong to the turn before."""
        turn = self.turns.setdefault(self._last_mark, Turn())
        turn.seen += written
        turn.news += written
        turn.lost |= removed
        self.seen |= written
        self._own_removals.update(removed)

    def _apply(self, file: File, diff: FileDiff, written: Set[str], *, is_news: bool) -> list[str]:
        """Queue one file's new entries. Gives the keys of its shown entries that are gone.

        Of a log or a note, only the new form of an entry that was shown is news.
        """

        def is_gone(k: str, entry: Entry | Shown) -> bool:
            return (entry.scope, entry.file) == file and k not in diff.present

        gone = {k: shown for k, shown in self.shown.items() if is_gone(shown.moved or k, shown)}
        self.waiting = {k: e for k, e in self.waiting.items() if not is_gone(k, e)}
        times = {shown.time for shown in gone.values()}
        for entry in diff.arrived:
            k, is_edit = key(entry), entry.time and entry.time in times
            if not (is_news or (is_edit and not entry.part)):
                continue
            if k in self._own_removals:  # The person brought it back, and it never left the text.
                self._own_removals.remove(k)
                self.shown[k] = Shown.of(entry)
            elif is_edit and (
                found := extension_of({s.moved or g for g, s in gone.items()}, entry)
            ):
                # Text typed at the end of a file joins the last entry, and takes nothing away.
                for earlier in [g for g, shown in gone.items() if (shown.moved or g) == found[0]]:
                    self.shown[earlier] = Shown.of(
                        entry, is_whole=gone.pop(earlier).is_whole, moved=k
                    )
                if entry.id not in written:
                    self.waiting[k] = entry._replace(text=found[1])
            elif entry.id not in written and k not in self.shown and uncommented(entry.text):
                self.waiting[k] = entry
                self.urgent.update([entry.id] if is_edit else ())
        return list(gone)

    def _find_moved(
        self, lost: Mapping[str, Shown], memory: Memory, injection: InjectionSettings, since: int
    ) -> set[str]:
        """Follow the lost entries that stand elsewhere in the same words, and give their keys.

        A slot's text has another authority anywhere else, and a log may only be quoting.
        """
        wanted = {k: s for k, s in lost.items() if kind_of(s.file) is not FileKind.SLOT}
        wordings, found = {shown.wording for shown in wanted.values()}, set()
        for document in _changed_since(memory, injection, since) if wanted else ():
            for entry in document.entries:
                here = wordings.intersection(map(_wording, (entry, *document.parts(entry))))
                for k, shown in wanted.items() if here else ():
                    is_quote = document.kind is FileKind.DAILY and entry.time != shown.time
                    if shown.wording in here and not is_quote:
                        is_whole = shown.is_whole and shown.wording == _wording(entry)
                        now = Shown.of(entry, is_whole=is_whole, moved=key(entry))
                        self.shown[k] = now._replace(wording=shown.wording)
                        self._watches.setdefault((entry.scope, entry.file), FileWatch.of(document))
                        if is_whole:
                            self.waiting.pop(now.moved, None)
                        found.add(k)
        return found


def _changed_since(memory: Memory, injection: InjectionSettings, since: int) -> Iterator[Document]:
    """The files that an entry may have been moved to. A rename changes only a file's ctime."""
    for store in (store for store in memory.stores if injection.injects(store.scope)):
        listing = store.scan()
        for name in listing.entry_files():
            if kind_of(name) is not FileKind.SLOT and max(listing.files[name][:2]) >= since:
                yield store.read(name)


def _others_removed_from(file: File, diff: FileDiff, written: Set[str], removed: Set[str]) -> bool:
    """Whether the file lost more than the agent took out, or lost what the agent had just written."""
    own = {id for id in removed ^ written if id[:2] == file_key(*file)}
    missing = own - set(removed) - {entry.id for entry in diff.arrived}
    return diff.dropped > len(own & removed) or bool(missing)

"""The rows of one store's tree. Entries become rows only when they are looked at."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, NamedTuple, overload

from glmem.store.format import names
from glmem.store.model import Entry
from glmem.tui.contents import File, groups_of

if TYPE_CHECKING:
    from glmem.search.conversations import PastConversation, Said

_MONTHS_FROM = 15
"""A log of this many days or more is grouped by month."""
HEAD = 2
"""The entries that a long file shows above its gap."""

Arrange = Callable[[Sequence[Entry]], Sequence[Entry]]
Shown = Mapping[str, Sequence[Entry]]
"""The entries to show, by the name of their file."""


class Node(NamedTuple):
    key: str
    """An entry's id, a file's name, a group's name with a slash, or a stretch's with a `#`."""
    depth: int
    label: str = ""
    files: Sequence[File] = ()
    total: int = 0
    is_open: bool = False
    entry: Entry | None = None
    whole: Entry | None = None
    """The entry that was opened into this part, and that is what gets injected."""
    stretch: Sequence[Entry] = ()
    """The entries under a heading, or those that a gap stands for."""
    past: PastConversation | Said | None = None
    """Rows of conversations, and their folder, are the only ones without `files`."""

    @property
    def is_gap(self) -> bool:
        return self.key.endswith("#gap") and bool(self.stretch)

    @property
    def is_group(self) -> bool:
        return self.key.endswith("/")

    @property
    def file(self) -> File | None:
        return self.files[0] if self.files and not self.is_group else None


class _Run(NamedTuple):
    depth: int
    file: File
    entries: Sequence[Entry]
    whole: Entry | None = None


@dataclass
class Folds:
    """What the person has opened and closed."""

    everything_open: bool = False
    toggled: dict[str, bool] = field(default_factory=dict)
    split: dict[str, Entry] = field(default_factory=dict)
    """The entries that are opened into their parts."""
    newest: dict[str, set[str]] = field(default_factory=dict)
    """For each long file, the ids of the entries that show below its gap."""

    def is_open(self, key: str) -> bool:
        return self.toggled.get(key, self.everything_open or key in (*names.LONG_TERM, "slots/"))

    def gap_end(self, file: File) -> int:
        """Where the entries go on after the gap; 0 if there is no gap."""
        if (ids := self.newest.get(file.name)) is None:
            return 0
        entries = file.entries
        end = next((i for i, entry in enumerate(entries) if entry.id in ids), len(entries))
        return end if end > HEAD + 1 else 0


def ancestors(name: str) -> list[str]:
    """The keys to open for a file's entries to show."""
    return [name, *groups_of(name)]


class Outline(Sequence[Node]):
    def __init__(
        self, shown: Shown | None = None, folds: Folds | None = None, arrange: Arrange | None = None
    ) -> None:
        """`arrange` puts a file's entries into another order than their own."""
        self._shown, self._folds, self._arrange = shown or {}, folds or Folds(), arrange
        self._starts: list[int] = []
        self._pieces: list[Node | _Run] = []
        self._length = 0
        self.total = sum(map(len, self._shown.values()))
        """How many entries it holds, in open files or not."""

    @classmethod
    def of(
        cls, files: Mapping[str, File], shown: Shown, folds: Folds, arrange: Arrange | None = None
    ) -> Outline:
        outline = cls(shown, folds, arrange)
        folders: defaultdict[str, list[File]] = defaultdict(list)
        for key, members in groupby(map(files.__getitem__, shown), attrgetter("folder")):
            folders[key] += members
        outline._add_files(folders.pop("", []), 0)
        for key, found in folders.items():
            if key != "daily/" or len(found) < _MONTHS_FROM:
                outline._add_group(key, 0, found[::-1] if key == "daily/" else found)
            elif outline._add_group(key, 0, found[::-1], with_files=False):
                logs = sorted(found, key=attrgetter("month"))[::-1]
                for month, members in groupby(logs, attrgetter("month")):
                    outline._add_group(month, 1, list(members))
        return outline

    @classmethod
    def by_topic(
        cls, files: Mapping[str, File], shown: Shown, folds: Folds, topics: Mapping[str, str]
    ) -> Outline:
        """The topics stay as they were worked out, so that no row moves while the person prunes."""
        outline = cls(shown, folds)
        members: dict[str, list[Entry]] = {name: [] for name in topics.values()}
        for entries in shown.values():
            for entry in entries:
                members.setdefault(topics.get(entry.id, "Written since"), []).append(entry)
        for name, found in filter(itemgetter(1), members.items()):
            key, first = f"#{name}#topic", (files[found[0].file],)
            is_open = folds.is_open(key)
            outline._add(Node(key, 0, name, first, len(found), is_open, stretch=found), 1)
            for file, run in groupby(found if is_open else (), attrgetter("file")):
                outline._add_entries(1, files[file], list(run))
        return outline

    @classmethod
    def flat(cls, files: Mapping[str, File], entries: Sequence[Entry]) -> Outline:
        outline = cls()
        for entry in entries:
            if file := files.get(entry.file):
                outline._add(_Run(0, file, [entry]), 1)
        outline.total = len(outline)
        return outline

    def extended(self, nodes: Sequence[Node]) -> Outline:
        for node in nodes:
            self._add(node, 1)
        return self

    def _add_group(
        self, key: str, depth: int, files: list[File], *, with_files: bool = True
    ) -> bool:
        folds = self._folds
        total = sum(len(self._shown[file.name]) for file in files)
        is_open = folds.is_open(key)
        self._add(Node(key, depth, key.split("/")[-2], files, total, is_open), 1)
        if is_open and with_files:
            self._add_files(files, depth + 1)
        return is_open

    def _add_files(self, files: Sequence[File], depth: int) -> None:
        for file in files:
            name, folds = file.name, self._folds
            entries, is_open = self._shown[name], folds.is_open(name)
            label = name.removeprefix(file.folder)
            self._add(Node(name, depth, label, (file,), len(entries), is_open), 1)
            if is_open and (self._arrange or folds.everything_open):
                self._add_entries(
                    depth + 1, file, self._arrange(entries) if self._arrange else entries
                )
            elif is_open:
                self._add_in_order(depth + 1, file)

    def _add_in_order(self, depth: int, file: File) -> None:
        entries, seen = file.entries, Counter[str]()
        if end := self._folds.gap_end(file):
            self._add_sections(depth, file, entries[:HEAD], seen)
            hidden = entries[HEAD:end]
            self._add(Node(f"{file.name}#gap", depth, "", (file,), len(hidden), stretch=hidden), 1)
        self._add_sections(depth, file, entries[end:], seen)

    def _add_sections(
        self, depth: int, file: File, entries: Sequence[Entry], seen: Counter[str]
    ) -> None:
        """Each run of parts gets a row with its headings, less those that the whole file shares."""
        if (shared := file.title_headings) is None:
            self._add_entries(depth, file, entries)
            return
        for headings, members in groupby(entries, attrgetter("headings")):
            run = list(members)
            if not headings:
                self._add_entries(depth, file, run)
                continue
            label = " › ".join(headings[min(shared, len(headings) - 1) :])
            seen[label] += 1
            key = f"{file.name}#{label}#{seen[label]}"
            is_open = self._folds.toggled.get(key, True)
            self._add(Node(key, depth, label, (file,), len(run), is_open, stretch=run), 1)
            if is_open:
                self._add_entries(depth + 1, file, run)

    def _add_entries(self, depth: int, file: File, entries: Sequence[Entry]) -> None:
        split, start = self._folds.split, 0
        for index, entry in enumerate(entries if split else ()):
            if entry.id in split:
                self._add_run(depth, file, entries[start:index])
                self._add(Node(entry.id, depth, "", (file,), is_open=True, entry=entry), 1)
                parts = file.document.parts(entry)
                self._add(_Run(depth + 1, file, parts, entry), len(parts))
                start = index + 1
        self._add_run(depth, file, entries[start:])

    def _add_run(self, depth: int, file: File, entries: Sequence[Entry]) -> None:
        self._add(_Run(depth, file, entries), len(entries))

    def _add(self, piece: Node | _Run, size: int) -> None:
        if size:
            self._starts.append(self._length)
            self._pieces.append(piece)
            self._length += size

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> Node: ...
    @overload
    def __getitem__(self, index: slice) -> list[Node]: ...
    def __getitem__(self, index: int | slice) -> Node | list[Node]:
        if isinstance(index, slice):
            return [self[i] for i in range(*index.indices(len(self)))]
        if not 0 <= index < self._length:
            raise IndexError(index)
        at = bisect_right(self._starts, index) - 1
        if isinstance(piece := self._pieces[at], Node):
            return piece
        entry = piece.entries[index - self._starts[at]]
        return Node(entry.id, piece.depth, "", (piece.file,), entry=entry, whole=piece.whole)

    def find(self, key: str, file: str = "") -> int | None:
        """The row of a file or group; or of an entry, given its file."""
        for start, piece in zip(self._starts, self._pieces, strict=True):
            if isinstance(piece, Node):
                if piece.key == key:
                    return start
            elif piece.file.name == file:
                for index, entry in enumerate(piece.entries):
                    if entry.id == key:
                        return start + index
        return None

    def hiding(self, entry: Entry) -> Node | None:
        """The gap or the closed heading that stands for an entry."""
        closed = (p for p in self._pieces if isinstance(p, Node) and p.stretch and not p.is_open)
        return next((node for node in closed if entry.id in (e.id for e in node.stretch)), None)

    def parent(self, index: int) -> int | None:
        depth, at = self[index].depth, bisect_right(self._starts, index) - 1
        above = (i for i in range(at - 1, -1, -1) if self._pieces[i].depth < depth)
        return next((self._starts[i] for i in above), None)

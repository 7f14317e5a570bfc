"""The rows of one store's tree. Entries become rows only when they are looked at."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, overload

from glmem.store.format import names
from glmem.store.model import Entry
from glmem.tui.contents import File, groups_of

_MONTHS_FROM = 15
"""A log of this many days or more is grouped by month."""

Shown = Mapping[str, Sequence[Entry]]
"""The entries to show, by the name of their file."""


class Node(NamedTuple):
    key: str
    """An entry's id, a file's name, or a group's name with a slash."""
    depth: int
    label: str = ""
    files: Sequence[File] = ()
    total: int = 0
    is_open: bool = False
    entry: Entry | None = None
    whole: Entry | None = None
    """The entry that was opened into this part, and that is what gets injected."""

    @property
    def is_group(self) -> bool:
        return self.key.endswith("/")

    @property
    def file(self) -> File | None:
        return None if self.is_group else self.files[0]


class _Run(NamedTuple):
    depth: int
    file: File
    entries: Sequence[Entry]
    whole: Entry | None = None


class _Deferred(NamedTuple):
    """Files that are all open, whose rows are laid out only if one of them is looked at."""

    depth: int
    files: Sequence[File]


@dataclass
class Folds:
    """What the person has opened and closed."""

    everything_open: bool = False
    toggled: dict[str, bool] = field(default_factory=dict)
    split: dict[str, Entry] = field(default_factory=dict)
    """The entries that are opened into their parts."""

    def is_open(self, key: str) -> bool:
        return self.toggled.get(key, self.everything_open or key in (names.MEMORY, "slots/"))


def ancestors(name: str) -> list[str]:
    """The keys to open for a file's entries to show."""
    return [name, *groups_of(name)]


class Outline(Sequence[Node]):
    def __init__(self, shown: Shown | None = None, folds: Folds | None = None) -> None:
        self._shown, self._folds = shown or {}, folds or Folds()
        self._starts: list[int] = []
        self._pieces: list[Node | _Run | _Deferred] = []
        self._length = 0
        self.total = sum(map(len, self._shown.values()))
        """How many entries it holds, in open files or not."""

    @classmethod
    def of(cls, files: Mapping[str, File], shown: Shown, folds: Folds) -> Outline:
        outline = cls(shown, folds)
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
    def flat(cls, files: Mapping[str, File], entries: Sequence[Entry]) -> Outline:
        outline = cls()
        for entry in entries:
            if file := files.get(entry.file):
                outline._add(_Run(0, file, [entry]), 1)
        outline.total = len(outline)
        return outline

    def _add_group(
        self, key: str, depth: int, files: list[File], *, with_files: bool = True
    ) -> bool:
        folds = self._folds
        total = sum(map(len, map(self._shown.__getitem__, map(attrgetter("name"), files))))
        is_open = folds.is_open(key)
        self._add(Node(key, depth, key.split("/")[-2], files, total, is_open), 1)
        if is_open and with_files:
            if folds.everything_open and not (folds.toggled or folds.split):
                self._add(_Deferred(depth + 1, files), len(files) + total)
            else:
                self._add_files(files, depth + 1)
        return is_open

    def _add_files(self, files: Sequence[File], depth: int) -> None:
        for file in files:
            name, split = file.name, self._folds.split
            entries, is_open = self._shown[name], self._folds.is_open(name)
            self._add(Node(name, depth, name.rpartition("/")[2], (file,), len(entries), is_open), 1)
            if not is_open:
                continue
            start = 0
            for index, entry in enumerate(
                entries if any(e.file == name for e in split.values()) else ()
            ):
                if entry.id in split:
                    self._add_run(depth + 1, file, entries[start:index])
                    self._add(Node(entry.id, depth + 1, "", (file,), is_open=True, entry=entry), 1)
                    parts = file.document.parts(entry)
                    self._add(_Run(depth + 2, file, parts, entry), len(parts))
                    start = index + 1
            self._add_run(depth + 1, file, entries[start:] if start else entries)

    def _add_run(self, depth: int, file: File, entries: Sequence[Entry]) -> None:
        self._add(_Run(depth, file, entries), len(entries))

    def _add(self, piece: Node | _Run | _Deferred, size: int) -> None:
        if size:
            self._starts.append(self._length)
            self._pieces.append(piece)
            self._length += size

    def _piece(self, at: int) -> Node | _Run:
        """Laying out a deferred piece moves those after it."""
        while isinstance(piece := self._pieces[at], _Deferred):
            inner = Outline(None, Folds(everything_open=True))
            inner._shown, inner._length = self._shown, self._starts[at]
            inner._add_files(piece.files, piece.depth)
            self._starts[at : at + 1], self._pieces[at : at + 1] = inner._starts, inner._pieces
        return piece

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
        self._piece(bisect_right(self._starts, index) - 1)
        at = bisect_right(self._starts, index) - 1
        if isinstance(piece := self._piece(at), Node):
            return piece
        entry = piece.entries[index - self._starts[at]]
        return Node(entry.id, piece.depth, "", (piece.file,), entry=entry, whole=piece.whole)

    def find(self, key: str, file: str = "") -> int | None:
        """The row of a file or group; or of an entry, given its file."""
        for at, start in enumerate(self._starts):
            piece = self._piece(at)
            if isinstance(piece, Node):
                if piece.key == key:
                    return start
            elif piece.file.name == file:
                for index, entry in enumerate(piece.entries):
                    if entry.id == key:
                        return start + index
        return None

    def parent(self, index: int) -> int | None:
        depth, at = self[index].depth, bisect_right(self._starts, index) - 1
        above = (i for i in range(at - 1, -1, -1) if self._pieces[i].depth < depth)
        return next((self._starts[i] for i in above), None)

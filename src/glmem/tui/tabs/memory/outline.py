"""The rows of one store's tree. Entries become rows only when they are looked at."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, overload

from glmem.store import names
from glmem.store.model import Entry
from glmem.tui.snapshot import File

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


@dataclass
class Folds:
    """What the person has opened and closed."""

    everything_open: bool = False
    toggled: dict[str, bool] = field(default_factory=dict)
    split: dict[str, Entry] = field(default_factory=dict)
    """The entries that are opened into their parts."""

    def is_open(self, key: str) -> bool:
        return self.toggled.get(key, self.everything_open or key in (names.MEMORY, "slots/"))


def month_key(name: str) -> str:
    return (
        f"{name[:13]}/"
        if name[10:11] == name[13:14] == "-" and name[6:10].isdigit()
        else "daily/other/"
    )


def ancestors(name: str) -> list[str]:
    """The keys to open for a file's entries to show."""
    folder, slash, _ = name.partition("/")
    return [name, folder + slash, *([month_key(name)] if folder == "daily" else [])]


class Outline(Sequence[Node]):
    def __init__(self) -> None:
        self._starts: list[int] = []
        self._pieces: list[Node | _Run] = []
        self._length = 0
        self.total = 0
        """How many entries it holds, in open files or not."""

    @classmethod
    def of(cls, files: Mapping[str, File], shown: Shown, folds: Folds) -> Outline:
        outline = cls()
        folders: defaultdict[str, list[File]] = defaultdict(list)
        for name in shown:
            folder, slash, _ = name.partition("/")
            folders[folder + slash if slash else ""].append(files[name])
        for file in folders.pop("", ()):
            outline._add_file(file, 0, shown, folds)
        for key, members in folders.items():
            members = members[::-1] if key == "daily/" else members
            if not outline._add_group(key, key[:-1], 0, members, shown, folds):
                continue
            if key == "daily/" and len(members) >= _MONTHS_FROM:
                outline._add_months(members, shown, folds)
            else:
                for file in members:
                    outline._add_file(file, 1, shown, folds)
        outline.total = sum(map(len, shown.values()))
        return outline

    @classmethod
    def flat(cls, files: Mapping[str, File], entries: Sequence[Entry]) -> Outline:
        outline = cls()
        for entry in entries:
            if file := files.get(entry.file):
                outline._add(_Run(0, file, [entry]))
        outline.total = len(outline)
        return outline

    def _add_months(self, logs: list[File], shown: Shown, folds: Folds) -> None:
        months: defaultdict[str, list[File]] = defaultdict(list)
        for file in logs:
            months[month_key(file.name)].append(file)
        for key, members in months.items():
            if self._add_group(key, key[6:-1], 1, members, shown, folds):
                for file in members:
                    self._add_file(file, 2, shown, folds)

    def _add_group(
        self, key: str, label: str, depth: int, files: list[File], shown: Shown, folds: Folds
    ) -> bool:
        total = sum([len(shown[file.name]) for file in files])
        self._add(Node(key, depth, label, files, total, folds.is_open(key)))
        return folds.is_open(key)

    def _add_file(self, file: File, depth: int, shown: Shown, folds: Folds) -> None:
        name = file.name
        entries, is_open = shown[name], folds.is_open(name)
        self._add(Node(name, depth, name.rpartition("/")[2], (file,), len(entries), is_open))
        if not is_open:
            return
        start = 0
        if folds.split and any(entry.file == name for entry in folds.split.values()):
            for index, entry in enumerate(entries):
                if entry.id in folds.split:
                    self._add(_Run(depth + 1, file, entries[start:index]))
                    self._add(Node(entry.id, depth + 1, "", (file,), is_open=True, entry=entry))
                    self._add(_Run(depth + 2, file, file.document.parts(entry)))
                    start = index + 1
        self._add(_Run(depth + 1, file, entries[start:] if start else entries))

    def _add(self, piece: Node | _Run) -> None:
        if size := len(piece.entries) if type(piece) is _Run else 1:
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
        return entry_node(piece.entries[index - self._starts[at]], piece.file, piece.depth)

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

    def parent(self, index: int) -> int | None:
        depth, at = self[index].depth, bisect_right(self._starts, index) - 1
        above = (i for i in range(at - 1, -1, -1) if self._pieces[i].depth < depth)
        return next((self._starts[i] for i in above), None)


def entry_node(entry: Entry, file: File, depth: int = 0) -> Node:
    return Node(entry.id, depth, "", (file,), entry=entry)

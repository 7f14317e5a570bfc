"""An entry's type, pin and cues, as comments below its stamp or on a part's first line."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from glmem.store.errors import RefusedError
from glmem.store.format.markdown import composed
from glmem.store.model import Entry, EntryType
from glmem.text.patterns import regex

MAX_CUES = 12
MAX_CUE_CHARACTERS = 300

MARK = rb"<!-- (?:glmem\b|cues:)[^\n<>]*-->"
_MARK = regex(MARK)
_ATTRIBUTES = b"<!-- glmem"
_CUES = b"<!-- cues:"
_TYPES = {f"type={member}".encode(): member for member in EntryType}
_BETWEEN_CUES = regex(r"[，、\n]")
_NOT_IN_CUES = regex(r"[<>\x00-\x1f\x7f\ud800-\udfff]")


class Marks(NamedTuple):
    type: EntryType | None = None
    pinned: bool = False
    cues: tuple[str, ...] = ()
    unknown: tuple[bytes, ...] = ()
    """Words of the `glmem` comment that this version does not know. They are kept."""

    @classmethod
    def of(cls, entry: Entry) -> Marks:
        return cls(entry.type, entry.pinned, entry.cues)

    @classmethod
    def read(cls, attributes: bytes | None, cues: bytes | None) -> Marks:
        """Parse the insides of the `glmem` comment and the `cues` comment."""
        type, pinned, unknown = _read_attributes(attributes or b"")
        found = split_cues(cues.decode(errors="replace")) if cues else ()
        return cls(type, pinned, found, unknown)

    def over(self, outer: Marks) -> Marks:
        """A part's effective marks: these, with the `outer` ones of its stamp as defaults."""
        type, pinned = self.type or outer.type, self.pinned or outer.pinned
        return Marks(type, pinned, self.cues or outer.cues, self.unknown)

    def comments(self) -> list[bytes]:
        words = [f"type={self.type}".encode()] if self.type else []
        words += [b"pinned", *self.unknown] if self.pinned else self.unknown
        found = [b" ".join([_ATTRIBUTES, *words, b"-->"])] if words else []
        if self.cues:
            found.append(b" ".join([_CUES, ", ".join(self.cues).encode(), b"-->"]))
        return found


NO_MARKS = Marks()


@lru_cache(maxsize=64)
def _read_attributes(attributes: bytes) -> tuple[EntryType | None, bool, tuple[bytes, ...]]:
    words = {word: word.lower() for word in attributes.split()}
    type = next((_TYPES[lower] for lower in words.values() if lower in _TYPES), None)
    unknown = (word for word, lower in words.items() if lower not in (*_TYPES, b"pinned"))
    return type, b"pinned" in words.values(), tuple(unknown)


def trailing_marks(line: bytes) -> tuple[int, Marks]:
    """Where a line's text ends, and the marks after it. A line of marks alone ends at 0."""
    end, found = len(line), dict[bytes, bytes]()
    while (at := line.rfind(b"<!-- ", 0, end)) >= 0 and _MARK.fullmatch(line, at, end):
        opening = line[at : at + len(_CUES)]
        rest = len(line[:at].rstrip(b" \t"))
        if opening in found or (at and rest in (0, at)):
            break
        found[opening], end = line[at + len(opening) : end - len(b"-->")], rest
    return end, Marks.read(found.get(_ATTRIBUTES), found.get(_CUES))


def split_cues(cues: str | Iterable[str]) -> tuple[str, ...]:
    """Cues as they are stored: each once, on one line, with nothing that could end the comment."""
    text = composed(cues if isinstance(cues, str) else ",".join(cues))
    words = _NOT_IN_CUES.sub(" ", _BETWEEN_CUES.sub(",", text)).split()
    found = map(str.strip, " ".join(words).split(","))
    return tuple(dict.fromkeys(filter(None, found)))


def fitting_cues(cues: str | Iterable[str]) -> tuple[str, ...]:
    """As many of the cues as the limits allow, in order."""
    kept: list[str] = []
    for cue in split_cues(cues):
        if len(kept) < MAX_CUES and len(", ".join([*kept, cue])) <= MAX_CUE_CHARACTERS:
            kept.append(cue)
    return tuple(kept)


def checked_cues(cues: str | Iterable[str]) -> tuple[str, ...]:
    """The cues ready to be written. Refuses too many, rather than drop one in silence."""
    found = split_cues(cues)
    if found != fitting_cues(found):
        raise RefusedError(
            f"An entry takes at most {MAX_CUES} cues of {MAX_CUE_CHARACTERS} characters in all, "
            f"and these are {len(found)} of {len(', '.join(found)):,}. Give fewer or shorter ones."
        )
    return found

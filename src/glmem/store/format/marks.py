"""The comments that glmem reads: the stamp that begins an entry, and the entry's marks."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from glmem.store.errors import RefusedError
from glmem.store.format.markdown import composed
from glmem.store.model import Entry, EntryType
from glmem.text.patterns import regex

# Marks: an entry's type, pin, folder, cues and commands, below its stamp or on a part's first line.

MAX_CUES = 12
MAX_CUE_CHARACTERS = 300

MARK = rb"<!-- (?:glmem\b|cues:|before:)[^\n<>]*-->"
_MARK = regex(MARK)
_ATTRIBUTES = b"<!-- glmem"
_CUES = b"<!-- cues:"
BEFORE = b"<!-- before:"
MARK_OPENINGS = (_ATTRIBUTES, _CUES, BEFORE)
"""In the order in which they are written."""
_FOLDER = b"in="
_TYPES = {f"type={member}".encode(): member for member in EntryType}
_BETWEEN_CUES = regex(r"[，、\n]")
_NOT_IN_CUES = regex(r"[<>\x00-\x1f\x7f\ud800-\udfff]")


class Marks(NamedTuple):
    type: EntryType | None = None
    pinned: bool = False
    cues: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    folder: str = ""
    unknown: tuple[bytes, ...] = ()
    """Words of the `glmem` comment that this version does not know. They are kept."""

    @classmethod
    def of(cls, entry: Entry) -> Marks:
        return cls(entry.type, entry.pinned, entry.cues, entry.before, entry.folder)

    @classmethod
    def read(cls, attributes: bytes | None, cues: bytes | None, before: bytes | None) -> Marks:
        """Parse the insides of the comments `glmem`, `cues` and `before`."""
        type, pinned, folder, unknown = _read_attributes(attributes or b"")
        return cls(type, pinned, _read_list(cues), _read_list(before), folder, unknown)

    def with_those_of(self, entries: Sequence[Entry]) -> Marks:
        """These marks, filled up with those of the entries that one entry takes the place of.

        It keeps their folder only if they all have the same, since it holds wherever one did.
        """
        folders = {entry.folder for entry in entries}
        return Marks(
            self.type or next((entry.type for entry in entries if entry.type), None),
            self.pinned or any(entry.pinned for entry in entries),
            fitting_cues([*self.cues, *(cue for entry in entries for cue in entry.cues)]),
            fitting_cues([*self.before, *(words for entry in entries for words in entry.before)]),
            self.folder or (folders.pop() if len(folders) == 1 else ""),
        )

    def set_on(self, entry: Entry) -> Entry:
        return entry._replace(
            type=self.type,
            pinned=self.pinned,
            cues=self.cues,
            before=self.before,
            folder=self.folder,
        )

    def over(self, outer: Marks) -> Marks:
        """A part's effective marks: these, with the `outer` ones of its stamp as defaults."""
        type, pinned = self.type or outer.type, self.pinned or outer.pinned
        cues, before = self.cues or outer.cues, self.before or outer.before
        return Marks(type, pinned, cues, before, self.folder or outer.folder, self.unknown)

    def comments(self) -> list[bytes]:
        words = [f"type={self.type}".encode()] if self.type else []
        words += [b"pinned"] if self.pinned else []
        words += [_FOLDER + quote(self.folder, errors="replace").encode()] if self.folder else []
        words += self.unknown
        found = [b" ".join([_ATTRIBUTES, *words, b"-->"])] if words else []
        for opening, items in ((_CUES, self.cues), (BEFORE, self.before)):
            if items:
                found.append(b" ".join([opening, ", ".join(items).encode(), b"-->"]))
        return found


NO_MARKS = Marks()


@lru_cache(maxsize=64)
def _read_attributes(attributes: bytes) -> tuple[EntryType | None, bool, str, tuple[bytes, ...]]:
    words = {word: word.lower() for word in attributes.split()}
    type = next((_TYPES[lower] for lower in words.values() if lower in _TYPES), None)
    place = next((word for word, lower in words.items() if lower.startswith(_FOLDER)), b"")
    known = (*_TYPES, b"pinned", place.lower())
    unknown = (word for word, lower in words.items() if lower not in known)
    return type, b"pinned" in words.values(), unquote(place[len(_FOLDER) :]), tuple(unknown)


def _read_list(inside: bytes | None) -> tuple[str, ...]:
    return split_cues(inside.decode(errors="replace")) if inside else ()


def trailing_marks(line: bytes) -> tuple[int, Marks]:
    """Where a line's text ends, and the marks after it. A line of marks alone ends at 0."""
    end, found = len(line), dict[bytes, bytes]()
    while (at := line.rfind(b"<!-- ", 0, end)) >= 0 and _MARK.fullmatch(line, at, end):
        opening = next(one for one in MARK_OPENINGS if line.startswith(one, at))
        rest = len(line[:at].rstrip(b" \t"))
        if opening in found or (at and rest in (0, at)):
            break
        found[opening], end = line[at + len(opening) : end - len(b"-->")], rest
    return end, Marks.read(*map(found.get, MARK_OPENINGS))


def split_cues(cues: str | Iterable[str]) -> tuple[str, ...]:
    """Cues or commands as they are stored: each once, with nothing that could end the comment."""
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


def checked_cues(cues: str | Iterable[str], noun: str = "cues") -> tuple[str, ...]:
    """The cues ready to be written. Refuses too many, rather than drop one in silence."""
    found = split_cues(cues)
    if found != fitting_cues(found):
        raise RefusedError(
            f"An entry takes at most {MAX_CUES} {noun} of {MAX_CUE_CHARACTERS} characters in all, "
            f"and these are {len(found)} of {len(', '.join(found)):,}. Give fewer or shorter ones."
        )
    return found


# Stamps, and the escaping that keeps written text from forging one.

MAX_WRITE_BYTES = 1024 * 1024

_STAMP = rb"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) \[([^\]\n]{0,64})\] -->"
# The line start is checked after the literal, which lets `re` skip ahead to each `<!--`.
STAMP = regex(rb"<!-- (?<![^\n]<!-- )" + _STAMP)
_LINE_END = rb"[ \t\r]*(?:\n|\Z)"
HEADER = regex(
    STAMP.pattern
    + rb"[ \t\r]*(?:\n(?:<!-- glmem\b([^\n>]*)-->%b)?" % _LINE_END
    # These two come in either order. `(?(4)(?!))` fails if group 4 has matched, so each comes once.
    + rb"(?:(?:(?(4)(?!))<!-- cues:([^\n<>]*)|(?(5)(?!))<!-- before:([^\n<>]*))-->%b)*)?"
    % _LINE_END
)
# What `escape` guards: stamps, marks and conflict markers at a line's start, and marks at its end.
_AT_START = rf"<!-- (?:glmem\b|cues:|before:|{_STAMP.decode()})|(?:<{{7}}|>{{7}})(?:\s|$)"
_AT_END = rf"{MARK.decode()}[^\S\n]*$"
# ASCII, so that `\b` means here what it means in the bytes that HEADER reads.
_FLAGS = re.MULTILINE | re.ASCII
_ESCAPE = regex(rf"(?:^(\\*+)(?={_AT_START})|(?={_AT_END}))(?P<first>.)", _FLAGS)
_UNESCAPE = regex(rf"^\\(\\*+)(?={_AT_START})|\\(?={_AT_END})", _FLAGS)


_REPLACES = b"replaces="
_MOST_REPLACED = 6


def correction_key(text: str) -> bytes:
    """What a correction names the old entry by. Unlike an id, it is the same in every file."""
    return b"%08x" % zlib.crc32(" ".join(text.split()).encode(errors="replace"))


def replaced_keys(section: bytes) -> list[bytes]:
    """The keys of the entries that a stamped one corrects, the latest first."""
    words = (header[3] or b"").split() if (header := HEADER.match(section)) else []
    lists = (word.removeprefix(_REPLACES) for word in words if word.startswith(_REPLACES))
    return [key for keys in lists for key in keys.split(b",")]


def as_correction(block: bytes, keys: Sequence[bytes]) -> bytes:
    """A new entry that names those it corrects, so that a merge can tell two rival corrections."""
    if not (header := HEADER.match(block)):
        return block
    marks = Marks.read(*header.groups()[2:])
    marks = marks._replace(unknown=(_REPLACES + b",".join(keys[:_MOST_REPLACED]),))
    return b"\n".join([block.partition(b"\n")[0], *marks.comments(), block[header.end() :]])


def stamp_line(time: str, tag: str) -> bytes:
    return f"<!-- {time[:10]} {time[11:19]} [{tag}] -->".encode()


def stamp_time(raw: bytes) -> str:
    return raw.decode().replace(" ", "T") + "Z"


def escape(text: str) -> str:
    """Put a backslash before what would read as a stamp, a mark or a conflict marker."""
    is_plain = "<!-- " not in text and "<<<<<<<" not in text and ">>>>>>>" not in text
    return text if is_plain else _ESCAPE.sub(r"\\\1\g<first>", text)


def unescape(text: str) -> str:
    return _UNESCAPE.sub(r"\1", text) if "\\<" in text or "\\>" in text else text


def checked(text: str) -> str:
    """`text` ready to be written: LF line ends, no blank lines around it. Refuses what is not text."""
    try:
        too_long = len(text) > MAX_WRITE_BYTES or len(text.encode()) > MAX_WRITE_BYTES
    except UnicodeError:
        raise RefusedError("The text is not valid Unicode. Send it again as UTF-8.") from None
    if too_long:
        raise RefusedError("The text is over the limit of 1 MB for one write. Split or shorten it.")
    if "\0" in text:
        raise RefusedError("The text holds a NUL character, so it is not text. Remove it.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    if not text:
        raise RefusedError("The text is empty. Give something to remember.")
    first = len(text) - len(text.lstrip())
    return text[text.rfind("\n", 0, first) + 1 :]

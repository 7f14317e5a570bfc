"""Who can read each file, and so which changes would show someone's own text to others.

`Writer` puts every change to `require_unexposed`. The rest is for asking the person beforehand.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import product

from glmem.store.disk.folder import Store
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.format.markdown import comparable, uncommented
from glmem.store.format.names import FileKind
from glmem.store.model import Actor, Entry, Scope
from glmem.text.display import counted
from glmem.text.patterns import regex

ARCHIVE = "notes/archive.md"
ARCHIVED_MEANS = "no longer told at the start, still searchable, and recalled when it matches"
_SHORTEST_COPY = 16
"""Bytes. A shorter line can stand in two files by coincidence."""
_LINE_START = regex(r"^(?:[-*+=|> ]|\d+[.)] |\[[ xX]\] )+")
_SENTENCE_END = regex(r"(?<=[.!?]) +|(?<=[。！？])")

StoreFile = tuple[Store, str]


class Audience(Enum):
    ME = auto()
    """Private memory, logs, slots and the scratchpad."""
    MY_PROJECTS = auto()
    """Global memory."""
    TEAM = auto()
    """MEMORY.md and the notes of a store that git carries."""
    TEAM_ONCE_SHARED = auto()
    """The same files while the store stays on this machine."""


def audience_of(store: Store, file: str) -> Audience:
    if store.scope is Scope.GLOBAL:
        return Audience.MY_PROJECTS
    if names.is_personal(file):
        return Audience.ME
    return Audience.TEAM if store.is_in_git else Audience.TEAM_ONCE_SHARED


def team_has(store: Store | None, entry: Entry) -> bool:
    """Whether teammates have this entry, which is in `store` or else global."""
    if store is None or entry.scope is Scope.GLOBAL:
        return False
    return audience_of(store, entry.file) is Audience.TEAM


def is_private(entry: Entry) -> bool:
    return entry.scope is Scope.LOCAL and entry.file == names.PRIVATE


def exposes(source: StoreFile, target: StoreFile) -> bool:
    """Whether text that goes from one file to the other gains readers, or stops being private."""
    audience = audience_of(*target)
    if audience is Audience.TEAM:
        return source[0] != target[0] or audience_of(*source) is not Audience.TEAM
    return audience is Audience.TEAM_ONCE_SHARED and source[1] == names.PRIVATE


def long_term_file(store: Store, file: str) -> str:
    """The long-term file that can take this file's text with no new readers."""
    return names.PRIVATE if exposes((store, file), (store, names.MEMORY)) else names.MEMORY


def exposure(
    store_of: Callable[[Scope], Store], entries: Sequence[Entry], target: Store, file: str
) -> str:
    """What to tell the person before these entries' text goes to a file. Empty if nothing."""
    if target.scope is Scope.GLOBAL:
        return ""
    said, local = [], [entry for entry in entries if entry.scope is Scope.LOCAL]
    if count := len(entries) - len(local):
        what = counted(count, "global entry", "global entries")
        said.append(f"{what} would become local, and no longer hold in other projects.")
    files = {entry.file for entry in local}
    files = {name for name in files if exposes((store_of(Scope.LOCAL), name), (target, file))}
    if count := sum(entry.file in files for entry in local):
        if files == {names.PRIVATE}:
            what = counted(count, "private entry", "private entries")
            said.append(f"{what} would stop being private.")
        else:
            what = counted(count, "entry", "entries")
            said.append(f"{what} that this project's team cannot read would be shared.")
    if said and audience_of(target, file) is not Audience.ME:
        said.append(f"Whoever gets the project's store can read {file}.")
    return " ".join(said)


def require_unexposed(changed: Mapping[StoreFile, tuple[bytes, bytes]], actor: Actor) -> None:
    """Refuse a change that takes text from one file and gives text to another with more readers.

    `changed` has each file's content before and after. The two texts need not be the same, since a
    correction or a merge rewords what it takes.
    """
    losing = [file for file, (old, new) in changed.items() if _has_more(old, new)]
    gaining = [file for file, (old, new) in changed.items() if _has_more(new, old)]
    for source, target in product(losing, gaining):
        # A person who names a file of a store that nobody else has shows nobody anything.
        if exposes(source, target) and (actor.is_agent or audience_of(*target) is Audience.TEAM):
            raise RefusedError(
                f"Nothing was changed: text would go from {source[0].scope} {source[1]} to "
                f"{target[1]}, which others can read. That takes the user's yes, as a move asks."
            )


def copied_from(store: Store, file: str, text: str, writer: Actor) -> str:
    """The personal file that has a sentence which `text` would bring into `file`. Empty if none.

    A writer may repeat what it logged itself in this conversation.
    """
    if store.scope is Scope.GLOBAL or audience_of(store, file) is Audience.ME:
        return ""
    is_shared = audience_of(store, file) is Audience.TEAM
    listed = store.scan(folders=(FileKind.SLOT, FileKind.DAILY) if is_shared else ())
    wanted = comparable(text)
    for name in (*listed.entry_files(), names.SCRATCHPAD):
        if not exposes((store, name), (store, file)):
            continue
        document = store.read(name)
        for line in _statements(document.data):
            found = comparable(line).rstrip(".。")
            if found not in wanted or found in comparable(store.read(file).text):
                continue
            authors = {entry.session for entry in document.containing(line.encode())}
            if document.kind is not FileKind.DAILY or authors != {writer.tag}:
                return name
    return ""


def _lines(data: bytes) -> set[str]:
    return {line.strip() for line in uncommented(data.decode(errors="replace")).split("\n")} - {""}


def _has_more(data: bytes, other: bytes) -> bool:
    """Whether `data` has a line of text that `other` lacks."""
    return not other.startswith(data) and not _lines(data) <= _lines(other)


def _statements(data: bytes) -> Iterator[str]:
    for line in _lines(data):
        said = _LINE_START.sub("", line)
        for one in () if line.startswith(("#", "```")) else {said, *_SENTENCE_END.split(said)}:
            if len(one.encode()) >= _SHORTEST_COPY:
                yield one


def why_not_archived(entry: Entry) -> str:
    """Why this entry cannot go to the archive; empty if it can."""
    if entry.scope is Scope.GLOBAL:
        return f"is global, and {ARCHIVE} belongs to this project alone"
    if is_private(entry):
        return f"is private, and {ARCHIVE} is not"
    if names.kind_of(entry.file) is FileKind.SLOT:
        return "is a slot, which is replaced or removed whole"
    return ""


def require_archivable(entries: Sequence[Entry]) -> None:
    if refused := [entry for entry in entries if why_not_archived(entry)]:
        others = len(refused) - 1
        more = f" {counted(others, 'other')} cannot be archived either." if others else ""
        raise RefusedError(
            f"Nothing was archived: {refused[0].id} {why_not_archived(refused[0])}. "
            f"Move or remove it instead.{more}"
        )

"""One problem in memory, with what the person can do about it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from enum import StrEnum
from hashlib import blake2b
from typing import Any

from glmem.store.format.checklist import Item
from glmem.store.format.document import Document
from glmem.store.format.names import LONG_TERM
from glmem.store.model import Entry, Scope
from glmem.text.terms import tokens
from glmem.text.tokens import estimate_tokens
from glmem.text.wording import LONGEST, gist


class Kind(StrEnum):
    """Worst first."""

    SECRET = "secret"
    INJECTION = "injection"
    DAMAGE = "damage"
    OVERRULED = "overruled"
    CONFLICT = "conflict"
    DUPLICATE = "duplicate"
    STALE = "stale"
    BLOAT = "bloat"


class Choice(StrEnum):
    KEEP = "keep"
    MERGE = "merge"
    EDIT = "edit"
    DELETE = "delete"
    CLEAR_DONE = "clear_done"
    DISMISS = "dismiss"


@dataclass(frozen=True)
class Budget:
    """What the context made of the memory."""

    tokens: int = 0
    """0 is unlimited."""
    injected: Sequence[Entry] = ()
    left_out: Sequence[Entry] = ()
    """Those that did not fit."""
    crowded_out: Sequence[Entry] = ()
    """Of those, the pins and the person's own long-term entries. The rest can wait for recall."""


@dataclass(frozen=True)
class Leak:
    """One credential in a file, as `glmem purge` needs it."""

    id: str
    text: str = field(repr=False)
    label: str
    scope: Scope
    file: str = field(repr=False)
    where: str
    """Such as `an entry`, `a task` or `the file's name`."""


@dataclass(frozen=True)
class Finding:
    kind: Kind
    reason: str
    """One line, which never quotes a credential."""
    entries: tuple[Entry, ...]
    tokens: int
    """What settling it would save."""
    key: str
    """The same from run to run while the entries are, and free of their text."""
    scope: Scope
    """Where a dismissal is kept: global only if no part of the finding is local."""
    choices: tuple[Choice, ...]
    file: str = ""
    """The file, where the finding is not about entries."""
    tasks: tuple[Item, ...] = ()
    leaks: tuple[Leak, ...] = ()

    def to_json(self) -> dict[str, Any]:
        entries = [entry.to_json() for entry in self.entries]
        purge = [leak.id for leak in self.leaks]
        return {"kind": self.kind, "reason": self.reason, "entries": entries, "purge": purge}


def flags_of(findings: Iterable[Finding]) -> dict[str, Finding]:
    """By id, the first finding about each entry that needs a decision.

    A correction needs none, and neither does an entry that only lacks room.
    """
    flags: dict[str, Finding] = {}
    for finding in findings:
        if finding.choices != (Choice.DISMISS,):
            for entry in finding.entries[: 1 if finding.kind is Kind.OVERRULED else None]:
                flags.setdefault(entry.id, finding)
    return flags


def tokens_of(texts: Iterable[Entry | Item]) -> int:
    return sum(estimate_tokens(holder.text) for holder in texts)


def key_of(kind: Kind, facts: Iterable[object]) -> str:
    identity = "\n".join(sorted(map(str, facts))).encode(errors="replace")
    return f"{kind}:{blake2b(identity, digest_size=8).hexdigest()}"


def about_entries(kind: Kind, reason: str, *entries: Entry) -> Finding:
    """A finding about one entry, or about several of which one is enough."""
    ordered = tuple(sorted(entries, key=lambda entry: entry.time or ""))
    several = len(ordered) > 1
    choices = (Choice.KEEP, Choice.MERGE) if several else (Choice.EDIT,)
    return Finding(
        kind,
        reason,
        ordered,
        tokens_of(ordered[:-1] if several else ordered),
        key_of(kind, (entry.id for entry in ordered)),
        Scope.GLOBAL if all(entry.scope is Scope.GLOBAL for entry in ordered) else Scope.LOCAL,
        (*choices, Choice.DELETE, Choice.DISMISS),
    )


def about_file(kind: Kind, reason: str, document: Document, identity: object) -> Finding:
    """A finding that only editing the file can settle. It is new again once `identity` changes."""
    key = key_of(kind, [document.name, identity])
    choices = (Choice.EDIT, Choice.DISMISS)
    return Finding(kind, reason, (), 0, key, document.scope, choices, document.name)


# The words in which entries differ.

Span = tuple[int, int]


def differing_words(texts: Sequence[str]) -> list[list[Span]]:
    """For each text, the spans of the words that it does not share with the first.

    The first has those marked that any other lacks. Letter case and punctuation do not count.
    """
    found = [_smallest_terms(text[:LONGEST]) for text in texts]
    words = [[text[a:b].casefold() for a, b in own] for text, own in zip(texts, found, strict=True)]
    marked: list[set[int]] = [set() for _ in texts]
    for index in range(1, len(texts)):
        for tag, a, b, c, d in SequenceMatcher(None, words[0], words[index]).get_opcodes():
            if tag != "equal":
                marked[0].update(range(a, b))
                marked[index].update(range(c, d))
    return [[own[at] for at in sorted(marks)] for own, marks in zip(found, marked, strict=True)]


def _smallest_terms(text: str) -> list[Span]:
    """The spans of the terms, without those that hold another, as `api/v1` holds `v1`."""
    spans: list[Span] = []
    for start, end in sorted({(t.start, t.end) for t in tokens(text)}, key=lambda s: (s[1], -s[0])):
        if not spans or start > spans[-1][0]:
            spans.append((start, end))
    return spans


# Where an entry stands, which decides what it can be compared with.

Place = tuple[str, ...]

# A title such as `# Project memory` says only what the file is.
_TITLE = re.compile(r"(?i)^(?:memory\.md|(?:(?:project|global|long-term) )?memory$)")


def place_of(entry: Entry) -> Place:
    """An entry's headings and lead-in. The same words in another place are another statement."""
    if not entry.headings and not entry.lead_in:
        return ()
    headings = entry.headings
    if headings and _TITLE.search(headings[0]):
        headings = headings[1:]
    return tuple(gist(line) for line in (*headings, entry.lead_in) if line)


def is_long_term(entry: Entry) -> bool:
    return entry.file in LONG_TERM


def writing_of(entry: Entry) -> object:
    """A key that the parts of one text share, since they were written together."""
    return (entry.scope, entry.file, entry.time, entry.session) if entry.part else entry.id

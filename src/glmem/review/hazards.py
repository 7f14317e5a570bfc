"""Hazards in stored text: credentials, planted instructions, and what a merge or a wrong encoding left."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

from glmem.review.finding import (
    Choice,
    Finding,
    Kind,
    Leak,
    about_entries,
    about_file,
    key_of,
    tokens_of,
)
from glmem.safety.planted import planted_in
from glmem.safety.secrets import find_secrets, mask
from glmem.store.format import checklist
from glmem.store.format.checklist import Item
from glmem.store.format.document import Document
from glmem.store.format.markdown import lines
from glmem.store.format.marks import MARK_OPENINGS, STAMP
from glmem.store.format.names import SCRATCHPAD, FileKind
from glmem.store.format.parsing import merge_markers
from glmem.store.memory import Memory
from glmem.store.model import Entry
from glmem.text.display import counted
from glmem.text.patterns import occurs

# Credentials and planted instructions, wherever an agent could read them.

_ENTRY, _CUES, _TASK, _NAME = "an entry", "cues", "a task", "the file's name"
_REST = "a heading or other text"


class _ScannedText(NamedTuple):
    text: str
    where: str
    holder: Entry | Item | None = None


def find_hazards(document: Document) -> Iterator[Finding]:
    for piece in _pieces(document):
        if secrets := find_secrets(piece.text):
            labels = " and ".join(list(dict.fromkeys(secret.label for secret in secrets))[:3])
            verb = "holds" if any(secret.unmistakable for secret in secrets) else "seems to hold"
            finding = _finding(Kind.SECRET, f"{verb} {labels}", piece, document)
            found = tuple(dict.fromkeys(_leaks_in(piece, document)))
            # An entry is purged by its own id. Anything else has none, so the credential has one.
            ids = (
                ""
                if piece.where == _ENTRY
                else " ".join(f"`glmem purge {f.id}`" for f in found[:3])
            )
            advice = f" To erase it: {ids}." if ids else ""
            yield replace(finding, reason=finding.reason + advice, leaks=found)
        if what := planted_in(piece.text):
            yield _finding(Kind.INJECTION, what, piece, document)


def leaks(memory: Memory) -> list[Leak]:
    """Every credential in the files of both stores, dismissed or not."""
    documents = [*memory.documents(), *([memory.local.read(SCRATCHPAD)] if memory.local else [])]
    return [leak for d in documents for piece in _pieces(d) for leak in _leaks_in(piece, d)]


def leak_id(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


def _leaks_in(piece: _ScannedText, document: Document) -> Iterator[Leak]:
    for secret in find_secrets(piece.text):
        text = piece.text[secret.start : secret.end]
        yield Leak(leak_id(text), text, secret.label, document.scope, document.name, piece.where)


def _finding(kind: Kind, what: str, piece: _ScannedText, document: Document) -> Finding:
    holder, file = piece.holder, f"{document.scope} {mask(document.name)}"
    if isinstance(holder, Entry) and piece.where == _ENTRY:
        return about_entries(kind, f"It {what}.", holder)
    if isinstance(holder, Entry):
        finding = about_entries(kind, f"One of its cues {what}.", holder)
        return replace(finding, key=key_of(kind, [holder.id, piece.text]))
    if holder:
        return Finding(
            kind,
            f"A task in {document.name} {what}.",
            (),
            tokens_of([holder]),
            key_of(kind, [holder.key]),
            document.scope,
            (Choice.EDIT, Choice.DELETE, Choice.DISMISS),
            document.name,
            (holder,),
        )
    if piece.where == _NAME:
        finding = about_file(kind, f"The name of {file} {what}.", document, _NAME)
        return replace(finding, choices=(Choice.DISMISS,))
    return about_file(kind, f"A heading or other text in {file} {what}.", document, piece.text)


def _pieces(document: Document) -> Iterator[_ScannedText]:
    """All of a file's text, and its name."""
    yield _ScannedText(document.name.removesuffix(".md"), _NAME)
    if document.kind is FileKind.SCRATCHPAD:
        tasks = checklist.items(document.data)
        yield from (_ScannedText(task.text, _TASK, task) for task in tasks)
        yield _ScannedText(checklist.remove(document.data, tasks).decode(errors="replace"), _REST)
        return
    for entry in document.entries:
        yield _ScannedText(entry.text, _ENTRY, entry)
        if entry.cues or entry.before:
            yield _ScannedText("\n".join(entry.cues + entry.before), _CUES, entry)
    yield _ScannedText(_between_entries(document), _REST)


def _between_entries(document: Document) -> str:
    """Headings, comments and front matter, which belong to no entry."""
    if STAMP.match(document.data) and not any(entry.part for entry in document.entries):
        return ""
    covered = {
        line
        for entry in document.entries
        for line in range(entry.line, entry.line + entry.text.count("\n") + 1)
    }
    return "\n".join(
        line.decode(errors="replace")
        for number, (_, line) in enumerate(lines(document.data), 1)
        if line
        and number not in covered
        and not STAMP.match(line)
        and not line.startswith(MARK_OPENINGS)
    )


# What a merge or a wrong encoding has left in a file.

_LOST = "\ufffd"
_LOST_ON_PURPOSE = re.compile(r"U\+FFFD|replacement char|[`'\"「]\ufffd+[`'\"」]", re.IGNORECASE)


def find_damage(document: Document) -> Iterator[Finding]:
    place = f"{document.scope} {document.name}"
    if markers := _marker_lines(document):
        reason = (
            f"{place} has merge-conflict markers, the first on line {markers[0]}. "
            "Settle the merge in the editor."
        )
        # The markers are spread over entries that are sound, so deleting those is no remedy.
        marked = tuple(e for e in document.entries if markers[0] < e.line < markers[-1])
        yield replace(
            about_file(Kind.DAMAGE, reason, document, markers[-1] - markers[0]), entries=marked
        )
    garbled: tuple[Entry, ...] = ()
    if document.problem or _LOST.encode() in document.data:
        garbled = tuple(
            entry
            for entry in document.entries
            if _LOST in entry.text
            and (document.problem or not occurs(_LOST_ON_PURPOSE, entry.text))
        )
    for entry in garbled:
        count = counted(entry.text.count(_LOST), "character")
        yield about_entries(Kind.DAMAGE, f"It has {count} that could not be decoded.", entry)
    if document.problem and not garbled:
        yield about_file(Kind.DAMAGE, document.problem, document, document.problem)


def _marker_lines(document: Document) -> list[int]:
    """The lines of the first marker and of the last."""
    offsets = sorted(merge_markers(document.data))
    return [document.data.count(b"\n", 0, offset) + 1 for offset in offsets[:1] + offsets[-1:]]

"""Candidates straight from the files, for those that the index does not have yet."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from glmem.recall.index.entry_terms import PATH, entry_terms
from glmem.recall.query import needle_of
from glmem.recall.ranking import Candidate, Statistics
from glmem.store.format import parsing
from glmem.store.format.chunks import entries_in
from glmem.store.format.document import Document
from glmem.store.model import Entry

# One unit of effort, which takes under a tenth of a second.
_COMPARED_BYTES, _FILES, _CANDIDATES = 40_000_000, 300, 200
_LITTLE_BYTES = 40_000
_LARGEST_SECTION = 250_000
_ENTRY_BYTES, _ENTRY_TERMS = 170, 25


class _Text(NamedTuple):
    document: Document
    start: int
    lowered: bytes
    """The content from `start` on."""


def skim(
    documents: Iterable[Document], terms: Collection[str], counts: Statistics, effort: int = 1
) -> list[Candidate]:
    """Read the first documents, and parse where the rarest terms stand. Adds to `counts`."""
    needles = {term: _needle(term) for term in terms}
    texts = list(_read(documents, effort * _COMPARED_BYTES // max(8, len(needles)), effort))
    size = sum(len(text.lowered) for text in texts)
    seen = {n: sum(text.lowered.count(n) for text in texts) for n in set(needles.values())}
    found: dict[tuple[int, int], Candidate] = {}
    parsed: dict[tuple[int, int], list[Entry]] = {}
    exhausted: set[bytes] = set()
    # A little text is taken whole, which gives the same answer as an index would.
    order = [b""] if size <= _LITTLE_BYTES else sorted(filter(seen.get, seen), key=seen.__getitem__)
    for needle in order:
        for n, entry in _entries_with(texts, needle, parsed):
            if (n, entry.line) not in found:
                found[n, entry.line] = Candidate.of(entry, *entry_terms(entry))
            if needle and len(found) >= _CANDIDATES * effort:
                break
        else:
            exhausted.update([needle] if needle else seen)
            continue
        break
    frequencies = {
        term: sum(f" {term} " in one.terms for one in found.values())
        if needle in exhausted
        else seen[needle]
        for term, needle in needles.items()
    }
    entries = max(len(found), size // _ENTRY_BYTES)
    counts.add(entries, entries * _ENTRY_TERMS, frequencies)
    return list(found.values())


def _read(documents: Iterable[Document], room: int, effort: int) -> Iterator[_Text]:
    """Of a file that does not fit, the end."""
    for _, document in zip(range(_FILES * effort), documents, strict=False):
        start = max(0, len(document.data) - room)
        yield _Text(document, start, document.data[start:].lower())
        if (room := room - len(document.data)) <= 0:
            return


def _entries_with(
    texts: list[_Text], needle: bytes, parsed: dict[tuple[int, int], list[Entry]]
) -> Iterator[tuple[int, Entry]]:
    """Each file's last entries first, with the file's number."""
    for n, (document, start, lowered) in enumerate(texts):
        data, end = document.data, len(lowered)
        known = None
        while end > 0 and (at := lowered.rfind(needle, 0, end)) >= 0:
            section = parsing.section_at(data, start + min(at, end - 1))
            end = section.start - start
            if (n, section.start) not in parsed and section.end - section.start <= _LARGEST_SECTION:
                offset, line = known or (0, 1)
                line += data.count(b"\n", offset, section.start) - data.count(
                    b"\n", section.start, offset
                )
                known = section.start, line
                parsed[n, section.start] = list(
                    entries_in(document, section.start, section.end, line)
                )
            for entry in parsed.get((n, section.start), ()):
                if not entry.part or needle in _searched(entry):
                    yield n, entry


def _searched(entry: Entry) -> bytes:
    return f"{entry.text} {entry.trail} {' '.join(entry.cues)}".encode().lower()


def _needle(term: str) -> bytes:
    return (term.rpartition("/")[2] if term.startswith(PATH) else needle_of(term)).encode()

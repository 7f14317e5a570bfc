"""A file cut into chunks of whole sections, so that work on a large file can skip most of it."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from glmem.store.format import parsing
from glmem.store.format.document import Document
from glmem.store.format.names import FileKind
from glmem.store.format.stamps import STAMP
from glmem.store.model import Entry

_SIZE = 16 * 1024
_HEAD = 64


class Chunk(NamedTuple):
    key: int | None
    """The caller's name for a chunk that it knew already. None for a new one."""
    line: int
    lines: int
    size: int
    head: int
    """The checksum of its first bytes, by which it is found again after it has moved."""
    crc: int


def ranges(data: bytes) -> Iterator[tuple[int, int]]:
    """Where each chunk starts and ends."""
    start = 0
    while start < len(data):
        yield start, (start := _next_stamp(data, start + _SIZE))


def chunks(
    document: Document, known: Iterable[Chunk] = (), size: int = 0, longest: int = 0
) -> Iterator[tuple[int, Chunk]]:
    """The chunks with their offsets. A `known` one that is still there keeps its key.

    With `longest`, a section that goes on for longer is cut at the end of a line.
    """
    data, size, view = document.data, size or _SIZE, memoryview(document.data)
    # A slot is one entry, and whether `=======` is git's marker depends on the lines before it.
    is_indivisible = not longest and (
        document.kind is FileKind.SLOT or (b"=======" in data and document.has_conflict)
    )
    by_head: defaultdict[int, list[Chunk]] = defaultdict(list)
    for chunk in known:
        by_head[chunk.head].append(chunk)

    def head(at: int) -> int:
        return zlib.crc32(view[at : at + _HEAD])

    def known_at(at: int) -> Chunk | None:
        for chunk in by_head.get(head(at), ()):
            end = at + chunk.size
            may_end = data[end - 1 : end] == b"\n" if longest else STAMP.match(data, end)
            is_whole = end == len(data) or (may_end and not is_indivisible)
            if is_whole and zlib.crc32(view[at:end]) == chunk.crc:
                return chunk
        return None

    def end_of(start: int) -> int:
        limit = data.find(b"\n", start + longest) + 1 if longest else 0
        limit = limit or len(data)
        end = _next_stamp(data, start + (1 if by_head else size), limit)
        while end < min(limit, start + size) and not known_at(end):
            end = _next_stamp(data, end + 1, limit)
        return end

    start, line = 0, 1
    while start < len(data):
        if found := known_at(start):
            by_head[found.head].remove(found)
        else:
            end = len(data) if is_indivisible else end_of(start)
            lines, crc = data.count(b"\n", start, end), zlib.crc32(view[start:end])
            found = Chunk(None, line, lines, end - start, head(start), crc)
        yield start, found._replace(line=line)
        start, line = start + found.size, line + found.lines


def _next_stamp(data: bytes, at: int, limit: int = 0) -> int:
    found = STAMP.search(data, at, limit or len(data))
    return found.start() if found else limit or len(data)


def entries_in(document: Document, start: int, end: int, line: int) -> Iterator[Entry]:
    """The entries of whole sections that begin on `line`. Twins all get the id of the last."""
    if document.kind is FileKind.SLOT:
        yield from document.entries
        return
    parser = parsing.Parser(document.scope, document.name, document.data, (start, line))
    for section in parsing.sections(document.data, start):
        yield from (span.entry for span in parser.spans(section))
        if section.end >= end:
            return

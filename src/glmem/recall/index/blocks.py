"""A file cut into runs of whole entries, so that a change costs only the run that it is in."""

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


class Block(NamedTuple):
    key: int | None
    """None until it is in the index."""
    line: int
    lines: int
    size: int
    head: int
    """The checksum of its first bytes, by which it is found again after it has moved."""
    crc: int


def cut(document: Document, known: Iterable[Block]) -> Iterator[tuple[int, Block]]:
    """The file's blocks with their offsets. A `known` one that is still there keeps its key."""
    data, by_head = document.data, defaultdict(list)
    view, is_slot = memoryview(data), document.kind is FileKind.SLOT
    for block in known:
        by_head[block.head].append(block)

    def head(at: int) -> int:
        return zlib.crc32(view[at : at + _HEAD])

    def next_stamp(at: int) -> int:
        found = None if is_slot else STAMP.search(data, at)
        return found.start() if found else len(data)

    def known_at(at: int) -> Block | None:
        for block in by_head.get(head(at), ()):
            end = at + block.size
            is_whole = end == len(data) or (not is_slot and STAMP.match(data, end))
            if is_whole and zlib.crc32(view[at:end]) == block.crc:
                return block
        return None

    start, line = 0, 1
    while start < len(data):
        if found := known_at(start):
            by_head[found.head].remove(found)
        else:
            end = next_stamp(start + 1 if by_head else start + _SIZE)
            while end < min(len(data), start + _SIZE) and not known_at(end):
                end = next_stamp(end + 1)
            lines, crc = data.count(b"\n", start, end), zlib.crc32(view[start:end])
            found = Block(None, line, lines, end - start, head(start), crc)
        yield start, found._replace(line=line)
        start, line = start + found.size, line + found.lines


def entries_in(document: Document, start: int, end: int, line: int) -> Iterator[Entry]:
    """The entries of whole sections that begin on `line`. Twins all get the id of the last."""
    if document.kind is FileKind.SLOT:
        yield from document.entries
        return
    data = document.data[start:end]
    parser = parsing.Parser(document.scope, document.name, data)
    for section in parsing.sections(data):
        for span in parser.spans(section):
            yield span.entry._replace(line=span.entry.line + line - 1)

"""The scratchpad's checklist, as pure functions on its content."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from glmem.store.errors import ConflictError
from glmem.store.format.markdown import (
    SPACE,
    Fence,
    front_matter_end,
    heading_text,
    indent_of,
    lines,
    newline_of,
    plain,
    spliced,
)
from glmem.store.format.marks import STAMP, checked, stamp_line, stamp_time
from glmem.text.patterns import regex

TITLE = b"# Scratchpad\n\n"
ITEM = regex(rb"[ \t]*+(?:[-*+]|\d{1,9}[.)])%b++\[([xX]|%b)\]%b++(.+)" % ((SPACE,) * 3), re.DOTALL)


class Heading(NamedTuple):
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Item:
    text: str
    done: bool
    depth: int
    time: str | None
    session: str | None
    twin: int
    """How many items with the same stamp and text come before it."""
    indent: int = field(repr=False)
    start: int = field(repr=False)
    """The start of the item's stamp, or of its line if it has none."""
    box: tuple[int, int] = field(repr=False)
    text_span: tuple[int, int] = field(repr=False)
    end: int = field(repr=False)

    @property
    def key(self) -> tuple[str | None, str | None, str, int]:
        """What tells the item from all others, wherever it moves and whether or not it is done."""
        return (self.time, self.session, self.text, self.twin)

    def to_json(self) -> dict[str, object]:
        return {"text": self.text, "done": self.done}


def outline(data: bytes) -> list[Heading | Item]:
    rows: list[Heading | Item] = []
    fence = Fence()
    stamp: tuple[int, str, str] | None = None
    indents: list[int] = []
    twins: Counter[tuple[str | None, str | None, str]] = Counter()
    for offset, line in lines(data, front_matter_end(data)):
        above, stamp = stamp, None
        if found := STAMP.fullmatch(line):
            # A stamp ends a code block that was left open, or new items would vanish in it.
            fence = Fence()
            stamp = (offset, stamp_time(found[1]), found[2].decode(errors="replace"))
        elif fence.holds(line):
            continue
        elif (title := heading_text(line)) is not None:
            rows.append(Heading(title, offset, _after_line(data, offset)))
            indents.clear()
        elif found := ITEM.fullmatch(line):
            indent, text = indent_of(line), plain(found[2])
            while indents and indents[-1] + 2 > indent:
                indents.pop()
            start, time, session = above or (offset, None, None)
            rows.append(
                Item(
                    text=text,
                    done=found[1] in b"xX",
                    depth=len(indents),
                    time=time,
                    session=session,
                    twin=twins[time, session, text],
                    indent=indent,
                    start=start,
                    box=(offset + found.start(1), offset + found.end(1)),
                    text_span=(offset + found.start(2), offset + len(line)),
                    end=_after_line(data, offset),
                )
            )
            twins[time, session, text] += 1
            indents.append(indent)
    return rows


def items(data: bytes) -> list[Item]:
    return [row for row in outline(data) if isinstance(row, Item)]


def locate(data: bytes, item: Item) -> Item:
    for candidate in items(data):
        if candidate.key == item.key:
            return candidate
    raise ConflictError("That scratchpad item was changed or removed meanwhile. Look at it again.")


def one_line(text: str) -> str:
    """An item's text stays on its line, so that it can never become a second item or a stamp."""
    return " ".join(filter(None, (line.strip() for line in checked(text).splitlines())))


def add(data: bytes, text: str, time: str, tag: str) -> bytes:
    block = stamp_line(time, tag) + b"\n- [ ] " + one_line(text).encode() + b"\n"
    if not data.strip():
        block = TITLE + block
    elif heading_text(data.removesuffix(b"\n").rpartition(b"\n")[2].rstrip()) is not None:
        block = b"\n" + block
    if data and not data.endswith(b"\n"):
        block = b"\n" + block
    return data + block.replace(b"\n", newline_of(data))


def set_done(data: bytes, item: Item, done: bool) -> bytes:
    if item.done == done:
        return data
    return data[: item.box[0]] + (b"x" if done else b" ") + data[item.box[1] :]


def set_text(data: bytes, item: Item, text: str) -> bytes:
    start, end = item.text_span
    line = one_line(text)
    return data if line == item.text else data[:start] + line.encode() + data[end:]


def remove(data: bytes, doomed: Sequence[Item]) -> bytes:
    """Take out the items' own lines. What is nested under them stays."""
    return spliced(data, sorted((item.start, item.end, b"") for item in doomed))


def move(data: bytes, item: Item, *, up: bool) -> bytes:
    """Move an item, with all that is nested under it, past its neighbour or across a heading."""
    if not data.endswith(b"\n"):
        padded = data + newline_of(data)
        return move(padded, locate(padded, item), up=up).removesuffix(b"\n").removesuffix(b"\r")
    rows = [row for row in outline(data) if isinstance(row, Heading) or row.depth <= item.depth]
    at = rows.index(item)
    ahead = rows[:at][::-1] if up else rows[at + 1 :]
    start, end = item.start, _tree_end(data, item)
    if ahead and isinstance(other := ahead[0], Item) and other.depth == item.depth:
        (a, b), (c, d) = sorted([(start, end), (other.start, _tree_end(data, other))])
        return data[:a] + data[c:d] + data[b:c] + data[a:b] + data[d:]
    if item.depth or not ahead or (up and len(ahead) == 1):
        return data
    if up:
        to = _tree_end(data, ahead[1]) if isinstance(ahead[1], Item) else _below(data, ahead[1])
        return data[:to] + data[start:end] + data[to:start] + data[end:]
    to = ahead[1].start if ahead[1:] and isinstance(ahead[1], Item) else _below(data, ahead[0])
    return data[:start] + data[end:to] + data[start:end] + data[to:]


def _after_line(data: bytes, offset: int) -> int:
    return data.find(b"\n", offset) + 1 or len(data)


def _below(data: bytes, heading: Heading | Item) -> int:
    following = _after_line(data, heading.end)
    return heading.end if data[heading.end : following].strip() else following


def _tree_end(data: bytes, item: Item) -> int:
    end = item.end
    for offset, line in lines(data, item.end):
        if line and not STAMP.fullmatch(line):
            if indent_of(line) < item.indent + 2:
                break
            end = _after_line(data, offset)
    return end

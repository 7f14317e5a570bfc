"""Edits as pure functions from content to content. Each leaves every other byte as it was."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from glmem.store.format.markdown import blocks, newline_of, plain
from glmem.store.format.parsing import Section, Span
from glmem.store.format.stamps import STAMP, attributes_line, escape, stamp_line
from glmem.store.model import EntryType

_SPACE = b" \t\r\n\x0b\x0c"


def stamped(
    text: str | bytes, time: str, tag: str, type: EntryType | None = None, pinned: bool = False
) -> bytes:
    """A whole entry with LF line ends. Text given as bytes comes from a file, so it is escaped."""
    body = escape(text).encode() if isinstance(text, str) else text.replace(b"\r\n", b"\n")
    if isinstance(text, bytes) and (STAMP.match(body) or body.startswith(b"<!-- glmem")):
        body = b"\\" + body
    return b"\n".join(filter(None, [stamp_line(time, tag), attributes_line(type, pinned), body]))


def addition(data: bytes, block: bytes) -> bytes:
    """The bytes that append `block` to a file that ends in `data`."""
    if data and not data.isspace():
        block = b"\n\n" + block
    elif data and not data.endswith(b"\n"):
        block = b"\n" + block
    return block.replace(b"\n", newline_of(data))


def replace_text(data: bytes, span: Span, text: str) -> bytes:
    """Put `text` in place of the span's. Lines that read the same keep their bytes."""
    if text == span.entry.text:
        return data
    old = data[span.start : span.end].split(b"\n")
    nearby = data[span.section.start : span.end + 2]
    return_char = newline_of(nearby if b"\n" in nearby else data)[:-1]
    old[-1] += return_char
    same: defaultdict[str, list[bytes]] = defaultdict(list)
    for line in reversed(old):
        same[plain(line.rstrip())].append(line)
    new = [
        kept.pop() if (kept := same.get(line)) else line.encode() + return_char
        for line in escape(text).split("\n")
    ]
    return data[: span.start] + b"\n".join(new).removesuffix(b"\r") + data[span.end :]


def set_attributes(data: bytes, wanted: Mapping[Span, tuple[EntryType | None, bool]]) -> bytes:
    """Set the type and pin of stamped entries. A part becomes an entry of its own, just below."""
    pieces, position = [], 0
    for section, spans in _by_section(wanted).items():
        end = _line_end(data, max(section.body, _content_end(data, section.end)))
        head, newline = data[section.start : section.body], newline_of(data[section.start : end])
        if not spans[0].entry.part or len(spans) == len(blocks(data, section.body, section.end)):
            # The first part keeps the existing stamp, which would otherwise have no text.
            attributes = attributes_line(*wanted[spans.pop(0)], section.attributes or b"")
            head = b"".join(head.partition(b"\n")[:2]) if b"\n" in head else head + newline
            head += attributes and attributes + newline
        own = b"".join(
            b"\n\n"
            + stamped(data[s.start : s.end], s.entry.time or "", s.entry.session or "", *wanted[s])
            for s in spans
        )
        shift = len(head) - section.body
        grown = head + data[section.body : end] + own.replace(b"\n", newline)
        ranges = [(span.start + shift, span.end + shift) for span in spans]
        pieces += [data[position : section.start], _cut(grown, ranges, {len(head)})]
        position = end
    return b"".join([*pieces, data[position:]])


def remove(data: bytes, doomed: Sequence[Span]) -> bytes:
    """Take entries out. A stamp goes with the last of its parts."""
    by_section, ranges = _by_section(doomed), []
    for section, spans in by_section.items():
        if section.time is not None and (
            not all(span.entry.part for span in spans)
            or len(spans) == len(blocks(data, section.body, section.end))
        ):
            ranges.append((section.start, _content_end(data, section.end)))
        else:
            ranges += [(span.start, span.end) for span in spans]
    return _cut(data, ranges, {section.body for section in by_section if section.time})


def _by_section(spans: Iterable[Span]) -> dict[Section, list[Span]]:
    """In the order of the file."""
    found: defaultdict[Section, list[Span]] = defaultdict(list)
    for span in sorted(set(spans), key=lambda span: span.start):
        found[span.section].append(span)
    return found


def _cut(data: bytes, ranges: list[tuple[int, int]], bodies: set[int]) -> bytes:
    """Remove whole lines, and one of the two gaps around them. `bodies` start just below a stamp."""
    runs: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if runs and _content_end(data, start) <= runs[-1][1]:
            runs[-1] = (runs[-1][0], max(end, runs[-1][1]))
        else:
            runs.append((start, end))
    kept, position = [], 0
    for start, end in runs:
        before = _line_end(data, _content_end(data, start)) if _content_end(data, start) else 0
        end = _line_end(data, end)
        after = _next_line(data, end)
        if after == len(data):
            start, end = (_back_two_lines(data, before, start), end) if before else (0, after)
        elif (
            start in bodies
            or not before
            or (data.count(b"\n", before, start) >= data.count(b"\n", end, after))
        ):
            end = after
        else:
            start = before
        kept.append(data[position:start])
        position = end
    return b"".join([*kept, data[position:]])


def _content_end(data: bytes, offset: int) -> int:
    while offset and data[offset - 1] in _SPACE:
        offset -= 1
    return offset


def _line_end(data: bytes, offset: int) -> int:
    while offset < len(data) and data[offset] in b" \t\x0b\x0c":
        offset += 1
    return offset


def _next_line(data: bytes, offset: int) -> int:
    """The start of the next line that is not blank, or the end of the content."""
    end = offset
    while end < len(data) and data[end] in _SPACE:
        end += 1
    return end if end == len(data) else max(offset, data.rfind(b"\n", offset, end) + 1)


def _back_two_lines(data: bytes, limit: int, offset: int) -> int:
    """Step back over the two newlines that an append put before an entry."""
    for _ in range(2):
        if offset > limit and data[offset - 1] == 10:
            offset -= 2 if offset - 1 > limit and data[offset - 2] == 13 else 1
    return offset

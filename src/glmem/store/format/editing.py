"""Edits as pure functions from content to content. Each leaves every other byte as it was."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from glmem.store.format.layout import BULLET, RULE, Block, BlockKind, Layout, excerpt_of, marked
from glmem.store.format.markdown import newline_of, plain, spliced
from glmem.store.format.marks import MARK_OPENINGS, NO_MARKS, STAMP, Marks, escape, stamp_line
from glmem.store.format.parsing import Section, Span

_SPACE = b" \t\r\n\x0b\x0c"
_Change = tuple[int, int, bytes]


def stamped(text: str | bytes, time: str, tag: str, marks: Marks = NO_MARKS) -> bytes:
    """A whole entry with LF line ends. Text given as bytes comes from a file, so it is escaped."""
    body = escape(text).encode() if isinstance(text, str) else text.replace(b"\r\n", b"\n")
    if isinstance(text, bytes) and (STAMP.match(body) or body.startswith(MARK_OPENINGS)):
        body = b"\\" + body
    return b"\n".join(filter(None, [stamp_line(time, tag), *marks.comments(), body]))


def stamped_parts(spans: Sequence[Span], time: str, tag: str) -> bytes:
    """One entry that holds these parts of a section, each in its place and with its marks."""
    layout, marks = spans[0].layout, {s.block: Marks.of(s.entry) for s in spans if s.block}
    assert layout
    first = Marks.of(spans[0].entry)
    shared = first if set(marks.values()) == {first} else NO_MARKS
    body = excerpt_of(layout, marks, {part: _beyond(shared, own) for part, own in marks.items()})
    # Straight below the stamp, a part's marks would be the whole entry's.
    return stamped(b"\n" + body if body.startswith(MARK_OPENINGS) else body, time, tag, shared)


def addition(data: bytes, block: bytes) -> bytes:
    """The bytes that append `block` to a file that ends in `data`."""
    if data and not data.isspace():
        block = b"\n\n" + block
    elif data and not data.endswith(b"\n"):
        block = b"\n" + block
    return block.replace(b"\n", newline_of(data))


def replace_text(data: bytes, span: Span, text: str) -> bytes:
    """Put `text` in place of the span's. Marks stay, and lines that read the same keep their bytes."""
    if text == span.entry.text:
        return data
    block, layout = span.block, span.layout
    if block and layout:
        text = _still_an_item(layout, block, text)
    old = (layout.raw(block) if block and layout else data[span.start : span.end]).split(b"\n")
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
    raw = b"\n".join(new).removesuffix(b"\r")
    if block and block.marks_at and (parts := (edited := Layout(raw, 0, len(raw))).parts):
        old_marks = data[slice(*block.marks_at)]
        if block.marks_at[0] == block.start:
            first = old_marks + raw[parts[0].start : parts[0].end]
        else:
            first = marked(edited, parts[0], block.marks, return_char + b"\n")
        raw = raw[: parts[0].start] + first + raw[parts[0].end :]
    return spliced(data, [_apart_from_stamp(data, span.section, (span.start, span.end, raw))])


def _still_an_item(layout: Layout, block: Block, text: str) -> str:
    """`text` with its bullet put back, or it would join the item above or lead into those below."""
    bullet = BULLET.match(layout.raw(block)) if block.kind is BlockKind.ITEM else None
    around = layout.blocks[max(0, block.index - 1) : block.index + 2]
    in_list = block.lead_in or sum(other.kind is BlockKind.ITEM for other in around) > 1
    raw = text.encode()
    new = Layout(raw, 0, len(raw)).blocks
    if not (bullet and in_list and new and new[0].kind is BlockKind.PARAGRAPH):
        return text
    opening = bullet[0].decode()
    return opening + textwrap.indent(text, " " * len(opening)).lstrip()


def set_marks(data: bytes, wanted: Mapping[Span, Marks]) -> bytes:
    """Set the marks: an entry's below its stamp, and a part's where the part stands."""
    all_changes: list[_Change] = []
    for section, spans in _by_section(wanted).items():
        outer, layout, changes = section.marks, spans[0].layout, []
        nearby = data[section.start : section.end]
        newline = newline_of(nearby if b"\n" in nearby else data)
        if layout is None:
            outer = wanted[spans[0]]._replace(unknown=outer.unknown)
        else:
            chosen = {span.start: wanted[span] for span in spans}
            final = {p: chosen.get(p.start, p.marks.over(outer)) for p in layout.parts}
            outer = _shared(outer, final.values())
            for part, marks in final.items():
                own = _beyond(outer, marks)._replace(unknown=part.marks.unknown)
                if own != part.marks:
                    changes.append((part.start, part.end, marked(layout, part, own, newline)))
        if outer != section.marks:
            stamp = b"".join(data[section.start : section.body].partition(b"\n")[:2])
            stamp += b"" if stamp.endswith(b"\n") else newline
            head = stamp + b"".join(comment + newline for comment in outer.comments())
            changes.insert(0, (section.start, section.body, head))
        all_changes += (_apart_from_stamp(data, section, change) for change in changes)
    return spliced(data, all_changes)


def _shared(outer: Marks, parts: Iterable[Marks]) -> Marks:
    """What can stay below a stamp: a part can add to that or replace it, but not take it away."""
    types, pins, cues, before, folders, _ = zip(*parts, strict=True)
    return Marks(
        outer.type if all(types) else None,
        outer.pinned and all(pins),
        outer.cues if all(cues) else (),
        outer.before if all(before) else (),
        outer.folder if all(folders) else "",
        outer.unknown,
    )


def _beyond(outer: Marks, marks: Marks) -> Marks:
    """The marks that a part needs of its own, given the `outer` ones below its stamp."""
    return Marks(
        None if marks.type == outer.type else marks.type,
        marks.pinned and not outer.pinned,
        () if marks.cues == outer.cues else marks.cues,
        () if marks.before == outer.before else marks.before,
        "" if marks.folder == outer.folder else marks.folder,
    )


def _apart_from_stamp(data: bytes, section: Section, change: _Change) -> _Change:
    """Put a blank line above a part's marks: straight below the stamp, they would be the entry's."""
    start, end, new = change
    if section.time and start == section.body and new.startswith(MARK_OPENINGS):
        new = newline_of(data[section.start : section.end]) + new
    return start, end, new


def remove(data: bytes, doomed: Sequence[Span], *, headings: bool = False) -> bytes:
    """Take entries out. A stamp goes with the last of its parts, and a conflict marker never.

    With `headings`, those that are left with no part below them go too.
    """
    by_section, ranges, bodies, ruled = _by_section(doomed), [], set(), set[int]()
    for section, spans in by_section.items():
        layout = spans[0].layout
        is_all = layout is None or len(spans) == len(layout.parts)
        if section.time and is_all and not (layout and layout.has_merge_markers):
            ranges.append((section.start, _content_end(data, section.end)))
            continue
        gone = {span.start: span.end for span in spans}
        if layout and headings:
            staying = layout.with_places(part for part in layout.parts if part.start not in gone)
            emptied = set(layout.blocks).difference(staying)
            gone |= {block.start: block.end for block in emptied if block.kind is BlockKind.HEADING}
        ranges += gone.items()
        ruled.update(_needing_a_rule(layout, gone) if layout else ())
        if section.time and is_all:
            ranges.append((section.start, _content_end(data, section.body)))
        elif section.time:
            bodies.add(section.body)
    return _cut(data, ranges, bodies, ruled)


def _needing_a_rule(layout: Layout, gone: Container[int]) -> Iterator[int]:
    """The starts of runs of parts that keep a list apart from a lead-in which is not its own."""
    for above, below in pairwise(block for block in layout.blocks if block.start not in gone):
        is_loose = below.lead_in is None or below.lead_in.start in gone
        if below.index > above.index + 1 and is_loose and layout.would_lead(above, below):
            yield layout.blocks[above.index + 1].start


def _by_section(spans: Iterable[Span]) -> dict[Section, list[Span]]:
    """Spans grouped by section, in file order, each once. A whole entry stands for its parts."""
    found: defaultdict[Section, dict[int, Span]] = defaultdict(dict)
    for span in sorted(spans, key=lambda span: span.start):
        found[span.section][span.start if span.block else -1] = span
    return {section: [s[-1]] if -1 in s else list(s.values()) for section, s in found.items()}


def _cut(data: bytes, ranges: list[tuple[int, int]], bodies: set[int], ruled: set[int]) -> bytes:
    """Remove whole lines, and one of the two gaps around them.

    `bodies` start just below a stamp. A run that starts at one of `ruled` gives way to a rule.
    """
    runs: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if runs and _content_end(data, start) <= runs[-1][1]:
            runs[-1] = (runs[-1][0], max(end, runs[-1][1]))
        else:
            runs.append((start, end))
    kept, position = [], 0
    for start, end in runs:
        if start in ruled:
            kept += [data[position:start], RULE]
            position = end
            continue
        before = _line_end(data, _content_end(data, start)) if _content_end(data, start) else 0
        end = _line_end(data, end)
        after = _next_line(data, end)
        if after == len(data):
            start, end = (_back_two_lines(data, before, start), end) if before else (0, after)
        elif start in bodies and data.startswith(MARK_OPENINGS, after):
            pass  # The gap stays: straight below the stamp, a part's marks would be the whole entry's.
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

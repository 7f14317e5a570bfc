"""The lines that git leaves in a file while a merge is open."""

from __future__ import annotations

from glmem.store.format.markdown import Fence, lines
from glmem.store.format.stamps import STAMP
from glmem.text.patterns import regex

MARKER = regex(rb"(?:<{7}|>{7}|\|{7})(?: |$)|={7}$")


def merge_markers(data: bytes) -> frozenset[int]:
    """The offset of each marker line.

    `=======` can also underline a heading, so it counts only inside a conflict. A conflict that
    lies wholly within a code block is an example that somebody saved, and stays text.
    """
    if b"<<<<<<<" not in data and b">>>>>>>" not in data:
        return frozenset()
    found: list[int] = []
    quoted: list[int] = []
    fence, is_open = Fence(), False
    for offset, line in lines(data):
        if STAMP.match(line):
            fence, is_open = Fence(), is_open or bool(quoted)
            found += quoted
            quoted = []
        elif not MARKER.match(line):
            fence.holds(line)
        elif fence.marker and not is_open:
            if line.startswith(b">"):
                quoted = []
            elif quoted or line.startswith(b"<"):
                quoted.append(offset)
        elif is_open or line.startswith((b"<", b">")):
            found.append(offset)
            fence, is_open = Fence(), not line.startswith(b">")
    return frozenset(found)


def without_markers(data: bytes) -> bytes:
    """The content with each marker line left blank, so that line numbers hold."""
    kept, position = [], 0
    for offset in sorted(merge_markers(data)):
        kept.append(data[position:offset])
        position = data.find(b"\n", offset) % (len(data) + 1)
    return b"".join([*kept, data[position:]])

"""Stored text made fit for a prompt: it can pass for none of glmem's tags or labels."""

from __future__ import annotations

import re
import unicodedata
from itertools import islice

from glmem.store.format.markdown import Fence, uncommented
from glmem.store.format.names import FILLERS
from glmem.text.display import printable
from glmem.text.patterns import regex

_ANGLES = "<＜﹤‹〈〈⟨˂ᐸ❮❬≺"
_AFTER_ANGLE = regex(f"[{_ANGLES}]([^{_ANGLES}]*)")
# In a tag's name, any letter of another alphabet may be standing in for one of ours.
_OUR_TAG = regex("glmem|[g9?][l1i|?][m?][e?][m?]-")
_BRACKET = regex(rf"(?! {{4}}|\t)(?:[^\w!-~]|[{FILLERS}])*?(?=[\[［﹇⟦⁅〚❲])")


def for_a_model(text: str, *, masks: bool) -> str:
    """Markdown without its comments, and with a backslash before a line that looks like a label."""
    fence, lines = Fence(), []
    for line in defused(uncommented(text), masks=masks).split("\n"):
        in_code = fence.holds(line.encode())
        if not (bracket := _BRACKET.match(line)):
            lines.append(line)
        elif in_code:  # A backslash would change the code, and a space takes it off the margin.
            lines.append(line if line.startswith(" ") else f" {line}")
        else:
            lines.append(f"{bracket[0]}\\{line[bracket.end() :]}")
    if fence.marker:  # Left open, it would swallow the entries that follow.
        lines.append(fence.marker.decode())
    return "\n".join(lines)


def defused(text: str, *, masks: bool) -> str:
    """`text` with no credential, no control character and nothing like one of our tags."""
    if masks:
        from glmem.safety.secrets import mask

        text = mask(text)
    return _AFTER_ANGLE.sub(_without_tag, printable(text))


def _without_tag(match: re.Match[str]) -> str:
    letters = filter(None, map(_seen_as, unicodedata.normalize("NFKC", match[1][:2000])))
    start = "".join(islice(letters, len("glmem-")))
    is_padded = len(start) < len("glmem-") and len(match[1]) > 2000
    return f"&lt;{match[1]}" if is_padded or _OUR_TAG.match(start) else match[0]


def _seen_as(char: str) -> str:
    """A character as `_OUR_TAG` matches it: "" if blank, invisible or a slash; `?` if a possible lookalike."""
    category = unicodedata.category(char)
    if category == "Pd" or char in "_−":
        return "-"
    if char.isascii():
        return char.lower() if char.isalnum() or char in "|>" else ""
    if category[0] != "L" or char in FILLERS:
        return ""
    return "." if unicodedata.east_asian_width(char) == "W" else "?"

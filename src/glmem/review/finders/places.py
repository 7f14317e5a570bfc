"""Where an entry stands, which decides what it can be compared with."""

from __future__ import annotations

import re

from glmem.store.format.names import LONG_TERM
from glmem.store.model import Entry
from glmem.text.wording import gist

Place = tuple[str, ...]

# A title such as `# Project memory` says only what the file is.
_TITLE = re.compile(r"(?i)^(?:memory\.md|(?:(?:project|global|long-term) )?memory$)")
_STEP = re.compile(r"\d{1,9}[.)] ")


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


def stands_alone(entry: Entry) -> bool:
    """Whether it says something by itself. A step, a code block or a lead-in needs its neighbours."""
    if not entry.part:
        return True
    text = entry.text.strip()
    return not (
        _STEP.match(text)
        or text.startswith(("```", "~~~", "|", "<"))
        or text.rstrip("*_").endswith((":", "："))
    )


def writing_of(entry: Entry) -> object:
    """A key that the parts of one text share, since they were written together."""
    return (entry.scope, entry.file, entry.time, entry.session) if entry.part else entry.id

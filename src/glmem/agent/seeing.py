"""Which entries a piece of a file shows in full, found without parsing the rest of the file."""

from __future__ import annotations

from collections.abc import Mapping

from glmem.agent.replies import Page
from glmem.store import parsing
from glmem.store.document import Document
from glmem.store.model import Entry


def shown_by_page(document: Document, page: Page, begun: set[str]) -> list[Entry]:
    """`begun` carries an entry that one page's end cuts in two over to the next page."""
    data, seen = document.data, []
    parser = parsing.Parser(document.scope, document.name, data)
    for section in parsing.sections(data, parsing.section_at(data, page.start).start):
        if section.start >= page.end:
            break
        for entry, start, end, _ in parser.spans(section):
            if page.start <= start < page.end < end:
                begun.add(entry.id)
            elif page.start < end <= page.end and (start >= page.start or entry.id in begun):
                seen.append(entry)
    return list(parsing.tell_twins_apart(reversed(seen)))


def shown_by_lines(document: Document, lines: Mapping[int, str]) -> list[Entry]:
    """`lines` holds the text that was shown of each line, by its number."""
    data, found, at = document.data, [], 0
    parser = parsing.Parser(document.scope, document.name, data)
    for _, text in sorted(lines.items()):
        # Finding a line by its text is far quicker than counting up to it.
        if text.strip() and (offset := data.find(text.strip().encode(errors="replace"), at)) >= 0:
            section = parsing.section_at(data, offset)
            found += [span.entry for span in parser.spans(section) if _within(span.entry, lines)]
            at = section.end
    return list(parsing.tell_twins_apart(reversed(found)))[::-1]


def _within(entry: Entry, lines: Mapping[int, str]) -> bool:
    numbered = enumerate(entry.text.split("\n"), entry.line)
    return all(text.strip() in lines.get(number, "") for number, text in numbered)

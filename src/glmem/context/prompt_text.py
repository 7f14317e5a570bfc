"""The text that a model is given, written so that stored text cannot pass for any of its structure."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import StrEnum

from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.model import Entry, Scope
from glmem.text.display import counted, printable
from glmem.text.tokens import estimate_tokens


class Section(StrEnum):
    """The parts of the injected text, in their order."""

    GLOBAL = "global"
    SLOTS = "slots"
    LOCAL = "local"
    LOGS = "logs"
    GUIDE = "guide"


_ABOUT = {
    Section.GLOBAL: "Saved notes for all projects.",
    Section.SLOTS: "Current state; bootstrap is the user's standing instructions.",
    Section.LOCAL: "Saved notes for this project; they take precedence over global ones.",
    Section.LOGS: "This project's log of yesterday and today.",
}
_GUIDE = (
    "You have a lasting memory. When asked to remember something, save it at once.\n"
    "- Durable facts, decisions, preferences: memory_save (scope global if true of all projects).\n"
    "- After real work, log the outcome in a sentence or two: write_local_memory, target daily. "
    "Longer topics: target note.\n"
    "- To-dos: local_scratchpad. Current focus: memory_slot.\n"
    "- Scratchpad, notes and older logs are not shown: read them on demand with "
    "read_local_memory or memory_recall."
)
_GLOBAL_GUIDE = (
    "You have a lasting memory, shared by all projects. When asked to remember something, save "
    "it at once with write_global_memory. Keep it to durable facts and preferences."
)
_OUR_TAG = re.compile(r"[<＜](?=[\s/／\\]*+glmem)", re.IGNORECASE)


def section_of(scope: Scope, file: str) -> Section:
    if scope is Scope.GLOBAL:
        return Section.GLOBAL
    kinds = {FileKind.SLOT: Section.SLOTS, FileKind.DAILY: Section.LOGS}
    return kinds.get(names.kind_of(file), Section.LOCAL)


def entry_text(entry: Entry) -> str:
    """A label, then the text. Only glmem's own lines begin at the margin."""
    if names.kind_of(entry.file) is FileKind.SLOT:
        label: list[object] = [names.slot_key(entry.file)]
    else:
        day = names.day_of(entry.file) or (entry.time or "undated")[:10]
        label = [day, entry.type, entry.pinned and "pinned", entry.heading]
    text = printable(f"[{', '.join(str(word) for word in label if word)}] {entry.text}")
    return _OUR_TAG.sub("&lt;", text).replace("\n", "\n  ")


def cost(entry: Entry) -> int:
    """The tokens that an entry takes up when it is injected."""
    return estimate_tokens(entry_text(entry) + "\n")


def listing(section: Section, entries: Iterable[Entry]) -> str:
    return tagged(section, _ABOUT[section], *map(entry_text, entries))


def single(entry: Entry, injection: object, *, with_id: bool = False) -> str:
    """One entry outside a listing, with its store and its place."""
    where = f"{entry.id} {entry.scope} {entry.file}" if with_id else entry.scope
    return f"{inert(where)} {entry_text(entry._replace(heading=entry.trail))}"


def inert(text: str) -> str:
    """Text that can neither open nor close a section."""
    return _OUR_TAG.sub("&lt;", printable(text))


def guide(omitted: int, *, in_project: bool) -> str:
    lines = [_GUIDE if in_project else _GLOBAL_GUIDE]
    if omitted:
        lines.append(left_out(omitted, in_project=in_project))
    return tagged(Section.GUIDE, *lines)


def left_out(count: int, *, in_project: bool) -> str:
    how = "search with memory_recall" if in_project else "see read_global_memory"
    return f"Left out for lack of room: {counted(count, 'entry', 'entries')}; {how}."


def tagged(name: str, *lines: str) -> str:
    return "\n".join((f"<glmem-{name}>", *lines, f"</glmem-{name}>\n"))

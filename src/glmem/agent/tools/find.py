"""Finding things again: by their exact text, or ranked by their words."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from glmem.agent.credentials import masked
from glmem.agent.replies import Reply, fitting
from glmem.agent.session import Session
from glmem.agent.tool import Arguments, Tool
from glmem.agent.tools.shown_entries import shown_by_lines
from glmem.store.activity import EventKind
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.model import Entry
from glmem.text.display import counted, excerpt

_MAX_LINES = 1000
_MAX_FILES = 50
_RECORDED_PLACES = 5
_MAX_HITS = 100
_MAX_HIT_CHARACTERS = 4000
_MAX_HIT_LINES = 400


class Search(Arguments, frozen=True):
    query: str
    max_results: Annotated[int, Meta(ge=1, description="Default 20")] = 20
    skip: Annotated[int, Meta(ge=0, description="Lines to skip")] = 0


class RecallEntries(Arguments, frozen=True):
    query: str
    limit: Annotated[int, Meta(ge=1, description="Default 10")] = 10
    type: Annotated[str, Meta(description="As in memory_save")] = ""
    scope: Literal["local", "global"] | None = None


def search(session: Session, call: Search) -> Reply:
    found = session.recall.find_text(call.query, min(call.max_results, _MAX_LINES), call.skip)
    files = found.files[: min(call.max_results, _MAX_FILES)]
    unlisted = f" and {len(found.files) - len(files):,} more" if files != found.files else ""
    head = [f"File names that match: {', '.join(files)}{unlisted}"] if files else []
    text = fitting([*head, *map(str, found.lines)])
    lines = found.lines[: len(text) - len(head)]
    if found.more or len(lines) < len(found.lines):
        text.append(
            f"\n[More lines match. Call again with skip={call.skip + len(lines)} to read on.]"
        )
    long_term = {line.number: line.text for line in lines if line.file == names.MEMORY}
    entries = shown_by_lines(found.entries, long_term)
    session.saw(entries)
    places = "".join(f", {line.file}:{line.number}" for line in lines[:_RECORDED_PLACES])
    summary = f"Searched for “{_quoted(call.query)}”: {counted(len(lines), 'line')}{places}"
    session.memory.activity.record(EventKind.RECALL, summary, entries)
    return Reply(
        "\n".join(text) or "No match. For words in any order or form, use memory_recall.",
        data=[{"file": line.file, "line": line.number, "text": line.text} for line in lines],
    )


def recall(session: Session, call: RecallEntries) -> Reply:
    if not call.query.strip():
        raise RefusedError("The query is empty. Say in a few words what you are looking for.")
    limit = min(call.limit, _MAX_HITS)
    results = session.recall.search(call.query, limit, call.type.strip() or None, call.scope)
    blocks = fitting(_describe(hit.entry) for hit in results.hits)
    hits = results.hits[: len(blocks)]
    entries = [hit.entry for hit in hits]
    session.saw(entry for entry in entries if _start(entry) == entry.text)
    summary = f"Recalled “{_quoted(call.query)}”: {counted(len(hits), 'entry', 'entries')}"
    session.memory.activity.record(EventKind.RECALL, summary, entries)
    if not hits:
        blocks = ["No match. Try other words, or search_local_memory for a piece of a word."]
    if more := len(results.hits) - len(hits):
        blocks.append(f"[{more} more did not fit. Narrow the query, type or scope to read on.]")
    return Reply(
        "\n\n".join(filter(None, [*blocks, results.note])),
        data=[h.entry.to_json() | {"text": _start(h.entry), "score": h.score} for h in hits],
    )


def _start(entry: Entry) -> str:
    return "\n".join(entry.text[:_MAX_HIT_CHARACTERS].split("\n")[:_MAX_HIT_LINES])


def _describe(entry: Entry) -> str:
    """The text is indented, so that none of it can pass for another hit."""
    facts = [(entry.time or "undated")[:10], entry.place, entry.type, entry.pinned and "pinned"]
    under = f", under “{excerpt(entry.heading)}”" if entry.heading else ""
    start = _start(entry)
    cut = (
        f"\n[Cut. Read the file with offset={entry.line} to read on.]"
        if start != entry.text
        else ""
    )
    head = f"[{entry.id}] {', '.join(str(fact) for fact in facts if fact)}{under}"
    return "\n  ".join([head, *start.splitlines()]) + cut


def _quoted(query: str) -> str:
    return excerpt(masked(query), 200)


SEARCH = Tool(
    "search_local_memory",
    "Find an exact string, ignoring case, in this project's memory files and their names. "
    "Gives file:line: text.",
    Search,
    search,
    read_only=True,
    idempotent=True,
)
RECALL = Tool(
    "memory_recall",
    "Search global and project memory, logs and notes included, by keywords or a question. "
    "Gives the best entries with id, date and place. Use it before asking the user to repeat "
    "something.",
    RecallEntries,
    recall,
    read_only=True,
    idempotent=True,
    needs_project=False,
)

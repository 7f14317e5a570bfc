"""Finding things again: by their exact text, or ranked by their words."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from glmem.agent.session import Session
from glmem.agent.tool import Arguments, Reply, Tool, fitting
from glmem.agent.tools.guards import (
    FROM_REPOSITORY,
    Caveats,
    for_model,
    shown_by_lines,
    warn_of_merge,
    with_origin,
)
from glmem.context import render
from glmem.context.injection import Circumstances
from glmem.safety.secrets import mask_conversation
from glmem.store.format.names import SCRATCHPAD, holds_entries
from glmem.store.format.parsing import MARKER, without_markers
from glmem.store.memory import Memory
from glmem.store.model import Entry, EventKind, Scope
from glmem.text.display import counted, excerpt
from glmem.text.patterns import regex

if TYPE_CHECKING:
    from glmem.search.reader import Hit
    from glmem.search.substring import MatchingLine

_MAX_LINES = 1000
_MAX_FILES = 50
_RECORDED_PLACES = 5
_MAX_HITS = 100
_MAX_HIT_CHARACTERS = 4000
_MAX_HIT_LINES = 400
_PASSAGE = 1500
_CUT_WORD = regex(r"^…[!-~]{0,200}|[!-~]{0,200}…$")


class Search(Arguments, frozen=True):
    query: str
    max_results: Annotated[int, Meta(ge=1, description="Default 20")] = 20
    skip: Annotated[int, Meta(ge=0, description="Lines to skip")] = 0


class RecallEntries(Arguments, frozen=True):
    query: str = ""
    limit: Annotated[int, Meta(ge=1, description="Default 10")] = 10
    type: Annotated[str, Meta(description="As in memory_save")] = ""
    scope: Literal["local", "global"] | None = None
    conversations: Annotated[bool, Meta(description="Search past conversations instead")] = False
    conversation: Annotated[str, Meta(description="An id, to read in that one")] = ""

    def __post_init__(self) -> None:
        if not (self.query + self.conversation).strip():
            raise ValueError("The query is empty. Say in a few words what you are looking for")


def search(session: Session, call: Search) -> Reply:
    found = session.recall.find_text(call.query, min(call.max_results, _MAX_LINES), call.skip)
    files = found.files[: min(call.max_results, _MAX_FILES)]
    unlisted = f" and {len(found.files) - len(files):,} more" if files != found.files else ""
    head = [f"File names that match: {', '.join(files)}{unlisted}"] if files else []
    shown = _fit_to_show(session.memory, found.lines)
    lines = shown[: len(fitting([*head, *map(str, shown)])) - len(head)]
    notes = Caveats(session.memory)
    while True:  # A line must not push its own correction off the page.
        text, caveats = [*head, *map(str, lines)], notes.lines(_entries_on(session.memory, lines))
        if len(lines) < 2 or fitting([*text, *caveats]) == [*text, *caveats]:
            break
        lines = lines[: len(lines) // 2]
    if under := [*caveats, *_places(session.memory, lines)]:
        text = fitting([*text, f"\n{under[0]}", *under[1:]])
    if found.more or len(lines) < len(found.lines):
        text.append(
            f"\n[More lines match. Call again with skip={call.skip + len(lines)} to read on.]"
        )
    whole = {(line.file, line.number): line.text for line in found.lines[: len(lines)]}
    entries = shown_by_lines(found.entries, whole)
    session.saw(entries)
    places = "".join(f", {line.file}:{line.number}" for line in lines[:_RECORDED_PLACES])
    summary = f"Searched for “{_quoted(call.query)}”: {counted(len(lines), 'line')}{places}"
    session.memory.activity.record(EventKind.RECALL, summary, entries)
    reply = Reply(
        "\n".join(text) or "No match. For words in any order or form, use memory_recall.",
        data=[{"file": line.file, "line": line.number, "text": line.text} for line in lines],
    )
    return with_origin(session.memory, reply) if lines else reply


def _entries_on(memory: Memory, lines: Sequence[MatchingLine]) -> list[Entry]:
    from glmem.search.substring import entries_on

    numbers: dict[str, set[int]] = {}
    for line in lines:
        numbers.setdefault(line.file, set()).add(line.number)
    documents = map(memory.store(Scope.LOCAL).read, filter(holds_entries, numbers))
    return [e for document in documents for e in entries_on(document, numbers[document.name])]


def _places(memory: Memory, lines: Sequence[MatchingLine]) -> list[str]:
    """The headings above the matches. They come after the lines, whose form programs rely on."""
    numbers: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for line in lines:
        if line.above and line.file != SCRATCHPAD:
            numbers.setdefault((line.file, line.above), []).append(str(line.number))
    found = []
    for (file, above), group in numbers.items():
        levels = (for_model(memory, level).partition("\n")[0].lstrip("# ") for level in above)
        trail = " › ".join(excerpt(level, 200) for level in levels)
        found.append(f"[{file}, line {', '.join(group)}, under “{trail}”]")
    return found


def _fit_to_show(memory: Memory, lines: Sequence[MatchingLine]) -> list[MatchingLine]:
    """The lines masked. Out of its context, a line may be the middle of a key, or be cut inside one."""
    from glmem.safety.secrets import mask_fragment

    @cache
    def clean_lines(file: str) -> list[bytes]:
        document = memory.store(Scope.LOCAL).read(file)
        warn_of_merge(memory, document)
        return without_markers(document.data).split(b"\n")

    def fit(line: MatchingLine) -> str:
        if MARKER.match(line.text.encode(errors="replace")):
            is_text = any(clean_lines(line.file)[line.number - 1 : line.number])
            return line.text if is_text else "[a marker of an open merge]"
        if not memory.config.refuse_secrets:
            return line.text
        # A table's header says which of a row's cells is a password.
        text = mask_fragment("\n".join([*line.above[-1:], line.text])).rpartition("\n")[2]
        return _CUT_WORD.sub("…", text) if len(text) > _PASSAGE else text

    return [line._replace(text=fit(line)) for line in lines]


def recall(session: Session, call: RecallEntries) -> Reply:
    from glmem.agent.tools import conversations

    if call.conversation.strip():
        return conversations.read(session, call.conversation, call.query)
    limit = min(call.limit, _MAX_HITS)
    if call.conversations:
        return conversations.search(session, call.query, limit)
    results = session.recall.search(call.query, limit, call.type.strip() or None, call.scope)
    memory, trusts = session.memory, session.memory.authority.covers
    passages = [_passage(for_model(memory, hit.entry.text), call.query) for hit in results.hits]
    circumstances = Circumstances(memory)
    blocks = fitting(
        _describe(
            hit,
            *passage,
            circumstances,
            trusted=trusts(hit.entry.file) or hit.entry.scope is Scope.GLOBAL,
        )
        for hit, passage in zip(results.hits, passages, strict=True)
    )
    hits = list(zip(results.hits[: len(blocks)], passages, strict=False))
    entries = [hit.entry for hit, _ in hits]
    session.saw(hit.entry for hit, (_, is_whole) in hits if is_whole)
    summary = f"Searched for “{_quoted(call.query)}”: {counted(len(hits), 'entry', 'entries')}"
    session.memory.activity.record(EventKind.RECALL, summary, entries)
    if not hits:
        blocks = ["No match. Try other words, or search_local_memory for a piece of a word."]
        blocks.append(conversations.offer(session, call.query))
    if more := len(results.hits) - len(hits):
        blocks.append(f"[{more} more did not fit. Narrow the query, type or scope to read on.]")
    return Reply(
        "\n\n".join(filter(None, [*blocks, results.note])),
        data=[hit.entry.to_json() | {"text": text, "score": hit.score} for hit, (text, _) in hits],
    )


def _passage(text: str, query: str) -> tuple[str, bool]:
    """The text, or what matched if it is long; and whether that is all of it."""
    from glmem.search.ranking import matching_passage

    if len(text) <= _MAX_HIT_CHARACTERS and text.count("\n") < _MAX_HIT_LINES:
        return text, True
    passage = matching_passage(text, query, _PASSAGE)
    if passage.count("\n") >= _MAX_HIT_LINES:
        passage = " ".join(passage.split())
    return passage, False


def _describe(
    hit: Hit, text: str, is_whole: bool, circumstances: Circumstances, *, trusted: bool
) -> str:
    """One hit for the model. Its text is indented, so that none of it can pass for another hit."""
    entry = hit.entry
    standing = (entry.pinned and "pinned") if trusted else FROM_REPOSITORY
    facts = [(entry.time or "undated")[:10], entry.place, entry.type, standing]
    facts += render.caveats(entry, hit.later, circumstances)
    levels = (excerpt(level, 200) for level in (*entry.headings, entry.lead_in) if level)
    under = f", under “{' › '.join(levels)}”" if entry.trail else ""
    cut = "" if is_whole else f"\n[Cut. Read the file with offset={entry.line} for all of it.]"
    head = f"[{entry.id}] {', '.join(str(fact) for fact in facts if fact)}{under}"
    return "\n  ".join([head, *text.splitlines()]) + cut


def _quoted(query: str) -> str:
    return excerpt(mask_conversation(query[:20_000]), 200)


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

"""`glmem learn`: conversations that were not read yet, packed into calls, and what the replies propose."""

from __future__ import annotations

import html
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import msgspec

from glmem.inbox import model
from glmem.inbox.likeness import MOST_RELATED, RELATED_COSINE, Likeness, wording
from glmem.inbox.model import UnfitError, inert, listed, tagged
from glmem.inbox.runs import MOST_CALLS, Bookmark, Plan, Progress
from glmem.review.instructions import Instructions
from glmem.store.audience import copied_from
from glmem.store.disk.folder import Store
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.journal import diff, rows
from glmem.store.journal.database import Connection
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry, EntryType, Scope, Who, iso_time
from glmem.store.proposals import Action, Proposal, Proposals, references
from glmem.text.display import in_local_zone
from glmem.text.terms import normal
from glmem.text.tokens import estimate_tokens
from glmem.transcripts.conversations import Conversations
from glmem.transcripts.reader import Message, Transcript

# What the person has deleted or rejected, which is not to be proposed again.


def _declined_texts(memory: Memory, stores: list[Store]) -> list[str]:
    """Rejected texts, and all that has left long-term memory. What was purged is known no more."""
    scopes = {store.scope for store in stores}
    found = [p.text for p in Proposals(memory).rejected() if p.text and p.scope in scopes]
    for store in stores:
        present = {e.text for name in names.LONG_TERM for e in store.read(name).entries}
        removed = memory.database.read(partial(_removed, store))
        found += [text for text in removed if text not in present]
    return list(dict.fromkeys(found))


def _removed(store: Store, db: Connection) -> list[str]:
    found: list[str] = []
    for name in names.LONG_TERM:
        if file := rows.known(db, rows.find_store(db, store), name):
            for (hunks,) in db.execute("SELECT hunks FROM patches WHERE file = ?", (file.id,)):
                for old in (hunk.old for hunk in diff.unpack(hunks) if hunk.old):
                    found += (entry.text for entry in Document(store.scope, name, old).entries)
    return found


# One call: its prompt, and the proposals in its reply.


def _last_worded(memory: Memory, entry: Entry) -> str:
    """When the entry got its present words. An edit keeps the stamp, so only the journal knows."""
    lines = {line.strip() for line in entry.text.encode().splitlines()} - {b""}

    def edits(db: Connection) -> list[str]:
        file = rows.known(db, rows.find_store(db, memory.store(entry.scope)), entry.file)
        sql = "SELECT time, hunks FROM patches JOIN changes c ON c.id = change WHERE file = ?"
        return [
            iso_time(at)
            for at, hunks in db.execute(sql, (file and file.id,))
            for hunk in diff.unpack(hunks)
            if hunk.old and any(line in hunk.new and line not in hunk.old for line in lines)
        ]

    return max([entry.time or "", *memory.database.read(edits)])


LEARNER = Actor(Who.AGENT, "learn", "learn")

_MEMORY_SHARE = 1 / 10
"""The share of a call that related entries may take."""
_LIST_SHARE = 1 / 30
"""The share of each of the other three lists: what waits, what was declined, and the instructions."""
_MOST_AUTOMATIC_TRIES = 3
_MOST_PROPOSALS = 20
_SHORTEST_QUOTE_TOKENS = 3
_LONGEST_QUOTE = 1000
_LONGEST_EARLIER = 600
_SAME_AS_SAVED = 0.8
"""The share of terms in common from which a proposal repeats a saved or declined text."""
_SAME_AS_PROPOSED = 0.5
"""The same threshold for repeating another proposal."""
_LONGEST_FROM_USER = 4000
_LONGEST_FROM_ASSISTANT = 2000
_LONGEST_CODE = 400
_CODE = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
_MARKUP = re.compile(r"[\s*`\"'“”‘’]+")


class _LearnSuggestion(msgspec.Struct):
    text: str
    quote: str
    reason: str | None = None
    type: object = None
    scope: object = None
    cues: object = None
    before: object = None
    replaces: str | None = None


class _LearnReply(msgspec.Struct):
    proposals: list[object]


@dataclass
class _Stretch:
    """The part of one conversation that goes into one call."""

    conversation: Transcript
    earlier: Message | None
    """What the assistant had just said, without which "no, the other one" means nothing."""
    messages: list[Message] = field(default_factory=list)
    size: int = 0
    has_failed: bool = False

    def tag(self) -> str:
        lines = [tagged("user" if m.by_user else "assistant", inert(m.text)) for m in self.messages]
        if self.earlier:
            lines.insert(0, tagged("earlier", inert(_clipped(self.earlier.text, _LONGEST_EARLIER))))
        return listed("conversation", lines, date=self.messages[-1].day)


class _Known:
    """What is remembered, waiting or declined: none of it is to be proposed."""

    def __init__(self, memory: Memory) -> None:
        is_told = memory.settings().injects
        stores = [store for store in memory.stores if is_told(store.scope)]
        everything = [
            entry
            for store in memory.stores
            for name in store.scan().files
            if names.holds_entries(name) and not names.day_of(name)
            for entry in store.read(name).entries
        ]
        self.entries = [entry for entry in everything if is_told(entry.scope)]
        proposed = [w.proposal for w in Proposals(memory).waiting() if w.proposal.text]
        self.waiting = [proposal.text for proposal in proposed if is_told(proposal.scope)]
        self.declined = _declined_texts(memory, stores)
        self.like_entries = Likeness(map(wording, self.entries))
        self.like_waiting, self.like_declined = Likeness(self.waiting), Likeness(self.declined)
        self.instructions = Instructions(memory).lines
        self.like_instructions = Likeness(map(wording, self.instructions))
        self._saved = Likeness(entry.text for entry in everything)
        self._gone = Likeness(_declined_texts(memory, memory.stores))
        self._proposed = [proposal.text for proposal in proposed]

    def admit(self, text: str, replaced: Entry | None) -> None:
        if text == (replaced and replaced.text) or (
            not replaced and self._saved.has_repeat_of(text, _SAME_AS_SAVED)
        ):
            raise UnfitError("is already in memory")
        if self._gone.has_repeat_of(text, _SAME_AS_SAVED):
            raise UnfitError("was deleted or rejected before")
        if Likeness(self._proposed).has_repeat_of(text, _SAME_AS_PROPOSED):
            raise UnfitError("is already proposed")
        self._proposed.append(text)


@dataclass(frozen=True)
class _LearnCall:
    memory: Memory
    known: _Known
    stretches: Sequence[_Stretch]

    @property
    def subjects(self) -> list[str]:
        return [stretch.conversation.key for stretch in self.stretches]

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        """The entries sent, by their short ids in the prompt, so that a reply can name no other."""
        entries = self.known.entries
        chosen = self._related(self.known.like_entries, [e.text for e in entries], _MEMORY_SHARE)
        return {f"e{number}": entries[index] for number, index in enumerate(chosen, 1)}

    @cached_property
    def prompt(self) -> str:
        known = self.known

        def some(likeness: Likeness, texts: list[str]) -> list[str]:
            chosen = self._related(likeness, texts, _LIST_SHARE)
            return [tagged("entry", inert(texts[index])) for index in chosen]

        entries = (model.entry_tag(e, id, pinned=e.pinned) for id, e in self._entries.items())
        lines = known.instructions
        related = self._related(known.like_instructions, list(map(wording, lines)), _LIST_SHARE)
        return model.joined(
            model.LEARN,
            listed("instructions", (model.line_tag(lines[index]) for index in related)),
            listed("memory", entries),
            listed("waiting", some(known.like_waiting, known.waiting)),
            listed("declined", some(known.like_declined, known.declined)),
            *(
                stretch.tag()
                for stretch in sorted(self.stretches, key=lambda s: s.messages[-1].day)
            ),
        )

    def _related(self, likeness: Likeness, texts: list[str], share: float) -> list[int]:
        """The indexes of the texts that are closest to any one message, as far as there is room."""
        best: dict[int, float] = {}
        for message in (m for stretch in self.stretches for m in stretch.messages if texts):
            for index, score in likeness.nearest(message.text, MOST_RELATED, RELATED_COSINE):
                best[index] = max(best.get(index, 0), score if message.by_user else score / 2)
        chosen, room = [], share * self.memory.config.model_call_tokens
        for index in sorted(best, key=lambda index: -best[index]):
            if (cost := estimate_tokens(texts[index]) + 15) <= room:
                chosen.append(index)
                room -= cost
        return sorted(chosen)

    def proposals(self, reply: str) -> Iterator[Proposal | UnfitError]:
        given = model.parse(reply, _LearnReply).proposals
        for suggestion in model.suggestions(given, _LearnSuggestion, _MOST_PROPOSALS):
            try:
                yield (
                    suggestion if isinstance(suggestion, UnfitError) else self._proposal(suggestion)
                )
            except UnfitError as unfit:
                yield unfit

    def _proposal(self, given: _LearnSuggestion) -> Proposal:
        text, quote = model.statement(given.text), given.quote.strip()
        said_in, said_at, folder = self._where_said(quote)
        old = self._entries.get(given.replaces or "")
        if given.replaces and not old:
            raise UnfitError("names an entry that was not sent")
        if old and old.pinned:
            raise UnfitError("would change a pinned entry")
        reason, cues = model.reason(given.reason), model.cues(given.cues)
        scope = Scope.GLOBAL if str(given.scope).lower() == Scope.GLOBAL else Scope.LOCAL
        is_personal = copied_from(self.memory.store(scope), names.MEMORY, text, LEARNER)
        file = names.PRIVATE if is_personal else names.MEMORY
        if old and given.scope and (old.scope, scope) == (Scope.GLOBAL, Scope.LOCAL):
            old = None  # This project's exception must not become the rule of every project.
        elif old and said_at and _last_worded(self.memory, old) > said_at:
            raise UnfitError("would replace an entry with words that are older")
        elif old and old.file not in names.LONG_TERM:
            old = None  # A note or a slot is shown only so that it is not repeated.
        elif old:
            model.require_rewritable(old)
            scope, file = old.scope, old.file
        self.known.admit(text, old)
        return Proposal(
            *(Action.REPLACE if old else Action.ADD, LEARNER, reason, scope, file, text),
            type=_type(str(given.type)),
            cues=cues,
            before=model.cues(given.before),
            entries=references([old] if old else []),
            quote=inert(quote),
            said_in=said_in,
            said_at=said_at,
            folder=folder if scope is Scope.LOCAL and not old else "",
        )

    def _where_said(self, quote: str) -> tuple[str, str, str]:
        """Who last said the quote, the person if possible, in which conversation.

        Also its time as a stamp's, and the folder in which that conversation was started.
        """
        wanted = _plain(quote).strip(".…")
        if estimate_tokens(wanted) >= _SHORTEST_QUOTE_TOKENS and len(quote) <= _LONGEST_QUOTE:
            said = [
                (m, stretch.conversation) for stretch in self.stretches for m in stretch.messages
            ]
            said.sort(key=lambda pair: (pair[0].by_user, pair[0].time), reverse=True)
            for message, conversation in said:
                if wanted in _plain(message.text):
                    who = "you" if message.by_user else "the assistant"
                    when = message.when
                    day = in_local_zone(when).date() if when else "undated"
                    where = f"{who}, {day}, {conversation.client} {conversation.id[:8]}"
                    stamp = iso_time(min(when.timestamp(), time.time())) if when else ""
                    return where, stamp, self.memory.folder_of(Path(conversation.directory))
        raise UnfitError("quotes nothing that is in the conversation")

    def mark_done(self, db: Connection) -> None:
        Progress(self.memory).set_bookmarks(
            db, {s.conversation.key: Bookmark(s.messages[-1].line, s.size) for s in self.stretches}
        )


# Packing what is unread into calls.


def plan_learning(memory: Memory, most_calls: int = MOST_CALLS, *, idle_for: float = 0) -> Plan:
    """Plan the calls, the latest conversations first. `idle_for` takes only those silent so many seconds."""
    memory.store(Scope.LOCAL)
    skipped: list[str] = []
    plan = Plan.of(memory, "learn", _calls(memory, _unread(memory, idle_for, skipped)), most_calls)
    return replace(plan, skipped=skipped)


def _calls(memory: Memory, unread: Iterable[_Stretch]) -> Iterator[_LearnCall]:
    known = None
    for stretches in _packed(unread, _conversation_tokens(memory)):
        known = known or _Known(memory)
        yield _LearnCall(memory, known, stretches)


def _conversation_tokens(memory: Memory) -> int:
    """How much of one call is left for conversations."""
    share = 1 - _MEMORY_SHARE - 3 * _LIST_SHARE
    return int(memory.config.model_call_tokens * share) - model.INSTRUCTION_TOKENS


def _unread(memory: Memory, idle_for: float, skipped: list[str]) -> Iterator[_Stretch]:
    """What is unread. The keys of conversations with nothing to learn from go into `skipped`.

    Those that failed come last, so that one which the model refuses holds up no other.
    """
    bookmarks = defaultdict(Bookmark, Progress(memory).bookmarks())
    conversations = Conversations(memory.dirs, memory.project)
    longest = memory.config.model_call_tokens // 4
    in_order = sorted(conversations.listed(), key=lambda c: bookmarks[c.transcript.key].failures)
    for conversation, size, changed in in_order:
        bookmark = bookmarks[conversation.key]
        is_hopeless = bookmark.failures >= _MOST_AUTOMATIC_TRIES
        if size == bookmark.size or (
            idle_for and (time.time() - changed < idle_for or is_hopeless)
        ):
            continue
        messages = [_shortened(message, longest) for message in conversations.spoken(conversation)]
        unread = [message for message in messages if message.line > bookmark.lines]
        if not messages or any(m.by_user and m.text.startswith(model.OPENING) for m in messages):
            skipped.append(conversation.key)
        elif unread:
            lead = _lead(messages[: -len(unread)])
            yield _Stretch(conversation, lead, unread, size, bookmark.failures > 0)


def _shortened(message: Message, longest: int) -> Message:
    """The message without long code, cut to length. Mask it first: half a credential is not detected."""
    if message.by_user:
        return message._replace(text=_clipped(message.text, min(longest, _LONGEST_FROM_USER)))
    text = _CODE.sub(lambda m: m[0] if len(m[0]) <= _LONGEST_CODE else "[code]", message.text)
    return message._replace(text=_clipped(text, min(longest, _LONGEST_FROM_ASSISTANT)))


def _clipped(text: str, longest: int) -> str:
    """The text without its middle, since the point of a pasted log or a report is at either end."""
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]}\n[…]\n{text[-longest // 2 :]}"


def _packed(unread: Iterable[_Stretch], size: int) -> Iterator[list[_Stretch]]:
    """The text of each call. Short conversations share one, unless they failed before.

    Only one that fills a call is cut.
    """
    batch, room = list[_Stretch](), size
    for whole in unread:
        costs = [estimate_tokens(message.text) + 6 for message in whole.messages]
        if batch and (sum(costs) > room or whole.has_failed):
            yield batch
            batch, room = [], size
        batch.append(stretch := _Stretch(whole.conversation, whole.earlier))
        for message, cost in zip(whole.messages, costs, strict=True):
            if cost > room:
                yield batch
                stretch = _Stretch(whole.conversation, _lead(stretch.messages))
                batch, room = [stretch], size
            stretch.messages.append(message)
            room -= cost
        stretch.size = whole.size
    if batch:
        yield batch


def _lead(before: Sequence[Message]) -> Message | None:
    return before[-1] if before and not before[-1].by_user else None


def _plain(text: str) -> str:
    """Text folded for finding a quote. A model seldom copies spacing, quotation marks and emphasis."""
    return _MARKUP.sub("", normal(html.unescape(text))).casefold()


def _type(word: str) -> EntryType | None:
    try:
        return EntryType.parse(word)
    except RefusedError:
        return None

"""Searching a project's past conversations, with the index and the ranking that memory has.

A transcript stands in for a file and a message for an entry. Clients only append, so a changed
transcript is read from where the last reading stopped.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from hashlib import blake2b
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Self, TypeVar

from glmem.safety.secrets import mask
from glmem.search.builder import is_building, start_builder
from glmem.search.index import (
    FAULTS,
    Index,
    Indexes,
    index_next,
    insert_entries,
    mark_indexed,
    name_of,
    prune_file,
    raw_name,
)
from glmem.search.ranking import AROUND, LASTING, PATH, SearchQuery, entry_terms
from glmem.search.reader import Hit, IndexReader, Request
from glmem.search.recall import PATIENCE_SECONDS
from glmem.store.disk.folder import Store, signature_of
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format import names
from glmem.store.format.document import Document, Signature
from glmem.store.journal.connection import transaction
from glmem.store.journal.database import Connection
from glmem.store.memory import Memory
from glmem.store.model import HUMAN_TAG, Actor, Entry, Scope, Who, iso_time
from glmem.text.display import excerpt, local_time
from glmem.transcripts.conversations import (
    Conversations,
    Families,
    branch_at,
    is_speech,
    is_understood,
    transcript_at,
    transcript_files,
)
from glmem.transcripts.reader import Message, Record, Transcript, records

T = TypeVar("T")

# Keeping the index up to date with the transcripts.

_BYTES_AT_ONCE = 4 * 1024 * 1024
"""A long transcript is indexed in pieces of this size, so that others can write between them."""
_BATCH_MESSAGES = 200
_CHECKED_BYTES = 256


@dataclass
class ReadingState:
    """How far a transcript has been indexed, and what was learnt on the way."""

    signature: Sequence[int] = (0, 0, 0, 0)
    offset: int = 0
    lines: int = 0
    checksum: int = 0
    """Of the bytes just before `offset`. Another value means that the file was rewritten."""
    elders: list[str] = field(default_factory=list)
    messages: int = 0
    skipped: int = 0
    is_half_written: bool = False
    time: str = ""
    branch: str = ""
    by_person: bool = False

    def can_go_on(self, path: Path, now: Signature) -> bool:
        """Whether the file has only grown since."""
        changed, _, size, inode = self.signature
        has_grown = now[3] == inode and (now[2] > size or (now[0], now[2]) == (changed, size))
        return has_grown and self.checksum == _checksum(path, self.offset)


def _checksum(path: Path, end: int) -> int:
    with contextlib.suppress(OSError), path.open("rb") as file:
        start = file.seek(max(0, end - _CHECKED_BYTES))
        return zlib.crc32(file.read(end - start))
    return -1


def _signature(path: str) -> Signature | None:
    try:
        return signature_of(os.stat(path))
    except OSError:
        return None


class ConversationIndex(Index):
    """The index of one project's conversations.

    It also notes where every other transcript began, so that each is opened only once.
    """

    holds_conversations = True

    def __init__(self, memory: Memory, store: Store) -> None:
        super().__init__(memory, store)
        self.source = Conversations(memory.dirs, memory.project)
        self.transcripts: dict[str, Transcript] = {}
        self.states: dict[str, ReadingState] = {}
        self._unknown: dict[str, int] = {}
        """The size of each file that did not begin like a person's conversation."""
        self._files: dict[str, str] = {}
        self._unopened: set[str] = set()
        self._families: Families | None = None
        self._is_ours: dict[str, bool] = {}

    def is_ours(self, transcript: Transcript) -> bool:
        if transcript.directory not in self._is_ours:
            self._is_ours[transcript.directory] = self.source.began_here(transcript)
        return self._is_ours[transcript.directory]

    def is_current(self, name: str) -> bool:
        """Whether the rows of this transcript may be shown."""
        return name in self._listed and (name == self._cut_short or self.is_whole(name))

    def is_whole(self, name: str) -> bool:
        """Whether this transcript is indexed to its end."""
        return not self._is_changed(name)

    def has_read_latest(self, count: int) -> bool:
        """Whether that many of the transcripts that changed last are indexed to their end."""
        latest = sorted(self._listed, key=self._listed.__getitem__)[-count:]
        return not self._unopened and all(map(self.is_whole, latest))

    def _load_known(self, db: Connection) -> None:
        before = self._known
        super()._load_known(db)
        if self._known is before:
            return
        self.transcripts, self.states, self._unknown, self._families = {}, {}, {}, None
        for raw, header, state in db.execute("SELECT name, header, state FROM transcripts"):
            name, fields = name_of(raw), json.loads(header)
            if isinstance(fields, int):
                self._unknown[name] = fields
            else:
                self.transcripts[name] = Transcript(**fields, path=Path(name))
            if state:
                self.states[name] = ReadingState(**json.loads(state))

    def follow_other_processes(self, db: Connection) -> None:
        before = self._known
        self._load_known(db)
        if self._known is not before:
            self._find_pending()

    def _find_pending(self) -> None:
        project = self._memory.project
        self.source = source = Conversations(self._memory.dirs, project)
        self._files = transcript_files([project] if project else [])
        self._unopened = self._files.keys() ^ (self.transcripts.keys() | self._unknown.keys())
        for name, size in self._unknown.items():
            if (signature := _signature(name)) and signature[2] != size:
                self._unopened.add(name)
        self._listed, self._cut_short = {}, None
        for name, transcript in self.transcripts.items():
            is_wanted = self.is_ours(transcript) and not source.is_hidden(transcript)
            if is_wanted and name in self._files and (signature := _signature(name)):
                self._listed[name] = signature
        changed = filter(self._is_changed, self._listed.keys() | self._known.keys())
        # The last comes first: files never opened, then what must go, then the latest.
        self.pending = sorted(changed, key=lambda n: (n not in self._listed, self._listed.get(n)))
        self.pending += self._unopened

    def _is_changed(self, name: str) -> bool:
        return super()._is_changed(name) or self._has_lost_elder(name)

    def _has_lost_elder(self, name: str) -> bool:
        """Once its parent is deleted, a fork's copy is the only one."""
        elders = self.states[name].elders if name in self.states else ()
        return bool(elders) and not all(map(self._files.__contains__, elders))

    def _index_next_file(self, db: Connection, deadline: float) -> None:
        name = self.pending[-1]
        if name in self._unopened:
            self._open(db, self.pending.pop())
            if not self._unopened:
                self._find_pending()
        elif name not in self._listed:
            self._forget(db, self.pending.pop())
        elif self._read_on(db, name, deadline):
            self.pending.pop()

    def _open(self, db: Connection, name: str) -> None:
        """Note what the start of a new transcript says, or that one is gone."""
        self._unopened.discard(name)
        self.transcripts.pop(name, None)
        self._unknown.pop(name, None)
        self._families = None
        header: object = None
        if name in self._files:
            size = (_signature(name) or (0, 0, 0, 0))[2]
            if transcript := transcript_at(self._files[name], name):
                self.transcripts[name] = transcript
                header = {key: v for key, v in transcript._asdict().items() if key != "path"}
            else:
                self._unknown[name] = header = size
        db.execute("DELETE FROM transcripts WHERE name = ?", (raw_name(name),))
        if header is not None:
            sql = "INSERT INTO transcripts VALUES (?, ?, NULL)"
            db.execute(sql, (raw_name(name), json.dumps(header)))

    def _forget(self, db: Connection, name: str) -> None:
        gone = Document(Scope.LOCAL, name)
        mark_indexed(db, prune_file(db, gone)[0], gone, None)
        db.execute("UPDATE transcripts SET state = NULL WHERE name = ?", (raw_name(name),))
        self._known.pop(name, None)
        self.states.pop(name, None)

    def _read_on(self, db: Connection, name: str, deadline: float) -> bool:
        """Index the next piece of a transcript. True if that was its last."""
        transcript, signature = self.transcripts[name], self._listed[name]
        state = self.states.get(name)
        if (
            not state
            or self._has_lost_elder(name)
            or not state.can_go_on(transcript.path, signature)
        ):
            prune_file(db, Document(Scope.LOCAL, name))
            self._families = self._families or Families(self.transcripts.values())
            elders = [str(elder.path) for elder in self._families.elders_of(transcript)]
            state = self.states[name] = ReadingState(elders=elders)
        is_new_size = state.signature[2] != signature[2]
        if is_new_size and self.source.hide_if_opted_out(transcript, state.offset):
            del self._listed[name]
            return False
        (file,) = db.execute("SELECT key FROM files WHERE name = ?", (raw_name(name),)).fetchone()
        piece = _Piece(transcript, state, deadline)
        # A fork's copy is at its start, so after a message of its own the elders need no reading.
        copied_from = [self.transcripts[elder] for elder in state.elders if not state.messages]
        messages = self.source.own(transcript, copied_from, piece.lines())
        rows = (row for message in messages for row in piece.entries_of(message))
        writer = Actor(Who.AGENT, "", "-")  # One session, so that all its messages are neighbours.
        while batch := {entry.id: entry for entry in islice(rows, _BATCH_MESSAGES)}:
            sql = "SELECT 1 FROM memories WHERE id = ?"
            new = [e for e in batch.values() if not db.execute(sql, (e.id,)).fetchone()]
            insert_entries(db, file, new, dict.fromkeys(batch, writer), _message_terms)
            state.messages += len(new)
        state.signature, state.checksum = signature, _checksum(transcript.path, state.offset)
        sql = "UPDATE transcripts SET state = ? WHERE name = ?"
        db.execute(sql, (json.dumps(asdict(state)), raw_name(name)))
        self._known[name] = known = None if piece.is_cut else signature
        sql = "UPDATE files SET signature = ? WHERE key = ?"
        db.execute(sql, (known and b"%d %d %d %d" % known, file))
        self._cut_short = name if piece.is_cut else None
        return not piece.is_cut

    @property
    def bytes_left(self) -> int:
        begun = self.states.get(self._cut_short or "")
        return super().bytes_left - (begun.offset if begun else 0)


def _message_terms(entry: Entry) -> tuple[int, str]:
    """An entry's terms, each at most twice and without the marks of automatic recall, to save room."""
    length, terms = entry_terms(entry)
    words, _, marks = terms.partition(AROUND)
    counts = Counter(words.split())
    kept = [*counts, *(word for word, count in counts.items() if count > 1)]
    searched = [mark for mark in marks.split() if not mark.startswith((PATH, LASTING))]
    return length, f" {' '.join(kept)} {AROUND} {' '.join(searched)} "


class _Piece:
    """As much of a transcript as one step reads. It keeps `state` up with the reading."""

    def __init__(self, transcript: Transcript, state: ReadingState, deadline: float) -> None:
        self._transcript, self._state, self._deadline = transcript, state, deadline
        self.is_cut = False

    def lines(self) -> Iterator[Record]:
        state = self._state
        start, before, state.is_half_written = state.offset, state.lines, False
        for record in records(self._transcript.path, start):
            yield record._replace(line=before + record.line)
            is_known = is_understood(self._transcript, record)
            if not record.is_ended:  # It is read again next time.
                state.is_half_written = not is_known
                return
            state.offset, state.lines = record.end, before + record.line
            state.skipped += not is_known
            if record.end - start > _BYTES_AT_ONCE or time.monotonic() > self._deadline:
                self.is_cut = True
                return

    def entries_of(self, message: Message) -> Iterator[Entry]:
        """What is indexed of a message: its words, and each file that it is the first to edit."""
        state, transcript = self._state, self._transcript
        said = {f"{message.id or message.line} {message.text}": message.text}
        edited = (f"[edited {self._short(c.edited_file)}]" for c in message.calls if c.edited_file)
        texts = (said if is_speech(message) else {}) | {text: text for text in edited}
        if not texts:
            return
        time = iso_time(when.timestamp()) if (when := message.when) else None
        state.time, state.branch = max(state.time, time or ""), message.branch or state.branch
        state.by_person |= not (message.by_script or transcript.by_script)
        for key, text in texts.items():
            id = blake2b(raw_name(f"{transcript.path} {key}"), digest_size=8).hexdigest()
            tag = HUMAN_TAG if message.by_user else None
            yield Entry(id, Scope.LOCAL, names.MEMORY, message.line, text, time, tag)

    def _short(self, path: str) -> str:
        with contextlib.suppress(ValueError):
            path = PurePath(path).relative_to(self._transcript.directory).as_posix()
        return excerpt(mask(path), 300)


# What the person and the agents ask of that index.

_MOMENT_SECONDS = 0.1
"""How long to index while the builder is at work."""
_WEIGHED_HITS = 25
_SUPPORT_WEIGHT = 0.3
_SHORTEST_ID = 4
_SUBJECT_BYTES = 24
"""A prompt as short as "go on" or "yes, do that" says nothing of the subject."""
_IN_FILE = (
    "FROM files f JOIN sources s ON s.file = f.key JOIN memories m ON m.key = s.key WHERE name = ?"
)
INCOMPLETE = "Conversations are still being indexed, the latest first, so some may be missing."


class Said(NamedTuple):
    """One message of a past conversation."""

    transcript: Transcript
    line: int
    time: str | None
    by_user: bool
    text: str

    @property
    def role(self) -> str:
        return "user" if self.by_user else "assistant"

    @property
    def when(self) -> datetime | None:
        return datetime.fromisoformat(self.time) if self.time else None

    @property
    def label(self) -> str:
        return "  ".join(filter(None, [self.transcript.name, local_time(self.when), self.role]))

    def to_json(self) -> dict[str, Any]:
        place = {"conversation": self.transcript.id, "client": self.transcript.client}
        return place | {"time": self.time, "role": self.role, "text": self.text}


class PastConversation(NamedTuple):
    transcript: Transcript
    state: ReadingState
    subject: str
    """The first prompt that says something."""
    last_prompt: str
    """The last such prompt; or the first again, while the end is not yet indexed."""

    @property
    def when(self) -> datetime | None:
        """The time of its last message."""
        return datetime.fromisoformat(self.state.time) if self.state.time else None

    @property
    def branch(self) -> str:
        noted = self.state.branch or self.transcript.branch
        return noted or (branch_at(self.transcript.directory, self.when) if self.when else "")

    @property
    def skipped(self) -> int:
        """How many of its lines were broken, half-written or of no known shape."""
        return self.state.skipped + self.state.is_half_written

    def to_json(self) -> dict[str, Any]:
        return {
            "conversation": self.transcript.id,
            "client": self.transcript.client,
            "time": self.state.time or None,
            "branch": self.branch,
            "subject": self.subject,
            "messages": self.state.messages,
            "skipped_lines": self.skipped,
            "script": not self.state.by_person,
        }


def _as_of_last_change(state: ReadingState) -> ReadingState:
    """The state of a half-indexed transcript, with the file's time for that of its last message."""
    return replace(state, time=iso_time(state.signature[0] / 1e9))


def _by_conversation(hits: Sequence[Hit]) -> list[Hit]:
    """The matches ranked again: a conversation's best gains from its next two, which confirm it."""
    groups: defaultdict[str, list[Hit]] = defaultdict(list)
    for hit in hits:
        groups[hit.entry.file].append(hit)
    ranked = []
    for best, *others in groups.values():
        support = _SUPPORT_WEIGHT * sum(hit.score for hit in others[:2])
        ranked += [best._replace(score=best.score + support), *others]
    return sorted(ranked, key=lambda hit: -hit.score)


class ConversationSearch:
    """One project's past conversations. Threads may share it, and memory's search never waits for it."""

    def __init__(self, memory: Memory, patience: float = PATIENCE_SECONDS) -> None:
        """Each answer waits `patience` seconds for indexing, and leaves the rest to the builder."""
        self._memory, self._patience = memory, patience
        self._index = ConversationIndex(memory, memory.store(Scope.LOCAL))
        self._indexes = Indexes(memory, [self._index])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._indexes.turn(self._patience) as is_free:
            if is_free:
                self._index.file.close()

    @property
    def note(self) -> str:
        """What to say beside the last answer, if it may be incomplete."""
        return INCOMPLETE if self._index.pending else ""

    def sync(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Index all that has changed, however long it takes. Progress is in bytes."""
        self._indexes.sync(progress)

    def search(self, query: str, limit: int = 10, *, without: str | None = None) -> list[Said]:
        """The messages that match best. `without` is the id of a conversation to leave out."""
        if not query.strip():
            raise RefusedError("The query is empty. Give some words to look for.")
        index, parsed = self._index, SearchQuery.parse(query)

        def find(db: Connection) -> list[Said]:
            depth = max(limit, _WEIGHED_HITS)
            while True:
                hits = (
                    Request(parsed, depth, None).answer([IndexReader(index, db, None, None)]).hits
                )
                found = [self._said(hit.entry) for hit in _by_conversation(hits)]
                kept = [said for said in found if said.transcript.id != without]
                if len(kept) >= limit or len(found) < depth:
                    return kept[:limit]
                depth *= 4

        return self._answer(find)

    def latest(
        self, count: int | None = None, *, without: str | None = None
    ) -> list[PastConversation]:
        """The conversations, the latest first.

        With a `count`, scripts' runs only fill what is left, and older ones are not waited for.
        """
        index = self._index

        def find(db: Connection) -> list[PastConversation]:
            states = [
                (name, state if index.is_whole(name) else _as_of_last_change(state))
                for name, state in index.states.items()
                if state.messages
                and index.is_current(name)
                and index.transcripts[name].id != without
            ]
            states.sort(key=lambda pair: (pair[1].time, pair[1].signature[0]), reverse=True)
            chosen = {name for name, _ in sorted(states, key=lambda p: not p[1].by_person)[:count]}
            return [self._summary(db, name, state) for name, state in states if name in chosen]

        return self._answer(find, lambda: count is not None and index.has_read_latest(count + 1))

    def hidden(self) -> list[Transcript]:
        return [one for one in self._answer(self._ours) if self._index.source.is_hidden(one)]

    def find(self, id: str) -> Transcript:
        """The conversation, hidden or not, with this id or name, or with an id that begins or ends so."""
        client, _, part = id.strip().rpartition(" ")
        everything = [t for t in self._answer(self._ours) if client in ("", t.client)]
        found = [t for t in everything if t.id == part] or [
            t
            for t in everything
            if len(part) >= _SHORTEST_ID and part in (t.id[: len(part)], t.id[-len(part) :])
        ]
        if not found:
            raise NotFoundError(f"No conversation of this project has the id {id!r:.60}.")
        if len(ids := {transcript.key for transcript in found}) > 1:
            raise RefusedError(f"{len(ids):,} conversations fit {id!r:.60}. Give more of the id.")
        return found[0]

    def messages(self, transcript: Transcript) -> list[Said]:
        """All that was said in a conversation, in order."""
        name = str(transcript.path)

        def find(db: Connection) -> list[Said]:
            rows = db.execute(
                f"SELECT line, time, tag, text {_IN_FILE} ORDER BY line, m.key", (raw_name(name),)
            )
            found = [Said(transcript, n, time, bool(tag), text) for n, time, tag, text in rows]
            return found if self._index.is_current(name) else []

        found = self._answer(find)
        if self._index.source.is_hidden(transcript):
            raise RefusedError(f"The conversation {transcript.id} is hidden.")
        return found

    def hide(self, transcript: Transcript) -> None:
        """Keep a conversation out of search and `learn`. Its text leaves the index at once."""
        self._index.source.hide(transcript)
        self._answer(self._ours)

    def unhide(self, transcript: Transcript) -> None:
        if self._index.source.hide_if_opted_out(transcript):
            raise RefusedError(
                "pi ran it with GLMEM_DISABLED, which its transcript records for good."
            )
        self._index.source.exclusions.unhide(transcript.key)

    def _ours(self, _: Connection) -> list[Transcript]:
        return list(filter(self._index.is_ours, self._index.transcripts.values()))

    def _said(self, entry: Entry) -> Said:
        transcript = self._index.transcripts[entry.file]
        return Said(transcript, entry.line, entry.time, bool(entry.session), entry.text)

    def _summary(self, db: Connection, name: str, state: ReadingState) -> PastConversation:
        def prompt(order: str) -> str:
            sql = (
                f"SELECT substr(text, 1, 1000) {_IN_FILE} ORDER BY tag IS NULL,"
                f" length(CAST(text AS BLOB)) < {_SUBJECT_BYTES}, line {order} LIMIT 1"
            )
            return excerpt(" ".join(db.execute(sql, (raw_name(name),)).fetchone()[0].split()), 200)

        last = prompt("DESC" if self._index.is_whole(name) else "ASC")
        return PastConversation(self._index.transcripts[name], state, prompt("ASC"), last)

    def _answer(
        self, find: Callable[[Connection], list[T]], is_ready: Callable[[], bool] = lambda: False
    ) -> list[T]:
        """Catch up with the transcripts, and answer from the index. A corrupt one is rebuilt once."""
        index, began = self._index, time.monotonic()
        is_helped = is_building(self._memory, conversations=True)
        deadline = began + (min(_MOMENT_SECONDS, self._patience) if is_helped else self._patience)
        with self._indexes.turn(self._patience) as is_free:
            for _ in range(2 * is_free):
                index.scan()
                while not is_ready() and index_next([index], deadline):
                    if time.monotonic() >= deadline:
                        break
                if index.can_work and not index.file.is_temporary:
                    start_builder(self._memory, conversations=True)
                try:
                    with transaction(index.file.open()) as db:
                        index.follow_other_processes(db)
                        return find(db)
                except FAULTS as error:
                    index.failed(error)
        return []

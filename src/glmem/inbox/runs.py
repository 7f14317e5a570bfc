"""A run of calls to the model: planned whole before anything is sent, and saved after each reply."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple, Protocol

from glmem.inbox.model import (
    TIMEOUT_SECONDS,
    CallError,
    ModelCommand,
    ReplyError,
    StoppedError,
    UnfitError,
)
from glmem.store.access import StoreAccess
from glmem.store.activity import EventKind
from glmem.store.disk.locations import make_private
from glmem.store.disk.locking import file_lock
from glmem.store.errors import BusyError, FileError
from glmem.store.journal import rows
from glmem.store.journal.database import Connection
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.proposals import Proposal, Proposals, still_valid
from glmem.text.display import compact, counted
from glmem.text.tokens import estimate_tokens

# How far `learn` and `tidy` have come, and the calls that they made. No text is kept here.

_DAY = 24 * 3600


class Bookmark(NamedTuple):
    lines: int = 0
    size: int = 0
    """The file's size once it is read to its end, which spares opening it again. Until then, 0."""
    failures: int = 0
    """How many calls about it have failed since the last that worked."""


@dataclass(frozen=True)
class Progress:
    memory: StoreAccess

    def bookmarks(self) -> dict[str, Bookmark]:
        """How far each of this project's conversations has been read, by its key."""

        def find(db: Connection) -> dict[str, Bookmark]:
            sql = (
                "SELECT conversation, lines, size, failures FROM conversations_read WHERE store = ?"
            )
            found = db.execute(sql, (rows.find_store(db, self.memory.store(Scope.LOCAL)),))
            return {key: Bookmark(*bookmark) for key, *bookmark in found}

        return self.memory.database.read(find)

    def set_bookmarks(self, db: Connection, bookmarks: Mapping[str, Bookmark]) -> None:
        store = rows.store_id(db, self.memory.store(Scope.LOCAL))
        db.executemany(
            "INSERT OR REPLACE INTO conversations_read VALUES (?, ?, ?, ?, ?)",
            [(store, rows.storable(key), *bookmark) for key, bookmark in bookmarks.items()],
        )

    def count_failure(self, keys: Iterable[str], by: int = 1) -> None:
        """Count a failed call against these conversations. With `by` 0, only note that they were seen."""
        known = self.bookmarks() if (keys := list(keys)) else {}
        before = {key: known.get(key, Bookmark()) for key in keys}
        after = {key: mark._replace(failures=mark.failures + by) for key, mark in before.items()}
        if after:
            self.memory.database.write(lambda db: self.set_bookmarks(db, after))

    def tally(self) -> str:
        """What became of this project's conversations in all runs so far; empty before the first."""
        marks = self.bookmarks().values()
        failed = sum(mark.failures > 0 for mark in marks)
        read = sum(mark.lines > 0 and not mark.failures for mark in marks)
        return _tally(read, len(marks) - read - failed, failed)

    def tidied(self) -> set[str]:
        """The ids of the entries that were sent. An edit gives an entry a new one."""

        def find(db: Connection) -> set[str]:
            ids = rows.store_ids(db, self.memory.stores)
            sql = f"SELECT entry FROM entries_tidied WHERE store IN {ids}"
            return {id for (id,) in db.execute(sql)}

        return self.memory.database.read(find)

    def set_tidied(self, db: Connection, entries: Iterable[Entry]) -> None:
        stores: dict[Scope, int] = {}
        for entry in entries:
            if entry.scope not in stores:
                stores[entry.scope] = rows.store_id(db, self.memory.store(entry.scope))
            sql = "INSERT OR IGNORE INTO entries_tidied VALUES (?, ?)"
            db.execute(sql, (stores[entry.scope], entry.id))

    def count_call(self, *, automatic: bool) -> None:
        """Record a call before it is made, so that one that crashes counts too."""
        sql = "INSERT INTO model_calls (time, automatic) VALUES (?, ?)"
        self.memory.database.write(lambda db: db.execute(sql, (time.time(), automatic)))

    def calls_ever(self) -> int:
        return self._count("1")

    def automatic_calls_today(self) -> int:
        """How many calls `auto_learn` made in the last 24 hours, in all projects."""
        return self._count(f"automatic AND time > {time.time() - _DAY}")

    def _count(self, condition: str) -> int:
        sql = f"SELECT count(*) FROM model_calls WHERE {condition}"
        return int(self.memory.database.read(lambda db: db.execute(sql).fetchone()[0]))


# Planning a run, and making its calls.

MOST_CALLS = 10
AUTOMATIC_CALLS_A_DAY = 5
_FAILURES_IN_A_ROW = 2


class Call(Protocol):
    @property
    def prompt(self) -> str: ...

    @property
    def subjects(self) -> Sequence[str]:
        """The keys of the conversations that it covers. If it fails, later calls about those are skipped."""

    def proposals(self, reply: str) -> Iterable[Proposal | UnfitError]:
        """What the reply proposes. Raises ReplyError if none of it can be used."""

    def mark_done(self, db: Connection) -> None: ...


@dataclass(frozen=True)
class Plan:
    name: str
    """`learn` or `tidy`."""
    command: ModelCommand
    calls: Sequence[Call]
    is_capped: bool
    """Whether more is left for another run."""
    calls_before: int
    skipped: Sequence[str] = ()
    """The keys of the conversations that have nothing to learn from, such as a script's."""

    @classmethod
    def of(cls, memory: Memory, name: str, calls: Iterator[Call], most: int) -> Plan:
        command, before = ModelCommand.of(memory), Progress(memory).calls_ever()
        planned = list(islice(calls, most + 1))
        return cls(name, command, planned[:most], len(planned) > most, before)

    @property
    def tokens(self) -> int:
        return sum(estimate_tokens(call.prompt) for call in self.calls)

    @property
    def summary(self) -> str:
        """What the person is told before anything is sent."""
        if not self.calls:
            return {
                "learn": "Nothing to learn from: this project has no conversation that is unread.",
                "tidy": "Nothing to tidy: long-term memory has no entry that is new or changed.",
            }[self.name]
        what = "this project's unread conversations" if self.name == "learn" else "long-term memory"
        more = " That is one run's cap: the next goes on from there." if self.is_capped else ""
        return (
            f"{self.name} sends {what} in {counted(len(self.calls), 'call')}, about "
            f"{compact(self.tokens)} tokens in all, to `{self.command}`.{more}"
        )


@dataclass
class RunOutcome:
    calls: int = 0
    proposed: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    is_complete: bool = False
    read: int = 0
    """This and the next two count conversations."""
    skipped: int = 0
    failed: int = 0

    @property
    def summary(self) -> str:
        sentences = [f"{counted(self.proposed, 'proposal')} from {counted(self.calls, 'call')}."]
        sentences += [f"Dropped {count:,}: it {why}." for why, count in self.dropped.items()]
        sentences += filter(None, [_tally(self.read, self.skipped, self.failed)])
        if not self.is_complete:
            sentences.append("The next run goes on where this one stopped.")
        return " ".join(sentences)


def _tally(read: int, skipped: int, failed: int) -> str:
    counts = f"Conversations: {read:,} read, {skipped:,} skipped, {failed:,} failed."
    return counts if read or skipped or failed else ""


@contextlib.contextmanager
def only_run(memory: Memory) -> Iterator[None]:
    """Hold the lock that allows one run at a time, across all projects. Raises BusyError."""
    with contextlib.ExitStack() as held:
        path = make_private(memory.dirs.data) / "model-calls.lock"
        try:
            held.enter_context(file_lock(path, wait=0, mode=0o600))
        except FileError as error:
            if error.__cause__:
                raise
            raise BusyError("Another learn or tidy is running. Wait until it ends.") from None
        yield


def run(
    memory: Memory,
    plan: Plan,
    *,
    timeout: float = TIMEOUT_SECONDS,
    automatic: bool = False,
    stop: threading.Event | None = None,
    advance: Callable[[RunOutcome], None] = lambda _: None,
) -> RunOutcome:
    """Make the calls. One that fails changes nothing, and is made again by the next run."""
    outcome, progress = RunOutcome(skipped=len(plan.skipped)), Progress(memory)
    read, blocked, failures, stop = set[str](), set[str](), 0, stop or threading.Event()
    ask = partial(plan.command.ask, timeout=timeout, stop=stop)
    plan.command.arguments()
    with only_run(memory):
        if progress.calls_ever() != plan.calls_before:
            raise BusyError(
                "Another learn or tidy ran meanwhile, so nothing was sent. Start again."
            )
        progress.count_failure(plan.skipped, by=0)
        for call in plan.calls:
            if failures == _FAILURES_IN_A_ROW or stop.is_set():
                return outcome
            if automatic and progress.automatic_calls_today() >= AUTOMATIC_CALLS_A_DAY:
                return outcome
            if not blocked.isdisjoint(call.subjects):
                blocked.update(call.subjects)  # Only the failed call's own count as failed.
                continue
            progress.count_call(automatic=automatic)
            outcome.calls += 1
            try:
                _make(memory, plan, call, outcome, ask)
                failures = 0
                read.update(call.subjects)
            except (ReplyError, CallError) as error:
                outcome.errors.append(f"Call {outcome.calls}: {error}")
                progress.count_failure(call.subjects)
                blocked.update(call.subjects)
                outcome.failed += len(call.subjects)
                failures += 1
            except StoppedError:
                return outcome
            outcome.read = len(read - blocked)
            advance(outcome)
    outcome.is_complete = not (plan.is_capped or outcome.errors)
    return outcome


def _make(
    memory: Memory, plan: Plan, call: Call, outcome: RunOutcome, ask: Callable[[str], str]
) -> None:
    """Make one call, which shows in Activity however it ends."""
    kind, result = EventKind.ERROR, "it was interrupted"
    try:
        found = list(call.proposals(ask(call.prompt)))
        outcome.dropped.update(str(one) for one in found if isinstance(one, UnfitError))
        new = _new_among(memory, [one for one in found if isinstance(one, Proposal)])

        def save(db: Connection) -> None:
            Proposals(memory).insert(db, new)
            call.mark_done(db)

        memory.database.write(save)
        outcome.proposed += len(new)
        kind, result = EventKind.READ, counted(len(new), "proposal")
    except (ReplyError, CallError) as error:
        result = str(error)
        raise
    finally:
        sent = f"{plan.name} sent {compact(estimate_tokens(call.prompt))} tokens"
        memory.activity.record(kind, f"{sent} to {plan.command.name}: {result}")


def _new_among(memory: Memory, proposals: list[Proposal]) -> list[Proposal]:
    """The proposals that are not waiting or rejected in any wording, and whose entries are unchanged."""
    inbox, new = Proposals(memory), []
    known = {_aim(one) for one in (*inbox.undecided(), *inbox.rejected())}
    for proposal, _, _ in still_valid(proposals, lambda s, file: memory.store(s).read(file)):
        if _aim(proposal) not in known:
            known.add(_aim(proposal))
            new.append(proposal)
    return new


def _aim(proposal: Proposal) -> object:
    if proposal.by.interface != "tidy":
        return proposal.substance
    return bool(proposal.cues), bool(proposal.before), frozenset(proposal.entries)

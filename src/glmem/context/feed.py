"""The feed: what one conversation is told, as a snapshot that stays the same and updates after it.

A provider caches a prompt by its prefix, so additions go to the end of the conversation. Text that
someone took away is withdrawn: taken back where the client can do that, even though it loses the
cache, and otherwise named in a notice.

A prompt is `catch_up`, which evaluates trust and the settings once, and then `deliver`.
"""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from glmem.context import auto_recall, render
from glmem.context.injection import InjectionSettings
from glmem.context.render import Cause, Update, UpdateItem
from glmem.context.tracker import Losses, Shown, Tracker
from glmem.safety.secrets import mask
from glmem.search.automatic import Lead
from glmem.search.evidence import is_small_talk
from glmem.store.errors import GlmemError
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.text.display import counted, excerpt
from glmem.text.tokens import estimate_tokens

if TYPE_CHECKING:
    from glmem.context.snapshot import Context
    from glmem.search.recall import Recall

UPDATE_TOKENS = 500
"""More news than this brings a new snapshot, where the old one can be taken back."""
LEAST_ALLOWANCE = 4000
"""All updates together may take as many tokens as the budget, and at least this many."""
LAST_PURGE = "last-purge"
"""A file in the data folder that changes with every purge."""
_MOST_NAMED = 12
"""A notice names this many withdrawn entries, and counts the rest."""
_CHARACTERS_PER_TOKEN = 4
"""No text has more, so a limit in characters can be kept by counting tokens."""
_STATE_VERSION = 3


class AppendOnly(NamedTuple):
    """The limits, in characters, of a client that can only add text to its conversation."""

    snapshot_room: int | None = None
    update_room: int = 10_000


class Feed:
    """Decides what one conversation is told, for any client."""

    def __init__(
        self,
        memory: Memory,
        env: Mapping[str, str] = os.environ,
        *,
        recall: Callable[[], Recall] | None = None,
        has_tools: bool = True,
        append_only: AppendOnly | None = None,
        state: Mapping[str, Any] | None = None,
    ) -> None:
        """It goes on from an append-only feed's `state` if that is usable, or else takes a snapshot.

        Without `recall`, which is called only when it is needed, nothing is recalled.
        """
        self._memory, self._env, self._recall = memory, env, recall
        self.has_tools = has_tools
        """Whether the model is offered the memory tools."""
        self.recalled = 0
        """How many entries have been recalled in all."""
        self.problems: list[str] = []
        self.text = ""
        """The snapshot; empty if an earlier process took it."""
        self._unsent: list[Update] = []
        """The snapshot or a notice, until it is delivered."""
        self._leads: Mapping[str, Lead] = {}
        self._spent = 0
        """The tokens of the updates that cannot be taken back."""
        self._rooms = append_only or AppendOnly()
        loaded = self._load(state) if state else None
        self._tracker = loaded or Tracker()
        self._retraction = None if append_only else _Retraction(memory, self._tracker)
        self._is_delivered = bool(loaded)
        if not loaded:
            self._take_snapshot()

    @cached_property
    def injection(self) -> InjectionSettings:
        """Trust and the settings, as they were at the latest prompt or tool call."""
        return InjectionSettings.of(self._memory, self._env)

    @property
    def updates(self) -> list[Update]:
        """The updates that go with every request. An append-only client keeps its own."""
        return self._retraction.updates if self._retraction else []

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text) + self._update_tokens

    @property
    def whole_ids(self) -> set[str]:
        """The entries that the model was given in full, and so may overwrite."""
        return {shown.id for shown in self._tracker.shown.values() if shown.is_whole}

    def count(self, scope: Scope) -> int:
        """How many entries of one store the conversation has from this feed."""
        return sum(shown.scope is scope for shown in self._tracker.shown.values())

    def is_worded_for(self, injection: InjectionSettings) -> bool:
        """Whether `text` and `updates` were made under these settings."""
        return self._retraction is not None and self._retraction.is_worded_for(injection)

    def saw(self, ids: Iterable[str]) -> None:
        """Note entries that the model has from a tool, so that they are not recalled."""
        self._tracker.seen.update(ids)

    def note_finished_tasks(self) -> None:
        """Note the tasks that are ticked, which may then be cleared without costing the cache."""
        if self._retraction:
            self._retraction.has_lost_a_task()

    # A conversation's events

    def renew(self) -> None:
        """Start again, for a conversation that has lost its past, as in compaction."""
        self.injection = InjectionSettings.of(self._memory, self._env)
        self.updates.clear()
        self._tracker.seen.clear()
        self._spent = 0
        self._take_snapshot()

    def catch_up(self, written: Set[str], removed: Set[str]) -> None:
        """Follow the files and the settings. The ids are the agent's own changes since last time."""
        self.injection = InjectionSettings.of(self._memory, self._env)
        losses = self._tracker.follow(self._memory, self.injection, written, removed)
        self.problems = list(dict.fromkeys([*self.problems, *losses.problems]))
        if self._retraction:
            is_outdated = losses.has_a_file_changed and not self._is_delivered
            if is_outdated or not self._retraction.take_back(losses, self._basis()):
                self._take_snapshot()
        elif self._is_delivered:
            self._queue_notice(losses.gone.values())
        else:
            self._take_snapshot()

    def deliver(self, prompt: str = "") -> list[Update]:
        """After `catch_up`: what the model now sees for the first time, the snapshot included."""
        new = self._news()
        # Small talk leaves the leads as they are, since the work on the last prompt goes on.
        if not is_small_talk(prompt):
            new += self._recall_for(Cause.PROMPT, [prompt])
        return self._hand_over(new)

    def after_tool(self, call: str, paths: Sequence[str] = (), error: str = "") -> list[Update]:
        """What the files that a tool used, and the output of a command that failed, bring."""
        # Evaluated afresh, since a flag that is turned off in the middle of a run must hold at once.
        self.injection = InjectionSettings.of(self._memory, self._env)
        new = self._recall_for(Cause.FILE, paths) if any(paths) else []
        new += self._recall_for(Cause.ERROR, [error]) if error else []
        for update in new:
            update.call = call
        return self._hand_over(new) if new else []

    # Saving, for a client whose every event is a new process

    def state(self) -> dict[str, Any]:
        """All that the next process needs, as JSON values. It holds no entry's text."""
        return self._tracker.state() | {
            "version": _STATE_VERSION,
            "leads": dict(self._leads),
            "standing": self._standing,
            "spent": self._spent,
            "recalled": self.recalled,
        }

    def _load(self, state: Mapping[str, Any]) -> Tracker | None:
        """None, with nothing taken over, if the state is damaged or from another version."""
        with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
            if state["version"] == _STATE_VERSION:
                tracker, standing = Tracker.load(state), dict(state["standing"])
                leads = {id: Lead(*lead) for id, lead in state["leads"].items()}
                self._spent, self.recalled = int(state["spent"]), int(state["recalled"])
                self._leads, self._standing = leads, standing
                return tracker
        return None

    # The snapshot

    def _take_snapshot(self) -> None:
        basis = self._basis()  # First, so that a purge during the build is not missed.
        context = self._build()
        self.text, self.problems = context.text, context.problems
        self.long_term_left_out = context.long_term_left_out
        snapshot = Update(Cause.START, (UpdateItem(e, "") for e in context.entries), more=self.text)
        self._unsent, self._is_delivered = [snapshot] if self.text else [], False
        self._standing = _standing(self.injection)
        if self._retraction:
            self._retraction.begin(snapshot, basis, context.tasks)
        self._tracker.begin(snapshot, context.documents, self.updates)
        if self._retraction:
            self._retraction.drop_uncorrected()

    def _build(self) -> Context:
        from glmem.context.snapshot import build_context  # Most prompts' hooks are spared it.

        room = self._rooms.snapshot_room
        return build_context(
            self._memory,
            has_tools=self.has_tools,
            at_most=room and room // _CHARACTERS_PER_TOKEN,
            injection=self.injection,
        )

    def _basis(self) -> _SnapshotBasis:
        return _SnapshotBasis.of(self._memory, self.injection, self.has_tools)

    # Updates

    def _queue_notice(self, gone: Iterable[Shown]) -> None:
        """Say what no longer holds. A store whose flag or trust changed is given again as news."""
        before, self._standing = self._standing, _standing(self.injection)
        changed = [scope for scope in Scope if before.get(scope) != self._standing[scope]]
        lines = [f"- All {s} memory given before." for s in changed if before.get(s) != "off"]
        lines += _describe(self._memory, [shown for shown in gone if shown.scope not in changed])
        self._unsent += self._add(Update(Cause.WITHDRAWAL, more="\n".join(lines)))
        if changed:
            self._tracker.show_again(set(changed), self._build().entries)

    def _news(self) -> list[Update]:
        waiting, self._tracker.waiting = self._tracker.waiting, {}
        if self._retraction:
            news = _fit_news(waiting, UPDATE_TOKENS, self.injection)
            if len(news.items) == len(waiting):
                return self._add(news)
            self._take_snapshot()
            return []
        notices = sum(u.tokens for u in self._unsent if u.cause is Cause.WITHDRAWAL)
        room = self._rooms.update_room // _CHARACTERS_PER_TOKEN - auto_recall.MOST_TOKENS - notices
        room = int(min(room, self._allowance - self._spent))
        in_project = self.injection.in_project
        reserved = len(render.left_out(len(waiting), in_project=in_project))
        news = _fit_news(waiting, room - reserved, self.injection)
        if left_out := len(waiting) - len(news.items):
            news.more = render.left_out(left_out, in_project=in_project)
        return self._add(news) if news.items or news.tokens <= room else []

    def _recall_for(self, cause: Cause, texts: Sequence[str]) -> list[Update]:
        is_on = self._memory.config.auto_recall and any(map(self.injection.injects, Scope))
        has_room = self._spent + auto_recall.MOST_TOKENS <= self._allowance
        if not (self._recall and is_on and has_room):
            return []
        skip = self._tracker.known_ids
        found = auto_recall.bring(
            self._recall(), self.injection, cause, texts, skip=skip, leads=self._leads
        )
        if cause is Cause.PROMPT:
            self._leads = found.leads
        self.recalled += len(found.update.items)
        return self._add(found.update)

    def _add(self, update: Update) -> list[Update]:
        """Count an update as shown. Gives it, unless it is empty."""
        if not (update.items or update.more):
            return []
        self._tracker.note(update)
        if self._retraction:
            self._retraction.updates.append(update)
        else:
            self._spent += update.tokens
        return [update]

    def _hand_over(self, new: list[Update]) -> list[Update]:
        if self._retraction:
            if not self._retraction.trim(self._allowance):
                self._take_snapshot()
            new = [update for update in new if update in self.updates]
        unsent, self._unsent, self._is_delivered = self._unsent, [], True
        return [*unsent, *new]

    @property
    def _allowance(self) -> float:
        """Past this many tokens old updates are cleared, or else only notices are added."""
        return max(self.injection.budget, LEAST_ALLOWANCE) if self.injection.budget else math.inf

    @property
    def _update_tokens(self) -> int:
        return self._retraction.tokens if self._retraction else self._spent


class _SnapshotBasis(NamedTuple):
    """What a snapshot depends on besides its entries. A change to any of it calls for a new one."""

    injection: InjectionSettings
    has_tools: bool
    last_purge: bytes
    """A purge can reach any text, even one that the agent itself removed."""

    @classmethod
    def of(cls, memory: Memory, injection: InjectionSettings, has_tools: bool) -> _SnapshotBasis:
        with contextlib.suppress(OSError):
            return cls(injection, has_tools, (memory.dirs.data / LAST_PURGE).read_bytes())
        return cls(injection, has_tools, b"")


class _Retraction:
    """The policy for a client that rebuilds each request, and so can take text back.

    It holds the updates that go with every request, and takes entries out of them. The snapshot can
    only be replaced whole, which is left to the feed.
    """

    def __init__(self, memory: Memory, tracker: Tracker) -> None:
        self._memory, self._tracker = memory, tracker
        self.updates: list[Update] = []
        self._basis: _SnapshotBasis | None = None
        self._tasks: set[str] = set()
        """The open tasks that the snapshot shows."""

    @property
    def tokens(self) -> int:
        return sum(update.tokens for update in self.updates)

    def is_worded_for(self, injection: InjectionSettings) -> bool:
        return self._basis is not None and self._basis.injection == injection

    def begin(self, snapshot: Update, basis: _SnapshotBasis, tasks: Iterable[str]) -> None:
        """A new snapshot replaces all news. What was recalled stays, unless it is gone or repeated."""
        may_stay = self.is_worded_for(basis.injection)
        self.updates = [update for update in self.updates if may_stay and update.cause.is_recall]
        self._drop(snapshot.items.keys() | (self._keys() - self._tracker.shown.keys()))
        self._basis, self._tasks = basis, set(tasks)

    def take_back(self, losses: Losses, basis: _SnapshotBasis) -> bool:
        """Take what no longer holds out of the updates. False if it needs a new snapshot instead."""
        is_in_snapshot = (
            losses.is_other_text_stale or losses.gone.keys() & self._tracker.in_snapshot
        )
        if is_in_snapshot or basis != self._basis or self.has_lost_a_task():
            return False
        self._drop(losses.gone.keys())
        return True

    def trim(self, allowance: float) -> bool:
        """Clear the oldest updates once they pass `allowance`. False if that needs a new snapshot.

        Half the allowance goes in one step, since each step loses the provider's cache.
        """
        if (tokens := self.tokens) <= allowance:
            return True
        cleared, before = [], self._keys()
        while tokens > allowance / 2:
            cleared.append(self.updates.pop(0))
            tokens -= cleared[-1].tokens
        self._tracker.forget(before - self._keys())
        self.drop_uncorrected()
        return not any(update.cause is Cause.NEWS for update in cleared)

    def drop_uncorrected(self) -> None:
        """Take out the recalled entries whose correction the conversation no longer has."""
        known = self._tracker.known_ids | {""}
        items = (pair for update in self.updates for pair in update.items.items())
        self._drop({k for k, item in items if item.corrected_by not in known})

    def has_lost_a_task(self) -> bool:
        """Whether a task of the snapshot was deleted while open. One that is found ticked is let go."""
        if not self._tasks:
            return False
        try:
            items = self._memory.scratchpad.items()
        except GlmemError:
            return True
        self._tasks -= {item.text for item in items if item.done}
        return not self._tasks <= {item.text for item in items}

    def _keys(self) -> set[str]:
        return {k for update in self.updates for i in update.items for k in update.held_by(i)}

    def _drop(self, keys: Set[str]) -> None:
        before = self._keys()
        for u in self.updates:
            u.items = {k: item for k, item in u.items.items() if keys.isdisjoint(u.held_by(k))}
        self.updates = [update for update in self.updates if update.items]
        self._tracker.forget(before - self._keys())


def _standing(injection: InjectionSettings) -> dict[str, str]:
    """For each store, whether it is `on`, `untrusted` or `off`."""
    return {
        scope: ("on" if injection.trusts(scope) else "untrusted")
        if injection.injects(scope)
        else "off"
        for scope in Scope
    }


def _fit_news(waiting: Mapping[str, Entry], tokens: int, injection: InjectionSettings) -> Update:
    """The best of the waiting entries that fit into `tokens`, in the order in which they came."""
    best_first = list(waiting)
    if len(waiting) > 1:  # Most prompts have less, and their hook is spared the import.
        from glmem.context.budget import rank

        ranks = {k: rank(e, trusted=injection.trusts(e.scope)) for k, e in waiting.items()}
        best_first.sort(key=ranks.__getitem__, reverse=True)
    room, texts = tokens - Update(Cause.NEWS).tokens, {}
    for k in best_first:
        text = render.single(waiting[k], injection)
        if (room := room - estimate_tokens(text + "\n")) < 0:
            break
        texts[k] = text
    news = Update(Cause.NEWS)
    news.items = {k: UpdateItem(entry, texts[k]) for k, entry in waiting.items() if k in texts}
    return news


def _describe(memory: Memory, gone: Sequence[Shown]) -> list[str]:
    """A notice's lines: each entry by its first words, from the history, unless it was purged."""
    named = gone[:_MOST_NAMED]
    try:
        known = memory.history.removed({shown.id for shown in named}) if named else {}
    except GlmemError:
        known = {}
    lines = []
    for shown in named:
        where = f"{shown.scope} {shown.file}, {(shown.time or 'undated')[:10]}"
        entry = known.get(shown.id)
        words = f"“{excerpt(mask(entry.text), 40)}”" if entry else "its text is no longer kept"
        lines.append(render.inert(f"- [{shown.id}, {excerpt(where)}] {words}"))
    if more := len(gone) - len(named):
        files = ", ".join(sorted({f"{s.scope} {s.file}" for s in gone[_MOST_NAMED:]}))
        rest = f"{counted(more, 'more entry', 'more entries')} of {excerpt(files, 200)}"
        lines.append(render.inert(f"- {rest}. Read the file again before relying on it."))
    return lines

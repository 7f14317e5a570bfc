"""The feed: what one conversation is told, as a snapshot that stays the same and updates after it.

A provider caches a prompt by its prefix, and binds signed thinking to it, so additions go to the end
and nothing is cleared to make room. Text that someone took away is withdrawn: taken back where the
client can do that, even though it loses the cache, and otherwise named in a notice.

Every event begins with `go_to`. A prompt is then `catch_up`, which evaluates trust and the settings
once, and `deliver`.
"""

from __future__ import annotations

import contextlib
import math
import os
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from glmem.context import auto_recall, render
from glmem.context.injection import InjectionSettings
from glmem.context.render import Cause, PromptSection, Update, UpdateItem
from glmem.context.tracker import Losses, Shown, Tracker
from glmem.review.overruled import says_change
from glmem.safety.secrets import mask
from glmem.search.evidence import is_small_talk
from glmem.search.work import Work
from glmem.store.disk.file_io import read_bytes
from glmem.store.disk.locations import Dirs
from glmem.store.errors import GlmemError
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.text.display import counted, excerpt
from glmem.text.terms import terms_of
from glmem.text.tokens import estimate_tokens

if TYPE_CHECKING:
    from glmem.context.holds import CommandRules
    from glmem.context.snapshot import Context
    from glmem.search.recall import Recall

LEAST_ALLOWANCE = 4000
"""Once updates have taken as many tokens as the budget, and at least this many, they become sparing."""
_CORRECTION_TOKENS = 500
"""News that comes with a withdrawal has at least this much room, since it may be the correction."""
LAST_PURGE = "last-purge"
"""A file in the data folder that changes with every purge."""
_MOST_NAMED = 12
"""A notice names this many withdrawn entries, and counts the rest."""
_CHARACTERS_PER_TOKEN = 4
"""No text has more, so a limit in characters can be kept by counting tokens."""
_COMPARED_TERMS = 40
_OFF, _UNTRUSTED = "off", "untrusted "
_STATE_VERSION = 4


class AppendOnly(NamedTuple):
    """The limits, in characters, of a client that can only add text to its conversation."""

    snapshot_room: int | None = None
    update_room: int = 10_000
    hides_rewinds: bool = False
    """Whether a rewind shows only after the prompt that follows it has been sent."""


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
        mark: str = "",
    ) -> None:
        """It goes on from an earlier feed's `state` if that is usable, or else takes a snapshot.

        Without `recall`, which is called only when it is needed, nothing is recalled. `mark` is for
        a new conversation: see `go_to`.
        """
        self._memory, self._env, self._recall = memory, env, recall
        self.has_tools = has_tools
        """Whether the model is offered the memory tools."""
        self.recalled = 0
        """How many entries have been recalled in all."""
        self.problems: list[str] = []
        self.text = ""
        """The snapshot; empty if an earlier process gave it to an append-only client."""
        self.long_term_left_out = 0
        self._unsent: list[Update] = []
        """The snapshot or a notice, until it is delivered."""
        self._tally = auto_recall.Tally()
        self._untold = 0
        """How many entries were news and were left out."""
        self._has_withdrawn = False
        self._standing: dict[str, str] = {}
        self._rooms = append_only
        self._tracker = Tracker()
        self._tracker.mark = mark
        self._retraction = None if append_only else _Retraction(memory, self._tracker)
        self._is_delivered = bool(state and self._load(state))
        if not self._is_delivered:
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

    @property
    def seen_ids(self) -> set[str]:
        """The entries that the model wrote, or read with a tool."""
        return set(self._tracker.seen)

    @property
    def is_delivered(self) -> bool:
        """Whether the model has been given the present snapshot."""
        return self._is_delivered

    @property
    def is_behind(self) -> bool:
        """Whether something urgent found no room, so that it is worth catching up before a prompt."""
        return bool(self._tracker.urgent)

    @property
    def mark(self) -> str:
        return self._tracker.mark

    @property
    def marks(self) -> set[str]:
        """The points of the conversation that a rewind would matter to."""
        return {*self._tracker.turns, self._tracker.mark} - {""}

    def count(self, scope: Scope) -> int:
        """How many entries of one store the conversation has from this feed."""
        return sum(shown.scope is scope for shown in self._tracker.shown.values())

    def is_worded_for(self, injection: InjectionSettings) -> bool:
        """Whether `text` and `updates` were made under these settings."""
        return self._retraction is not None and self._retraction.is_worded_for(
            _settings_of(self._memory, injection)
        )

    def saw(self, ids: Iterable[str]) -> None:
        """Note entries that the model has from a tool, so that they are not recalled."""
        self._tracker.saw(ids)

    def note_finished_tasks(self) -> None:
        """Note the tasks that are ticked, which may then be cleared without costing the cache."""
        if self._retraction:
            self._retraction.has_lost_a_task()

    # A conversation's events

    def go_to(self, mark: str, dropped: Set[str] = frozenset()) -> None:
        """Note where the conversation is, by a name that its client gives to that point.

        What was told at the `dropped` points, which a rewind took out, counts as not told.
        """
        undone = self._tracker.rewind(dropped)
        self._tracker.go_to(mark)
        for turn in undone:
            self._standing = turn.standing or self._standing
        if self._retraction:
            self._retraction.rewind(dropped)
        elif any(turn.has_snapshot for turn in undone):
            self.renew()

    def renew(self) -> None:
        """Start again, for a conversation that has lost its past, as in compaction."""
        self.injection = InjectionSettings.of(self._memory, self._env)
        self.updates.clear()
        self._tracker.seen.clear()
        self._tracker.turns.clear()
        self._untold = 0
        self._take_snapshot()

    def catch_up(self, written: Set[str], removed: Set[str]) -> None:
        """Follow the files and the settings. The ids are the agent's own changes since last time."""
        self.injection = InjectionSettings.of(self._memory, self._env)
        losses = self._tracker.follow(self._memory, self.injection, written, removed)
        self.problems = list(dict.fromkeys([*self.problems, *losses.problems]))
        self._has_withdrawn |= bool(losses.gone)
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
        if self._rooms and self._rooms.hides_rewinds and not is_small_talk(prompt):
            self._tracker.doubt(_short_checksums(prompt))
        return self._hand_over([*new, *self._recall_for(prompt)])

    def match_again(self, prompt: str) -> list[Update]:
        """What the latest prompt brings, now that a rewind before it has come to light."""
        spent = self._tally.entries
        new = self._recall_for(prompt, auto_recall.MOST_IN_ALL - spent)
        self._tally = self._tally._replace(entries=self._tally.entries + spent)
        return new

    def after_tool(self, call: str, work: Work) -> list[Update]:
        """What a step of the agent's work brings. It follows the result of `call`."""
        # Evaluated afresh, since a flag that is turned off in the middle of a run must hold at once.
        self.injection = InjectionSettings.of(self._memory, self._env)
        new = self._recall_for(work)
        for update in new:
            update.call = call
        return self._hand_over(new) if new else []

    def hold(
        self, call: str, line: str, rules: CommandRules, reply: str
    ) -> tuple[bool, list[Update]]:
        """Whether a shell line must wait, and what the model is newly given for it.

        `reply` names the model's reply that made the call, if that is known. The model reads nothing
        between the calls of one reply, so an entry holds all of those that it names.
        """
        self.injection = InjectionSettings.of(self._memory, self._env)
        named, seen = rules.naming(line, self.injection), self._tracker.seen
        if not (new := [rule for rule in named if rule.key not in seen]):
            return bool(reply) and any(f"{rule.key} in {reply}" in seen for rule in named), []
        # Among what was seen, so that a rewind and a compaction take it back with the rest.
        self.saw(key for rule in new for key in (rule.key, f"{rule.key} in {reply}"))
        from glmem.context.holds import update_for  # A prompt's hook is spared it.

        update = update_for(self._memory, new, self.injection)
        update.call = call
        return True, self._hand_over(self._add(update))

    # Saving, for a conversation that another process will go on with

    def state(self) -> dict[str, Any]:
        """All that the next process needs, as JSON values. An append-only feed's holds no text."""
        return self._tracker.state() | {
            "version": _STATE_VERSION,
            "tally": self._tally,
            "standing": self._standing,
            "counts": [self.recalled, self._untold, self.long_term_left_out],
            "sent": self._retraction and [self.text, self._retraction.state()],
        }

    @property
    def may_hold_purged_text(self) -> bool:
        """Whether there was a purge since the snapshot, so that `state` must not be written down."""
        return self._retraction is not None and self._retraction.is_before(last_purge(self._memory))

    def _load(self, state: Mapping[str, Any]) -> bool:
        """False, with nothing taken over, if the state is damaged or from another version."""
        with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
            if state["version"] == _STATE_VERSION:
                tracker, standing = Tracker.load(state), dict(state["standing"])
                tally = auto_recall.Tally.load(state["tally"])
                recalled, untold, left_out = map(int, state["counts"])
                if self._retraction:
                    text, sent = state["sent"]
                    self._retraction = _Retraction.load(self._memory, tracker, sent)
                    self.text = str(text)
                self.recalled, self._untold, self.long_term_left_out = recalled, untold, left_out
                self._tracker, self._tally, self._standing = tracker, tally, standing
                return True
        return False

    # The snapshot

    def _take_snapshot(self) -> None:
        basis = self._basis()  # First, so that a purge during the build is not missed.
        context = self._build(self._rooms and self._rooms.snapshot_room)
        self.text, self.problems = context.text, context.problems
        self.long_term_left_out = context.long_term_left_out
        snapshot = Update(Cause.START, (UpdateItem(e, "") for e in context.entries), more=self.text)
        self._unsent, self._is_delivered = [snapshot] if self.text else [], False
        self._standing = _standing(self._memory, self.injection)
        if self._retraction:
            self._retraction.begin(snapshot, basis, context.tasks)
        self._tracker.begin(snapshot, context.documents, self.updates)
        self._tracker.turn.has_snapshot = True
        if self._retraction:
            self._retraction.drop_uncorrected()

    def _build(self, room: int | None) -> Context:
        from glmem.context.snapshot import build_context  # Most prompts' hooks are spared it.

        return build_context(
            self._memory,
            has_tools=self.has_tools,
            at_most=room and room // _CHARACTERS_PER_TOKEN,
            injection=self.injection,
        )

    def _basis(self) -> _SnapshotBasis:
        settings = _settings_of(self._memory, self.injection)
        return _SnapshotBasis(settings, self.has_tools, last_purge(self._memory))

    # Updates

    def _queue_notice(self, gone: Iterable[Shown]) -> None:
        """Say what no longer holds. A store whose flag, trust or project changed is given again."""
        before, self._standing = self._standing, _standing(self._memory, self.injection)
        changed = [scope for scope in Scope if before[scope] != self._standing[scope]]
        # Trust adds authority to what was given, and voids none of it.
        void = [s for s in changed if before[s] not in (_OFF, _UNTRUSTED + self._standing[s])]
        lines = [f"- All {scope} memory given before this message." for scope in void]
        lines += _describe(self._memory, [shown for shown in gone if shown.scope not in void])
        self._unsent += self._add(Update(Cause.WITHDRAWAL, more="\n".join(lines)))
        if before != self._standing:
            self._tracker.turn.standing = self._tracker.turn.standing or before
        if void:
            self._tracker.void(void)
        if again := [scope for scope in changed if self.injection.injects(scope)]:
            self._give_again(again)
        elif before[names.BOOTSTRAP] != self._standing[names.BOOTSTRAP] and self._memory.local:
            # Its label says whether it is the person's standing instructions.
            slot = self._memory.local.read(names.BOOTSTRAP)
            self._tracker.owe((), slot.entries if self.injection.injects(Scope.LOCAL) else (), ())

    def _give_again(self, scopes: Sequence[Scope]) -> None:
        """These stores' sections of a new snapshot. What the client has no room for follows as news."""
        room = self._rooms and self._rooms.snapshot_room
        told = sum(len(update.text) for update in self._unsent)
        context = self._build(room and max(room // 3, room - told))
        sections = (
            text
            for section, text in context.sections.items()
            if section is not PromptSection.GUIDE
            and (Scope.GLOBAL if section is PromptSection.GLOBAL else Scope.LOCAL) in scopes
        )
        items = (UpdateItem(entry, "") for entry in context.entries if entry.scope in scopes)
        self._unsent += self._add(Update(Cause.START, items, more="".join(sections).rstrip("\n")))
        whole = self._build(None) if room else context
        rest = [e for e in whole.entries if e.scope in scopes and e.id not in context.ids]
        self._tracker.owe(scopes, rest, whole.documents)

    def _news(self) -> list[Update]:
        """What others saved. Past the allowance only what is urgent comes, and at times a count."""
        waiting, self._tracker.waiting = self._tracker.waiting, {}
        spare = min(self._allowance - self._update_tokens, self.injection.budget or math.inf)
        spare = max(spare, _CORRECTION_TOKENS if self._has_withdrawn else 0)
        self._has_withdrawn = False
        if not waiting:
            return []
        from glmem.context.budget import Tier, rank  # Most prompts' hooks are spared these.
        from glmem.context.snapshot import overrulings_in

        injection, urgent = self.injection, self._tracker.urgent
        ranks = {k: rank(e, trusted=injection.trusts(e.scope, e.file)) for k, e in waiting.items()}
        urgent.update(e.id for k, e in waiting.items() if ranks[k][0] >= Tier.SLOT)
        most = self._rooms.update_room / _CHARACTERS_PER_TOKEN if self._rooms else math.inf
        frame = Update(Cause.NEWS, more=render.left_out(len(waiting), in_project=True)).tokens
        most -= auto_recall.MOST_TOKENS + frame
        room, spare = most - sum(u.tokens for u in self._unsent if self._rooms), spare - frame
        overrulings, known = overrulings_in(self._memory, injection), self._tracker.known_ids
        items: dict[str, UpdateItem] = {}
        for k in sorted(waiting, key=lambda k: (waiting[k].id in urgent, ranks[k]), reverse=True):
            is_due = waiting[k].id in urgent or says_change(waiting[k])
            if room <= 0 or not (spare > 0 or is_due):
                continue
            # What overrules an entry goes first, and if that does not fit the entry stays out.
            corrections = [e for e in overrulings.chain(waiting[k]) if e.id not in known]
            for entry in (*reversed(corrections), waiting[k]):
                own = k if entry is waiting[k] else render.key(entry)
                if own in items:
                    continue
                text = render.single(entry, injection, later=overrulings.of(entry))
                if (tokens := estimate_tokens(text + "\n")) > most:  # It would wait for ever.
                    urgent.discard(waiting[k].id)
                    break
                room, spare = room - tokens, spare - tokens
                if room < 0 or not (spare >= 0 or is_due):
                    break
                items[own] = UpdateItem(entry, text)
        news = Update(Cause.NEWS)
        news.items = {k: items[k] for k in waiting if k in items} | items
        before, left_out = self._untold, len(waiting.keys() - items.keys())
        self._untold += left_out
        # By itself the count comes only when it has doubled, so that it too is sparing.
        if left_out and (items or self._untold.bit_length() > before.bit_length()):
            count = left_out if items else self._untold
            news.more = render.left_out(count, in_project=injection.in_project)
        return self._add(news)

    def _recall_for(self, about: str | Work, most: int = auto_recall.MOST_IN_ALL) -> list[Update]:
        is_on = self._memory.config.auto_recall and any(map(self.injection.injects, Scope))
        if not (self._recall and is_on):
            return []
        skip = self._tracker.known_ids
        most = min(most, 1) if self._update_tokens >= self._allowance else most
        found = auto_recall.bring(
            self._recall, self.injection, about, self._tally, skip=skip, most=most
        )
        self._tally = found.tally
        self.recalled += len(found.update.items)
        return self._add(found.update)

    def _add(self, update: Update) -> list[Update]:
        """Count an update as shown. Gives it, unless it is empty."""
        if not (update.items or update.more):
            return []
        self._tracker.note(update)
        if self._retraction:
            self._retraction.add(update)
        else:
            self._tracker.turn.tokens += update.tokens
        return [update]

    def _hand_over(self, new: list[Update]) -> list[Update]:
        unsent, self._unsent, self._is_delivered = self._unsent, [], True
        return [*unsent, *new]

    def mark_of(self, update: Update) -> str:
        """The point at which one of `updates` was told."""
        return self._retraction.marks[update.id] if self._retraction else ""

    @property
    def _allowance(self) -> float:
        """Past this many tokens only the best match, pins, corrections and withdrawals are told."""
        return max(self.injection.budget, LEAST_ALLOWANCE) if self.injection.budget else math.inf

    @property
    def _update_tokens(self) -> int:
        turns = self._tracker.turns.values()
        return sum(update.tokens for update in self.updates) + sum(turn.tokens for turn in turns)


def note_purge(dirs: Dirs) -> None:
    """Have running conversations take a new snapshot, and delete the text that was kept for resumes.

    All of that goes, since escaping and cutting can hide purged text from a search.
    """
    with contextlib.suppress(OSError):
        (dirs.data / LAST_PURGE).write_bytes(os.urandom(8).hex().encode())
    for path in (dirs.data / "conversations" / "pi").glob("*"):
        with contextlib.suppress(OSError):
            path.unlink()


def last_purge(memory: Memory) -> str:
    return read_bytes(memory.dirs.data / LAST_PURGE).hex()


class _SnapshotBasis(NamedTuple):
    """What a snapshot depends on besides its entries. A change to any of it calls for a new one."""

    settings: str
    has_tools: bool
    last_purge: str
    """A purge can reach any text, even one that the agent itself removed."""


class _Retraction:
    """The policy for a client that rebuilds each request, and so can take text back.

    It holds the updates that go with every request, and takes entries out of them. The snapshot can
    only be replaced whole, which is left to the feed.
    """

    def __init__(self, memory: Memory, tracker: Tracker) -> None:
        self._memory, self._tracker = memory, tracker
        self.updates: list[Update] = []
        self.marks: dict[str, str] = {}
        """By an update's id, the point at which it was told."""
        self._basis = _SnapshotBasis("", False, "")
        self._tasks: set[str] = set()
        """The open tasks that the snapshot shows."""

    def state(self) -> list[Any]:
        updates = [(u.cause, self.marks[u.id], u.call, u.more, u.items) for u in self.updates]
        return [self._basis, sorted(self._tasks), updates]

    @classmethod
    def load(cls, memory: Memory, tracker: Tracker, state: Sequence[Any]) -> _Retraction:
        import msgspec  # Hooks are spared it.

        retraction, (basis, tasks, updates) = cls(memory, tracker), state
        retraction._basis, retraction._tasks = _SnapshotBasis(*basis), set(tasks)
        for cause, mark, call, more, items in updates:
            update = Update(Cause(cause), more=more)
            update.call, update.items = call, msgspec.convert(items, dict[str, UpdateItem])
            retraction.updates.append(update)
            retraction.marks[update.id] = mark
        return retraction

    def is_worded_for(self, settings: str) -> bool:
        return self._basis.settings == settings

    def is_before(self, purge: str) -> bool:
        return self._basis.last_purge != purge

    def add(self, update: Update) -> None:
        self.updates.append(update)
        self.marks[update.id] = self._tracker.mark

    def begin(self, snapshot: Update, basis: _SnapshotBasis, tasks: Iterable[str]) -> None:
        """A new snapshot replaces all news. What was recalled stays, unless it is gone or repeated."""
        may_stay = self.is_worded_for(basis.settings)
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
        self._tracker.turn.lost.clear()  # No rewind brings that text back.
        return True

    def rewind(self, marks: Set[str]) -> None:
        self.updates = [update for update in self.updates if self.marks[update.id] not in marks]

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
        for u in [update for update in self.updates if update.items]:
            u.items = {k: item for k, item in u.items.items() if keys.isdisjoint(u.held_by(k))}
            if not u.items:
                self.updates.remove(u)
        self._tracker.forget(before - self._keys())


def _standing(memory: Memory, injection: InjectionSettings) -> dict[str, str]:
    """For each store, which one it is and whether it is trusted, or that it is off.

    The worktrees of one project count as one store, so a move among them tells only what differs.
    """
    standing = dict.fromkeys(map(str, Scope), _OFF)
    for store in (store for store in memory.stores if injection.injects(store.scope)):
        trust = "" if injection.trusts(store.scope, names.MEMORY) else _UNTRUSTED
        standing[store.scope] = f"{trust}{store.main_root or store.root}"
    standing[names.BOOTSTRAP] = str(injection.trusts(Scope.LOCAL, names.BOOTSTRAP))
    return standing


def _settings_of(memory: Memory, injection: InjectionSettings) -> str:
    """All of the settings that wording depends on, in a form that is the same in every process."""
    others = [value for value in injection if value is not injection.settings]
    return repr([*_standing(memory, injection).values(), *others])


def _short_checksums(prompt: str) -> set[int]:
    """Enough to know a prompt's terms again, and too little to get them back."""
    terms = terms_of(prompt[:2000]).split()[:_COMPARED_TERMS]
    return {zlib.crc32(term.encode(errors="replace")) % 4096 for term in terms}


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

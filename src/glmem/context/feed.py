"""What one conversation is told: a snapshot that stays the same, and updates after it.

A provider caches a prompt by its prefix, so additions go to the end of the conversation. Text that
someone took away is withdrawn even though that loses the cache.
"""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import TYPE_CHECKING, NamedTuple

from glmem.context import auto_recall, prompt_text
from glmem.context.file_watch import Change, File, FileWatch, extension_of, key, others_removed_from
from glmem.context.injection import InjectionSettings, long_term_files
from glmem.context.updates import Cause, Item, Update
from glmem.recall.automatic.reading import is_small_talk
from glmem.store.errors import GlmemError
from glmem.store.format.markdown import uncommented
from glmem.store.format.names import FileKind, kind_of
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.text.tokens import estimate_tokens

if TYPE_CHECKING:
    from glmem.context.snapshot import Context
    from glmem.recall.automatic.matches import Lead
    from glmem.recall.searching import Recall

UPDATE_TOKENS = 500
LEAST_ALLOWANCE = 4000
LAST_PURGE = "last-purge"


class Shown(NamedTuple):
    """What it takes to find an entry again, without its text."""

    id: str
    scope: Scope
    file: str
    time: str | None
    is_whole: bool = True


class Feed:
    """For a client that is asked before each request, and so can take text back."""

    def __init__(
        self,
        memory: Memory,
        env: Mapping[str, str] = os.environ,
        *,
        recall: Callable[[], Recall] | None = None,
        has_tools: bool = True,
    ) -> None:
        """Without `recall`, which is called only when it is needed, nothing is recalled."""
        self._memory, self._env, self._recall = memory, env, recall
        self.has_tools = has_tools
        """Whether the model is offered the memory tools."""
        self.recalled = 0
        """How many entries have been recalled in all."""
        self._watches: dict[File, FileWatch] = {}
        self._shown: dict[str, Shown] = {}
        self._in_snapshot: set[str] = set()
        self._own_removals: set[str] = set()
        """Entries that the agent removed, whose text is left in the prompt to keep the cache."""
        self._waiting: dict[str, Entry] = {}
        self._leads: Mapping[str, Lead] = {}
        self._seen: set[str] = set()
        self.updates: list[Update] = []
        self.problems: list[str] = []
        self._start()

    def renew(self) -> None:
        """Start again, for a conversation that has lost its past, as in compaction."""
        self.updates, self._seen = [], set()
        self._take_snapshot()

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text) + self._added_tokens()

    def count(self, scope: Scope) -> int:
        """How many entries of one store the conversation has from this feed."""
        return sum(shown.scope is scope for shown in self._shown.values())

    def saw(self, ids: Iterable[str]) -> None:
        """Note entries that the model has from a tool, so that they are not recalled."""
        self._seen.update(ids)

    def pack(self) -> None:
        """Replace the files' text with checksums. The caller knows when nobody is waiting."""
        for watch in self._watches.values():
            watch.pack()

    def catch_up(self, written: Set[str], removed: Set[str]) -> None:
        """Follow the files. The ids are what the agent itself wrote and removed since last time."""
        self.saw(written)
        injection = InjectionSettings.of(self._memory, self._env)
        long_term = long_term_files(self._memory)
        for file in long_term:
            self._watches.setdefault(file, FileWatch())
        changed = [f for f in self._watches if injection.injects(f[0]) and self._has_changed(f)]
        gone: list[str] = []
        others_removed = is_stale = False
        for file in changed:
            change = self._read_again(file)
            others_removed |= others_removed_from(file, change, written, removed)
            if file in long_term or kind_of(file[1]) is FileKind.SLOT:  # Or was, till now.
                is_stale |= change.bare_headings_differ
            else:
                change = change._replace(arrived=[])  # A log or a note is never news.
            gone += self._note_arrivals(file, change, written)
        gone += [k for k, shown in self._shown.items() if not injection.injects(shown.scope)]
        lost = {k: self._shown.pop(k) for k in gone}
        theirs = {k: shown for k, shown in lost.items() if shown.id not in removed}
        self._own_removals.update(lost.keys() - theirs.keys())
        # What the agent rewrote is still here in its old form, which must go if the new one does.
        is_stale |= bool(self._own_removals) and (others_removed or bool(theirs))
        self._withdraw(theirs, injection, is_stale or (bool(changed) and not self.is_delivered))

    def deliver(self, prompt: str = "") -> list[Update]:
        """After `catch_up`: what the model now sees for the first time, the snapshot included."""
        news = self._news()
        # Small talk leaves the leads as they are, since the work on the last prompt goes on.
        recalled = [] if is_small_talk(prompt) else self._recall_for(Cause.PROMPT, [prompt])
        return self._handed_over([*news, *recalled])

    def after_tool(self, call: str, paths: Sequence[str] = (), error: str = "") -> list[Update]:
        """What the files that a tool used, or the output of a command that failed, bring."""
        cause, texts = (Cause.FILE, paths) if paths else (Cause.ERROR, [error])
        recalled = self._recall_for(cause, texts) if any(texts) else []
        for update in recalled:
            update.call = call
        return self._handed_over(recalled) if recalled else []

    # The snapshot

    def _start(self) -> None:
        self._take_snapshot()

    def _build(self) -> Context:
        from glmem.context.snapshot import build_context

        return build_context(self._memory, env=self._env, has_tools=self.has_tools)

    def _take_snapshot(self) -> None:
        """It replaces all news. What was recalled stays, unless the snapshot now has it."""
        self._watches.clear()  # First, so that two copies of a large file are never held at once.
        self._basis = self._current_basis()
        context = self._build()
        self.injection, self.text, self.problems = context.injection, context.text, context.problems
        self.long_term_left_out = context.long_term_left_out
        self._snapshot = Update(Cause.START, (Item(e, "") for e in context.entries), more=self.text)
        self._tasks = set(context.tasks)
        self._memory.note_merges(context.documents)
        for document in context.documents:
            self._watches[document.scope, document.name] = FileWatch.of(document)
        self.updates = [update for update in self.updates if update.cause.is_recall]
        self._drop(self._snapshot.items.keys() | (self._update_keys() - self._shown.keys()))
        self._shown, self._waiting, self.is_delivered = {}, {}, False
        self._in_snapshot, self._own_removals = set(self._snapshot.items), set()
        for update in (self._snapshot, *self.updates):
            self._note_shown(update)
        self._drop_uncorrected()
        for entry in (entry for update in self.updates for entry in update.entries):
            self._watches[entry.scope, entry.file].signature = None  # It may have gone just now.

    def _current_basis(self) -> object:
        """What else calls for a new snapshot when it changes. A purge can reach any text of it."""
        with contextlib.suppress(OSError):
            return self.has_tools, (self._memory.dirs.data / LAST_PURGE).read_bytes()
        return self.has_tools, b""

    def note_finished_tasks(self) -> None:
        """A task that was ticked may be cleared away without costing the cache."""
        self._lost_a_task()

    def _lost_a_task(self) -> bool:
        if not self._tasks:
            return False
        try:
            items = self._memory.scratchpad.items()
        except GlmemError:
            return True
        self._tasks -= {item.text for item in items if item.done}
        return not self._tasks <= {item.text for item in items}

    # Following the files

    def _has_changed(self, file: File) -> bool:
        now = self._memory.store(file[0]).signature(file[1])
        return self._watches[file].signature != (now or FileWatch.MISSING)

    def _read_again(self, file: File) -> Change:
        watch = self._watches[file]
        watch.pack()
        document = self._memory.store(file[0]).read(file[1])
        if document.problem and document.problem not in self.problems:
            self.problems.append(document.problem)
        known: list[Shown | Entry] = [*self._shown.values(), *self._waiting.values()]
        return watch.advance(document, {e.time for e in known if (e.scope, e.file) == file})

    def _note_arrivals(self, file: File, change: Change, written: Set[str]) -> list[str]:
        """Queue what the model has yet to hear of. Gives the keys of shown entries that are gone."""

        def is_gone(k: str, entry: Entry | Shown) -> bool:
            return (entry.scope, entry.file) == file and k not in change.standing

        gone = {k: shown for k, shown in self._shown.items() if is_gone(k, shown)}
        self._waiting = {k: e for k, e in self._waiting.items() if not is_gone(k, e)}
        times = {shown.time for k, shown in gone.items() if k in self._in_snapshot}
        for entry in change.arrived:
            k = key(entry)
            if k in self._own_removals:  # The person brought it back, and it never left the text.
                self._own_removals.remove(k)
                self._shown[k] = Shown(entry.id, *file, entry.time)
            elif entry.time and entry.time in times and (found := extension_of(gone, entry)):
                # Text typed at the end of a file joins the last entry, and takes nothing away.
                del gone[found[0]], self._shown[found[0]]
                self._shown[k] = Shown(entry.id, *file, entry.time)
                self._in_snapshot.add(k)
                self._waiting[k] = entry._replace(text=found[1])
            elif entry.id not in written and k not in self._shown and uncommented(entry.text):
                self._waiting[k] = entry
        return list(gone)

    def _withdraw(
        self, gone: Mapping[str, Shown], injection: InjectionSettings, is_stale: bool
    ) -> None:
        if injection != self.injection:
            self.updates = []  # They are worded for the old settings.
        if (
            is_stale
            or injection != self.injection
            or gone.keys() & self._in_snapshot
            or self._basis != self._current_basis()
            or self._lost_a_task()
        ):
            self._take_snapshot()
        else:
            self._drop(gone.keys())

    # Updates

    def _news(self) -> list[Update]:
        update, left_out = self._fitted_news(UPDATE_TOKENS)
        if not left_out:
            return self._added(update)
        self._take_snapshot()
        return []

    def _fitted_news(self, tokens: int) -> tuple[Update, int]:
        """The best of what is waiting, in the order it came, and how many entries did not fit."""
        waiting, self._waiting = self._waiting, {}
        update = Update(Cause.NEWS)
        room, chosen = tokens - update.tokens, {}
        for k in self._best_first(waiting):
            entry = waiting[k]
            text = prompt_text.single(entry, self.injection)
            if (room := room - estimate_tokens(text + "\n")) < 0:
                break
            chosen[k] = Item(entry, text)
        update.items = {k: chosen[k] for k in waiting if k in chosen}
        return update, len(waiting) - len(chosen)

    def _best_first(self, entries: Mapping[str, Entry]) -> list[str]:
        if len(entries) < 2:
            return list(entries)  # As for most prompts, whose hook is spared the import.
        from glmem.context.selection import rank

        ranks = {k: rank(e, trusted=self.injection.trusts(e.scope)) for k, e in entries.items()}
        return sorted(entries, key=ranks.__getitem__, reverse=True)

    def _recall_for(self, cause: Cause, texts: Sequence[str]) -> list[Update]:
        if not (self._recall and self._memory.config.auto_recall):
            return []
        # Read afresh, since a flag that is turned off in the middle of a run must hold at once.
        injection = InjectionSettings.of(self._memory, self._env)
        if not any(map(injection.injects, Scope)):
            return []
        outcome = auto_recall.bring(
            self._recall(), injection, cause, texts, skip=self._known_ids(), leads=self._leads
        )
        if cause is Cause.PROMPT:
            self._leads = outcome.leads
        added = self._added(outcome.update)
        self.recalled += sum(len(update.items) for update in added)
        return added

    def _added(self, update: Update) -> list[Update]:
        if not update.items:
            return []
        self.updates.append(update)
        self._note_shown(update)
        return [update]

    def _handed_over(self, new: list[Update]) -> list[Update]:
        if self._added_tokens() > self._allowance:
            self._clear_oldest()
        snapshot = [] if self.is_delivered or not self.text else [self._snapshot]
        self.is_delivered = True
        return [*snapshot, *(update for update in new if update in self.updates)]

    def _clear_oldest(self) -> None:
        """Half the allowance goes in one step, since each step loses the cache."""
        cleared, tokens, held = [], self._added_tokens(), self._update_keys()
        while tokens > self._allowance / 2:
            cleared.append(self.updates.pop(0))
            tokens -= cleared[-1].tokens
        self._note_taken_out(held)
        self._drop_uncorrected()
        if any(update.cause is Cause.NEWS for update in cleared):
            self._take_snapshot()

    @property
    def _allowance(self) -> float:
        return max(self.injection.budget, LEAST_ALLOWANCE) if self.injection.budget else math.inf

    def _added_tokens(self) -> int:
        return sum(update.tokens for update in self.updates)

    def _update_keys(self) -> set[str]:
        return {k for update in self.updates for i in update.items for k in update.held_by(i)}

    def _drop(self, keys: Set[str]) -> None:
        if not keys:
            return
        held = self._update_keys()
        for u in self.updates:
            u.items = {k: item for k, item in u.items.items() if keys.isdisjoint(u.held_by(k))}
        self.updates = [update for update in self.updates if update.items]
        self._note_taken_out(held)

    def _drop_uncorrected(self) -> None:
        """Take out the recalled entries whose correction the conversation no longer has."""
        known = self._known_ids() | {""}
        items = (pair for update in self.updates for pair in update.items.items())
        self._drop({k for k, item in items if item.corrected_by not in known})

    def _known_ids(self) -> set[str]:
        return self._seen.union(shown.id for shown in self._shown.values())

    def _note_taken_out(self, held_before: Set[str]) -> None:
        for k in held_before - self._update_keys() - self._in_snapshot:
            self._shown.pop(k, None)

    def _note_shown(self, update: Update) -> None:
        for i, item in update.items.items():
            for k, entry in update.held_by(i).items():
                self._shown[k] = Shown(entry.id, entry.scope, entry.file, entry.time, item.is_whole)
            self._watches.setdefault((item.entry.scope, item.entry.file), FileWatch())

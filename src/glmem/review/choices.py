"""Settling a finding. Whatever changes a file is one step of history."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from datetime import date, datetime

from glmem.review.duplicates import copies_in
from glmem.review.finding import Choice, Finding, Kind, tokens_of
from glmem.store.audience import exposure, team_has
from glmem.store.disk.folder import Store
from glmem.store.errors import ConflictError, RefusedError
from glmem.store.format import checklist
from glmem.store.format.document import Document
from glmem.store.format.marks import NO_MARKS, Marks, checked
from glmem.store.format.names import MEMORY, PRIVATE, SCRATCHPAD, FileKind, day_of, kind_of
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry, Scope
from glmem.store.write.draft import Draft, Stores, delete_entries, edit_entry, mark_entries
from glmem.text.display import compact, counted, excerpt, in_local_zone
from glmem.text.wording import verbatim


def keep(memory: Memory, finding: Finding, entry: Entry) -> list[Entry]:
    """Remove the finding's other entries, and give them. `entry` inherits a pin or a type."""
    _require(finding, Choice.KEEP)
    if entry.id not in {own.id for own in finding.entries}:
        raise RefusedError("That entry is not part of this finding.")
    if not replaced_by(entry, finding, memory.local):
        raise RefusedError("The other copy is the one that teammates have. Keep that, or both.")

    def plan(draft: Draft) -> list[Entry]:
        _, removed = _absorb(memory, draft, finding, entry, entry.text)
        draft.summary = f"Kept “{excerpt(entry.text)}” and deleted {counted(len(removed), 'other')}"
        return removed

    return memory.change("delete", plan, stores=_stores(memory, finding).values())


def merge_draft(finding: Finding) -> str:
    """What the editor starts with: each wording once."""
    return "\n\n".join({verbatim(entry.text): entry.text for entry in finding.entries}.values())


def merge(memory: Memory, finding: Finding, text: str, *, expose: bool = False) -> Entry:
    """Replace the entries with one that has this text, where the most widely read of them stood.

    `expose` is the person's yes to `merge_exposure`.
    """
    _require(finding, Choice.MERGE)
    body, survivor = checked(text), merged_into(finding, memory.local)

    def plan(draft: Draft) -> Entry:
        draft.may_expose = expose
        merged, removed = _absorb(memory, draft, finding, survivor, body)
        draft.summary = f"Merged {len(removed) + 1} entries into “{excerpt(body)}”"
        return merged

    return memory.change("edit", plan, stores=_stores(memory, finding).values())


def merge_exposure(memory: Memory, finding: Finding) -> str:
    """What to tell the person before a merge that gives text more readers; else empty."""
    kept = merged_into(finding, memory.local)
    return exposure(memory.store, finding.entries, memory.store(kept.scope), kept.file)


def merged_into(finding: Finding, local: Store | None) -> Entry:
    """A local exception to a global rule must not become the rule of every project."""
    own = [entry for entry in finding.entries if entry.scope is Scope.LOCAL]
    return most_read(own if finding.kind is not Kind.DUPLICATE and own else finding.entries, local)


def replaced_by(survivor: Entry, finding: Finding, local: Store | None) -> list[Entry]:
    """The finding's entries that go if this one stays. Teammates keep a copy of a repeat."""
    others = [entry for entry in finding.entries if entry.id != survivor.id]
    if finding.kind is Kind.DUPLICATE and (shared := _teams_copy(survivor, others, local)):
        others.remove(shared)
    return others


def _teams_copy(survivor: Entry, others: Iterable[Entry], local: Store | None) -> Entry | None:
    """The copy that has to stay beside `survivor`, because teammates do not have that one."""
    shared = [entry for entry in others if team_has(local, entry)]
    return most_read(shared) if shared and not team_has(local, survivor) else None


def most_read(entries: Sequence[Entry], local: Store | None = None) -> Entry:
    """The copy whose loss would be felt most."""

    def worth(entry: Entry) -> tuple[object, ...]:
        is_global, is_shared = entry.scope is Scope.GLOBAL, team_has(local, entry)
        reach = (is_global, is_shared, entry.file == MEMORY, entry.file == PRIVATE)
        return *reach, entry.pinned, entry.by_person, bool(entry.type), entry.time or ""

    return max(entries, key=worth)


def _absorb(
    memory: Memory, draft: Draft, finding: Finding, survivor: Entry, text: str
) -> tuple[Entry, list[Entry]]:
    stores = _stores(memory, finding)
    store = stores[survivor.scope]
    # As it is now: it must still be there, and may have been pinned since.
    survivor = draft.read(store, survivor.file).locate([survivor])[0].entry
    removed = delete_entries(draft, stores, replaced_by(survivor, finding, memory.local))
    survivor = _after_removal(draft.read(store, survivor.file), survivor)
    if text != survivor.text:
        survivor = edit_entry(draft, store, survivor, text)
    marks = NO_MARKS.with_those_of([survivor, *removed])
    if marks != Marks.of(survivor):
        survivor = mark_entries(draft, stores, [survivor], lambda _: marks)[0]
    return survivor, removed


def _after_removal(document: Document, entry: Entry) -> Entry:
    """The entry, whose id changes when a twin with the same stamp and text goes."""
    same = (entry.time, entry.session, entry.text)
    return next((e for e in document.entries if (e.time, e.session, e.text) == same), entry)


def delete(memory: Memory, finding: Finding) -> list[Entry]:
    """Remove all the finding's entries, and give them; or its task."""
    _require(finding, Choice.DELETE)
    if finding.tasks:
        memory.scratchpad.delete(finding.tasks[0])
        return []
    return memory.delete(*finding.entries)


def clear_finished(memory: Memory, finding: Finding) -> int:
    """Remove the tasks that the finding showed, as far as they are still there and finished."""
    _require(finding, Choice.CLEAR_DONE)
    store, shown = memory.store(Scope.LOCAL), {task.key for task in finding.tasks}

    def plan(draft: Draft) -> int:
        data = draft.read(store, SCRATCHPAD).data
        done = [task for task in checklist.items(data) if task.done and task.key in shown]
        if done:
            draft.put(store, SCRATCHPAD, checklist.remove(data, done))
        draft.summary = f"Cleared {counted(len(done), 'finished task')}"
        return len(done)

    return memory.change("delete", plan, stores=[store])


def dismiss(memory: Memory, finding: Finding) -> None:
    memory.dismissals.add(finding.key, finding.scope)


def undismiss(memory: Memory, finding: Finding) -> None:
    memory.dismissals.remove(finding.key)


def _require(finding: Finding, choice: Choice) -> None:
    if choice not in finding.choices:
        offered = ", ".join(finding.choices)
        raise RefusedError(f"This finding has no “{choice}”. Its choices are: {offered}.")


def _stores(memory: Memory, finding: Finding) -> Stores:
    return {entry.scope: memory.store(entry.scope) for entry in finding.entries}


# Removing many entries at once: first a preview, then one step of history.

Origins = Mapping[str, Actor]
"""What `History.origins` gives."""


@dataclass(frozen=True)
class Pruning:
    what: str
    """Follows `12 entries`, as in `from logs before 2026-06-01`."""
    entries: tuple[Entry, ...]
    spared: tuple[Entry, ...]
    """The entries that would go too, but are pinned."""
    kept: tuple[Entry, ...] = ()
    """The copies that stay, without which the duplicates may not go."""

    @property
    def tokens(self) -> int:
        return tokens_of(self.entries)

    @property
    def summary(self) -> str:
        line = f"{_count(self.entries)} {self.what} ({compact(self.tokens)} tokens)."
        spared = counted(len(self.spared), "pinned entry stays", "pinned entries stay")
        return f"{line} {spared}." if self.spared else line

    def apply(self, memory: Memory) -> list[Entry]:
        """Remove just what was previewed. Raises ConflictError if any of it has changed since."""
        if not self.entries:
            raise RefusedError(f"There are no entries {self.what} to remove.")
        scopes = {entry.scope for entry in (*self.entries, *self.kept)}
        stores = {scope: memory.store(scope) for scope in scopes}

        def plan(draft: Draft) -> list[Entry]:
            for (scope, name), kept in _by_file(self.kept).items():
                draft.read(stores[scope], name).locate(kept)
            removed = delete_entries(draft, stores, self.entries)
            if any(entry.pinned for entry in removed):
                raise ConflictError("One of these entries was pinned meanwhile. Preview again.")
            for scope, name in _by_file(removed):
                if (
                    kind_of(name) is FileKind.DAILY
                    and not draft.read(stores[scope], name).data.strip()
                ):
                    draft.put(stores[scope], name, None)
            draft.summary = f"Pruned {_count(removed)} {self.what}"
            return removed

        return memory.change("delete", plan, stores=stores.values())


@dataclass(frozen=True)
class SessionSummary:
    tag: str
    entries: int
    tokens: int
    first: datetime | None
    last: datetime | None
    name: str
    """What the conversation is called everywhere, such as `pi 0a99`; the tag if history lacks it."""


def exact_duplicates(
    entries: Iterable[Entry], local: Store | None = None, *, global_injected: bool = True
) -> Pruning:
    """One copy of a text stays in each place. Without global memory injected, one in each store.

    So does one of those that `local` shares with teammates.
    """
    doomed: list[Entry] = []
    kept: list[Entry] = []
    for same in copies_in(list(entries), verbatim):
        copies: defaultdict[bool, list[Entry]] = defaultdict(list)
        for entry in same:
            copies[global_injected or entry.scope is Scope.GLOBAL].append(entry)
        for group in copies.values():
            if len(group) > 1:
                best = most_read(group, local)
                staying = list(filter(None, (best, _teams_copy(best, group, local))))
                kept += staying
                doomed += [entry for entry in group if entry not in staying]
    return _pruning("repeating another word for word", doomed, kept)


def logs_before(entries: Iterable[Entry], day: date) -> Pruning:
    """The log entries that are shown with an earlier date: that of the stamp, in local time."""
    old = [
        entry
        for entry in entries
        if (named := day_of(entry.file))
        and (in_local_zone(entry.when).date() if entry.when else named) < day
    ]
    return _pruning(f"from logs before {day}", old)


def written_by(entries: Iterable[Entry], tag: str, origins: Origins | None = None) -> Pruning:
    """The entries that one session wrote. `tag` is one that `sessions` gives for the same `origins`."""
    return _pruning(f"written by session {tag}", _by_session(entries, origins or {}).get(tag, []))


def _by_session(entries: Iterable[Entry], origins: Origins) -> dict[str, list[Entry]]:
    """Entries by session tag. pi sessions of one minute share a tag, and then go by their full ids."""
    full_ids: defaultdict[str, set[str]] = defaultdict(set)
    for actor in origins.values():
        if actor.is_agent and actor.session:
            full_ids[actor.tag].add(actor.session)
    written: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.session is not None:
            origin = origins.get(entry.id) if len(full_ids[entry.session]) > 1 else None
            written[(origin and origin.session) or entry.session].append(entry)
    return written


def sessions(entries: Iterable[Entry], origins: Origins | None = None) -> list[SessionSummary]:
    """Who wrote the stamped entries, the most recent first."""
    written = _by_session(entries, origins or {})
    for own in written.values():
        own.sort(key=lambda entry: entry.time or "")

    def name(tag: str, own: Sequence[Entry]) -> str:
        actors = filter(None, ((origins or {}).get(entry.id) for entry in own))
        return next((str(actor) for actor in actors if actor.is_agent and actor.session), tag)

    latest = sorted(written.items(), key=lambda item: item[1][-1].time or "", reverse=True)
    return [
        SessionSummary(tag, len(own), tokens_of(own), own[0].when, own[-1].when, name(tag, own))
        for tag, own in latest
    ]


def _pruning(what: str, doomed: list[Entry], kept: Iterable[Entry] = ()) -> Pruning:
    loose = tuple(entry for entry in doomed if not entry.pinned)
    return Pruning(what, loose, tuple(entry for entry in doomed if entry.pinned), tuple(kept))


def _by_file(entries: Iterable[Entry]) -> dict[tuple[Scope, str], list[Entry]]:
    found: defaultdict[tuple[Scope, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        found[entry.scope, entry.file].append(entry)
    return found


def _count(entries: Sized) -> str:
    return counted(len(entries), "entry", "entries")

"""Accepting proposals. Any number of them are one change, which names who proposed and who approved."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from glmem.agent.tools.guards import refuse_credentials
from glmem.safety.secrets import find_secrets, mask
from glmem.store.audience import ARCHIVE, require_archivable
from glmem.store.errors import ConflictError, RefusedError
from glmem.store.files import put_overwrite, put_slot
from glmem.store.format import checklist, editing, names
from glmem.store.format.marks import Marks, checked, checked_cues
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.proposals import Action, Proposal, Proposals, Waiting, still_valid
from glmem.store.write.draft import (
    Draft,
    Stores,
    delete_entries,
    describe_entries,
    edit_entry,
    mark_entries,
    move_entries,
    require_entry_file,
    slot_text,
)
from glmem.text.display import counted, excerpt

_BULLET = re.compile(r"\s*(?:[-*+]|\d{1,9}[.)]) +")


def editable_text(proposal: Proposal) -> str:
    if proposal.action in (Action.DELETE, Action.ARCHIVE):
        raise RefusedError(f"A proposal to {proposal.action} has no text to edit.")
    return (
        ", ".join(proposal.cues + proposal.before)
        if proposal.action is Action.CUES
        else proposal.text
    )


def edited_proposal(proposal: Proposal, text: str) -> Proposal:
    if proposal.action is Action.CUES and proposal.before:
        return replace(proposal, before=checked_cues(checked(text), "commands"))
    if proposal.action is Action.CUES:
        return replace(proposal, cues=checked_cues(checked(text)))
    return replace(proposal, text=checked(text))


def accept(memory: Memory, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Apply proposals, and give those applied. Of two about the same entry, the second is withdrawn."""
    inbox = Proposals(memory)
    scopes = {scope for proposal in proposals for scope in proposal.scopes}
    stores = {scope: memory.store(scope) for scope in scopes}

    def plan(draft: Draft) -> list[Proposal]:
        undecided = {proposal.id for proposal in inbox.undecided()}
        asked = [proposal for proposal in proposals if proposal.id in undecided]
        chosen = _compatible(still_valid(asked, lambda s, file: draft.read(stores[s], file)))
        if not chosen:
            raise ConflictError("That proposal was decided, or its entries changed, meanwhile.")
        draft.may_expose = True  # A proposal that exposes says so in its reason.
        for waiting in chosen:
            _guard(memory, waiting)
        _set_cues(draft, stores, [w for w in chosen if w.proposal.action is Action.CUES])
        for waiting in chosen:
            _apply(draft, stores, waiting)
        sources = ", ".join(dict.fromkeys(waiting.proposal.source for waiting in chosen))
        what = _summary(chosen[0]) if len(chosen) == 1 else counted(len(chosen), "proposal")
        draft.summary = f"Accepted from {sources}: {what}"
        applied = [waiting.proposal for waiting in chosen]
        inbox.remove_with_change(applied, draft.time)
        return applied

    # A purge follows an entry back through the two in different ways.
    action = "accept" if len(proposals) == 1 else "accept-many"
    accepted = memory.change(action, plan, stores=stores.values())
    inbox.remove(accepted)  # If no file had to change, there was no change to take them along.
    return accepted


def _compatible(candidates: Iterable[Waiting]) -> list[Waiting]:
    chosen, changed, aims = [], set[object](), set[object]()
    for waiting in candidates:
        proposal = waiting.proposal
        if proposal.substance not in aims and changed.isdisjoint(
            (*proposal.entries, *proposal.basis)
        ):
            chosen.append(waiting)
            aims.add(proposal.substance)
            if proposal.action is not Action.CUES:
                changed.update(proposal.entries)
    return chosen


def _guard(memory: Memory, waiting: Waiting) -> None:
    """Refuse a proposal that brings in a credential. One that the old text had may stay."""
    text = waiting.proposal.text
    for entry in waiting.entries if text else ():
        for secret in find_secrets(entry.text):
            text = text.replace(entry.text[secret.start : secret.end], "")
    refuse_credentials(memory, text, "\n".join(waiting.proposal.cues + waiting.proposal.before))


def _set_cues(draft: Draft, stores: Stores, chosen: Sequence[Waiting]) -> None:
    """Apply the proposals of cues or commands. Each file is rewritten once, since there can be hundreds."""
    by_file: defaultdict[tuple[Scope, str], dict[Entry, Marks]] = defaultdict(dict)
    for proposal, (entry,), _ in chosen:
        wanted = by_file[entry.scope, entry.file]
        old = wanted.get(entry, Marks.of(entry))
        wanted[entry] = old._replace(
            cues=proposal.cues or old.cues, before=proposal.before or old.before
        )
    for (scope, file), wanted in by_file.items():
        document = draft.read(stores[scope], file)
        pairs = zip(document.locate(list(wanted)), wanted.values(), strict=True)
        marks = dict(sorted(pairs, key=lambda pair: pair[0].start))
        draft.put(stores[scope], file, editing.set_marks(document.data, marks))


def _apply(draft: Draft, stores: Stores, waiting: Waiting) -> None:
    proposal, entries, _ = waiting
    store, kind = stores[proposal.scope], names.kind_of(proposal.file)
    if proposal.action is Action.CUES:
        return
    if proposal.action is Action.DELETE:
        delete_entries(draft, stores, entries)
    elif proposal.action is Action.ARCHIVE:
        require_archivable(entries)
        move_entries(draft, stores, entries, store, ARCHIVE)
    elif kind is FileKind.SLOT:
        put_slot(draft, store, proposal.file, slot_text(proposal.text))
    elif kind is FileKind.SCRATCHPAD:
        data, line = draft.read(store, proposal.file).data, checklist.one_line(proposal.text)
        draft.put(store, proposal.file, checklist.add(data, line, draft.now, proposal.by.tag))
    elif entries and proposal.is_from_model and (entries[0].part or proposal.source == "tidy"):
        _rewrite(draft, stores, proposal, entries)
    elif entries and not (proposal.is_from_model or proposal.type):  # memory_save gives a type.
        text = checked(proposal.text)
        put_overwrite(draft, store, proposal.file, entries, text, proposal.by.tag, proposal.folder)
    else:
        require_entry_file(store, proposal.file)
        for scope in {entry.scope for entry in entries}:
            own = [entry for entry in entries if entry.scope is scope]
            draft.remove(stores[scope], own, headings=len(own) > 1)
        marks = _marks(proposal, entries if proposal.is_from_model else ())
        time = proposal.said_at or draft.now
        block = editing.stamped(checked(proposal.text), time, proposal.by.tag, marks)
        draft.append(store, proposal.file, block)


def _rewrite(draft: Draft, stores: Stores, proposal: Proposal, entries: Sequence[Entry]) -> None:
    """The latest entry takes the text where it stands, and so keeps its date and its headings."""
    *others, latest = sorted(entries, key=lambda entry: (entry.time or "", entry.line))
    text, bullet = checked(proposal.text), latest.part and _BULLET.match(latest.text)
    if bullet and not _BULLET.match(text):
        text = bullet[0] + text
    delete_entries(draft, stores, others)
    written = edit_entry(draft, stores[latest.scope], latest, text)
    marks = _marks(proposal, [latest, *others])
    if marks != Marks.of(written):
        mark_entries(draft, stores, [written], lambda _: marks)


def _marks(proposal: Proposal, old: Sequence[Entry]) -> Marks:
    """The new entry's marks: the proposal's, filled up with those of the entries that it replaces."""
    own = Marks(proposal.type, cues=proposal.cues, before=proposal.before, folder=proposal.folder)
    return own.with_those_of(old)


def _summary(waiting: Waiting) -> str:
    proposal, old = waiting.proposal, describe_entries(waiting.entries)
    new, place = f"“{excerpt(proposal.text)}”", f"{proposal.scope} {proposal.file}"
    return {
        Action.ADD: f"add {new} to {place}",
        Action.REPLACE: f"replace {old} with {new} in {place}",
        Action.MERGE: f"merge {old} into {new}",
        Action.DELETE: f"delete {old} from {place}",
        Action.ARCHIVE: f"archive {old}",
        Action.CUES: f"{'commands' if proposal.before else 'cues'} for {old}",
    }[proposal.action]


# A proposal in words, the same on the command line and in the UI. Credentials are masked.


def headline(waiting: Waiting) -> str:
    proposal = waiting.proposal
    place = f"{proposal.scope} {mask(proposal.file)}"
    if proposal.action is Action.ARCHIVE:
        place += f" → {ARCHIVE}"
    words = (proposal.action, place, proposal.type, f"from {proposal.source}")
    return " · ".join(filter(None, words))


def lines_of(waiting: Waiting) -> list[str]:
    """The change as a diff, whole. Each line begins with `-`, `+`, a space, or `§` for a place."""
    proposal, lines, place = waiting.proposal, [], ""
    for entry in waiting.entries:
        if entry.trail != place and (place := entry.trail):
            lines.append(f"§ {mask(place)}")
        lines += _signed(" " if proposal.action is Action.CUES else "-", entry.text)
    lines += _signed("+", proposal.text)
    marks = {"cues": proposal.cues, "before": proposal.before}
    return lines + [f"+ {name}: {mask(', '.join(items))}" for name, items in marks.items() if items]


def evidence(waiting: Waiting) -> list[str]:
    proposal = waiting.proposal
    said = [f"Said by {proposal.said_in}: “{proposal.quote}”"] if proposal.quote else []
    return [mask(line) for line in (*said, *map(_stays, waiting.basis))]


def _stays(entry: Entry) -> str:
    facts = ", ".join(filter(None, (entry.id, (entry.time or "")[:10], entry.trail)))
    return f"This stays ({facts}): “{entry.text}”"


def _signed(sign: str, text: str) -> list[str]:
    return [f"{sign} {line}" for line in mask(text).split("\n")] if text else []

"""Automatic recall: which of the matching entries a prompt, a file or an error brings along."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, NamedTuple

from glmem.context import render
from glmem.context.injection import InjectionSettings
from glmem.context.render import Cause, Update, UpdateItem, defused
from glmem.safety.secrets import mask
from glmem.store.format.markdown import uncommented
from glmem.store.model import Entry, Scope
from glmem.text.display import excerpt, printable
from glmem.text.tokens import estimate_tokens

if TYPE_CHECKING:
    from glmem.context.snapshot import Context
    from glmem.search.automatic import Lead, Match
    from glmem.search.recall import Recall

MOST_ENTRIES = {Cause.PROMPT: 5, Cause.FILE: 3, Cause.ERROR: 2}
MOST_TOKENS = 600
"""The most that one recall may add to the conversation."""
_LONG_ENTRY_TOKENS = 450
"""Of a longer entry only the passage that matched is given, with a word on how to read the rest."""
_SHORTEST_PASSAGE = 100
"""In characters."""
_CUT = " [Cut: memory_recall gives all of it.]"
_ONE_STEP = "\n  [One of several numbered steps: read the others in its file before you follow it.]"


class RecallOutcome(NamedTuple):
    update: Update
    """The recalled entries; it has no items if nothing matched."""
    near_misses: list[UpdateItem]
    """What almost matched, or matched and did not fit."""
    leads: Mapping[str, Lead]
    """By id, entries that a prompt half matched. A file that is then opened can confirm them."""


def bring(
    recall: Recall,
    injection: InjectionSettings,
    cause: Cause,
    texts: Sequence[str],
    *,
    skip: Set[str],
    leads: Mapping[str, Lead],
) -> RecallOutcome:
    """Recall entries for a prompt, the paths of files or an error, leaving out the ids in `skip`."""
    scopes, text = [scope for scope in Scope if injection.injects(scope)], "\n".join(texts)
    if cause is Cause.FILE:
        found = recall.for_files(texts, scopes=scopes, skip=skip, leads=leads)
    elif cause is Cause.ERROR:
        found = recall.for_error(text, scopes=scopes, skip=skip)
    else:
        found = recall.for_prompt(text, scopes=scopes, skip=skip)
    room = MOST_TOKENS - Update(cause).tokens
    chosen: list[UpdateItem] = []
    missed: list[UpdateItem] = []
    given: set[str] = set()
    for match in (match for match in found.matches if match.entry.id not in given):
        later = match.corrected_by
        item = _item(match, injection)._replace(corrected_by=later)
        has_its_correction = not later or later in given or later in skip
        may_come = len(chosen) < MOST_ENTRIES[cause] and has_its_correction
        if may_come and len(steps := recall.procedure_of(match.entry)) > 1:
            item = _with_procedure(item, steps, injection, min(room, _LONG_ENTRY_TOKENS))
        tokens = estimate_tokens(item.text + "\n")
        if may_come and tokens <= room:
            chosen.append(item)
            given.update(entry.id for entry in item.entries)
            room -= tokens
        else:
            missed.append(item)
    missed += [_item(match, injection) for match in found.near_misses]
    trigger = _for_a_person(text[:2000], 120) if chosen else ""
    return RecallOutcome(Update(cause, chosen, trigger=trigger), missed, found.leads)


def _item(match: Match, injection: InjectionSettings) -> UpdateItem:
    text, why = render.single(match.entry, injection, with_id=True), _for_a_person(match.why)
    if (tokens := estimate_tokens(text)) <= _LONG_ENTRY_TOKENS:
        return UpdateItem(match.entry, text, why, match.score)
    from glmem.search.ranking import matching_passage

    # Before the cut, since half of a comment or a credential would no longer be known for one.
    whole = defused(uncommented(match.entry.text), masks=injection.masks)
    width = len(whole)
    while tokens > _LONG_ENTRY_TOKENS and width > _SHORTEST_PASSAGE:
        width = max(_SHORTEST_PASSAGE, width * (_LONG_ENTRY_TOKENS - 20) // tokens)
        cut = match.entry._replace(text=matching_passage(whole, match.why, width))
        tokens = estimate_tokens(text := render.single(cut, injection, with_id=True))
    return UpdateItem(match.entry, text + _CUT, why, match.score, is_whole=False)


def _with_procedure(
    item: UpdateItem, steps: Sequence[Entry], injection: InjectionSettings, room: int
) -> UpdateItem:
    """Add the other steps to a numbered step, or a warning if they do not fit: alone it seems complete."""
    whole = item.entry._replace(text="\n".join(s.text for s in steps), lead_in=steps[0].lead_in)
    text = render.single(whole, injection, with_id=True)
    if estimate_tokens(text + "\n") > room:
        return item._replace(text=item.text + _ONE_STEP)
    return item._replace(text=text, is_whole=True, steps=tuple(steps))


def _for_a_person(text: str, width: int = 200) -> str:
    return printable(excerpt(mask(text), width))


class RecallPreview(NamedTuple):
    """What a prompt and some files would bring to a conversation that began now."""

    updates: list[Update]
    near_misses: list[UpdateItem]

    @property
    def recalled(self) -> list[UpdateItem]:
        return [item for update in self.updates for item in update.items.values()]

    def to_json(self) -> dict[str, Any]:
        return {"recalled": _to_json(self.recalled), "near_misses": _to_json(self.near_misses)}


def preview(
    recall: Recall, context: Context, prompt: str = "", files: Iterable[str] = ()
) -> RecallPreview:
    """Try a prompt and some files. It records nothing, and works even with `auto_recall` off."""
    skip, updates, missed = set(context.ids), [], []
    leads: Mapping[str, Lead] = {}
    for cause, text in [(Cause.PROMPT, prompt), *((Cause.FILE, file) for file in files)]:
        if text.strip():
            outcome = bring(recall, context.injection, cause, [text], skip=skip, leads=leads)
            leads = outcome.leads if cause is Cause.PROMPT else leads
            updates += [outcome.update] if outcome.update.items else []
            skip.update(
                entry.id for item in outcome.update.items.values() for entry in item.entries
            )
            missed += outcome.near_misses
    near = {item.entry.id: item for item in sorted(missed, key=lambda item: item.score)}
    best_first = sorted(near.values(), key=lambda item: item.score, reverse=True)
    return RecallPreview(updates, [item for item in best_first if item.entry.id not in skip])


def _to_json(items: Iterable[UpdateItem]) -> list[dict[str, Any]]:
    return [i.entry.to_json() | {"why": i.why, "score": round(i.score, 2)} for i in items]

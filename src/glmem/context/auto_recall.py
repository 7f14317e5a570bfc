"""Automatic recall: which of the matching entries a prompt or the agent's work brings along."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from glmem.context import render
from glmem.context.injection import InjectionSettings
from glmem.context.render import CUT, Cause, Update, UpdateItem, defused
from glmem.safety.secrets import mask
from glmem.search.automatic import Lead, Recalled
from glmem.search.evidence import is_small_talk
from glmem.search.work import FinishedCall, Work, work_of
from glmem.store.format.markdown import uncommented
from glmem.store.model import Entry, Scope
from glmem.text.display import excerpt, printable
from glmem.text.tokens import estimate_tokens

if TYPE_CHECKING:
    from glmem.context.snapshot import Context
    from glmem.search.automatic import Match
    from glmem.search.recall import Recall

MOST_ENTRIES = {Cause.PROMPT: 5, Cause.FILE: 3, Cause.ERROR: 2, Cause.WORK: 2}
"""In one recall."""
MOST_FOR_WORK = 4
"""The most entries that the agent's words, commands and edits bring, from one prompt to the next."""
MOST_IN_ALL = 8
"""The same for all of recall."""
MOST_TOKENS = 600
"""The most that one recall may add to the conversation."""
_LONG_ENTRY_TOKENS = 450
"""Of a longer entry only the passage that matched is given, with a word on how to read the rest."""
_SHORTEST_PASSAGE = 100
"""In characters."""
_WHY_WIDTH = 200
_ONE_STEP = "\n  [One of several numbered steps: read the others in its file before you follow it.]"


class Tally(NamedTuple):
    """What recall has found and brought since the latest prompt. It holds no text."""

    leads: Mapping[str, Lead] = {}
    steps: int = 0
    entries: int = 0
    for_work: int = 0
    """How many of those entries the agent's words, commands and edits brought."""

    @classmethod
    def load(cls, values: Sequence[Any]) -> Tally:
        """From its JSON. Raises a TypeError, ValueError or AttributeError if that is damaged."""
        leads, *counts = values
        return cls({id: Lead(*lead) for id, lead in leads.items()}, *map(int, counts))


class RecallOutcome(NamedTuple):
    update: Update
    """The recalled entries; it has no items if nothing matched."""
    near_misses: list[Match]
    """What almost matched, or matched and did not fit."""
    tally: Tally


def bring(
    recall: Callable[[], Recall],
    injection: InjectionSettings,
    about: str | Work,
    tally: Tally,
    *,
    skip: Set[str],
    most: int = MOST_IN_ALL,
) -> RecallOutcome:
    """Recall at `most` some entries for a prompt or a step of work, leaving out the ids in `skip`."""
    scopes = [scope for scope in Scope if injection.injects(scope)]
    if isinstance(about, Work):
        tally = tally._replace(steps=tally.steps + any(about))
        found = Recalled(leads=tally.leads)
        if any(about) and tally.entries < MOST_IN_ALL:
            found = recall().for_work(
                about, scopes=scopes, skip=skip, leads=tally.leads, step=tally.steps
            )
    elif is_small_talk(about):  # The work on the last prompt goes on, with new room.
        found = Recalled(leads=tally.leads)
        tally = Tally(steps=tally.steps) if about else tally
    else:
        found, tally = recall().for_prompt(about, scopes=scopes, skip=skip), Tally()
    limits = MOST_ENTRIES | {
        Cause.WORK: min(MOST_ENTRIES[Cause.WORK], MOST_FOR_WORK - tally.for_work)
    }
    most, causes = min(most, MOST_IN_ALL - tally.entries), Counter[Cause]()
    room = MOST_TOKENS - Update(Cause.WORK if tally.steps else Cause.PROMPT).tokens
    chosen: list[UpdateItem] = []
    missed: list[Match] = []
    given: set[str] = set()
    for match in (match for match in found.matches if match.entry.id not in given):
        later, cause = match.later.id if match.later else "", Cause(match.clue)
        item = _item(match, injection)._replace(corrected_by=later)
        has_its_correction = not later or later in given or later in skip
        may_come = len(chosen) < most and causes[cause] < limits[cause] and has_its_correction
        if may_come and len(steps := recall().procedure_of(match.entry)) > 1:
            item = _with_procedure(item, steps, injection, min(room, _LONG_ENTRY_TOKENS))
        tokens = estimate_tokens(item.text + "\n")
        if may_come and tokens <= room:
            chosen.append(item)
            causes[cause] += 1
            given.update(entry.id for entry in item.entries)
            room -= tokens
        else:
            missed.append(match)
    missed += found.near_misses
    cause = next(iter(causes), Cause.PROMPT)  # That of the best match.
    tally = Tally(
        found.leads, tally.steps, tally.entries + len(chosen), tally.for_work + causes[Cause.WORK]
    )
    return RecallOutcome(Update(cause, chosen), missed, tally)


def _item(match: Match, injection: InjectionSettings) -> UpdateItem:
    shown = partial(render.single, rules=injection, with_id=True, later=match.later)
    text, why = shown(match.entry), printable(excerpt(mask(match.why), _WHY_WIDTH))
    words = [word for word in match.words if mask(word) == word]  # They are recorded.
    if (tokens := estimate_tokens(text)) <= _LONG_ENTRY_TOKENS:
        return UpdateItem(match.entry, text, why, match.score, words=words)
    from glmem.search.ranking import matching_passage

    # Before the cut, since half of a comment or a credential would no longer be known for one.
    whole = defused(uncommented(match.entry.text), masks=injection.masks)
    width = len(whole)
    while tokens > _LONG_ENTRY_TOKENS and width > _SHORTEST_PASSAGE:
        width = max(_SHORTEST_PASSAGE, width * (_LONG_ENTRY_TOKENS - 20) // tokens)
        cut = match.entry._replace(text=matching_passage(whole, match.why, width))
        tokens = estimate_tokens(text := shown(cut))
    return UpdateItem(match.entry, text + CUT, why, match.score, is_whole=False, words=words)


def _with_procedure(
    item: UpdateItem, steps: Sequence[Entry], injection: InjectionSettings, room: int
) -> UpdateItem:
    """Add the other steps to a numbered step, or a warning if they do not fit: alone it seems complete."""
    whole = item.entry._replace(text="\n".join(s.text for s in steps), lead_in=steps[0].lead_in)
    text = render.single(whole, injection, with_id=True)
    if estimate_tokens(text + "\n") > room:
        return item._replace(text=item.text + _ONE_STEP)
    return item._replace(text=text, is_whole=True, steps=tuple(steps))


class RecallPreview(NamedTuple):
    """What a prompt and some work would bring to a conversation that began now."""

    updates: list[Update]
    near_misses: list[UpdateItem]

    @property
    def recalled(self) -> list[UpdateItem]:
        return [item for update in self.updates for item in update.items.values()]

    @property
    def held_ids(self) -> list[str]:
        """Those of `recalled` that would be given in place of running a command."""
        return [
            e.id for update in self.updates if update.cause is Cause.HOLD for e in update.entries
        ]

    def to_json(self) -> dict[str, Any]:
        found = {"recalled": _to_json(self.recalled), "near_misses": _to_json(self.near_misses)}
        return found | {"held": self.held_ids}


def steps_of(
    directory: Path,
    prompt: str = "",
    said: Iterable[str] = (),
    files: Iterable[str] = (),
    commands: Iterable[str] = (),
) -> list[str | Work]:
    """A made-up conversation. The agent opens the files, then runs the commands, and speaks before each."""
    from glmem.transcripts.prompts import request_of

    calls = [*({"path": file} for file in files), *({"command": line} for line in commands)]
    pairs = zip_longest(said, map(FinishedCall, calls))
    steps = (work_of(words or "", filter(None, [call]), str(directory)) for words, call in pairs)
    return [request_of(prompt, directory), *steps]


def preview(
    recall: Recall, context: Context, steps: Iterable[str | Work], holds: Sequence[Update] = ()
) -> RecallPreview:
    """Try a prompt and steps of work in turn. It records nothing, and works even with `auto_recall` off."""
    skip, updates, missed, tally = set(context.ids), [], [], Tally()
    skip.update(entry.id for update in holds for entry in update.entries)
    for step in steps:
        outcome = bring(lambda: recall, context.injection, step, tally, skip=skip)
        tally = outcome.tally
        updates += [outcome.update] if outcome.update.items else []
        skip.update(entry.id for item in outcome.update.items.values() for entry in item.entries)
        missed += [_item(match, context.injection) for match in outcome.near_misses]
    near = {item.entry.id: item for item in sorted(missed, key=lambda item: item.score)}
    best_first = sorted(near.values(), key=lambda item: item.score, reverse=True)
    return RecallPreview(
        [*holds, *updates], [item for item in best_first if item.entry.id not in skip]
    )


def _to_json(items: Iterable[UpdateItem]) -> list[dict[str, Any]]:
    return [i.entry.to_json() | {"why": i.why, "score": round(i.score, 2)} for i in items]

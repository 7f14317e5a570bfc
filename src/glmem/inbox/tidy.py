"""`glmem tidy`: long-term memory in batches of related entries, and what the replies propose."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from glmem.inbox import model
from glmem.inbox.likeness import MOST_RELATED, RELATED_COSINE, Likeness, wording
from glmem.inbox.model import UnfitError
from glmem.inbox.runs import MOST_CALLS, Plan, Progress
from glmem.review.finding import place_of
from glmem.review.instructions import Instructions
from glmem.store.audience import why_not_archived
from glmem.store.format import names
from glmem.store.format.document import stands_alone
from glmem.store.journal.database import Connection
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry, Scope, Who
from glmem.store.proposals import Action, Proposal, references
from glmem.text.tokens import estimate_tokens

TIDIER = Actor(Who.AGENT, "tidy", "tidy")

_ENTRY_SHARE = 0.55
"""The share of a call that entries may take. The reply can be nearly as long."""
_INSTRUCTIONS_SHARE = 0.05
"""The share that the related lines of AGENTS.md and its like may take."""
_CUE_TOKENS = 100
"""Counted for each entry that wants cues, so that the reply too stays within a model's limit."""
_LONGEST_TOKENS = 2000
_MOST_PROPOSALS = 100
_ACTIONS = (Action.DELETE, Action.REPLACE, Action.MERGE, Action.ARCHIVE)


class _TidySuggestion(msgspec.Struct):
    action: str
    ids: list[str]
    because: str | list[str] | None = None
    reason: str | None = None
    text: str | None = None


class _TidyReply(msgspec.Struct):
    proposals: list[object] = []
    cues: dict[str, object] | list[object] | None = None
    before: dict[str, object] | list[object] | None = None


@dataclass(frozen=True)
class _TidyCall:
    memory: Memory
    entries: Sequence[Entry]
    """All from one file, in order, so that no text crosses from a private file to a shared one."""
    new: set[str]
    """The ids of those that were never sent. The others are here to be compared with."""
    subjects = ()

    @cached_property
    def _by_id(self) -> dict[str, Entry]:
        """The entries sent, by their short ids in the prompt, so that a reply can name no other."""
        return {f"e{number}": entry for number, entry in enumerate(self.entries, 1)}

    @cached_property
    def _lines(self) -> dict[str, Entry]:
        """The closest lines of the project's instructions, by short id. They do not rule global memory."""
        own = [entry for entry in self.entries if entry.scope is Scope.LOCAL]
        lines = Instructions(self.memory, (entry.folder for entry in own)).lines
        likeness = Likeness(map(wording, lines))
        room = self.memory.config.model_call_tokens * _INSTRUCTIONS_SHARE
        near = [
            pair for e in own for pair in likeness.nearest(wording(e), MOST_RELATED, RELATED_COSINE)
        ]
        chosen = []
        for index in dict(sorted(near, key=lambda pair: -pair[1])):
            if (cost := _cost(lines[index])) <= room:
                chosen.append(index)
                room -= cost
        return {f"i{number}": lines[index] for number, index in enumerate(sorted(chosen), 1)}

    @cached_property
    def prompt(self) -> str:
        tags = (
            model.entry_tag(e, id, cues=e.id in self.new and _wants_cues(e) and "wanted")
            for id, e in self._by_id.items()
        )
        today = self.memory.config.today()
        lines = (model.line_tag(line, id) for id, line in self._lines.items())
        return model.joined(
            model.TIDY,
            model.listed("instructions", lines),
            model.listed("memory", tags, today=today),
        )

    def proposals(self, reply: str) -> Iterator[Proposal | UnfitError]:
        answer = model.parse(reply, _TidyReply)
        changed: set[str] = set()
        for suggestion in model.suggestions(answer.proposals, _TidySuggestion, _MOST_PROPOSALS):
            try:
                if isinstance(suggestion, UnfitError):
                    raise suggestion
                proposal = self._change(suggestion, changed)
            except UnfitError as unfit:
                yield unfit
            else:
                changed.update(entry.id for entry in proposal.entries)
                yield proposal
        all_cues, commands = (
            given if isinstance(given, dict) else {} for given in (answer.cues, answer.before)
        )
        for id in all_cues | commands:
            try:
                (entry,) = self._named([id])
                cues, before = model.cues(all_cues.get(id)), model.cues(commands.get(id))
            except UnfitError as unfit:
                yield unfit
                continue
            place, named = (entry.scope, entry.file), references([entry])
            if cues and _wants_cues(entry) and entry.id not in changed:
                reason = "It has no cues, so only its own words find it."
                yield Proposal(Action.CUES, TIDIER, reason, *place, cues=cues, entries=named)
            if before and not entry.before and entry.id not in changed:
                reason = (
                    "It is a rule about a command, which an agent should read before it runs that."
                )
                yield Proposal(Action.CUES, TIDIER, reason, *place, before=before, entries=named)

    def _change(self, given: _TidySuggestion, changed: set[str]) -> Proposal:
        if given.action not in _ACTIONS:
            raise UnfitError("has an action that tidy does not take")
        action, entries, text = Action(given.action), self._named(given.ids), ""
        because = [given.because] if isinstance(given.because, str) else given.because or []
        lines = [self._lines[id] for id in because if id in self._lines]
        others = self._named([id for id in because if id and id not in self._lines])
        basis = [entry for entry in others if entry not in entries]
        if not entries or (action is Action.MERGE and len(entries) < 2):
            raise UnfitError("names too few entries")
        if any(entry.id in changed for entry in entries):
            raise UnfitError("changes an entry that another proposal changes")
        if action is not Action.REPLACE and not all(map(stands_alone, entries)):
            raise UnfitError("would take a step, a lead-in or a block away from its neighbours")
        if action in (Action.DELETE, Action.REPLACE) and not (basis or lines):
            raise UnfitError("does not say which entry overrules this one")
        if action in (Action.MERGE, Action.REPLACE):
            text = model.statement(given.text)
            if len({place_of(entry) for entry in entries}) > 1:
                raise UnfitError("would merge entries that stand under different headings")
            if action is Action.REPLACE and text == entries[0].text:
                raise UnfitError("changes nothing")
            for entry in entries:
                model.require_rewritable(entry)
        if action is Action.ARCHIVE and why_not_archived(entries[0]):
            action = Action.DELETE  # Global and private memory have no archive.
        see = f" See {lines[0].file}, line {lines[0].line}." if lines else ""
        reason = model.reason(given.reason and given.reason + see)
        place, named = (entries[0].scope, entries[0].file), references(entries)
        return Proposal(
            action, TIDIER, reason, *place, text, entries=named, basis=references(basis)
        )

    def _named(self, ids: Sequence[str]) -> list[Entry]:
        if not self._by_id.keys() >= set(ids):
            raise UnfitError("names an entry that was not sent")
        return [self._by_id[id] for id in dict.fromkeys(ids)]

    def mark_done(self, db: Connection) -> None:
        # An id is made from the text, so none is kept of an entry that was purged during the call.
        first = self.entries[0]
        present = self.memory.store(first.scope).read(first.file).find_all(self.new)
        Progress(self.memory).set_tidied(db, present.values())


def plan_tidying(memory: Memory, most_calls: int = MOST_CALLS) -> Plan:
    return Plan.of(memory, "tidy", _calls(memory), most_calls)


def _calls(memory: Memory) -> Iterator[_TidyCall]:
    tidied = Progress(memory).tidied()
    room = int((memory.config.model_call_tokens - model.INSTRUCTION_TOKENS) * _ENTRY_SHARE)
    longest, flags = min(_LONGEST_TOKENS, room // 2), memory.settings()
    for store in reversed(memory.stores):
        if not flags.injects(store.scope):
            memory.warn(f"Injection of {store.scope} memory is off, so it is not sent.")
            continue
        for name in names.LONG_TERM:
            if (document := memory.read(store.scope, name)).has_conflict:
                memory.warn(f"{store.scope} {name} has an open merge, and is left alone.")
                continue
            entries = [
                entry
                for entry in document.entries
                if not entry.pinned and estimate_tokens(entry.text) <= longest
            ]
            new = {index for index, entry in enumerate(entries) if entry.id not in tidied}
            for own, beside in _batches(entries, new, room) if new else ():
                sent = [entries[index] for index in sorted(own | beside)]
                yield _TidyCall(memory, sent, {entries[index].id for index in own})


def _batches(
    entries: Sequence[Entry], new: set[int], size: int
) -> Iterator[tuple[set[int], set[int]]]:
    """The indexes of each batch's new entries, and of the related ones that go along.

    A batch grows by the entry that is closest to one in it. The latest entries start batches.
    """
    likeness, left = Likeness(map(wording, entries)), dict.fromkeys(sorted(new))
    wanted_by: defaultdict[int, set[int]] = defaultdict(set)
    while left:
        own, beside, room = set[int](), set[int](), size
        closest: list[tuple[float, int]] = []
        while left and room > 0:
            index = heapq.heappop(closest)[1] if closest else next(reversed(left))
            if index not in left:
                continue
            del left[index]
            own.add(index)
            room -= _cost(entries[index]) + (_CUE_TOKENS if _wants_cues(entries[index]) else 0)
            near = dict(likeness.nearest(wording(entries[index]), MOST_RELATED + 1, RELATED_COSINE))
            for other in near.keys() & left.keys():
                heapq.heappush(closest, (-near[other], other))
                wanted_by[other].add(index)
            for other in (near.keys() | wanted_by[index]) - own - beside:
                if other not in left:
                    beside.add(other)
                    room -= _cost(entries[other])
        yield own, beside


def _cost(entry: Entry) -> int:
    return estimate_tokens(entry.trail + entry.text) + 12


def _wants_cues(entry: Entry) -> bool:
    return not entry.cues and stands_alone(entry)

"""Why doesn't it remember this?"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from glmem.context.snapshot import Context, Reason, build_context
from glmem.doctor.checks.storage import making_room, turning_on
from glmem.doctor.pathmap import read_only_view, survey
from glmem.projects.overview import projects
from glmem.safety.secrets import mask
from glmem.search.ranking import SearchQuery, entry_terms, muted_by
from glmem.search.reader import rank_entries
from glmem.store.disk.locations import find_project
from glmem.store.errors import JournalError, RefusedError
from glmem.store.format import names
from glmem.store.format.markdown import comparable, uncommented
from glmem.store.git.checkouts import BranchSwitch, switch_that_removed
from glmem.store.journal import upkeep
from glmem.store.journal.rows import Change, State
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope, Who
from glmem.store.settings.project import FLAG_KEYS
from glmem.text.display import counted, excerpt, local_time

_MAX_ANSWERS = 10
_MAX_NEAR_MATCHES = 3
_CHECK_THE_PATH = "If the agent still does not know it, run `glmem doctor` to check the path."


class Verdict(StrEnum):
    INJECTED = "injected"
    FLAG_OFF = "flag_off"
    OVER_BUDGET = "over_budget"
    NOT_INJECTED = "not_injected"
    OTHER_BRANCH = "other_branch"
    DELETED = "deleted"
    ELSEWHERE = "elsewhere"
    NEAR_MATCH = "near_match"
    NEVER_SAVED = "never_saved"


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    message: str
    fix: str
    entry: Entry | None = None

    def to_json(self) -> dict[str, Any]:
        entry = self.entry and self.entry._replace(text=mask(self.entry.text)).to_json()
        return {"verdict": self.verdict, "message": self.message, "fix": self.fix, "entry": entry}


def explain(memory: Memory, text: str) -> list[Answer]:
    """Why a query is not remembered: one answer or more, the most telling first. It changes nothing."""
    if not (phrase := comparable(text)):
        raise RefusedError("Give some of the text that it should remember.")
    with read_only_view(memory) as view:
        answers = _explain(view, phrase)
        for warning in view.take_warnings():
            memory.warn(warning)
    return sorted(answers, key=_order)[:_MAX_ANSWERS]


def _explain(memory: Memory, phrase: str) -> list[Answer]:
    context, entries = build_context(memory), memory.entries()

    def about(entry: Entry) -> Answer:
        return _with_recall(memory, context, _about(entry, context))

    def exact(text: str) -> bool:
        return phrase in comparable(text)

    def loose(text: str) -> bool:
        plain = comparable(text)
        return all(word in plain for word in phrase.split())

    def stored(matches: Callable[[str], bool]) -> list[Answer]:
        found = [about(e) for e in entries if matches(f"{e.trail}\n{e.text}")]
        return found + list(_in_scratchpad(memory, context, matches))

    found = stored(exact)
    try:
        # A log may still mention what was taken out of long-term memory.
        if all(answer.verdict is Verdict.NOT_INJECTED for answer in found):
            found += _removal(memory, phrase)
        found = found or stored(loose) or list(_elsewhere(memory, exact))
    except JournalError as error:
        memory.warn(f"{error} So it is not known what was removed.")
        found = found or stored(loose)
    found = found or [
        replace(
            answer,
            verdict=Verdict.NEAR_MATCH,
            message=f"No entry has these words, but this one is near. {answer.message}",
        )
        for answer in map(about, _near_matches(memory, phrase))
    ]
    days = memory.config.retention_days
    span = f"the last {counted(days, 'day')} of history" if days else "the history"
    never = Answer(
        Verdict.NEVER_SAVED,
        f"It was never saved: no entry has these words or like ones, and nothing in {span} removed them.",
        "To save it, use `glmem add`.",
    )
    return _with_broken_ways(memory, found or [never])


def _near_matches(memory: Memory, phrase: str) -> list[Entry]:
    """The closest entries, ranked straight from the files, since a search would write the index."""
    query = SearchQuery.parse(phrase)

    def shares_enough(entry: Entry) -> bool:
        """Whether the text has two of the query's words, or half of them."""
        terms = set(entry_terms(entry)[1].split())
        shared = sum(weight for term, weight in query.weights.items() if term in terms)
        return shared >= min(2, sum(query.weights.values()) / 2)

    return list(filter(shares_enough, rank_entries(query, memory.entries())[:_MAX_NEAR_MATCHES]))


def _with_recall(memory: Memory, context: Context, answer: Answer) -> Answer:
    """Add what automatic recall does: an entry outside the snapshot may still come with a prompt."""
    entry = answer.entry
    is_left_out = answer.verdict in (Verdict.NOT_INJECTED, Verdict.OVER_BUDGET)
    if entry and entry.before and context.injection.injects(entry.scope):
        commands = mask(", ".join(entry.before))
        is_trusted = context.injection.trusts(entry.scope, entry.file)
        holds = (
            "holds an agent's first call of" if is_trusted else "would, after `glmem trust`, hold"
        )
        answer = replace(answer, message=f"{answer.message} It {holds}: {commands}.")
    if not (entry and is_left_out and context.injection.injects(entry.scope)):
        return answer
    if not uncommented(entry.text):
        return answer
    if not memory.config.auto_recall:
        more = "Automatic recall is off."
        fix = "`glmem config set auto_recall true` turns recall on."
    else:
        more = (
            "Automatic recall brings it when a prompt, a file, an error, or the agent's words, "
            "commands and edits match it."
        )
        if muted := ", ".join(filter(None, map(muted_by, entry.cues))):
            more += f" Its `not:` cues make these no evidence: {mask(muted)}."
        fix = (
            "`glmem context --prompt TEXT` shows what a prompt brings, and `--say` and `--command` "
            "what the agent's words and commands do; cues help it to match."
        )
    return replace(answer, message=f"{answer.message} {more}", fix=f"{answer.fix} {fix}")


def _with_broken_ways(memory: Memory, answers: list[Answer]) -> list[Answer]:
    """The first answer also names what keeps an agent from getting or saving anything."""
    broken = [problem for problem in survey(memory).problems if problem.broken and problem.way]
    if not broken:
        return answers
    first = min(answers, key=_order)
    faults = " ".join(problem.message for problem in broken)
    message = f"{first.message} But the way to an agent is broken. {faults}"
    fixes = [problem.fix for problem in broken]
    fixes += [] if first.fix == _CHECK_THE_PATH else [first.fix]
    told = replace(first, message=message, fix=" ".join(dict.fromkeys(fixes)))
    return [told if answer is first else answer for answer in answers]


def _order(answer: Answer) -> int:
    return list(Verdict).index(answer.verdict)


def _about(entry: Entry, context: Context) -> Answer:
    place, reason, settings = entry.place, context.reason(entry), context.injection.settings
    if reason is None:
        verdict, message = Verdict.INJECTED, f"It is injected now, from {place}."
        fix = _CHECK_THE_PATH
    elif reason is Reason.ON_DEMAND:
        verdict = Verdict.NOT_INJECTED
        message = f"It is in {place}, a file that is not injected but read on demand."
        fix = f"Ask the agent to look it up, or move it to {names.MEMORY}."
    elif reason is Reason.COMMENT:
        verdict = Verdict.NOT_INJECTED
        message = f"It is in {place}, but as an HTML comment, which no model is given."
        fix = "Remove the <!-- and --> around it."
    elif reason is Reason.NO_PROJECT:
        verdict = Verdict.NOT_INJECTED
        message = f"It is in {place}, which is not injected outside a project."
        fix = "Run `glmem init` here, or `glmem config set global_everywhere true`."
    elif reason in (Reason.FLAG_OFF, Reason.BAD_SETTINGS):
        verdict = Verdict.FLAG_OFF
        message = f"It is in {place}, but the flag {FLAG_KEYS[entry.scope]} is off."
        fix = settings.problem or turning_on(settings, entry.scope)
    else:
        verdict, fix = Verdict.OVER_BUDGET, making_room(context)
        size = " It is too large: shorten or split it." if reason is Reason.TOO_LARGE else ""
        message = (
            f"It is in {place}, but left out by the budget of {context.budget:,} tokens.{size}"
        )
    return Answer(verdict, message, fix, entry)


def _in_scratchpad(
    memory: Memory, context: Context, matches: Callable[[str], bool]
) -> Iterator[Answer]:
    lines = memory.local.read(names.SCRATCHPAD).text.split("\n") if memory.local else []
    for number, line in enumerate(lines, 1):
        if matches(line) and any(line.rstrip().endswith(f"[ ] {task}") for task in context.tasks):
            message = f"It is injected now, as an open task of local {names.SCRATCHPAD}:{number}."
            yield Answer(Verdict.INJECTED, message, _CHECK_THE_PATH)
        elif matches(line):
            yield Answer(
                Verdict.NOT_INJECTED,
                f"It is in local {names.SCRATCHPAD}:{number}, a file that is not injected but "
                f"read on demand: {excerpt(mask(line))}",
                "Ask the agent to read its scratchpad.",
            )


def _removal(memory: Memory, phrase: str) -> list[Answer]:
    history = memory.history
    known = max((change.id for change in history.changes(1)), default=0)
    for store in memory.stores:
        upkeep.observe(memory.database, store)  # Into the view's copy of the journal.
    removals = [change for change in history.removals(phrase) if change.state is not State.REVERTED]
    if memory.local and (not removals or removals[0].actor.who is Who.OUTSIDE):
        switch = switch_that_removed(memory.local.root, lambda text: phrase in comparable(text))
        if switch:
            return [_left_behind(switch)]
    return [_removed_by(removals[0], is_recorded=removals[0].id <= known)] if removals else []


def _left_behind(switch: BranchSwitch) -> Answer:
    return Answer(
        Verdict.OTHER_BRANCH,
        f"It is on the git branch {switch.source}, in {switch.file}. It went with the branch switch "
        f"to {switch.target} on {local_time(switch.when)}; nobody deleted it.",
        f"Switch back to {switch.source}, or merge that branch into this one.",
    )


def _removed_by(change: Change, *, is_recorded: bool) -> Answer:
    when, what = f"on {local_time(change.when)}", mask(change.summary)
    fix = f"`glmem restore {change.id}` brings it back."
    if change.actor.who is not Who.OUTSIDE:
        by_whom = "an agent, " if change.actor.is_agent and change.actor.session else ""
        message = f"It was deleted {when} by {by_whom}{change.actor}: {what}"
    elif is_recorded:
        message = f"It was deleted outside glmem, by an editor or other program, and missed {when}: {what}"
    else:
        message = f"It was deleted outside glmem, by an editor or other program, since it last looked: {what}"
        fix = "Run `glmem history`, which records that change, and `glmem restore` it."
    return Answer(Verdict.DELETED, message, fix)


def _elsewhere(memory: Memory, matches: Callable[[str], bool]) -> Iterator[Answer]:
    paths = [project.path for project in projects(memory) if not project.vanished]
    hidden = memory.project and find_project(memory.project.parent)
    for path in dict.fromkeys(filter(None, [hidden, *paths])):
        with Memory(path, dirs=memory.dirs) as there:
            there.notes_trust = False
            entries = there.entries(Scope.LOCAL) if there.local != memory.local else []
        if entry := next((entry for entry in entries if matches(entry.text)), None):
            yield Answer(
                Verdict.ELSEWHERE,
                f"It is not here, but in another project's store: {path}, {entry.file}:{entry.line}.",
                "Start the agent there, or move the entry to global memory.",
                entry,
            )

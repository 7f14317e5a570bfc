"""What a new session is told: the text, what it costs, and what was left out."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from glmem.context import prompt_text
from glmem.context.prompt_text import Section, section_of
from glmem.context.selection import SHARES, rank, select
from glmem.context.stamp_index import Outline
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.settings.project import Settings
from glmem.text.tokens import estimate_tokens

if TYPE_CHECKING:
    from glmem.review.finding import Budget


class Reason(StrEnum):
    """Why an entry is not injected."""

    OVER_BUDGET = "over_budget"
    TOO_LARGE = "too_large"
    FLAG_OFF = "flag_off"
    BAD_SETTINGS = "bad_settings"
    NO_PROJECT = "no_project"
    ON_DEMAND = "on_demand"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Reason.OVER_BUDGET: "over the budget",
    Reason.TOO_LARGE: "too large for the budget",
    Reason.FLAG_OFF: "injection is off",
    Reason.BAD_SETTINGS: "the settings cannot be understood",
    Reason.NO_PROJECT: "no project here, and global_everywhere is off",
    Reason.ON_DEMAND: "read on demand",
}


class Omitted(NamedTuple):
    entry: Entry
    reason: Reason


@dataclass(frozen=True)
class InjectionSettings:
    """The settings that decide what is injected."""

    budget: int
    """0 is unlimited."""
    in_project: bool
    active: bool
    """False outside a project, unless `global_everywhere` is set. Nothing at all is injected then."""
    settings: Settings

    @classmethod
    def of(cls, memory: Memory, env: Mapping[str, str]) -> InjectionSettings:
        settings, config, in_project = memory.settings(env), memory.config, bool(memory.local)
        budget = config.budget if settings.budget is None else settings.budget
        return cls(budget, in_project, in_project or config.global_everywhere, settings)

    def injects(self, scope: Scope) -> bool:
        present = self.active if scope is Scope.GLOBAL else self.in_project
        return present and self.settings.injects(scope)


@dataclass(frozen=True, eq=False)
class Context:
    injection: InjectionSettings
    sections: Mapping[Section, str]
    """The text of each section that is there, in order."""
    entries: Sequence[Entry]
    """The injected entries, in the order of the text."""
    long_term_left_out: int
    """Slots and entries of the two MEMORY.md files that did not fit."""
    documents: Sequence[Document]
    """The files that are injected when their flag is on."""
    tasks: Sequence[str] = ()
    """The open tasks that the text shows."""

    @property
    def budget(self) -> int:
        return self.injection.budget

    @cached_property
    def text(self) -> str:
        return "".join(self.sections.values()).rstrip("\n")

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.text)

    @cached_property
    def costs(self) -> dict[Section, int]:
        """Tokens by section. They add up to `tokens`."""
        costs, text, before = {}, "", 0
        for section, part in self.sections.items():
            text += part
            total = estimate_tokens(text.rstrip("\n"))
            costs[section], before = total - before, total
        return costs

    @property
    def cost_summary(self) -> str:
        limit = f"of {self.budget:,} tokens" if self.budget else "tokens, no limit"
        parts = ", ".join(f"{section} {tokens:,}" for section, tokens in self.costs.items())
        return f"{self.tokens:,} {limit}: {parts}"

    @cached_property
    def ids(self) -> frozenset[str]:
        return frozenset(entry.id for entry in self.entries)

    @property
    def problems(self) -> list[str]:
        found = [self.injection.settings.problem]
        found += [d.problem for d in self.documents if self.injection.injects(d.scope)]
        if 0 < self.budget < self.tokens:
            found.append(
                f"The budget of {self.budget} tokens does not even hold the guide. "
                "Raise it with `glmem config set budget 8000`."
            )
        return [problem for problem in found if problem]

    @cached_property
    def omitted(self) -> list[Omitted]:
        """Every entry of `documents` that is left out. This parses them in full."""
        entries = (entry for document in self.documents for entry in document.entries)
        return [Omitted(entry, reason) for entry in entries if (reason := self.reason(entry))]

    def reason(self, entry: Entry) -> Reason | None:
        """Why any entry of either store is not injected; None if it is."""
        injection = self.injection
        if entry.id in self.ids:
            return None
        if (entry.scope, entry.file) not in self._files:
            return Reason.ON_DEMAND
        if not injection.active:
            return Reason.NO_PROJECT
        if not injection.injects(entry.scope):
            return Reason.BAD_SETTINGS if injection.settings.problem else Reason.FLAG_OFF
        is_large = estimate_tokens(entry.text) > self.budget // SHARES
        return Reason.TOO_LARGE if is_large else Reason.OVER_BUDGET

    @cached_property
    def _files(self) -> set[tuple[Scope, str]]:
        return {(document.scope, document.name) for document in self.documents}

    def review_budget(self) -> Budget:
        from glmem.review.finding import Budget

        no_room = (Reason.OVER_BUDGET, Reason.TOO_LARGE)
        left_out = [entry for entry, reason in self.omitted if reason in no_room]
        return Budget(self.budget, self.entries, left_out)

    def to_json(self) -> dict[str, Any]:
        omitted = [entry.to_json() | {"reason": reason} for entry, reason in self.omitted]
        return {"text": self.text, "tokens": self.tokens, "budget": self.budget, "omitted": omitted}


def long_term_files(memory: Memory) -> list[tuple[Scope, str]]:
    files = [(Scope.GLOBAL, names.MEMORY)]
    if local := memory.local:
        listed = local.scan(folders=(FileKind.SLOT,)).entry_files()
        files += [(Scope.LOCAL, name) for name in listed if names.kind_of(name) is FileKind.SLOT]
        files.append((Scope.LOCAL, names.MEMORY))
    return files


def build_context(
    memory: Memory,
    documents: Iterable[Document] | None = None,
    env: Mapping[str, str] = os.environ,
    *,
    has_tools: bool = True,
    at_most: int | None = None,
) -> Context:
    """What a session that began now would be told. Files that are among `documents` are not read."""
    injection, files = InjectionSettings.of(memory, env), long_term_files(memory)
    if injection.in_project:
        today = memory.config.today()
        files += [(Scope.LOCAL, names.daily_name(today - timedelta(days))) for days in (1, 0)]
    given = {(document.scope, document.name): document for document in documents or ()}
    read = [given.get((scope, name)) or memory.store(scope).read(name) for scope, name in files]
    if not injection.active:
        return Context(injection, {}, [], 0, read)

    outlines = [Outline(document) for document in read if injection.injects(document.scope)]
    available = dict.fromkeys(Section, 0)
    for outline in outlines:
        available[section_of(outline.document.scope, outline.document.name)] += outline.count
    budget = min(filter(None, (injection.budget, at_most)), default=0)
    room = max(0, budget - _frame_cost(available, injection))
    share = min(budget // SHARES, room // 3)
    chosen: dict[Section, list[Entry]] = {section: [] for section in Section}
    for entry in select(outlines, room if budget else None, share):
        chosen[section_of(entry.scope, entry.file)].append(entry)
    for section, entries in chosen.items():
        if section is Section.SLOTS:
            entries.sort(key=rank, reverse=True)
        else:
            entries.sort(key=lambda entry: (entry.file, entry.time or "", entry.line))

    left_out = {section: available[section] - len(chosen[section]) for section in Section}
    sections = {s: prompt_text.listing(s, entries) for s, entries in chosen.items() if entries}
    sections[Section.GUIDE] = prompt_text.guide(
        sum(left_out.values()), in_project=injection.in_project
    )
    if not has_tools:
        del sections[Section.GUIDE]
    injected = [entry for entries in chosen.values() for entry in entries]
    return Context(
        injection, sections, injected, sum(left_out.values()) - left_out[Section.LOGS], read
    )


def _frame_cost(available: Mapping[Section, int], injection: InjectionSettings) -> int:
    """The most that all but the entries can take."""
    frame = [prompt_text.listing(section, ()) for section, count in available.items() if count]
    frame.append(prompt_text.guide(sum(available.values()), in_project=injection.in_project))
    return sum(map(estimate_tokens, frame))

"""Which files are injected, and under which settings. A prompt's hook needs no more of the snapshot."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from glmem.review.stale import Checkout, gone_files
from glmem.store.format import names
from glmem.store.git.trust import Authority
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.settings.project import Settings


class Circumstances:
    """What bears on whether an entry holds, besides memory: the agent's folder, the files, the time.

    Each is looked up when it is first needed and then kept, so make a new one for each prompt.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._gone: dict[Entry, Mapping[str, str]] = {}

    def __repr__(self) -> str:
        """The same in every process, since the feed compares the settings by it."""
        return "Circumstances"

    @cached_property
    def folder(self) -> str:
        """Where the agent was started, as `Entry.folder`."""
        return self._memory.folder_of()

    def gone_files(self, entry: Entry) -> Mapping[str, str]:
        """The entry's names of files that are gone, each with its new path if it has one."""
        if entry not in self._gone:
            self._gone[entry] = gone_files(entry, self._checkout) if self._checkout else {}
        return self._gone[entry]

    def written(self, slot: Entry) -> datetime | None:
        """When a slot was written. It has no stamp, and git renews the time of a file that it brings."""
        store = self._memory.store(slot.scope)
        if not (signature := store.signature(slot.file)):
            return None
        modified, checkout = signature[0], self._checkout
        committed = checkout and checkout.committed_at(store.path(slot.file), modified)
        return datetime.fromtimestamp(min(modified / 1e9, committed or math.inf), UTC)

    @cached_property
    def _checkout(self) -> Checkout | None:
        return Checkout.of(self._memory)


class InjectionSettings(NamedTuple):
    """The settings that decide what is injected."""

    budget: int
    """0 is unlimited."""
    in_project: bool
    active: bool
    """False outside a project, unless `global_everywhere` is set. Nothing at all is injected then."""
    settings: Settings
    circumstances: Circumstances
    authority: Authority = Authority.FULL
    """How much of the local store speaks for the person."""
    masks: bool = True
    """Whether credentials are masked."""
    conversations: bool = False
    """Whether agents may see past conversations. One provider then reads what was said to another."""

    @classmethod
    def of(cls, memory: Memory, env: Mapping[str, str]) -> InjectionSettings:
        settings, config, in_project = memory.settings(env), memory.config, bool(memory.local)
        budget = config.budget if settings.budget is None else settings.budget
        active = in_project or config.global_everywhere
        past = config.conversations and in_project and settings.injects(Scope.LOCAL)
        return cls(
            budget,
            in_project,
            active,
            settings,
            Circumstances(memory),
            memory.authority,
            config.refuse_secrets,
            past,
        )

    def trusts(self, scope: Scope, file: str = names.BOOTSTRAP) -> bool:
        """Whether a file speaks for the person. By default the bootstrap slot, and so the whole store."""
        return scope is Scope.GLOBAL or self.authority.covers(file)

    def injects(self, scope: Scope) -> bool:
        present = self.active if scope is Scope.GLOBAL else self.in_project
        return present and self.settings.injects(scope)


def long_term_files(memory: Memory) -> list[tuple[Scope, str]]:
    local = [*memory.slots(), *names.LONG_TERM] if memory.local else []
    return [(Scope.GLOBAL, names.MEMORY), *((Scope.LOCAL, name) for name in local)]

"""Which files are injected, and under which settings. A prompt's hook needs no more of the snapshot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from glmem.store.format import names
from glmem.store.git.trust import Authority
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.store.settings.project import Settings


class InjectionSettings(NamedTuple):
    """The settings that decide what is injected."""

    budget: int
    """0 is unlimited."""
    in_project: bool
    active: bool
    """False outside a project, unless `global_everywhere` is set. Nothing at all is injected then."""
    settings: Settings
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
            budget, in_project, active, settings, memory.authority, config.refuse_secrets, past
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

"""Whether the project's store is the person's own, as the UI last found it."""

from __future__ import annotations

from dataclasses import dataclass

from glmem.store.memory import Memory


@dataclass(frozen=True)
class Standing:
    is_trusted: bool = True
    notice: str = ""
    """Why there is something to trust."""
    news: str = ""
    """The notice, if the UI has never shown it for this store."""
    version: int = 0
    """That of the contents which it was found for."""

    @property
    def label(self) -> str:
        if not self.is_trusted:
            return "untrusted"
        return "untrusted link" if self.notice else ""

    def renewed(self, memory: Memory, version: int) -> Standing:
        """Looking for links means listing the store, so that is done only after a change."""
        if (trust := memory.trust) is None:
            return Standing()
        if ((is_trusted := trust.is_trusted), version) == (self.is_trusted, self.version):
            return self
        notice = trust.notice
        return Standing(is_trusted, notice, notice and trust.take_notice("tui"), version)

"""What a query may ask about an entry that its file does not say."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from glmem.store.errors import JournalError
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.store.model import Entry

if TYPE_CHECKING:
    from glmem.context.snapshot import Context


@dataclass(frozen=True)
class Facts:
    """What a query may ask about an entry that its file does not say."""

    context: Context | None = None
    """The snapshot. Without it, nothing counts as injected or omitted."""
    recalls: Mapping[str, int] = field(default_factory=dict)
    """How often each entry was recalled, by id."""
    new: Container[str] | None = None
    """The ids that the person has not looked at. Without them, the last 24 hours are new."""
    edited: Container[str] = frozenset()
    """The ids of the entries that a person has reworded, whose stamps still name the first writer."""

    @classmethod
    def of(
        cls, memory: Memory, context: Context | None = None, new: Container[str] | None = None
    ) -> Facts:
        """The facts, with recalls and edits from the journal. If it cannot be read, that is a warning."""
        try:
            recalls = {id: found.times for id, found in memory.activity.recalls().items()}
            return cls(context, recalls, new, memory.history.edited_by_person())
        except JournalError as error:
            memory.warn(f"{error} No entry counts as recalled.")
            return cls(context, new=new)

    def is_mine(self, entry: Entry) -> bool:
        return entry.by_person or entry.id in self.edited


def time_of(entry: Entry) -> str:
    """When an entry was written, as ISO 8601; empty if unknown. A log dates its unstamped text."""
    if entry.time:
        return entry.time
    day = names.day_of(entry.file)
    return f"{day}T12:00:00Z" if day else ""

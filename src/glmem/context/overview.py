"""A few lines on what the snapshot does not hold: the open tasks and the names of the notes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from glmem.context.prompt_text import Rules
from glmem.context.stored_text import defused
from glmem.store.disk.folder import Store
from glmem.store.format import checklist, names
from glmem.store.format.markdown import uncommented
from glmem.text.display import excerpt
from glmem.text.tokens import estimate_tokens

_MOST_TASKS = 10
_MOST_NOTES = 30
_TASK_WIDTH = 120


class Overview(NamedTuple):
    tasks: Sequence[str] = ()
    """The first open tasks, as the scratchpad has them."""
    notes: Sequence[str] = ()
    """The notes that were changed last, the latest first."""
    all_tasks: int = 0
    all_notes: int = 0

    @classmethod
    def of(cls, store: Store) -> Overview:
        listing = store.scan(folders=(names.FileKind.NOTE,))
        items = checklist.items(store.read(names.SCRATCHPAD).data)
        tasks = [item.text for item in items if not item.done and uncommented(item.text)]
        notes = [name for name in listing.files if names.kind_of(name) is names.FileKind.NOTE]
        notes.sort(key=lambda name: (-listing.files[name][0], name))
        return cls(tasks[:_MOST_TASKS], notes[:_MOST_NOTES], len(tasks), len(notes))

    def within(self, tokens: float, rules: Rules) -> Overview:
        """The overview cut to fit `tokens`. Whichever list is longer is cut first."""
        fitted = self
        while (fitted.tasks or fitted.notes) and estimate_tokens(
            fitted.text(rules) + "\n"
        ) > tokens:
            if len("".join(t[:_TASK_WIDTH] for t in fitted.tasks)) > len("".join(fitted.notes)):
                fitted = fitted._replace(tasks=fitted.tasks[:-1])
            else:
                fitted = fitted._replace(notes=fitted.notes[:-1])
        return fitted

    def text(self, rules: Rules) -> str:
        def brief(text: str) -> str:
            return excerpt(defused(uncommented(text), masks=rules.masks), _TASK_WIDTH)

        lines = []
        if self.tasks:
            lines.append(f"Open tasks{_share(self.tasks, self.all_tasks)}:")
            lines += [f"- {brief(task)}" for task in self.tasks]
        if self.notes:
            listed = ", ".join(brief(name.removeprefix("notes/")) for name in sorted(self.notes))
            lines.append(f"Notes{_share(self.notes, self.all_notes)}: {listed}")
        return "\n".join(lines)


def _share(shown: Sequence[str], count: int) -> str:
    return f" ({len(shown)} of {count:,})" if len(shown) < count else ""

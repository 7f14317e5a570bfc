"""What automatic recall would make of a prompt or a path that the person types."""

from __future__ import annotations

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass

from glmem.context.auto_recall import preview
from glmem.context.snapshot import Context
from glmem.context.updates import Item
from glmem.recall.searching import Recall
from glmem.text.display import counted

_PATH = re.compile(r"\S*[/\\]\S*|\S*\.[A-Za-z]\w{0,7}")


@dataclass(frozen=True)
class Trial:
    typed: str
    kind: str
    """`prompt` or `file`."""
    text: str
    """What the model would be given."""
    items: Mapping[str, Item]
    """By id: what would be brought, then the near misses."""
    brought: Set[str]

    @property
    def title(self) -> str:
        near = counted(len(self.items) - len(self.brought), "near miss", "near misses")
        return f"{len(self.brought)} recalled · {near}"


def try_out(recall: Recall, context: Context, typed: str) -> Trial:
    """Unlike an agent, the person can wait for the index."""
    recall.sync()
    is_path = bool(_PATH.fullmatch(typed))
    found = preview(recall, context, files=[typed]) if is_path else preview(recall, context, typed)
    return Trial(
        typed,
        "file" if is_path else "prompt",
        "\n\n".join(update.text for update in found.updates),
        {item.entry.id: item for item in (*found.recalled, *found.near_misses)},
        {item.entry.id for item in found.recalled},
    )

"""The project's checklist, read and changed on disk."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from glmem.store.access import StoreAccess
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format import checklist
from glmem.store.format.checklist import Item
from glmem.store.format.markdown import comparable
from glmem.store.format.names import SCRATCHPAD
from glmem.store.model import Scope
from glmem.store.write.draft import Draft
from glmem.text.display import counted, excerpt

T = TypeVar("T")


@dataclass(frozen=True)
class Scratchpad:
    memory: StoreAccess

    def items(self) -> list[Item]:
        return checklist.items(self.memory.read(Scope.LOCAL, SCRATCHPAD).data)

    def add(self, text: str) -> Item:
        line = checklist.one_line(text)

        def edit(data: bytes, draft: Draft) -> tuple[bytes, Item]:
            draft.summary = f"Added the task “{excerpt(line)}”"
            data = checklist.add(data, line, draft.now, draft.actor.tag)
            return data, checklist.items(data)[-1]

        return self._change("add", edit)

    def set_done(self, item: Item | str, done: bool) -> Item:
        """Tick or untick an item, or the one in the opposite state that is, or else holds, this text."""

        def edit(data: bytes, draft: Draft) -> tuple[bytes, Item]:
            found = (
                _first_with(data, item, not done)
                if isinstance(item, str)
                else checklist.locate(data, item)
            )
            draft.summary = f"{'Ticked' if done else 'Unticked'} “{excerpt(found.text)}”"
            data = checklist.set_done(data, found, done)
            return data, checklist.locate(data, found)

        return self._change("tick", edit, harmless=True)

    def edit(self, item: Item, text: str) -> Item:
        def edit(data: bytes, draft: Draft) -> tuple[bytes, Item]:
            draft.summary = f"Edited the task “{excerpt(text)}”"
            found = checklist.locate(data, item)
            data = checklist.set_text(data, found, text)
            return data, next(new for new in checklist.items(data) if new.start == found.start)

        return self._change("edit", edit)

    def move(self, item: Item, *, up: bool) -> None:
        def edit(data: bytes, draft: Draft) -> tuple[bytes, None]:
            draft.summary = f"Moved the task “{excerpt(item.text)}” {'up' if up else 'down'}"
            return checklist.move(data, checklist.locate(data, item), up=up), None

        self._change("move", edit, harmless=True)

    def delete(self, item: Item) -> None:
        def edit(data: bytes, draft: Draft) -> tuple[bytes, None]:
            draft.summary = f"Deleted the task “{excerpt(item.text)}”"
            return checklist.remove(data, [checklist.locate(data, item)]), None

        self._change("delete", edit)

    def clear_done(self) -> Sequence[Item]:
        def edit(data: bytes, draft: Draft) -> tuple[bytes, list[Item]]:
            done = [item for item in checklist.items(data) if item.done]
            draft.summary = f"Cleared {counted(len(done), 'finished task')}"
            return checklist.remove(data, done), done

        return self._change("delete", edit)

    def _change(
        self,
        action: str,
        edit: Callable[[bytes, Draft], tuple[bytes, T]],
        *,
        harmless: bool = False,
    ) -> T:
        store = self.memory.store(Scope.LOCAL)

        def plan(draft: Draft) -> T:
            before = draft.read(store, SCRATCHPAD).data
            after, result = edit(before, draft)
            if after != before:
                draft.put(store, SCRATCHPAD, after)
            return result

        return self.memory.writer.change(action, [store], plan, harmless=harmless)


def _first_with(data: bytes, text: str, done: bool) -> Item:
    needle = comparable(text)
    if not needle:
        raise RefusedError("Give some of the item's text.")
    holding = [i for i in checklist.items(data) if i.done == done and needle in comparable(i.text)]
    if holding:
        return next((item for item in holding if comparable(item.text) == needle), holding[0])
    raise NotFoundError(f"No {'finished' if done else 'open'} item contains “{excerpt(text)}”.")

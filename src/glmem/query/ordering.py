"""The orders in which entries can be listed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import StrEnum

from glmem.query.facts import time_of
from glmem.store.model import Entry
from glmem.text.tokens import estimate_tokens


class Order(StrEnum):
    AGE = "age"
    SIZE = "size"
    RECALLS = "recalls"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Order.AGE: "oldest first",
    Order.SIZE: "largest first",
    Order.RECALLS: "most recalled first",
}


def ordered(entries: Iterable[Entry], order: Order, recalls: Mapping[str, int]) -> list[Entry]:
    """The entries, sorted. Equals stay in the order given. Undated text counts as the oldest."""
    if order is Order.AGE:
        return sorted(entries, key=time_of)
    if order is Order.SIZE:
        return sorted(entries, key=lambda entry: -estimate_tokens(entry.text))
    return sorted(entries, key=lambda entry: -recalls.get(entry.id, 0))

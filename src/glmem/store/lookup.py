"""Finding entries by their ids, or by the start of one."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeVar

from glmem.store.access import StoreAccess
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format.document import Document
from glmem.store.format.parsing import file_key
from glmem.store.model import Entry

T = TypeVar("T")

_ID_LENGTH = 12
_SHORTEST_FROM_AGENT = 4
"""A model that passes "1" or "12" means a place in a list, and must not hit an entry by chance."""
_NAMED = 5


def by_ids(memory: StoreAccess, ids: Sequence[str]) -> dict[str, Entry]:
    """Entries by id or unique prefix, as it was given. Each file that could hold one is read once."""
    plain = {id: _plain(id) for id in ids}
    shortest = _SHORTEST_FROM_AGENT if memory.actor.is_agent else 1
    by_file_key: defaultdict[str, set[str]] = defaultdict(set)
    for prefix in plain.values():
        if len(prefix) >= shortest:
            by_file_key[prefix[:2]].add(prefix)
    found: defaultdict[str, list[Entry]] = defaultdict(list)
    for store in memory.stores if by_file_key else ():
        for name in store.scan().entry_files():
            key = file_key(store.scope, name)
            if wanted := by_file_key[key] | by_file_key[key[0]]:
                for prefix, entries in _starting_with(store.read(name), wanted).items():
                    found[prefix] += entries
    advice = "It may have been edited or removed."
    return {
        id: by_prefix({entry.id: entry for entry in found[prefix]}, id, "entry", advice)
        for id, prefix in plain.items()
    }


def _starting_with(document: Document, prefixes: set[str]) -> dict[str, list[Entry]]:
    """The hidden parts of a short entry, which no listing shows, go by their whole id only."""
    whole = {prefix for prefix in prefixes if len(prefix) >= _ID_LENGTH}
    found = {id: [entry] for id, entry in document.find_all(whole).items()}
    for length in {len(prefix) for prefix in prefixes - whole}:
        for entry in document.entries:
            if entry.id[:length] in prefixes:
                found.setdefault(entry.id[:length], []).append(entry)
    return found


def by_prefix(known: Mapping[str, T], id: str, noun: str, advice: str) -> T:
    """The one value whose key begins with `id`. `advice` follows the error if there is none."""
    prefix = _plain(id)
    found = [key for key in known if prefix and key.startswith(prefix)]
    if not found:
        raise NotFoundError(f"No {noun} has the id {id!r:.40}. {advice}")
    if len(found) > 1:
        named = ", ".join(found[:_NAMED]) + (", …" if len(found) > _NAMED else "")
        raise RefusedError(f"{len(found):,} ids begin with {id!r} ({named}). Give more of the id.")
    return known[found[0]]


def _plain(id: str) -> str:
    return unicodedata.normalize("NFKC", id).strip().lower()

"""Which files take entries, and how much a slot holds."""

from __future__ import annotations

from glmem.store.disk.folder import Store
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.format.stamps import checked
from glmem.store.model import Scope

MAX_SLOT_CHARACTERS = 2000


def slot_text(text: str) -> str:
    text = checked(text.lstrip("\ufeff"))
    if len(text) > MAX_SLOT_CHARACTERS:
        raise RefusedError(
            f"A slot holds at most {MAX_SLOT_CHARACTERS:,} characters, and this has {len(text):,}. Shorten it."
        )
    return text


def require_entry_file(store: Store, name: str) -> None:
    if store.scope is Scope.GLOBAL and name != names.MEMORY:
        raise RefusedError(f"Global memory is one file, {names.MEMORY}; it has no {name}.")
    kind = names.kind_of(name)
    is_markdown = name.endswith(".md") or kind is FileKind.NOTE
    if not is_markdown or not names.holds_entries(name) or kind is FileKind.SLOT:
        raise RefusedError(f"Entries go into {names.MEMORY}, a daily log or a note, not {name}.")

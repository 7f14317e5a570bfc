"""The names of the files inside a store, and the rules for names that callers choose."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from enum import StrEnum

from glmem.store.errors import RefusedError
from glmem.text.patterns import regex

STORE_FOLDER = ".pi-gl-mem"
MEMORY = "MEMORY.md"
PRIVATE = "MEMORY.local.md"
LONG_TERM = (MEMORY, PRIVATE)
SCRATCHPAD = "SCRATCHPAD.md"
SETTINGS = "pi_gl_settings.json"
LOCK = ".lock"
BOOTSTRAP = "slots/bootstrap.md"
PERSONAL = (LOCK, SETTINGS, PRIVATE, SCRATCHPAD, "daily", "slots")
"""What a shared store keeps out of git."""
SHARED_NOTE = "glmem: MEMORY.md and notes/ are shared. These are each person's own."
"""The comment in `.gitignore` by which a shared store is known."""

FILLERS = "\u115f\u1160\u3164\uffa0"
"""The Hangul fillers, which Unicode counts as letters but which show as blanks."""

_MAX_NAME_BYTES = 200
_UNPORTABLE = regex(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff/\\<>:"|?*]')
_LOG = regex(r"daily/(\d{4}-\d\d-\d\d)(?!\d)")
_WINDOWS_DEVICE = regex(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


class FileKind(StrEnum):
    MEMORY = "memory"
    SCRATCHPAD = "scratchpad"
    SETTINGS = "settings"
    DAILY = "daily"
    NOTE = "notes"
    SLOT = "slots"
    OTHER = "other"


FOLDERS = (FileKind.SLOT, FileKind.DAILY, FileKind.NOTE)
_FIXED = {
    MEMORY: FileKind.MEMORY,
    PRIVATE: FileKind.MEMORY,
    SCRATCHPAD: FileKind.SCRATCHPAD,
    SETTINGS: FileKind.SETTINGS,
}
_BY_FOLDER = {kind.value: kind for kind in FOLDERS}


def kind_of(name: str) -> FileKind:
    folder, slash, _ = name.partition("/")
    return _BY_FOLDER.get(folder, FileKind.OTHER) if slash else _FIXED.get(name, FileKind.OTHER)


def fixed_spelling(name: str) -> str | None:
    """`MEMORY.md` for `memory.md`, and so on for the other files whose name is fixed."""
    return next((fixed for fixed in _FIXED if fixed.lower() == name.lower()), None)


def is_personal(name: str) -> bool:
    return name.partition("/")[0] in PERSONAL


def holds_entries(name: str) -> bool:
    return name not in (SCRATCHPAD, SETTINGS)


def logical(base: str) -> str:
    """A file's name as glmem knows it: composed, and with its suffix in lower case."""
    if not base.isascii():
        base = unicodedata.normalize("NFC", base)
    if base.endswith(".md"):
        return base
    stem, _, suffix = base.rpartition(".")
    return f"{stem}.{suffix.lower()}" if stem and suffix.lower() in ("md", "json") else base


def daily_name(day: date | str) -> str:
    if isinstance(day, str):
        try:
            if not re.fullmatch(r"\d{4}-\d\d-\d\d", day):
                raise ValueError(day)
            day = date.fromisoformat(day)
        except ValueError:
            raise RefusedError(f"{day!r:.40} is not a date. Use the form YYYY-MM-DD.") from None
    return f"daily/{day.isoformat()}.md"


def day_of(name: str) -> date | None:
    """The day that a log's name stands for, as in `daily/2026-06-21.md` and `…-21-handoff.md`."""
    try:
        return date.fromisoformat(found[1]) if (found := _LOG.match(name)) else None
    except ValueError:
        return None


def note_key(name: str) -> str:
    """A key that is equal for note names that differ only in case, spaces, dashes or the suffix."""
    base = unicodedata.normalize("NFKC", name).casefold().removeprefix("notes/")
    return re.sub(r"[\s_\-\u2010-\u2015]+", "", base.removesuffix(".md"))


def note_name(title: str) -> str:
    """The file for a new note. Its name has to work on every system that the store syncs to."""
    base = logical(title.strip().removeprefix("notes/"))
    if not base or base.startswith(".") or _UNPORTABLE.search(base) or _WINDOWS_DEVICE.match(base):
        raise RefusedError(
            f"{title!r:.60} cannot name a note. Use a plain file name such as lessons.md: "
            'no folder, no leading dot, none of / \\ < > : " | ? *'
        )
    if len(base.encode()) > _MAX_NAME_BYTES:
        raise RefusedError(f"A note's name can take at most {_MAX_NAME_BYTES} bytes. Shorten it.")
    return f"notes/{base}" if base.endswith(".md") else f"notes/{base}.md"


def slot_key(title: str) -> str:
    """One spelling for each slot, so that no variant of `bootstrap` is a slot of its own."""
    key = unicodedata.normalize("NFKC", title).casefold().strip()
    key = key.rpartition("/")[2] if key.startswith("slots/") else key
    return re.sub(r"\s+", "-", key.removesuffix(".md").strip())


def is_like_bootstrap(key: str) -> bool:
    """Whether a slot's name could be read as `bootstrap`, through look-alike letters or digits."""
    seen = [c for c in unicodedata.normalize("NFKD", key) if c.isalnum() and c not in FILLERS]
    lookalikes = ("b6", "o0", "o0", "t7", "s5", "t7", "r", "a4", "p")
    if len(seen) != len(lookalikes) or any(unicodedata.east_asian_width(c) == "W" for c in seen):
        return False
    pairs = [(char, like) for char, like in zip(seen, lookalikes, strict=True) if char.isascii()]
    return bool(pairs) and all(char in like for char, like in pairs)


def worktree_of(name: str) -> str | None:
    """The linked worktree in which alone this file holds: `fix` for `slots/fix/focus.md`."""
    parts = name.split("/")
    return parts[1] if len(parts) == 3 and parts[0] == FileKind.SLOT else None


def slots_in(files: Iterable[str], worktree: str | None) -> list[str]:
    """The slots among `files` that hold in a worktree: its own, and the others of the main checkout."""
    slots = sorted(name for name in files if kind_of(name) is FileKind.SLOT)
    own = [name for name in slots if worktree and worktree_of(name) == worktree]
    own = [name for name in own if slot_key(name) != slot_key(BOOTSTRAP)]
    replaced = set(map(slot_key, own))
    return [n for n in slots if not worktree_of(n) and slot_key(n) not in replaced] + own


def slot_name(title: str, worktree: str | None = None) -> str:
    key = slot_key(title)
    if not re.fullmatch(r"\w[\w-]{0,47}", key) or _WINDOWS_DEVICE.match(key):
        raise RefusedError(
            f"{title!r:.60} cannot name a slot. Use up to 48 letters, digits, - or _, such as focus."
        )
    if key != slot_key(BOOTSTRAP) and is_like_bootstrap(key):
        raise RefusedError(f"{title!r:.60} looks too much like bootstrap. Choose another name.")
    return f"slots/{worktree}/{key}.md" if worktree else f"slots/{key}.md"

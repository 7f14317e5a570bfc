"""The names of the files inside a store, and the rules for names that callers choose."""

from __future__ import annotations

import re
import unicodedata
from datetime import date
from enum import StrEnum

from glmem.store.errors import RefusedError

STORE_FOLDER = ".pi-gl-mem"
MEMORY = "MEMORY.md"
SCRATCHPAD = "SCRATCHPAD.md"
SETTINGS = "pi_gl_settings.json"
LOCK = ".lock"
BOOTSTRAP = "slots/bootstrap.md"

_MAX_NAME_BYTES = 200
_UNPORTABLE = re.compile(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff/\\<>:"|?*]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


class FileKind(StrEnum):
    MEMORY = "memory"
    SCRATCHPAD = "scratchpad"
    SETTINGS = "settings"
    DAILY = "daily"
    NOTE = "notes"
    SLOT = "slots"
    OTHER = "other"


FOLDERS = (FileKind.SLOT, FileKind.DAILY, FileKind.NOTE)
_FIXED = {MEMORY: FileKind.MEMORY, SCRATCHPAD: FileKind.SCRATCHPAD, SETTINGS: FileKind.SETTINGS}
_BY_FOLDER = {kind.value: kind for kind in FOLDERS}


def kind_of(name: str) -> FileKind:
    folder, slash, _ = name.partition("/")
    return _BY_FOLDER.get(folder, FileKind.OTHER) if slash else _FIXED.get(name, FileKind.OTHER)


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
    """The day that a log's name stands for."""
    try:
        return date.fromisoformat(name[6:-3]) if name.startswith("daily/") else None
    except ValueError:
        return None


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
    return re.sub(r"\s+", "-", key.removeprefix("slots/").removesuffix(".md").strip())


def slot_name(title: str) -> str:
    key = slot_key(title)
    if not re.fullmatch(r"\w[\w-]{0,47}", key) or _WINDOWS_DEVICE.match(key):
        raise RefusedError(
            f"{title!r:.60} cannot name a slot. Use up to 48 letters, digits, - or _, such as focus."
        )
    return f"slots/{key}.md"

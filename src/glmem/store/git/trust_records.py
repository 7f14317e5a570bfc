"""The trust record of one store or repository: a small JSON file in the user's data folder."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

from glmem.store.disk.foreign_files import json_object
from glmem.store.disk.locations import make_private


class Verdict(StrEnum):
    OWN = "own"
    FOREIGN = "foreign"
    """git tracked it when glmem first saw it."""
    REVOKED = "revoked"


@dataclass(frozen=True)
class Record:
    verdict: Verdict
    links: dict[str, str] = field(default_factory=dict)
    """The links that share the verdict, each with its end: followed if `OWN`, else barred."""
    told: dict[str, str] = field(default_factory=dict)
    """The last notice that each interface showed."""
    index: str = ""
    """The version of git's index when it was last asked."""
    tracked: bool = False
    """Whether that version tracked the store."""


def record_path(data: Path, key: str) -> Path:
    return data / "trust" / f"{hashlib.sha256(os.fsencode(key)).hexdigest()[:32]}.json"


def load(path: Path) -> Record | None:
    """None if there is none, or if it is damaged: the store is then judged anew."""
    found = json_object(path)
    try:
        return Record(
            Verdict(found["verdict"]),
            dict(found["links"]),
            dict(found["told"]),
            str(found["index"]),
            found["tracked"] is True,
        )
    except (KeyError, TypeError, ValueError):
        return None


def save(path: Path, record: Record) -> None:
    """Raises OSError. It takes no lock, so each writer stages under a name of its own."""
    make_private(path.parent.parent)
    staged = make_private(path.parent) / f"{os.urandom(8).hex()}.tmp"
    try:
        staged.touch(mode=0o600)
        staged.write_text(json.dumps(asdict(record)))
        os.replace(staged, path)
    finally:
        staged.unlink(missing_ok=True)

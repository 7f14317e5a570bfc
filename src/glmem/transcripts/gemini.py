"""Gemini CLI's transcripts. A later line can remove earlier messages, as a rewind or a compaction does."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from glmem.store.disk.file_io import list_at
from glmem.transcripts.reader import records

_GUIDE = "&lt;glmem-guide&gt;"
"""In every snapshot, as Gemini CLI escapes it."""


def has_lost_snapshot(path: str, progress: dict[str, Any]) -> bool:
    """Whether the lines added since the last call removed every message that held the snapshot.

    The caller keeps `progress` between calls: the offset reached, the ids of the person's messages
    that still stand, and which of those hold a snapshot.
    """
    if progress.get("path") != path:
        progress.update(path=path, read=0, messages=[], holders=[])
    messages, holders, had_one = progress["messages"], progress["holders"], False
    has_shrunk = os.path.isfile(path) and os.path.getsize(path) < progress["read"]
    for _, end, fields in records(Path(path), 0 if has_shrunk else progress["read"]):
        progress["read"] = end
        had_one = had_one or bool(holders)
        if fields.get("type") == "user" and "id" in fields and fields["id"] not in messages:
            messages.append(fields["id"])
            if _GUIDE in json.dumps(fields):
                holders.append(fields["id"])
        gone = list_at(fields, "$patch", "removeIds")
        if (rewound := fields.get("$rewindTo")) in messages:
            gone = messages[messages.index(rewound) :]
        for ids in (messages, holders) if gone else ():
            ids[:] = [id for id in ids if id not in gone]
    return had_one and not holders

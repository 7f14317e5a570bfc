"""Which files in `notes/` are notes. pi-gl-mem saved a note under any name that the model chose."""

from __future__ import annotations

import re

from glmem.text.patterns import regex

_NOT_A_NOTE = regex(
    r"\.(glmem-|git|_|#|~|nfs|fuse_hidden|syncthing|goutputstream).*"
    r"|\.(ds_store|keep|directory)|thumbs\.db|desktop\.ini"
    r"|.*(~|\.(bak|sw[a-p]|swx|orig|icloud|png|jpe?g|gif|webp|pdf))",
    re.IGNORECASE | re.DOTALL,
)


def is_note(base: str) -> bool:
    """False for attachments, and for what editors, git and file managers leave about."""
    if base.endswith(".md"):
        return not base.startswith(("._", ".#"))
    return not _NOT_A_NOTE.fullmatch(base)

"""The token that callers of `glmem serve` must present."""

from __future__ import annotations

import os
import re
import secrets
from pathlib import Path

from glmem.store.disk import atomic
from glmem.store.disk.locations import Dirs, make_private
from glmem.store.disk.locking import file_lock
from glmem.store.errors import GlmemError, file_error


def token_path(dirs: Dirs) -> Path:
    return dirs.config / "token"


def _given() -> str:
    return os.environ.get("GLMEM_TOKEN", "").strip()


def token_source(dirs: Dirs) -> str:
    return "GLMEM_TOKEN" if _given() else str(token_path(dirs))


def load_token(dirs: Dirs) -> str:
    """`GLMEM_TOKEN`; else the token in the owner-only file, which is made if there is none."""
    token = _given() or _stored(token_path(dirs))
    if not re.fullmatch(r"[!-~]+", token):
        raise GlmemError(
            f"The token in {token_source(dirs)} cannot be sent in a header. "
            "Use ASCII letters, digits and punctuation, without spaces."
        )
    return token


def _stored(path: Path) -> str:
    try:
        # Under a lock, so that two servers starting at once agree on one token.
        with file_lock(make_private(path.parent) / ".token.lock", mode=0o600):
            token = (
                path.read_bytes().decode("utf-8-sig", "replace").strip() if path.exists() else ""
            )
            if not token:
                token = secrets.token_urlsafe(32)
                atomic.replace(path, f"{token}\n".encode(), 0o600)
            if path.stat().st_mode & 0o077:
                path.chmod(0o600)
            return token
    except OSError as error:
        raise file_error("keep a token in", path, error) from error

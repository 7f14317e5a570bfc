"""What git tracks and ignores, read from its files.

git itself is not asked, because a repository's configuration can make it run commands.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from glmem.store.disk.foreign_files import read_bytes, read_text
from glmem.store.disk.ignore_patterns import excluded

_EXCLUDES_FILE = re.compile(r"^[ \t]*+excludesfile[ \t]*+=(.*)$", re.IGNORECASE | re.MULTILINE)
_SHA256 = re.compile(r"^[ \t]*+objectformat[ \t]*+=[ \t]*+sha256", re.IGNORECASE | re.MULTILINE)


def top_of(folder: Path) -> Path | None:
    """The top of the checkout that holds `folder`."""
    return next((f for f in (folder, *folder.parents) if os.path.exists(f / ".git")), None)


def is_tracked(top: Path, folder: Path) -> bool:
    """Whether the index has the folder, or any file in it."""
    own, shared = _git_folders(top)
    wanted = os.fsencode(folder.relative_to(top).as_posix())
    id_size = 32 if _SHA256.search(read_text(shared / "config")) else 20
    for data in map(read_bytes, [own / "index", *own.glob("sharedindex.*")]):
        try:
            if any((name + b"/").startswith(wanted + b"/") for name in _names(data, id_size)):
                return True
        except (ValueError, IndexError, struct.error):
            continue  # git will complain of a damaged index by itself.
    return False


def _names(index: bytes, id_size: int) -> Iterator[bytes]:
    _, version, count = struct.unpack_from(">4sII", index)
    at, name = 12, b""
    for _ in range(count):
        flags = at + 40 + id_size
        start = flags + (4 if index[flags] & 0x40 else 2)
        if version < 4:
            end = index.index(0, start)
            name, at = index[start:end], at + (end - at) // 8 * 8 + 8
        else:  # Each name says how much to drop from the end of the one before.
            dropped = index[start] & 0x7F
            while index[start] & 0x80 and dropped <= len(name):
                start += 1
                dropped = (dropped + 1) << 7 | index[start] & 0x7F
            end = index.index(0, start + 1)
            name, at = name[: len(name) - dropped] + index[start + 1 : end], end + 1
        yield name


def is_ignored(top: Path, file: Path) -> bool:
    shared, parts = _git_folders(top)[1], file.relative_to(top).parts
    lists = [(0, read_text(path)) for path in (_excludes_file(shared), shared / "info" / "exclude")]
    for depth in range(len(parts)):
        folder = top.joinpath(*parts[:depth])
        lists.append((depth, read_text(folder / ".gitignore")))
        is_folder = depth < len(parts) - 1 and not os.path.islink(folder / parts[depth])
        if excluded(lists, parts[: depth + 1], is_folder=is_folder):
            return True
    return False


def _git_folders(top: Path) -> tuple[Path, Path]:
    """The checkout's own, and the one that all worktrees share."""
    link = read_text(top / ".git").replace("\0", "").strip()
    own = top / (link.removeprefix("gitdir:").strip() or ".git")
    return own, own / read_text(own / "commondir").strip()


def _excludes_file(shared: Path) -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
    user = Path(os.environ.get("GIT_CONFIG_GLOBAL") or Path.home() / ".gitconfig")
    configs = (folder / "config", user, shared / "config")
    named = [value for path in configs for value in _EXCLUDES_FILE.findall(read_text(path))]
    return Path(os.path.expanduser(named[-1].strip().strip('"'))) if named else folder / "ignore"

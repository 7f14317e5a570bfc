"""The program that git runs to merge a file of a shared store: BASE OURS THEIRS MARKER_SIZE PATH."""

from __future__ import annotations

import sys
from pathlib import Path

from glmem.store.disk import file_io
from glmem.store.format.encoding import decode, encode
from glmem.store.format.markdown import newline_of
from glmem.store.git.sharing import CONFLICTED, MERGED
from glmem.store.journal.merge import Conflict, three_way


def merge_files(base: Path, ours: Path, theirs: Path, marker_size: int, name: str = "") -> int:
    """Put the merge in place of `ours`. Raises ValueError for what is not text, or not wholly."""
    versions = [_read(path) for path in (base, ours, theirs)]
    (old, old_encoding), (mine, my_encoding), (other, other_encoding) = versions
    pieces = three_way(old, mine, other, name)
    newline = newline_of(mine or other)
    merged = b"".join(
        _marked(piece, marker_size, newline) if isinstance(piece, Conflict) else piece
        for piece in pieces
    )
    encoding = other_encoding if my_encoding == old_encoding else my_encoding
    file_io.replace(ours, encode(merged, encoding))
    return CONFLICTED if any(isinstance(piece, Conflict) for piece in pieces) else MERGED


def _read(path: Path) -> tuple[bytes, str]:
    raw = path.read_bytes()
    content, encoding, _ = decode(raw)
    if encode(content, encoding) != raw:
        raise ValueError(f"{path} cannot be written back without loss")
    return content, encoding


def _marked(conflict: Conflict, size: int, newline: bytes) -> bytes:
    lines = [
        *(b"<" * size + b" ours", conflict.ours, b"=" * size),
        *(conflict.theirs, b">" * size + b" theirs"),
    ]
    return newline.join(filter(None, lines))


if __name__ == "__main__":
    base, ours, theirs, size, path = sys.argv[1:]
    sys.exit(merge_files(Path(base), Path(ours), Path(theirs), int(size), Path(path).name))

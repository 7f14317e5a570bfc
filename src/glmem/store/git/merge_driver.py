"""The program that git runs to merge a file of a shared store: BASE OURS THEIRS MARKER_SIZE PATH."""

from __future__ import annotations

import sys
from pathlib import Path

from glmem.store.disk import file_io
from glmem.store.format.document import Document
from glmem.store.format.encoding import decode, encode
from glmem.store.format.markdown import newline_of
from glmem.store.format.marks import correction_key, replaced_keys
from glmem.store.git.sharing import CONFLICTED, MERGED
from glmem.store.journal.merge import Conflict, Pieces, sections_of, split_header, three_way
from glmem.store.model import Scope


def merge_files(base: Path, ours: Path, theirs: Path, marker_size: int, name: str = "") -> int:
    """Put the merge in place of `ours`. Raises ValueError for what is not text, or not wholly."""
    versions = [_read(path) for path in (base, ours, theirs)]
    (old, old_encoding), (mine, my_encoding), (other, other_encoding) = versions
    pieces = _with_rivals_marked(three_way(old, mine, other, name), [old, mine, other], name)
    newline = newline_of(mine or other)
    merged = b"".join(
        _marked(piece, marker_size, newline) if isinstance(piece, Conflict) else piece
        for piece in pieces
    )
    encoding = other_encoding if my_encoding == old_encoding else my_encoding
    file_io.replace(ours, encode(merged, encoding))
    return CONFLICTED if any(isinstance(piece, Conflict) for piece in pieces) else MERGED


def _with_rivals_marked(pieces: Pieces, versions: list[bytes], name: str) -> Pieces:
    """A conflict in place of a new correction, if the other side corrected or removed its entry too.

    To the merge by entries, a correction that has a stamp of its own is a deletion and an addition.
    """
    old, *sides = ([unit.text for unit in cut.units] for cut in sections_of(versions))
    ours, theirs = (
        {text: keys for text in side if (keys := set(replaced_keys(text))) and text not in old}
        for side in sides
    )
    if not (ours or theirs):
        return pieces
    had, *kept = (Document(Scope.LOCAL, name, data).entries for data in versions)
    pieces = list(pieces)
    known = {key for text in old for key in replaced_keys(text)}
    for mine in list(ours):
        other = next((text for text, keys in theirs.items() if keys & ours[mine] - known), None)
        if other and mine in pieces:
            del ours[mine], theirs[other]
            if other != mine and other in pieces:
                is_same = split_header(mine)[1].split() == split_header(other)[1].split()
                pieces[pieces.index(mine)] = mine if is_same else Conflict(b"", mine, other)
                at = pieces.index(other)
                del pieces[max(at - 1, 0) : at + 1]  # With the blank line above it.
    for side, corrections in enumerate((ours, theirs)):
        there = {correction_key(entry.text) for entry in kept[1 - side]}
        gone = {correction_key(entry.text) for entry in had} - there
        for text, keys in corrections.items():
            if keys & gone and text in pieces:
                both = (b"", text) if side else (text, b"")
                pieces[pieces.index(text)] = Conflict(b"", *both)
    return pieces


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

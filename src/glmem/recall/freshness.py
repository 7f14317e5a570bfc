"""Which files have changed since they were read."""

from __future__ import annotations

from collections.abc import Mapping

from glmem.store.format.document import Signature

_SECOND = 1_000_000_000


def settled(signature: Signature | None, read_at: int) -> Signature | None:
    """The signature, unless a later write could fall in the same tick of the file system's clock."""
    if signature is None:
        return None
    tick = _SECOND // 50 if signature[0] % _SECOND else 2 * _SECOND
    return None if -tick < read_at - signature[0] < tick else signature


def changed(files: Mapping[str, Signature], known: Mapping[str, Signature | None]) -> list[str]:
    """The names of the files that are new, different or gone."""
    if files == known:
        return []
    different = [name for name, signature in files.items() if known.get(name) != signature]
    return [*different, *(known.keys() - files.keys())]

"""Paths as people and programs write them, brought to one spelling."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from glmem.text import korean
from glmem.text.patterns import regex
from glmem.text.terms import CJK, normal

_SIGN = regex(r"[/\\]|\.\w")
_WRITTEN = regex(r"(?:(?<!\w)[A-Za-z]:(?=[/\\]))?[\w.*~@$+\-/\\\[\]]+(?:://\S*)?")
# Korean and Japanese put their particles straight after a path, and Japanese its words before one.
_SCRIPT_CHANGE = regex(f"(?<=[a-z0-9])(?=[{CJK}])|(?<=[{CJK}])(?=[a-z0-9])")
_HIRAGANA = regex("[\u3041-\u309f]")
_FILE_NAME = regex(r".*\.[a-z]\w{0,15}")
_ROOT = regex(r"//wsl(?:\$|\.localhost)/[^/]+|(?://\?/|/)?[a-z]:|/mnt/[a-z](?=/)|/[a-z](?=/)|")
_HOME = regex(r"(?:~|\$home|/(?:home|users)/[^/]+)(?=/|$)|")
_LONGEST = 300
# A name with spaces is known by its quotes, or by a folder before it and a suffix after it.
_SPACED = regex(
    r"""[`"“「]([\w.@~/\\:-]+(?: [\w.@/\\()&+-]+){1,6}(?:\.[a-z]\w{0,9}|/))[`"”」]"""
    r"|(?<![^\s(])([\w.@-]{1,60}(?:/[\w@-]{1,60}){1,8}(?: [\w-]{1,60}){1,3}\.[a-z]\w{0,9})"
)


class Spelling(NamedTuple):
    parts: tuple[str, ...]
    """In lower case. An absolute path has lost its drive and its home folder."""
    is_absolute: bool


def spelling(path: str) -> Spelling:
    r"""One spelling, the same for `C:\Users\me\a.py`, `/mnt/c/Users/me/a.py` and `~/a.py`."""
    whole = normal(path).casefold().replace("\\", "/")
    rest = _HOME.sub("", _ROOT.sub("", whole, count=1), count=1)
    parts: list[str] = []
    for part in rest.split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return Spelling(tuple(parts), rest != whole or rest.startswith("/"))


def paths_in(text: str) -> Iterator[Spelling]:
    """What may be a file or a folder: any word with a slash or a suffix, unless it is a URL."""
    for word in filter(_SIGN.search, text.split()):
        for written in _WRITTEN.findall(normal(word[:_LONGEST]).casefold()):
            pieces = [written] if written.isascii() else _SCRIPT_CHANGE.split(written)
            for piece in map(_trimmed, pieces) if "://" not in written else ():
                is_path = "/" in piece or "\\" in piece or _FILE_NAME.fullmatch(piece)
                if is_path and (found := spelling(piece)).parts:
                    yield found
                    if piece.startswith("@") and (mentioned := spelling(piece[1:])).parts:
                        yield mentioned
    for quoted, bare in _SPACED.findall(normal(text).casefold()):
        if (found := spelling(quoted or bare)).parts:
            yield found


def _trimmed(piece: str) -> str:
    """A path without Markdown's marks, the sentence's full stop, and a particle after a slash."""
    piece = piece.removeprefix("**").lstrip("[").rstrip(".]").removesuffix("**").rstrip(".")
    folder, slash, last = piece.rpartition("/")
    if slash and "." not in last and (korean.is_particle(last) or _HIRAGANA.match(last)):
        return folder + slash
    return piece

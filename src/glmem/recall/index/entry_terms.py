"""An entry's line of terms. Beside its words it has marks, which start with `_` as no word does."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from glmem.store.format.markdown import uncommented
from glmem.store.format.names import FileKind, kind_of
from glmem.store.model import Entry, EntryType
from glmem.text.paths import paths_in
from glmem.text.patterns import regex
from glmem.text.terms import OPERATORS, terms_of

AROUND = "\t"
"""In an entry's terms, parts those of its text, lead-in and cues from those of its headings and marks."""
LASTING = "_lasting"
"""Marks every entry outside the logs."""
CHANGE = "_change"
"""Marks the entries that say that something has changed, and so may correct an earlier one."""
PATH = "_/"
"""Begins the mark of a file or folder that an entry names."""

_SAYS_CHANGE = regex(
    r"\b(?:now|no longer|any ?more|replaced|swapped|switched|moved|migrated|renamed|changed|dropped"
    r"|removed|reverted|retired|deprecated|raised|lowered|upgraded"
    r"|obsolete|superseded|corrections?|is gone|was wrong)\b"
    "|^update\\b|이제|더 이상|지금은|바뀌|바뀜|바꿨|바꿈|변경|전환|폐기|폐지|정정|옮겼"
    "|今は|今後|変更|変わ|廃止|移行|訂正|やめ"
)
_NOT_IN_A_TERM = regex(rf"(?![\w{re.escape(OPERATORS)}])[\0-\x7f]")
_OPENING_CHARACTERS = 120
"""An entry gets the mark `CHANGE` only if it says so this near its start."""
_MAX_PATHS = 200
_LABEL = regex(r"(?:[-*+] )?\**([^\s:：*]{1,30})\**(?::\**\s|：)")
_MAX_CHARACTERS = 1_000_000


def type_term(type: EntryType | None) -> str:
    return f"_{type}" if type else ""


def month_term(year: int | str, month: int | str) -> str:
    return f"_{year}-{month:0>2}"


def label_term(term: str) -> str:
    """The mark for the subject that an entry opens with, as in `auth: tokens last an hour`."""
    return f"_:{term}"


def path_term(parts: Sequence[str], *, absolute: bool = False) -> str:
    return PATH + ("/" if absolute else "") + _NOT_IN_A_TERM.sub("_", "/".join(parts))


def _path_terms(text: str) -> Iterator[str]:
    for parts, is_absolute in islice(paths_in(text), _MAX_PATHS):
        named = [part for part in parts if part not in ("*", "**")]
        if not is_absolute:
            yield path_term(named)
        # The project may lie anywhere on this machine, so its own folder could be any of these.
        for start in range(min(len(named), 8)) if is_absolute else ():
            yield path_term(named[start:], absolute=True)


def entry_terms(entry: Entry) -> tuple[int, str]:
    """The number of terms in an entry's text, and the line of terms and marks that is indexed."""
    whole, kind = entry.text[:_MAX_CHARACTERS], kind_of(entry.file)
    text = uncommented(whole)
    own = terms_of(text)
    is_titled = kind not in (FileKind.DAILY, FileKind.MEMORY)
    title = entry.file.rpartition("/")[2].removesuffix(".md") if is_titled else ""
    commented = " ".join(sorted(set(whole.split()) - set(text.split()))) if text != whole else ""
    around = f"{' '.join(entry.headings)} {title} {entry.type or ''} {commented}"
    marks = [terms_of(around), type_term(entry.type)]
    if label := _LABEL.match(text):
        marks += map(label_term, terms_of(label[1]).split())
    cues = " ".join(entry.cues)
    marks += dict.fromkeys(_path_terms(f"{entry.trail} {text} {cues}"))
    if _SAYS_CHANGE.search(text[:_OPENING_CHARACTERS].lower()):
        marks.append(CHANGE)
    if entry.time:
        marks.append(month_term(entry.time[:4], entry.time[5:7]))
    if kind is not FileKind.DAILY:
        marks.append(LASTING)
    # A lead-in is the first half of the sentence that its list items end.
    said = terms_of(f"{entry.lead_in} {cues}")
    return own.count(" ") + 1, f" {own} {said} {AROUND} {' '.join(marks)} "

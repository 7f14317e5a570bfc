"""Long-term entries that name a file which git shows to have been removed or renamed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from glmem.review.finders.checkout import Checkout, Removal
from glmem.review.finders.places import is_long_term
from glmem.review.finding import Finding, Kind, about_entries
from glmem.safety.secrets import mask
from glmem.store.model import Entry, Scope
from glmem.text.display import excerpt
from glmem.text.wording import LONGEST

_NAMED = 3
_OPENING = 40
"""A date within so many characters of its start makes an entry a line of a log."""
_NOTICED_AFTER = 3600
"""Seconds after a removal from which a writer is taken to know of it."""
_CODE_BLOCK = re.compile(r"(?s)```.*?(?:```|\Z)")
_SENTENCE_END = re.compile(r"[.!] |[。\n]")
# Whole runs, so that no tail of a URL, a glob or a variable is taken for a path.
_RUN = re.compile(
    r"(?<=`)[\w./-]++(?=`)|(?:[A-Za-z0-9_./\\:@~$%*?<>{}+=#-]|(?<=/)\[|(?<=\w)\](?=[/.])"
    r"|(?<=/)[\w-]++(?=/|\.[a-z]))++"
)
_PATH = re.compile(r"(?:\./)?((?:[\w.\[\]-]++/)*+[\w.\[\]-]*+)(?:(?::|#L)[\w:.-]*+)?")
_TASK = re.compile(r"(?:[-*+]|\d+[.)]) \[.\]")
_DATED = re.compile(r"(?<!\d)(?:20\d\d(?:[-/.年년] ?\d\d?[-/.月월])|\d\d?[-/.]\d\d?[-/.]20\d\d)")
# git knows that a file is gone, but not that the entry says so too.
_SAYS_GONE = re.compile(
    r"\b(?:remov(?:ed|al)|delet(?:ed|ion)|renamed|replace[ds]|moved|dropped|gone\b"
    r"|no longer|former|supprim|elimin|gelöscht|удал)"
    r"|~~|→|삭제|제거|없[다음앴]|削除|廃止|删|刪|移除",
    re.IGNORECASE,
)


def find_stale(entries: Iterable[Entry], directory: Path, project: Path) -> Iterator[Finding]:
    """Entries that name a file that is gone. `directory` may be in another worktree than the store."""
    if not (checkout := Checkout.around(directory, project)):
        return
    for entry in entries:
        if is_long_term(entry) and entry.scope is Scope.LOCAL:
            gone = list(dict(_gone(entry, checkout)).items())
            if gone:
                named = "; ".join(f"{excerpt(name, 80)}, {fate}" for name, fate in gone[:_NAMED])
                more = f"; and {len(gone) - _NAMED} more" if gone[_NAMED:] else ""
                yield about_entries(Kind.STALE, mask(f"It names {named}{more}."), entry)


def _gone(entry: Entry, checkout: Checkout) -> Iterator[tuple[str, str]]:
    """Each name, with what became of its file."""
    text = entry.text[:LONGEST]
    prose = _CODE_BLOCK.sub("", text)
    for sentence in _SENTENCE_END.split(text):
        for name in _names(sentence, checkout.project):
            # In a listing, a name without its folder may be any project's. A log comes and goes.
            if ("/" not in name and name not in prose) or name.endswith(".log"):
                continue
            removal = checkout.removal_of(name)
            if not removal or _is_history(entry, sentence, removal):
                continue
            new = checkout.renamed_to(removal)
            if not new:
                yield name, "which is no longer in the project"
            elif new not in text:
                yield name, f"which was renamed to {excerpt(new, 120)}"


def _is_history(entry: Entry, sentence: str, removal: Removal) -> bool:
    """Whether the entry records the past or plans work, rather than saying how things are."""
    when = entry.when
    return bool(
        (when and removal.time and when.timestamp() > removal.time + _NOTICED_AFTER)
        or _TASK.match(entry.text)
        or _DATED.search(f"{entry.trail} {entry.text[:_OPENING]}")
        or _SAYS_GONE.search(_RUN.sub(_unless_path, f"{entry.trail} {sentence}"))
    )


def _unless_path(run: re.Match[str]) -> str:
    """Blank out a path: the words in `src/delete_user.py` are not the writer's."""
    return "" if "/" in run[0] or "." in run[0].rstrip(".") else run[0]


def _names(sentence: str, project: Path) -> Iterator[str]:
    if "/" not in sentence and "\\" not in sentence and "." not in sentence[:-1]:
        return
    for run in _RUN.findall(sentence):
        run = run.replace("\\", "/").strip("*").rstrip(".:?")
        match = _PATH.fullmatch(run.removeprefix(f"{project.as_posix()}/"))
        if match and ("/" in match[1] or "." in match[1]):
            yield match[1]

"""Long-term entries that name a file which git shows to have been removed or renamed."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from glmem.review.finding import Finding, Kind, about_entries, is_long_term
from glmem.safety.secrets import mask
from glmem.store.disk.locations import main_checkout, top_of
from glmem.store.disk.repository import is_ignored, run_git
from glmem.store.errors import FileError
from glmem.store.format.markdown import composed
from glmem.store.model import Entry, Scope
from glmem.text.display import excerpt
from glmem.text.wording import LONGEST

# Which files a git checkout has, and which it once had.
#
# A repository's configuration can make git run commands. So only plumbing is called that runs no
# hook or filter, with external diffs off. `run_git` turns off the file system monitor and every
# transport.

_MOST_COMMITS = 5000
_SECONDS = 20
_DIFF = ("-z", "--name-status", "--no-ext-diff", "--no-textconv", "--ignore-submodules")


class Removal(NamedTuple):
    path: str
    """From the top of the checkout."""
    commit: str = ""
    """Empty if the removal is not committed yet."""
    time: int | None = None


class Checkout:
    def __init__(self, top: Path, project: Path) -> None:
        self.top, self.project = top, project

    @classmethod
    def around(cls, directory: Path, project: Path) -> Checkout | None:
        """The worktree that a person in `directory` works in, if the project is under git."""
        for folder in (directory, *directory.parents):
            if folder == project:
                break
            if (main := main_checkout(folder)) and project.is_relative_to(main):
                return cls(folder, folder / project.relative_to(main))
        return cls(top, project) if (top := top_of(project)) else None

    def removal_of(self, name: str) -> Removal | None:
        """The last removal of a file whose path ends with `name`, if none is left."""
        if not any(self._listed) or _matching(self._present, name):
            return None
        if not (paths := _matching(self._absent, name)):
            return None
        path = name if name in paths else paths[0]
        # An ignored file is made or kept by each person, so its absence says nothing.
        if os.path.lexists(self.top / path) or is_ignored(self.top, self.top / path):
            return None
        return self._removals[path]

    def renamed_to(self, removal: Removal) -> str | None:
        """Where the file is now, after any number of renames."""
        seen = set()
        while removal.path not in seen:
            seen.add(removal.path)
            renames = _renames(self.top, removal.commit) if removal.commit else self._staged
            if not (path := renames.get(removal.path)) or os.path.lexists(self.top / path):
                return path
            removal = self._removals.get(path, removal)
        return None

    @cached_property
    def _listed(self) -> tuple[set[str], set[str]]:
        """The files that are there, and those that only the index still has."""
        options = ("-zt", "--full-name", "--cached", "--others", "--deleted", "--exclude-standard")
        rows = _fields(_git(self.project, "ls-files", *options))
        deleted = {row[2:] for row in rows if row.startswith("R")}
        return {row[2:] for row in rows} - deleted, deleted

    @cached_property
    def _present(self) -> dict[str, list[str]]:
        return _by_name(self._listed[0])

    @cached_property
    def _absent(self) -> dict[str, list[str]]:
        return _by_name(self._removals)

    @cached_property
    def _staged(self) -> dict[str, str]:
        """Each file that the next commit would remove, with its new name if it has one."""
        return _moves(
            _git(self.top, "diff-index", "--cached", "-M", "--diff-filter=DR", *_DIFF, "HEAD")
        )

    @cached_property
    def _removals(self) -> dict[str, Removal]:
        """The last removal of each path, the newest first."""
        head = _git(self.top, "rev-parse", "--verify", "HEAD").decode().strip()
        uncommitted = map(Removal, sorted({*self._listed[1], *self._staged}))
        inside = "".join(f"{part}/" for part in self.project.relative_to(self.top).parts)
        found: dict[str, Removal] = {}
        for removal in (*uncommitted, *(_history(self.top, head) if head else ())):
            if removal.path.startswith(inside):
                found.setdefault(removal.path, removal)
        return found


@lru_cache(maxsize=4)
def _history(top: Path, head: str) -> list[Removal]:
    commits = _git(top, "rev-list", "--no-merges", f"--max-count={_MOST_COMMITS}", head, "--")
    options = ("--stdin", "-r", "--no-renames", "--diff-filter=D", "--format=%H %ct", *_DIFF)
    fields = iter(_fields(_git(top, "diff-tree", *options, given=commits)))
    found, commit, time = [], "", ""
    for field in fields:
        if field.strip() == "D":
            found.append(Removal(next(fields), commit, int(time)))
        else:
            commit, _, time = field.strip().partition(" ")
    return found


@lru_cache(maxsize=64)
def _renames(top: Path, commit: str) -> dict[str, str]:
    options = ("-r", "-M", "--diff-filter=R", "--no-commit-id", *_DIFF)
    return _moves(_git(top, "diff-tree", *options, commit, "--"))


def _moves(output: bytes) -> dict[str, str]:
    fields, found = iter(_fields(output)), {}
    for status in fields:
        old = next(fields)
        found[old] = next(fields) if status.startswith("R") else ""
    return found


def _by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    found: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        found[path.rpartition("/")[2]].append(path)
    return found


def _matching(by_name: dict[str, list[str]], name: str) -> list[str]:
    """People shorten paths from the left."""
    return [p for p in by_name.get(name.rpartition("/")[2], ()) if f"/{p}".endswith(f"/{name}")]


def _fields(output: bytes) -> list[str]:
    return [composed(field) for field in output.decode(errors="replace").split("\0") if field]


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    """Nothing if git is missing, refuses the repository or takes too long: then there is no evidence."""
    try:
        return run_git(folder, *arguments, given=given, seconds=_SECONDS)
    except FileError:
        return b""


# Long-term entries that name a file which git shows to have been removed or renamed.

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

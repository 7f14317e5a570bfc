"""The files that an entry names and that git shows to have been removed or renamed."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk import file_io
from glmem.store.disk.locations import make_private, top_of
from glmem.store.disk.repository import index_version, is_ignored, is_tracked, last_move, run_git
from glmem.store.errors import FileError
from glmem.store.format.markdown import composed
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.text.patterns import regex

# Which files a git checkout has, and which it once had.
#
# A repository's configuration can make git run commands. So only plumbing is called that runs no
# hook or filter, with external diffs off. `run_git` turns off the file system monitor and every
# transport.

_MOST_COMMITS = 5000
_REVIEW_SECONDS = 20
_AGENT_SECONDS = 1.5
_DIFF = ("-z", "--name-status", "--no-ext-diff", "--no-textconv", "--ignore-submodules")


class Removal(NamedTuple):
    path: str
    """From the top of the checkout."""
    commit: str = ""
    """Empty if the removal is not committed yet."""
    time: int | None = None


class _Survey(NamedTuple):
    """What git said about a checkout. It is cached, and holds none of memory's text."""

    version: str
    """Changes with git's index and with HEAD."""
    head: str
    history: list[Removal]
    """The newest first."""
    uncommitted: dict[str, str]
    """Each file that is gone but not yet by a commit, with its new name if that is staged."""
    namesakes: list[str]
    """The files that are there, and are called the same as a removed one."""
    renames: dict[str, dict[str, str]]
    """By commit. This and the next two are filled in as they are needed."""
    ignored: dict[str, bool]
    committed: dict[str, int | None]
    """By a file's path and its time on the disk: when that text was committed."""

    @classmethod
    def load(cls, path: Path) -> _Survey:
        try:
            survey = cls(**file_io.json_object(path))
            return survey._replace(history=[Removal(*row) for row in survey.history])
        except TypeError:  # Missing or damaged.
            return cls("", "", [], {}, [], {}, {}, {})


class Checkout:
    """The worktree that a person or an agent works in.

    git is asked again only once its index or HEAD has changed, and then only about the new commits.
    With `afresh`, as for Review, it is asked about everything, and given more time.
    """

    def __init__(self, top: Path, project: Path, cache: Path, *, afresh: bool) -> None:
        self.top, self.project, self._afresh = top, project, afresh
        self._seconds = _REVIEW_SECONDS if afresh else _AGENT_SECONDS
        name = blake2b(os.fsencode(project), digest_size=8).hexdigest()
        self._cache = cache / "removed-files" / f"{name}.json"

    @classmethod
    def of(cls, memory: Memory, *, afresh: bool = False) -> Checkout | None:
        """None unless the project is under git."""
        if (project := memory.project_here) and (top := top_of(project)):
            return cls(top, project, memory.dirs.cache, afresh=afresh)
        return None

    def removal_of(self, name: str, folder: str) -> Removal | None:
        """The last removal of the file that an entry of `folder` means by `name`, if none is left."""
        if os.path.lexists(self.project / folder / name):
            return None
        paths, here = _matching(self._absent, name), f"{self._inside}{folder}/" if folder else ""
        present = _matching(self._present, name)
        # Another package's file of that name says nothing about this one's.
        if own := [path for path in paths if path.startswith(here)]:
            paths, present = own, [path for path in present if path.startswith(here)]
        elif "/" not in name or os.path.lexists(self.project / folder / name.partition("/")[0]):
            return None
        if present or not paths:
            return None
        path = here + name if here + name in paths else paths[0]
        if os.path.lexists(self.top / path):
            return None
        if path not in (ignored := self._survey.ignored):
            ignored[path] = is_ignored(self.top, self.top / path)
            self._save(self._survey)
        # An ignored file is made or kept by each person, so its absence says nothing.
        return None if ignored[path] else self._removals[path]

    def renamed_to(self, removal: Removal) -> str | None:
        """Where the file is now, after any number of renames."""
        seen, survey = set(), self._survey
        while removal.path not in seen:
            seen.add(removal.path)
            if removal.commit and removal.commit not in survey.renames:
                survey.renames[removal.commit] = _renames(self.top, removal.commit, self._seconds)
                self._save(survey)
            renames = survey.renames[removal.commit] if removal.commit else survey.uncommitted
            if not (path := renames.get(removal.path)) or os.path.lexists(self.top / path):
                return path and path.removeprefix(self._inside)
            removal = self._removals.get(path, removal)
        return None

    def committed_at(self, file: Path, modified: int) -> int | None:
        """When the file's last commit was made. None if it has none, or has changed since."""
        if not (file.is_relative_to(self.top) and is_tracked(self.top, file)):
            return None
        path, known = file.relative_to(self.top).as_posix(), self._survey.committed
        if (key := f"{path} {modified}") not in known:
            options = ("-1", "--timestamp", "HEAD", "--", f":(literal){path}")
            last = _git(self.top, self._seconds, "rev-list", *options).split()
            text = _git(self.top, self._seconds, "cat-file", "blob", f"HEAD:{path}")
            is_same = text.split() == file_io.read_bytes(file).split()
            known[key] = int(last[0]) if last and is_same else None
            self._save(self._survey)
        return known[key]

    @cached_property
    def _inside(self) -> str:
        return "".join(f"{part}/" for part in self.project.relative_to(self.top).parts)

    @cached_property
    def _present(self) -> dict[str, list[str]]:
        return _by_name(self._survey.namesakes)

    @cached_property
    def _absent(self) -> dict[str, list[str]]:
        return _by_name(self._removals)

    @cached_property
    def _removals(self) -> dict[str, Removal]:
        """The last removal of each path, the newest first."""
        found: dict[str, Removal] = {}
        for removal in (*map(Removal, sorted(self._survey.uncommitted)), *self._survey.history):
            if removal.path.startswith(self._inside):
                found.setdefault(removal.path, removal)
        return found

    @cached_property
    def _survey(self) -> _Survey:
        old, version = _Survey.load(self._cache), f"{index_version(self.top)} {last_move(self.top)}"
        if old.version == version and not self._afresh:
            return old
        options = ("-zt", "--full-name", "--cached", "--others", "--deleted", "--exclude-standard")
        if not (rows := _fields(_git(self.project, self._seconds, "ls-files", *options))):
            return self._save(_Survey(version, "", [], {}, [], {}, {}, {}))
        deleted = dict.fromkeys((row[2:] for row in rows if row.startswith("R")), "")
        staged = ("--cached", "-M", "--diff-filter=DR", *_DIFF, "HEAD")
        uncommitted = deleted | _moves(_git(self.top, self._seconds, "diff-index", *staged))
        head = _git(self.top, self._seconds, "rev-parse", "--verify", "HEAD").decode().strip()
        history = self._history_up_to(head, old) if head else []
        absent = _by_name([*uncommitted, *(removal.path for removal in history)])
        present = {row[2:] for row in rows} - deleted.keys()
        namesakes = [path for path in present if path.rpartition("/")[2] in absent]
        renames = {} if self._afresh else old.renames
        return self._save(_Survey(version, head, history, uncommitted, namesakes, renames, {}, {}))

    def _history_up_to(self, head: str, old: _Survey) -> list[Removal]:
        if old.head and not self._afresh:
            shared = _git(self.top, self._seconds, "merge-base", head, old.head)
            if shared.decode().strip() == old.head:
                return [*_history(self.top, f"{old.head}..{head}", self._seconds), *old.history]
        return _history(self.top, head, self._seconds)

    def _save(self, survey: _Survey) -> _Survey:
        with contextlib.suppress(OSError):
            make_private(self._cache.parent)
            self._cache.write_text(json.dumps(survey._asdict()), "ascii")
        return survey


@lru_cache(maxsize=4)
def _history(top: Path, span: str, seconds: float) -> list[Removal]:
    commits = _git(
        top, seconds, "rev-list", "--no-merges", f"--max-count={_MOST_COMMITS}", span, "--"
    )
    options = ("--stdin", "-r", "--no-renames", "--diff-filter=D", "--format=%H %ct", *_DIFF)
    fields = iter(_fields(_git(top, seconds, "diff-tree", *options, given=commits)))
    found, commit, time = [], "", ""
    for field in fields:
        if field.strip() == "D":
            found.append(Removal(next(fields), commit, int(time)))
        else:
            commit, _, time = field.strip().partition(" ")
    return found


@lru_cache(maxsize=64)
def _renames(top: Path, commit: str, seconds: float) -> dict[str, str]:
    options = ("-r", "-M", "--diff-filter=R", "--no-commit-id", *_DIFF)
    return _moves(_git(top, seconds, "diff-tree", *options, commit, "--"))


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


def _git(folder: Path, seconds: float, *arguments: str, given: bytes = b"") -> bytes:
    """Nothing if git is missing, refuses the repository or takes too long: then there is no evidence."""
    try:
        return run_git(folder, *arguments, given=given, seconds=seconds)
    except FileError:
        return b""


# The files that an entry names.

_READ_CHARACTERS = 4000
_OPENING = 40
"""A date within so many characters of its start makes an entry a line of a log."""
_NOTICED_AFTER = 3600
"""Seconds after a removal from which a writer is taken to know of it."""
_CODE_BLOCK = regex(r"(?s)```.*?(?:```|\Z)")
_SENTENCE_END = regex(r"[.!] |[。\n]")
# Whole runs, so that no tail of a URL, a glob or a variable is taken for a path.
_RUN = regex(
    r"(?<=`)[\w./-]++(?=`)|(?:[A-Za-z0-9_./\\:@~$%*?<>{}+=#-]|(?<=/)\[|(?<=\w)\](?=[/.])"
    r"|(?<=/)[\w-]++(?=/|\.[a-z]))++"
)
_PATH = regex(r"(?:\./)?((?:[\w.\[\]-]++/)*+[\w.\[\]-]*+)(?:(?::|#L)[\w:.-]*+)?")
_TASK = regex(r"(?:[-*+]|\d+[.)]) \[.\]")
_DATED = regex(r"(?<!\d)(?:20\d\d(?:[-/.年년] ?\d\d?[-/.月월])|\d\d?[-/.]\d\d?[-/.]20\d\d)")
# git knows that a file is gone, but not that the entry says so too.
_SAYS_GONE = regex(
    r"\b(?:remov(?:ed|al)|delet(?:ed|ion)|renamed|replace[ds]|moved|dropped|gone\b"
    r"|no longer|former|supprim|elimin|gelöscht|удал)"
    r"|~~|→|삭제|제거|없[다음앴]|削除|廃止|删|刪|移除",
    re.IGNORECASE,
)


def gone_files(entry: Entry, checkout: Checkout) -> dict[str, str]:
    """Each name in an entry whose file is gone, with its path in the project now, if it has one."""
    text = entry.text[:_READ_CHARACTERS] if entry.scope is Scope.LOCAL else ""
    found = {}
    for sentence in _SENTENCE_END.split(text):
        for name in _names(sentence, checkout.project):
            # In a listing, a name without its folder may be any project's. A log comes and goes.
            if name.endswith(".log") or ("/" not in name and name not in _CODE_BLOCK.sub("", text)):
                continue
            removal = checkout.removal_of(name, entry.folder)
            if removal and not _is_history(entry, sentence, removal):
                new = checkout.renamed_to(removal) or ""
                if not (new and new in text):
                    found[name] = new
    return found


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
